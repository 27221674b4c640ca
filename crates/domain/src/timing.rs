//! Back-off: how long to wait before the next try, and for how long in total.
//!
//! The time budget is the sum of these waits. Waiting for quota or for the circuit breaker is not
//! counted, so neither a backlog nor an outage uses the budget up.

use std::time::Duration;

use sluza_limiter::Moment;

const MINUTE: Duration = Duration::from_secs(60);
/// The waits between the tries of a webhook, in seconds: a little over three days in all.
const DELIVERY_DELAYS: [u64; 11] = [2, 10, 60, 300, 1_800, 7_200, 18_000, 36_000, 50_400, 72_000, 86_400];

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

impl Schedule {
    /// The next try of a draft or of a write-back to Stripe. Each wait is half of those before it together.
    pub fn for_draft(now: Moment, waited: Duration) -> Self {
        let delay = (waited / 2).clamp(Duration::from_secs(1), LONGEST_DELAY);
        Self { due_at: now + delay, waited: waited + delay }
    }

    /// The same for a draft that awaits another invoice. That invoice's end wakes it, so it need not ask often.
    pub fn for_dependent_draft(now: Moment, waited: Duration) -> Self {
        Self::for_draft(now, waited.max(MINUTE))
    }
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

    /// The next try of a webhook that has failed `tries` times, or `None` if it is given up.
    pub fn next_delivery(self, tries: u32, retry_after: Duration) -> Option<Moment> {
        let delay = Duration::from_secs(*DELIVERY_DELAYS.get(tries.saturating_sub(1) as usize)?);
        Some(self.after(delay, Duration::ZERO).due_at.max(self.now + retry_after))
    }

    fn capped(self, delay: Duration, waited: Duration) -> Schedule {
        self.after(if waited >= TIME_BUDGET { DELAY_AFTER_BUDGET } else { delay.min(LONGEST_DELAY) }, waited)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_webhook_is_tried_for_three_days_and_never_before_its_receiver_allows() {
        let timing = Timing { now: Moment::default(), jitter: 0.0 };
        let delays =
            (1..).map_while(|tries| timing.next_delivery(tries, Duration::ZERO)).map(|at| at.since(timing.now));
        assert_eq!(delays.sum::<Duration>().as_secs() / 3600, 75);
        assert_eq!(timing.next_delivery(1, MINUTE), Some(timing.now + MINUTE));
    }
}
