//! Keeping track of what a context is waiting for, so that an operator can be told.

use std::sync::Mutex;

use sluza_domain::{Message, Wait, WaitCause, WaitStatus};
use tokio::sync::Notify;

use crate::process::lock;

#[derive(Default)]
pub(crate) struct Waits {
    current: Mutex<Vec<Wait>>,
    /// How the context's last call failed, if it did.
    last_failure: Mutex<Option<Message>>,
    /// Woken when a wait that is more important than a short poll begins.
    pub(crate) changed: Notify,
}

/// The wait is shown for as long as this lives.
pub(crate) struct Shown<'a>(&'a Waits, Wait);

impl Waits {
    pub(crate) fn show(&self, wait: Wait) -> Shown<'_> {
        let mut current = lock(&self.current);
        if wait.cause > WaitCause::Retry && !current.iter().any(|other| other.cause == wait.cause) {
            self.changed.notify_one();
        }
        current.push(wait);
        Shown(self, wait)
    }

    pub(crate) fn note_failure(&self, failure: Option<Message>) {
        *lock(&self.last_failure) = failure;
    }

    pub(crate) fn is_empty(&self) -> bool {
        lock(&self.current).is_empty()
    }

    pub(crate) fn most_important(&self) -> Option<WaitStatus> {
        let wait = *lock(&self.current).iter().max()?;
        Some(WaitStatus::new(wait, lock(&self.last_failure).clone()))
    }
}

impl Drop for Shown<'_> {
    fn drop(&mut self) {
        let mut current = lock(&self.0.current);
        if let Some(index) = current.iter().position(|wait| *wait == self.1) {
            current.swap_remove(index);
        }
    }
}
