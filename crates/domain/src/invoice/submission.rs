//! What a sender hands in with an invoice, and the possible answers.

use sluza_invoice::Invoice;

use super::references::Basis;
use crate::{ContextId, InvoiceId, InvoiceRecord, Reason};

/// The kind of session that the sender asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    #[default]
    Auto,
    Online,
    Batch,
}

#[derive(Clone, Default)]
pub struct SubmitOptions {
    /// For the audit log.
    pub actor: Option<crate::tenants::Actor>,
    /// Its context is kept in the store, and so may have been removed a moment ago.
    pub has_stored_context: bool,
    /// The context that files it.
    pub context: ContextId,
    pub source_id: Option<String>,
    pub file: Option<String>,
    /// Only then can its file's name tell that it replaces a file that the inbox refused.
    pub is_from_inbox: bool,
    pub idempotency_key: Option<String>,
    pub mode: Mode,
    /// The legal mode of issue, which is independent of the kind of session.
    pub is_offline: bool,
    /// Makes it a technical correction of the rejected offline invoice with this id.
    pub replaces: Option<InvoiceId>,
    /// A caller is waiting for its number, so in auto mode it may use the online permits that are kept for that.
    pub is_awaited: bool,
    /// The same bytes may be taken out of another context. Only an operator may do that.
    pub may_move: bool,
    /// For an invoice that was worked out from others.
    pub basis: Vec<Basis>,
}

#[derive(Clone)]
pub struct Submission {
    /// Used only if the invoice is new.
    pub id: InvoiceId,
    pub options: SubmitOptions,
    pub invoice: Invoice,
    pub qr_invoice: String,
    pub qr_certificate: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    /// It is stored, and will be filed.
    Queued(Box<InvoiceRecord>),
    /// The same bytes, or the same idempotency key and number, came before. This is that invoice.
    Known(Box<InvoiceRecord>),
    /// Other bytes hold the same seller, type and number. Nothing was stored.
    Conflict { holder: Box<InvoiceRecord>, only_creation_time_differs: bool },
    /// The idempotency key belongs to this invoice, which has another number. Nothing was stored.
    KeyTaken(Box<InvoiceRecord>),
    /// It cannot be issued in the way that was asked for. Nothing was stored.
    Refused(Reason),
    /// Its [`Basis`] has changed meanwhile, so it must be converted again. Nothing was stored.
    Outdated,
}

/// The kinds of session that a queued invoice may be sent in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Routing {
    pub online_only: bool,
    pub batch_only: bool,
    /// It is `online_only` just because a caller is waiting for it.
    pub is_awaited: bool,
}

impl Routing {
    pub(crate) const ONLINE: Self = Self { online_only: true, batch_only: false, is_awaited: false };
}

impl SubmitOptions {
    /// Replaces the mode where KSeF takes this invoice in only one kind of session.
    pub fn fit_mode_to(&mut self, invoice: &Invoice) {
        if self.replaces.is_some() {
            self.mode = Mode::Online;
        } else if invoice.has_attachment {
            self.mode = Mode::Batch;
        }
    }

    pub fn routing(&self) -> Routing {
        let is_awaited = self.is_awaited && self.mode == Mode::Auto;
        Routing {
            online_only: self.mode == Mode::Online || is_awaited,
            batch_only: self.mode == Mode::Batch,
            is_awaited,
        }
    }

    /// Whether this submission may change the stored invoice.
    pub(crate) fn may_change(&self, stored: &InvoiceRecord) -> bool {
        self.may_move || stored.context == self.context
    }
}
