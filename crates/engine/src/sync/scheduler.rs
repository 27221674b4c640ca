//! Choosing which contexts to sync next. Each is taken as far as it can go before another one starts.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use sluza_domain::ContextId;
use sluza_domain::sync::{DueCursor, FIRST_DAY, Role, SyncPlan};
use sluza_invoice::warsaw_midnight;
use sluza_limiter::Moment;
use sluza_store::StoreError;
use tokio::time::sleep;

use super::{HEARTBEAT, claim_and_step};
use crate::Engine;
use crate::client::ContextClient;
use crate::process::lock;
use crate::worker::DELAY_PER_LISTED_ROW;

/// Enough to use the address's whole limit while some of them wait for a login or an export.
const CONTEXTS_AT_ONCE: usize = 48;
const STEPS_IN_A_TURN: usize = 40;
/// A cursor that is due again within this time keeps its turn.
const SHORT_WAIT: Duration = Duration::from_secs(1);
/// A process that cannot log in takes a cursor only when it is overdue by this much, if there are other processes.
const LEFT_TO_OTHERS_FOR: Duration = Duration::from_secs(15 * 60);
const BEHIND_SCHEDULE_AFTER: Duration = Duration::from_secs(5 * 60);
const WARNING_INTERVAL: Duration = Duration::from_secs(3600);

/// One context's regular roles, or its nightly ones.
struct Turn {
    client: Arc<ContextClient>,
    roles: Vec<Role>,
}

impl Engine {
    /// Gives each of the plan's contexts and roles a cursor.
    pub async fn prepare_sync(&self, plan: &SyncPlan) -> Result<(), StoreError> {
        self.add_cursors(plan, self.worker.clients().iter().map(|client| client.context_id())).await
    }

    /// Whether this process syncs the context in this role under the plan.
    pub fn syncs(&self, plan: &SyncPlan, context: &ContextId, role: Role) -> bool {
        let options = self.worker.options(context);
        let is_wanted = !options.is_removed && (options.sync.scheduled || plan.context.is_some());
        is_wanted && plan.covers(context, role) && self.has_context(context)
    }

    async fn add_cursors(&self, plan: &SyncPlan, contexts: impl Iterator<Item = &ContextId>) -> Result<(), StoreError> {
        let mut by_start: BTreeMap<Option<jiff::Timestamp>, Vec<(ContextId, Role)>> = BTreeMap::new();
        for context in contexts {
            let own = self.worker.options(context).sync.since.map(warsaw_midnight);
            let since =
                if plan.context.is_some() { own.into_iter().chain(plan.since).min() } else { own.or(plan.since) };
            let roles = plan.roles.iter().chain(&plan.nightly_roles).filter(|role| self.syncs(plan, context, **role));
            roles.for_each(|role| by_start.entry(since).or_default().push((context.clone(), *role)));
        }
        let earliest = warsaw_midnight(FIRST_DAY);
        for (since, wanted) in by_start {
            self.store().add_cursors(wanted, since.unwrap_or(earliest), since.is_some()).await?;
        }
        Ok(())
    }

