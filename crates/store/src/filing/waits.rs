//! Reading what contexts and single invoices are waiting for.

use std::collections::BTreeMap;

use sluza_domain::invoice::corrections;
use sluza_domain::{ContextId, InvoiceRecord, QueuePlace, WaitStatus};

use super::corrections::has_original_in;
use crate::Store;
use crate::db::sql::Row;
use crate::error::Result;

/// A wait holds as long as its context's lease does, or while the context is put aside.
const SELECT_WAITS: &str = "SELECT id, waiting_code, waiting_until, waiting_for FROM contexts
    WHERE has_work = 1 AND waiting_code IS NOT NULL AND (lease_until > ?1 OR due_at > ?1)";

fn read_wait(row: &Row<'_>) -> Result<WaitStatus> {
    Ok(WaitStatus {
        cause: row.get("waiting_code")?,
        until: row.get("waiting_until")?,
        last_failure: row.get("waiting_for")?,
    })
}

impl Store {
    pub async fn waits(&self) -> Result<BTreeMap<ContextId, WaitStatus>> {
        let read = |row: &Row<'_>| Ok((row.get("id")?, read_wait(row)?));
        Ok(self.read(move |db, now| db.all(SELECT_WAITS, &[&now.steady], read)).await?.into_iter().collect())
    }

    pub async fn queue_place(&self, invoice: &InvoiceRecord) -> Result<Option<QueuePlace>> {
        let (key, context) = (invoice.key, invoice.context.clone());
        let sql = format!(
            "SELECT coalesce((SELECT due_at FROM sources WHERE invoice = i.seq AND i.is_draft = 1), ready_at)
                 AS ready_at, i.state = 'queued' AND {} AS awaits_original
             FROM invoices i WHERE seq = ?1",
            has_original_in(&corrections::WAITS_FOR)
        );
        self.read(move |db, now| {
            let context_wait = db.first(&format!("{SELECT_WAITS} AND id = ?2"), &[&now.steady, &context], read_wait)?;
            let own = db.first(&sql, &[&key], |row| Ok((row.get("ready_at")?, row.get("awaits_original")?)))?;
            Ok(own.map(|(ready_at, awaits_original)| QueuePlace { ready_at, awaits_original, context_wait }))
        })
        .await
    }
}
