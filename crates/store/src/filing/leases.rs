//! Which contexts have work, and which process holds each one's lease.
//!
//! One process at a time works on a context. Every claim starts a new epoch, and every write checks
//! it, so a process that stalled and woke up again can change nothing.

use std::time::Duration;

use sluza_domain::{ContextId, FilingMessage, Message, WaitStatus};
use sluza_limiter::Moment;

use crate::db::locks::Lock;
use crate::db::sql::Db;
use crate::error::Result;
use crate::store::Now;
use crate::{Store, StoreError};

#[derive(Clone, Debug)]
pub struct Lease {
    context: ContextId,
    epoch: i64,
}

/// A context that has something to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContextWork {
    pub context: ContextId,
    pub revision: i64,
    /// Nobody holds its lease, and it is not put aside.
    pub is_free: bool,
}

impl Lease {
    /// How long a lease outlives its holder's last write.
    pub const TERM: Duration = Duration::from_secs(10);

    pub fn context(&self) -> &ContextId {
        &self.context
    }

    pub(crate) fn renew(&self, db: &Db<'_>, now: Now) -> Result<()> {
        let renewed = db.execute(
            "UPDATE contexts SET lease_until = ?3 WHERE id = ?1 AND lease_epoch = ?2",
            &[&self.context, &self.epoch, &(now.steady + Self::TERM)],
        )?;
        if renewed == 1 { Ok(()) } else { Err(StoreError::LeaseLost) }
    }
}

/// Tells the process that works on the context, now or later, that there is something new.
pub(crate) fn announce_work(db: &Db<'_>, now: Now, context: &ContextId) -> Result<()> {
    db.queue(
        "INSERT INTO contexts (id, revision, has_work, due_at) VALUES (?1, 1, 1, ?2)
         ON CONFLICT (id) DO UPDATE SET revision = contexts.revision + 1, has_work = 1,
             due_at = CASE WHEN contexts.has_work = 1 AND contexts.due_at < ?2 THEN contexts.due_at ELSE ?2 END",
        &[&context, &now.steady],
    )
}

impl Store {
    /// Those that have waited longest come first.
    pub async fn contexts_with_work(&self) -> Result<Vec<ContextWork>> {
        let sql = "SELECT id, revision, lease_until, due_at FROM contexts WHERE has_work = 1 ORDER BY due_at, id";
        self.read(move |db, now| {
            db.all(sql, &[], |row| {
                Ok(ContextWork {
                    context: row.get("id")?,
                    revision: row.get("revision")?,
                    is_free: row.get::<Moment>("lease_until")?.max(row.get("due_at")?) <= now.steady,
                })
            })
        })
        .await
    }

    /// Whether invoices are queued in a context that no process is working.
    pub async fn has_unattended_queue(&self) -> Result<bool> {
        let sql = "SELECT count(*) FROM contexts c WHERE has_work = 1 AND lease_until <= ?1
            AND EXISTS (SELECT 1 FROM invoices WHERE state = 'queued' AND context = c.id)";
        self.read(move |db, now| db.scalar(sql, &[&now.steady])).await
    }

    /// Takes the context's lease if it is free. A send that the last holder left in flight becomes
    /// an unknown outcome.
    pub async fn claim(&self, context: &ContextId) -> Result<Option<Lease>> {
        let (lock, context) = (Lock::of(context), context.clone());
        self.write([lock], move |db, now| {
            let epoch: Option<i64> = db.scalar(
                "UPDATE contexts SET lease_epoch = lease_epoch + 1, lease_until = ?2, waiting_code = NULL
                 WHERE id = ?1 AND lease_until <= ?3 RETURNING lease_epoch",
                &[&context, &(now.steady + Lease::TERM), &now.steady],
            )?;
            let Some(epoch) = epoch else { return Ok(None) };
            db.execute(
                "UPDATE attempts SET outcome = 'unknown', detail = ?3, updated_at = ?2
                 WHERE session IN (SELECT seq FROM sessions WHERE context = ?1 AND phase <> 'done')
                   AND outcome = 'in_flight' AND due_at IS NOT NULL",
                &[&context, &now.wall, &Message::from(FilingMessage::SenderStopped).to_stored()],
            )?;
            Ok(Some(Lease { context, epoch }))
        })
        .await
    }

    /// Renews the lease, and publishes what its holder is waiting for.
    pub async fn heartbeat(&self, lease: &Lease, waiting: Option<WaitStatus>) -> Result<()> {
        let code = waiting.as_ref().map(|waiting| waiting.cause.code());
        let until = waiting.as_ref().map(|waiting| waiting.until);
        let last_failure = waiting.and_then(|waiting| waiting.last_failure).map(|message| message.to_stored());
        let sql = "UPDATE contexts SET waiting_code = ?2, waiting_until = ?3, waiting_for = ?4 WHERE id = ?1";
        self.write_under(lease, move |db, _, context| db.queue(sql, &[context, &code, &until, &last_failure])).await
    }

    /// Gives the lease up. With `idle_at`, the context is also marked as having no work, unless
    /// some has been added since that revision.
    pub async fn release(&self, lease: &Lease, idle_at: Option<i64>) -> Result<()> {
        self.write_under(lease, move |db, _, context| {
            db.execute("UPDATE contexts SET has_work = 0 WHERE id = ?1 AND revision = ?2", &[&context, &idle_at])?;
            db.execute(
                "UPDATE contexts SET lease_epoch = lease_epoch + 1, lease_until = 0, waiting_code = NULL WHERE id = ?1",
                &[&context],
            )
            .map(drop)
        })
        .await
    }

    /// Gives the lease up while the context only waits. It is claimed again at `until`, or sooner if work was added
    /// since `revision` or is added later.
    pub async fn put_aside(&self, lease: &Lease, revision: i64, until: Moment) -> Result<()> {
        let sql = "UPDATE contexts SET lease_epoch = lease_epoch + 1, lease_until = 0,
        due_at = CASE WHEN revision = ?2 THEN ?3 ELSE ?4 END WHERE id = ?1";
        self.write_under(lease, move |db, now, context| db.queue(sql, &[context, &revision, &until, &now.steady])).await
    }
}
