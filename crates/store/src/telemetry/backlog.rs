//! All that is not finished, counted for each context.

use sluza_domain::alerts::{Backlog, BacklogCount, Demand, Stage, Unresolved};
use sluza_domain::{ContextId, State};

use crate::Store;
use crate::db::sql::{Db, Params, Row};
use crate::error::Result;
use crate::filing::corrections::UNREPLACED;
use crate::filing::rejections::UNRESOLVED;

/// These have no reasons, so an index alone answers.
const IN_STATE: &str = "SELECT context, NULL AS reason_code, count(*) AS count, min(created_at) AS oldest FROM invoices
    WHERE state <> 'accepted' AND state = ?1 GROUP BY context";
const REFUSED: &str = "SELECT context, reason_code, count(*) AS count, min(refused_at) AS oldest FROM refusals
    WHERE is_resolved = 0 GROUP BY context, reason_code";
const WRITE_BACKS: &str = "SELECT s.context, NULL AS reason_code, count(*) AS count,
    min(coalesce(i.accepted_at, i.created_at)) AS oldest
    FROM sources s CROSS JOIN invoices i WHERE s.due_at > 0 AND i.seq = s.invoice AND i.state = 'accepted'
    GROUP BY s.context";
/// The cross join makes SQLite start from the open attempts, of which an idle office has none.
const OPEN_ATTEMPTS: &str = "SELECT a.outcome, s.phase, s.waited, s.context, NULL AS reason_code, a.count, a.oldest
    FROM (SELECT session, outcome, count(*) AS count, min(started_at) AS oldest FROM attempts
          WHERE due_at IS NOT NULL GROUP BY session, outcome) a
    CROSS JOIN sessions s WHERE s.seq = a.session";
/// An export's start is kept in steady time, which is ?1 behind the wall clock.
const EXPORTS: &str = "SELECT export_is_ready, context, NULL AS reason_code, 1 AS count,
    export_started_at + ?1 AS oldest FROM cursors WHERE export IS NOT NULL";

/// Counting further would not change a forecast.
const MAX_DEMAND: usize = 2_000;

fn read_count<Group>(row: &Row<'_>, group: Group) -> Result<BacklogCount<Group>> {
    Ok(BacklogCount {
        group,
        context: row.get("context")?,
        reason_code: row.get("reason_code")?,
        count: row.get("count")?,
        oldest: row.get("oldest")?,
    })
}

fn unresolved(db: &Db<'_>) -> Result<Vec<BacklogCount<Unresolved>>> {
    let select = |group: Unresolved, sql: &str, params: Params<'_>| db.all(sql, params, |row| read_count(row, group));
    let by_reason = |condition: &str| {
        format!(
            "SELECT context, reason_code, count(*) AS count, min(created_at) AS oldest FROM invoices o
             WHERE {condition} GROUP BY context, reason_code"
        )
    };
    let counts = [
        select(Unresolved::Waiting, &by_reason("state <> 'accepted' AND state = ?1"), &[&State::Waiting])?,
        select(Unresolved::Queued, IN_STATE, &[&State::Queued])?,
        select(Unresolved::Submitting, IN_STATE, &[&State::Submitting])?,
        select(Unresolved::Blocked, &by_reason("state = 'blocked'"), &[])?,
        select(Unresolved::Rejected, &by_reason(UNRESOLVED), &[])?,
        select(Unresolved::Rejected, &by_reason(UNREPLACED), &[])?,
        select(Unresolved::Refused, REFUSED, &[])?,
    ];
    Ok(counts.concat())
}

impl Store {
    pub async fn backlog(&self) -> Result<Backlog> {
        self.scan(|db, now| {
            let work = [
                db.all(WRITE_BACKS, &[], |row| read_count(row, Stage::WriteBack))?,
                db.all(OPEN_ATTEMPTS, &[], |row| {
                    read_count(row, Stage::of_attempt(row.get("outcome")?, row.get("phase")?, row.get("waited")?))
                })?,
                db.all(EXPORTS, &[&(now.wall.as_microsecond() - now.steady.0)], |row| {
                    read_count(row, if row.get("export_is_ready")? { Stage::Download } else { Stage::Export })
                })?,
            ];
            Ok(Backlog { unresolved: unresolved(db)?, work: work.concat() })
        })
        .await
    }

    /// What the context's queued and recent invoices ask of its budgets.
    pub async fn demand(&self, context: &ContextId) -> Result<Demand> {
        let queued = "SELECT count(*) FROM (SELECT 1 FROM invoices
            WHERE state = 'queued' AND context = ?1 AND online_only = 1 LIMIT ?2) queued";
        let submitted = "SELECT count(*) AS count, count(nullif(online_only, 0)) AS online FROM (
            SELECT online_only FROM invoices
            WHERE size > 0 AND context = ?1 AND created_at > ?2 AND created_at <= ?3 LIMIT ?4) submitted";
        let context = context.clone();
        self.scan(move |db, now| {
            let mut demand =
                Demand { queued_online: db.scalar(queued, &[&context, &MAX_DEMAND])?, ..Demand::default() };
            for index in 0..demand.submitted.len() {
                let end = now.wall - Demand::PERIOD * index as u32;
                let params: Params<'_> = &[&context, &(end - Demand::PERIOD), &end, &MAX_DEMAND];
                let counts = db.first(submitted, params, |row| Ok((row.get("count")?, row.get("online")?)))?;
                (demand.submitted[index], demand.submitted_online[index]) = counts.unwrap_or_default();
            }
            Ok(demand)
        })
        .await
    }
}
