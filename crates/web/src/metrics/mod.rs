//! `GET /metrics`

use jiff::Timestamp;
use sluza_app::{Measurements, Quotas};
use sluza_domain::alerts::{AlertKind, BacklogCount, Forecast, Stage};
use sluza_domain::{ContextId, Measure};

use crate::problem::Problem;
use crate::service::{Identified, Shared};

mod sheet;

use std::ops::Add;

use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
use strum::VariantArray;

use self::sheet::{Histogram, Labels, Name, Sheet};

/// The label of the contexts that have none of their own.
const OTHER: &str = "other";

const COUNTERS: [(Measure, Name, &[&str]); 4] = [
    (Measure::Calls, ("ksef_calls", "Calls to KSeF"), &["egress_ip", "group", "result"]),
    (Measure::HeldBackCalls, ("held_back_calls", "Calls that Sluza held back"), &["group", "by"]),
    (Measure::Statuses, ("invoice_statuses", "Invoice statuses that KSeF reported"), &["status"]),
    (Measure::Events, ("recoveries", "What Sluza did to recover from failures"), &["event"]),
];

const HISTOGRAMS: [(Measure, Name, &str, f64); 4] = [
    (Measure::PacedCalls, ("paced_call_wait_seconds", "How long the pacing proxy held each call"), "result", 1e3),
    (Measure::RetryAfter, ("retry_after_seconds", "Retry-After of each 429; 0 if it had none"), "group", 1e3),
    (Measure::TimeToFinal, ("filing_seconds", "From submission to a final state"), "state", 1e3),
    (Measure::Attempts, ("filing_attempts", "Attempts used when an invoice reached a final state"), "state", 1.0),
];

/// One reading, for one caller.
struct Scrape<'a> {
    measured: &'a Measurements,
    environment: String,
    now: Timestamp,
    sheet: Sheet,
}

/// Read the metrics, as Prometheus text
#[utoipa::path(get, path = "/metrics", tag = "Health", operation_id = "read_metrics",
    responses((status = 200, description = "Those of this key's contexts", body = String)))]
pub(crate) async fn read(service: Shared, caller: Identified) -> Result<impl IntoResponse, Problem> {
    let app = &service.app;
    let measured = app.measurements(&caller, service.metrics_contexts).await?;
    let mut scrape = Scrape {
        measured: &measured,
        environment: app.environment().to_string(),
        now: app.now(),
        sheet: Sheet::default(),
    };
    scrape.add_totals();
    scrape.add_backlog();
    measured.quotas.iter().for_each(|quotas| scrape.add_quotas(quotas));
    scrape.add_health();
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], scrape.sheet.render()))
}

