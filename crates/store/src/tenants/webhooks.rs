//! The webhooks that were made through the API, and their failures.

use std::collections::{BTreeMap, BTreeSet};

use sluza_domain::ContextId;
use sluza_domain::tenants::{AuditEntry, DeliveryFailure, FeedPlaces, SealedSecret, StoredWebhook};
use sluza_invoice::Hash;
use strum::VariantArray;

use super::{audit, contexts, secrets};
use crate::db::locks::Lock;
use crate::db::sql::{Db, Params};
use crate::error::Result;
use crate::{Feed, Store};

const ALL_CONTEXTS: &str = "*";
const FAILURES_KEPT: usize = 100;

fn select(db: &Db<'_>, condition: &str, params: Params<'_>) -> Result<Vec<StoredWebhook>> {
    let sql = format!(
        "SELECT id, url, events, owner, expires_at, created_at, after_changes, after_purchases, after_alert_events,
         context FROM webhooks JOIN webhook_contexts ON webhook = id WHERE {condition} ORDER BY created_at, id, context"
    );
    let mut found = db.all(&sql, params, |row| {
        let context: ContextId = row.get("context")?;
        Ok(StoredWebhook {
            id: row.get("id")?,
            url: row.get("url")?,
            events: row.get::<String>("events")?.split_whitespace().map(str::to_owned).collect(),
            owner: row.get("owner")?,
            expires_at: row.get("expires_at")?,
            created_at: row.get("created_at")?,
            starts_after: FeedPlaces {
                changes: row.get("after_changes")?,
                purchases: row.get("after_purchases")?,
                alert_events: row.get("after_alert_events")?,
            },
            contexts: (context.as_str() != ALL_CONTEXTS).then(|| vec![context]),
        })
    })?;
    found.dedup_by(|next, first| {
        let is_same = next.id == first.id;
        if let (true, Some(contexts)) = (is_same, &mut first.contexts) {
            contexts.extend(next.contexts.take().into_iter().flatten());
        }
        is_same
    });
    Ok(found)
}

fn delete(db: &Db<'_>, id: &str) -> Result<()> {
    [
        "DELETE FROM webhooks WHERE id = ?1",
        "DELETE FROM webhook_contexts WHERE webhook = ?1",
        "DELETE FROM secrets WHERE owner = ?1",
        "DELETE FROM deliveries WHERE endpoint = ?1",
        "DELETE FROM delivery_failures WHERE endpoint = ?1",
    ]
    .into_iter()
    .try_for_each(|sql| db.queue(sql, &[&id]))
}

pub(super) fn delete_those_of_key(db: &Db<'_>, key: Hash) -> Result<()> {
    let ids: Vec<String> = db.column("SELECT id FROM webhooks WHERE owner = ?1", &[&key])?;
    ids.iter().try_for_each(|id| delete(db, id))
}

/// A webhook that has no context left is deleted.
pub(super) fn forget_context(db: &Db<'_>, context: &ContextId) -> Result<()> {
    for id in db.column::<String>("DELETE FROM webhook_contexts WHERE context = ?1 RETURNING webhook", &[context])? {
        if db.scalar::<usize>("SELECT count(*) FROM webhook_contexts WHERE webhook = ?1", &[&id])? == 0 {
            delete(db, &id)?;
        }
    }
    Ok(())
}

fn has_any(db: &Db<'_>) -> Result<bool> {
    db.scalar("SELECT count(*) FROM (SELECT 1 FROM webhooks LIMIT 1) found", &[])
}

impl Store {
    /// The endpoint whose place in each feed stands for all of these webhooks.
    pub const STORED_WEBHOOKS: &str = "\tstored webhooks";

