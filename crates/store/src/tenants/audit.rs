//! The audit log.

use jiff::Timestamp;
use sluza_domain::tenants::{Action, Actor, AuditEntry, AuditRecord};
use sluza_domain::{ContextId, InvoiceKey};

use crate::Store;
use crate::db::conditions::{Conditions, Order};
use crate::db::locks::Lock;
use crate::db::sql::{Db, Row};
use crate::error::Result;
use crate::store::Now;

const SELECT: &str = "SELECT seq, at, actor, channel, action, context, invoice, subject, detail FROM audit";
/// Other housekeeping waits for no more than this many entries to be written.
const WRITTEN_AT_ONCE: usize = 1_000;

#[derive(Clone, Default)]
pub struct AuditFilter {
    pub context: Option<ContextId>,
    pub invoice: Option<InvoiceKey>,
    pub actor: Option<String>,
    pub action: Option<Action>,
    pub since: Option<Timestamp>,
    /// Only entries that are older than the one with this cursor.
    pub before_cursor: Option<i64>,
}

fn read(row: &Row<'_>) -> Result<AuditRecord> {
    Ok(AuditRecord {
        cursor: row.get("seq")?,
        at: row.get("at")?,
        entry: AuditEntry {
            actor: Actor { name: row.get("actor")?, channel: row.get("channel")? },
            action: row.get("action")?,
            context: row.get("context")?,
            invoice: row.get("invoice")?,
            subject: row.get("subject")?,
            detail: row.get("detail")?,
        },
    })
}

pub(crate) fn add(db: &Db<'_>, now: Now, entry: &AuditEntry) -> Result<()> {
    let AuditEntry { actor, action, context, invoice, subject, detail } = entry;
    db.queue(
        "INSERT INTO audit (at, actor, channel, action, context, invoice, subject, detail)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
        &[&now.wall, &actor.name, &actor.channel, action, context, invoice, subject, detail],
    )
}

impl Store {
    pub async fn add_to_audit(&self, entries: Vec<AuditEntry>) -> Result<()> {
        for chunk in entries.chunks(WRITTEN_AT_ONCE).map(<[_]>::to_vec) {
            self.write([Lock::HOUSEKEEPING], move |db, now| chunk.iter().try_for_each(|entry| add(db, now, entry)))
                .await?;
        }
        Ok(())
    }

    /// The newest first.
    pub async fn audit(&self, filter: AuditFilter, limit: usize) -> Result<Vec<AuditRecord>> {
        self.scan(move |db, _| {
            let before = filter.before_cursor.unwrap_or(i64::MAX);
            let mut conditions = Conditions::default();
            conditions.add("seq < ?", &[&before]);
            conditions.add_if("context = ?", &filter.context);
            conditions.add_if("invoice = ?", &filter.invoice);
            conditions.add_if("actor = ?", &filter.actor);
            conditions.add_if("action = ?", &filter.action);
            conditions.add_if("at >= ?", &filter.since);
            conditions.select(db, SELECT, Order::Falling(&["seq"]), limit, read)
        })
        .await
    }

    /// Who last put the invoice in this context's queue. It is not known for what version 0.1.0 stored.
    pub async fn submitter_of(&self, invoice: InvoiceKey, context: &ContextId) -> Result<Option<Actor>> {
        let sql = format!("{SELECT} WHERE invoice = ?1 AND action = ?2 ORDER BY seq");
        let found = self.read(move |db, _| db.all(&sql, &[&invoice, &Action::InvoiceSubmitted], read)).await?;
        let own = found.into_iter().map(|record| record.entry).rfind(|entry| entry.context.as_ref() == Some(context));
        Ok(own.map(|entry| entry.actor))
    }
}
