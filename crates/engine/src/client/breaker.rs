//! The circuit breakers: while KSeF is down, calls wait instead of failing one after another.
//!
//! The process's breaker opens only if a harmless public call fails too, so one context's failures never stop
//! the others. A context has a breaker of its own for failures that the public call does not show.

use std::sync::Mutex;
use std::time::Duration;

use sluza_domain::{Measure, Recovery, Wait, WaitCause};
use sluza_ksef::{Failure, Group, Operation, PublicKeys};
use sluza_limiter::Moment;
use tokio::sync::Notify;

use super::{CallError, ContextClient, Limits};
use crate::Credential;
use crate::process::lock;

const FAILURES_TO_OPEN: u32 = 5;
const PROBE_INTERVAL: Duration = Duration::from_secs(30);

/// The failures since the last success.
#[derive(Clone, Copy, Default)]
pub(crate) struct Failures {
    count: u32,
    last: Moment,
}

impl Failures {
    fn add(&mut self, now: Moment) {
        *self = Self { count: self.count.saturating_add(1), last: now };
    }

    /// Only waiting calls probe, so an idle breaker can stay open long after KSeF is back.
    fn are_recent(self, now: Moment) -> bool {
        self.count >= FAILURES_TO_OPEN && now.since(self.last) < 3 * PROBE_INTERVAL
    }
}

#[derive(Default)]
pub(crate) struct Breaker {
    state: Mutex<BreakerState>,
    changed: Notify,
}

#[derive(Default)]
struct BreakerState {
    failures: Failures,
    /// Set while calls wait for a probe.
    next_probe: Option<Moment>,
    /// A probe has failed.
    is_open: bool,
    closed_at: Moment,
}

#[derive(Debug, PartialEq, Eq)]
enum Turn {
    Go,
    Probe,
    WaitUntil(Moment),
}

impl Breaker {
    pub(crate) fn is_open(&self) -> bool {
        lock(&self.state).is_open
    }

    fn turn(&self, now: Moment) -> Turn {
        match &mut lock(&self.state).next_probe {
            None => Turn::Go,
            Some(next_probe) if now < *next_probe => Turn::WaitUntil(*next_probe),
            Some(next_probe) => {
                *next_probe = now + PROBE_INTERVAL;
                Turn::Probe
            }
        }
    }

    /// Counts a call's result, and says whether it opened the breaker.
    fn record(&self, has_failed: bool, is_probe: bool, now: Moment) -> bool {
        let mut state = lock(&self.state);
        if !has_failed {
            let closed_at = if state.is_open { now } else { state.closed_at };
            if std::mem::replace(&mut *state, BreakerState { closed_at, ..BreakerState::default() })
                .next_probe
                .is_some()
            {
                self.changed.notify_waiters();
            }
            return false;
        }
        state.failures.add(now);
        if state.failures.count < FAILURES_TO_OPEN {
            return false;
        }
        state.next_probe.get_or_insert(if is_probe { now + PROBE_INTERVAL } else { now });
        is_probe && !std::mem::replace(&mut state.is_open, true)
    }
}

impl ContextClient {
    /// Failures from before the end of a general outage were that outage's.
    fn own_failures(&self) -> Failures {
        let closed_at = lock(&self.process.breaker.state).closed_at;
        let mut failures = lock(&self.failures);
        if failures.last <= closed_at {
            *failures = Failures::default();
        }
        *failures
    }

    pub(crate) fn has_just_found_ksef_down(&self) -> bool {
        let now = self.process.store.now();
        let own = self.own_failures();
        let general = lock(&self.process.breaker.state);
        own.are_recent(now) || (general.is_open && general.failures.are_recent(now))
    }

    pub(super) fn record_in_breakers(&self, operation: Operation, failure: Option<&Failure>) {
        let now = self.process.store.now();
        let failure = failure.filter(|failure| failure.suggests_outage());
        let is_probe = operation == Operation::PublicKeys;
        let last_failure = failure.map(ToString::to_string);
        if self.process.breaker.record(failure.is_some(), is_probe, now) {
            tracing::warn!(last_failure, "KSeF keeps failing; calls wait until a probe gets through");
            self.process.count(self.context_id(), Recovery::BreakerOpened);
        }
        let mut own = self.own_failures();
        match failure {
            Some(_) if is_probe => return,
            Some(_) => own.add(now),
            // A login can work while everything after it fails.
            None if operation.group() == Group::Anonymous => return,
            None => own = Failures::default(),
        }
        *lock(&self.failures) = own;
        if own.count == FAILURES_TO_OPEN {
            let context = self.context_id();
            tracing::warn!(%context, last_failure, "this context's calls keep failing, and are spaced out");
        }
    }

    pub(super) async fn pass_breaker(&self, group: Group) -> Result<(), CallError> {
        // The operator should be told of it even while KSeF is down.
        if let Credential::Unusable(cause) = &self.context.credential {
            return Err(CallError::login_denied(cause.clone()));
        }
        let breaker = &self.process.breaker;
        let mut was_counted = false;
        loop {
            let changed = breaker.changed.notified();
            let now = self.process.store.now();
            let own = self.own_failures();
            let until = match breaker.turn(now) {
                Turn::WaitUntil(until) => until,
                Turn::Go if own.count >= FAILURES_TO_OPEN && now < own.last + PROBE_INTERVAL => {
                    own.last + PROBE_INTERVAL
                }
                Turn::Go => return Ok(()),
                Turn::Probe => {
                    let probe = PublicKeys::fetch();
                    if let Ok(permit) = self.try_permit(probe.operation(), &Limits::default(), None).await? {
                        permit.spend(&probe).await;
                    }
                    continue;
                }
            };
            if !std::mem::replace(&mut was_counted, true) {
                self.process.meter.add(Measure::HeldBackCalls, self.context_id(), &[group.name(), "breaker"]);
            }
            tokio::select! {
                biased;
                () = changed => {}
                waited = self.wait(Wait { cause: WaitCause::Breaker, until }) => waited?,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_failures_in_a_row_ask_for_a_probe_and_only_its_failure_opens_the_breaker() {
        let breaker = Breaker::default();
        let start = Moment(0);
        for has_failed in [true, true, true, true, false, true, true, true, true] {
            assert!(!breaker.record(has_failed, false, start));
            assert_eq!(breaker.turn(start), Turn::Go);
        }
        assert!(!breaker.record(true, false, start));
        assert_eq!((breaker.turn(start), breaker.is_open()), (Turn::Probe, false));
        assert!(breaker.record(true, true, start));

        let later = start + PROBE_INTERVAL;
        assert_eq!(breaker.turn(start), Turn::WaitUntil(later));
        assert_eq!(breaker.turn(later), Turn::Probe);
        assert_eq!(breaker.turn(later), Turn::WaitUntil(later + PROBE_INTERVAL));
        breaker.record(false, true, later);
        assert_eq!((breaker.turn(later), breaker.is_open()), (Turn::Go, false));
    }
}
