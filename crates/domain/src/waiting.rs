//! What a context's filing is waiting for, so that an operator can be told.

use sluza_ksef::Group;
use sluza_limiter::Moment;

use crate::{Message, State};

/// From the least to the most important to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitCause {
    Processing,
    Retry,
    BatchSpacing,
    /// KSeF is still checking the certificate.
    Login,
    Quota(Group),
    Pause(Group),
    Breaker,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wait {
    pub cause: WaitCause,
    pub until: Moment,
}

/// What the holder of a context's lease publishes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WaitStatus {
    pub cause: WaitCause,
    pub until: Moment,
    /// How the context's last call failed, if it did.
    pub last_failure: Option<Message>,
}

/// What the store knows of one invoice that is on its way.
pub struct QueuePlace {
    /// Its own next try, which may be in the past.
    pub ready_at: Moment,
    /// It is a correction of an invoice that has no result yet.
    pub awaits_original: bool,
    pub context_wait: Option<WaitStatus>,
}

/// What one invoice is waiting for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InvoiceWait {
    /// Its context is not in the settings any more.
    Context,
    Original,
    NextTry(Moment),
    /// The same as the rest of its context's work.
    WithOthers(WaitStatus),
    Turn,
}

impl InvoiceWait {
    /// `None` if nothing but KSeF's result, or nothing at all, is awaited.
    pub fn of(state: State, place: QueuePlace, is_context_missing: bool, now: Moment) -> Option<Self> {
        let is_unsent = state != State::Submitting;
        // The wait for another batch's result, or for its spacing, says nothing about this invoice.
        let concerns_it = |wait: &WaitStatus| match wait.cause {
            WaitCause::Processing => false,
            WaitCause::BatchSpacing => is_unsent,
            _ => true,
        };
        let is_worked = place.context_wait.is_some();
        match place.context_wait.filter(concerns_it).filter(|_| state != State::Waiting) {
            _ if state.is_settled() => None,
            _ if is_context_missing && !is_worked => Some(Self::Context),
            _ if is_unsent && place.awaits_original => Some(Self::Original),
            Some(wait) if !is_unsent || wait.until >= place.ready_at => Some(Self::WithOthers(wait)),
            _ if is_unsent && place.ready_at > now => Some(Self::NextTry(place.ready_at)),
            _ => is_unsent.then_some(Self::Turn),
        }
    }

    pub fn until(&self) -> Option<Moment> {
        match self {
            Self::NextTry(until) | Self::WithOthers(WaitStatus { until, .. }) => Some(*until),
            Self::Context | Self::Original | Self::Turn => None,
        }
    }
}

impl WaitStatus {
    pub fn new(Wait { cause, until }: Wait, last_failure: Option<Message>) -> Self {
        // After a failed poll, the wait is for the next try and not for KSeF.
        let is_retry = cause == WaitCause::Processing && last_failure.is_some();
        Self { cause: if is_retry { WaitCause::Retry } else { cause }, until, last_failure }
    }
}

impl WaitCause {
    /// Whether filing is slower than it normally is.
    pub fn is_delay(self) -> bool {
        !matches!(self, Self::Processing | Self::BatchSpacing)
    }

    /// As it is stored: a word, and after a space the limit group if there is one.
    pub fn code(self) -> String {
        match self {
            Self::Processing => "processing".into(),
            Self::Retry => "retry".into(),
            Self::BatchSpacing => "batch_spacing".into(),
            Self::Quota(group) => format!("quota {}", group.name()),
            Self::Pause(group) => format!("pause {}", group.name()),
            Self::Login => "login".into(),
            Self::Breaker => "breaker".into(),
        }
    }

    pub fn from_code(code: &str) -> Option<Self> {
        let group: Option<Group> = code.split_once(' ').and_then(|(_, name)| name.parse().ok());
        let with_group = group.into_iter().flat_map(|group| [Self::Quota(group), Self::Pause(group)]);
        let mut all = [Self::Processing, Self::Retry, Self::BatchSpacing, Self::Login, Self::Breaker]
            .into_iter()
            .chain(with_group);
        all.find(|cause| cause.code() == code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_invoice_waits_for_what_holds_it_longest() {
        let wait = |cause, until| WaitStatus { cause, until: Moment(until), last_failure: None };
        let (pause, spacing) = (wait(WaitCause::Pause(Group::BatchSession), 20), wait(WaitCause::BatchSpacing, 20));
        for (state, ready_at, context_wait, is_context_missing, expected) in [
            (State::Queued, 0, None, false, Some(InvoiceWait::Turn)),
            (State::Queued, 0, None, true, Some(InvoiceWait::Context)),
            (State::Queued, 15, Some(&pause), true, Some(InvoiceWait::WithOthers(pause.clone()))),
            (State::Queued, 30, Some(&pause), false, Some(InvoiceWait::NextTry(Moment(30)))),
            (State::Waiting, 15, Some(&pause), false, Some(InvoiceWait::NextTry(Moment(15)))),
            (State::Submitting, 30, Some(&pause), false, Some(InvoiceWait::WithOthers(pause.clone()))),
            (State::Submitting, 0, Some(&spacing), false, None),
            (State::Blocked, 0, Some(&pause), true, None),
        ] {
            let place =
                QueuePlace { ready_at: Moment(ready_at), awaits_original: false, context_wait: context_wait.cloned() };
            assert_eq!(InvoiceWait::of(state, place, is_context_missing, Moment(10)), expected, "{state} {ready_at}");
        }
    }
}
