//! How long to wait, and for how long in all.
//!
//! The time budget is the sum of these waits. Waiting for quota or behind the open breaker happens
//! inside the door and adds nothing, so neither a backlog nor an outage uses the budget up.

use std::time::Duration;

use sluza_limiter::Moment;
use sluza_store::Schedule;

const MINUTE: Duration = Duration::from_secs(60);

pub(crate) const TIME_BUDGET: Duration = Duration::from_secs(24 * 3600);
const LONGEST_WAIT: Duration = Duration::from_secs(5 * 60);
/// How often work is looked at once its budget is used up.
const SLOW_FOLLOW: Duration = Duration::from_secs(30 * 60);

/// The present moment and a random number in `0..1`, so that decisions need no clock or generator.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    pub(crate) now: Moment,
    pub(crate) jitter: f64,
}

impl Timing {
    pub(crate) fn at_once(self, waited: Duration) -> Schedule {
        Schedule { due_at: self.now, waited }
    }

    /// `delay` from now, stretched by up to a tenth so that workers fall out of step.
    pub(crate) fn after(self, delay: Duration, waited: Duration) -> Schedule {
        let delay = delay.mul_f64(1.0 + self.jitter / 10.0);
        Schedule { due_at: self.now + delay, waited: waited + delay }
    }

    /// The next look at something that KSeF is processing. A result is noticed at most a third late
    /// at first, and at most a twentieth plus 6 s late afterwards.
    pub(crate) fn poll(self, waited: Duration) -> Schedule {
        let delay = (waited / 3).min(Duration::from_secs(6) + waited / 20);
        self.capped(delay.max(Duration::from_millis(400)), waited)
    }

    /// The next try of a call that failed. The wait doubles each time.
    pub(crate) fn retry(self, waited: Duration) -> Schedule {
        self.capped(waited.max(Duration::from_secs(1)), waited)
    }

    /// The start of a new attempt, when `attempts_left` are still allowed.
    pub(crate) fn replay(self, attempts_left: u32) -> Schedule {
        let delay = match attempts_left {
            4.. => Duration::from_secs(2),
            3 => Duration::from_secs(15),
            2 => 2 * MINUTE,
            _ => 15 * MINUTE,
        };
        Schedule { waited: Duration::ZERO, ..self.after(delay, Duration::ZERO) }
    }

    fn capped(self, delay: Duration, waited: Duration) -> Schedule {
        self.after(if waited >= TIME_BUDGET { SLOW_FOLLOW } else { delay.min(LONGEST_WAIT) }, waited)
    }
}
