//! The contexts that are kept in the store. Each change gets the next revision, by which all nodes follow them.

use sluza_domain::ReasonCode;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sluza_domain::ContextId;
use sluza_domain::tenants::{AuditEntry, Lifecycle, SealedSecret, SecretPurpose, StoredContext};

use super::{audit, keys, secrets, webhooks};
use crate::db::locks::Lock;
use crate::db::sql::{Db, Params};
use crate::error::Result;
use crate::store::Now;
use crate::{Store, StoreError};

/// For more, as at the start, one query reads all secrets. A join would do that for each small change too.
const OWNERS_READ_SINGLY: usize = 200;

pub struct ContextWrite {
    /// With the revision that it was read at.
    pub context: StoredContext,
    /// `None` keeps the logo.
    pub logo: Option<Option<Vec<u8>>>,
    pub added: Vec<SealedSecret>,
    pub dropped: Vec<SecretPurpose>,
    pub audit: AuditEntry,
}

fn select(db: &Db<'_>, condition: &str, params: Params<'_>) -> Result<Vec<StoredContext>> {
    let sql = format!(
        "SELECT id, revision, lifecycle, settings, credential_of, updated_at,
         CASE WHEN logo IS NULL THEN 0 ELSE 1 END AS has_logo FROM stored_contexts WHERE {condition} ORDER BY revision"
    );
    let mut contexts = db.all(&sql, params, |row| {
        let settings = serde_json::from_str(&row.get::<String>("settings")?);
        Ok(StoredContext {
            id: row.get("id")?,
            revision: row.get("revision")?,
            lifecycle: row.get("lifecycle")?,
            settings: settings.map_err(|error| StoreError::Database(error.to_string()))?,
            credential_of: row.get("credential_of")?,
            updated_at: row.get("updated_at")?,
            has_logo: row.get("has_logo")?,
            secrets: Vec::new(),
        })
    })?;
    let owners: BTreeSet<&ContextId> =
        contexts.iter().flat_map(|own| own.credential_of.iter().chain([&own.id])).collect();
    let secrets = match owners.len() > OWNERS_READ_SINGLY {
        true => vec![secrets::select(db, "1 = 1", &[])?],
        false => owners.iter().map(|owner| secrets::select(db, "owner = ?1", &[*owner])).collect::<Result<_>>()?,
    };
    let mut by_owner: BTreeMap<String, Vec<SealedSecret>> = BTreeMap::new();
    for secret in secrets.into_iter().flatten() {
        by_owner.entry(secret.owner.clone()).or_default().push(secret);
    }
    for context in &mut contexts {
        let owners = [
            Some(&context.id),
            context.credential_of.as_ref().filter(|credential_owner| **credential_owner != context.id),
        ];
        let own = owners.into_iter().flatten().filter_map(|owner| by_owner.get(owner.as_str()));
        context.secrets = own.flatten().cloned().collect();
    }
    Ok(contexts)
}

pub(super) fn lifecycle(db: &Db<'_>, id: &ContextId) -> Result<Option<Lifecycle>> {
    db.scalar("SELECT lifecycle FROM stored_contexts WHERE id = ?1", &[id])
}

pub(crate) fn has_left(db: &Db<'_>, id: &ContextId) -> Result<bool> {
    Ok(lifecycle(db, id)?.is_some_and(|own| own != Lifecycle::Active))
}

/// The other contexts that log in with its credential.
pub(super) fn count_sharing_contexts(db: &Db<'_>, id: &ContextId) -> Result<usize> {
    db.scalar("SELECT count(*) FROM stored_contexts WHERE credential_of = ?1 AND id <> ?1", &[id])
}

/// Makes all nodes read the context again, and those that use its credential. It needs the housekeeping lock.
pub(super) fn publish(db: &Db<'_>, now: Now, id: &ContextId) -> Result<()> {
    let revision: i64 = db.scalar("SELECT coalesce(max(revision), 0) + 1 FROM stored_contexts", &[])?;
    let sql = "UPDATE stored_contexts SET revision = ?2, updated_at = ?3 WHERE id = ?1";
    db.queue(sql, &[id, &revision, &now.wall])?;
    db.queue("UPDATE stored_contexts SET revision = ?2 WHERE credential_of = ?1", &[id, &revision])
}

