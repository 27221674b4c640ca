//! API keys, by the SHA-256 of their secret.

use sluza_domain::tenants::AuditEntry;
use sluza_domain::{ApiKey, ContextId, KeyRights};
use sluza_invoice::Hash;

use super::{audit, contexts, webhooks};
use crate::Store;
use crate::db::conditions::Part;
use crate::db::locks::Lock;
use crate::db::sql::{Db, Row};
use crate::error::Result;
use crate::store::Now;

const SELECT_KEY: &str = "SELECT name, digest, contexts, read_only, is_admin, manages_webhooks, expires_at, created_at,
    revoked_at FROM api_keys";

#[derive(Debug, PartialEq, Eq)]
pub enum KeyAddition {
    Added,
    /// A key that is not revoked has its name.
    NameTaken,
    ContextRemoved(ContextId),
}

fn read_key(row: &Row<'_>) -> Result<ApiKey> {
    Ok(ApiKey {
        name: row.get("name")?,
        digest: row.get("digest")?,
        contexts: row
            .get::<Option<String>>("contexts")?
            .map(|ids| ids.split_whitespace().map(ContextId::from).collect()),
        rights: KeyRights {
            is_read_only: row.get("read_only")?,
            is_admin: row.get("is_admin")?,
            manages_webhooks: row.get("manages_webhooks")?,
            expires_at: row.get("expires_at")?,
        },
        created_at: row.get("created_at")?,
        revoked_at: row.get("revoked_at")?,
    })
}

/// A key that has no context left is revoked.
pub(super) fn forget_context(db: &Db<'_>, now: Now, context: &ContextId) -> Result<()> {
    let sql = format!(r"{SELECT_KEY} WHERE contexts LIKE ?1 ESCAPE '\'");
    for ApiKey { digest, contexts, revoked_at, .. } in db.all(&sql, &[&Part::new(context)], read_key)? {
        let left: Vec<ContextId> = contexts.into_iter().flatten().filter(|own| own != context).collect();
        let revoked_at = revoked_at.or(left.is_empty().then_some(now.wall));
        let sql = "UPDATE api_keys SET contexts = ?2, revoked_at = ?3 WHERE digest = ?1";
        db.queue(sql, &[&digest, &left.join(" "), &revoked_at])?;
    }
    Ok(())
}

impl Store {
    /// `stored` are those of its contexts that are kept in the store.
    pub async fn add_key(&self, key: ApiKey, stored: Vec<ContextId>, entry: AuditEntry) -> Result<KeyAddition> {
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            for context in stored {
                if contexts::has_left(db, &context)? {
                    return Ok(KeyAddition::ContextRemoved(context));
                }
            }
            let ApiKey { name, digest, contexts, rights, created_at, .. } = &key;
            let KeyRights { is_read_only, is_admin, manages_webhooks, expires_at } = rights;
            let contexts = contexts.as_ref().map(|contexts| contexts.join(" "));
            let added = db.execute(
                "INSERT INTO api_keys (name, digest, contexts, read_only, is_admin, manages_webhooks, expires_at,
                 created_at) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO NOTHING",
                &[name, digest, &contexts, is_read_only, is_admin, manages_webhooks, expires_at, created_at],
            )?;
            if added == 1 {
                audit::add(db, now, &entry).map(|()| KeyAddition::Added)
            } else {
                Ok(KeyAddition::NameTaken)
            }
        })
        .await
    }

    /// Deletes the webhooks that the key owns too. Says whether there was such a key to revoke.
    pub async fn revoke_key(&self, name: &str, entry: AuditEntry) -> Result<bool> {
        let sql = "UPDATE api_keys SET revoked_at = ?2 WHERE name = ?1 AND revoked_at IS NULL RETURNING digest";
        let name = name.to_owned();
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            let Some(digest) = db.scalar(sql, &[&name, &now.wall])? else { return Ok(false) };
            webhooks::delete_those_of_key(db, digest)?;
            audit::add(db, now, &entry).map(|()| true)
        })
        .await
    }

    /// Revoked ones too, oldest first.
    pub async fn keys(&self) -> Result<Vec<ApiKey>> {
        self.scan(|db, _| db.all(&format!("{SELECT_KEY} ORDER BY created_at"), &[], read_key)).await
    }

    /// The key with this digest, unless it is revoked.
    pub async fn key(&self, digest: Hash) -> Result<Option<ApiKey>> {
        let sql = format!("{SELECT_KEY} WHERE digest = ?1 AND revoked_at IS NULL");
        self.read(move |db, _| db.first(&sql, &[&digest], read_key)).await
    }
}
