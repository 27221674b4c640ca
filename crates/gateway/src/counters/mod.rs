//! The counters: in memory, or in Redis for a fleet.
//!
//! With Redis, each node also counts what it admitted itself. So an outage starts from true local
//! counts rather than from zero, and calls admitted during one still count after it.

mod journal;
mod shared;

use std::sync::Arc;
use std::time::Duration;

use sluza_http::SettingsError;
use sluza_limiter::{Ageing, Claim, Decision, MemoryStore, Permit, PermitName, Store, Window};

use self::shared::SharedCounters;
use crate::Settings;
use crate::denial::Denial;
use crate::metrics::Metrics;
use crate::settings::RedisFailure;

pub(crate) struct Counters {
    local: MemoryStore,
    shared: Option<SharedCounters>,
}

/// A place in the window, held from admission so that concurrent calls can never exceed the limit.
#[derive(Default)]
pub(crate) struct Reservation {
    local: Option<Permit>,
    shared: Option<Permit>,
    /// With Redis, also while it is down.
    name: Option<PermitName>,
}

impl Reservation {
    pub(crate) fn remaining(&self) -> u32 {
        self.local.iter().chain(&self.shared).map(|permit| permit.remaining).min().unwrap_or(0)
    }
}

impl Counters {
    pub(crate) fn new(settings: &Settings, metrics: Arc<Metrics>) -> Result<Self, SettingsError> {
        let shared =
            settings.redis_url.as_deref().map(|url| SharedCounters::new(url, settings, metrics)).transpose()?;
        Ok(Self { local: MemoryStore::new(settings.max_keys.get()), shared })
    }

    pub(crate) fn tracked_keys(&self) -> usize {
        self.local.tracked_keys()
    }

    /// Never returns.
    pub(crate) async fn watch_redis(&self, time_limit: impl Fn() -> Duration) {
        match &self.shared {
            Some(shared) => shared.watch(time_limit).await,
            None => std::future::pending().await,
        }
    }

    pub(crate) async fn reserve(
        &self,
        key: &Arc<str>,
        window: Window,
        settings: &Settings,
    ) -> Result<Reservation, Denial> {
        let (claims, mut reservation, mut allows_all) =
            ([Claim { key, windows: &[window] }], Reservation::default(), false);
        if let Some(shared) = &self.shared {
            let name = *reservation.name.insert(shared.new_name());
            match Box::pin(shared.acquire(&claims, name, settings.redis_timeout.0)).await {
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
                if reservation.shared.is_some() {
                    Box::pin(self.refund(key, window, reservation, settings)).await;
                }
                return Err(Denial::OverLimit(refusal.retry_after));
            }
            Err(_) if reservation.shared.is_some() => {}
            Err(_) => return Err(Denial::Unavailable("The rate limiter tracks as many callers as it may.")),
        }
        if let Some((shared, name)) = self.shared.as_ref().zip(reservation.name) {
            shared.journal.add(key, window.period, name);
        }
        Ok(reservation)
    }

    pub(crate) async fn refund(&self, key: &str, window: Window, reservation: Reservation, settings: &Settings) {
        let claims = [Claim { key, windows: &[window] }];
        if let Some(permit) = reservation.local {
            // A refund adds no key, so the one error cannot occur.
            let _ = self.local.refund(&claims, permit).await;
        }
        if let Some((shared, name)) = self.shared.as_ref().zip(reservation.name) {
            shared.journal.cancel(window.period, name);
            shared.refund(&claims, name, settings.redis_timeout.0).await;
        }
    }
}
