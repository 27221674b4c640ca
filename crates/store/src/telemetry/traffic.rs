//! Recent calls to KSeF, minute by minute, and the warnings that its replies carried.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sluza_domain::{ContextId, MinuteTraffic, Notice, Traffic, minute_of};

use crate::Store;
use crate::db::sql::Db;
use crate::error::Result;
use crate::store::Now;

const KEPT_MINUTES: i64 = 6 * 60;
/// A warning that KSeF has not repeated for this long is over.
const NOTICE_LIFE: Duration = Duration::from_secs(24 * 3600);
const MAX_NOTICES_OF_A_CONTEXT: usize = 5;

pub(crate) fn add(
    db: &Db<'_>,
    now: Now,
    minutes: &BTreeMap<(i64, ContextId, String), MinuteTraffic>,
    notices: &BTreeSet<(ContextId, Notice)>,
) -> Result<()> {
    for ((minute, context, group), MinuteTraffic { calls, throttled, long_pauses }) in minutes {
        db.queue(
            "INSERT INTO traffic (at_minute, context, limit_group, calls, throttled, long_pauses)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (at_minute, context, limit_group) DO UPDATE
             SET calls = traffic.calls + ?4, throttled = traffic.throttled + ?5,
                 long_pauses = traffic.long_pauses + ?6",
            &[minute, context, group, calls, throttled, long_pauses],
        )?;
    }
    db.queue("DELETE FROM traffic WHERE at_minute < ?1", &[&(minute_of(now.steady) - KEPT_MINUTES)])?;
    for (context, notice) in notices {
        db.queue(
            "INSERT INTO notices (context, notice, seen_at) VALUES (?1, ?2, ?3)
             ON CONFLICT (context, notice) DO UPDATE SET seen_at = ?3",
            &[context, &notice.to_stored(), &now.steady],
        )?;
        db.queue(
            "DELETE FROM notices WHERE context = ?1
             AND notice NOT IN (SELECT notice FROM notices WHERE context = ?1 ORDER BY seen_at DESC LIMIT ?2)",
            &[context, &MAX_NOTICES_OF_A_CONTEXT],
        )?;
    }
    Ok(())
}

impl Store {
    /// The context's last `minutes`, for each group that had a call in them.
    pub async fn traffic(&self, context: &ContextId, minutes: usize) -> Result<Traffic> {
        let context = context.clone();
        self.read(move |db, now| {
            let rows: Vec<(String, usize, MinuteTraffic)> = db.all(
                "SELECT limit_group, at_minute - ?2 AS place, calls, throttled, long_pauses FROM traffic
                 WHERE context = ?1 AND at_minute >= ?2",
                &[&context, &(minute_of(now.steady) + 1 - minutes as i64)],
                |row| {
                    let (group, index) = (row.get("limit_group")?, row.get("place")?);
                    Ok((
                        group,
                        index,
                        MinuteTraffic {
                            calls: row.get("calls")?,
                            throttled: row.get("throttled")?,
                            long_pauses: row.get("long_pauses")?,
                        },
                    ))
                },
            )?;
            let mut traffic = Traffic::new();
            for (group, index, minute) in rows {
                traffic.entry(group).or_insert_with(|| vec![MinuteTraffic::default(); minutes])
                    [index.min(minutes - 1)] += minute;
            }
            Ok(traffic)
        })
        .await
    }

    /// The contexts that have had a long pause, or `calls` calls in one group, within the last hour.
    pub async fn busy_contexts(&self, calls: u32) -> Result<BTreeSet<ContextId>> {
        let sql = "SELECT context FROM traffic WHERE at_minute > ?1 GROUP BY context, limit_group
                   HAVING CAST(sum(calls) AS BIGINT) >= ?2 OR max(long_pauses) > 0";
        let read = self.read(move |db, now| db.column(sql, &[&(minute_of(now.steady) - 60), &calls]));
        Ok(read.await?.into_iter().collect())
    }

    /// Each context that KSeF is warning, with the warning.
    pub async fn notices(&self) -> Result<Vec<(ContextId, Notice)>> {
        let sql = "SELECT context, notice FROM notices WHERE seen_at > ?1";
        self.read(move |db, now| {
            db.all(sql, &[&(now.steady - NOTICE_LIFE)], |row| {
                Ok((row.get("context")?, Notice::from_stored(&row.get::<String>("notice")?)))
            })
        })
        .await
    }
}
