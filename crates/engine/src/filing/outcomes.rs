//! The outcome table: what each reply and status means for an attempt and its invoice. Pure.

use std::time::Duration;

use sluza_ksef::sessions::SessionInvoice;
use sluza_ksef::{ErrorCode, Failure, InvoiceRef, InvoiceStatus};
use sluza_store::{
    Acceptance, AttemptUpdate, DuplicateOf, InvoiceChange, MAX_ATTEMPTS, OpenAttempt, Outcome, Reason, Schedule, State,
};

use crate::backoff::{TIME_BUDGET, Timing};
use crate::client::CallError;

const MAX_THROTTLED: u32 = 5;
/// A send whose reply was lost usually shows in the listing within this time.
const UNKNOWN_FIRST_LOOK: Duration = Duration::from_secs(1);

/// The reason to block a whole context, if the error is not about any one invoice.
pub(super) fn context_block(error: &CallError) -> Option<Reason> {
    match error {
        CallError::Denied(text) => {
            Some(Reason::new(Reason::LOGIN_FAILED, format!("{text}. Then run `sluza retry --all`")))
        }
        CallError::Failed { failure: Failure::Forbidden(text), .. } => {
            let text = format!(
                "this login may not file here (403 {text}). \
                 Give it the InvoiceWrite permission, then run `sluza retry --all`"
            );
            Some(Reason::new(Reason::FORBIDDEN, text))
        }
        _ => None,
    }
}

/// What becomes of an invoice that provably did not reach KSeF, having spent `waited` so far.
pub(super) fn not_delivered(error: &CallError, waited: Duration, throttled: u32, timing: Timing) -> InvoiceChange {
    use ErrorCode as E;
    const PASSING: &[ErrorCode] = &[
        E::UNKNOWN_PUBLIC_KEY,
        E::NO_SUCH_SESSION,
        E::WRONG_SESSION_STATUS,
        E::SESSION_IN_MAINTENANCE,
        E::SESSION_FULL,
    ];
    if let Some(reason) = context_block(error) {
        return InvoiceChange::Block(reason);
    }
    let block = |code: &str, text: String| {
        InvoiceChange::Block(Reason::new(code, format!("{text}. `sluza retry` tries again")))
    };
    match error.failure() {
        Some(Failure::Throttled { .. }) if throttled + 1 >= MAX_THROTTLED => block(
            "rate_limited",
            format!("KSeF answered 429 to this send {MAX_THROTTLED} times; something else may be using the quota"),
        ),
        // The pause does the waiting, and costs the invoice none of its time.
        Some(Failure::Throttled { .. }) => {
            InvoiceChange::Requeue { schedule: timing.at_once(waited), throttled: throttled + 1 }
        }
        Some(Failure::Refused(_)) if !error.is(PASSING) => block("refused", error.to_string()),
        _ if waited >= TIME_BUDGET => {
            block("time_budget", format!("it could not be handed to KSeF for 24 hours; last, {error}"))
        }
        _ => InvoiceChange::Requeue { schedule: timing.retry(waited), throttled },
    }
}

/// The step after an online send. `None` stands for a permit that went stale before the send.
pub(super) fn after_send(
    attempt: OpenAttempt,
    result: Option<Result<InvoiceRef, CallError>>,
    timing: Timing,
) -> AttemptUpdate {
    let (waited, throttled) = (attempt.invoice_waited, attempt.throttled);
    let error = match result {
        None => {
            return AttemptUpdate::new(
                attempt,
                Outcome::Unsent,
                InvoiceChange::Requeue { schedule: timing.at_once(waited), throttled },
            );
        }
        Some(Ok(reference)) => {
            let step = AttemptUpdate::new(attempt, Outcome::Pending, InvoiceChange::Keep);
            return AttemptUpdate { reference: Some(reference.0), next: Some(timing.poll(Duration::ZERO)), ..step };
        }
        Some(Err(error)) => error,
    };
    let step = match error.failure() {
        Some(failure) if failure.may_have_arrived() => unknown(attempt, timing),
        failure => AttemptUpdate {
            was_throttled: matches!(failure, Some(Failure::Throttled { .. })),
            ..AttemptUpdate::new(attempt, Outcome::Unsent, not_delivered(&error, waited, throttled, timing))
        },
    };
    explained(step, &error)
}

pub(super) fn unknown(attempt: OpenAttempt, timing: Timing) -> AttemptUpdate {
    let next = timing.after(UNKNOWN_FIRST_LOOK, attempt.schedule.waited);
    AttemptUpdate { next: Some(next), ..AttemptUpdate::new(attempt, Outcome::Unknown, InvoiceChange::Keep) }
}

pub(super) fn explained(step: AttemptUpdate, error: &CallError) -> AttemptUpdate {
    let trace_id = if let CallError::Failed { trace_id, .. } = error { trace_id.clone() } else { None };
    AttemptUpdate { detail: Some(error.to_string()), trace_id, ..step }
}

