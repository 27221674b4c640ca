//! Invoices leaving the queue: for a session, or because they are blocked.

use std::time::Duration;

use jiff::civil::Date;
use sluza_invoice::Form;
use sluza_limiter::Moment;

use crate::attempts::open_attempt;
use crate::error::Result;
use crate::replacing::UNREPLACED;
use crate::resuming::resume;
use crate::sql::Db;
use crate::store::Now;
use crate::transitions::{InvoiceChange, change_invoices};
use crate::{InvoiceKey, Lease, OpenAttempt, Outcome, Reason, SessionId, Store};

/// How many times an invoice may reach KSeF before an operator has to look at it.
pub const MAX_ATTEMPTS: u32 = 5;

/// The originals that the invoice `i` corrects. Only a plain invoice counts as one, so that two
/// corrections can never wait for each other.
pub(crate) const ORIGINALS: &str = "SELECT 1 FROM corrections c JOIN invoices o ON o.number = c.original_number
    WHERE c.invoice = i.seq AND o.seller = i.seller AND o.context = i.context AND o.is_correction = 0";

pub(crate) const OLDEST_FIRST: &str = "AND i.ready_at <= ?4 ORDER BY i.ready_at, i.seq";

/// Invoices that may share a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueueKey {
    pub form: Form,
    pub online_only: bool,
    pub is_offline: bool,
}

impl QueueKey {
    /// Its invoices `i` that wait for no original. ?1 is the context, ?2 the form and ?3 `online_only`.
    pub(crate) fn invoices(self) -> String {
        // Only a literal lets the database use the offline lanes' own index.
        let is_offline = u8::from(self.is_offline);
        format!(
            "FROM invoices i WHERE i.state = 'queued' AND i.context = ?1 AND i.form = ?2 AND i.online_only = ?3
             AND i.is_offline = {is_offline}
             AND (i.is_correction = 0
                 OR NOT EXISTS ({ORIGINALS} AND (o.state IN ('queued', 'submitting', 'blocked') OR {UNREPLACED})))"
        )
    }

    /// Narrows them to those that are ready at ?4, in the order in which they leave.
    pub(crate) fn ready_in_order(self) -> &'static str {
        // The sum keeps SQLite from choosing the index by `ready_at`, and sorting the whole lane.
        if self.is_offline { "AND i.ready_at + 0 <= ?4 ORDER BY i.deadline, i.seq" } else { OLDEST_FIRST }
    }
}

/// The invoice at the head of a queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueHead {
    pub key: InvoiceKey,
    pub ready_at: Moment,
    pub deadline: Date,
    pub batch_only: bool,
    /// The back-off that it has spent without reaching KSeF.
    pub waited: Duration,
}

#[derive(Clone)]
pub struct BatchClaim {
    pub lane: QueueKey,
    pub max_invoices: usize,
    pub max_bytes: usize,
    pub secret: [u8; 48],
    /// The planner's new mark for spacing batches.
    pub pace: Moment,
}

fn start_attempt(db: &Db<'_>, now: Now, invoice: InvoiceKey, session: SessionId, outcome: Outcome) -> Result<()> {
    db.queue("UPDATE invoices SET state = 'submitting' WHERE seq = ?1", &[&invoice])?;
    // An attempt that provably never reached KSeF was not used up, and is taken again.
    db.queue(
        "INSERT INTO attempts (invoice, number, session, outcome, started_at, updated_at, due_at)
         VALUES (?1, (SELECT attempts + 1 FROM invoices WHERE seq = ?1), ?2, ?3, ?4, ?4, ?5)
         ON CONFLICT (invoice, number) DO UPDATE
         SET session = ?2, outcome = ?3, detail = NULL, updated_at = ?4, due_at = ?5, waited = 0",
        &[&invoice, &session, &outcome, &now.wall, &now.steady],
    )
}

impl Store {
    /// Records that the invoice is about to be sent to this online session. `None` if the invoice
    /// has left the queue or the session takes no more, in which case nothing may be sent.
    pub async fn mark_in_flight(
        &self,
        lease: &Lease,
        invoice: InvoiceKey,
        session: SessionId,
    ) -> Result<Option<OpenAttempt>> {
        self.write_under(lease, move |db, now, context| {
            let marked = db.execute(
                "UPDATE sessions SET sent = sent + 1 WHERE seq = ?1 AND phase = 'open'
                 AND EXISTS (SELECT 1 FROM invoices WHERE seq = ?2 AND state = 'queued' AND context = ?3)",
                &[&session, &invoice, &context],
            )?;
            if marked == 0 {
                return Ok(None);
            }
            start_attempt(db, now, invoice, session, Outcome::InFlight)?;
            open_attempt(db, invoice)
        })
        .await
    }

    /// Whether an earlier attempt of the invoice may have reached this session.
    pub async fn has_used(&self, invoice: InvoiceKey, session: SessionId) -> Result<bool> {
        self.read(move |db, _| {
            db.scalar(
                "SELECT count(*) FROM attempts WHERE invoice = ?1 AND session = ?2 AND outcome <> 'unsent'",
                &[&invoice, &session],
            )
        })
        .await
    }

