//! Events, as the feed and webhooks carry them.

use jiff::Timestamp;
use serde::Serialize;
use sluza_domain::{ChangeRecord, InvoiceRecord, State};
use utoipa::ToSchema;

use super::{Report, code_and_text};
use crate::caller::Caller;

/// Something that happened to an invoice.
#[derive(Serialize, ToSchema)]
#[schema(as = Event)]
pub struct InvoiceEvent {
    /// Unique, and the cursor for the events that follow.
    pub(crate) id: String,
    /// `invoice.` and one of issued_offline, accepted, rejected, blocked, cancelled, skipped, resumed and upo_stored.
    pub(crate) r#type: String,
    #[schema(value_type = String, format = DateTime)]
    timestamp: Timestamp,
    /// The key that asked for it, if one did.
    actor: Option<String>,
    /// Why it was rejected or blocked at that time.
    reason_code: Option<String>,
    reason: Option<String>,
    /// The invoice as it is now, which may be further on.
    data: Report,
}

impl InvoiceEvent {
    /// An invoice that has been moved to a context which the reader does not see is only named.
    pub(crate) fn new(change: ChangeRecord, invoice: InvoiceRecord, reader: &Caller) -> Self {
        let (reason_code, reason) = code_and_text(change.reason.as_ref(), reader.channel());
        Self {
            id: format!("{}_{}", invoice.id, change.ordinal),
            r#type: format!("invoice.{}", <&str>::from(change.kind)),
            timestamp: change.at,
            actor: change.actor,
            reason_code,
            reason,
            data: match reader.sees(&invoice.context) {
                true => Report::new(invoice, reader.channel()),
                false => Report {
                    id: Some(invoice.id.to_string()),
                    number: Some(invoice.number),
                    state: State::Cancelled.into(),
                    ..Report::default()
                },
            },
        }
    }

    /// The invoice's id and the change's ordinal.
    pub(crate) fn parse_id(id: &str) -> Option<(&str, usize)> {
        let (invoice, ordinal) = id.rsplit_once('_')?;
        Some((invoice, ordinal.parse().ok()?))
    }
}