/// The step for what KSeF says of an attempt in the session with reference `session`.
pub(super) fn from_row(attempt: OpenAttempt, row: &SessionInvoice, session: &str, timing: Timing) -> AttemptUpdate {
    let (status, text) = (row.status, &row.text);
    let said = format!("status {}: {}", status.0, text.trim_end_matches('.'));
    let step = match acceptance(row, session) {
        Some(acceptance) => accepted(attempt, acceptance, timing),
        _ if status.is_pending() || status == InvoiceStatus::ACCEPTED => {
            let next = timing.poll(attempt.schedule.waited);
            AttemptUpdate { outcome: Outcome::Pending, ..still_open(attempt, next, None) }
        }
        _ if status == InvoiceStatus::DUPLICATE => AttemptUpdate {
            next: Some(timing.at_once(Duration::ZERO)),
            original: DuplicateOf {
                ksef_number: row.original_number.clone().map(|number| number.0),
                session: row.original_session.clone().map(|session| session.0),
            },
            ..AttemptUpdate::new(attempt, Outcome::Duplicate, InvoiceChange::Keep)
        },
        _ if status.is_retryable() => replay(attempt, said, timing),
        _ if status.is_rejection() => {
            let code = match status {
                InvoiceStatus::NO_PERMISSION => "no_permission",
                InvoiceStatus::ATTACHMENT_NOT_ALLOWED => "attachment_not_allowed",
                _ => "invalid_invoice",
            };
            AttemptUpdate::new(
                attempt,
                Outcome::Rejected,
                InvoiceChange::Reject(Reason::new(code, format!("KSeF rejected it with {said}"))),
            )
        }
        _ => {
            let text = format!("KSeF ended it with {said}, which Sluza does not know. `sluza retry` sends it again");
            AttemptUpdate::new(attempt, Outcome::Failed, InvoiceChange::Block(Reason::new("unknown_status", text)))
        }
    };
    let detail = step.detail.clone().filter(|_| step.outcome == Outcome::Failed);
    AttemptUpdate { reference: Some(row.reference.0.clone()), status: Some(status.0), detail, ..step }
}

/// `None` unless the row, which is from the session with this reference, shows an accepted invoice.
pub(super) fn acceptance(row: &SessionInvoice, session: &str) -> Option<Acceptance> {
    Some(Acceptance {
        ksef_number: row.ksef_number.clone().filter(|_| row.status == InvoiceStatus::ACCEPTED)?.0,
        session: Some(session.to_owned()),
        accepted_at: row.accepted_at,
        is_offline: row.is_offline,
        has_upo: false,
    })
}

/// The attempt stays open until a UPO is stored, if there is a session to ask for one.
pub(super) fn accepted(attempt: OpenAttempt, acceptance: Acceptance, timing: Timing) -> AttemptUpdate {
    let next = acceptance.session.is_some().then(|| timing.retry(Duration::ZERO));
    AttemptUpdate { next, ..AttemptUpdate::new(attempt, Outcome::Accepted, InvoiceChange::Accept(acceptance)) }
}

/// The attempt has provably not filed the invoice, for the reason `why`.
pub(super) fn replay(attempt: OpenAttempt, why: String, timing: Timing) -> AttemptUpdate {
    let change = match attempt.attempts_left {
        0 => {
            let text = format!(
                "{MAX_ATTEMPTS} attempts did not file it; the last ended with {why}. \
                 `sluza retry` allows {MAX_ATTEMPTS} more"
            );
            InvoiceChange::Block(Reason::new("attempts_exhausted", text))
        }
        left => InvoiceChange::Requeue { schedule: timing.replay(left), throttled: 0 },
    };
    AttemptUpdate { detail: Some(why), ..AttemptUpdate::new(attempt, Outcome::Failed, change) }
}

/// The attempt has no result yet and is looked at again at `next`. Its invoice is shown as blocked
/// once the budget is used up or the context is shut out, but it is followed all the same.
pub(super) fn still_open(attempt: OpenAttempt, next: Schedule, error: Option<&CallError>) -> AttemptUpdate {
    let reason = overdue(next.waited, error).filter(|_| attempt.state == State::Submitting);
    let outcome = attempt.outcome;
    AttemptUpdate {
        next: Some(next),
        ..AttemptUpdate::new(attempt, outcome, reason.map_or(InvoiceChange::Keep, InvoiceChange::Block))
    }
}

/// Why an operator should hear of work that is still open after `waited`, if they should.
pub(super) fn overdue(waited: Duration, error: Option<&CallError>) -> Option<Reason> {
    error.and_then(context_block).or_else(|| {
        let text =
            "KSeF has given no result for 24 hours. Sluza keeps asking, and does not send it again before it knows";
        (waited >= TIME_BUDGET).then(|| Reason::new("no_result", text))
    })
}

