//! An attempt: one try to file one invoice in one session.

use std::time::Duration;

use jiff::Timestamp;
use sluza_invoice::Hash;
use sluza_ksef::{InvoiceRef, KsefNumber, SessionRef};

use crate::{ContextId, InvoiceChange, InvoiceId, InvoiceKey, Message, Phase, Schedule, SessionId, SessionKind, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    /// In a batch. The session's phase says whether KSeF may have it.
    Packed,
    /// Recorded just before an online send.
    InFlight,
    /// The send may or may not have arrived.
    Unknown,
    /// KSeF has it and is processing it.
    Pending,
    /// Status 440. Its hash still has to be compared with that of the invoice that KSeF holds.
    Duplicate,
    Accepted,
    Rejected,
    /// KSeF took it and failed, or never got it. In both cases it was not filed.
    Failed,
    /// It provably never reached KSeF.
    Unsent,
}

impl Outcome {
    /// Whether an attempt that ends like this counts towards the invoice's limit of attempts.
    pub fn uses_attempt(self) -> bool {
        matches!(self, Self::Accepted | Self::Rejected | Self::Failed)
    }
}

/// The invoice that holds a number, as status 440 names it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DuplicateOf {
    pub ksef_number: Option<KsefNumber>,
    pub session: Option<SessionRef>,
}

/// An attempt that still needs a result, a comparison or its UPO.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenAttempt {
    pub invoice: InvoiceKey,
    pub number: u32,
    pub session: SessionId,
    pub session_reference: Option<SessionRef>,
    pub outcome: Outcome,
    pub reference: Option<InvoiceRef>,
    pub original: DuplicateOf,
    pub schedule: Schedule,
    pub invoice_id: InvoiceId,
    pub invoice_number: String,
    pub hash: Hash,
    pub seller: String,
    pub is_offline: bool,
    /// In a technical correction, the original's hash.
    pub corrected_hash: Option<Hash>,
    pub state: State,
    /// How many more attempts may follow this one.
    pub attempts_left: u32,
    /// How many 429s this send has got.
    pub throttled: u32,
    /// The back-off that the invoice has used without reaching KSeF.
    pub invoice_waited: Duration,
    pub ksef_number: Option<KsefNumber>,
    pub ksef_session: Option<SessionRef>,
}

/// One transition of one attempt. The store applies it only if the attempt is still as it was read,
/// since two jobs may learn the same result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttemptUpdate {
    pub attempt: OpenAttempt,
    pub outcome: Outcome,
    /// `None` closes the attempt.
    pub next: Option<Schedule>,
    pub invoice: Option<InvoiceChange>,
    /// This and the following fields keep their stored values when they are `None`.
    pub reference: Option<InvoiceRef>,
    pub status: Option<u16>,
    pub detail: Option<Box<Message>>,
    pub trace_id: Option<String>,
    pub original: DuplicateOf,
    pub was_throttled: bool,
}

impl AttemptUpdate {
    /// An update that closes the attempt with `outcome`.
    pub fn new(attempt: OpenAttempt, outcome: Outcome, invoice: impl Into<Option<InvoiceChange>>) -> Self {
        Self {
            attempt,
            outcome,
            next: None,
            invoice: invoice.into(),
            reference: None,
            status: None,
            detail: None,
            trace_id: None,
            original: DuplicateOf::default(),
            was_throttled: false,
        }
    }
}

/// An attempt as an operator sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttemptRecord {
    pub number: u32,
    pub context: ContextId,
    pub kind: SessionKind,
    /// Its session's.
    pub phase: Phase,
    pub session: Option<SessionRef>,
    pub reference: Option<InvoiceRef>,
    pub outcome: Outcome,
    pub status: Option<u16>,
    pub detail: Option<Box<Message>>,
    pub trace_id: Option<String>,
    pub throttled: u32,
    pub started_at: Timestamp,
    pub updated_at: Timestamp,
}
