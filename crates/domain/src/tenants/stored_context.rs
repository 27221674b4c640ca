//! A context that is kept in the store, and when it may be erased.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sluza_invoice::issuing::SellerDetails;

use crate::{ContextId, Reason, ReasonCode, TenantMessage};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Lifecycle {
    #[default]
    Active,
    /// It takes nothing new, but finishes what KSeF or a buyer may already have.
    Removed,
    Erasing,
    /// Only its id is left, so that every node learns of the erasure.
    Erased,
}

#[derive(Clone, Default)]
pub struct StoredContext {
    pub id: ContextId,
    /// The place of its last change among the changes to all contexts. It is 0 before the first.
    pub revision: i64,
    pub lifecycle: Lifecycle,
    pub settings: ContextSettings,
    pub has_logo: bool,
    /// Whose credential it logs in with: its own, or another context's. `None` is `[credentials]` in the settings.
    pub credential_of: Option<ContextId>,
    /// Its own and those of `credential_of`, the latest first.
    pub secrets: Vec<SealedSecret>,
    pub updated_at: Timestamp,
}

/// It is stored as JSON, so a released field keeps its name.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ContextSettings {
    pub name: Option<String>,
    pub seller: Option<SellerDetails>,
    pub auto_offline: bool,
    pub is_renewal_off: bool,
    pub sync: ContextSync,
    /// The fields of `[contexts.stripe]` that are no secret.
    pub stripe: Option<serde_json::Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ContextSync {
    pub scheduled: bool,
    pub since: Option<Date>,
}

impl Default for ContextSync {
    fn default() -> Self {
        Self { scheduled: true, since: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum SecretPurpose {
    Login,
    Offline,
    StripeApiKey,
    StripeWebhook,
    /// The private key of a certificate that has been asked for.
    NextLogin,
    NextOffline,
    Webhook,
}

impl SecretPurpose {
    /// The login before the latest still finishes the sessions that it opened.
    pub fn versions_kept(self) -> i64 {
        if self == Self::Login { 2 } else { 1 }
    }
}

#[derive(Clone)]
pub struct SealedSecret {
    /// The id of a context or of a webhook.
    pub owner: String,
    pub purpose: SecretPurpose,
    pub version: i64,
    /// Names the encryption key, and is no secret.
    pub key_id: String,
    pub sealed: Vec<u8>,
}

impl StoredContext {
    pub fn has_data(&self) -> bool {
        self.lifecycle <= Lifecycle::Removed
    }

    /// The latest version.
    pub fn secret_of(&self, owner: &str, purpose: SecretPurpose) -> Option<&SealedSecret> {
        self.secrets.iter().find(|secret| secret.owner == owner && secret.purpose == purpose)
    }

    pub fn own_secret(&self, purpose: SecretPurpose) -> Option<&SealedSecret> {
        self.secret_of(&self.id, purpose)
    }

    pub fn has_own_login(&self) -> bool {
        self.credential_of.as_ref() == Some(&self.id)
    }
}

/// `unfiled` counts its invoices that have no result, and `borrowers` the other contexts that use its credential.
pub fn check_may_erase(lifecycle: Lifecycle, unfiled: usize, borrowers: usize) -> Result<(), Reason> {
    let obstacle = match lifecycle {
        Lifecycle::Active => TenantMessage::NotRemoved,
        Lifecycle::Removed if unfiled > 0 => TenantMessage::HasUnfinishedInvoices { count: unfiled },
        Lifecycle::Removed if borrowers > 0 => TenantMessage::CredentialInUse { count: borrowers },
        _ => return Ok(()),
    };
    Err(Reason::new(ReasonCode::NotErasable, obstacle))
}
