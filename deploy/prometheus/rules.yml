# Every node reports the whole fleet's figures, so each rule takes the maximum over nodes, never the sum.
groups:
  - name: sluza
    rules:
      - alert: SluzaDeadlineMissed
        expr: max by (environment) (sluza_alerts{kind="deadline_missed"}) > 0
        labels: { severity: critical }
        annotations: { summary: A legal deadline is missed, runbook: "docs/runbook.md#deadline_missed" }

      - alert: SluzaDeadlineNear
        expr: max by (environment) (sluza_alerts{kind="deadline_near"}) > 0
        labels: { severity: warning }
        annotations: { summary: A legal deadline is near, runbook: "docs/runbook.md#deadline_near" }

      - alert: SluzaDiskFull
        expr: max by (environment) (sluza_alerts{kind="disk_full"}) > 0
        labels: { severity: critical }
        annotations: { summary: A disk is full, runbook: "docs/runbook.md#disk_full" }

      - alert: SluzaDiskLow
        expr: max by (environment) (sluza_alerts{kind="disk_low"}) > 0
        labels: { severity: warning }
        annotations: { summary: A disk is nearly full, runbook: "docs/runbook.md#disk_low" }

      - alert: SluzaStoreFailing
        expr: max by (environment) (sluza_alerts{kind="store_failing"}) > 0
        labels: { severity: critical }
        annotations: { summary: The database takes no writes, runbook: "docs/runbook.md#store_failing" }

      - alert: SluzaInboxFailing
        expr: max by (environment) (sluza_alerts{kind="inbox_failing"}) > 0
        labels: { severity: critical }
        annotations: { summary: The inbox cannot take files, runbook: "docs/runbook.md#inbox_failing" }

      - alert: SluzaInvoiceBlocked
        expr: max by (environment) (sum without (context) (sluza_blocked_invoices)) > 0
        labels: { severity: critical }
        annotations: { summary: Invoices are blocked, runbook: "docs/runbook.md#invoice_blocked" }

      - alert: SluzaInvoiceRejected
        expr: max by (environment) (sluza_alerts{kind="invoice_rejected"}) > 0
        labels: { severity: warning }
        annotations: { summary: Invoices are rejected, runbook: "docs/runbook.md#invoice_rejected" }

      - alert: SluzaFileRefused
        expr: max by (environment) (sluza_alerts{kind="file_refused"}) > 0
        labels: { severity: critical }
        annotations: { summary: The inbox refused files, runbook: "docs/runbook.md#file_refused" }

      - alert: SluzaForeignSale
        expr: max by (environment) (sluza_alerts{kind="foreign_sale"}) > 0
        labels: { severity: critical }
        annotations: { summary: KSeF holds sales that Sluza did not file, runbook: "docs/runbook.md#foreign_sale" }

      - alert: SluzaUnusedStore
        expr: max by (environment) (sluza_alerts{kind="unused_store"}) > 0
        labels: { severity: critical }
        annotations: { summary: An unused store has unfiled invoices, runbook: "docs/runbook.md#unused_store" }

      - alert: SluzaCredentialUnusable
        expr: max by (environment) (sluza_alerts{kind="credential_unusable"}) > 0
        labels: { severity: critical }
        annotations: { summary: A credential cannot be used, runbook: "docs/runbook.md#credential_unusable" }

      - alert: SluzaKsefUnreachable
        expr: max by (environment) (sluza_breaker_open) > 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: KSeF is not answering, runbook: "docs/runbook.md#ksef_unreachable" }

      - alert: SluzaFiledInvoiceVoided
        expr: max by (environment) (sluza_alerts{kind="filed_invoice_voided"}) > 0
        labels: { severity: critical }
        annotations: { summary: A filed invoice was voided in Stripe, runbook: "docs/runbook.md#filed_invoice_voided" }

      - alert: SluzaOtherInvoiceVoided
        expr: max by (environment) (sluza_alerts{kind="other_invoice_voided"}) > 0
        labels: { severity: warning }
        annotations: { summary: An invoice from elsewhere was voided, runbook: "docs/runbook.md#other_invoice_voided" }

      - alert: SluzaRefundNotCorrected
        expr: max by (environment) (sluza_alerts{kind="refund_not_corrected"}) > 0
        labels: { severity: warning }
        annotations: { summary: A refund has no credit note, runbook: "docs/runbook.md#refund_not_corrected" }

      - alert: SluzaCreditOfVoidedInvoice
        expr: max by (environment) (sluza_alerts{kind="credit_of_voided_invoice"}) > 0
        labels: { severity: warning }
        annotations: { summary: A credited invoice was voided, runbook: "docs/runbook.md#credit_of_voided_invoice" }

      - alert: SluzaWriteBackRefused
        expr: max by (environment) (sluza_alerts{kind="write_back_refused"}) > 0
        labels: { severity: warning }
        annotations: { summary: Stripe refuses KSeF numbers, runbook: "docs/runbook.md#write_back_refused" }

      - alert: SluzaOutcomeUnknown
        expr: max by (environment) (sluza_unknown_outcome_age_seconds) >= 300
        labels: { severity: warning }
        annotations: { summary: An outcome stays unknown, runbook: "docs/runbook.md#outcome_unknown" }

      - alert: SluzaQueueAgeing
        expr: >
          max by (environment, queue) (sluza_queue_age_seconds) >= 900
          unless on (environment) max by (environment) (sluza_breaker_open) > 0
        for: 1m
        labels: { severity: warning }
        annotations: { summary: A queue is ageing, runbook: "docs/runbook.md#queue_ageing" }

      - alert: SluzaSyncStalled
        expr: max by (environment) (sluza_alerts{kind="sync_stalled"}) > 0
        labels: { severity: warning }
        annotations: { summary: The archive is not being updated, runbook: "docs/runbook.md#sync_stalled" }

      - alert: SluzaLongPauses
        # The first long pause creates its series, which `increase` would miss.
        expr: >
          sluza:long_pauses:count - (sluza:long_pauses:count offset 1h or sluza:long_pauses:count * 0) >= 2
        labels: { severity: warning }
        annotations: { summary: Long Retry-After values repeat, runbook: "docs/runbook.md#long_pauses" }

      - record: sluza:long_pauses:count
        expr: >
          max by (environment, context, group) (
            sluza_retry_after_seconds_count - ignoring (le) sluza_retry_after_seconds_bucket{le=~"60(\\.0)?"})

      - alert: SluzaBudgetRunningOut
        expr: max by (environment) (sluza_alerts{kind="budget_running_out"}) > 0
        labels: { severity: warning }
        annotations: { summary: An hourly budget is running out, runbook: "docs/runbook.md#budget_running_out" }

      - alert: SluzaCertificateExpiring
        expr: min by (environment) (sluza_certificate_expiry_timestamp_seconds) - time() <= 30 * 86400
        labels: { severity: warning }
        annotations: { summary: A certificate is expiring, runbook: "docs/runbook.md#certificate_expiring" }

      - alert: SluzaTokenExpiring
        expr: max by (environment) (sluza_alerts{kind="token_expiring"}) > 0
        labels: { severity: warning }
        annotations: { summary: A KSeF token is expiring, runbook: "docs/runbook.md#token_expiring" }

      - alert: SluzaUpgradeNeeded
        expr: max by (environment) (sluza_alerts{kind="upgrade_needed"}) > 0
        labels: { severity: critical }
        annotations: { summary: KSeF has withdrawn a route that Sluza uses, runbook: "docs/runbook.md#upgrade_needed" }

      - alert: SluzaKsefNotice
        expr: max by (environment) (sluza_alerts{kind="ksef_notice"}) > 0
        labels: { severity: warning }
        annotations: { summary: KSeF sent a notice, runbook: "docs/runbook.md#ksef_notice" }
