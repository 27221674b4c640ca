//! Finding the contexts that have work, and taking as many of them as this process can work.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use sluza_domain::ContextId;
use sluza_limiter::Moment;
use sluza_store::{ContextWork, StoreError};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::client::{ContextClient, MAX_FORMER};
use crate::node::Node;
use crate::process::{Process, lock};
use crate::settings::ContextOptions;
use crate::{Context, Credential};

/// Enough to use the address's whole limit. More would only make each of them slower, and leave none to other nodes.
const MAX_ACTIVE: usize = 32;
/// With those that only wait. Each costs a write every few seconds.
const MAX_LEASES: usize = 256;
/// A delay in proportion keeps a long list of contexts from being read all the time.
pub(crate) const DELAY_PER_LISTED_ROW: Duration = Duration::from_micros(50);
/// This many database errors within a minute count as a lasting failure.
const PERSISTENT_ERROR_COUNT: usize = 5;
const PERSISTENT_ERROR_WINDOW: Duration = Duration::from_secs(60);

struct Held {
    client: Arc<ContextClient>,
    /// The revision that it was last told of.
    revision: i64,
}

pub(crate) struct Worker {
    pub(crate) process: Arc<Process>,
    pub(crate) node: Node,
    clients: Mutex<BTreeMap<ContextId, Arc<ContextClient>>>,
    /// Only for the contexts that have other options than the default ones.
    options: Mutex<BTreeMap<ContextId, ContextOptions>>,
    /// The contexts that have been set since sync last gave them cursors.
    pub(crate) without_cursors: Mutex<BTreeSet<ContextId>>,
    wake: Notify,
    store_errors: Mutex<VecDeque<(Moment, StoreError)>>,
}

impl Worker {
    pub(crate) fn new(process: Arc<Process>) -> Self {
        Self {
            process,
            node: Node::default(),
            clients: Mutex::default(),
            options: Mutex::default(),
            without_cursors: Mutex::default(),
            wake: Notify::new(),
            store_errors: Mutex::default(),
        }
    }

    /// A context whose credential is unchanged keeps its login and its work. The others finish their
    /// calls in flight and give their leases up, and their successors keep the old credential for its sessions.
    pub(crate) fn set_contexts(&self, contexts: Vec<Context>) {
        let mut clients = lock(&self.clients);
        let mut old = std::mem::take(&mut *clients);
        for context in contexts {
            let id = ContextId::from(&context.id);
            clients.insert(id.clone(), self.successor(old.remove(&id), context));
        }
        old.values().for_each(|client| client.stopping.cancel());
        lock(&self.without_cursors).extend(clients.keys().cloned());
    }

    /// The same for one context. `None` lets it go.
    pub(crate) fn set_context(&self, id: &ContextId, context: Option<Context>) {
        let mut clients = lock(&self.clients);
        let old = clients.remove(id);
        match context {
            Some(context) => drop(clients.insert(id.clone(), self.successor(old, context))),
            None => old.iter().for_each(|client| client.stopping.cancel()),
        }
        lock(&self.without_cursors).insert(id.clone());
    }

    fn successor(&self, old: Option<Arc<ContextClient>>, mut context: Context) -> Arc<ContextClient> {
        if let Some(old) = old {
            if old.context.credential == context.credential {
                return old;
            }
            context.former.extend([&old.context.credential].into_iter().chain(&old.context.former).cloned());
            old.stopping.cancel();
        }
        context.former = distinct_usable(std::mem::take(&mut context.former), &context.credential);
        Arc::new(ContextClient::new(self.process.clone(), context))
    }

    pub(crate) fn set_options(&self, id: &ContextId, options: ContextOptions) {
        let mut all = lock(&self.options);
        if options == ContextOptions::default() {
            all.remove(id)
        } else {
            all.insert(id.clone(), options)
        };
    }

    pub(crate) fn options(&self, id: &ContextId) -> ContextOptions {
        lock(&self.options).get(id).copied().unwrap_or_default()
    }

    pub(crate) fn client(&self, context: &ContextId) -> Option<Arc<ContextClient>> {
        lock(&self.clients).get(context).cloned()
    }

