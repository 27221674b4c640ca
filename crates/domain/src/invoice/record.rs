//! What Sluza knows of a stored invoice, apart from its bytes.

use jiff::Timestamp;
use jiff::civil::Date;
use sluza_invoice::{Hash, Invoice};
use sluza_ksef::{KsefNumber, SessionRef};

use crate::{ContextId, Dismissal, InvoiceId, InvoiceKey, Reason, ReasonCode, State};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvoiceRecord {
    pub key: InvoiceKey,
    pub id: InvoiceId,
    pub context: ContextId,
    pub source_id: Option<String>,
    pub file: Option<String>,
    /// It is not converted to XML yet. A draft from JSON holds its number, and one from Stripe does not.
    pub is_draft: bool,
    pub hash: Hash,
    /// The hash of its canonical JSON, if it came as JSON.
    pub json_hash: Option<Hash>,
    pub seller: String,
    pub kind: String,
    pub number: String,
    pub issued_on: Date,
    pub created_at: Timestamp,
    pub state: State,
    pub reason: Option<Reason>,
    pub ksef_number: Option<KsefNumber>,
    /// The session that it was accepted in.
    pub ksef_session: Option<SessionRef>,
    pub accepted_at: Option<Timestamp>,
    /// Whether a UPO that names it is stored: its own, or its session's.
    pub has_upo: bool,
    /// The link in its QR code I.
    pub qr_invoice: String,
    /// Whether it was issued offline here. Its buyer may then have its QR codes.
    pub is_offline: bool,
    /// The link in its QR code II.
    pub qr_certificate: Option<String>,
    /// The last day for filing it if it counts as offline. `None` if there is no duty to file it.
    pub offline_deadline: Option<Date>,
    /// Whether KSeF counts it as issued offline, once KSeF has said.
    pub filed_offline: Option<bool>,
    /// In a technical correction, the original's id.
    pub replaces: Option<InvoiceId>,
    /// The id of its last technical correction or, if it was not issued offline, of the invoice that took its number.
    pub replaced_by: Option<InvoiceId>,
    /// It is rejected, and has been neither replaced nor dismissed.
    pub is_unresolved: bool,
    pub dismissal: Option<Dismissal>,
    /// It is cancelled if its open attempt does not file it.
    pub is_to_be_cancelled: bool,
    /// While it has no KSeF number: the start of the announced failure during which it was submitted.
    pub failure_since: Option<Timestamp>,
}

/// How far an invoice has come, for a caller who waits for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    UnderWay,
    /// Blocked or skipped. A retry may still file it.
    Stopped,
    /// Accepted, and its UPO is still to come.
    AwaitingUpo,
    Finished,
}

impl Progress {
    /// Without a known session there is no UPO to ask for.
    pub fn of(state: State, has_upo: bool, has_session: bool) -> Self {
        match state {
            State::Waiting | State::Queued | State::Submitting => Self::UnderWay,
            State::Blocked | State::Skipped => Self::Stopped,
            State::Accepted if has_session && !has_upo => Self::AwaitingUpo,
            State::Accepted | State::Rejected | State::Cancelled => Self::Finished,
        }
    }
}

impl InvoiceRecord {
    pub fn progress(&self) -> Progress {
        Progress::of(self.state, self.has_upo, self.ksef_session.is_some())
    }

    /// Whether it has these bytes, or came as the same JSON.
    pub fn is_same_as(&self, invoice: &Invoice) -> bool {
        self.hash == invoice.hash || (self.json_hash.is_some() && self.json_hash == invoice.json_hash)
    }

    pub fn reason_code(&self) -> Option<ReasonCode> {
        self.reason.as_ref().map(|reason| reason.code)
    }

    /// The last day for filing it, if it was issued offline or is still unfiled after its day of issue.
    pub fn deadline(&self, today: Date) -> Option<Date> {
        let is_late = State::UNFILED.contains(&self.state) && self.issued_on < today;
        self.offline_deadline.filter(|_| self.is_offline || self.filed_offline == Some(true) || is_late)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// An ordinary invoice whose hash is made from its id.
    pub(crate) fn record(id: &str, state: State) -> InvoiceRecord {
        InvoiceRecord {
            key: InvoiceKey(1),
            id: id.into(),
            context: "5265877635".into(),
            source_id: None,
            file: None,
            is_draft: false,
            hash: Hash::of(id.as_bytes()),
            json_hash: None,
            seller: "5265877635".into(),
            kind: "VAT".into(),
            number: "1".into(),
            issued_on: jiff::civil::date(2026, 2, 2),
            created_at: Timestamp::UNIX_EPOCH,
            state,
            reason: None,
            ksef_number: None,
            ksef_session: None,
            accepted_at: None,
            has_upo: false,
            qr_invoice: "link".into(),
            is_offline: false,
            qr_certificate: None,
            offline_deadline: None,
            filed_offline: None,
            replaces: None,
            replaced_by: None,
            is_unresolved: state == State::Rejected,
            dismissal: None,
            is_to_be_cancelled: false,
            failure_since: None,
        }
    }
}
