//! Making room for a new connection when all are taken, at the cost of the caller who has the most.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use tokio_util::sync::CancellationToken;

use crate::Progress;

static OWNERS: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// What a handler may say about its connection.
pub struct Connection {
    pub(crate) progress: Arc<Progress>,
    pub(crate) evicted: CancellationToken,
    /// A hash of the owner's name. Connections that nobody has named share 0.
    owner: AtomicU64,
    protections: AtomicUsize,
}

/// The connection is not closed for another while this lives.
pub struct Protection(Arc<Connection>);

impl Connection {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            progress: Progress::start(),
            evicted: CancellationToken::new(),
            owner: 0.into(),
            protections: 0.into(),
        })
    }

    pub fn set_owner(&self, name: &str) {
        self.owner.store(OWNERS.hash_one(name), Ordering::Relaxed);
    }

    /// For a call that is not safe to repeat.
    pub fn protect(self: &Arc<Self>) -> Protection {
        self.protections.fetch_add(1, Ordering::Relaxed);
        Protection(self.clone())
    }
}

impl Drop for Protection {
    fn drop(&mut self) {
        self.0.protections.fetch_sub(1, Ordering::Relaxed);
    }
}

/// A server's open connections.
#[derive(Default)]
pub(crate) struct OpenConnections(Mutex<Vec<Weak<Connection>>>);

impl OpenConnections {
    pub(crate) fn add(&self, connection: &Arc<Connection>) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if all.len() == all.capacity() {
            all.retain(|other| other.strong_count() > 0);
            let open = all.len();
            all.reserve(open);
        }
        all.push(Arc::downgrade(connection));
    }

    /// Closes the longest idle connection of the owner who has the most.
    pub(crate) fn evict_one(&self) {
        let mut by_owner: BTreeMap<u64, Vec<Arc<Connection>>> = BTreeMap::new();
        for open in self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade) {
            if open.protections.load(Ordering::Relaxed) == 0 && !open.evicted.is_cancelled() {
                by_owner.entry(open.owner.load(Ordering::Relaxed)).or_default().push(open);
            }
        }
        let most = by_owner.into_values().max_by_key(Vec::len).unwrap_or_default();
        most.iter().max_by_key(|open| open.progress.idle_for()).inspect(|idle| idle.evicted.cancel());
    }
}
