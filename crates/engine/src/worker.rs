//! Finding contexts that have work, and holding each one's lease while it is worked.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use sluza_domain::ContextId;
use sluza_limiter::Moment;
use sluza_store::{Lease, StoreError};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::client::{ContextClient, Halt, MAX_FORMER};
use crate::filing::Filing;
use crate::process::{Process, lock};
use crate::{Context, Credential};

const HEARTBEAT: Duration = Duration::from_secs(3);
/// This many database errors within a minute count as a lasting failure.
const PERSISTENT_ERROR_COUNT: usize = 5;
const PERSISTENT_ERROR_WINDOW: Duration = Duration::from_secs(60);

pub(crate) struct Worker {
    process: Arc<Process>,
    clients: Mutex<BTreeMap<ContextId, Arc<ContextClient>>>,
    /// How often the contexts have been set.
    generation: AtomicU64,
    wake: Notify,
    store_errors: Mutex<VecDeque<(Moment, StoreError)>>,
}

impl Worker {
    pub(crate) fn new(process: Arc<Process>) -> Self {
        Self {
            process,
            clients: Mutex::default(),
            generation: AtomicU64::new(0),
            wake: Notify::new(),
            store_errors: Mutex::default(),
        }
    }

    /// A context whose credential is unchanged keeps its login and its work. The others finish their
    /// calls in flight and give their leases up, and their successors keep the old credential for its sessions.
    pub(crate) fn set_contexts(&self, contexts: Vec<Context>) {
        let mut clients = lock(&self.clients);
        let mut old = std::mem::take(&mut *clients);
        for mut context in contexts {
            let id = ContextId::from(&context.id);
            if let Some(replaced) = old.get(&id) {
                context
                    .former
                    .extend([&replaced.context.credential].into_iter().chain(&replaced.context.former).cloned());
            }
            context.former = distinct_usable(std::mem::take(&mut context.former), &context.credential);
            let is_kept = old.get(&id).is_some_and(|client| client.context.credential == context.credential);
            let kept = is_kept.then(|| old.remove(&id)).flatten();
            clients.insert(id, kept.unwrap_or_else(|| Arc::new(ContextClient::new(self.process.clone(), context))));
        }
        old.values().for_each(|client| client.stopping.cancel());
        self.generation.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn generation(&self) -> u64 {
        self.generation.load(Ordering::Relaxed)
    }

    pub(crate) fn client(&self, context: &ContextId) -> Option<Arc<ContextClient>> {
        lock(&self.clients).get(context).cloned()
    }

    pub(crate) fn clients(&self) -> Vec<Arc<ContextClient>> {
        lock(&self.clients).values().cloned().collect()
    }

    pub(crate) fn wake(&self) {
        self.wake.notify_one();
    }

    pub(crate) fn persistent_store_error(&self) -> Option<StoreError> {
        let errors = lock(&self.store_errors);
        let is_recent = self.process.store.now().since(errors.front()?.0) < PERSISTENT_ERROR_WINDOW;
        errors.back().filter(|_| is_recent && errors.len() == PERSISTENT_ERROR_COUNT).map(|(_, error)| error.clone())
    }

    pub(crate) async fn run(&self) {
        let Process { store, stopping, pauses, meter, .. } = &*self.process;
        let mut working = FuturesUnordered::new();
        // The contexts in `working`, each with the revision that it was last told of.
        let mut revisions: BTreeMap<ContextId, i64> = BTreeMap::new();
        while !stopping.is_cancelled() {
            let found = store.contexts_with_work().await.inspect_err(|error| self.note(error));
            for work in found.unwrap_or_default() {
                let Some(client) = self.client(&work.context) else { continue };
                match revisions.get_mut(&work.context) {
                    Some(told) if *told != work.revision => {
                        *told = work.revision;
                        client.new_work.notify_one();
                    }
                    None if work.is_free => {
                        revisions.insert(work.context, work.revision);
                        working.push(self.work(client));
                    }
                    _ => {}
                }
            }
            let next_check = async {
                // A pause that could not be stored must reach the others even if this worker falls idle.
                pauses.save(store).await.unwrap_or_else(|error| self.note(&error));
                meter.save_if_due(store).await;
                timeout(self.process.tick(), stopping.run_until_cancelled(self.wake.notified())).await
            };
            let mut next_check = std::pin::pin!(next_check);
            loop {
                tokio::select! {
                    biased;
                    Some(client) = working.next() => drop(revisions.remove(client.context_id())),
                    _ = &mut next_check => break,
                }
            }
        }
        working.count().await;
    }

    /// Works one context until it is idle or must be let go.
    async fn work(&self, client: Arc<ContextClient>) -> Arc<ContextClient> {
        if let Err(error) = self.work_under_lease(&client).await {
            self.note(&error);
        }
        client
    }

    async fn work_under_lease(&self, client: &ContextClient) -> Result<(), StoreError> {
        let store = &self.process.store;
        let Some(lease) = store.claim(client.context_id()).await? else { return Ok(()) };
        let filing = Filing { client, store, lease: &lease };
        // A failed write ends the lease like a crash would, so there is one way to recover, not two.
        let ended = tokio::select! {
            biased;
            error = self.keep(&lease, client) => Err(error.into()),
            error = client.issue_while_down(&lease) => Err(error.into()),
            ended = filing.run() => ended,
        };
        // A job that was dropped here may have just read a 429.
        self.process.pauses.save(store).await?;
        let released = store.release(&lease, ended.as_ref().ok().copied()).await;
        match ended {
            Ok(_) => released.map(|()| self.wake()),
            Err(Halt::Stopping) => released,
            Err(Halt::Store(error)) => Err(error),
        }
    }

    /// Renews the lease until that fails.
    async fn keep(&self, lease: &Lease, client: &ContextClient) -> StoreError {
        loop {
            if timeout(HEARTBEAT, client.waits.changed.notified()).await.is_ok() {
                // Waits change in bursts; one write shows where they ended up.
                sleep(Duration::from_millis(250)).await;
            }
            if let Err(error) = self.process.store.heartbeat(lease, client.waits.most_important()).await {
                return error;
            }
        }
    }

    pub(crate) fn note(&self, error: &StoreError) {
        let (mut errors, now) = (lock(&self.store_errors), self.process.store.now());
        // An outage is logged once, not five times a second.
        if !errors.iter().any(|(at, earlier)| earlier == error && now.since(*at) < PERSISTENT_ERROR_WINDOW) {
            tracing::warn!(%error, "work stopped, and resumes from what is stored");
        }
        if *error != StoreError::LeaseLost {
            errors.push_back((now, error.clone()));
            if errors.len() > PERSISTENT_ERROR_COUNT {
                errors.pop_front();
            }
        }
    }
}

/// The latest of the former credentials that can still be of use.
fn distinct_usable(former: Vec<Credential>, current: &Credential) -> Vec<Credential> {
    let mut kept: Vec<Credential> = Vec::new();
    for credential in former {
        let is_usable = !matches!(credential, Credential::Unusable(_)) && credential != *current;
        if is_usable && kept.len() < MAX_FORMER && !kept.contains(&credential) {
            kept.push(credential);
        }
    }
    kept
}
