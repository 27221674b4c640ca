//! Keeping the archive up to date, one step of one cursor at a time.
//!
//! It holds no context's lease and spends none of filing's quotas. Nothing is remembered between steps.

use sluza_limiter::Moment;
use tokio::sync::SemaphorePermit;

mod exports;
mod import;
mod queries;
mod repair;
mod scheduler;
mod shares;

use std::time::Duration;

use sluza_domain::sync::{Cursor, CursorPolicy, Import, Role, SyncPlan};
use sluza_store::{Store, StoreError};
use tokio::time::sleep;

use crate::client::{CallError, ContextClient, Halt};

const HEARTBEAT: Duration = Duration::from_secs(3);

/// One step of one cursor.
struct SyncStep<'a> {
    client: &'a ContextClient,
    store: &'a Store,
    plan: &'a SyncPlan,
    cursor: Cursor,
    /// Stored together with the cursor.
    imports: Vec<Import>,
    /// Held from a package's download until its last invoices are stored.
    import_slot: Option<SemaphorePermit<'a>>,
}

/// Returns when the cursor is due again, unless it could not be worked.
async fn claim_and_step(client: &ContextClient, role: Role, plan: &SyncPlan) -> Result<Option<Moment>, StoreError> {
    let store = &client.process.store;
    let Some(claimed) = store.claim_cursor(client.context_id(), role).await? else { return Ok(None) };
    let mut step = SyncStep { client, store, plan, cursor: claimed.clone(), imports: Vec::new(), import_slot: None };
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
    let has_halted = matches!(result, Err(CallError::Halt(_)));
    match result {
        Ok(()) | Err(CallError::Halt(Halt::Stopping | Halt::GiveWay { .. })) => {}
        Err(CallError::Halt(Halt::Store(error))) => return Err(error),
        Err(CallError::Failed(failure)) => step.policy().fail(&failure),
    }
    if let Some(error) = step.cursor.error.as_ref().filter(|_| claimed.error.is_none()) {
        let (context, role) = (client.context_id(), <&str>::from(role));
        tracing::warn!(%context, role, reason_code = error.code.name(), "the archive cannot be updated");
    }
    let due_at = step.cursor.schedule.due_at;
    store.save_cursor(step.cursor, step.imports).await.map(|()| (!has_halted).then_some(due_at))
}

impl SyncStep<'_> {
    fn policy(&mut self) -> CursorPolicy<'_> {
        CursorPolicy {
            cursor: &mut self.cursor,
            plan: self.plan,
            timing: self.client.process.timing(),
            wall: self.client.ksef_time_of(self.store.now()),
        }
    }

    async fn take(&mut self) -> Result<(), CallError> {
        self.advance_cycle().await?;
        if self.cursor.wanted_at.is_none() { self.repair().await } else { Ok(()) }
    }

    async fn advance_cycle(&mut self) -> Result<(), CallError> {
        self.policy().begin();
        // A login tells KSeF's time, by which spans end.
        self.client.access_token().await?;
        if let Some(export) = self.cursor.export.clone() {
            return self.follow_export(export).await;
        }
        if self.rescan().await? {
            return Ok(());
        }
        self.start_export().await
    }
}
