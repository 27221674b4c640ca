//! An API key and its rights.

use jiff::Timestamp;
use sluza_invoice::Hash;

use crate::{ContextId, TenantMessage};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiKey {
    pub name: String,
    /// Only the key's SHA-256 is kept. A key is long and random, so a slower hash would add nothing.
    pub digest: Hash,
    /// `None` for an operator's key, which sees every context.
    pub contexts: Option<Vec<ContextId>>,
    pub rights: KeyRights,
    pub created_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyRights {
    pub is_read_only: bool,
    /// It manages contexts, keys and all webhooks, and reads the audit log.
    pub is_admin: bool,
    /// It manages the webhooks that it has made.
    pub manages_webhooks: bool,
    pub expires_at: Option<Timestamp>,
}

impl KeyRights {
    pub fn has_expired(self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|at| at <= now)
    }

    /// Why a caller whose own key ends at `maker_expires_at` cannot make a key with these rights.
    pub fn refusal(
        self,
        is_operator: bool,
        maker_expires_at: Option<Timestamp>,
        now: Timestamp,
    ) -> Option<TenantMessage> {
        let outlives_maker = maker_expires_at.is_some_and(|end| self.expires_at.is_none_or(|own| own > end));
        match () {
            () if self.is_admin && !is_operator => Some(TenantMessage::AdminKeyWithContexts),
            () if self.has_expired(now) => Some(TenantMessage::KeyExpiresInPast),
            // A customer's key must outlive the admin key that signed the customer up.
            () if is_operator && outlives_maker => Some(TenantMessage::KeyOutlivesMaker),
            () => None,
        }
    }
}
