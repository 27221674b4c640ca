//! The feed of what happened to invoices. An entry is written in the transaction that makes its change.

use jiff::Timestamp;

use crate::conditions::{Conditions, Order};
use crate::error::Result;
use crate::invoices::records;
use crate::locks::Lock;
use crate::sql::{Db, Row, stored_by_name};
use crate::store::Now;
use crate::{InvoiceKey, InvoiceRecord, Reason, State, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ChangeKind {
    Accepted,
    Rejected,
    Blocked,
    Cancelled,
    Skipped,
    Resumed,
    IssuedOffline,
    /// The UPO came later than the KSeF number.
    UpoStored,
}

stored_by_name!(ChangeKind);

/// An entry of the feed, with no more of its invoice than its present state.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub cursor: i64,
    pub invoice: InvoiceKey,
    pub kind: ChangeKind,
    pub state: State,
    pub awaits_upo: bool,
}

/// An entry of the feed in full.
#[derive(Clone, Debug)]
pub struct ChangeRecord {
    pub cursor: i64,
    pub invoice: InvoiceKey,
    /// 1 for the invoice's first change. Unlike the cursor, it says nothing about other contexts.
    pub ordinal: usize,
    /// The invoice's at that time.
    pub context: String,
    pub kind: ChangeKind,
    pub at: Timestamp,
    /// Who asked for it, if anybody did.
    pub actor: Option<String>,
    pub reason: Option<Reason>,
}

const SELECT_CHANGE: &str =
    "SELECT seq, invoice, (SELECT count(*) FROM changes e WHERE e.invoice = c.invoice AND e.seq <= c.seq),
    context, kind, at, actor, reason_code, reason FROM changes c";

fn read_change(row: &mut Row<'_>) -> Result<ChangeRecord> {
    Ok(ChangeRecord {
        cursor: row.take()?,
        invoice: row.take()?,
        ordinal: row.take()?,
        context: row.take()?,
        kind: row.take()?,
        at: row.take()?,
        actor: row.take()?,
        reason: Option::zip(row.take()?, row.take()?).map(|(code, text)| Reason { code, text }),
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

    pub async fn changes_after(&self, cursor: i64, limit: usize) -> Result<Vec<Change>> {
        self.read(move |db, _| {
            db.all(
                "SELECT c.seq, i.seq, c.kind, i.state, i.has_upo = 0 AND i.ksef_session IS NOT NULL
                 FROM changes c JOIN invoices i ON i.seq = c.invoice
                 WHERE c.seq > ?1 ORDER BY c.seq LIMIT ?2",
                &[&cursor, &limit],
                |row| {
                    Ok(Change {
                        cursor: row.take()?,
                        invoice: row.take()?,
                        kind: row.take()?,
                        state: row.take()?,
                        awaits_upo: row.take()?,
                    })
                },
            )
        })
        .await
    }

    /// The changes in these contexts, or in all, that follow `cursor`. Each comes with its invoice as it is now.
    pub async fn feed(
        &self,
        contexts: Option<Vec<String>>,
        cursor: i64,
        limit: usize,
    ) -> Result<Vec<(ChangeRecord, InvoiceRecord)>> {
        self.read(move |db, _| {
            let (mut conditions, mut changes) = (Conditions::default(), Vec::new());
            conditions.add("seq > ?", &[&cursor]);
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
