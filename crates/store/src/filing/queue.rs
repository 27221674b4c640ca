//! Invoices leaving the queue: for a session, or because they are blocked.

use sluza_domain::invoice::corrections;
use sluza_domain::planning::QueueKey;
use sluza_domain::session::batch;
use sluza_domain::{InvoiceChange, InvoiceKey, OpenAttempt, Outcome, Reason, SessionId};
use sluza_limiter::Moment;

use super::sessions::damaged_packages;
use crate::db::sql::Db;
use crate::error::Result;
use crate::filing::attempts::open_attempt;
use crate::filing::corrections::has_original_in;
use crate::filing::transitions::{StateChange, change_invoices};
use crate::store::Now;
use crate::{Lease, Store};

pub(crate) const OLDEST_FIRST: &str = "AND i.ready_at <= ?4 ORDER BY i.ready_at, i.seq";

/// A queue's invoices `i` that wait for no original. ?1 is the context, ?2 the form and ?3 `online_only`.
pub(crate) fn queued_in(key: QueueKey) -> String {
    // Only a literal lets the database use the offline queues' own index.
    let is_offline = u8::from(key.is_offline);
    format!(
        "FROM invoices i WHERE i.state = 'queued' AND i.context = ?1 AND i.form = ?2 AND i.online_only = ?3
         AND i.is_offline = {is_offline} AND (i.is_correction = 0 OR NOT {})",
        has_original_in(&corrections::WAITS_FOR)
    )
}

/// Narrows them to those that are ready at ?4, in the order in which they leave.
pub(crate) fn ready_in_order(key: QueueKey) -> &'static str {
    // The sum keeps SQLite from choosing the index by `ready_at`, and sorting the whole queue.
    if key.is_offline { "AND i.ready_at + 0 <= ?4 ORDER BY i.deadline, i.seq" } else { OLDEST_FIRST }
}

#[derive(Clone)]
pub struct BatchClaim {
    pub queue_key: QueueKey,
    pub max_invoices: usize,
    pub max_bytes: usize,
    pub secret: [u8; 48],
    /// The context's new `PendingWork::batch_pace`.
    pub pace: Moment,
}

fn start_attempts(db: &Db<'_>, now: Now, invoices: &[InvoiceKey], session: SessionId, outcome: Outcome) -> Result<()> {
    change_invoices(
        db,
        now,
        invoices.iter().map(|invoice| StateChange::new(*invoice, &InvoiceChange::StartAttempt)),
        None,
    )?;
    // An attempt that provably never reached KSeF was not used up, so its row is used again.
    let sql = "INSERT INTO attempts (invoice, number, session, outcome, started_at, updated_at, due_at)
        VALUES (?1, (SELECT attempts + 1 FROM invoices WHERE seq = ?1), ?2, ?3, ?4, ?4, ?5)
        ON CONFLICT (invoice, number) DO UPDATE
        SET session = ?2, outcome = ?3, detail = NULL, updated_at = ?4, due_at = ?5, waited = 0";
    invoices.iter().try_for_each(|invoice| db.queue(sql, &[invoice, &session, &outcome, &now.wall, &now.steady]))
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
            start_attempts(db, now, &[invoice], session, Outcome::InFlight)?;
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

    /// Moves a queue's first ready invoices into a new batch, which KSeF knows nothing of yet.
    pub async fn claim_batch(&self, lease: &Lease, claim: BatchClaim) -> Result<()> {
        self.write_under(lease, move |db, now, context| {
            let BatchClaim { queue_key, max_invoices, secret, .. } = &claim;
            let sql = format!("SELECT i.seq, i.size {} {} LIMIT ?5", queued_in(*queue_key), ready_in_order(*queue_key));
            let ready: Vec<(InvoiceKey, usize)> =
                db.all(&sql, &[&context, &queue_key.form, &false, &now.steady, max_invoices], |row| {
                    Ok((row.get("seq")?, row.get("size")?))
                })?;
            if ready.is_empty() {
                return Ok(());
            }
            let format = batch::package_format(damaged_packages(db, context)?);
            let session = db.insert(
                "INSERT INTO sessions (context, kind, form, phase, secret, opened_at, due_at, is_offline, format)
                 VALUES (?1, 'batch', ?2, 'packing', ?3, ?4, ?4, ?5, ?6)",
                &[&context, &queue_key.form, secret, &now.steady, &queue_key.is_offline, &format],
            )?;
            let mut bytes = 0;
            let has_room = |(_, size): &(InvoiceKey, usize)| {
                let had_room = bytes < claim.max_bytes;
                bytes += size;
                had_room
            };
            let members: Vec<InvoiceKey> = ready.into_iter().take_while(has_room).map(|(invoice, _)| invoice).collect();
            start_attempts(db, now, &members, session, Outcome::Packed)?;
            db.execute("UPDATE contexts SET batch_pace = ?2 WHERE id = ?1", &[&context, &claim.pace]).map(drop)
        })
        .await
    }

    /// Postpones or blocks an invoice that is still in the queue.
    pub async fn change_queued(&self, lease: &Lease, invoice: InvoiceKey, change: InvoiceChange) -> Result<()> {
        self.write_under(lease, move |db, now, context| {
            let sql = "SELECT count(*) FROM invoices WHERE seq = ?1 AND context = ?2 AND state = 'queued'";
            let is_queued: bool = db.scalar(sql, &[&invoice, &context])?;
            change_invoices(db, now, is_queued.then_some(StateChange::new(invoice, &change)), None)
        })
        .await
    }

    /// Blocks everything in the context's queue, and says how many invoices that was.
    pub async fn block_queue(&self, lease: &Lease, reason: Reason) -> Result<usize> {
        self.write_under(lease, move |db, now, context| {
            let queued = db.column("SELECT seq FROM invoices WHERE state = 'queued' AND context = ?1", &[&context])?;
            let change = InvoiceChange::Block(reason);
            change_invoices(db, now, queued.iter().map(|invoice| StateChange::new(*invoice, &change)), None)?;
            Ok(queued.len())
        })
        .await
    }

    /// Lets the invoices that a caller was waiting for go in a batch, since that is now sooner.
    pub async fn stop_awaiting(&self, lease: &Lease) -> Result<()> {
        let sql = "UPDATE invoices SET online_only = 0, awaited = 0
            WHERE state = 'queued' AND context = ?1 AND online_only = 1 AND awaited = 1";
        self.write_under(lease, move |db, _, context| db.queue(sql, &[&context])).await
    }
}
