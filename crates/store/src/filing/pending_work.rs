//! Reading all that a context has to do, in one transaction. The planner starts from this.

use std::collections::BTreeMap;

use sluza_domain::planning::{PendingSession, PendingWork, QueueHead, QueueKey, QueueStatus};
use sluza_domain::{ContextId, Outcome, Phase, Session, SessionKind};
use sluza_limiter::Moment;

use crate::Store;
use crate::db::sql::{Db, Row};
use crate::error::Result;
use crate::filing::corrections::corrections_to_review;
use crate::filing::queue::{OLDEST_FIRST, queued_in, ready_in_order};
use crate::filing::sessions;

impl Store {
    pub async fn pending_work(&self, context: &ContextId, batch_size: usize) -> Result<PendingWork> {
        let context = context.clone();
        self.read(move |db, now| {
            let marks = db.first("SELECT revision, batch_pace FROM contexts WHERE id = ?1", &[&context], |row| {
                Ok((row.get("revision")?, row.get("batch_pace")?))
            })?;
            let (revision, batch_pace) = marks.unwrap_or_default();
            let corrections = corrections_to_review(db, &context)?;

            Ok(PendingWork {
                revision,
                batch_pace,
                queues: queue_keys(db, &context)?
                    .into_iter()
                    .filter_map(|queue_key| queue(db, now.steady, &context, queue_key, batch_size).transpose())
                    .collect::<Result<_>>()?,
                sessions: sessions::unfinished(db, &context)?
                    .into_iter()
                    .map(|session| with_due(db, session))
                    .collect::<Result<_>>()?,
                has_corrections_to_review: !corrections.to_block.is_empty() || !corrections.to_resume.is_empty(),
            })
        })
        .await
    }
}

/// The keys of the queues that are not empty. Each is one step through the index.
fn queue_keys(db: &Db<'_>, context: &ContextId) -> Result<Vec<QueueKey>> {
    let sql = "SELECT online_only, is_offline, form FROM invoices WHERE state = 'queued' AND context = ?1
               AND (online_only, is_offline, form) >= (?2, ?3, ?4) ORDER BY online_only, is_offline, form LIMIT 1";
    let read = |row: &Row<'_>| {
        Ok(QueueKey {
            online_only: row.get("online_only")?,
            is_offline: row.get("is_offline")?,
            form: row.get("form")?,
        })
    };
    let (mut queue_keys, mut from) = (Vec::new(), (false, false, String::new()));
    while let Some(queue_key) = db.first(sql, &[&context, &from.0, &from.1, &from.2], read)? {
        // SQLite would step over each of the queue's rows for `>`, so this asks for the next possible name.
        from = (queue_key.online_only, queue_key.is_offline, format!("{} ", <&str>::from(queue_key.form)));
        queue_keys.push(queue_key);
    }
    Ok(queue_keys)
}

fn queue(
    db: &Db<'_>,
    now: Moment,
    context: &ContextId,
    queue_key: QueueKey,
    batch_size: usize,
) -> Result<Option<QueueStatus>> {
    let from = queued_in(queue_key);
    let QueueKey { form, online_only, .. } = queue_key;
    let ready = db.scalar(
        &format!("SELECT count(*) FROM (SELECT 1 {from} AND i.ready_at <= ?4 ORDER BY i.ready_at LIMIT ?5) ready"),
        &[&context, &form, &online_only, &now, &if online_only { 1 } else { batch_size }],
    )?;
    let (ready_by, order) = if ready > 0 { (now, ready_in_order(queue_key)) } else { (Moment(i64::MAX), OLDEST_FIRST) };
    let head = db.first(
        &format!("SELECT i.seq, i.ready_at, i.deadline, i.batch_only, i.size, i.waited {from} {order} LIMIT 1"),
        &[&context, &form, &online_only, &ready_by],
        |row| {
            Ok(QueueHead {
                key: row.get("seq")?,
                ready_at: row.get("ready_at")?,
                deadline: row.get("deadline")?,
                batch_only: row.get("batch_only")?,
                bytes: row.get("size")?,
                waited: row.get("waited")?,
            })
        },
    )?;
    let awaited = format!("SELECT count(*) FROM (SELECT 1 {from} AND i.awaited = 1 LIMIT 1) awaited");
    let has_awaited = online_only && db.scalar(&awaited, &[&context, &form, &online_only])?;
    Ok(head.map(|head| QueueStatus { key: queue_key, head, ready, has_awaited }))
}

fn with_due(db: &Db<'_>, session: Session) -> Result<PendingSession> {
    use Outcome::{Accepted, Duplicate, InFlight, Packed, Pending, Unknown};
    let possible: &[Outcome] = match session.kind {
        SessionKind::Online => &[InFlight, Unknown, Pending, Duplicate, Accepted],
        SessionKind::Batch if session.phase < Phase::Closed => &[Packed],
        SessionKind::Batch => &[Packed, Duplicate, Accepted],
    };
    let mut due = BTreeMap::new();
    for outcome in possible {
        let first: Option<Moment> = db.scalar(
            "SELECT min(due_at) FROM attempts WHERE session = ?1 AND outcome = ?2 AND due_at IS NOT NULL",
            &[&session.id, outcome],
        )?;
        due.extend(first.map(|first| (*outcome, first)));
    }
    Ok(PendingSession { session, due })
}