impl Scrape<'_> {
    fn labels(&self, context: &str, more: &[(&'static str, &str)]) -> Labels {
        let context = if self.measured.named.contains(context) { context } else { OTHER };
        self.unscoped(&[&[("context", context)], more].concat())
    }

    fn unscoped(&self, more: &[(&'static str, &str)]) -> Labels {
        let more = more.iter().map(|(name, value)| (*name, (*value).to_owned()));
        [("environment", self.environment.clone())].into_iter().chain(more).collect()
    }

    fn seconds_since(&self, at: Timestamp) -> f64 {
        self.now.duration_since(at).as_secs().max(0) as f64
    }

    fn add_totals(&mut self) {
        let totals_of =
            |measure: Measure| self.measured.totals.iter().filter(move |(series, _)| series.measure == measure);
        for (measure, name, names) in COUNTERS {
            for (series, total) in totals_of(measure) {
                let own: Vec<(&str, &str)> = names.iter().copied().zip(series.labels.split(' ')).collect();
                let labels = self.labels(&series.context, &own);
                *self.sheet.counters.entry(name).or_default().entry(labels).or_default() += total.count as u64;
            }
        }
        for (measure, name, label, unit) in HISTOGRAMS {
            let mut histogram = Histogram { bounds: measure.bounds(), unit, series: Default::default() };
            for (series, total) in totals_of(measure) {
                let labels = self.labels(&series.context, &[(label, &series.labels)]);
                *histogram.series.entry(labels).or_default().entry(series.bound).or_default() += *total;
            }
            self.sheet.histograms.insert(name, histogram);
        }
    }

    fn add_backlog(&mut self) {
        // An empty queue is shown as zero, and not left out.
        for context in self.measured.named.iter().map(ContextId::as_str).chain([OTHER]) {
            for stage in
                Stage::QUEUES.into_iter().chain([Stage::Unknown, Stage::Blocked, Stage::Rejected, Stage::Refused])
            {
                self.add_stage(context, stage, 0, self.now);
            }
        }
        for BacklogCount { context, group: stage, count, oldest, .. } in &self.measured.backlog {
            self.add_stage(context, *stage, *count, *oldest);
        }
    }

    fn add_stage(&mut self, context: &str, stage: Stage, count: usize, oldest: Timestamp) {
        let (depth_name, age_name) = match stage {
            Stage::Blocked => (("blocked_invoices", "Invoices that need an operator"), None),
            Stage::Rejected => (("rejected_invoices", "Rejected, and neither replaced nor dismissed"), None),
            Stage::Refused => (("refused_files", "Refused by the inbox, and neither replaced nor dismissed"), None),
            Stage::Unknown => (
                ("unknown_outcomes", "Invoices that await reconciliation"),
                Some(("unknown_outcome_age_seconds", "The age of the oldest unknown outcome")),
            ),
            _ => (("queue_depth", "What waits in a queue"), Some(("queue_age_seconds", "The age of a queue's oldest"))),
        };
        let queue = Stage::QUEUES.contains(&stage).then_some(("queue", stage.into()));
        let labels = self.labels(context, queue.as_slice());
        if let Some(name) = age_name {
            self.sheet.gauge(name, labels.clone(), self.seconds_since(oldest), f64::max);
        }
        self.sheet.gauge(depth_name, labels, count as f64, f64::add);
    }

    /// Contexts that share a label show the worst figure among them.
    fn add_quotas(&mut self, Quotas { context, groups, traffic }: &Quotas) {
        if let Some(fetched_at) = groups.first().and_then(|report| report.fetched_at) {
            let name = ("limits_age_seconds", "Since KSeF last reported the limits");
            self.sheet.gauge(name, self.labels(context, &[]), self.seconds_since(fetched_at), f64::max);
        }
        for report in groups {
            let Ok(group) = report.group.parse() else { continue };
            let labels = self.labels(context, &[("group", &report.group)]);
            let pause = report.paused_until.map_or(0.0, |until| until.duration_since(self.now).as_secs_f64());
            self.sheet.gauge(
                ("pause_seconds", "What is left of a 429's pause"),
                labels.clone(),
                pause.max(0.0),
                f64::max,
            );
            if let Some((minutes, hour)) = traffic.get(&report.group).zip(report.hour)
                && Forecast::applies_to(group)
                && let Some(left) = Forecast::of(minutes, hour.used, hour.budget).runs_out_in
            {
                let name = ("budget_lasts_seconds", "Until the hourly budget runs out, if it does within an hour");
                self.sheet.gauge(name, labels.clone(), left.as_secs_f64(), f64::min);
            }
            for (name, window) in [("second", report.second), ("minute", report.minute), ("hour", report.hour)] {
                let Some(window) = window else { continue };
                let labels = [labels.clone(), vec![("window", name.to_owned())]].concat();
                let share = f64::from(window.used) / f64::from(window.budget.max(1));
                self.sheet.gauge(("limit", "KSeF's limit"), labels.clone(), window.limit.into(), f64::min);
                self.sheet.gauge(
                    ("budget_used_ratio", "Permits used, of the limit less headroom"),
                    labels,
                    share,
                    f64::max,
                );
            }
        }
    }

    fn add_health(&mut self) {
        let Measurements { firing, certificate_expiries, high_water_marks, is_breaker_open, .. } = self.measured;
        for kind in AlertKind::VARIANTS {
            let count = firing.iter().filter(|alert| alert.condition.kind == *kind).count() as f64;
            let labels = self.unscoped(&[("kind", kind.into())]);
            self.sheet.gauge(("alerts", "Built-in alerts that are firing"), labels, count, f64::add);
        }
        for (context, expires_at) in certificate_expiries {
            let name = ("certificate_expiry_timestamp_seconds", "When a certificate expires");
            self.sheet.gauge(name, self.labels(context, &[]), expires_at.as_second() as f64, f64::min);
        }
        for ((context, role), mark) in high_water_marks {
            let name = ("sync_mark_age_seconds", "How far the archive is behind");
            let labels = self.labels(context, &[("role", role.into())]);
            self.sheet.gauge(name, labels, self.seconds_since(*mark), f64::max);
        }
        let name = ("breaker_open", "Whether this node holds calls back until KSeF answers");
        self.sheet.gauge(name, self.unscoped(&[]), u8::from(*is_breaker_open).into(), f64::max);
    }
}