    /// Apart from those of removed contexts, which only finish their work.
    pub(crate) fn clients(&self) -> Vec<Arc<ContextClient>> {
        let mut clients: Vec<Arc<ContextClient>> = lock(&self.clients).values().cloned().collect();
        clients.retain(|client| !self.options(client.context_id()).is_removed);
        clients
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
        tokio::select! {
            biased;
            () = self.report_regularly() => {}
            () = self.take_leases() => {}
        }
        self.report_leaving().await;
    }

    async fn take_leases(&self) {
        let Process { store, stopping, pauses, meter, crowded, .. } = &*self.process;
        let mut working = FuturesUnordered::new();
        let mut held: BTreeMap<ContextId, Held> = BTreeMap::new();
        let mut left_since = BTreeMap::new();
        while !stopping.is_cancelled() {
            let found = store.contexts_with_work().await.inspect_err(|error| self.note(error)).unwrap_or_default();
            let delay =
                if found.len() > MAX_ACTIVE { DELAY_PER_LISTED_ROW * found.len() as u32 } else { Duration::ZERO };
            let (mut waiting, unable): (VecDeque<Held>, VecDeque<Held>) =
                self.unclaimed(found, &mut held).into_iter().partition(|free| free.client.may_log_in());
            waiting.extend(self.left_by_all(unable, &mut left_since).await);

            let next_check = async {
                // A pause that could not be stored must reach the others even if this worker falls idle.
                pauses.save(store).await.unwrap_or_else(|error| self.note(&error));
                meter.save_if_due(store).await;
                if !delay.is_zero() {
                    sleep(delay).await;
                }
                timeout(self.process.tick(), stopping.run_until_cancelled(self.wake.notified())).await
            };
            let mut next_check = std::pin::pin!(next_check);
            loop {
                let active = held.values().filter(|one| one.client.waits.is_empty()).count();
                let room = MAX_ACTIVE.saturating_sub(active).min(MAX_LEASES - held.len()).min(waiting.len());
                for next in waiting.drain(..room) {
                    working.push(self.work(next.client.clone()));
                    held.insert(next.client.context_id().clone(), next);
                }
                tokio::select! {
                    biased;
                    Some(client) = working.next() => drop(held.remove(client.context_id())),
                    _ = &mut next_check => break,
                }
            }
            self.node.set_full(!waiting.is_empty());
            if !waiting.is_empty() && held.len() == MAX_LEASES {
                crowded.notify_waiters();
            }
        }
        working.count().await;
    }

    /// Tells the held contexts of their new work, and returns the free ones that this process knows.
    fn unclaimed(&self, found: Vec<ContextWork>, held: &mut BTreeMap<ContextId, Held>) -> Vec<Held> {
        let mut free = Vec::new();
        for ContextWork { context, revision, is_free } in found {
            match held.get_mut(&context) {
                Some(own) if own.revision != revision => {
                    own.revision = revision;
                    own.client.new_work.notify_one();
                }
                None if is_free => free.extend(self.client(&context).map(|client| Held { client, revision })),
                _ => {}
            }
        }
        free
    }

    /// Of the contexts that this process cannot log in to, those that no other process is going to take.
    async fn left_by_all(&self, unable: VecDeque<Held>, left_since: &mut BTreeMap<ContextId, Moment>) -> Vec<Held> {
        let Process { store, node_id, .. } = &*self.process;
        let seen_before = std::mem::take(left_since);
        if unable.is_empty() {
            return Vec::new();
        }
        let others = match store.other_nodes(node_id).await {
            Ok(others) if !others.are_busy => others,
            _ => return Vec::new(),
        };
        let grace = if others.exist { self.process.report_interval() } else { Duration::ZERO };
        let is_left = |free: &Held| {
            let context = free.client.context_id();
            let since = seen_before.get(context).copied().unwrap_or(store.now());
            left_since.insert(context.clone(), since);
            store.now().since(since) >= grace
        };
        unable.into_iter().filter(is_left).collect()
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
