//! Sealed secrets. The store never sees the key that opens them.

use std::collections::BTreeSet;

use sluza_domain::ContextId;
use sluza_domain::tenants::{SealedSecret, SecretPurpose};

use super::contexts;
use crate::Store;
use crate::db::locks::Lock;
use crate::db::sql::{Db, Params};
use crate::error::Result;

/// The latest first.
pub(super) fn select(db: &Db<'_>, condition: &str, params: Params<'_>) -> Result<Vec<SealedSecret>> {
    let sql =
        format!("SELECT owner, purpose, version, key_id, sealed FROM secrets WHERE {condition} ORDER BY version DESC");
    db.all(&sql, params, |row| {
        Ok(SealedSecret {
            owner: row.get("owner")?,
            purpose: row.get("purpose")?,
            version: row.get("version")?,
            key_id: row.get("key_id")?,
            sealed: row.get("sealed")?,
        })
    })
}

pub(super) fn add(db: &Db<'_>, SealedSecret { owner, purpose, version, key_id, sealed }: &SealedSecret) -> Result<()> {
    db.queue(
        "DELETE FROM secrets WHERE owner = ?1 AND purpose = ?2 AND (version <= ?3 OR version >= ?4)",
        &[owner, purpose, &(version - purpose.versions_kept()), version],
    )?;
    let sql = "INSERT INTO secrets (owner, purpose, version, key_id, sealed) VALUES (?1, ?2, ?3, ?4, ?5)";
    db.queue(sql, &[owner, purpose, version, key_id, sealed])
}

pub(super) fn delete(db: &Db<'_>, owner: &str, purpose: SecretPurpose) -> Result<()> {
    db.queue("DELETE FROM secrets WHERE owner = ?1 AND purpose = ?2", &[&owner, &purpose])
}

impl Store {
    pub async fn secret(&self, owner: &str, purpose: SecretPurpose) -> Result<Option<SealedSecret>> {
        let owner = owner.to_owned();
        self.read(move |db, _| Ok(select(db, "owner = ?1 AND purpose = ?2", &[&owner, &purpose])?.into_iter().next()))
            .await
    }

    pub async fn secrets_not_sealed_by(&self, key_id: String) -> Result<Vec<SealedSecret>> {
        self.scan(move |db, _| select(db, "key_id <> ?1", &[&key_id])).await
    }

    /// Takes pairs of an old and a new form. A secret that has been replaced meanwhile is left alone.
    pub async fn reseal(&self, secrets: Vec<(SealedSecret, SealedSecret)>) -> Result<()> {
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            let sql = "UPDATE secrets SET key_id = ?5, sealed = ?6
                WHERE owner = ?1 AND purpose = ?2 AND version = ?3 AND sealed = ?4";
            secrets.iter().try_for_each(|(old, new)| {
                db.queue(sql, &[&old.owner, &old.purpose, &old.version, &old.sealed, &new.key_id, &new.sealed])
            })?;
            // Nodes keep the sealed form, and must not need the old key to open it again.
            let owners: BTreeSet<ContextId> = secrets.iter().map(|(old, _)| old.owner.as_str().into()).collect();
            owners.iter().try_for_each(|owner| contexts::publish(db, now, owner))
        })
        .await
    }
}
