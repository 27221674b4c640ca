//! Recent calls to KSeF, minute by minute, and the warnings that its replies carried.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sluza_domain::alerts::Forecast;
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
        note_load(db, (*minute, context, group), *long_pauses > 0)?;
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

/// Marks a minute that ends a busy hour, so that nobody has to read all contexts' traffic to find the busy ones.
fn note_load(db: &Db<'_>, (minute, context, group): (i64, &ContextId, &String), has_long_pause: bool) -> Result<()> {
    let sql =
        "SELECT CAST(sum(calls) AS BIGINT) FROM traffic WHERE context = ?1 AND at_minute > ?2 AND limit_group = ?3";
    let load = match group.parse() {
        _ if has_long_pause => u32::MAX,
        Ok(known) if Forecast::applies_to(known) => {
            Forecast::load(known, db.scalar(sql, &[context, &(minute - 60), group])?)
        }
        _ => 0,
    };
    let sql = "UPDATE traffic SET hour_load = ?4 WHERE at_minute = ?1 AND context = ?2 AND limit_group = ?3 AND \
     hour_load < ?4";
    if load > 0 { db.queue(sql, &[&minute, context, group, &load]) } else { Ok(()) }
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

    /// The contexts that have had a long pause or the most calls in one group within the last hour.
    pub async fn busiest_contexts(&self, limit: usize) -> Result<BTreeSet<ContextId>> {
        let sql = "SELECT context FROM traffic WHERE hour_load > 0 AND at_minute > ?1
        GROUP BY context || '', context ORDER BY max(hour_load) DESC, context LIMIT ?2";
        let read = self.scan(move |db, now| db.column(sql, &[&(minute_of(now.steady) - 60), &limit]));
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
