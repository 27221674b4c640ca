//! An API key and its rights.

use jiff::Timestamp;
use sluza_invoice::Hash;

use crate::ContextId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiKey {
    pub name: String,
    /// Only the key's SHA-256 is kept. A key is long and random, so a slower hash would add nothing.
    pub digest: Hash,
    /// `None` for an operator's key, which sees every context.
    pub contexts: Option<Vec<ContextId>>,
    pub is_read_only: bool,
    pub created_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
}
