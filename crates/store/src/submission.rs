//! What is handed to the store with an invoice, and what the store answers.

use sluza_invoice::Invoice;

use crate::{InvoiceRecord, Reason};

/// The kind of session that an invoice may travel in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    #[default]
    Auto,
    Online,
    Batch,
}

/// What the sender says about an invoice.
#[derive(Clone, Default)]
pub struct SubmitOptions {
    /// The identifier of the context that files it.
    pub context: String,
    pub source_id: Option<String>,
    pub file: Option<String>,
    pub idempotency_key: Option<String>,
    pub mode: Mode,
    /// The legal mode, which has nothing to do with the kind of session.
    pub is_offline: bool,
    /// Makes it a technical correction of the rejected offline invoice with this id.
    pub replaces: Option<String>,
    /// Somebody is standing by for its number, so in auto mode it may use the online permits that are kept for that.
    pub is_awaited: bool,
    /// The same bytes may be taken out of another context. Only someone who may see all contexts can ask for that.
    pub may_move: bool,
}

#[derive(Clone)]
pub struct Submission {
    /// Used only if the invoice is new.
    pub id: String,
    pub options: SubmitOptions,
    pub invoice: Invoice,
    pub qr_invoice: String,
    pub qr_certificate: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    /// It is on disk, and will be filed.
    Queued(Box<InvoiceRecord>),
    /// The same bytes, or the same idempotency key and number, came before; this is that invoice.
    Known(Box<InvoiceRecord>),
    /// Other bytes hold the same seller, type and number. Nothing was stored.
    Conflict { holder: Box<InvoiceRecord>, only_creation_time_differs: bool },
    /// The idempotency key belongs to this invoice, which has another number. Nothing was stored.
    KeyTaken(Box<InvoiceRecord>),
    /// It cannot be issued in the way that was asked for. Nothing was stored.
    Refused(Reason),
}

impl SubmitOptions {
    pub(crate) fn reaches(&self, other: &InvoiceRecord) -> bool {
        self.may_move || other.context == self.context
    }
    /// The columns `online_only`, `batch_only` and `awaited`.
    pub(crate) fn lane(&self) -> (bool, bool, bool) {
        let is_awaited = self.is_awaited && self.mode == Mode::Auto;
        (self.mode == Mode::Online || is_awaited, self.mode == Mode::Batch, is_awaited)
    }
}
