//! API keys, by the SHA-256 of their secret.

use sluza_domain::{ApiKey, ContextId};
use sluza_invoice::Hash;

use crate::Store;
use crate::db::locks::Lock;
use crate::db::sql::Row;
use crate::error::Result;

const SELECT_KEY: &str = "SELECT name, digest, contexts, read_only, created_at, revoked_at FROM api_keys";

fn read_key(row: &Row<'_>) -> Result<ApiKey> {
    Ok(ApiKey {
        name: row.get("name")?,
        digest: row.get("digest")?,
        contexts: row
            .get::<Option<String>>("contexts")?
            .map(|ids| ids.split_whitespace().map(ContextId::from).collect()),
        is_read_only: row.get("read_only")?,
        created_at: row.get("created_at")?,
        revoked_at: row.get("revoked_at")?,
    })
}

impl Store {
    /// Stores the key, unless one that is not revoked has its name.
    pub async fn add_key(&self, key: ApiKey) -> Result<bool> {
        self.write([Lock::HOUSEKEEPING], move |db, _| {
            let contexts = key.contexts.map(|contexts| contexts.join(" "));
            let added = db.execute(
                "INSERT INTO api_keys (name, digest, contexts, read_only, created_at) VALUES (?1, ?2, ?3, ?4, ?5)
                 ON CONFLICT DO NOTHING",
                &[&key.name, &key.digest, &contexts, &key.is_read_only, &key.created_at],
            )?;
            Ok(added == 1)
        })
        .await
    }

    /// Says whether there was such a key to revoke.
    pub async fn revoke_key(&self, name: &str) -> Result<bool> {
        let (sql, name) =
            ("UPDATE api_keys SET revoked_at = ?2 WHERE name = ?1 AND revoked_at IS NULL", name.to_owned());
        self.write([Lock::HOUSEKEEPING], move |db, now| Ok(db.execute(sql, &[&name, &now.wall])? == 1)).await
    }

    /// Revoked ones too, oldest first.
    pub async fn keys(&self) -> Result<Vec<ApiKey>> {
        self.read(|db, _| db.all(&format!("{SELECT_KEY} ORDER BY created_at"), &[], read_key)).await
    }

    /// The key with this digest, unless it is revoked.
    pub async fn key(&self, digest: Hash) -> Result<Option<ApiKey>> {
        let sql = format!("{SELECT_KEY} WHERE digest = ?1 AND revoked_at IS NULL");
        self.read(move |db, _| db.first(&sql, &[&digest], read_key)).await
    }
}
