//! Pauses after a 429, from the moment the reply arrives until the store has them.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use sluza_domain::Timing;
use sluza_limiter::{Moment, Store as _};
use sluza_store::{Store, StoreError};

use crate::CallQuotas;
use crate::process::lock;

const FIRST_GUESS: Duration = Duration::from_secs(5);
const LONGEST_GUESS: Duration = Duration::from_secs(15 * 60);

/// This process's own memory of pauses. It covers the time that a write takes, and a write that fails.
#[derive(Default)]
pub(crate) struct Pauses(Mutex<BTreeMap<String, Pause>>);

#[derive(Default)]
struct Pause {
    until: Moment,
    is_saved: bool,
    /// The last wait that had to be guessed, since there was no `Retry-After`.
    guess: Duration,
}

impl Pauses {
    /// Pauses the counters of a call that drew a 429.
    pub(crate) fn begin_for(&self, quotas: &CallQuotas, retry_after: Option<Duration>, timing: Timing) {
        for key in quotas.keys_to_pause() {
            self.begin(key, retry_after, timing);
        }
    }

    /// When the last of the pauses that hold a call up ends.
    pub(super) fn end_for(&self, quotas: &CallQuotas) -> Moment {
        quotas.keys_to_pause().map(|key| self.end_of(key)).max().unwrap_or_default()
    }

    /// Starts or extends a pause, and returns its length.
    fn begin(&self, key: &str, retry_after: Option<Duration>, timing: Timing) -> Duration {
        let mut pauses = lock(&self.0);
        let pause = pauses.entry(key.to_owned()).or_default();
        let is_repeat = timing.now.since(pause.until) < LONGEST_GUESS;
        pause.guess = match retry_after {
            None if is_repeat => (pause.guess * 2).clamp(FIRST_GUESS, LONGEST_GUESS),
            None => FIRST_GUESS,
            Some(_) => Duration::ZERO,
        };
        let jitter = Duration::from_secs_f64(0.1 + timing.jitter * 0.4);
        let length = retry_after.unwrap_or(pause.guess) + jitter;
        pause.until = pause.until.max(timing.now + length);
        pause.is_saved = false;
        tracing::warn!(key, seconds = length.as_secs(), "KSeF answered 429; every worker pauses this key");
        length
    }

    fn end_of(&self, key: &str) -> Moment {
        lock(&self.0).get(key).map(|pause| pause.until).unwrap_or_default()
    }

    /// Shares every pause that the store does not have yet.
    pub(crate) async fn save(&self, store: &Store) -> Result<(), StoreError> {
        let unsaved: Vec<(String, Moment)> = lock(&self.0)
            .iter()
            .filter(|(_, pause)| !pause.is_saved)
            .map(|(key, pause)| (key.clone(), pause.until))
            .collect();
        for (key, until) in unsaved {
            store.pause(&key, until.since(store.now())).await?;
            if let Some(pause) = lock(&self.0).get_mut(&key) {
                pause.is_saved = pause.until == until;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_retry_after_doubles_the_wait_and_jitter_only_adds() {
        let (pauses, timing) = (Pauses::default(), Timing { now: Moment(0), jitter: 0.0 });
        let lengths =
            [None, None, None, Some(Duration::from_secs(3037)), None].map(|after| pauses.begin("k", after, timing));
        assert_eq!(lengths.map(|length| length.as_millis()), [5_100, 10_100, 20_100, 3_037_100, 5_100]);
        assert_eq!(pauses.end_of("k"), Moment(3_037_100_000));
    }
}
