//! Attempts: each time an invoice set out for KSeF, and what came of it.

use std::time::Duration;

use jiff::Timestamp;
use sluza_invoice::Hash;
use sluza_limiter::Moment;

use crate::error::Result;
use crate::sql::{Db, Row, stored_by_name};
use crate::store::Now;
use crate::transitions::{InvoiceChange, change_invoices};
use crate::{InvoiceKey, Lease, SessionId, SessionKind, State, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    /// In a batch. The session's phase says whether KSeF may have it.
    Packed,
    /// Marked just before an online send.
    InFlight,
    /// The send may or may not have arrived.
    Unknown,
    /// KSeF has it and is processing it.
    Pending,
    /// Status 440; the original's hash is yet to be compared.
    Duplicate,
    Accepted,
    Rejected,
    /// KSeF took it and failed, or never got it. Either way it was not filed.
    Failed,
    /// It provably never reached KSeF, so it is not used up.
    Unsent,
}

stored_by_name!(Outcome);

/// When to look again, and how much back-off has been spent by then.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    pub due_at: Moment,
    pub waited: Duration,
}

/// The invoice that holds a number, as status 440 names it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DuplicateOf {
    pub ksef_number: Option<String>,
    pub session: Option<String>,
}

/// An attempt that still needs something: a result, a comparison or its UPO.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenAttempt {
    pub invoice: InvoiceKey,
    pub number: u32,
    pub session: SessionId,
    pub session_reference: Option<String>,
    pub outcome: Outcome,
    pub reference: Option<String>,
    pub original: DuplicateOf,
    pub schedule: Schedule,
    pub invoice_id: String,
    pub hash: Hash,
    pub seller: String,
    pub is_offline: bool,
    /// In a technical correction, the original's.
    pub corrected_hash: Option<Hash>,
    pub state: State,
    /// How many more attempts may follow this one.
    pub attempts_left: u32,
    /// The 429s that this send has met.
    pub throttled: u32,
    /// The back-off that the invoice has spent without reaching KSeF.
    pub invoice_waited: Duration,
    pub ksef_number: Option<String>,
    pub ksef_session: Option<String>,
}

/// One transition of one attempt. It applies only if the attempt is still as it was read, since two
/// jobs may learn of the same result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttemptUpdate {
    pub attempt: OpenAttempt,
    pub outcome: Outcome,
    /// `None` closes the attempt.
    pub next: Option<Schedule>,
    pub invoice: InvoiceChange,
    /// This and the following are kept as they were when `None`.
    pub reference: Option<String>,
    pub status: Option<u16>,
    pub detail: Option<String>,
    pub trace_id: Option<String>,
    pub original: DuplicateOf,
    pub was_throttled: bool,
}

