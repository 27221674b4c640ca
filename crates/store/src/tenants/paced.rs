//! What the pacing proxy has learnt about its callers. Of a token it keeps only the digest.

use std::time::Duration;

use sluza_domain::ContextId;
use sluza_invoice::Hash;
use sluza_limiter::Moment;

use crate::Store;
use crate::db::locks::Lock;
use crate::error::Result;

/// A caller that has been silent for this long is forgotten.
const FORGET_AFTER: Duration = Duration::from_secs(24 * 3600);

/// A context at KSeF, or a customer or identity at an eConnect API.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PacedCaller {
    pub name: String,
    /// Only for eConnect.
    pub quota: Option<PacedQuota>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PacedQuota {
    /// The limiter's key.
    pub key: String,
    pub limit: u32,
    /// The limit less headroom.
    pub budget: u32,
    pub period: Duration,
}

impl Store {
    pub async fn add_paced_tokens(&self, context: &ContextId, tokens: Vec<(Hash, Moment)>) -> Result<()> {
        let context = context.clone();
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            db.queue("DELETE FROM paced_tokens WHERE expires_at < ?1", &[&now.steady])?;
            let sql =
                "INSERT INTO paced_tokens (digest, context, expires_at) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
            tokens.iter().try_for_each(|(digest, expires_at)| db.queue(sql, &[digest, &context, expires_at]))
        })
        .await
    }

    pub async fn context_of_paced_token(&self, digest: Hash) -> Result<Option<ContextId>> {
        self.read(move |db, _| db.scalar("SELECT context FROM paced_tokens WHERE digest = ?1", &[&digest])).await
    }

    /// Notes that the caller is active, and forgets those that have long been silent, with their counters.
    pub async fn see_paced_caller(&self, PacedCaller { name, quota }: PacedCaller) -> Result<()> {
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            let (silent, since) = ("FROM paced_callers WHERE seen_at < ?1", now.steady - FORGET_AFTER);
            db.queue(&format!("DELETE FROM quotas WHERE name IN (SELECT quota_key {silent})"), &[&since])?;
            db.queue(&format!("DELETE {silent}"), &[&since])?;
            let quota = quota.as_ref();
            db.queue(
                "INSERT INTO paced_callers (name, quota_key, quota_limit, budget, period, seen_at)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (name) DO UPDATE
                 SET quota_key = ?2, quota_limit = ?3, budget = ?4, period = ?5, seen_at = ?6",
                &[
                    &name,
                    &quota.map(|quota| quota.key.as_str()),
                    &quota.map(|quota| quota.limit),
                    &quota.map(|quota| quota.budget),
                    &quota.map(|quota| quota.period),
                    &now.steady,
                ],
            )
        })
        .await
    }

    /// The last to be active first.
    pub async fn paced_callers(&self, limit: usize) -> Result<Vec<PacedCaller>> {
        let sql = "SELECT name, quota_key, quota_limit, budget, period FROM paced_callers WHERE seen_at > ?1
            ORDER BY seen_at DESC LIMIT ?2";
        self.read(move |db, now| {
            db.all(sql, &[&(now.steady - FORGET_AFTER), &limit], |row| {
                let name = row.get("name")?;
                let quota = match row.get("quota_key")? {
                    Some(key) => Some(PacedQuota {
                        key,
                        limit: row.get("quota_limit")?,
                        budget: row.get("budget")?,
                        period: row.get("period")?,
                    }),
                    None => None,
                };
                Ok(PacedCaller { name, quota })
            })
        })
        .await
    }
}
