//! When each KSeF token ends, so that a process can warn without a login of its own.

use std::collections::BTreeMap;

use jiff::Timestamp;
use sluza_domain::CredentialId;

use crate::Store;
use crate::db::locks::Lock;
use crate::error::Result;

impl Store {
    pub async fn save_token_expiry(&self, credential: &CredentialId, expires_at: Timestamp) -> Result<()> {
        let sql = "INSERT INTO token_expiries (credential, expires_at) VALUES (?1, ?2)
            ON CONFLICT (credential) DO UPDATE SET expires_at = ?2";
        let credential = credential.clone();
        self.write([Lock::HOUSEKEEPING], move |db, _| db.queue(sql, &[&credential, &expires_at])).await
    }

    pub async fn token_expiries(&self) -> Result<BTreeMap<CredentialId, Timestamp>> {
        let sql = "SELECT credential, expires_at FROM token_expiries";
        let rows = self.read(move |db, _| db.all(sql, &[], |row| Ok((row.get("credential")?, row.get("expires_at")?))));
        Ok(rows.await?.into_iter().collect())
    }
}
