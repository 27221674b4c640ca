//! A context's limits: fetched from KSeF, cached in the store, and refreshed while there is work.

use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sluza_domain::ContextId;
use sluza_ksef::{Call, Group, RateLimits, SessionSizes};
use sluza_limiter::{Moment, Window};
use sluza_store::{CachedLimits, Store, StoreError};

use crate::Pacing;
use crate::client::{CallError, ContextClient};
use crate::process::lock;

const REFRESH_INTERVAL: Duration = Duration::from_secs(15 * 60);
/// Sync keeps far below its limits, and a call for each context adds up.
const REFRESH_INTERVAL_FOR_SYNC: Duration = Duration::from_secs(6 * 3600);
/// The least time between two refreshes, however many reasons there are for one.
pub(crate) const REFRESH_THROTTLE: Duration = Duration::from_secs(30);
/// How often a first fetch is tried before the built-in table serves.
const FIRST_FETCH_TRIES: u32 = 3;
/// Longer than a full one-second window can hold a call up.
pub(crate) const MAX_PERMIT_WAIT: Duration = Duration::from_secs(2);
/// Limits that were read from the store longer ago than this are read again before a call leaves.
const RECHECK_AFTER: Duration = Duration::from_secs(5);

/// The default value is the built-in table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Limits {
    pub(crate) rates: RateLimits,
    pub sizes: SessionSizes,
    /// Only the rates were fetched last time: sync needs no sizes, and a refresh can be stopped halfway.
    #[serde(default)]
    pub(crate) has_old_sizes: bool,
    /// When KSeF was asked for them; `None` for the built-in table.
    #[serde(skip)]
    pub fetched_at: Option<Moment>,
    /// Our address as KSeF saw it then.
    #[serde(skip)]
    pub egress_ip: Option<String>,
}

impl Limits {
    /// Whether KSeF reported them recently enough to need no refresh.
    pub fn is_fresh(&self, now: Moment) -> bool {
        !self.has_old_sizes && self.fetched_at.is_some_and(|at| now.since(at) < REFRESH_INTERVAL)
    }

    /// What Sluza lets itself use of the group in an hour, if there is a limit.
    pub fn hourly_budget(&self, pacing: &Pacing, group: Group) -> Option<u32> {
        let limit = self.rates.rate(group).per_hour.try_into().ok()?;
        Some(Window::per_hour(limit).with_headroom(pacing.headroom).limit)
    }

    /// These limits with new rates, before the sizes have been fetched too.
    pub(crate) fn with_rates(self, rates: RateLimits, asked_at: Moment) -> Self {
        Self { rates, has_old_sizes: true, fetched_at: Some(asked_at), ..self }
    }

    /// Stores them unless newer ones are there, as after a stall, and returns the newest.
    pub(crate) async fn share(self, store: &Store, context: &ContextId) -> Result<Self, StoreError> {
        let json = serde_json::to_string(&self).expect("limits are plain data");
        let fetched_at = self.fetched_at.unwrap_or_default();
        store.cache_limits(context, CachedLimits { json, fetched_at, egress_ip: self.egress_ip }).await?;
        Self::cached(store, context).await
    }

    /// The limits in the store, however old, or else the built-in ones.
    pub async fn cached(store: &Store, context: &ContextId) -> Result<Self, StoreError> {
        let read = |cached: CachedLimits| {
            Some(Self {
                fetched_at: Some(cached.fetched_at),
                egress_ip: cached.egress_ip,
                ..serde_json::from_str(&cached.json).ok()?
            })
        };
        Ok(store.cached_limits(context).await?.and_then(read).unwrap_or_default())
    }
}

#[derive(Default)]
pub(super) struct Refresher {
    /// When this process last tried. Holding the lock makes one caller refresh for all.
    last_try: tokio::sync::Mutex<Option<Moment>>,
    /// When KSeF last acted as if the limits were lower than the cached ones.
    outdated_at: Mutex<Option<Moment>>,
}

