//! Running totals for metrics. They live in the store, so they cover every process and outlive each.

use std::collections::{BTreeMap, BTreeSet};

use sluza_limiter::Moment;

use crate::error::Result;
use crate::locks::Lock;
use crate::sql::{Db, stored_by_name};
use crate::traffic::{self, MinuteTraffic};
use crate::{ChangeKind, Store};

/// Other housekeeping waits for no more than this many changes to be counted.
const CHANGES_AT_ONCE: usize = 20_000;

/// What is counted. Each says what its labels are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Measure {
    /// Egress IP, group and result.
    Calls,
    /// Group, and what held the call back.
    HeldBackCalls,
    /// Group.
    RetryAfter,
    /// KSeF's status.
    Statuses,
    /// The engine's event.
    Events,
    /// Final state.
    TimeToFinal,
    /// Final state.
    Attempts,
    /// Whether the proxy forwarded it. The value is how long it was held.
    PacedCalls,
}

stored_by_name!(Measure);

impl Measure {
    /// The upper bounds of its buckets, if it is a histogram. Times are in milliseconds.
    pub fn bounds(self) -> &'static [i64] {
        match self {
            Self::RetryAfter => &[1_000, 10_000, 60_000, 300_000, 900_000, 3_600_000],
            Self::TimeToFinal => &[1_000, 3_000, 10_000, 30_000, 90_000, 300_000, 900_000, 3_600_000, 86_400_000],
            Self::PacedCalls => &[10, 100, 1_000, 5_000, 25_000],
            Self::Attempts => &[0, 1, 2, 3, 4, 5],
            _ => &[],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series {
    pub measure: Measure,
    pub context: String,
    /// Separated by spaces.
    pub labels: String,
    /// The least of the measure's bounds that holds the values, or else `i64::MAX`.
    pub bound: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Total {
    pub count: i64,
    pub sum: i64,
}

/// What a process has counted and not stored yet.
#[derive(Clone, Default)]
pub struct Counts {
    totals: BTreeMap<Series, Total>,
    /// By minute, context and group.
    minutes: BTreeMap<(i64, String, String), MinuteTraffic>,
    /// Contexts, and what KSeF has warned them of.
    notices: BTreeSet<(String, String)>,
}

impl Counts {
    pub fn add(&mut self, measure: Measure, context: &str, labels: &[&str]) {
        self.observe(measure, context, labels, 0);
    }

    pub fn observe(&mut self, measure: Measure, context: &str, labels: &[&str], value: i64) {
        let bound = measure.bounds().iter().copied().find(|bound| value <= *bound).unwrap_or(i64::MAX);
        let series = Series { measure, context: context.to_owned(), labels: labels.join(" "), bound };
        *self.totals.entry(series).or_default() += Total { count: 1, sum: value };
    }

    pub fn add_traffic(&mut self, at: Moment, context: &str, group: &str, traffic: MinuteTraffic) {
        *self.minutes.entry((traffic::minute_of(at), context.to_owned(), group.to_owned())).or_default() += traffic;
    }

    pub fn add_notice(&mut self, context: &str, text: String) {
        self.notices.insert((context.to_owned(), text));
    }

    pub fn is_empty(&self) -> bool {
        self.totals.is_empty() && self.notices.is_empty()
    }

    pub fn merge(&mut self, other: Self) {
        other.totals.into_iter().for_each(|(series, total)| *self.totals.entry(series).or_default() += total);
        other.minutes.into_iter().for_each(|(key, minute)| *self.minutes.entry(key).or_default() += minute);
        self.notices.extend(other.notices);
    }
}

impl std::ops::AddAssign for Total {
    fn add_assign(&mut self, other: Self) {
        *self = Self { count: self.count + other.count, sum: self.sum.saturating_add(other.sum) };
    }
}

fn add_totals(db: &Db<'_>, totals: &BTreeMap<Series, Total>) -> Result<()> {
    totals.iter().try_for_each(|(Series { measure, context, labels, bound }, Total { count, sum })| {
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
    let changes: Vec<(i64, String, ChangeKind, i64, i64)> = db.all(
        "SELECT c.seq, c.context, c.kind, (c.at - i.created_at) / 1000, i.attempts
         FROM changes c JOIN invoices i ON i.seq = c.invoice WHERE c.seq > ?1 ORDER BY c.seq LIMIT ?2",
        &[&db.scalar::<i64>("SELECT counted_changes FROM installation", &[])?, &CHANGES_AT_ONCE],
        |row| Ok((row.take()?, row.take()?, row.take()?, row.take()?, row.take()?)),
    )?;
    let Some((last, ..)) = changes.last() else { return Ok(false) };
    let mut counts = Counts::default();
    for (_, context, kind, millis, attempts) in &changes {
        if !matches!(kind, ChangeKind::Resumed | ChangeKind::IssuedOffline | ChangeKind::UpoStored) {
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

    pub async fn totals(&self, measure: Measure) -> Result<Vec<(Series, Total)>> {
        let sql = "SELECT context, labels, bound, amount, total FROM counters WHERE measure = ?1";
        self.read(move |db, _| {
            db.all(sql, &[&measure], |row| {
                let series = Series { measure, context: row.take()?, labels: row.take()?, bound: row.take()? };
                Ok((series, Total { count: row.take()?, sum: row.take()? }))
            })
        })
        .await
    }
}
