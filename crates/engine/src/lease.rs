//! Working one context for as long as this process holds its lease.

use std::sync::Arc;
use std::time::Duration;

use sluza_store::{Lease, StoreError};
use tokio::time::{sleep, timeout};

use crate::client::{ContextClient, Halt, Tenure};
use crate::filing::Filing;
use crate::process::lock;
use crate::worker::Worker;

const HEARTBEAT: Duration = Duration::from_secs(3);
/// Only one of a context's waits is known when it gives way, and others may end sooner.
const LONGEST_TIME_ASIDE: Duration = Duration::from_secs(60);

/// Ends the tenure also if the work is dropped.
struct Holding<'a>(&'a ContextClient);

impl Drop for Holding<'_> {
    fn drop(&mut self) {
        *lock(&self.0.tenure) = None;
    }
}

impl Worker {
    /// Works one context until it is idle or must be let go.
    pub(crate) async fn work(&self, client: Arc<ContextClient>) -> Arc<ContextClient> {
        if let Err(error) = self.work_under_lease(&client).await {
            self.note(&error);
        }
        client
    }

    async fn work_under_lease(&self, client: &ContextClient) -> Result<(), StoreError> {
        let store = &self.process.store;
        let Some(lease) = store.claim(client.context_id()).await? else { return Ok(()) };
        let is_last_resort = !client.may_log_in();
        *lock(&client.tenure) = Some(Tenure { began_at: store.now(), is_last_resort });
        let _holding = Holding(client);
        if is_last_resort {
            store.note_denied_credential(&lease, client.credential_id.clone()).await?;
        }
        let filing = Filing { client, store, lease: &lease };
        let mut revision = 0;
        // A failed write ends the lease like a crash would, so there is one way to recover, not two.
        let ended = tokio::select! {
            biased;
            error = self.keep(&lease, client) => Err(error.into()),
            error = client.issue_while_down(&lease) => Err(error.into()),
            ended = filing.run(&mut revision) => ended,
        };
        // A job that was dropped here may have just read a 429.
        self.process.pauses.save(store).await?;
        match ended {
            Ok(()) => store.release(&lease, Some(revision)).await.map(|()| self.wake()),
            Err(Halt::GiveWay { until }) => {
                while client.issue_some(&lease).await? > 0 {}
                store
                    .put_aside(&lease, revision, until.min(store.now() + LONGEST_TIME_ASIDE))
                    .await
                    .map(|()| self.wake())
            }
            Err(Halt::Stopping) => store.release(&lease, None).await,
            Err(Halt::Store(error)) => {
                let _ = store.release(&lease, None).await;
                Err(error)
            }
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
}