impl ContextClient {
    pub(crate) fn mark_limits_outdated(&self) {
        *lock(&self.limits.outdated_at) = Some(self.process.store.now());
    }

    pub(crate) async fn current_limits(&self) -> Result<Limits, CallError> {
        self.limits_for(false).await
    }

    pub(super) async fn limits_for(&self, is_for_sync: bool) -> Result<Limits, CallError> {
        let store = &self.process.store;
        let mut last_try = self.limits.last_try.lock().await;
        let cached = Limits::cached(store, self.context_id()).await?;
        let is_throttled = cached.fetched_at.max(*last_try).is_some_and(|at| store.now().since(at) < REFRESH_THROTTLE);
        let is_outdated = *lock(&self.limits.outdated_at) > cached.fetched_at;
        // A process that has just started checks too, since limits may have changed while nothing ran.
        let is_fresh = match is_for_sync {
            true => cached.fetched_at.is_some_and(|at| store.now().since(at) < REFRESH_INTERVAL_FOR_SYNC),
            false => cached.is_fresh(store.now()),
        };
        let is_wanted = last_try.is_none() || is_outdated || !is_fresh;
        // Sync's own refresh must not keep filing from learning its sizes.
        let is_throttled = is_throttled && (is_for_sync || !cached.has_old_sizes || *last_try > cached.fetched_at);
        if !is_wanted || is_throttled {
            last_try.get_or_insert(cached.fetched_at.unwrap_or_default());
            return Ok(cached);
        }

        let mut fetched = None;
        for tried in 0..if cached.fetched_at.is_none() { FIRST_FETCH_TRIES } else { 1 } {
            self.sleep(Duration::from_secs(tried.into())).await?;
            fetched = self.call_once(&RateLimits::fetch(), &cached).await?;
            if fetched.is_some() {
                break;
            }
        }
        *last_try = Some(store.now());
        let Some((rates, asked_at)) = fetched else { return Ok(cached) };

        if is_for_sync {
            *last_try = Some(asked_at);
        }
        let mut limits = Limits { egress_ip: self.login.egress_ip(), ..cached.with_rates(rates, asked_at) };
        // The rates are stored at once, since this work may be stopped during the next call.
        let newest = limits.clone().share(store, self.context_id()).await?;
        if is_for_sync {
            return Ok(newest);
        }
        if let Some((sizes, _)) = self.call_once(&SessionSizes::fetch(), &limits).await? {
            limits.sizes = sizes;
        }
        limits.has_old_sizes = false;
        let limits = limits.share(store, self.context_id()).await?;
        self.learn_token_expiry(&limits).await?;
        Ok(limits)
    }

    /// Whether newer limits than `limits` were stored during a login or a stall that began at `since`.
    pub(super) async fn are_outdated(&self, limits: &Limits, since: Moment) -> Result<bool, StoreError> {
        let store = &self.process.store;
        Ok(store.now().since(since) > RECHECK_AFTER
            && Limits::cached(store, self.context_id()).await?.fetched_at > limits.fetched_at)
    }

    /// One try that does not sit out a pause, since the context's other calls are waiting behind it.
    /// The reply comes with the moment at which it was asked for.
    pub(super) async fn call_once<T>(&self, call: &Call<T>, limits: &Limits) -> Result<Option<(T, Moment)>, CallError> {
        let store = &self.process.store;
        loop {
            self.pass_breaker(call.operation().group()).await?;
            let token = self.access_token().await?.token;
            match self.try_permit(call.operation(), limits, Some(token)).await? {
                Ok(permit) => {
                    let asked_at = store.now();
                    return Ok(permit.spend(call).await.and_then(Result::ok).map(|reply| (reply, asked_at)));
                }
                Err(wait) if wait.until.since(store.now()) < MAX_PERMIT_WAIT => self.wait(wait).await?,
                Err(_) => return Ok(None),
            }
        }
    }
}
