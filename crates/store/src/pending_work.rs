//! One consistent look at all that a context has to do. The engine's decisions start from this.

use std::collections::BTreeMap;

use sluza_limiter::Moment;

use crate::error::Result;
use crate::queue::{OLDEST_FIRST, corrections_to_review};
use crate::sql::{Db, Row};
use crate::{Outcome, Phase, QueueHead, QueueKey, Session, SessionKind, Store, sessions};

#[derive(Clone, Default)]
pub struct PendingWork {
    pub revision: i64,
    pub batch_pace: Moment,
    pub queues: Vec<QueueStatus>,
    pub sessions: Vec<PendingSession>,
    pub has_corrections_to_review: bool,
}

/// The invoices that wait in one lane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueStatus {
    pub lane: QueueKey,
    /// The next to leave.
    pub head: QueueHead,
    /// How many are ready now, counted no further than a batch holds.
    pub ready: usize,
    /// Some are here only because somebody stands by for them, and may go in a batch instead.
    pub has_awaited: bool,
}

#[derive(Clone)]
pub struct PendingSession {
    pub session: Session,
    /// For each outcome that its open attempts have, when the first of them is due.
    pub due: BTreeMap<Outcome, Moment>,
}

impl Store {
    pub async fn pending_work(&self, context: &str, batch_size: usize) -> Result<PendingWork> {
        let context = context.to_owned();
        self.read(move |db, now| {
            let marks = db.first("SELECT revision, batch_pace FROM contexts WHERE id = ?1", &[&context], |row| {
                Ok((row.take()?, row.take()?))
            })?;
            let (revision, batch_pace) = marks.unwrap_or_default();
            let (stranded, freed) = corrections_to_review(db, &context)?;

            Ok(PendingWork {
                revision,
                batch_pace,
                queues: lanes(db, &context)?
                    .into_iter()
                    .filter_map(|lane| queue(db, now.steady, &context, lane, batch_size).transpose())
                    .collect::<Result<_>>()?,
                sessions: sessions::unfinished(db, &context)?
                    .into_iter()
                    .map(|session| with_due(db, session))
                    .collect::<Result<_>>()?,
                has_corrections_to_review: !stranded.is_empty() || !freed.is_empty(),
            })
        })
        .await
    }
}

/// The lanes that have invoices queued. Each is one step through the index.
fn lanes(db: &Db<'_>, context: &str) -> Result<Vec<QueueKey>> {
    let sql = "SELECT online_only, is_offline, form FROM invoices WHERE state = 'queued' AND context = ?1
               AND (online_only, is_offline, form) >= (?2, ?3, ?4) ORDER BY online_only, is_offline, form LIMIT 1";
    let read =
        |row: &mut Row<'_>| Ok(QueueKey { online_only: row.take()?, is_offline: row.take()?, form: row.take()? });
    let (mut lanes, mut from) = (Vec::new(), (false, false, String::new()));
    while let Some(lane) = db.first(sql, &[&context, &from.0, &from.1, &from.2], read)? {
        // SQLite would step over each of the lane's rows for `>`, so the least name after this form's is sought.
        from = (lane.online_only, lane.is_offline, format!("{} ", <&str>::from(lane.form)));
        lanes.push(lane);
    }
    Ok(lanes)
}

fn queue(db: &Db<'_>, now: Moment, context: &str, lane: QueueKey, batch_size: usize) -> Result<Option<QueueStatus>> {
    let (from, QueueKey { form, online_only, .. }) = (lane.invoices(), lane);
    let ready = db.scalar(
        &format!("SELECT count(*) FROM (SELECT 1 {from} AND i.ready_at <= ?4 ORDER BY i.ready_at LIMIT ?5) ready"),
        &[&context, &form, &online_only, &now, &if online_only { 1 } else { batch_size }],
    )?;
    let (ready_by, order) = if ready > 0 { (now, lane.ready_in_order()) } else { (Moment(i64::MAX), OLDEST_FIRST) };
    let head = db.first(
        &format!("SELECT i.seq, i.ready_at, i.deadline, i.batch_only, i.waited {from} {order} LIMIT 1"),
        &[&context, &form, &online_only, &ready_by],
        |row| {
            Ok(QueueHead {
                key: row.take()?,
                ready_at: row.take()?,
                deadline: row.take()?,
                batch_only: row.take()?,
                waited: row.take()?,
            })
        },
    )?;
    let awaited = format!("SELECT count(*) FROM (SELECT 1 {from} AND i.awaited = 1 LIMIT 1) awaited");
    let has_awaited = online_only && db.scalar(&awaited, &[&context, &form, &online_only])?;
    Ok(head.map(|head| QueueStatus { lane, head, ready, has_awaited }))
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
