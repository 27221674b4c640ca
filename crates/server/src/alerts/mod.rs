//! Alerts: the loop that looks for trouble, and how an alert is told to programs.

pub(crate) mod words;

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Serialize;
use sluza_engine::{AlertEvaluator, Thresholds};
use sluza_store::{Alert, AlertSubject};
use tokio::time::sleep;
use utoipa::ToSchema;

use crate::language::Language;
use crate::service::Service;

const POLL_INTERVAL: Duration = Duration::from_secs(3);
/// A log line names no more contexts than this.
const LOGGED_CONTEXTS: usize = 10;

#[derive(Serialize, ToSchema)]
#[schema(as = Alert)]
pub(crate) struct AlertReport {
    id: String,
    /// The name of its entry in the runbook.
    kind: &'static str,
    /// What its contexts have in common: a reason code, a queue, a limit group, a serial number or a header.
    cause: Option<String>,
    /// critical or warning.
    severity: &'static str,
    summary: String,
    /// What to do about it.
    action: &'static str,
    #[schema(value_type = String, format = DateTime)]
    fired_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    cleared_at: Option<Timestamp>,
    contexts: Vec<AlertContext>,
}

#[derive(Serialize, ToSchema)]
struct AlertContext {
    context: String,
    /// Of invoices, calls or pauses.
    count: usize,
    /// Since when, or by when.
    #[schema(value_type = Option<String>, format = DateTime)]
    at: Option<Timestamp>,
}

impl From<Alert> for AlertReport {
    fn from(Alert { id, condition, fired_at, cleared_at }: Alert) -> Self {
        let context = |AlertSubject { context, count, at }: AlertSubject| AlertContext { context, count, at };
        Self {
            id,
            kind: condition.kind.into(),
            severity: words::severity(condition.kind),
            summary: words::summary(&condition, Language::English),
            action: words::action(condition.kind, Language::English),
            cause: Some(condition.cause).filter(|cause| !cause.is_empty()),
            fired_at,
            cleared_at,
            contexts: condition.subjects.into_iter().map(context).collect(),
        }
    }
}

/// The alert as far as it is about contexts that the reader `sees`, if it is about any.
pub(crate) fn narrowed(mut alert: Alert, sees: impl Fn(&str) -> bool) -> Option<Alert> {
    alert.condition.subjects.retain(|subject| sees(&subject.context));
    (!alert.condition.subjects.is_empty()).then_some(alert)
}

pub(crate) async fn watch(service: &Service, thresholds: Thresholds) {
    let mut evaluator = AlertEvaluator::new(thresholds);
    loop {
        let began = Instant::now();
        // The engine logs the database's trouble.
        let _ = service.store().count_changes().await;
        evaluator.look(&service.engine).await.into_iter().flatten().for_each(log);
        // A huge backlog takes a while to count. The rest stays short of the time in which an alert clears.
        sleep((began.elapsed() * 20).clamp(POLL_INTERVAL, 2 * POLL_INTERVAL)).await;
    }
}

fn log(alert: Alert) {
    let AlertReport { id: alert, kind, summary, action, cleared_at, contexts, .. } = alert.into();
    let contexts: Vec<&str> = contexts.iter().take(LOGGED_CONTEXTS).map(|subject| subject.context.as_str()).collect();
    let contexts = contexts.join(" ");
    match cleared_at {
        None => tracing::warn!(alert, kind, contexts, summary, action, "an alert fired"),
        Some(_) => tracing::info!(alert, kind, contexts, "an alert cleared"),
    }
}
