//! Erasing all that the store holds of a context, in transactions that are short enough for filing to wait for.

use std::time::Duration;

use sluza_domain::tenants::{Action, AuditEntry, Lifecycle, check_may_erase};
use sluza_domain::{ContextId, InvoiceRecord, Reason, State};

use super::{audit, contexts};
use crate::Store;
use crate::archive::documents::hand_over;
use crate::db::conditions::Part;
use crate::db::locks::Lock;
use crate::db::number_index::{self, Table};
use crate::db::sql::Db;
use crate::db::values::names;
use crate::error::Result;
use crate::filing::corrections::UNREPLACED;
use crate::filing::invoices::{SELECT_INVOICE, read_invoice};
use crate::store::Now;

const ERASED_AT_ONCE: usize = 200;
/// By then every node has stopped working on the context, and has saved its counts.
const SWEEP_AFTER: Duration = Duration::from_secs(120);
/// The tables whose rows belong to an invoice.
const OF_INVOICES: [&str; 7] =
    ["documents", "invoice_upos", "corrections", "attempts", "sources", "idempotency_keys", "pdf_links"];
/// The other tables that have the column `context`.
const OF_CONTEXTS: [&str; 15] = [
    "sessions",
    "idempotency_keys",
    "pdf_links",
    "cursors",
    "abandoned_exports",
    "parties",
    "counters",
    "traffic",
    "notices",
    "incidents",
    "paced_tokens",
    "enrolments",
    "refusals",
    "refunds",
    "collective_ids",
];

fn locks(id: &ContextId) -> [Lock; 5] {
    [Lock::ARCHIVE, Lock::HOUSEKEEPING, Lock::QUOTAS, Lock::of(id), Lock::FEEDS]
}

/// SQLite gives the number of a deleted last row to the next one, which a feed's readers would then skip. So the last
/// row is emptied instead.
fn erase_from_feed(db: &Db<'_>, feed: &str, emptied: &str, condition: &str, id: &ContextId) -> Result<()> {
    let last = format!("seq = (SELECT max(seq) FROM {feed})");
    db.queue(&format!("UPDATE {feed} SET context = '', {emptied} WHERE {last} AND ({condition})"), &[id])?;
    db.queue(&format!("DELETE FROM {feed} WHERE {condition}"), &[id])
}

fn erase_changes(db: &Db<'_>, condition: &str, id: &ContextId) -> Result<()> {
    erase_from_feed(db, "changes", "invoice = 0, actor = NULL, reason_code = NULL, reason = NULL", condition, id)
}

/// The first rows of the context in a table, as their keys and as a subquery.
fn first_rows(db: &Db<'_>, sql: &str, id: &ContextId) -> Result<(Vec<i64>, String)> {
    let keys: Vec<i64> = db.column(&format!("{sql} LIMIT {ERASED_AT_ONCE}"), &[id])?;
    Ok((keys, format!("({sql} LIMIT {ERASED_AT_ONCE})")))
}

/// Says whether there were any.
fn erase_some_invoices(db: &Db<'_>, id: &ContextId) -> Result<bool> {
    let (keys, chosen) =
        first_rows(db, "SELECT seq FROM invoices WHERE size > 0 AND context = ?1 ORDER BY created_at, seq", id)?;
    if keys.is_empty() {
        return Ok(false);
    }
    hand_over(db, id, &format!("SELECT ksef_number FROM invoices WHERE seq IN {chosen}"))?;
    erase_changes(db, &format!("invoice IN {chosen}"), id)?;
    for table in OF_INVOICES.into_iter().chain(["audit"]) {
        db.queue(&format!("DELETE FROM {table} WHERE invoice IN {chosen}"), &[id])?;
    }
    let sessions = format!("SELECT ksef_session FROM invoices WHERE seq IN {chosen}");
    db.queue(&format!("DELETE FROM session_upos WHERE session IN ({sessions})"), &[id])?;
    db.queue(&format!("DELETE FROM invoices WHERE seq IN {chosen}"), &[id])?;
    number_index::note_written(db, Table::Invoices, keys).map(|()| true)
}

