//! Running totals for metrics. They live in the store, so they cover every process and outlive each.

use std::collections::BTreeMap;

use sluza_domain::{ChangeKind, ContextId, Counts, Measure, Series, Total};

use super::incidents;
use crate::Store;
use crate::db::conditions::{Conditions, Order};
use crate::db::locks::Lock;
use crate::db::sql::Db;
use crate::error::Result;
use crate::telemetry::traffic;

/// Other housekeeping waits for no more than this many changes to be counted.
const CHANGES_AT_ONCE: usize = 2_000;

/// The context of the rows that hold the sums over all contexts.
const ALL: &str = "*";

fn add_totals(db: &Db<'_>, totals: &BTreeMap<Series, Total>) -> Result<()> {
    let mut sums: BTreeMap<Series, Total> = BTreeMap::new();
    for (series, total) in totals {
        *sums.entry(Series { context: ALL.into(), ..series.clone() }).or_default() += *total;
    }
    totals.iter().chain(&sums).try_for_each(|(Series { measure, context, labels, bound }, Total { count, sum })| {
        db.queue(
            "INSERT INTO counters (measure, context, labels, bound, amount, total) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT (measure, context, labels, bound)
             DO UPDATE SET amount = counters.amount + ?5, total = counters.total + ?6",
            &[measure, context, labels, bound, count, sum],
        )
    })
}

/// Counts the next page of the feed, and says whether it was full.
fn count_page(db: &Db<'_>) -> Result<bool> {
    let changes: Vec<(i64, ContextId, ChangeKind, i64, i64)> = db.all(
        "SELECT c.seq, c.context, c.kind, (c.at - i.created_at) / 1000 AS millis, i.attempts
         FROM changes c JOIN invoices i ON i.seq = c.invoice WHERE c.seq > ?1 ORDER BY c.seq LIMIT ?2",
        &[&db.scalar::<i64>("SELECT counted_changes FROM installation", &[])?, &CHANGES_AT_ONCE],
        |row| Ok((row.get("seq")?, row.get("context")?, row.get("kind")?, row.get("millis")?, row.get("attempts")?)),
    )?;
    let Some((last, ..)) = changes.last() else { return Ok(false) };
    let mut counts = Counts::default();
    for (_, context, kind, millis, attempts) in &changes {
        if kind.is_result() {
            counts.observe(Measure::TimeToFinal, context, &[kind.into()], (*millis).max(0));
            counts.observe(Measure::Attempts, context, &[kind.into()], *attempts);
        }
    }
    add_totals(db, &counts.totals)?;
    db.queue("UPDATE installation SET counted_changes = ?1", &[last])?;
    Ok(changes.len() == CHANGES_AT_ONCE)
}

impl Store {
    pub async fn add_counts(&self, counts: Counts) -> Result<()> {
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            add_totals(db, &counts.totals)?;
            incidents::add(db, now, &counts.incidents)?;
            traffic::add(db, now, &counts.minutes, &counts.notices)
        })
        .await
    }

    /// Counts final states from the feed, so that each is counted once and filing does not pay for it.
    pub async fn count_changes(&self) -> Result<()> {
        let sql = "SELECT count(*) FROM installation WHERE counted_changes < (SELECT max(seq) FROM changes)";
        let mut has_more: bool = self.read(move |db, _| db.scalar(sql, &[])).await?;
        while has_more {
            has_more = self.write([Lock::HOUSEKEEPING], |db, _| count_page(db)).await?;
        }
        Ok(())
    }

    /// The measure's totals in these contexts, or in each context.
    pub async fn totals(&self, measure: Measure, contexts: Option<Vec<ContextId>>) -> Result<Vec<(Series, Total)>> {
        self.scan(move |db, _| {
            let mut conditions = Conditions::default();
            conditions.add("measure = ?", &[&measure]);
            match &contexts {
                Some(contexts) => conditions.add_one_of("context", contexts),
                None => conditions.add("context <> ?", &[&ALL]),
            }
            let select = "SELECT context, labels, bound, amount, total FROM counters";
            conditions.select(db, select, Order::Rising(&["context"]), usize::MAX, |row| {
                let series = Series {
                    measure,
                    context: row.get("context")?,
                    labels: row.get("labels")?,
                    bound: row.get("bound")?,
                };
                Ok((series, Total { count: row.get("amount")?, sum: row.get("total")? }))
            })
        })
        .await
    }

    /// The totals of the `named` contexts, and those of all others together under an empty context.
    pub async fn totals_with_rest(&self, measure: Measure, mut named: Vec<ContextId>) -> Result<Vec<(Series, Total)>> {
        named.push(ALL.into());
        let mut totals = self.totals(measure, Some(named)).await?;
        let as_rest = |series: &Series| Series { context: ContextId::default(), ..series.clone() };
        let sums = totals.extract_if(.., |(series, _)| series.context.as_str() == ALL);
        let mut rest: BTreeMap<Series, Total> = sums.map(|(series, total)| (as_rest(&series), total)).collect();
        for (series, Total { count, sum }) in &totals {
            *rest.entry(as_rest(series)).or_default() += Total { count: -count, sum: -sum };
        }
        totals.extend(rest.into_iter().filter(|(_, total)| total.count > 0));
        Ok(totals)
    }
}
