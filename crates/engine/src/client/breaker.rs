//! The circuit breaker: while KSeF is down, calls wait instead of failing one after another.
//!
//! The probe is a harmless public call. An invoice is never sent to test whether KSeF is back.

use std::sync::Mutex;
use std::time::Duration;

use sluza_domain::{Measure, Wait, WaitCause};
use sluza_ksef::{Group, PublicKeys};
use sluza_limiter::Moment;
use tokio::sync::Notify;

use crate::client::{CallError, ContextClient};
use crate::process::lock;
use crate::{Credential, Limits};

const FAILURES_TO_OPEN: u32 = 5;
const PROBE_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Breaker {
    state: Mutex<BreakerState>,
    closed: Notify,
}

#[derive(Default)]
struct BreakerState {
    failures_in_a_row: u32,
    last_failure: Moment,
    /// Set while the breaker is open.
    next_probe: Option<Moment>,
}

#[derive(Debug, PartialEq, Eq)]
enum Turn {
    Go,
    Probe,
    WaitUntil(Moment),
}

impl Breaker {
    pub(crate) fn is_open(&self) -> bool {
        lock(&self.state).next_probe.is_some()
    }
    /// Only waiting calls probe, so an idle process's breaker can stay open long after KSeF is back.
    pub(crate) fn has_just_found_ksef_down(&self, now: Moment) -> bool {
        let state = lock(&self.state);
        state.next_probe.is_some() && now.since(state.last_failure) < 3 * PROBE_INTERVAL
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
    pub(super) fn record(&self, failed_transiently: bool, now: Moment) -> bool {
        let mut state = lock(&self.state);
        if !failed_transiently {
            if std::mem::take(&mut *state).next_probe.is_some() {
                self.closed.notify_waiters();
            }
            return false;
        }
        state.failures_in_a_row += 1;
        state.last_failure = now;
        let opens = state.failures_in_a_row == FAILURES_TO_OPEN;
        if opens {
            state.next_probe = Some(now + PROBE_INTERVAL);
        }
        opens
    }
}

impl ContextClient {
    pub(super) async fn pass_breaker(&self, group: Group) -> Result<(), CallError> {
        // The operator should be told of it even while KSeF is down.
        if let Credential::Unusable(cause) = &self.context.credential {
            return Err(CallError::login_denied(cause.clone()));
        }
        let breaker = &self.process.breaker;
        if breaker.is_open() {
            self.process.meter.add(Measure::HeldBackCalls, self.context_id(), &[group.name(), "breaker"]);
        }
        loop {
            let closed = breaker.closed.notified();
            match breaker.turn(self.process.store.now()) {
                Turn::Go => return Ok(()),
                Turn::Probe => {
                    let probe = PublicKeys::fetch();
                    if let Ok(permit) = self.try_permit(probe.operation(), &Limits::default(), None).await? {
                        permit.spend(&probe).await;
                    }
                }
                Turn::WaitUntil(until) => tokio::select! {
                    biased;
                    () = closed => {}
                    waited = self.wait(Wait { cause: WaitCause::Breaker, until }) => waited?,
                },
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opens_after_five_failures_in_a_row_and_lets_one_probe_through() {
        let (breaker, start) = (Breaker::default(), Moment(0));
        for failed in [true, true, true, true, false, true, true, true, true] {
            assert!(!breaker.record(failed, start));
            assert_eq!(breaker.turn(start), Turn::Go);
        }
        assert!(breaker.record(true, start));

        let later = start + PROBE_INTERVAL;
        assert_eq!(breaker.turn(start), Turn::WaitUntil(later));
        assert_eq!(breaker.turn(later), Turn::Probe);
        assert_eq!(breaker.turn(later), Turn::WaitUntil(later + PROBE_INTERVAL));
        breaker.record(false, later);
        assert_eq!(breaker.turn(later), Turn::Go);
    }
}
