//! Logins to the dashboard. A browser holds a random token in place of the key, and any node knows it.

use std::time::Duration;

use sluza_invoice::Hash;

use crate::Store;
use crate::db::locks::Lock;
use crate::error::Result;

impl Store {
    /// Both the token and the key are given as digests.
    pub async fn log_in(&self, token: Hash, key: Hash, life: Duration) -> Result<()> {
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            db.queue("DELETE FROM logins WHERE expires_at < ?1", &[&now.steady])?;
            let sql = "INSERT INTO logins (digest, key_digest, expires_at) VALUES (?1, ?2, ?3)";
            db.queue(sql, &[&token, &key, &(now.steady + life)])
        })
        .await
    }

    /// The digest of the key that the token stands for.
    pub async fn login(&self, token: Hash) -> Result<Option<Hash>> {
        let sql = "SELECT key_digest FROM logins WHERE digest = ?1 AND expires_at > ?2";
        self.read(move |db, now| db.scalar(sql, &[&token, &now.steady])).await
    }

    pub async fn log_out(&self, token: Hash) -> Result<()> {
        self.write([Lock::HOUSEKEEPING], move |db, _| db.queue("DELETE FROM logins WHERE digest = ?1", &[&token])).await
    }
}
