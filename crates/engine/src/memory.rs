//! One bound for the whole process on the memory that packing, uploading and reading results take.

use tokio::sync::{Semaphore, SemaphorePermit};

const BUDGET_BYTES: usize = 80_000_000;
/// Work up to this size never waits behind large work. The cap on leases bounds it.
const SMALL_BYTES: usize = 500_000;

pub(crate) struct MemoryBudget(Semaphore);

impl Default for MemoryBudget {
    fn default() -> Self {
        Self(Semaphore::new(BUDGET_BYTES))
    }
}

impl MemoryBudget {
    /// Waits until there is room. A caller holds one reservation at a time, and none while it waits for quota.
    pub(crate) async fn reserve(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        if bytes <= SMALL_BYTES { None } else { self.0.acquire_many(bytes.min(BUDGET_BYTES) as u32).await.ok() }
    }
}
