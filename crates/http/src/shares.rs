//! Sharing a server's memory and slots among its callers, so that none of them can use them all.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A caller may hold two thirds of the bytes that the others leave free.
pub struct ByteBudget(Arc<Mutex<HeldBytes>>);

struct HeldBytes {
    free: usize,
    by_owner: HashMap<String, usize>,
}

/// What one request holds. Dropping it gives that back.
pub struct ByteShare {
    budget: Arc<Mutex<HeldBytes>>,
    owner: String,
    bytes: usize,
}

impl ByteBudget {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(HeldBytes { free: bytes, by_owner: HashMap::new() })))
    }

    pub fn share_of(&self, owner: &str) -> ByteShare {
        ByteShare { budget: self.0.clone(), owner: owner.to_owned(), bytes: 0 }
    }
}

impl ByteShare {
    /// Says whether there was room.
    pub(crate) fn grow(&mut self, more: usize) -> bool {
        let mut held = lock(&self.budget);
        let own = held.by_owner.get(&self.owner).copied().unwrap_or(0);
        let has_room = own + more <= (held.free + own) / 3 * 2;
        if has_room && more > 0 {
            held.free -= more;
            held.by_owner.insert(self.owner.clone(), own + more);
            self.bytes += more;
        }
        has_room
    }
}

impl Drop for ByteShare {
    fn drop(&mut self) {
        let mut held = lock(&self.budget);
        held.free += self.bytes;
        if let Some(own) = held.by_owner.remove(&self.owner).filter(|own| *own > self.bytes) {
            held.by_owner.insert(std::mem::take(&mut self.owner), own - self.bytes);
        }
    }
}

/// A caller waits for one of its own slots first, so the shared ones go to the callers in turn.
pub struct Slots {
    for_each_owner: usize,
    own: Mutex<HashMap<String, Weak<Semaphore>>>,
    shared: Semaphore,
}

impl Slots {
    pub fn new(for_each_owner: usize, in_all: usize) -> Self {
        Self { for_each_owner, own: Mutex::default(), shared: Semaphore::new(in_all) }
    }

    /// The slot is held until the result is dropped.
    pub async fn acquire(&self, owner: &str) -> (OwnedSemaphorePermit, SemaphorePermit<'_>) {
        let own = {
            let mut all = lock(&self.own);
            all.get(owner).and_then(Weak::upgrade).unwrap_or_else(|| {
                let own = Arc::new(Semaphore::new(self.for_each_owner));
                all.retain(|_, other| other.strong_count() > 0);
                all.insert(owner.to_owned(), Arc::downgrade(&own));
                own
            })
        };
        let own = own.acquire_owned().await.expect("it is never closed");
        (own, self.shared.acquire().await.expect("it is never closed"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_greedy_caller_leaves_room_and_gets_its_bytes_back() {
        let budget = ByteBudget::new(900);
        let [mut first, mut second, mut other] = ["a", "a", "b"].map(|owner| budget.share_of(owner));
        assert!(first.grow(500) && second.grow(100) && !second.grow(1));
        assert!(other.grow(200) && !other.grow(1));
        drop((first, other));
        assert!(second.grow(500) && !second.grow(1));
        drop(second);
        assert!(lock(&budget.0).by_owner.is_empty());
    }
}