impl Store {
    /// The contexts that have changed since the revision, in the order of their changes.
    pub async fn stored_contexts_after(&self, revision: i64) -> Result<Vec<StoredContext>> {
        self.read(move |db, _| select(db, "revision > ?1", &[&revision])).await
    }

    pub async fn stored_context(&self, id: &ContextId) -> Result<Option<StoredContext>> {
        let id = id.clone();
        self.read(move |db, _| Ok(select(db, "id = ?1", &[&id])?.pop())).await
    }

    pub async fn logo(&self, id: &ContextId) -> Result<Option<Vec<u8>>> {
        let id = id.clone();
        self.read(move |db, _| db.scalar("SELECT logo FROM stored_contexts WHERE id = ?1", &[&id])).await
    }

    /// Whether anything was ever submitted or synced for the context.
    pub async fn has_data_of(&self, id: &ContextId) -> Result<bool> {
        let sql =
            "SELECT (SELECT count(*) FROM contexts WHERE id = ?1) + (SELECT count(*) FROM cursors WHERE context = ?1)";
        let id = id.clone();
        self.read(move |db, _| db.scalar(sql, &[&id])).await
    }

    pub async fn count_sharing_contexts(&self, id: &ContextId) -> Result<usize> {
        let id = id.clone();
        self.read(move |db, _| count_sharing_contexts(db, &id)).await
    }

    /// Stores the context as an active one. It says no if the context has changed since it was read.
    pub async fn save_context(&self, write: ContextWrite) -> Result<bool> {
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            let StoredContext { id, revision, settings, credential_of, .. } = &write.context;
            let settings = serde_json::to_string(settings).expect("the settings are plain data");
            let saved = db.execute(
                "INSERT INTO stored_contexts (id, revision, lifecycle, settings, credential_of, updated_at)
                 VALUES (?1, 0, ?2, ?3, ?4, ?5) ON CONFLICT (id) DO UPDATE
                 SET lifecycle = ?2, settings = ?3, credential_of = ?4, sweep_at = NULL
                 WHERE stored_contexts.revision = ?6",
                &[id, &Lifecycle::Active, &settings, credential_of, &now.wall, revision],
            )?;
            if saved == 0 {
                return Ok(false);
            }
            if let Some(logo) = &write.logo {
                db.queue("UPDATE stored_contexts SET logo = ?2 WHERE id = ?1", &[id, logo])?;
            }
            write.dropped.iter().try_for_each(|purpose| secrets::delete(db, id, *purpose))?;
            write.added.iter().try_for_each(|secret| secrets::add(db, secret))?;
            // The change may be the cure for a stalled sync. The delay lets every node read it first.
            db.queue(
                "UPDATE cursors SET due_at = ?2 WHERE trouble_code IS NOT NULL AND trouble_code IN (?3, ?4)
                 AND (context = ?1 OR context IN (SELECT id FROM stored_contexts WHERE credential_of = ?1))",
                &[id, &(now.steady + Duration::from_secs(3)), &ReasonCode::LoginFailed, &ReasonCode::Forbidden],
            )?;
            publish(db, now, id)?;
            audit::add(db, now, &write.audit).map(|()| true)
        })
        .await
    }

    /// Ends the context's keys and webhooks too. No invoice is admitted for it afterwards.
    pub async fn remove_context(&self, id: &ContextId, entry: AuditEntry) -> Result<()> {
        let id = id.clone();
        self.write([Lock::HOUSEKEEPING, Lock::of(&id)], move |db, now| {
            if has_left(db, &id)? {
                return Ok(());
            }
            db.queue(
                "INSERT INTO stored_contexts (id, revision, lifecycle, settings, updated_at) VALUES (?1, 0, ?2, '{}', \
                 ?3)
                 ON CONFLICT (id) DO UPDATE SET lifecycle = ?2",
                &[&id, &Lifecycle::Removed, &now.wall],
            )?;
            keys::forget_context(db, now, &id)?;
            webhooks::forget_context(db, &id)?;
            publish(db, now, &id)?;
            audit::add(db, now, &entry)
        })
        .await
    }
}
