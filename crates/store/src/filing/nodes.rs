//! Which processes are filing, so that one that cannot log in knows whether to wait for the others.

use std::time::Duration;

use crate::Store;
use crate::db::locks::Lock;
use crate::error::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OtherNodes {
    pub exist: bool,
    /// One of them has more contexts waiting than it can take now.
    pub are_busy: bool,
}

impl Store {
    /// Says that this process is alive for `term` from now. It also does what [`Store::check_clock`] does.
    pub async fn report_node(&self, id: &str, is_full: bool, term: Duration) -> Result<()> {
        let (id, clock) = (id.to_owned(), self.clock.clone());
        self.write([Lock::QUOTAS], move |db, _| {
            clock.keep_from_going_back(db)?;
            let sql = "INSERT INTO nodes (id, alive_until, is_full) VALUES (?1, ?2, ?3)
                ON CONFLICT (id) DO UPDATE SET alive_until = ?2, is_full = ?3";
            db.queue("DELETE FROM nodes WHERE alive_until < ?1", &[&clock.now()])?;
            db.queue(sql, &[&id, &(clock.now() + term), &is_full])
        })
        .await
    }

    pub async fn other_nodes(&self, own_id: &str) -> Result<OtherNodes> {
        let (sql, id) = ("SELECT max(is_full) FROM nodes WHERE id <> ?1 AND alive_until > ?2", own_id.to_owned());
        let is_full: Option<bool> = self.read(move |db, now| db.scalar(sql, &[&id, &now.steady])).await?;
        Ok(OtherNodes { exist: is_full.is_some(), are_busy: is_full == Some(true) })
    }
}
