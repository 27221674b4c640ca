//! Who did what, and when.

use jiff::Timestamp;

use crate::{ContextId, InvoiceKey};

/// Its name is stored and shown, so a released one never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
pub enum Action {
    #[strum(serialize = "invoice.submitted")]
    InvoiceSubmitted,
    #[strum(serialize = "invoice.retried")]
    InvoiceRetried,
    #[strum(serialize = "invoice.cancelled")]
    InvoiceCancelled,
    /// KSeF may have it, so it is cancelled only if its open attempt fails.
    #[strum(serialize = "invoice.cancel_requested")]
    CancellationRequested,
    #[strum(serialize = "invoice.dismissed")]
    InvoiceDismissed,
    #[strum(serialize = "invoice.void_corrected")]
    VoidCorrected,
    #[strum(serialize = "refusal.dismissed")]
    RefusalDismissed,
    #[strum(serialize = "link.created")]
    LinkCreated,
    #[strum(serialize = "link.revoked")]
    LinksRevoked,
    #[strum(serialize = "archive.exported")]
    ArchiveExported,
    #[strum(serialize = "collective_id.requested")]
    CollectiveIdRequested,
    #[strum(serialize = "context.created")]
    ContextCreated,
    #[strum(serialize = "context.updated")]
    ContextUpdated,
    #[strum(serialize = "context.removed")]
    ContextRemoved,
    #[strum(serialize = "context.exported")]
    ContextExported,
    #[strum(serialize = "context.erased")]
    ContextErased,
    #[strum(serialize = "key.created")]
    KeyCreated,
    #[strum(serialize = "key.revoked")]
    KeyRevoked,
    #[strum(serialize = "webhook.created")]
    WebhookCreated,
    #[strum(serialize = "webhook.deleted")]
    WebhookDeleted,
    #[strum(serialize = "webhook.replayed")]
    WebhookReplayed,
    #[strum(serialize = "certificate.requested")]
    CertificateRequested,
    #[strum(serialize = "certificate.installed")]
    CertificateInstalled,
    #[strum(serialize = "certificate.revoked")]
    CertificateRevoked,
    #[strum(serialize = "secrets.resealed")]
    SecretsResealed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Actor {
    /// A key's name, the system user of a command, or a part of Sluza.
    pub name: String,
    /// The way in, such as `api`.
    pub channel: String,
}

#[derive(Clone, Debug)]
pub struct AuditEntry {
    pub actor: Actor,
    pub action: Action,
    pub context: Option<ContextId>,
    pub invoice: Option<InvoiceKey>,
    /// The id or name of the invoice, key, webhook or certificate.
    pub subject: Option<String>,
    /// Never a secret.
    pub detail: Option<String>,
}

#[derive(Clone, Debug)]
pub struct AuditRecord {
    pub cursor: i64,
    pub at: Timestamp,
    pub entry: AuditEntry,
}

impl Actor {
    pub fn new(name: &str, channel: &str) -> Self {
        Self { name: name.into(), channel: channel.into() }
    }

    pub fn did(&self, action: Action) -> AuditEntry {
        AuditEntry { actor: self.clone(), action, context: None, invoice: None, subject: None, detail: None }
    }
}

impl AuditEntry {
    pub fn in_context(self, context: &ContextId) -> Self {
        Self { context: Some(context.clone()), ..self }
    }

    /// Puts it in a context's log if it concerns only that one.
    pub fn in_only_context(self, contexts: Option<&[ContextId]>) -> Self {
        if let Some([only]) = contexts { self.in_context(only) } else { self }
    }

    pub fn about(self, subject: &str) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    pub fn about_invoice(self, invoice: &crate::InvoiceRecord) -> Self {
        Self { invoice: Some(invoice.key), ..self.in_context(&invoice.context).about(&invoice.id) }
            .with_detail(&invoice.number)
    }

    pub fn with_detail(self, detail: &str) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }
}
