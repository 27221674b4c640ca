//! This process among the others that share its store: saying that it is alive, and taking over what they cannot do.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sluza_store::StoreError;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::process::{Process, lock};
use crate::worker::Worker;

#[derive(Default)]
pub(crate) struct Node {
    is_full: AtomicBool,
    became_full: Notify,
    /// Why the last report could not be written.
    pub(crate) write_error: Mutex<Option<StoreError>>,
}

impl Node {
    pub(crate) fn set_full(&self, is_full: bool) {
        if !self.is_full.swap(is_full, Ordering::Relaxed) && is_full {
            self.became_full.notify_one();
        }
    }
}

impl Worker {
    /// Never returns.
    pub(crate) async fn report_regularly(&self) {
        let Process { store, node_id, .. } = &*self.process;
        let interval = self.process.report_interval();
        loop {
            let reported = store.report_node(node_id, self.node.is_full.load(Ordering::Relaxed), 3 * interval).await;
            *lock(&self.node.write_error) = reported.clone().err();
            if let Err(error) = reported.and(self.resume_what_others_blocked().await) {
                self.note(&error);
            }
            let _ = timeout(interval, self.node.became_full.notified()).await;
        }
    }

    /// If this fails, the others wait a few seconds longer for this process.
    pub(crate) async fn report_leaving(&self) {
        let _ = self.process.store.report_node(&self.process.node_id, false, Duration::ZERO).await;
    }

    /// This process may have been away or stalled when one with another credential gave up on them.
    async fn resume_what_others_blocked(&self) -> Result<(), StoreError> {
        let store = &self.process.store;
        for (context, denied) in store.blocked_by_login().await? {
            let Some((client, denied)) = self.client(&context).zip(denied) else { continue };
            if client.credential_id != denied && client.may_log_in() && !client.was_last_login_denied() {
                store.resume_after_login(&context).await?;
            }
        }
        Ok(())
    }
}
