//! One consistent view of all that a context has to do.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::civil::Date;
use sluza_invoice::Form;
use sluza_limiter::Moment;

use crate::{InvoiceKey, Outcome, Session};

#[derive(Clone, Default)]
pub struct PendingWork {
    /// It grows whenever work is added to the context.
    pub revision: i64,
    /// When the batches so far would have ended, had each taken an even share of the hour.
    pub batch_pace: Moment,
    pub queues: Vec<QueueStatus>,
    pub sessions: Vec<PendingSession>,
    pub has_corrections_to_review: bool,
}

/// What invoices must have in common to share a session. There is a queue for each key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueueKey {
    pub form: Form,
    pub online_only: bool,
    pub is_offline: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueStatus {
    pub key: QueueKey,
    pub head: QueueHead,
    /// How many invoices are ready now, counted up to the size of a batch.
    pub ready: usize,
    /// Some invoices are online-only just because a caller waits for them, and may go in a batch instead.
    pub has_awaited: bool,
}

/// The invoice that leaves a queue next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueHead {
    pub key: InvoiceKey,
    pub ready_at: Moment,
    pub deadline: Date,
    pub batch_only: bool,
    pub bytes: usize,
    /// The back-off that it has used without reaching KSeF.
    pub waited: Duration,
}

#[derive(Clone)]
pub struct PendingSession {
    pub session: Session,
    /// For each outcome that its open attempts have, when the first of them is due.
    pub due: BTreeMap<Outcome, Moment>,
}
