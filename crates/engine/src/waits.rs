//! What a context is waiting for, so that an operator is never left guessing.

use std::sync::Mutex;

use sluza_ksef::Group;
use sluza_limiter::Moment;
use sluza_store::Waiting;
use tokio::sync::Notify;

use crate::process::lock;

/// From the least to the most telling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    Processing,
    Retry,
    BatchSpacing,
    Quota(Group),
    Pause(Group),
    Breaker,
}

impl Cause {
    pub(crate) fn code(self) -> String {
        match self {
            Self::Processing => "processing".into(),
            Self::Retry => "retry".into(),
            Self::BatchSpacing => "batch_spacing".into(),
            Self::Quota(group) => format!("quota {}", group.name()),
            Self::Pause(group) => format!("pause {}", group.name()),
            Self::Breaker => "breaker".into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Wait {
    pub(crate) cause: Cause,
    pub(crate) until: Moment,
}

#[derive(Default)]
pub(crate) struct Waits {
    current: Mutex<Vec<Wait>>,
    /// How the context's last call failed, if it did.
    last_failure: Mutex<Option<String>>,
    /// Woken when something more telling than a short poll begins.
    pub(crate) changed: Notify,
}

/// The wait is shown for as long as this lives.
pub(crate) struct Shown<'a>(&'a Waits, Wait);

impl Waits {
    pub(crate) fn show(&self, wait: Wait) -> Shown<'_> {
        let mut current = lock(&self.current);
        if wait.cause > Cause::Retry && !current.iter().any(|other| other.cause == wait.cause) {
            self.changed.notify_one();
        }
        current.push(wait);
        Shown(self, wait)
    }

    pub(crate) fn note_failure(&self, failure: Option<&impl ToString>) {
        *lock(&self.last_failure) = failure.map(ToString::to_string);
    }

    pub(crate) fn most_important(&self) -> Option<Waiting> {
        let wait = *lock(&self.current).iter().max()?;
        let failure = lock(&self.last_failure).as_ref().map(|failure| format!(" ({failure})")).unwrap_or_default();
        let cause = match wait.cause {
            Cause::Processing if failure.is_empty() => "KSeF's result".to_owned(),
            Cause::Processing | Cause::Retry => format!("the next try{failure}"),
            Cause::BatchSpacing => "the next batch slot".to_owned(),
            Cause::Quota(group) => format!("the {} quota", group.name()),
            Cause::Pause(group) => format!("the end of KSeF's 429 pause on {}", group.name()),
            Cause::Breaker => format!("KSeF to answer again{failure}"),
        };
        let is_retry = wait.cause == Cause::Processing && !failure.is_empty();
        Some(Waiting { cause, code: if is_retry { Cause::Retry } else { wait.cause }.code(), until: wait.until })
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
