//! Invoices leaving `blocked`: back to work, or for good.

use crate::changes::{ChangeKind, note_changes};
use crate::contexts::announce_work;
use crate::error::Result;
use crate::locks::Lock;
use crate::sql::Db;
use crate::store::Now;
use crate::{InvoiceKey, InvoiceRecord, MAX_ATTEMPTS, Reason, SessionId, State, Store};

/// Other writers wait for no more than this many invoices to be resumed.
const RESUMED_AT_ONCE: usize = 500;

/// Gives a blocked invoice new budgets. One whose attempt is still open is followed, not sent again,
/// and a draft is converted again.
pub(crate) fn resume(db: &Db<'_>, now: Now, invoice: InvoiceKey, actor: Option<&str>) -> Result<bool> {
    let sql = "SELECT context, qr_invoice = '' FROM invoices WHERE seq = ?1 AND state IN ('blocked', 'skipped')";
    let found: Option<(String, bool)> = db.first(sql, &[&invoice], |row| Ok((row.take()?, row.take()?)))?;
    let Some((context, is_draft)) = found else { return Ok(false) };
    if is_draft {
        db.queue("UPDATE sources SET due_at = ?2, waited = 0 WHERE invoice = ?1", &[&invoice, &now.steady])?;
    }
    let session: Option<SessionId> = db.scalar(
        "UPDATE attempts SET due_at = ?2, waited = 0 WHERE invoice = ?1 AND due_at IS NOT NULL RETURNING session",
        &[&invoice, &now.steady],
    )?;
    db.queue("UPDATE sessions SET due_at = ?2, waited = 0 WHERE seq = ?1", &[&session, &now.steady])?;
    let state = match session {
        _ if is_draft => State::Waiting,
        Some(_) => State::Submitting,
        None => State::Queued,
    };
    db.queue(
        "UPDATE invoices SET state = ?2, ready_at = ?3, last_attempt = attempts + ?4, throttled = 0, waited = 0,
             reason_code = NULL, reason = NULL WHERE seq = ?1",
        &[&invoice, &state, &now.steady, &MAX_ATTEMPTS],
    )?;
    announce_work(db, &context)?;
    note_changes(db, now, [(invoice, ChangeKind::Resumed)], actor)?;
    Ok(true)
}

/// Whether the invoice is still in the context whose lock the caller holds.
fn is_in(db: &Db<'_>, invoice: InvoiceKey, context: &str) -> Result<bool> {
    db.scalar("SELECT count(*) FROM invoices WHERE seq = ?1 AND context = ?2", &[&invoice, &context])
}

impl Store {
    /// Resumes those of the invoices that are blocked, and says how many they were.
    pub async fn retry(&self, invoices: &[InvoiceRecord], actor: Option<&str>) -> Result<usize> {
        let mut resumed = 0;
        for chunk in invoices.chunks(RESUMED_AT_ONCE) {
            let chunk: Vec<(InvoiceKey, String)> = chunk.iter().map(|one| (one.key, one.context.clone())).collect();
            let locks: Vec<Lock> = chunk.iter().map(|(_, context)| Lock::of(context)).collect();
            let actor = actor.map(str::to_owned);
            let resume_all = move |db: &Db<'_>, now: Now| {
                chunk.iter().try_fold(0, |count, (key, context)| {
                    Ok(count + usize::from(is_in(db, *key, context)? && resume(db, now, *key, actor.as_deref())?))
                })
            };
            resumed += self.write(locks, resume_all).await?;
        }
        Ok(resumed)
    }

    /// Resumes what a failed login has blocked in the context.
    pub async fn resume_after_login(&self, context: &str) -> Result<()> {
        let sql = "SELECT seq FROM invoices WHERE state = 'blocked' AND context = ?1 AND reason_code = ?2";
        let owned = context.to_owned();
        let blocked = self.read(move |db, _| db.all(sql, &[&owned, &Reason::LOGIN_FAILED], |row| row.take())).await?;
        if blocked.is_empty() {
            return Ok(());
        }
        self.retry(&self.invoices(blocked).await?, None).await.map(drop)
    }

    /// Cancels the invoice and frees its number, unless KSeF or a buyer has it or may have it. An offline
    /// invoice can be cancelled only once KSeF has turned it down, which says that it is dealt with elsewhere.
    pub async fn cancel(&self, invoice: &InvoiceRecord, actor: Option<&str>) -> Result<()> {
        let (key, context, actor) = (invoice.key, invoice.context.clone(), actor.map(str::to_owned));
        self.write([Lock::of(&invoice.context)], move |db, now| cancel(db, now, key, &context, actor.as_deref())).await
    }
}

pub(crate) fn cancel(db: &Db<'_>, now: Now, invoice: InvoiceKey, context: &str, actor: Option<&str>) -> Result<()> {
    let cancelled = db.execute(
        "UPDATE invoices SET state = 'cancelled', released = seq, reason_code = NULL, reason = NULL
         WHERE seq = ?1 AND context = ?2
             AND CASE WHEN is_offline = 1 AND replaces IS NULL
                 THEN state = 'rejected' OR reason_code IN ('refused', 'unknown_status', 'attempts_exhausted')
                 ELSE state IN ('waiting', 'queued', 'blocked', 'skipped') END
             AND NOT EXISTS (SELECT 1 FROM attempts WHERE invoice = ?1 AND due_at IS NOT NULL)",
        &[&invoice, &context],
    )?;
    if cancelled == 0 {
        return Ok(());
    }
    // A correction may have been waiting for it.
    announce_work(db, context)?;
    note_changes(db, now, [(invoice, ChangeKind::Cancelled)], actor)
}