    /// It starts at the end of each feed. It is not added if its key has just been revoked, or one of the `stored`
    /// contexts removed.
    pub async fn add_webhook(
        &self,
        webhook: StoredWebhook,
        stored: Vec<ContextId>,
        secret: SealedSecret,
        entry: AuditEntry,
    ) -> Result<bool> {
        // With these locks no entry of a feed is on its way, so none is both after the start and passed unheard.
        self.write([Lock::ARCHIVE, Lock::HOUSEKEEPING, Lock::FEEDS], move |db, now| {
            for context in &stored {
                if contexts::has_left(db, context)? {
                    return Ok(false);
                }
            }
            let revoked = "SELECT count(*) FROM api_keys WHERE digest = ?1 AND revoked_at IS NOT NULL";
            if webhook.owner.map_or(Ok(false), |owner| db.scalar(revoked, &[&owner]))? {
                return Ok(false);
            }
            let end = |feed: Feed| {
                db.scalar::<i64>(&format!("SELECT coalesce(max(seq), 0) FROM {}", <&str>::from(feed)), &[])
            };
            if !has_any(db)? {
                let sql = "INSERT INTO webhook_cursors (endpoint, feed, place) VALUES (?1, ?2, ?3)
                    ON CONFLICT (endpoint, feed) DO UPDATE SET place = ?3";
                Feed::VARIANTS
                    .iter()
                    .try_for_each(|feed| db.queue(sql, &[&Self::STORED_WEBHOOKS, feed, &end(*feed)?]))?;
            }
            let StoredWebhook { id, url, events, owner, expires_at, created_at, .. } = &webhook;
            let ends = (end(Feed::Changes)?, end(Feed::Purchases)?, end(Feed::AlertEvents)?);
            db.queue(
                "INSERT INTO webhooks (id, url, events, owner, expires_at, created_at, after_changes, after_purchases,
                 after_alert_events) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
                &[id, url, &events.join(" "), owner, expires_at, created_at, &ends.0, &ends.1, &ends.2],
            )?;
            for context in webhook.contexts.clone().unwrap_or(vec![ALL_CONTEXTS.into()]) {
                db.queue("INSERT INTO webhook_contexts (context, webhook) VALUES (?1, ?2)", &[&context, id])?;
            }
            secrets::add(db, &secret)?;
            audit::add(db, now, &entry).map(|()| true)
        })
        .await
    }

    pub async fn delete_webhook(&self, id: String, entry: AuditEntry) -> Result<()> {
        self.write([Lock::HOUSEKEEPING], move |db, now| delete(db, &id).and_then(|()| audit::add(db, now, &entry)))
            .await
    }

    pub async fn has_webhooks(&self) -> Result<bool> {
        self.read(|db, _| has_any(db)).await
    }

    pub async fn webhook(&self, id: &str) -> Result<Option<StoredWebhook>> {
        let id = id.to_owned();
        self.read(move |db, _| Ok(select(db, "id = ?1", &[&id])?.pop())).await
    }

    /// Those of one key, or all. The oldest first.
    pub async fn webhooks(&self, owner: Option<Hash>) -> Result<Vec<StoredWebhook>> {
        self.scan(move |db, _| match owner {
            Some(owner) => select(db, "owner = ?1", &[&owner]),
            None => select(db, "1 = 1", &[]),
        })
        .await
    }

    /// Those for any of the contexts, or for all contexts.
    pub async fn webhooks_for_contexts(&self, mut contexts: BTreeSet<ContextId>) -> Result<Vec<StoredWebhook>> {
        contexts.insert(ALL_CONTEXTS.into());
        self.scan(move |db, _| {
            let mut found = BTreeMap::new();
            for context in &contexts {
                for id in db.column::<String>("SELECT webhook FROM webhook_contexts WHERE context = ?1", &[context])? {
                    if let std::collections::btree_map::Entry::Vacant(place) = found.entry(id.clone()) {
                        place.insert(select(db, "id = ?1", &[&id])?);
                    }
                }
            }
            Ok(found.into_values().flatten().collect())
        })
        .await
    }

    /// The ids of those that have a delivery due, the longest due first.
    pub async fn webhooks_with_due_deliveries(&self) -> Result<Vec<String>> {
        let sql = "SELECT endpoint FROM (SELECT endpoint, min(due_at) AS first FROM deliveries GROUP BY endpoint) d
            WHERE first <= ?1 AND EXISTS (SELECT 1 FROM webhooks WHERE id = d.endpoint) ORDER BY first";
        self.scan(move |db, now| db.column(sql, &[&now.steady])).await
    }

    pub async fn add_delivery_failures(&self, endpoint: &str, failures: Vec<DeliveryFailure>) -> Result<()> {
        let endpoint = endpoint.to_owned();
        self.write([Lock::HOUSEKEEPING], move |db, _| {
            let sql = "INSERT INTO delivery_failures (endpoint, event_id, at, tries, cause, is_given_up)
                SELECT id, ?2, ?3, ?4, ?5, ?6 FROM webhooks WHERE id = ?1";
            for DeliveryFailure { event_id, at, tries, cause, is_given_up } in &failures {
                db.queue(sql, &[&endpoint, event_id, at, tries, cause, is_given_up])?;
            }
            db.queue(
                "DELETE FROM delivery_failures WHERE endpoint = ?1 AND seq NOT IN
                 (SELECT seq FROM delivery_failures WHERE endpoint = ?1 ORDER BY seq DESC LIMIT ?2)",
                &[&endpoint, &FAILURES_KEPT],
            )
        })
        .await
    }

    /// How many deliveries are waiting, and the latest failures, the newest first.
    pub async fn delivery_state(&self, endpoint: &str) -> Result<(usize, Vec<DeliveryFailure>)> {
        let endpoint = endpoint.to_owned();
        self.scan(move |db, _| {
            let sql = "SELECT event_id, at, tries, cause, is_given_up FROM delivery_failures WHERE endpoint = ?1
                ORDER BY seq DESC";
            let failures = db.all(sql, &[&endpoint], |row| {
                Ok(DeliveryFailure {
                    event_id: row.get("event_id")?,
                    at: row.get("at")?,
                    tries: row.get("tries")?,
                    cause: row.get("cause")?,
                    is_given_up: row.get("is_given_up")?,
                })
            })?;
            Ok((db.scalar("SELECT count(*) FROM deliveries WHERE endpoint = ?1", &[&endpoint])?, failures))
        })
        .await
    }
}
