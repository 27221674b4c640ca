rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: nothing fires on a healthy fleet, and each problem fires once for two nodes
    interval: 1m
    input_series:
      - { series: 'sluza_blocked_invoices{environment="test",context="1",instance="a"}', values: 0x9 2x9 }
      - { series: 'sluza_blocked_invoices{environment="test",context="1",instance="b"}', values: 0x9 2x9 }
      - { series: 'sluza_blocked_invoices{environment="test",context="2",instance="b"}', values: 0x9 1x9 }
      - { series: 'sluza_alerts{environment="test",kind="credential_unusable"}', values: 0x9 1x9 }
      - { series: 'sluza_alerts{environment="test",kind="ksef_notice"}', values: 0x9 1x9 }
      - { series: 'sluza_breaker_open{environment="test"}', values: 0x19 }
      - { series: 'sluza_unknown_outcome_age_seconds{environment="test"}', values: 299x9 300x9 }
      - { series: 'sluza_queue_age_seconds{environment="test",queue="send"}', values: 899x9 900x9 }
      - { series: 'sluza_retry_after_seconds_count{environment="test",group="g"}', values: 6x9 7x9 }
      - { series: 'sluza_retry_after_seconds_bucket{environment="test",group="g",le="60.0"}', values: 5x19 }
      - { series: 'sluza_alerts{environment="test",kind="budget_running_out"}', values: 0x9 1x9 }
      - { series: 'sluza_budget_lasts_seconds{environment="test",group="invoiceMetadata"}', values: 0x19 }
      - { series: 'sluza_certificate_expiry_timestamp_seconds{environment="test"}', values: 2592600x19 }
    promql_expr_test:
      - { expr: count(ALERTS), eval_time: 9m, exp_samples: [] }
      - { expr: 'count(ALERTS{alertstate="firing"})', eval_time: 15m, exp_samples: [{ labels: "{}", value: 8 }] }

  - name: an outage is one alert, not one for each queue behind it
    interval: 1m
    input_series:
      - { series: 'sluza_breaker_open{environment="test"}', values: 1x9 }
      - { series: 'sluza_queue_age_seconds{environment="test",queue="send"}', values: 5000x9 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 5m
        exp_samples: [{ labels: '{alertname="SluzaKsefUnreachable"}', value: 1 }]
