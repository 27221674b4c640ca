//! The counters in Redis, and getting them right again after it has failed or lost writes.
//!
//! Each node keeps writing the time to a marker of its own. What it reads back tells how far Redis has kept its
//! writes, and it puts back the calls that it has admitted since then.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use sluza_http::SettingsError;
use sluza_limiter::{Admission, Ageing, Claim, Decision, PermitName, RedisStore, Window};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use super::journal::Journal;
use crate::Settings;
use crate::metrics::Metrics;

const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// After an outage, calls wait this long, so that the other nodes have put theirs back too.
const GRACE: Duration = Duration::from_millis(300);
const MARKER_LIFE: Duration = Duration::from_secs(300);
const RESTORED_AT_ONCE: usize = 500;
/// Restoring is no caller's wait, and may take longer than one.
const RESTORE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Health {
    Up,
    /// Calls wait for what this will show.
    Checking,
    /// `on_redis_failure` applies at once.
    Down,
}

pub(super) struct SharedCounters {
    redis: RedisStore,
    pub(super) journal: Journal,
    health: watch::Sender<Health>,
    has_failed: Notify,
    metrics: Arc<Metrics>,
}

/// What only the watching loop knows.
struct Marker {
    key: String,
    origin: Instant,
    /// In milliseconds since `origin`.
    written: Option<u64>,
    /// Calls from then on may be missing in Redis.
    missing_since: Option<Instant>,
}

async fn within<T, E: ToString>(time_limit: Duration, call: impl Future<Output = Result<T, E>>) -> Result<T, String> {
    let answer = timeout(time_limit, call).await.map_err(|_| format!("no answer within {time_limit:?}"))?;
    answer.map_err(|error| error.to_string())
}

impl SharedCounters {
    pub(super) fn new(url: &str, settings: &Settings, metrics: Arc<Metrics>) -> Result<Self, SettingsError> {
        Ok(Self {
            redis: RedisStore::new(url, &settings.redis_prefix)
                .map_err(|error| SettingsError::of("redis_url", error))?,
            journal: Journal::new(settings.max_keys.get()),
            health: watch::Sender::new(Health::Checking),
            has_failed: Notify::new(),
            metrics,
        })
    }

    pub(super) fn new_name(&self) -> PermitName {
        self.redis.new_name()
    }

    async fn is_up(&self, time_limit: Duration) -> bool {
        let health = *self.health.borrow();
        if health != Health::Checking {
            return health == Health::Up;
        }
        let mut changes = self.health.subscribe();
        let known = timeout(time_limit + 2 * GRACE, changes.wait_for(|health| *health != Health::Checking)).await;
        known.is_ok_and(|health| health.is_ok_and(|health| *health == Health::Up))
    }

    /// `None` if Redis fails, is too slow, or is known to be down. A broken connection gets one more try.
    async fn ask<T, E, F>(&self, call: impl Fn() -> F, time_limit: Duration) -> Option<T>
    where
        F: Future<Output = Result<T, E>>,
    {
        for _ in 0..2 {
            if !self.is_up(time_limit).await {
                break;
            }
            let next = match timeout(time_limit, call()).await {
                Ok(Ok(answer)) => return Some(answer),
                Ok(Err(_)) => Health::Checking,
                Err(_) => Health::Down,
            };
            if self.health.send_if_modified(|health| *health == Health::Up && std::mem::replace(health, next) != next) {
                self.has_failed.notify_one();
            }
        }
        self.metrics.redis_failures.inc();
        None
    }

    pub(super) async fn acquire(
        &self,
        claims: &[Claim<'_>],
        name: PermitName,
        time_limit: Duration,
    ) -> Option<Decision> {
        self.ask(|| self.redis.acquire_named(claims, Ageing::FromAdmission, name), time_limit).await
    }

    pub(super) async fn refund(&self, claims: &[Claim<'_>], name: PermitName, time_limit: Duration) {
        self.ask(|| self.redis.refund_named(claims, name), time_limit).await;
    }

    /// Never returns.
    pub(super) async fn watch(&self, time_limit: impl Fn() -> Duration) {
        let key = format!("node:{:016x}", RandomState::new().hash_one(0));
        let (mut marker, mut was_down) =
            (Marker { key, origin: Instant::now(), written: None, missing_since: None }, false);
        loop {
            self.journal.forget_expired();
            let mut checked = self.check(&mut marker, time_limit()).await;
            // The connection may have been an old one, to a Redis that is back already.
            if checked.is_err() && *self.health.borrow() == Health::Up {
                self.health.send_replace(Health::Checking);
                checked = self.check(&mut marker, time_limit()).await;
            }
            match (&checked, was_down) {
                (Ok(()), true) => tracing::warn!("Redis answers again"),
                (Err(cause), false) => {
                    tracing::warn!(cause, "Redis has failed; on_redis_failure applies until it answers")
                }
                _ => {}
            }
            was_down = checked.is_err();
            if was_down {
                self.health.send_replace(Health::Down);
            }
            let _ = timeout(CHECK_INTERVAL, self.has_failed.notified()).await;
        }
    }

    async fn check(&self, marker: &mut Marker, time_limit: Duration) -> Result<(), String> {
        let now = marker.origin.elapsed().as_millis() as u64;
        let was_up = *self.health.borrow() == Health::Up;
        let found = within(time_limit, self.redis.swap_marker(&marker.key, now, MARKER_LIFE)).await?;
        let expected = marker.written.replace(now);
        if was_up && found == expected {
            return Ok(());
        }
        // A write that was given up may have arrived after all. In a cluster the marker speaks for one shard only.
        let kept = found.min(expected).filter(|_| !self.redis.is_sharded()).map(Duration::from_millis);
        let since = marker.origin + kept.unwrap_or_default().saturating_sub(time_limit + CHECK_INTERVAL);
        let since = *marker.missing_since.insert(marker.missing_since.map_or(since, |earlier| earlier.min(since)));
        let is_first_contact = expected.is_none() && *self.health.borrow() == Health::Checking;
        self.health.send_replace(Health::Checking);
        let began = Instant::now();
        self.restore(since).await?;
        if !is_first_contact {
            sleep(GRACE.saturating_sub(began.elapsed())).await;
            // Some calls may have stopped waiting meanwhile.
            self.restore(began).await?;
        }
        marker.missing_since = None;
        self.health.send_replace(Health::Up);
        Ok(())
    }

    async fn restore(&self, since: Instant) -> Result<(), String> {
        let admitted = self.journal.admitted_since(since);
        let parts = Vec::from_iter(
            admitted
                .iter()
                .flat_map(|(counter, calls)| calls.chunks(RESTORED_AT_ONCE).map(move |some| (counter, some))),
        );
        for some in parts.chunks(RESTORED_AT_ONCE) {
            let mut calls = Vec::new();
            for ((key, period), admitted) in some {
                let admissions =
                    Vec::from_iter(admitted.iter().map(|(name, at)| Admission { name: *name, age: at.elapsed() }));
                let windows = [Window { limit: u32::MAX, period: *period }];
                calls.push(async move { self.redis.restore(Claim { key, windows: &windows }, &admissions).await });
            }
            within(RESTORE_TIMEOUT, try_join_all(calls)).await?;
        }
        Ok(())
    }
}
