//! Holding calls until they have a permit: a queue for each key, first come, first served.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use sluza_limiter::{Ageing, Claim, Decision, Permit, Store as _, Window};
use sluza_store::{Store, StoreError};
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep, timeout_at};

use crate::upstream;

/// Room can also come early, when another call's permit is given back.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

type PermitQueue = tokio::sync::Mutex<()>;

#[derive(Default)]
pub(crate) struct PermitQueues(Mutex<HashMap<String, Weak<PermitQueue>>>);

/// The head of a queue. The calls behind it wait until it is dropped.
pub(crate) struct Turn {
    _queue: OwnedMutexGuard<()>,
    deadline: Instant,
}

pub(crate) enum Stop {
    /// The wait would pass the bound. A permit can be had after this long.
    Later(Duration),
    Store(StoreError),
}

impl From<StoreError> for Stop {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

/// The least time until a call has room, if `ahead` others go first.
async fn wait_behind(store: &Store, claim: Claim<'_>, ahead: u32) -> Result<Duration, StoreError> {
    // Each whole limit's worth of calls ahead costs a period. The rest need room beside this one.
    let mut by_periods: BTreeMap<Duration, Vec<Window>> = BTreeMap::new();
    for Window { limit, period } in claim.windows.iter().copied() {
        let (periods, rest) = (ahead / limit.max(1), ahead % limit.max(1));
        by_periods.entry(period * periods).or_default().push(Window { limit: limit - rest, period });
    }
    let mut wait = Duration::ZERO;
    for (periods, windows) in by_periods {
        wait = wait.max(periods + store.usage(Claim { key: claim.key, windows: &windows }).await?.retry_after);
    }
    Ok(wait)
}

impl PermitQueues {
    /// Joins the key's queue, unless it is too long. Each caller holds the queue alive, and so is counted.
    fn join(&self, key: &str) -> (Arc<PermitQueue>, u32) {
        let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(queue) = queues.get(key).and_then(Weak::upgrade) {
            let ahead = Arc::strong_count(&queue) as u32 - 1;
            return (queue, ahead);
        }
        queues.retain(|_, queue| queue.strong_count() > 0);
        let queue = Arc::default();
        queues.insert(key.to_owned(), Arc::downgrade(&queue));
        (queue, 0)
    }

    /// Waits for the head of the claim's queue. A call that is dropped meanwhile simply leaves it.
    pub(crate) async fn turn(&self, store: &Store, claim: Claim<'_>, deadline: Instant) -> Result<Turn, Stop> {
        let (queue, ahead) = self.join(claim.key);
        let mut reaching = std::pin::pin!(timeout_at(deadline, queue.lock_owned()));
        let estimate = async { if ahead == 0 { Ok(Duration::ZERO) } else { wait_behind(store, claim, ahead).await } };
        // The place in the queue is taken before the estimate is, or a slow read would lose it.
        let reached = tokio::select! {
            biased;
            reached = &mut reaching => reached,
            wait = estimate => match wait? {
                wait if Instant::now() + wait > deadline => return Err(Stop::Later(wait)),
                _ => reaching.await,
            },
        };
        match reached {
            Ok(queue) => Ok(Turn { _queue: queue, deadline }),
            Err(_) => Err(Stop::Later(wait_behind(store, claim, self.join(claim.key).1).await?)),
        }
    }
}

impl Turn {
    pub(crate) async fn permit(&self, store: &Store, claims: &[Claim<'_>]) -> Result<Permit, Stop> {
        loop {
            match store.acquire(claims, Ageing::FromReply { timeout: upstream::TIMEOUT }).await? {
                Decision::Granted(permit) => return Ok(permit),
                Decision::Refused(refusal) if Instant::now() + refusal.retry_after > self.deadline => {
                    return Err(Stop::Later(refusal.retry_after));
                }
                Decision::Refused(refusal) => sleep(refusal.retry_after.min(LONGEST_SLEEP)).await,
            }
        }
    }
}
