//! A store for one process, with a bound on the number of keys.

use std::hash::{BuildHasher, BuildHasherDefault, Hasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indexmap::IndexMap;

use crate::{Ageing, Claim, Clock, Decision, Log, Moment, MonotonicClock, Permit, Refusal, Store, Usage};

/// Each new key checks this many old ones for expiry, so the table shrinks faster than it grows
/// and no call ever pays for a full sweep.
const SWEEP_STEP: usize = 4;
/// How far a full table is searched for an expired key before a new one is refused.
const SWEEP_WHEN_FULL: usize = 256;

/// A table this large grows once, in one step. Pages that are never touched cost nothing, whereas
/// doubling holds the old and the new table at once, and stalls callers while it copies.
const LEAP_FROM: usize = 50_000;
const LEAP_TO: usize = 1_800_000;

/// The store already tracks as many live keys as it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the limiter already tracks its maximum of {0} keys")]
pub struct TooManyKeys(pub usize);

/// A store in this process's memory.
///
/// Keys are kept as 128-bit digests under a secret seed, so a long key costs no more than a short
/// one and nobody can craft a collision. A live key is never evicted: that would reset its count.
pub struct MemoryStore {
    table: Mutex<Table>,
    seeds: [RandomState; 2],
    clock: Box<dyn Clock>,
}

type Digest = [u64; 2];

/// A digest is secret and evenly spread already, so its last bytes serve as its hash.
#[derive(Default)]
struct DigestHasher(u64);

impl Hasher for DigestHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 ^= bytes.last_chunk().map_or(0, |last| u64::from_ne_bytes(*last));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

struct Table {
    logs: IndexMap<Digest, Log, BuildHasherDefault<DigestHasher>>,
    sweep_cursor: usize,
    max_keys: usize,
}

impl MemoryStore {
    /// A store for at most `max_keys` live keys, on the system's monotonic clock.
    pub fn new(max_keys: usize) -> Self {
        Self::with_clock(max_keys, MonotonicClock::default())
    }

    /// A store for at most `max_keys` live keys, on the given clock.
    pub fn with_clock(max_keys: usize, clock: impl Clock + 'static) -> Self {
        Self {
            table: Mutex::new(Table { logs: IndexMap::default(), sweep_cursor: 0, max_keys }),
            seeds: Default::default(),
            clock: Box::new(clock),
        }
    }

    /// How many keys are held, expired ones that have not been swept yet included.
    pub fn tracked_keys(&self) -> usize {
        self.lock().0.logs.len()
    }

    fn digest(&self, key: &str) -> Digest {
        self.seeds.each_ref().map(|seed| seed.hash_one(key))
    }

    /// The clock is read under the lock, so that stamps are recorded in the order of time.
    fn lock(&self) -> (MutexGuard<'_, Table>, Moment) {
        let table = self.table.lock().unwrap_or_else(PoisonError::into_inner);
        (table, self.clock.now())
    }
}

impl Table {
    fn make_room(&mut self, new_keys: usize, now: Moment) -> Result<(), TooManyKeys> {
        if new_keys == 0 {
            return Ok(());
        }
        self.sweep(SWEEP_STEP * new_keys, now);
        if self.logs.len() >= LEAP_FROM {
            self.logs.reserve(self.max_keys.min(LEAP_TO).saturating_sub(self.logs.len()));
        }
        if self.logs.len() + new_keys > self.max_keys {
            self.sweep(SWEEP_WHEN_FULL, now);
        }
        if self.logs.len() + new_keys > self.max_keys { Err(TooManyKeys(self.max_keys)) } else { Ok(()) }
    }

    fn sweep(&mut self, steps: usize, now: Moment) {
        for _ in 0..steps.min(self.logs.len()) {
            self.sweep_cursor %= self.logs.len();
            if self.logs[self.sweep_cursor].expires_at() <= now {
                self.logs.swap_remove_index(self.sweep_cursor);
            } else {
                self.sweep_cursor += 1;
            }
        }
    }

    fn log_mut(&mut self, digest: Digest, now: Moment) -> Result<&mut Log, TooManyKeys> {
        self.make_room(usize::from(!self.logs.contains_key(&digest)), now)?;
        Ok(self.logs.entry(digest).or_default())
    }
}

impl Store for MemoryStore {
    type Error = TooManyKeys;

    async fn acquire(&self, claims: &[Claim<'_>], ageing: Ageing) -> Result<Decision, TooManyKeys> {
        let digests: Vec<Digest> = claims.iter().map(|claim| self.digest(claim.key)).collect();
        let (mut table, now) = self.lock();
        let empty = Log::default();
        let mut new_keys = 0;
        let refusals = claims.iter().zip(&digests).filter_map(|(claim, digest)| {
            let log = table.logs.get(digest);
            new_keys += usize::from(log.is_none());
            log.unwrap_or(&empty).refusal(claim.windows, now)
        });
        if let Some(refusal) = refusals.reduce(Refusal::and) {
            return Ok(Decision::Refused(refusal));
        }
        table.make_room(new_keys, now)?;
        let stamp = ageing.stamp(now);
        let remaining = claims
            .iter()
            .zip(digests)
            .map(|(claim, digest)| table.logs.entry(digest).or_default().record(claim.windows, stamp, now))
            .fold(u32::MAX, u32::min);
        Ok(Decision::Granted(Permit { stamp, remaining }))
    }

    async fn settle(&self, claims: &[Claim<'_>], permit: Permit) -> Result<(), TooManyKeys> {
        let (mut table, now) = self.lock();
        for claim in claims {
            table.log_mut(self.digest(claim.key), now)?.settle(claim.windows, permit.stamp, now);
        }
        Ok(())
    }

    async fn refund(&self, claims: &[Claim<'_>], permit: Permit) -> Result<(), TooManyKeys> {
        let (mut table, _) = self.lock();
        for claim in claims {
            if let Some(log) = table.logs.get_mut(&self.digest(claim.key)) {
                log.remove(permit.stamp);
            }
        }
        Ok(())
    }

    async fn pause(&self, key: &str, duration: Duration) -> Result<(), TooManyKeys> {
        let (mut table, now) = self.lock();
        table.log_mut(self.digest(key), now)?.pause(now + duration);
        Ok(())
    }

    async fn usage(&self, claim: Claim<'_>) -> Result<Usage, TooManyKeys> {
        let (table, now) = self.lock();
        Ok(table.logs.get(&self.digest(claim.key)).unwrap_or(&Log::default()).usage(claim.windows, now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ManualClock, Window, suite};

    #[tokio::test]
    async fn passes_the_suite() {
        suite::run(async |clock| MemoryStore::with_clock(100, clock)).await;
    }

    #[tokio::test]
    async fn a_full_table_refuses_new_keys_and_reuses_expired_ones() {
        let clock = ManualClock::default();
        let store = MemoryStore::with_clock(50, clock.clone());
        let windows = [Window::per_minute(2)];
        let take =
            async |key: String| store.acquire(&[Claim { key: &key, windows: &windows }], Ageing::FromAdmission).await;

        for round in 0..3 {
            for n in 0..50 {
                assert!(matches!(take(format!("{round}:{n}")).await, Ok(Decision::Granted(_))));
            }
            assert_eq!(take("one more".into()).await, Err(TooManyKeys(50)));
            assert!(matches!(take(format!("{round}:0")).await, Ok(Decision::Granted(Permit { remaining: 0, .. }))));
            clock.advance(Duration::from_secs(60));
        }
    }
}