/// Says whether there were any.
fn erase_some_archived(db: &Db<'_>, id: &ContextId) -> Result<bool> {
    let sql = "SELECT seq FROM archive WHERE synced_at > 0 AND party IN (SELECT party FROM parties WHERE context = ?1)
        AND context = ?1 ORDER BY party, seq";
    let (keys, chosen) = first_rows(db, sql, id)?;
    hand_over(db, id, &format!("SELECT ksef_number FROM archive WHERE seq IN {chosen}"))?;
    erase_from_feed(db, "purchases", "entry = -seq", &format!("entry IN {chosen}"), id)?;
    db.queue(&format!("DELETE FROM archive_documents WHERE entry IN {chosen}"), &[id])?;
    db.queue(&format!("DELETE FROM archive WHERE seq IN {chosen}"), &[id])?;
    let has_erased = !keys.is_empty();
    number_index::note_written(db, Table::Archive, keys).map(|()| has_erased)
}

fn erase_the_rest(db: &Db<'_>, id: &ContextId) -> Result<()> {
    erase_changes(db, "context = ?1", id)?;
    db.queue("DELETE FROM attempts WHERE session IN (SELECT seq FROM sessions WHERE context = ?1)", &[id])?;
    db.queue("DELETE FROM session_upos WHERE session IN (SELECT reference FROM sessions WHERE context = ?1)", &[id])?;
    OF_CONTEXTS.iter().try_for_each(|table| db.queue(&format!("DELETE FROM {table} WHERE context = ?1"), &[id]))?;
    db.queue("DELETE FROM contexts WHERE id = ?1", &[id])?;
    db.queue("DELETE FROM refusals WHERE context = '' AND issuer = ?1", &[id])?;
    db.queue("DELETE FROM secrets WHERE owner = ?1", &[id])?;
    db.queue("DELETE FROM paced_callers WHERE name = ?1", &[id])?;
    db.queue(r"DELETE FROM quotas WHERE name LIKE ?1 ESCAPE '\'", &[&Part::new(&format!("/{id}/"))])?;
    let in_event = Part::new(&format!(r#""context":"{id}""#));
    db.queue(r"DELETE FROM deliveries WHERE body LIKE ?1 ESCAPE '\'", &[&in_event])?;
    db.queue(r"DELETE FROM delivery_failures WHERE event_id LIKE ?1 ESCAPE '\'", &[&Part::new(&format!("{id}_"))])?;
    let kept = [Action::ContextCreated, Action::ContextRemoved, Action::ContextExported, Action::ContextErased];
    db.queue(
        "DELETE FROM audit WHERE context = ?1 AND action NOT IN (?2, ?3, ?4, ?5)",
        &[id, &kept[0], &kept[1], &kept[2], &kept[3]],
    )?;
    erase_from_alerts(db, id)
}

fn erase_from_alerts(db: &Db<'_>, id: &ContextId) -> Result<()> {
    let own = format!("{id} ");
    let sql = r"SELECT id, subjects FROM alerts WHERE subjects LIKE ?1 ESCAPE '\'";
    let alerts: Vec<(String, String)> =
        db.all(sql, &[&Part::new(&own)], |row| Ok((row.get("id")?, row.get("subjects")?)))?;
    alerts.iter().try_for_each(|(alert, subjects)| {
        let others: String = subjects.split_inclusive('\n').filter(|line| !line.starts_with(&own)).collect();
        match others.is_empty() {
            true => db.queue("DELETE FROM alerts WHERE id = ?1", &[alert]),
            false => db.queue("UPDATE alerts SET subjects = ?2 WHERE id = ?1", &[alert, &others]),
        }
    })
}

/// Says whether anything may be left.
fn erase_some(db: &Db<'_>, now: Now, id: &ContextId, is_sweep: bool) -> Result<bool> {
    let expected = if is_sweep { Lifecycle::Erased } else { Lifecycle::Erasing };
    if contexts::lifecycle(db, id)? != Some(expected) {
        return Ok(false);
    }
    // An invoice that is there after the erasure was admitted by a node that has the context in its settings.
    if is_sweep && db.scalar("SELECT count(*) FROM contexts WHERE id = ?1 AND revision > 0", &[id])? {
        return db.queue("UPDATE stored_contexts SET sweep_at = NULL WHERE id = ?1", &[id]).map(|()| false);
    }
    db.define("PRAGMA secure_delete = ON", "SELECT 1")?;
    let has_more = (!is_sweep && erase_some_invoices(db, id)?) || erase_some_archived(db, id)?;
    if !has_more {
        erase_the_rest(db, id)?;
        let sweep_at = (!is_sweep).then(|| now.steady + SWEEP_AFTER);
        let sql = "UPDATE stored_contexts SET lifecycle = ?2, sweep_at = ?3 WHERE id = ?1";
        db.queue(sql, &[id, &Lifecycle::Erased, &sweep_at])?;
        contexts::publish(db, now, id)?;
    }
    db.define("PRAGMA secure_delete = OFF", "SELECT 1").map(|()| has_more)
}

fn unfiled_condition() -> String {
    format!("state <> 'accepted' AND context = ?1 AND state IN ({})", names(&State::UNFILED))
}

fn count_unfiled(db: &Db<'_>, id: &ContextId) -> Result<usize> {
    let sql = format!(
        "SELECT (SELECT count(*) FROM invoices WHERE {})
         + (SELECT count(*) FROM invoices o WHERE o.context = ?1 AND {UNREPLACED})",
        unfiled_condition()
    );
    db.scalar(&sql, &[id])
}

impl Store {
    /// The context's invoices that have no result, and its rejected offline invoices that nobody has dealt with.
    pub async fn count_unfiled(&self, id: &ContextId) -> Result<usize> {
        let id = id.clone();
        self.scan(move |db, _| count_unfiled(db, &id)).await
    }

    /// The context's invoices that have no result. One query reads them, so a change of state hides none.
    pub async fn unfiled(&self, id: &ContextId) -> Result<Vec<InvoiceRecord>> {
        let (sql, id) = (format!("{SELECT_INVOICE} WHERE {} ORDER BY seq", unfiled_condition()), id.clone());
        self.scan(move |db, _| db.all(&sql, &[&id], read_invoice)).await
    }

    /// Returns the reason if it is refused. An erasure that was cut off is finished by the next, or by a server.
    pub async fn erase_context(&self, id: &ContextId, entry: AuditEntry) -> Result<Option<Reason>> {
        let own = id.clone();
        let begun = self.write(locks(id), move |db, now| {
            let lifecycle = contexts::lifecycle(db, &own)?.unwrap_or_default();
            let refusal =
                check_may_erase(lifecycle, count_unfiled(db, &own)?, contexts::count_sharing_contexts(db, &own)?).err();
            if refusal.is_none() && lifecycle == Lifecycle::Removed {
                db.define("PRAGMA secure_delete = ON", "SELECT 1")?;
                db.queue(
                    "UPDATE stored_contexts SET lifecycle = ?2, settings = '{}', logo = NULL, credential_of = NULL,
                     sweep_at = ?3 WHERE id = ?1",
                    &[&own, &Lifecycle::Erasing, &(now.steady + SWEEP_AFTER)],
                )?;
                contexts::publish(db, now, &own)?;
                audit::add(db, now, &entry)?;
            }
            Ok(refusal)
        });
        if let Some(refusal) = begun.await? {
            return Ok(Some(refusal));
        }
        self.count_changes().await?;
        self.erase_all(id, false).await.map(|()| None)
    }

    async fn erase_all(&self, id: &ContextId, is_sweep: bool) -> Result<()> {
        loop {
            let own = id.clone();
            if !self.write(locks(id), move |db, now| erase_some(db, now, &own, is_sweep)).await? {
                return Ok(());
            }
        }
    }

    /// Finishes erasures that were cut off, and erases what other nodes wrote while one was under way.
    pub async fn sweep_erased(&self, is_in_use: impl Fn(&ContextId) -> bool) -> Result<()> {
        let sql = "SELECT id, lifecycle FROM stored_contexts WHERE sweep_at IS NOT NULL AND sweep_at <= ?1";
        let due: Vec<(ContextId, Lifecycle)> = self
            .read(move |db, now| db.all(sql, &[&now.steady], |row| Ok((row.get("id")?, row.get("lifecycle")?))))
            .await?;
        for (id, lifecycle) in due.iter().filter(|(id, _)| !is_in_use(id)) {
            self.erase_all(id, *lifecycle == Lifecycle::Erased).await?;
        }
        Ok(())
    }
}