    /// Moves a lane's first ready invoices into a new batch, which KSeF knows nothing of yet.
    pub async fn claim_batch(&self, lease: &Lease, claim: BatchClaim) -> Result<()> {
        self.write_under(lease, move |db, now, context| {
            let BatchClaim { lane, max_invoices, secret, .. } = &claim;
            let sql = format!("SELECT i.seq, i.size {} {} LIMIT ?5", lane.invoices(), lane.ready_in_order());
            let ready: Vec<(InvoiceKey, usize)> =
                db.all(&sql, &[&context, &lane.form, &false, &now.steady, max_invoices], |row| {
                    Ok((row.take()?, row.take()?))
                })?;
            if ready.is_empty() {
                return Ok(());
            }
            let session = db.insert(
                "INSERT INTO sessions (context, kind, form, phase, secret, opened_at, due_at, is_offline)
                 VALUES (?1, 'batch', ?2, 'packing', ?3, ?4, ?4, ?5)",
                &[&context, &lane.form, secret, &now.steady, &lane.is_offline],
            )?;
            let mut bytes = 0;
            for (invoice, size) in ready {
                start_attempt(db, now, invoice, session, Outcome::Packed)?;
                bytes += size;
                if bytes >= claim.max_bytes {
                    break;
                }
            }
            db.execute("UPDATE contexts SET batch_pace = ?2 WHERE id = ?1", &[&context, &claim.pace]).map(drop)
        })
        .await
    }

    /// Postpones or blocks an invoice that is still in the queue.
    pub async fn change_queued(&self, lease: &Lease, invoice: InvoiceKey, change: InvoiceChange) -> Result<()> {
        self.write_under(lease, move |db, now, context| {
            let sql = "SELECT count(*) FROM invoices WHERE seq = ?1 AND context = ?2 AND state = 'queued'";
            let is_queued: bool = db.scalar(sql, &[&invoice, &context])?;
            change_invoices(db, now, is_queued.then_some((invoice, None, &change)))
        })
        .await
    }

    /// Blocks everything in the context's queue, and says how many invoices that was.
    pub async fn block_queue(&self, lease: &Lease, reason: Reason) -> Result<usize> {
        self.write_under(lease, move |db, now, context| {
            let queued =
                db.all("SELECT seq FROM invoices WHERE state = 'queued' AND context = ?1", &[&context], |row| {
                    row.take()
                })?;
            let change = InvoiceChange::Block(reason);
            change_invoices(db, now, queued.iter().map(|invoice| (*invoice, None, &change)))?;
            Ok(queued.len())
        })
        .await
    }

    /// Shows a correction as blocked for as long as its original is.
    pub async fn review_corrections(&self, lease: &Lease) -> Result<()> {
        self.write_under(lease, |db, now, context| {
            let (stranded, freed) = corrections_to_review(db, context)?;
            let text = "the invoice that it corrects is blocked or awaits its technical correction; \
                it follows that one by itself";
            let block = InvoiceChange::Block(Reason::new(Reason::ORIGINAL_BLOCKED, text));
            change_invoices(db, now, stranded.into_iter().map(|invoice| (invoice, None, &block)))?;
            freed.into_iter().try_for_each(|invoice| resume(db, now, invoice, None).map(drop))
        })
        .await
    }

    /// Lets the invoices that somebody was standing by for go in a batch, since that is now sooner.
    pub async fn stop_awaiting(&self, lease: &Lease) -> Result<()> {
        let sql = "UPDATE invoices SET online_only = 0, awaited = 0
            WHERE state = 'queued' AND context = ?1 AND online_only = 1 AND awaited = 1";
        self.write_under(lease, move |db, _, context| db.queue(sql, &[&context])).await
    }
}

/// The queued corrections whose original is blocked, and the blocked ones whose original is not any more.
/// A rejected offline original counts as blocked, since it still stands for its buyer.
pub(crate) fn corrections_to_review(db: &Db<'_>, context: &str) -> Result<(Vec<InvoiceKey>, Vec<InvoiceKey>)> {
    let any = format!(
        "SELECT EXISTS (SELECT 1 FROM invoices WHERE state = 'blocked' AND context = ?1)
             OR EXISTS (SELECT 1 FROM invoices o WHERE o.context = ?1 AND {UNREPLACED})"
    );
    if !db.scalar::<bool>(&any, &[&context])? {
        return Ok(Default::default());
    }
    let has_blocked_original = format!("EXISTS ({ORIGINALS} AND (o.state = 'blocked' OR {UNREPLACED}))");
    let select = |condition: String| {
        db.all(&format!("SELECT i.seq FROM invoices i WHERE i.context = ?1 AND {condition}"), &[&context], |row| {
            row.take()
        })
    };
    Ok((
        select(format!("i.state = 'queued' AND i.is_correction = 1 AND {has_blocked_original}"))?,
        select(format!(
            "i.state = 'blocked' AND i.reason_code = '{}' AND NOT {has_blocked_original}",
            Reason::ORIGINAL_BLOCKED
        ))?,
    ))
}
