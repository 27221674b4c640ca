//! The feed of what happened to invoices. An entry is written in the transaction that makes its change.

use sluza_domain::{ChangeKind, ChangeRecord, ContextId, InvoiceKey, InvoiceRecord, Progress};

use crate::Store;
use crate::db::conditions::{Conditions, Order};
use crate::db::locks::Lock;
use crate::db::sql::{Db, Row};
use crate::error::Result;
use crate::filing::invoices::records;
use crate::store::Now;

/// An entry of the feed, with how far its invoice has come by now.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub cursor: i64,
    pub invoice: InvoiceKey,
    pub kind: ChangeKind,
    pub progress: Progress,
    pub is_offline: bool,
}

const SELECT_CHANGE: &str =
    "SELECT seq, invoice, (SELECT count(*) FROM changes e WHERE e.invoice = c.invoice AND e.seq <= c.seq) AS ordinal,
    context, kind, at, actor, reason_code, reason FROM changes c";

fn read_change(row: &Row<'_>) -> Result<ChangeRecord> {
    Ok(ChangeRecord {
        cursor: row.get("seq")?,
        invoice: row.get("invoice")?,
        ordinal: row.get("ordinal")?,
        context: row.get("context")?,
        kind: row.get("kind")?,
        at: row.get("at")?,
        actor: row.get("actor")?,
        reason: row.reason("reason_code", "reason")?,
    })
}

pub(crate) fn note_changes(
    db: &Db<'_>,
    now: Now,
    changes: impl IntoIterator<Item = (InvoiceKey, ChangeKind)>,
    actor: Option<&str>,
) -> Result<()> {
    for (index, (invoice, kind)) in changes.into_iter().enumerate() {
        if index == 0 {
            db.lock(Lock::FEEDS)?;
        }
        db.queue(
            "INSERT INTO changes (invoice, context, kind, at, actor, reason_code, reason)
             SELECT seq, context, ?2, ?3, ?4, reason_code, reason FROM invoices WHERE seq = ?1",
            &[&invoice, &kind, &now.wall, &actor],
        )?;
    }
    Ok(())
}

impl Store {
    /// The cursor after the newest change.
    pub async fn feed_end(&self) -> Result<i64> {
        self.read(|db, _| db.scalar("SELECT coalesce(max(seq), 0) FROM changes", &[])).await
    }

    /// The contexts in which an invoice was resumed after `cursor`, and the cursor after the newest change.
    pub async fn contexts_resumed_after(&self, cursor: i64) -> Result<(Vec<ContextId>, i64)> {
        self.read(move |db, _| {
            let sql = "SELECT DISTINCT context || '' FROM changes WHERE seq > ?1 AND kind = ?2";
            let contexts = db.column(sql, &[&cursor, &ChangeKind::Resumed])?;
            Ok((contexts, db.scalar("SELECT coalesce(max(seq), 0) FROM changes", &[])?))
        })
        .await
    }

    pub async fn changes_after(&self, cursor: i64, limit: usize) -> Result<Vec<Change>> {
        self.read(move |db, _| {
            db.all(
                "SELECT c.seq, c.invoice, c.kind, i.state, i.has_upo, i.ksef_session IS NOT NULL AS has_session,
                 i.is_offline
                 FROM changes c JOIN invoices i ON i.seq = c.invoice
                 WHERE c.seq > ?1 ORDER BY c.seq LIMIT ?2",
                &[&cursor, &limit],
                |row| {
                    Ok(Change {
                        cursor: row.get("seq")?,
                        invoice: row.get("invoice")?,
                        kind: row.get("kind")?,
                        progress: Progress::of(row.get("state")?, row.get("has_upo")?, row.get("has_session")?),
                        is_offline: row.get("is_offline")?,
                    })
                },
            )
        })
        .await
    }

    /// The changes in these contexts, or in all, that follow `cursor`. Each comes with its invoice as it is now.
    pub async fn feed(
        &self,
        contexts: Option<Vec<ContextId>>,
        cursor: i64,
        limit: usize,
    ) -> Result<Vec<(ChangeRecord, InvoiceRecord)>> {
        self.scan(move |db, _| {
            let (mut conditions, mut changes) = (Conditions::default(), Vec::new());
            // An erased change may have left an empty row.
            conditions.add("seq > ? AND invoice + 0 > 0", &[&cursor]);
            for conditions in conditions.by_index_of_context("context", contexts.as_deref()) {
                changes.extend(conditions.select(db, SELECT_CHANGE, Order::Rising(&["seq"]), limit, read_change)?);
                changes.sort_by_key(|change| change.cursor);
                changes.truncate(limit);
            }
            let keys: Vec<InvoiceKey> = changes.iter().map(|change| change.invoice).collect();
            Ok(changes.into_iter().zip(records(db, &keys)?).collect())
        })
        .await
    }

    /// All of one invoice's changes, oldest first.
    pub async fn changes_of(&self, invoice: InvoiceKey) -> Result<Vec<ChangeRecord>> {
        let sql = format!("{SELECT_CHANGE} WHERE invoice = ?1 ORDER BY seq");
        self.read(move |db, _| db.all(&sql, &[&invoice], read_change)).await
    }
}
