//! All that is not finished, counted for each context.

use sluza_domain::State;
use sluza_domain::alerts::{BacklogCount, Stage};

use crate::Store;
use crate::db::sql::{Params, Row};
use crate::error::Result;

const QUEUED: &str = "SELECT context, NULL AS reason_code, count(*) AS count, min(created_at) AS oldest FROM invoices
    WHERE state <> 'accepted' AND state = ?1 GROUP BY context";
const WAITING: &str = "SELECT context, reason_code, count(*) AS count, min(created_at) AS oldest FROM invoices
    WHERE state <> 'accepted' AND state = ?1 GROUP BY context, reason_code";
const WRITE_BACKS: &str = "SELECT s.context, NULL AS reason_code, count(*) AS count,
    min(coalesce(i.accepted_at, i.created_at)) AS oldest
    FROM sources s CROSS JOIN invoices i WHERE s.due_at > 0 AND i.seq = s.invoice AND i.state = 'accepted'
    GROUP BY s.context";
const BLOCKED: &str = "SELECT context, reason_code, count(*) AS count, min(created_at) AS oldest FROM invoices
    WHERE state = 'blocked' GROUP BY context, reason_code";
const REJECTED: &str = "SELECT context, reason_code, count(*) AS count, min(created_at) AS oldest FROM invoices i
    WHERE state <> 'accepted' AND state = ?1 AND created_at > ?2 AND NOT EXISTS
    (SELECT 1 FROM invoices o WHERE o.number = i.number AND o.seller = i.seller AND o.kind = i.kind AND o.released = 0)
    GROUP BY context, reason_code";
/// The cross join makes SQLite start from the open attempts, of which an idle office has none.
const OPEN_ATTEMPTS: &str = "SELECT a.outcome, s.phase, s.waited, s.context, NULL AS reason_code, a.count, a.oldest
    FROM (SELECT session, outcome, count(*) AS count, min(started_at) AS oldest FROM attempts
          WHERE due_at IS NOT NULL GROUP BY session, outcome) a
    CROSS JOIN sessions s WHERE s.seq = a.session";
/// An export's start is kept in steady time, which is ?1 behind the wall clock.
const EXPORTS: &str = "SELECT export_is_ready, context, NULL AS reason_code, 1 AS count,
    export_started_at + ?1 AS oldest FROM cursors WHERE export IS NOT NULL";

fn read_count(row: &Row<'_>, stage: Stage) -> Result<BacklogCount> {
    Ok(BacklogCount {
        stage,
        context: row.get("context")?,
        reason_code: row.get("reason_code")?,
        count: row.get("count")?,
        oldest: row.get("oldest")?,
    })
}

impl Store {
    pub async fn backlog(&self) -> Result<Vec<BacklogCount>> {
        self.scan(|db, now| {
            let select =
                |stage: Stage, sql: &str, params: Params<'_>| db.all(sql, params, |row| read_count(row, stage));
            let backlog = [
                select(Stage::Send, QUEUED, &[&State::Queued])?,
                select(Stage::Send, WAITING, &[&State::Waiting])?,
                select(Stage::WriteBack, WRITE_BACKS, &[])?,
                select(Stage::Blocked, BLOCKED, &[])?,
                select(Stage::Rejected, REJECTED, &[&State::Rejected, &(now.wall - Stage::MAX_REJECTION_AGE)])?,
                db.all(OPEN_ATTEMPTS, &[], |row| {
                    read_count(row, Stage::of_attempt(row.get("outcome")?, row.get("phase")?, row.get("waited")?))
                })?,
                db.all(EXPORTS, &[&(now.wall.as_microsecond() - now.steady.0)], |row| {
                    read_count(row, if row.get("export_is_ready")? { Stage::Download } else { Stage::Export })
                })?,
            ];
            Ok(backlog.concat())
        })
        .await
    }
}
