//! The limits that KSeF last reported for each context.

use sluza_domain::ContextId;
use sluza_limiter::Moment;

use crate::Store;
use crate::db::locks::Lock;
use crate::error::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CachedLimits {
    pub json: String,
    pub fetched_at: Moment,
    pub egress_ip: Option<String>,
}

impl Store {
    pub async fn cached_limits(&self, context: &ContextId) -> Result<Option<CachedLimits>> {
        let context = context.clone();
        self.read(move |db, _| {
            db.first(
                "SELECT limits, limits_at, egress_ip FROM contexts WHERE id = ?1 AND limits IS NOT NULL",
                &[&context],
                |row| {
                    Ok(CachedLimits {
                        json: row.get("limits")?,
                        fetched_at: row.get("limits_at")?,
                        egress_ip: row.get("egress_ip")?,
                    })
                },
            )
        })
        .await
    }

    pub async fn cache_limits(&self, context: &ContextId, limits: CachedLimits) -> Result<()> {
        let (lock, context) = (Lock::of(context), context.clone());
        self.write([lock], move |db, _| {
            db.execute(
                "INSERT INTO contexts (id, limits, limits_at, egress_ip) VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT (id) DO UPDATE SET limits = ?2, limits_at = ?3, egress_ip = ?4
                 WHERE coalesce(contexts.limits_at, 0) <= ?3",
                &[&context, &limits.json, &limits.fetched_at, &limits.egress_ip],
            )
            .map(drop)
        })
        .await
    }
}
