//! Values that were read from the store a moment ago.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

/// Another node's change takes at most this long to take effect here.
const CACHE_TIME: Duration = Duration::from_secs(1);

/// It spares each request a read of the store. Nothing is evicted, so only keys that exist may be put in.
pub(crate) struct RecentReads<K, V>(Mutex<BTreeMap<K, (V, Instant)>>);

impl<K: Ord, V: Clone> RecentReads<K, V> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(crate) fn get(&self, key: &K) -> Option<V> {
        self.lock().get(key).filter(|(_, read_at)| read_at.elapsed() < CACHE_TIME).map(|(value, _)| value.clone())
    }

    /// `read_at` is when the read began, so a slow read does not make its value last longer.
    pub(crate) fn insert(&self, key: K, value: V, read_at: Instant) {
        self.lock().insert(key, (value, read_at));
    }

    /// Makes a change that this node has made take effect here at once.
    pub(crate) fn forget_all(&self) {
        self.lock().clear();
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<K, (V, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_value_lasts_for_a_second_from_the_start_of_its_read() {
        let (reads, read_at) = (RecentReads::new(), Instant::now());
        tokio::time::advance(Duration::from_millis(999)).await;
        reads.insert("slow", 1, read_at);
        reads.insert("quick", 2, Instant::now());
        assert_eq!(["slow", "quick", "other"].map(|key| reads.get(&key)), [Some(1), Some(2), None]);
        tokio::time::advance(Duration::from_millis(1)).await;
        assert_eq!(["slow", "quick"].map(|key| reads.get(&key)), [None, Some(2)]);
        reads.forget_all();
        assert_eq!(reads.get(&"quick"), None);
    }
}
