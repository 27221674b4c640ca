//! Calls in flight for each (identity, customer).
//!
//! A call holds one of its customer's places until the backend's 403 gives it back. Without this
//! cap, another caller could hold all of them with slow calls that never count.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

type Pair = (Arc<str>, Arc<str>);

#[derive(Default)]
pub(crate) struct InFlight(Mutex<HashMap<Pair, u32>>);

/// Counts as one call until it is dropped.
pub(crate) struct Flight<'a>(&'a InFlight, Pair);

impl InFlight {
    fn counts(&self) -> MutexGuard<'_, HashMap<Pair, u32>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if the pair has `most` calls in flight already.
    pub(crate) fn enter(&self, pair: Pair, most: u32) -> Option<Flight<'_>> {
        let mut counts = self.counts();
        let count = counts.entry(pair.clone()).or_default();
        (*count < most).then(|| {
            *count += 1;
            Flight(self, pair)
        })
    }
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.0.counts().entry(self.1.clone()) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
