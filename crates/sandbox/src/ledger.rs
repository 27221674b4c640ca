//! What really happened, as opposed to what any client believes.

use jiff::Timestamp;
use serde::Serialize;

use crate::world::World;
use crate::{Effect, Operation};

#[derive(Clone, Debug, Serialize)]
pub struct Ledger {
    /// Invoices that got a KSeF number.
    pub filed: usize,
    /// Submissions that ended with status 440.
    pub duplicates: usize,
    /// Calls that got 429, and how many of those a fault forced.
    pub throttled: usize,
    pub throttled_by_fault: usize,
    /// Every submission, in the order of arrival.
    pub invoices: Vec<Entry>,
    pub collective_ids: Vec<crate::CollectiveId>,
    pub faults: Vec<Injected>,
}

/// One submission of an invoice.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Entry {
    pub context: String,
    pub session: String,
    pub in_batch: bool,
    pub reference: String,
    /// The Base64 SHA-256 of the bytes as they were decrypted.
    pub hash: String,
    /// The `offlineMode` and `hashOfCorrectedInvoice` that it came with.
    pub offline: bool,
    pub corrected_hash: Option<String>,
    pub number: Option<String>,
    pub status: u16,
    pub ksef_number: Option<String>,
    pub received_at: Timestamp,
    pub finished_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Injected {
    pub at: Timestamp,
    pub effect: Effect,
    pub operation: Option<Operation>,
}

/// Why a call got 429.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Throttle {
    Fault,
    /// An earlier 429's block had not ended.
    Blocked,
    OverLimit,
}

/// One call that reached KSeF.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CallRecord {
    pub at: Timestamp,
    pub operation: Operation,
    /// Empty for calls that need no access token.
    pub context: String,
    /// The counter that it fell under: a group, or `other/` and the operation. Empty for links.
    pub counter: String,
    pub status: u16,
    pub throttle: Option<Throttle>,
    pub retry_after: Option<u64>,
    /// A fault held the request up on its way.
    pub is_late: bool,
    /// The caller's `X-Request-Id`.
    pub request_id: Option<String>,
}

impl World {
    pub(crate) fn ledger(&self) -> Ledger {
        let with_status =
            |status: u16| self.submissions.iter().filter(|submission| submission.status == status).count();
        let invoices = self.submissions.iter().map(|submission| {
            let session = &self.sessions[submission.session];
            Entry {
                context: session.login.context.clone(),
                session: session.reference.clone(),
                in_batch: session.batch.is_some(),
                reference: submission.reference.clone(),
                hash: submission.hash.clone(),
                offline: submission.is_declared_offline,
                corrected_hash: submission.corrected_hash.clone(),
                number: submission.number.clone(),
                status: submission.status,
                ksef_number: submission.ksef_number.clone(),
                received_at: submission.received_at,
                finished_at: submission.finished_at,
            }
        });
        Ledger {
            filed: with_status(200),
            duplicates: with_status(440),
            throttled: self.calls.iter().filter(|call| call.throttle.is_some()).count(),
            throttled_by_fault: self.calls.iter().filter(|call| call.throttle == Some(Throttle::Fault)).count(),
            invoices: invoices.collect(),
            collective_ids: self.collective_ids.clone(),
            faults: self.injected.clone(),
        }
    }
}
