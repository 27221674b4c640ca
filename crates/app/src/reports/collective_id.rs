//! A collective identifier, as programs see it.

use jiff::Timestamp;
use serde::Serialize;
use sluza_domain::collective_id::CollectiveId;
use sluza_domain::{CollectiveMessage, ContextId};
use utoipa::ToSchema;

use crate::messages::{Channel, Wording};

#[derive(Serialize, ToSchema)]
#[schema(as = CollectiveId)]
pub struct CollectiveIdReport {
    /// Sluza's name for the request. Null for an identifier that is only known from KSeF.
    pub id: Option<String>,
    pub context: String,
    /// created or unknown.
    pub state: &'static str,
    pub identifier: Option<String>,
    /// The text to put in the transfer's title.
    pub transfer_title: Option<String>,
    /// Null in a list that comes from KSeF.
    pub ksef_numbers: Option<Vec<String>>,
    pub invoice_count: Option<usize>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub created_at: Option<Timestamp>,
    /// Why the state is unknown, and what to do.
    pub reason: Option<String>,
}

impl CollectiveIdReport {
    pub(crate) fn of_identifier(context: &ContextId, identifier: Option<String>) -> Self {
        Self {
            id: None,
            context: context.to_string(),
            state: if identifier.is_some() { "created" } else { "unknown" },
            transfer_title: identifier.clone(),
            identifier,
            ksef_numbers: None,
            invoice_count: None,
            created_at: None,
            reason: None,
        }
    }

    pub(crate) fn with_invoices(self, ksef_numbers: Vec<String>) -> Self {
        Self { invoice_count: Some(ksef_numbers.len()), ksef_numbers: Some(ksef_numbers), ..self }
    }

    pub(crate) fn new(request: CollectiveId, channel: Channel) -> Self {
        let reason = request.identifier.is_none().then(|| CollectiveMessage::OutcomeUnknown.words(channel.english()));
        let report = Self::of_identifier(&request.context, request.identifier);
        Self { id: Some(request.id), created_at: Some(request.requested_at), reason, ..report }
            .with_invoices(request.ksef_numbers.into_iter().map(|number| number.0).collect())
    }
}
