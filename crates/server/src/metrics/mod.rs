//! `GET /metrics`. All but the breaker is read from the store, so every node gives the whole fleet's figures.

mod sheet;

use std::collections::BTreeSet;
use std::ops::Add;

use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
use sluza_engine::{Forecast, Limits};
use sluza_store::{AlertKind, ApiKey, Measure, Stage, StoreError};
use strum::VariantArray;

use self::sheet::{Histogram, Labels, Name, Sheet};
use crate::LimitReport;
use crate::access::Caller;
use crate::alerts::narrowed;
use crate::problem::Problem;
use crate::service::{Service, Shared};

/// The label of the contexts that have none of their own.
const OTHER: &str = "other";

const COUNTERS: [(Measure, Name, &[&str]); 4] = [
    (Measure::Calls, ("ksef_calls", "Calls to KSeF"), &["egress_ip", "group", "result"]),
    (Measure::HeldBackCalls, ("held_back_calls", "Calls that Sluza held back"), &["group", "by"]),
    (Measure::Statuses, ("invoice_statuses", "Invoice statuses that KSeF reported"), &["status"]),
    (Measure::Events, ("recoveries", "What Sluza did about trouble"), &["event"]),
];

const HISTOGRAMS: [(Measure, Name, &str, f64); 4] = [
    (Measure::PacedCalls, ("paced_call_wait_seconds", "How long the pacing proxy held each call"), "result", 1e3),
    (Measure::RetryAfter, ("retry_after_seconds", "Retry-After of each 429; 0 if it had none"), "group", 1e3),
    (Measure::TimeToFinal, ("filing_seconds", "From submission to a final state"), "state", 1e3),
    (Measure::Attempts, ("filing_attempts", "Attempts used when an invoice reached a final state"), "state", 1.0),
];

/// One reading, for one key.
struct Scrape<'a> {
    service: &'a Service,
    key: &'a ApiKey,
    /// The contexts that have a label of their own.
    named: BTreeSet<String>,
    sheet: Sheet,
}

/// Read the metrics, as Prometheus text
#[utoipa::path(get, path = "/metrics", tag = "Health", operation_id = "read_metrics",
    responses((status = 200, description = "Those of this key's contexts", body = String)))]
pub(crate) async fn read(service: Shared, key: Caller) -> Result<impl IntoResponse, Problem> {
    let directory = service.directory.load_full();
    let named = directory.as_listed().filter(|id| key.sees(id)).take(service.metrics_contexts).map(str::to_owned);
    let mut scrape = Scrape { service: &service, key: &key, named: named.collect(), sheet: Sheet::default() };
    service.store().count_changes().await?;
    scrape.add_totals().await?;
    scrape.add_backlog().await?;
    scrape.add_limits().await?;
    scrape.add_health().await?;
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], scrape.sheet.render()))
}

