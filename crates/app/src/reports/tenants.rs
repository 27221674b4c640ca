//! Contexts, keys, webhooks and entries of the audit log, as programs see them. None of them holds a secret.

use jiff::Timestamp;
use serde::Serialize;
use sluza_domain::ApiKey;
use sluza_domain::tenants::{AuditEntry, AuditRecord, ContextSync, DeliveryFailure, StoredWebhook};
use sluza_invoice::issuing::SellerDetails;
use utoipa::ToSchema;

#[derive(Default, Serialize, ToSchema)]
#[schema(as = ContextDetails)]
pub struct ContextReport {
    pub id: String,
    pub name: Option<String>,
    /// `store`, or `file` for one in the settings file, which cannot be changed from outside.
    pub source: &'static str,
    /// `active` or `removed`.
    pub status: &'static str,
    #[schema(value_type = Option<Object>)]
    pub seller: Option<SellerDetails>,
    pub has_logo: bool,
    pub credential: Option<CredentialReport>,
    pub offline_certificate: Option<CredentialReport>,
    pub auto_offline: bool,
    pub renew_certificates: bool,
    /// Its settings for Stripe, without the secrets.
    #[schema(value_type = Option<Object>)]
    pub stripe: Option<serde_json::Value>,
    #[schema(value_type = Object)]
    pub sync: ContextSync,
    /// For a removed context, its invoices that have no result yet. It can be erased when this is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<usize>,
    /// If the login was tried, what that showed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckReport>,
}

#[derive(Default, Serialize, ToSchema)]
#[schema(as = CredentialDetails)]
pub struct CredentialReport {
    /// `token`, `certificate`, or `unusable` if this node cannot read it.
    pub r#type: &'static str,
    /// The context whose credential it uses, or `settings` for the one in `[credentials]`.
    pub same_as: Option<String>,
    pub subject: Option<String>,
    pub serial_number: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub valid_until: Option<Timestamp>,
    /// Why it is unusable.
    pub problem: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Check)]
pub struct CheckReport {
    pub check: &'static str,
    /// `ok`, `warning` or `failed`.
    #[schema(value_type = String)]
    pub result: crate::CheckResult,
    pub detail: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Key)]
pub struct KeyReport {
    pub name: String,
    /// Null for an operator's key, which sees all contexts.
    pub contexts: Option<Vec<String>>,
    pub read_only: bool,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub revoked_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Timestamp>,
    pub admin: bool,
    pub manage_webhooks: bool,
    /// Only in the answer that creates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl From<ApiKey> for KeyReport {
    fn from(ApiKey { name, contexts, rights, created_at, revoked_at, .. }: ApiKey) -> Self {
        Self {
            name,
            contexts: contexts.map(|ids| ids.iter().map(ToString::to_string).collect()),
            read_only: rights.is_read_only,
            created_at,
            revoked_at,
            expires_at: rights.expires_at,
            admin: rights.is_admin,
            manage_webhooks: rights.manages_webhooks,
            key: None,
        }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Webhook)]
pub struct WebhookReport {
    pub id: String,
    pub url: String,
    /// Null if it is for all contexts.
    pub contexts: Option<Vec<String>>,
    pub events: Vec<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// Only in the answer that creates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    /// How many events wait to be delivered. A list leaves this and `failures` out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<usize>,
    /// The latest 100 calls that failed, the newest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failures: Option<Vec<FailureReport>>,
}

impl From<StoredWebhook> for WebhookReport {
    fn from(StoredWebhook { id, url, contexts, events, created_at, .. }: StoredWebhook) -> Self {
        let contexts = contexts.map(|ids| ids.iter().map(ToString::to_string).collect());
        Self { id, url, contexts, events, created_at, secret: None, pending: None, failures: None }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = WebhookFailure)]
pub struct FailureReport {
    event_id: String,
    #[schema(value_type = String, format = DateTime)]
    at: Timestamp,
    tries: u32,
    error: String,
    /// Only a replay sends the event again.
    given_up: bool,
}

impl From<DeliveryFailure> for FailureReport {
    fn from(DeliveryFailure { event_id, at, tries, cause, is_given_up }: DeliveryFailure) -> Self {
        Self { event_id, at, tries, error: cause, given_up: is_given_up }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = AuditEntry)]
pub struct AuditReport {
    pub id: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// A key's name, the system user of a command, or a part of Sluza.
    pub actor: String,
    /// `api`, `dashboard`, `command_line`, `inbox`, `stripe` or `renewal`.
    pub channel: String,
    /// Such as `invoice.submitted` or `context.updated`.
    pub action: &'static str,
    pub context: Option<String>,
    /// The id or name of the invoice, key, webhook or certificate.
    pub subject: Option<String>,
    pub detail: Option<String>,
}

impl From<AuditRecord> for AuditReport {
    fn from(AuditRecord { cursor, at, entry }: AuditRecord) -> Self {
        let AuditEntry { actor, action, context, subject, detail, .. } = entry;
        Self {
            id: cursor.to_string(),
            at,
            actor: actor.name,
            channel: actor.channel,
            action: action.into(),
            context: context.map(|id| id.to_string()),
            subject,
            detail,
        }
    }
}
