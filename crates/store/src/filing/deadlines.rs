//! Announced outages, and the deadlines that follow from them.

use std::collections::BTreeMap;

use jiff::civil::Date;
use sluza_domain::invoice::deadlines::{DeadlineCount, OutageRecord};
use sluza_domain::{ContextId, InvoiceKey, State};
use sluza_invoice::{Outage, deadline, in_warsaw};

use crate::Store;
use crate::db::locks::Lock;
use crate::db::sql::{Db, Row};
use crate::db::values::names;
use crate::error::Result;
use crate::filing::corrections::UNREPLACED;
use crate::store::Now;

/// Stands for no deadline, so that both databases sort it last.
pub(crate) const NEVER: Date = Date::MAX;
/// Other writers wait for no more than this many deadlines to move.
const MOVED_AT_ONCE: usize = 2_000;
/// The conditions on `o` that find the invoices which still have to be filed.
fn unfiled() -> [String; 2] {
    [format!("state <> 'accepted' AND state IN ({})", names(&State::UNFILED)), UNREPLACED.into()]
}

fn records(db: &Db<'_>) -> Result<Vec<OutageRecord>> {
    db.all("SELECT id, kind, starts_at, ends_at, seen_at FROM outages ORDER BY starts_at, id", &[], |row| {
        Ok(OutageRecord {
            id: row.get("id")?,
            kind: row.get("kind")?,
            starts_at: row.get("starts_at")?,
            ends_at: row.get("ends_at")?,
            seen_at: row.get("seen_at")?,
        })
    })
}

pub(crate) fn outages(db: &Db<'_>, now: Now) -> Result<Vec<Outage>> {
    Ok(records(db)?.iter().filter_map(|outage| outage.known_part(now.wall)).collect())
}

fn save(db: &Db<'_>, OutageRecord { id, kind, starts_at, ends_at, seen_at }: &OutageRecord) -> Result<()> {
    db.queue(
        "INSERT INTO outages (id, kind, starts_at, ends_at, seen_at) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT (id) DO UPDATE SET kind = ?2, starts_at = ?3, ends_at = ?4, seen_at = ?5",
        &[id, kind, starts_at, ends_at, seen_at],
    )
}

/// By context, the unfiled invoices whose stored deadline is out of date, each with the right one.
fn outdated(db: &Db<'_>, now: Now) -> Result<BTreeMap<ContextId, Vec<(InvoiceKey, Date)>>> {
    let outages = outages(db, now)?;
    let read = |row: &Row<'_>| {
        let right = deadline(row.get("issued_on")?, row.get("submitted_at")?, &outages).unwrap_or(NEVER);
        (right != row.get("deadline")?).then(|| Ok((row.get("context")?, row.get("seq")?, right))).transpose()
    };
    let mut outdated: BTreeMap<ContextId, Vec<(InvoiceKey, Date)>> = BTreeMap::new();
    for condition in unfiled() {
        let sql = format!(
            "SELECT issued_on,
             coalesce((SELECT created_at FROM invoices WHERE id = o.replaces), created_at) AS submitted_at,
             deadline, context, seq FROM invoices o WHERE {condition}"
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
        for (context, invoices) in self.scan(outdated).await? {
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

    pub async fn deadline_counts(&self) -> Result<Vec<DeadlineCount>> {
        self.scan(|db, now| {
            let select = |condition: &str| {
                let sql = format!(
                    "SELECT context, deadline, count(*) AS count FROM invoices o
                     WHERE {condition} AND issued_on < ?1 AND deadline < ?2 GROUP BY context, deadline"
                );
                db.all(&sql, &[&in_warsaw(now.wall).date(), &NEVER], |row| {
                    Ok(DeadlineCount {
                        context: row.get("context")?,
                        deadline: row.get("deadline")?,
                        count: row.get("count")?,
                    })
                })
            };
            let [unfiled, unreplaced] = unfiled();
            Ok([select(&unfiled)?, select(&unreplaced)?].concat())
        })
        .await
    }
}
