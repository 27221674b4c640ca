//! The counters: in memory, or in Redis for a fleet.
//!
//! With Redis, each node also counts what it admitted itself. So an outage starts from true local
//! counts rather than from zero, and calls admitted during one still count after it.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use sluza_http::SettingsError;
use sluza_limiter::{Ageing, Claim, Decision, MemoryStore, Permit, RedisStore, Store};
use tokio::time::{Instant, timeout};

use crate::Settings;
use crate::denial::Denial;
use crate::metrics::Metrics;
use crate::settings::RedisFailure;

/// After a failure, one call in this time tries Redis again. The others do not wait for it.
const REDIS_REST: Duration = Duration::from_millis(500);

pub(crate) struct Counters {
    local: MemoryStore,
    redis: Option<RedisStore>,
    redis_rests_until: Mutex<Option<Instant>>,
    metrics: Arc<Metrics>,
}

/// A place in the window, held from admission so that concurrent calls can never exceed the limit.
#[derive(Default)]
pub(crate) struct Reservation {
    local: Option<Permit>,
    shared: Option<Permit>,
}

impl Reservation {
    pub(crate) fn remaining(&self) -> u32 {
        self.local.iter().chain(&self.shared).map(|permit| permit.remaining).min().unwrap_or(0)
    }
}

impl Counters {
    pub(crate) fn new(settings: &Settings, metrics: Arc<Metrics>) -> Result<Self, SettingsError> {
        let redis = settings.redis_url.as_deref().map(|url| RedisStore::new(url, &settings.redis_prefix)).transpose();
        Ok(Self {
            local: MemoryStore::new(settings.max_keys.get()),
            redis: redis.map_err(|error| SettingsError::of("redis_url", error))?,
            redis_rests_until: Mutex::default(),
            metrics,
        })
    }

    pub(crate) fn tracked_keys(&self) -> usize {
        self.local.tracked_keys()
    }

    pub(crate) async fn reserve(&self, claim: Claim<'_>, settings: &Settings) -> Result<Reservation, Denial> {
        let (claims, mut reservation, mut allows_all) = ([claim], Reservation::default(), false);
        if let Some(redis) = &self.redis {
            match self.ask_redis(Box::pin(redis.acquire(&claims, Ageing::FromAdmission)), settings).await {
                Some(Decision::Granted(permit)) => reservation.shared = Some(permit),
                Some(Decision::Refused(refusal)) => return Err(Denial::OverLimit(refusal.retry_after)),
                None if settings.on_redis_failure == RedisFailure::Refuse => {
                    return Err(Denial::Unavailable("The rate limiter is unavailable."));
                }
                None => allows_all = settings.on_redis_failure == RedisFailure::Allow,
            }
        }
        match self.local.acquire(&claims, Ageing::FromAdmission).await {
            Ok(Decision::Granted(permit)) => reservation.local = Some(permit),
            _ if allows_all => {}
            Ok(Decision::Refused(refusal)) => {
                self.refund(claim, reservation, settings).await;
                return Err(Denial::OverLimit(refusal.retry_after));
            }
            Err(_) if reservation.shared.is_some() => {}
            Err(_) => return Err(Denial::Unavailable("The rate limiter tracks as many callers as it may.")),
        }
        Ok(reservation)
    }

    pub(crate) async fn refund(&self, claim: Claim<'_>, reservation: Reservation, settings: &Settings) {
        let claims = [claim];
        if let Some(permit) = reservation.local {
            // A refund adds no key, so the one error cannot occur.
            let _ = self.local.refund(&claims, permit).await;
        }
        if let (Some(redis), Some(permit)) = (&self.redis, reservation.shared) {
            self.ask_redis(Box::pin(redis.refund(&claims, permit)), settings).await;
        }
    }

    /// `None` if Redis fails, is too slow, or did a moment ago.
    async fn ask_redis<T, E: ToString>(
        &self,
        question: impl Future<Output = Result<T, E>>,
        settings: &Settings,
    ) -> Option<T> {
        let rests_until = || self.redis_rests_until.lock().unwrap_or_else(PoisonError::into_inner);
        let deadline = settings.redis_timeout.0;
        let is_resting = rests_until().as_mut().is_some_and(|until| {
            let is_resting = Instant::now() < *until;
            if !is_resting {
                *until = Instant::now() + deadline + REDIS_REST;
            }
            is_resting
        });
        if is_resting {
            self.metrics.redis_failures.inc();
            return None;
        }

        let answer = timeout(deadline, question).await.map_err(|_| format!("no answer within {deadline:?}"));
        let answer = answer.and_then(|answer| answer.map_err(|error| error.to_string()));
        let was_down =
            std::mem::replace(&mut *rests_until(), answer.is_err().then(|| Instant::now() + REDIS_REST)).is_some();
        match &answer {
            Ok(_) if was_down => tracing::warn!("Redis answers again"),
            Err(cause) if !was_down => {
                tracing::warn!(cause, "Redis has failed; on_redis_failure applies until it answers")
            }
            _ => {}
        }
        answer.inspect_err(|_| _ = self.metrics.redis_failures.inc()).ok()
    }
}
