//! Announced outages, and the deadlines that follow from them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use sluza_invoice::{Outage, OutageKind, deadline, in_warsaw};

use crate::error::Result;
use crate::locks::Lock;
use crate::replacing::UNREPLACED;
use crate::sql::{Db, Row, stored_by_name};
use crate::store::Now;
use crate::{InvoiceKey, Store};

/// Stands for no deadline, so that both databases sort it last.
pub(crate) const NEVER: Date = Date::MAX;
/// Other writers wait for no more than this many deadlines to move.
const MOVED_AT_ONCE: usize = 2_000;
const ON_THEIR_WAY: &str = "state <> 'accepted' AND state IN ('waiting', 'queued', 'submitting', 'blocked')";

stored_by_name!(OutageKind);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutageRecord {
    pub id: String,
    pub kind: OutageKind,
    pub starts_at: Timestamp,
    /// `None` while it goes on.
    pub ends_at: Option<Timestamp>,
    /// When the ministry's feed last showed it; `None` if an operator entered it.
    pub seen_at: Option<Timestamp>,
}

/// One context's invoices that are past their day of issue, are not filed, and share a deadline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeadlineCount {
    pub context: String,
    pub deadline: Date,
    pub count: usize,
}

fn records(db: &Db<'_>) -> Result<Vec<OutageRecord>> {
    db.all("SELECT id, kind, starts_at, ends_at, seen_at FROM outages ORDER BY starts_at, id", &[], |row| {
        Ok(OutageRecord {
            id: row.take()?,
            kind: row.take()?,
            starts_at: row.take()?,
            ends_at: row.take()?,
            seen_at: row.take()?,
        })
    })
}

/// A feed that falls silent does not keep an outage going.
pub(crate) fn outages(db: &Db<'_>, now: Now) -> Result<Vec<Outage>> {
    let as_far_as_known = |OutageRecord { kind, starts_at, ends_at, seen_at, .. }: OutageRecord| Outage {
        kind,
        starts_at,
        ends_at: ends_at.or(seen_at).unwrap_or(now.wall),
    };
    Ok(records(db)?.into_iter().map(as_far_as_known).filter(|outage| outage.starts_at <= outage.ends_at).collect())
}

fn save(db: &Db<'_>, OutageRecord { id, kind, starts_at, ends_at, seen_at }: &OutageRecord) -> Result<()> {
    db.queue(
        "INSERT INTO outages (id, kind, starts_at, ends_at, seen_at) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT (id) DO UPDATE SET kind = ?2, starts_at = ?3, ends_at = ?4, seen_at = ?5",
        &[id, kind, starts_at, ends_at, seen_at],
    )
}

/// By context, the unfiled invoices whose stored deadline is out of date, each with the right one.
fn outdated(db: &Db<'_>, now: Now) -> Result<BTreeMap<String, Vec<(InvoiceKey, Date)>>> {
    let (outages, mut outdated) = (outages(db, now)?, BTreeMap::<String, Vec<(InvoiceKey, Date)>>::new());
    let read = |row: &mut Row<'_>| {
        let (stored, right): (Date, Date) =
            (row.take()?, deadline(row.take()?, row.take()?, &outages).unwrap_or(NEVER));
        (stored != right).then(|| Ok((row.take::<String>()?, row.take()?, right))).transpose()
    };
    for condition in [ON_THEIR_WAY, UNREPLACED] {
        let sql = format!(
            "SELECT deadline, issued_on, coalesce((SELECT created_at FROM invoices WHERE id = o.replaces), created_at),
                    context, seq FROM invoices o WHERE {condition}"
        );
        for (context, invoice, right) in db.all(&sql, &[], read)?.into_iter().flatten() {
            outdated.entry(context).or_default().push((invoice, right));
        }
    }
    Ok(outdated)
}

impl Store {
    /// In the order of their starts.
    pub async fn outages(&self) -> Result<Vec<OutageRecord>> {
        self.read(|db, _| records(db)).await
    }

    /// Adds an operator's entry, or replaces the one with its id.
    pub async fn enter_outage(&self, outage: OutageRecord) -> Result<()> {
        self.write([Lock::HOUSEKEEPING], move |db, _| save(db, &outage)).await
    }

    /// Takes all that the feed shows. What it has dropped is kept, unless it was called off before it began.
    pub async fn take_announcements(&self, outages: Vec<OutageRecord>) -> Result<()> {
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            db.queue("DELETE FROM outages WHERE seen_at IS NOT NULL AND starts_at > ?1", &[&now.wall])?;
            outages.iter().try_for_each(|outage| save(db, outage))
        })
        .await
    }

    /// Says whether an operator had entered one with this id.
    pub async fn remove_outage(&self, id: &str) -> Result<bool> {
        let (sql, id) = ("DELETE FROM outages WHERE id = ?1 AND seen_at IS NULL", id.to_owned());
        self.write([Lock::HOUSEKEEPING], move |db, _| Ok(db.execute(sql, &[&id])? == 1)).await
    }

    /// Brings the deadlines of unfiled invoices in line with the outages, and says how many have moved.
    pub async fn review_deadlines(&self) -> Result<usize> {
        let mut moved = 0;
        for (context, invoices) in self.read(outdated).await? {
            for chunk in invoices.chunks(MOVED_AT_ONCE).map(<[_]>::to_vec) {
                moved += chunk.len();
                let sql = "UPDATE invoices SET deadline = ?2 WHERE seq = ?1";
                self.write([Lock::of(&context)], move |db, _| {
                    chunk.iter().try_for_each(|(key, day)| db.queue(sql, &[key, day]))
                })
                .await?;
            }
        }
        Ok(moved)
    }

    pub async fn owed(&self) -> Result<Vec<DeadlineCount>> {
        self.read(|db, now| {
            let select = |condition: &str| {
                let sql = format!(
                    "SELECT context, deadline, count(*) FROM invoices o
                     WHERE {condition} AND issued_on < ?1 AND deadline < ?2 GROUP BY context, deadline"
                );
                db.all(&sql, &[&in_warsaw(now.wall).date(), &NEVER], |row| {
                    Ok(DeadlineCount { context: row.take()?, deadline: row.take()?, count: row.take()? })
                })
            };
            Ok([select(ON_THEIR_WAY)?, select(UNREPLACED)?].concat())
        })
        .await
    }
}