    /// Works the plan's cursors until [`Engine::stop`]. Dropping the future instead is safe too.
    pub async fn keep_in_sync(&self, plan: &SyncPlan) {
        let process = &self.process;
        let mut warned_at = None;
        let mut turns = FuturesUnordered::new();
        let mut busy = BTreeSet::<ContextId>::new();
        while !process.stopping.is_cancelled() {
            let new = std::mem::take(&mut *lock(&self.worker.without_cursors));
            if self.add_cursors(plan, new.iter()).await.is_err() {
                lock(&self.worker.without_cursors).extend(new);
            }
            // The steps go on meanwhile, since their claims must be renewed.
            let mut listing = std::pin::pin!(self.next_turns(plan, &mut warned_at));
            let (mut waiting, listed) = loop {
                tokio::select! {
                    biased;
                    Some(context) = turns.next() => { busy.remove(&context); }
                    listed = &mut listing => {
                        break listed.inspect_err(|error| self.worker.note(error)).unwrap_or_default();
                    }
                }
            };
            let mut tick = std::pin::pin!(async {
                process.meter.save_if_due(&process.store).await;
                let delay = process.tick().max(DELAY_PER_LISTED_ROW * listed as u32);
                process.stopping.run_until_cancelled(sleep(delay)).await
            });
            loop {
                while turns.len() < CONTEXTS_AT_ONCE
                    && let Some(turn) = waiting.pop_front()
                {
                    // One role of a context at a time, so that two never count on the same permit.
                    if busy.insert(turn.client.context_id().clone()) {
                        turns.push(self.take_turn(turn, plan));
                    }
                }
                tokio::select! {
                    biased;
                    Some(context) = turns.next() => { busy.remove(&context); }
                    _ = &mut tick => break,
                }
            }
        }
        let _ = tokio::time::timeout(HEARTBEAT, turns.count()).await;
        process.meter.save(&process.store).await;
    }

    /// The turns that are due, in their order, and how many cursors were read to find them.
    async fn next_turns(
        &self,
        plan: &SyncPlan,
        warned_at: &mut Option<Moment>,
    ) -> Result<(VecDeque<Turn>, usize), StoreError> {
        let store = self.store();
        let mut due = store.due_cursors().await?;
        let (listed, now) = (due.len(), store.now());
        due.retain(|cursor| self.syncs(plan, &cursor.context, cursor.role));
        due.sort_by_key(|cursor| plan.rank(cursor));
        let has_others = !due.is_empty() && store.other_nodes(&self.process.node_id).await?.exist;

        let is_late =
            |cursor: &DueCursor| !plan.is_nightly(cursor.role) && now.since(cursor.due_at) > BEHIND_SCHEDULE_AFTER;
        let is_behind = due.len() > CONTEXTS_AT_ONCE && due.iter().any(is_late);
        if is_behind && warned_at.is_none_or(|at| now.since(at) > WARNING_INTERVAL) {
            *warned_at = Some(now);
            tracing::warn!(
                waiting = due.len(),
                "sync is behind its interval, and goes as fast as KSeF's limit for one address allows"
            );
        }

        let mut turns: VecDeque<Turn> = VecDeque::new();
        let mut places: BTreeMap<(ContextId, bool), usize> = BTreeMap::new();
        for DueCursor { context, role, due_at, .. } in due {
            let is_ours = |client: &Arc<ContextClient>| {
                client.may_log_in() || !has_others || now.since(due_at) > LEFT_TO_OTHERS_FOR
            };
            let Some(client) = self.worker.client(&context).filter(is_ours) else { continue };
            let place = *places.entry((context, plan.is_nightly(role))).or_insert_with(|| {
                turns.push_back(Turn { client, roles: Vec::new() });
                turns.len() - 1
            });
            turns[place].roles.push(role);
        }
        Ok((turns, listed))
    }

    async fn take_turn(&self, Turn { client, roles }: Turn, plan: &SyncPlan) -> ContextId {
        let store = self.store();
        *lock(&client.sync_began_at) = store.now();
        let mut due: BTreeSet<(Moment, Role)> = roles.into_iter().map(|role| (Moment::default(), role)).collect();
        for _ in 0..STEPS_IN_A_TURN {
            let Some((due_at, role)) = due.pop_first().filter(|(at, _)| at.since(store.now()) <= SHORT_WAIT) else {
                break;
            };
            if due_at > store.now() && client.sleep(due_at.since(store.now())).await.is_err() {
                break;
            }
            match claim_and_step(&client, role, plan).await {
                Ok(due_again) => due.extend(due_again.map(|at| (at, role))),
                Err(error) => self.worker.note(&error),
            }
        }
        client.context_id().clone()
    }
}
