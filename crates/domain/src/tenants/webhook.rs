//! A webhook that was made through the API.

use jiff::Timestamp;
use sluza_invoice::Hash;

use crate::ContextId;

#[derive(Clone)]
pub struct StoredWebhook {
    pub id: String,
    pub url: String,
    /// In ascending order. `None` is every context.
    pub contexts: Option<Vec<ContextId>>,
    pub events: Vec<String>,
    /// The digest of the tenant's key that made it, with which it ends. `None` if an admin made it.
    pub owner: Option<Hash>,
    pub expires_at: Option<Timestamp>,
    pub created_at: Timestamp,
    /// It receives nothing from before these.
    pub starts_after: FeedPlaces,
}

#[derive(Clone, Copy, Default)]
pub struct FeedPlaces {
    pub changes: i64,
    pub purchases: i64,
    pub alert_events: i64,
}

#[derive(Clone)]
pub struct DeliveryFailure {
    pub event_id: String,
    pub at: Timestamp,
    pub tries: u32,
    pub cause: String,
    pub is_given_up: bool,
}
