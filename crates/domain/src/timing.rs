//! Back-off: how long to wait before the next try, and for how long in total.
//!
//! The time budget is the sum of these waits. Waiting for quota or for the circuit breaker is not
//! counted, so neither a backlog nor an outage uses the budget up.

use std::time::Duration;

use sluza_limiter::Moment;

const MINUTE: Duration = Duration::from_secs(60);

pub const TIME_BUDGET: Duration = Duration::from_secs(24 * 3600);
const LONGEST_DELAY: Duration = Duration::from_secs(5 * 60);
/// How often work is checked once its time budget is used up.
const DELAY_AFTER_BUDGET: Duration = Duration::from_secs(30 * 60);

/// When work is due next, and how much back-off it will have used by then.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    pub due_at: Moment,
    pub waited: Duration,
}

/// The current time and a random number in `0..1`, so that rules need no clock and no generator.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub now: Moment,
    pub jitter: f64,
}

impl Timing {
    pub fn at_once(self, waited: Duration) -> Schedule {
        Schedule { due_at: self.now, waited }
    }

    /// `delay` from now, plus up to a tenth so that workers do not all wake together.
    pub fn after(self, delay: Duration, waited: Duration) -> Schedule {
        let delay = delay.mul_f64(1.0 + self.jitter / 10.0);
        Schedule { due_at: self.now + delay, waited: waited + delay }
    }

    /// The next poll of something that KSeF is processing. A result is noticed at most a third late
    /// at first, and at most a twentieth plus 6 s late afterwards.
    pub fn poll(self, waited: Duration) -> Schedule {
        let delay = (waited / 3).min(Duration::from_secs(6) + waited / 20);
        self.capped(delay.max(Duration::from_millis(400)), waited)
    }

    /// The next try of a call that failed. The delay doubles each time.
    pub fn retry(self, waited: Duration) -> Schedule {
        self.capped(waited.max(Duration::from_secs(1)), waited)
    }

    /// The start of a new attempt, when `attempts_left` more are allowed.
    pub(crate) fn next_attempt(self, attempts_left: u32) -> Schedule {
        let delay = match attempts_left {
            4.. => Duration::from_secs(2),
            3 => Duration::from_secs(15),
            2 => 2 * MINUTE,
            _ => 15 * MINUTE,
        };
        Schedule { waited: Duration::ZERO, ..self.after(delay, Duration::ZERO) }
    }

    fn capped(self, delay: Duration, waited: Duration) -> Schedule {
        self.after(if waited >= TIME_BUDGET { DELAY_AFTER_BUDGET } else { delay.min(LONGEST_DELAY) }, waited)
    }
}