impl AttemptUpdate {
    /// A step that closes the attempt with `outcome`.
    pub fn new(attempt: OpenAttempt, outcome: Outcome, invoice: InvoiceChange) -> Self {
        Self {
            attempt,
            outcome,
            next: None,
            invoice,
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
    pub context: String,
    pub kind: SessionKind,
    pub session: Option<String>,
    pub reference: Option<String>,
    pub outcome: Outcome,
    pub status: Option<u16>,
    pub detail: Option<String>,
    pub trace_id: Option<String>,
    pub throttled: u32,
    pub started_at: Timestamp,
    pub updated_at: Timestamp,
}

const SELECT_OPEN: &str = "SELECT a.invoice, a.number, a.session,
    (SELECT reference FROM sessions WHERE seq = a.session), a.outcome, a.reference, a.original_number,
    a.original_session, a.due_at, a.waited, i.id, i.hash, i.seller, i.is_offline,
    (SELECT hash FROM invoices WHERE id = i.replaces), i.state, i.last_attempt - a.number, i.throttled, i.waited,
    i.ksef_number, i.ksef_session
    FROM attempts a JOIN invoices i ON i.seq = a.invoice WHERE a.due_at IS NOT NULL";

fn read_open(row: &mut Row<'_>) -> Result<OpenAttempt> {
    Ok(OpenAttempt {
        invoice: row.take()?,
        number: row.take()?,
        session: row.take()?,
        session_reference: row.take()?,
        outcome: row.take()?,
        reference: row.take()?,
        original: DuplicateOf { ksef_number: row.take()?, session: row.take()? },
        schedule: Schedule { due_at: row.take()?, waited: row.take()? },
        invoice_id: row.take()?,
        hash: row.take()?,
        seller: row.take()?,
        is_offline: row.take()?,
        corrected_hash: row.take()?,
        state: row.take()?,
        attempts_left: row.take()?,
        throttled: row.take()?,
        invoice_waited: row.take()?,
        ksef_number: row.take()?,
        ksef_session: row.take()?,
    })
}

pub(crate) fn open_attempt(db: &Db<'_>, invoice: InvoiceKey) -> Result<Option<OpenAttempt>> {
    db.first(&format!("{SELECT_OPEN} AND a.invoice = ?1"), &[&invoice], read_open)
}

fn change_attempt(db: &Db<'_>, now: Now, step: &AttemptUpdate) -> Result<()> {
    let AttemptUpdate { attempt, .. } = step;
    db.queue(
        "UPDATE attempts SET outcome = ?5, due_at = ?6, waited = ?7, updated_at = ?8,
             reference = coalesce(?9, reference), status = coalesce(?10, status), detail = coalesce(?11, detail),
             trace_id = coalesce(?12, trace_id), original_number = coalesce(?13, original_number),
             original_session = coalesce(?14, original_session), throttled = throttled + ?15
         WHERE invoice = ?1 AND number = ?2 AND session = ?3 AND outcome = ?4 AND due_at IS NOT NULL",
        &[
            &attempt.invoice,
            &attempt.number,
            &attempt.session,
            &attempt.outcome,
            &step.outcome,
            &step.next.map(|next| next.due_at),
            &step.next.unwrap_or(attempt.schedule).waited,
            &now.wall,
            &step.reference,
            &step.status,
            &step.detail,
            &step.trace_id,
            &step.original.ksef_number,
            &step.original.session,
            &step.was_throttled,
        ],
    )
}

pub(crate) fn apply(db: &Db<'_>, now: Now, steps: &[AttemptUpdate]) -> Result<()> {
    let applied = db.counting(|| steps.iter().try_for_each(|step| change_attempt(db, now, step)))?;
    let changes = steps.iter().zip(applied).filter(|(_, applied)| *applied == 1).map(|(step, _)| {
        let is_used_up = matches!(step.outcome, Outcome::Accepted | Outcome::Rejected | Outcome::Failed);
        (step.attempt.invoice, is_used_up.then_some(step.attempt.number), &step.invoice)
    });
    change_invoices(db, now, changes)
}

impl Store {
    /// The session's open attempts with any of these outcomes, in the order of their invoices.
    pub async fn open_attempts(&self, session: SessionId, outcomes: &'static [Outcome]) -> Result<Vec<OpenAttempt>> {
        self.read(move |db, _| {
            let sql = format!("{SELECT_OPEN} AND a.session = ?1 AND a.outcome = ?2");
            let mut attempts = Vec::new();
            for outcome in outcomes {
                attempts.extend(db.all(&sql, &[&session, outcome], read_open)?);
            }
            attempts.sort_by_key(|attempt| attempt.invoice);
            Ok(attempts)
        })
        .await
    }

    /// Up to `limit` of the session's attempts with this outcome that are due, the longest due first.
    pub async fn due_attempts(&self, session: SessionId, outcome: Outcome, limit: usize) -> Result<Vec<OpenAttempt>> {
        self.read(move |db, now| {
            let sql = format!(
                "{SELECT_OPEN} AND a.session = ?1 AND a.outcome = ?2 AND a.due_at <= ?3 ORDER BY a.due_at LIMIT ?4"
            );
            db.all(&sql, &[&session, &outcome, &now.steady, &limit], read_open)
        })
        .await
    }

    pub async fn record(&self, lease: &Lease, steps: Vec<AttemptUpdate>) -> Result<()> {
        self.write_under(lease, move |db, now, _| apply(db, now, &steps)).await
    }

    pub async fn attempts(&self, invoice: InvoiceKey) -> Result<Vec<AttemptRecord>> {
        self.read(move |db, _| {
            db.all(
                "SELECT a.number, s.context, s.kind, s.reference, a.reference, a.outcome, a.status, a.detail,
                     a.trace_id, a.throttled, a.started_at, a.updated_at
                 FROM attempts a JOIN sessions s ON s.seq = a.session WHERE a.invoice = ?1 ORDER BY a.number",
                &[&invoice],
                |row| {
                    Ok(AttemptRecord {
                        number: row.take()?,
                        context: row.take()?,
                        kind: row.take()?,
                        session: row.take()?,
                        reference: row.take()?,
                        outcome: row.take()?,
                        status: row.take()?,
                        detail: row.take()?,
                        trace_id: row.take()?,
                        throttled: row.take()?,
                        started_at: row.take()?,
                        updated_at: row.take()?,
                    })
                },
            )
        })
        .await
    }
}
