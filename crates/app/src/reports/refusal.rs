//! A file that the inbox refused, as programs see it.

use jiff::Timestamp;
use serde::Serialize;
use sluza_domain::{NewRefusal, Refusal};
use utoipa::ToSchema;

use crate::messages::{Channel, Wording};

/// A file that the inbox refused. Nothing of it was stored or sent.
#[derive(Serialize, ToSchema)]
#[schema(as = Refusal)]
pub struct RefusalReport {
    pub id: String,
    /// Null if the file names no known issuer.
    pub context: Option<String>,
    pub file: String,
    pub number: Option<String>,
    /// refused, replaced or dismissed.
    pub state: &'static str,
    pub reason_code: String,
    pub reason: String,
    #[schema(value_type = String, format = DateTime)]
    pub refused_at: Timestamp,
    /// The id of the invoice that took its place.
    pub replaced_by: Option<String>,
    pub dismissed_by: Option<String>,
}

impl RefusalReport {
    pub fn new(Refusal { details, refused_at, replaced_by, dismissal }: Refusal, channel: Channel) -> Self {
        let NewRefusal { id, context, file, label, reason, .. } = details;
        Self {
            id,
            context: context.map(|context| context.to_string()),
            file,
            number: label.number,
            state: match (&replaced_by, &dismissal) {
                (Some(_), _) => "replaced",
                (_, Some(_)) => "dismissed",
                _ => "refused",
            },
            reason_code: reason.code.to_string(),
            reason: reason.words(channel.english()),
            refused_at,
            replaced_by: replaced_by.map(|id| id.to_string()),
            dismissed_by: dismissal.map(|dismissal| dismissal.by),
        }
    }
}
