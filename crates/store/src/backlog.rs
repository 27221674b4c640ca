//! All that is not finished, counted for each context.

use std::time::Duration;

use jiff::Timestamp;

use crate::Store;
use crate::error::Result;
use crate::sql::{Params, stored_by_name};

/// After this, a rejection that nobody has mended is taken to be meant.
const REJECTION_MEMORY: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    /// KSeF does not have it yet.
    Send,
    /// KSeF has it, and its result is awaited.
    Status,
    Export,
    /// A UPO or a part of an export is still to be fetched.
    Download,
    /// Its KSeF number is yet to be written to Stripe.
    WriteBack,
    /// It may or may not have arrived.
    Unknown,
    Blocked,
    /// No invoice has taken its number since.
    Rejected,
}

stored_by_name!(Stage);

impl Stage {
    pub const QUEUES: [Self; 5] = [Self::Send, Self::Status, Self::Export, Self::Download, Self::WriteBack];
}

/// One context may have several piles at a stage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BacklogCount {
    pub context: String,
    pub stage: Stage,
    /// Why they are waiting, blocked or rejected.
    pub reason_code: Option<String>,
    pub count: usize,
    pub oldest: Timestamp,
}

const QUEUED: &str = "SELECT context, 'send', NULL, count(*), min(created_at) FROM invoices
    WHERE state <> 'accepted' AND state = ?1 GROUP BY context";
const WAITING: &str = "SELECT context, 'send', reason_code, count(*), min(created_at) FROM invoices
    WHERE state <> 'accepted' AND state = ?1 GROUP BY context, reason_code";
const WRITE_BACKS: &str = "SELECT s.context, 'write_back', NULL, count(*), min(coalesce(i.accepted_at, i.created_at))
    FROM sources s CROSS JOIN invoices i WHERE s.due_at > 0 AND i.seq = s.invoice AND i.state = 'accepted'
    GROUP BY s.context";
const BLOCKED: &str = "SELECT context, 'blocked', reason_code, count(*), min(created_at) FROM invoices
    WHERE state = 'blocked' GROUP BY context, reason_code";
const REJECTED: &str = "SELECT context, 'rejected', reason_code, count(*), min(created_at) FROM invoices i
    WHERE state <> 'accepted' AND state = ?1 AND created_at > ?2 AND NOT EXISTS
    (SELECT 1 FROM invoices o WHERE o.number = i.number AND o.seller = i.seller AND o.kind = i.kind AND o.released = 0)
    GROUP BY context, reason_code";
/// The cross join makes SQLite start from the open attempts, of which an idle office has none.
const UNDER_WAY: &str = "SELECT s.context,
    CASE WHEN a.outcome = 'accepted' THEN 'download'
         WHEN a.outcome = 'unknown' OR (a.outcome = 'packed' AND s.phase = 'closing' AND s.waited > 0) THEN 'unknown'
         WHEN a.outcome = 'in_flight' OR (a.outcome = 'packed' AND s.phase IN ('packing', 'open', 'closing'))
             THEN 'send'
         ELSE 'status' END,
    NULL, a.amount, a.oldest
    FROM (SELECT session, outcome, count(*) AS amount, min(started_at) AS oldest FROM attempts
          WHERE due_at IS NOT NULL GROUP BY session, outcome) a
    CROSS JOIN sessions s WHERE s.seq = a.session";

/// An export's start is kept in steady time, which is ?1 behind the wall clock.
const EXPORTS: &str = "SELECT context, CASE WHEN export_is_ready = 1 THEN 'download' ELSE 'export' END, NULL, 1,
    export_started_at + ?1 FROM cursors WHERE export IS NOT NULL";

impl Store {
    pub async fn backlog(&self) -> Result<Vec<BacklogCount>> {
        self.read(|db, now| {
            let select = |sql: &str, params: Params<'_>| {
                db.all(sql, params, |row| {
                    let (context, stage, reason_code) = (row.take()?, row.take()?, row.take()?);
                    Ok(BacklogCount { context, stage, reason_code, count: row.take()?, oldest: row.take()? })
                })
            };
            let backlog = [
                select(QUEUED, &[&"queued"])?,
                select(WAITING, &[&"waiting"])?,
                select(WRITE_BACKS, &[])?,
                select(BLOCKED, &[])?,
                select(REJECTED, &[&"rejected", &(now.wall - REJECTION_MEMORY)])?,
                select(UNDER_WAY, &[])?,
                select(EXPORTS, &[&(now.wall.as_microsecond() - now.steady.0)])?,
            ];
            Ok(backlog.concat())
        })
        .await
    }
}
