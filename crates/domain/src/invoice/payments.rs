//! Asking Stripe whether a skipped invoice was paid. A paid one must be filed, also if `invoice.paid` never comes.

use std::time::Duration;

use sluza_limiter::Moment;

use crate::Schedule;
use crate::alerts::StripeProblems;

const CHECK_INTERVAL: Duration = Duration::from_secs(3600);
/// By then Stripe has usually voided an invoice that is not paid, and has said so.
const UNPAID_FOR_AT_MOST: Duration = Duration::from_secs(25 * 3600);

/// `None` once Stripe has been asked for long enough.
pub fn next_check(now: Moment, waited: Duration) -> Option<Schedule> {
    let next = Schedule { due_at: now + CHECK_INTERVAL, waited: waited + CHECK_INTERVAL };
    (waited < StripeProblems::MAX_AGE).then_some(next)
}

/// Whether an operator must look at the invoice if Stripe cannot be asked.
pub fn is_overdue(waited: Duration) -> bool {
    waited >= UNPAID_FOR_AT_MOST
}
