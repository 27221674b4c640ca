//! What all contexts of one process share.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sluza_domain::{ContextId, Measure, Recovery, Timing};
use sluza_ksef::{Client, PublicKeys};
use sluza_store::Store;
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::client::{Breaker, Pauses, PermitQueue, Rev2};
use crate::memory::MemoryBudget;
use crate::meter::Meter;
use crate::{Execution, OfflineIssuer, Pacing};

const IMPORTS_AT_ONCE: usize = 2;

pub(crate) struct Process {
    pub(crate) store: Store,
    pub(crate) ksef: Client,
    pub(crate) pacing: Pacing,
    pub(crate) breaker: Breaker,
    pub(crate) rev2: Mutex<Rev2>,
    pub(crate) pauses: Pauses,
    pub(crate) meter: Meter,
    pub(crate) permit_queue: PermitQueue,
    pub(crate) memory: MemoryBudget,
    /// Woken while contexts wait for a lease that this process cannot take, because it holds too many.
    pub(crate) crowded: Notify,
    /// Tells this process from the others that share the store.
    pub(crate) node_id: String,
    /// Bounds the memory that packages take.
    pub(crate) import_slots: Semaphore,
    pub(crate) public_keys: tokio::sync::Mutex<Option<PublicKeys>>,
    /// By context.
    pub(crate) issuers: Mutex<BTreeMap<ContextId, OfflineIssuer>>,
    pub(crate) stopping: CancellationToken,
    execution: Execution,
    rng: Mutex<StdRng>,
    recovery_counts: Mutex<BTreeMap<Recovery, u64>>,
}

/// No lock in this crate guards an invariant that a panic could break halfway.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Process {
    pub(crate) fn new(store: Store, ksef: Client, pacing: Pacing, execution: Execution) -> Self {
        let mut rng = match execution {
            Execution::Real => StdRng::from_rng(&mut rand::rng()),
            Execution::Simulated { seed } => StdRng::seed_from_u64(seed),
        };
        Self {
            store,
            ksef,
            pacing,
            breaker: Breaker::default(),
            rev2: Mutex::default(),
            pauses: Pauses::default(),
            meter: Meter::default(),
            permit_queue: PermitQueue::default(),
            memory: MemoryBudget::default(),
            crowded: Notify::new(),
            node_id: format!("{:016x}", rng.random::<u64>()),
            import_slots: Semaphore::new(IMPORTS_AT_ONCE),
            public_keys: tokio::sync::Mutex::default(),
            issuers: Mutex::default(),
            stopping: CancellationToken::new(),
            execution,
            rng: Mutex::new(rng),
            recovery_counts: Mutex::default(),
        }
    }

    pub(crate) fn timing(&self) -> Timing {
        Timing { now: self.store.now(), jitter: lock(&self.rng).random() }
    }

    /// A UUIDv7: ids made together sort together, which keeps their index compact.
    pub(crate) fn new_id(&self) -> String {
        let millis = self.store.wall().as_millisecond().unsigned_abs();
        uuid::Builder::from_unix_timestamp_millis(millis, &lock(&self.rng).random()).into_uuid().to_string()
    }

    /// How often to look for work that other processes have added or left.
    pub(crate) fn tick(&self) -> Duration {
        match self.execution {
            Execution::Real => Duration::from_millis(200),
            Execution::Simulated { .. } => Duration::from_secs(1),
        }
    }

    /// How often a process tells the others that it is alive.
    pub(crate) fn report_interval(&self) -> Duration {
        15 * self.tick()
    }

    /// Runs work that would otherwise hold up heartbeats and other contexts.
    pub(crate) async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        match self.execution {
            Execution::Simulated { .. } => work(),
            Execution::Real => match tokio::task::spawn_blocking(work).await {
                Ok(value) => value,
                Err(error) => std::panic::resume_unwind(error.into_panic()),
            },
        }
    }

    pub(crate) fn count(&self, context: &ContextId, recovery: Recovery) {
        self.meter.add(Measure::Events, context, &[recovery.into()]);
        *lock(&self.recovery_counts).entry(recovery).or_default() += 1;
    }

    pub(crate) fn recovery_counts(&self) -> BTreeMap<Recovery, u64> {
        lock(&self.recovery_counts).clone()
    }
}
