//! Rewriting, a few rows at a time, what version 0.1.0 stored: documents are compressed and kept once, and archived
//! invoices get their facts. Every row can be read before that too, so nothing waits for it.

use jiff::Timestamp;
use jiff::civil::Date;
use sluza_invoice::facts::ContentFacts;
use sluza_invoice::in_warsaw;

use crate::Store;
use crate::archive::{documents, stored_facts};
use crate::db::compression::Compressed;
use crate::db::locks::Lock;
use crate::db::sql::Db;
use crate::error::Result;

/// Filing waits for no more than this.
const ROWS_AT_ONCE: i64 = 200;
const BYTES_AT_ONCE: usize = 4_000_000;

/// Takes a row's `seq`, and returns the bytes that it has read.
type Rewrite = fn(&Db<'_>, i64) -> Result<usize>;

/// `key` is a condition in which ?1 is `seq`.
fn compress(db: &Db<'_>, table: &str, key: &str, seq: i64) -> Result<usize> {
    // A value that another program has stored as text is left as it is.
    let select = format!("SELECT xml FROM {table} WHERE {key}");
    let Some(Ok(stored)) = db.first(&select, &[&seq], |row| Ok(row.get::<Vec<u8>>("xml")))? else { return Ok(0) };
    // A draft's JSON may be replaced by its XML at this moment, and is then left alone.
    let sql = format!("UPDATE {table} SET xml = ?2 WHERE {key} AND xml = ?3");
    Compressed::of_stored(&stored).map_or(Ok(()), |new| db.queue(&sql, &[&seq, &new, &stored]))?;
    Ok(stored.len())
}

fn rewrite_invoice(db: &Db<'_>, seq: i64) -> Result<usize> {
    Ok(compress(db, "documents", "invoice = ?1", seq)? + compress(db, "invoice_upos", "invoice = ?1", seq)?)
}

fn rewrite_session(db: &Db<'_>, seq: i64) -> Result<usize> {
    let session = "session = (SELECT reference FROM sessions WHERE seq = ?1)";
    let pages: Vec<i64> = db.column(&format!("SELECT page FROM session_upos WHERE {session}"), &[&seq])?;
    pages.iter().map(|page| compress(db, "session_upos", &format!("{session} AND page = {page}"), seq)).sum()
}

fn rewrite_entry(db: &Db<'_>, seq: i64) -> Result<usize> {
    let sql = "SELECT issued_on, accepted_at,
        (SELECT max(filed_offline) FROM invoices WHERE ksef_number = a.ksef_number) AS filed_offline
        FROM archive a WHERE seq = ?1 AND facts IS NULL";
    let found: Option<(Date, Option<Timestamp>, Option<bool>)> =
        db.first(sql, &[&seq], |row| Ok((row.get("issued_on")?, row.get("accepted_at")?, row.get("filed_offline")?)))?;
    let Some((issued_on, accepted_at, filed_offline)) = found else { return Ok(0) };
    let xml = documents::read(db, seq)?;
    let facts = ContentFacts::read(&xml);
    // Format 1 did not keep the mode. KSeF counts an invoice as offline if it arrives after its day of issue, and
    // an hour allows for one that arrived before midnight and was accepted after it.
    let came_late =
        accepted_at.is_some_and(|at| in_warsaw(at - std::time::Duration::from_secs(3600)).date() > issued_on);
    db.queue(
        "UPDATE archive SET facts = ?2, due_on = ?3, amount_due = ?4, is_offline = ?5 WHERE seq = ?1",
        &[&seq, &stored_facts(&facts), &facts.due_on, &facts.amount_due, &filed_offline.or(came_late.then_some(true))],
    )?;
    if !documents::drop_if_shared(db, seq, &xml)? {
        compress(db, "archive_documents", "entry = ?1", seq)?;
    }
    Ok(xml.len())
}

fn rewrite_some(db: &Db<'_>) -> Result<bool> {
    let sql = "SELECT name, up_to FROM upgrades ORDER BY name LIMIT 1";
    let next: Option<(String, i64)> = db.first(sql, &[], |row| Ok((row.get("name")?, row.get("up_to")?)))?;
    let Some((name, up_to)) = next else { return Ok(false) };
    let (table, rewrite): (&str, Rewrite) = match name.as_str() {
        "archive" => ("archive", rewrite_entry),
        "invoices" => ("invoices", rewrite_invoice),
        _ => ("sessions", rewrite_session),
    };
    let sql = format!("SELECT seq FROM {table} WHERE seq <= ?1 ORDER BY seq DESC LIMIT {ROWS_AT_ONCE}");
    let (mut bytes, mut last) = (0, None);
    for seq in db.column::<i64>(&sql, &[&up_to])? {
        bytes += rewrite(db, seq)?;
        last = Some(seq);
        if bytes >= BYTES_AT_ONCE {
            break;
        }
    }
    match last {
        Some(last) => db.queue("UPDATE upgrades SET up_to = ?2 WHERE name = ?1", &[&name, &(last - 1)]),
        None => db.queue("DELETE FROM upgrades WHERE name = ?1", &[&name]),
    }
    .map(|()| true)
}

impl Store {
    /// Says whether there may be more.
    pub async fn upgrade_some_rows(&self) -> Result<bool> {
        let has_work: bool = self.read(|db, _| db.scalar("SELECT count(*) FROM upgrades", &[])).await?;
        Ok(has_work && self.write([Lock::ARCHIVE], |db, _| rewrite_some(db)).await?)
    }

    /// Whether some archived invoices cannot be found by their due date yet.
    pub async fn is_archive_upgrading(&self) -> Result<bool> {
        self.read(|db, _| db.scalar("SELECT count(*) FROM upgrades WHERE name = 'archive'", &[])).await
    }
}
