//! An alert, as the API and webhooks show it.

use jiff::Timestamp;
use serde::Serialize;
use sluza_domain::alerts::{Alert, AlertSubject};
use utoipa::ToSchema;

use crate::messages::{Language, alerts};

#[derive(Serialize, ToSchema)]
#[schema(as = Alert)]
pub struct AlertReport {
    id: String,
    /// The name of its entry in the runbook.
    kind: &'static str,
    /// What its contexts have in common: a reason code, deadline, queue, limit group, serial number or header.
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
        let context = |AlertSubject { context, count, at }: AlertSubject| AlertContext {
            context: context.to_string(),
            count,
            at,
        };
        Self {
            id,
            kind: condition.kind.into(),
            severity: condition.kind.severity(),
            summary: alerts::summary(&condition, Language::English),
            action: alerts::action(condition.kind, Language::English),
            cause: Some(condition.cause).filter(|cause| !cause.is_empty()),
            fired_at,
            cleared_at,
            contexts: condition
                .subjects
                .into_iter()
                .filter(|subject| !subject.context.is_empty())
                .map(context)
                .collect(),
        }
    }
}
