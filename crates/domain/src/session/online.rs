//! Online sessions: when one takes no more sends, and what a failed send or poll leads to.

use std::time::Duration;

use sluza_ksef::{ErrorCode, Failure};
use sluza_limiter::Moment;

use super::outcomes;
use crate::{AttemptUpdate, CallFailure, OpenAttempt, Session, Timing};

/// KSeF can answer "no such session" for this long after opening it.
const NEW_SESSION_GRACE: Duration = Duration::from_secs(60);
/// A session is left this long before KSeF would close it, or at nine tenths of a shorter life.
const EXPIRY_MARGIN: Duration = Duration::from_secs(5 * 60);
const FIRST_SEND_DELAY: Duration = Duration::from_millis(500);
/// One new session this often stays well within the hourly quota.
const LONGEST_SEND_DELAY: Duration = Duration::from_secs(60);
/// How long KSeF may refuse to show a send that it has acknowledged.
const REFUSED_POLL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq, Eq)]
pub struct AfterFailedSend {
    pub stops_session: bool,
    /// The next invoice would meet the same failure at once, and only waste a permit.
    pub delays_sending: bool,
}

/// When to stop sending to a session that KSeF will close at `ends_at`.
pub fn expiry(now: Moment, ends_at: Moment) -> Moment {
    // A session that seemed to end at once would be opened again and again. If it has ended, KSeF answers 21180.
    (ends_at - EXPIRY_MARGIN.min(ends_at.since(now) / 10)).max(now + NEW_SESSION_GRACE)
}

pub fn is_full_or_expired(session: &Session, max_invoices: u32, now: Moment) -> bool {
    session.sent >= max_invoices.max(1) || session.expires_at.is_some_and(|at| at <= now)
}

pub fn after_failed_send(session: &Session, failure: &CallFailure, now: Moment) -> AfterFailedSend {
    let is_new = now.since(session.opened_at) < NEW_SESSION_GRACE;
    let is_closed = failure.is(&[ErrorCode::WRONG_SESSION_STATUS, ErrorCode::SESSION_IN_MAINTENANCE])
        || failure.is_foreign_session();
    let is_unknown = failure.is(&[ErrorCode::NO_SUCH_SESSION]);
    AfterFailedSend {
        stops_session: is_closed || failure.is(&[ErrorCode::SESSION_FULL]) || (is_unknown && !is_new),
        delays_sending: is_closed || is_unknown || matches!(failure.reply(), Some(Failure::SecurityBlock { .. })),
    }
}

/// The delay doubles until a send succeeds.
pub fn next_send_delay(last: Duration) -> Duration {
    (last * 2).clamp(FIRST_SEND_DELAY, LONGEST_SEND_DELAY)
}

pub fn after_failed_poll(attempt: OpenAttempt, failure: &CallFailure, timing: Timing) -> AttemptUpdate {
    let waited = attempt.schedule.waited;
    let is_forgotten =
        failure.is_refusal() && waited >= REFUSED_POLL_TIMEOUT && outcomes::context_block(failure).is_none();
    if is_forgotten || failure.is_foreign_session() {
        // KSeF will not show this reference number, so the result has to be found in another way.
        return outcomes::explained(outcomes::unknown(attempt, timing), failure);
    }
    outcomes::still_open(attempt, timing.retry(waited), Some(failure))
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;
    use crate::{Outcome, Phase, SessionKind};

    #[test]
    fn a_session_is_left_only_when_ksef_refuses_the_session_itself() {
        for (failure, age, stops_session, delays_sending) in [
            (refused(21180), 0, true, true),
            (refused(21184), 0, true, true),
            (refused(21155), 0, true, false),
            (refused(21173), 59, false, true),
            (refused(21173), 60, true, true),
            (refused(21405), 0, false, false),
            (lost_reply(), 0, false, false),
        ] {
            let now = TIMING.now + Duration::from_secs(age);
            let decided = after_failed_send(&session(SessionKind::Online, Phase::Open, 0), &failure, now);
            assert_eq!(decided, AfterFailedSend { stops_session, delays_sending }, "{failure:?}");
        }
    }

    #[test]
    fn a_failed_poll_never_sends_again() {
        for (failure, seconds, expected) in [
            (lost_reply(), 600, "Pending, kept"),
            (refused(21405), 59, "Pending, kept"),
            (refused(21405), 60, "Unknown, kept"),
            (forbidden(), 60, "Pending, blocked as forbidden"),
        ] {
            let attempt =
                OpenAttempt { schedule: TIMING.at_once(Duration::from_secs(seconds)), ..attempt(Outcome::Pending) };
            assert_eq!(summary(&after_failed_poll(attempt, &failure, TIMING)), expected);
        }
    }
}