impl Scrape<'_> {
    fn labels(&self, context: &str, more: &[(&'static str, &str)]) -> Labels {
        let context = if self.named.contains(context) { context } else { OTHER };
        let mut labels = self.unscoped(&[("context", context)]);
        labels.extend(more.iter().map(|(name, value)| (*name, (*value).to_owned())));
        labels
    }

    fn unscoped(&self, more: &[(&'static str, &str)]) -> Labels {
        let more = more.iter().map(|(name, value)| (*name, (*value).to_owned()));
        [("environment", self.service.engine.pacing().environment.to_string())].into_iter().chain(more).collect()
    }

    async fn add_totals(&mut self) -> Result<(), StoreError> {
        let store = self.service.store();
        for (measure, name, names) in COUNTERS {
            for (series, total) in store.totals(measure).await?.iter().filter(|(one, _)| self.key.sees(&one.context)) {
                let own: Vec<(&str, &str)> = names.iter().copied().zip(series.labels.split(' ')).collect();
                let labels = self.labels(&series.context, &own);
                *self.sheet.counters.entry(name).or_default().entry(labels).or_default() += total.count as u64;
            }
        }
        for (measure, name, label, unit) in HISTOGRAMS {
            let mut histogram = Histogram { bounds: measure.bounds(), unit, series: Default::default() };
            for (series, total) in store.totals(measure).await?.iter().filter(|(one, _)| self.key.sees(&one.context)) {
                let labels = self.labels(&series.context, &[(label, &series.labels)]);
                *histogram.series.entry(labels).or_default().entry(series.bound).or_default() += *total;
            }
            self.sheet.histograms.insert(name, histogram);
        }
        Ok(())
    }

    async fn add_backlog(&mut self) -> Result<(), StoreError> {
        let store = self.service.store();
        let mut backlog = Vec::new();
        // An empty queue is a zero rather than a gap.
        for context in self.named.iter().map(String::as_str).chain([OTHER]) {
            let stages = Stage::QUEUES.into_iter().chain([Stage::Unknown, Stage::Blocked, Stage::Rejected]);
            backlog.extend(stages.map(|stage| (context.to_owned(), stage, 0.0, 0.0)));
        }
        for backlog_count in
            store.backlog().await?.into_iter().filter(|backlog_count| self.key.sees(&backlog_count.context))
        {
            let age = store.wall().duration_since(backlog_count.oldest).as_secs().max(0);
            backlog.push((backlog_count.context, backlog_count.stage, backlog_count.count as f64, age as f64));
        }
        for (context, stage, count, age) in backlog {
            let (depth, oldest) = match stage {
                Stage::Blocked => (("blocked_invoices", "Invoices that need an operator"), None),
                Stage::Rejected => (("rejected_invoices", "Rejected within a week, and not replaced"), None),
                Stage::Unknown => (
                    ("unknown_outcomes", "Invoices that await reconciliation"),
                    Some(("unknown_outcome_age_seconds", "The age of the oldest unknown outcome")),
                ),
                _ => (
                    ("queue_depth", "What waits in a queue"),
                    Some(("queue_age_seconds", "The age of a queue's oldest")),
                ),
            };
            let queue = Stage::QUEUES.contains(&stage).then_some(("queue", stage.into()));
            let labels = self.labels(&context, queue.as_slice());
            oldest.into_iter().for_each(|oldest| self.sheet.gauge(oldest, labels.clone(), age, f64::max));
            self.sheet.gauge(depth, labels, count, f64::add);
        }
        Ok(())
    }

    /// Of the contexts that share a label, those that are busy are read, and the worst figure is given.
    async fn add_limits(&mut self) -> Result<(), StoreError> {
        let (store, pacing) = (self.service.store(), self.service.engine.pacing());
        let busy = store.busy_contexts(Forecast::FEW_CALLS).await?;
        for context in (&self.named | &busy).iter().filter(|context| self.key.sees(context)) {
            let (limits, traffic) = (Limits::cached(store, context).await?, store.traffic(context, 60).await?);
            if let Some(age) = limits.fetched_at.map(|at| store.now().since(at).as_secs() as f64) {
                let name = ("limits_age_seconds", "Since KSeF last reported the limits");
                self.sheet.gauge(name, self.labels(context, &[]), age, f64::max);
            }
            for report in LimitReport::all(store, pacing, context, &limits).await? {
                let Some(group) =
                    report.group.parse().ok().filter(|_| self.key.contexts.is_none() || !report.is_shared())
                else {
                    continue;
                };
                let labels = self.labels(context, &[("group", &report.group)]);
                let pause = report.paused_until.map_or(0.0, |until| until.duration_since(store.wall()).as_secs_f64());
                self.sheet.gauge(
                    ("pause_seconds", "What is left of a 429's pause"),
                    labels.clone(),
                    pause.max(0.0),
                    f64::max,
                );
                if let (Some(minutes), Some(hour), true) =
                    (traffic.get(&report.group), report.hour, Forecast::applies_to(group))
                    && let Some(left) = Forecast::of(minutes, hour.budget).runs_out_in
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
        Ok(())
    }

    async fn add_health(&mut self) -> Result<(), StoreError> {
        let Service { engine, .. } = self.service;
        let firing = engine.store().firing_alerts().await?.into_iter();
        let firing: Vec<_> = firing.filter_map(|alert| narrowed(alert, |context| self.key.sees(context))).collect();
        for kind in AlertKind::VARIANTS {
            let count = firing.iter().filter(|alert| alert.condition.kind == *kind).count() as f64;
            let labels = self.unscoped(&[("kind", kind.into())]);
            self.sheet.gauge(("alerts", "Built-in alerts that are firing"), labels, count, f64::add);
        }
        for (context, certificate) in engine.certificates().iter().filter(|(context, _)| self.key.sees(context)) {
            let name = ("certificate_expiry_timestamp_seconds", "When a certificate expires");
            self.sheet.gauge(name, self.labels(context, &[]), certificate.not_after.as_second() as f64, f64::min);
        }
        for cursor in engine.store().cursors(None).await?.iter().filter(|cursor| self.key.sees(&cursor.context)) {
            let name = ("sync_mark_age_seconds", "How far the archive is behind");
            let age = engine.store().wall().duration_since(cursor.mark).as_secs() as f64;
            self.sheet.gauge(name, self.labels(&cursor.context, &[("role", cursor.role.into())]), age, f64::max);
        }
        let name = ("breaker_open", "Whether this node holds calls back until KSeF answers");
        self.sheet.gauge(name, self.unscoped(&[]), u8::from(engine.is_breaker_open()).into(), f64::max);
        Ok(())
    }
}