#[cfg(test)]
pub(super) mod tests {
    use sluza_invoice::Hash;
    use sluza_ksef::{Digest, KsefNumber, Refusal};
    use sluza_limiter::Moment;

    use super::*;

    pub(crate) const TIMING: Timing = Timing { now: Moment(0), jitter: 0.0 };

    pub(crate) fn attempt(outcome: Outcome) -> OpenAttempt {
        OpenAttempt {
            invoice: Default::default(),
            number: 1,
            session: Default::default(),
            session_reference: None,
            outcome,
            reference: None,
            original: DuplicateOf::default(),
            schedule: TIMING.at_once(Duration::ZERO),
            invoice_id: "id".into(),
            hash: Hash([1; 32]),
            seller: "5265877635".into(),
            is_offline: false,
            corrected_hash: None,
            state: State::Submitting,
            attempts_left: 4,
            throttled: 0,
            invoice_waited: Duration::ZERO,
            ksef_number: None,
            ksef_session: None,
        }
    }

    pub(crate) fn row(hash: u8, status: u16) -> SessionInvoice {
        SessionInvoice {
            reference: InvoiceRef(format!("ref-{status}")),
            hash: Digest([hash; 32]),
            status: InvoiceStatus(status),
            text: "text".into(),
            ksef_number: (status == 200).then(|| KsefNumber("number".into())),
            accepted_at: None,
            is_offline: None,
            upo: None,
            original_number: None,
            original_session: None,
        }
    }

    pub(crate) fn summary(step: &AttemptUpdate) -> String {
        let invoice = match &step.invoice {
            InvoiceChange::Keep | InvoiceChange::Prove => "kept".to_owned(),
            InvoiceChange::Accept(_) => "accepted".to_owned(),
            InvoiceChange::Reject(reason) => format!("rejected as {}", reason.code),
            InvoiceChange::Block(reason) => format!("blocked as {}", reason.code),
            InvoiceChange::Requeue { schedule, .. } => {
                format!("queued in {} s", schedule.due_at.since(TIMING.now).as_secs())
            }
        };
        format!("{:?}, {invoice}", step.outcome)
    }

    #[test]
    fn only_a_send_that_provably_did_not_arrive_is_repeated() {
        let refused = |code| Failure::Refused(Refusal { codes: vec![ErrorCode(code)], description: String::new() });
        let throttled = || Failure::Throttled { retry_after: None };
        for (failure, earlier_429s, expected) in [
            (Failure::MaybeSent("timed out".into()), 0, "Unknown, kept"),
            (Failure::Foreign(403), 0, "Unknown, kept"),
            (Failure::NotSent("refused".into()), 0, "Unsent, queued in 1 s"),
            (Failure::Unauthorized, 0, "Unsent, queued in 1 s"),
            (throttled(), 3, "Unsent, queued in 0 s"),
            (throttled(), 4, "Unsent, blocked as rate_limited"),
            (refused(21180), 0, "Unsent, queued in 1 s"),
            (refused(21184), 0, "Unsent, queued in 1 s"),
            (refused(21405), 0, "Unsent, blocked as refused"),
            (Failure::Forbidden("no".into()), 0, "Unsent, blocked as forbidden"),
        ] {
            let attempt = OpenAttempt { throttled: earlier_429s, ..attempt(Outcome::InFlight) };
            assert_eq!(summary(&after_send(attempt, Some(Err(failure.into())), TIMING)), expected);
        }
    }

    #[test]
    fn each_status_has_its_consequence() {
        for (status, attempts_left, hours_waited, expected) in [
            (100, 4, 0, "Pending, kept"),
            (150, 4, 24, "Pending, blocked as no_result"),
            (200, 0, 30, "Accepted, accepted"),
            (440, 4, 0, "Duplicate, kept"),
            (410, 4, 0, "Rejected, rejected as no_permission"),
            (450, 4, 0, "Rejected, rejected as invalid_invoice"),
            (550, 4, 0, "Failed, queued in 2 s"),
            (500, 3, 0, "Failed, queued in 15 s"),
            (435, 2, 0, "Failed, queued in 120 s"),
            (405, 1, 0, "Failed, queued in 900 s"),
            (550, 0, 0, "Failed, blocked as attempts_exhausted"),
            (470, 4, 0, "Failed, blocked as unknown_status"),
        ] {
            let schedule = TIMING.at_once(Duration::from_secs(hours_waited * 3600));
            let attempt = OpenAttempt { attempts_left, schedule, ..attempt(Outcome::Pending) };
            assert_eq!(summary(&from_row(attempt, &row(1, status), "session", TIMING)), expected, "{status}");
        }
    }
}
