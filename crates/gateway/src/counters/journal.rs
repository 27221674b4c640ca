//! The calls that this node has admitted and that still count, so that they can be put back into Redis.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sluza_limiter::PermitName;
use tokio::time::Instant;

pub(super) struct Journal {
    /// By period, so that each queue expires from its front.
    queues: Mutex<BTreeMap<Duration, Queue>>,
    /// Of one period. Beyond that the oldest are forgotten.
    max_entries: usize,
}

#[derive(Default)]
struct Queue {
    entries: VecDeque<Entry>,
    /// Entries that were given back. Each name is forgotten with its entry.
    cancelled: HashSet<PermitName>,
}

struct Entry {
    key: Arc<str>,
    name: PermitName,
    at: Instant,
}

/// For each counter and its period, the calls with the times of their admission.
pub(super) type Admitted = HashMap<(Arc<str>, Duration), Vec<(PermitName, Instant)>>;

impl Queue {
    fn forget_while(&mut self, is_due: impl Fn(&VecDeque<Entry>) -> bool) {
        while is_due(&self.entries)
            && let Some(entry) = self.entries.pop_front()
        {
            self.cancelled.remove(&entry.name);
        }
        // A call may be given back after its entry has expired.
        if self.cancelled.len() > 2 * self.entries.len() {
            self.cancelled =
                self.entries.iter().map(|entry| entry.name).filter(|name| self.cancelled.contains(name)).collect();
        }
    }
}

impl Journal {
    pub(super) fn new(max_entries: usize) -> Self {
        Self { queues: Mutex::default(), max_entries }
    }

    fn queues(&self) -> MutexGuard<'_, BTreeMap<Duration, Queue>> {
        self.queues.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn add(&self, key: &Arc<str>, period: Duration, name: PermitName) {
        let mut queues = self.queues();
        let queue = queues.entry(period).or_default();
        queue.entries.push_back(Entry { key: key.clone(), name, at: Instant::now() });
        queue.forget_while(|entries| entries.len() > self.max_entries);
    }

    pub(super) fn cancel(&self, period: Duration, name: PermitName) {
        self.queues().entry(period).or_default().cancelled.insert(name);
    }

    pub(super) fn forget_expired(&self) {
        let now = Instant::now();
        for (period, queue) in self.queues().iter_mut() {
            queue.forget_while(|entries| entries.front().is_some_and(|oldest| oldest.at + *period <= now));
        }
    }

    pub(super) fn admitted_since(&self, start: Instant) -> Admitted {
        let mut found = Admitted::new();
        for (period, Queue { entries, cancelled }) in self.queues().iter() {
            let recent = entries.range(entries.partition_point(|entry| entry.at < start)..);
            for Entry { key, name, at } in recent.filter(|entry| !cancelled.contains(&entry.name)) {
                found.entry((key.clone(), *period)).or_default().push((*name, *at));
            }
        }
        found
    }
}
