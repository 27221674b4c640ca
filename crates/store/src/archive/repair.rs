//! Finding and replacing archived invoices whose export was damaged.

use jiff::civil::Date;
use sluza_domain::sync::{Cursor, Import};
use sluza_domain::{ContextId, KsefNumber};

use super::{DESCRIBED, DESCRIBED_VALUES, add_party, documents, party_of, queue_described};
use crate::Store;
use crate::db::locks::Lock;
use crate::db::number_index::{self, Table};
use crate::db::sql::Db;
use crate::error::Result;

pub(super) fn has_damaged(db: &Db<'_>, context: &ContextId) -> Result<bool> {
    db.scalar("SELECT EXISTS (SELECT 1 FROM archive WHERE needs_repair = 1 AND context = ?1)", &[context])
}

/// Changes nothing unless the stored invoice needs repair.
pub(super) fn replace(db: &Db<'_>, context: &ContextId, (new, xml): &Import) -> Result<()> {
    // Adding 0 keeps the databases on the index of KSeF numbers.
    let damaged = "ksef_number = ?1 AND context = ?2 AND needs_repair + 0 = 1";
    let key: Option<i64> =
        db.scalar(&format!("SELECT seq FROM archive WHERE {damaged}"), &[&new.ksef_number, context])?;
    let Some(key) = key else { return Ok(()) };
    documents::replace(db, key, xml)?;
    number_index::note_written(db, Table::Archive, [key])?;
    let (party, words) = party_of(context, new);
    let sql = format!("UPDATE archive SET ({DESCRIBED}) = ({DESCRIBED_VALUES}) WHERE {damaged}");
    queue_described(db, &sql, (context, party), new, &[])?;
    add_party(db, context, party, &words)
}

impl Store {
    /// How many of the cursor's invoices need repair and were accepted on or after `since`, and the first one's day.
    pub async fn damaged(&self, cursor: &Cursor, since: Option<Date>) -> Result<(usize, Option<Date>)> {
        let sql = "SELECT count(*) AS count, min(substr(ksef_number, 12, 8)) AS day FROM archive
            WHERE needs_repair = 1 AND context = ?1 AND (roles & ?2) <> 0 AND substr(ksef_number, 12, 8) >= ?3";
        let (context, role) = (cursor.context.clone(), cursor.role as i64);
        let since = since.map(|day| day.strftime("%Y%m%d").to_string()).unwrap_or_default();
        let found = self.read(move |db, _| {
            db.first(sql, &[&context, &role, &since], |row| Ok((row.get("count")?, row.get("day")?)))
        });
        let (count, day): (usize, Option<String>) = found.await?.unwrap_or_default();
        Ok((count, day.and_then(|day| Date::strptime("%Y%m%d", day).ok())))
    }

    /// The stored bytes of the invoice, if it needs repair.
    pub async fn damaged_xml(&self, context: &ContextId, number: &KsefNumber) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT seq FROM archive WHERE ksef_number = ?1 AND context = ?2 AND needs_repair + 0 = 1";
        let (context, number) = (context.clone(), number.clone());
        self.read(move |db, _| {
            db.scalar::<Option<i64>>(sql, &[&number, &context])?.map(|key| documents::read(db, key)).transpose()
        })
        .await
    }

    pub async fn repair_archived(&self, context: &ContextId, imports: Vec<Import>) -> Result<()> {
        let context = context.clone();
        self.write([Lock::ARCHIVE], move |db, _| imports.iter().try_for_each(|import| replace(db, &context, import)))
            .await
    }
}
