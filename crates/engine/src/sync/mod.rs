//! Keeping the archive up to date: claiming the cursors that are due, and taking each one step further.
//!
//! It holds no context's lease and spends none of filing's quotas. Nothing is remembered between steps.

mod exports;
mod import;
mod queries;
mod repair;
mod shares;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use sluza_domain::ContextId;
use sluza_domain::sync::{Cursor, CursorPolicy, Import, Role, SyncPlan};
use sluza_invoice::warsaw_midnight;
use sluza_store::{Store, StoreError};
use tokio::time::sleep;

use crate::Engine;
use crate::client::{CallError, ContextClient, Halt};

const HEARTBEAT: Duration = Duration::from_secs(3);
/// With these two, a thousand contexts that come due together leave most of the address's limit to filing.
const STEPS_AT_ONCE: usize = 8;
const STEPS_FOR_EACH_TICK: usize = 2;

/// One step of one cursor.
struct SyncStep<'a> {
    client: &'a ContextClient,
    store: &'a Store,
    plan: &'a SyncPlan,
    cursor: Cursor,
    /// Stored together with the cursor.
    imports: Vec<Import>,
}

impl Engine {
    /// Gives each of the plan's contexts and roles a cursor.
    pub async fn prepare_sync(&self, plan: &SyncPlan) -> Result<(), StoreError> {
        let (clients, roles) = (self.worker.clients(), [&plan.roles[..], &plan.nightly_roles].concat());
        let all = clients.iter().flat_map(|client| roles.iter().map(|role| (client.context_id().clone(), *role)));
        // KSeF 2.0 holds nothing older.
        let since = plan.since.unwrap_or_else(|| warsaw_midnight(jiff::civil::date(2026, 2, 1)));
        let wanted = all.filter(|(context, role)| plan.covers(context, *role)).collect();
        self.store().add_cursors(wanted, since, plan.since.is_some()).await
    }

    /// Works the plan's cursors until [`Engine::stop`]. Dropping the future instead is safe too.
    pub async fn keep_in_sync(&self, plan: &SyncPlan) {
        let (process, mut prepared_for) = (&self.process, None);
        let (mut steps, mut busy) = (FuturesUnordered::new(), BTreeSet::<ContextId>::new());
        while !process.stopping.is_cancelled() {
            let generation = Some(self.worker.generation());
            if prepared_for != generation && self.prepare_sync(plan).await.is_ok() {
                prepared_for = generation;
            }
            let (due, mut started) = (process.store.due_cursors().await, 0);
            for (context, role) in due.inspect_err(|error| self.worker.note(error)).unwrap_or_default() {
                // One role of a context at a time, so that two never count on the same permit.
                let has_room = started < STEPS_FOR_EACH_TICK && steps.len() < STEPS_AT_ONCE && !busy.contains(&context);
                if let Some(client) = self.worker.client(&context).filter(|_| has_room && plan.covers(&context, role)) {
                    started += 1;
                    busy.insert(context.clone());
                    steps.push(claim_and_step(client, role, plan).map(|result| (context, result)));
                }
            }
            let mut tick = std::pin::pin!(async {
                process.meter.save_if_due(&process.store).await;
                process.stopping.run_until_cancelled(sleep(process.tick())).await
            });
            loop {
                tokio::select! {
                    biased;
                    Some((context, result)) = steps.next() => {
                        busy.remove(&context);
                        result.unwrap_or_else(|error| self.worker.note(&error));
                    }
                    _ = &mut tick => break,
                }
            }
        }
        let _ = tokio::time::timeout(HEARTBEAT, steps.count()).await;
        process.meter.save(&process.store).await;
    }
}

async fn claim_and_step(client: Arc<ContextClient>, role: Role, plan: &SyncPlan) -> Result<(), StoreError> {
    let store = &client.process.store;
    let Some(claimed) = store.claim_cursor(client.context_id(), role).await? else { return Ok(()) };
    let mut step = SyncStep { client: &client, store, plan, cursor: claimed.clone(), imports: Vec::new() };
    let heartbeats = async {
        loop {
            sleep(HEARTBEAT).await;
            if let Err(error) = store.renew_cursor(&claimed).await {
                return error;
            }
        }
    };
    let result = tokio::select! {
        biased;
        error = heartbeats => Err(error.into()),
        result = step.take() => result,
    };
    // A step that was dropped here may have just read a 429.
    client.process.pauses.save(store).await?;
    match result {
        Ok(()) | Err(CallError::Halt(Halt::Stopping)) => {}
        Err(CallError::Halt(Halt::Store(error))) => return Err(error),
        Err(CallError::Failed(failure)) => step.policy().fail(&failure),
    }
    if let Some(error) = step.cursor.error.as_ref().filter(|_| claimed.error.is_none()) {
        let (context, role) = (client.context_id(), <&str>::from(role));
        tracing::warn!(%context, role, reason_code = error.code.name(), "the archive cannot be updated");
    }
    store.save_cursor(step.cursor, step.imports).await
}

impl SyncStep<'_> {
    fn policy(&mut self) -> CursorPolicy<'_> {
        CursorPolicy {
            cursor: &mut self.cursor,
            plan: self.plan,
            timing: self.client.process.timing(),
            wall: self.store.wall(),
        }
    }

    async fn take(&mut self) -> Result<(), CallError> {
        self.advance_cycle().await?;
        if self.cursor.wanted_at.is_none() { self.repair().await } else { Ok(()) }
    }

    async fn advance_cycle(&mut self) -> Result<(), CallError> {
        self.policy().begin();
        if let Some(export) = self.cursor.export.clone() {
            return self.follow_export(export).await;
        }
        if self.rescan().await? {
            return Ok(());
        }
        self.start_export().await
    }
}
