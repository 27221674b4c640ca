//! The calls that KSeF's security service has blocked, for the timelines of the invoices that waited meanwhile.

use std::time::Duration;

use jiff::Timestamp;
use sluza_domain::{ContextId, Incident};

use crate::Store;
use crate::db::sql::Db;
use crate::error::Result;
use crate::store::Now;

const KEPT_FOR: Duration = Duration::from_secs(400 * 24 * 3600);

pub(super) fn add(db: &Db<'_>, now: Now, incidents: &[(ContextId, Incident)]) -> Result<()> {
    incidents.iter().try_for_each(|(context, Incident { id, at })| {
        db.queue("DELETE FROM incidents WHERE context = ?1 AND at < ?2", &[context, &(now.wall - KEPT_FOR)])?;
        db.queue(
            "INSERT INTO incidents (context, at, incident) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING",
            &[context, at, id],
        )
    })
}

impl Store {
    /// The context's first incidents from `from` to `to`.
    pub async fn incidents(
        &self,
        context: &ContextId,
        (from, to): (Timestamp, Timestamp),
        limit: usize,
    ) -> Result<Vec<Incident>> {
        let sql = "SELECT incident, at FROM incidents WHERE context = ?1 AND at BETWEEN ?2 AND ?3 ORDER BY at LIMIT ?4";
        let context = context.clone();
        self.read(move |db, _| {
            db.all(sql, &[&context, &from, &to, &limit], |row| {
                Ok(Incident { id: row.get("incident")?, at: row.get("at")? })
            })
        })
        .await
    }
}
