//! Attempts: each try to file an invoice, and its outcome.

use sluza_domain::{AttemptRecord, AttemptUpdate, DuplicateOf, InvoiceKey, Message, OpenAttempt, Outcome, SessionId};

use super::cancellation::honour_wishes;
use crate::db::sql::{Db, Row};
use crate::error::Result;
use crate::filing::transitions::{StateChange, change_invoices};
use crate::store::Now;
use crate::{Lease, Store};

const SELECT_OPEN: &str = "SELECT a.invoice, a.number, a.session,
    (SELECT reference FROM sessions WHERE seq = a.session) AS session_reference, a.outcome, a.reference,
    a.original_number, a.original_session, a.due_at, a.waited, i.id AS invoice_id, i.number AS invoice_number,
    i.hash, i.seller, i.is_offline,
    (SELECT hash FROM invoices WHERE id = i.replaces) AS corrected_hash, i.state,
    i.last_attempt - a.number AS attempts_left, i.throttled, i.waited AS invoice_waited, i.ksef_number, i.ksef_session
    FROM attempts a JOIN invoices i ON i.seq = a.invoice WHERE a.due_at IS NOT NULL";

fn read_open(row: &Row<'_>) -> Result<OpenAttempt> {
    Ok(OpenAttempt {
        invoice: row.get("invoice")?,
        number: row.get("number")?,
        session: row.get("session")?,
        session_reference: row.get("session_reference")?,
        outcome: row.get("outcome")?,
        reference: row.get("reference")?,
        original: DuplicateOf { ksef_number: row.get("original_number")?, session: row.get("original_session")? },
        schedule: row.schedule()?,
        invoice_id: row.get("invoice_id")?,
        invoice_number: row.get("invoice_number")?,
        hash: row.get("hash")?,
        seller: row.get("seller")?,
        is_offline: row.get("is_offline")?,
        corrected_hash: row.get("corrected_hash")?,
        state: row.get("state")?,
        attempts_left: row.get("attempts_left")?,
        throttled: row.get("throttled")?,
        invoice_waited: row.get("invoice_waited")?,
        ksef_number: row.get("ksef_number")?,
        ksef_session: row.get("ksef_session")?,
    })
}

pub(crate) fn open_attempt(db: &Db<'_>, invoice: InvoiceKey) -> Result<Option<OpenAttempt>> {
    db.first(&format!("{SELECT_OPEN} AND a.invoice = ?1"), &[&invoice], read_open)
}

fn change_attempt(db: &Db<'_>, now: Now, update: &AttemptUpdate) -> Result<()> {
    let AttemptUpdate { attempt, .. } = update;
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
            &update.outcome,
            &update.next.map(|next| next.due_at),
            &update.next.unwrap_or(attempt.schedule).waited,
            &now.wall,
            &update.reference,
            &update.status,
            &update.detail.as_deref().map(Message::to_stored),
            &update.trace_id,
            &update.original.ksef_number,
            &update.original.session,
            &update.was_throttled,
        ],
    )
}

pub(crate) fn apply(db: &Db<'_>, now: Now, updates: &[AttemptUpdate]) -> Result<()> {
    let applied = db.counting(|| updates.iter().try_for_each(|update| change_attempt(db, now, update)))?;
    let changes = updates.iter().zip(applied).filter(|(_, applied)| *applied == 1).filter_map(|(update, _)| {
        let attempts = update.outcome.uses_attempt().then_some(update.attempt.number);
        Some(StateChange { invoice: update.attempt.invoice, change: update.invoice.as_ref()?, attempts })
    });
    change_invoices(db, now, changes, None)?;
    let is_unfiled = |update: &&AttemptUpdate| {
        update.invoice.is_some() && matches!(update.outcome, Outcome::Failed | Outcome::Unsent)
    };
    honour_wishes(db, now, &updates.iter().filter(is_unfiled).map(|update| update.attempt.invoice).collect())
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

    pub async fn record(&self, lease: &Lease, updates: Vec<AttemptUpdate>) -> Result<()> {
        self.write_under(lease, move |db, now, _| apply(db, now, &updates)).await
    }

    pub async fn attempts(&self, invoice: InvoiceKey) -> Result<Vec<AttemptRecord>> {
        self.read(move |db, _| {
            db.all(
                "SELECT a.number, s.context, s.kind, s.phase, s.reference AS session, a.reference, a.outcome, a.status,
                     a.detail, a.trace_id, a.throttled, a.started_at, a.updated_at
                 FROM attempts a JOIN sessions s ON s.seq = a.session WHERE a.invoice = ?1 ORDER BY a.number",
                &[&invoice],
                |row| {
                    Ok(AttemptRecord {
                        number: row.get("number")?,
                        context: row.get("context")?,
                        kind: row.get("kind")?,
                        phase: row.get("phase")?,
                        session: row.get("session")?,
                        reference: row.get("reference")?,
                        outcome: row.get("outcome")?,
                        status: row.get("status")?,
                        detail: row.get::<Option<Message>>("detail")?.map(Box::new),
                        trace_id: row.get("trace_id")?,
                        throttled: row.get("throttled")?,
                        started_at: row.get("started_at")?,
                        updated_at: row.get("updated_at")?,
                    })
                },
            )
        })
        .await
    }
}
