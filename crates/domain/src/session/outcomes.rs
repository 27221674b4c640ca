//! What each reply to a send, and each status of an invoice, means for the attempt and its invoice.

use std::time::Duration;

use sluza_invoice::{FileProblem, Finding, Form};
use sluza_ksef::sessions::SessionInvoice;
use sluza_ksef::{ErrorCode, Failure, InvoiceRef, InvoiceStatus, SessionRef};

use crate::invoice::MAX_ATTEMPTS;
use crate::{
    Acceptance, AttemptUpdate, CallFailure, DuplicateOf, FilingMessage, InvoiceChange, OpenAttempt, Outcome, Reason,
    ReasonCode, Schedule, State, TIME_BUDGET, Timing,
};

const MAX_THROTTLED: u32 = 5;
/// A send whose reply was lost usually appears in the listing within this time.
const FIRST_SEARCH_DELAY: Duration = Duration::from_secs(1);
/// The breaker spaces the calls while KSeF's security service blocks them.
const LONGEST_DELAY_WHILE_BLOCKED: Duration = Duration::from_secs(30);
/// These refusals are about the session or KSeF's keys, and not about the invoice.
const TEMPORARY_REFUSALS: [ErrorCode; 5] = [
    ErrorCode::UNKNOWN_PUBLIC_KEY,
    ErrorCode::NO_SUCH_SESSION,
    ErrorCode::WRONG_SESSION_STATUS,
    ErrorCode::SESSION_IN_MAINTENANCE,
    ErrorCode::SESSION_FULL,
];

fn block(code: ReasonCode, message: FilingMessage) -> InvoiceChange {
    InvoiceChange::Block(Reason::new(code, message))
}

/// The reason to block a whole context, if the failure is not about one invoice.
pub fn context_block(failure: &CallFailure) -> Option<Reason> {
    match failure {
        CallFailure::LoginDenied(why) => {
            Some(Reason::new(ReasonCode::LoginFailed, FilingMessage::LoginFailed { why: why.clone() }))
        }
        CallFailure::Reply { failure: Failure::Forbidden { reason, text }, .. } if !failure.is_foreign_session() => {
            Some(Reason::new(ReasonCode::Forbidden, FilingMessage::Forbidden { reason: *reason, text: text.clone() }))
        }
        _ => None,
    }
}

/// An invoice of a form that Sluza cannot file. Version 0.1.0 took them.
pub fn cannot_be_filed(form: Form) -> Option<InvoiceChange> {
    form.spec().is_for_peppol.then(|| InvoiceChange::Block(Finding::new(FileProblem::PeppolOnly).into()))
}

/// What happens to an invoice that provably did not reach KSeF, and has used `waited` of its back-off.
pub fn not_delivered(failure: &CallFailure, waited: Duration, throttled: u32, timing: Timing) -> InvoiceChange {
    if let Some(reason) = context_block(failure) {
        return InvoiceChange::Block(reason);
    }
    match failure.reply() {
        Some(Failure::Throttled { .. }) if throttled + 1 >= MAX_THROTTLED => {
            block(ReasonCode::RateLimited, FilingMessage::RateLimited { times: MAX_THROTTLED })
        }
        // The limiter's pause delays the next send, and uses none of the invoice's time budget.
        Some(Failure::Throttled { .. }) => {
            InvoiceChange::Requeue { schedule: timing.at_once(waited), throttled: throttled + 1 }
        }
        // Like any outage, it uses none of the time budget.
        Some(Failure::SecurityBlock { .. }) => {
            InvoiceChange::Requeue { schedule: timing.retry(waited.min(LONGEST_DELAY_WHILE_BLOCKED)), throttled }
        }
        Some(Failure::Refused(_)) if !failure.is(&TEMPORARY_REFUSALS) => {
            block(ReasonCode::Refused, FilingMessage::Refused { last: failure.message() })
        }
        _ if waited >= TIME_BUDGET => {
            block(ReasonCode::TimeBudget, FilingMessage::TimeBudgetUsed { last: failure.message() })
        }
        _ => InvoiceChange::Requeue { schedule: timing.retry(waited), throttled },
    }
}

/// The update after an online send. `None` means that the permit expired and nothing was sent.
pub fn after_send(
    attempt: OpenAttempt,
    result: Option<Result<InvoiceRef, CallFailure>>,
    timing: Timing,
) -> AttemptUpdate {
    let waited = attempt.invoice_waited;
    let throttled = attempt.throttled;
    match result {
        None => {
            let requeue = InvoiceChange::Requeue { schedule: timing.at_once(waited), throttled };
            AttemptUpdate::new(attempt, Outcome::Unsent, requeue)
        }
        Some(Ok(reference)) => AttemptUpdate {
            reference: Some(reference),
            next: Some(timing.poll(Duration::ZERO)),
            ..AttemptUpdate::new(attempt, Outcome::Pending, None)
        },
        Some(Err(failure)) if failure.may_have_arrived() => explained(unknown(attempt, timing), &failure),
        Some(Err(failure)) => {
            let update =
                AttemptUpdate::new(attempt, Outcome::Unsent, not_delivered(&failure, waited, throttled, timing));
            let was_throttled = matches!(failure.reply(), Some(Failure::Throttled { .. }));
            explained(AttemptUpdate { was_throttled, ..update }, &failure)
        }
    }
}

pub(super) fn unknown(attempt: OpenAttempt, timing: Timing) -> AttemptUpdate {
    let next = timing.after(FIRST_SEARCH_DELAY, attempt.schedule.waited);
    AttemptUpdate { next: Some(next), ..AttemptUpdate::new(attempt, Outcome::Unknown, None) }
}

pub(super) fn explained(update: AttemptUpdate, failure: &CallFailure) -> AttemptUpdate {
    AttemptUpdate { detail: Some(failure.message()), trace_id: failure.trace_id().cloned(), ..update }
}

/// The update for the status that KSeF gives an attempt in `session`.
pub fn after_status(attempt: OpenAttempt, row: &SessionInvoice, session: &SessionRef, timing: Timing) -> AttemptUpdate {
    let status = row.status;
    let text = || row.text.trim_end_matches('.').to_owned();
    let update = match acceptance(row, session) {
        Some(acceptance) => accepted(attempt, acceptance, timing),
        None if status.is_pending() || status == InvoiceStatus::ACCEPTED => {
            let next = timing.poll(attempt.schedule.waited);
            AttemptUpdate { outcome: Outcome::Pending, ..still_open(attempt, next, None) }
        }
        None if status == InvoiceStatus::DUPLICATE => AttemptUpdate {
            next: Some(timing.at_once(Duration::ZERO)),
            original: DuplicateOf { ksef_number: row.original_number.clone(), session: row.original_session.clone() },
            ..AttemptUpdate::new(attempt, Outcome::Duplicate, None)
        },
        None if status.is_retryable() => {
            not_filed(attempt, FilingMessage::Status { status: status.0, text: text() }, timing)
        }
        None if status.is_rejection() => {
            let code = match status {
                InvoiceStatus::NO_PERMISSION => ReasonCode::NoPermission,
                InvoiceStatus::ATTACHMENT_NOT_ALLOWED => ReasonCode::AttachmentNotAllowed,
                _ => ReasonCode::InvalidInvoice,
            };
            let reason = Reason::new(code, FilingMessage::Rejected { status: status.0, text: text() });
            AttemptUpdate::new(attempt, Outcome::Rejected, InvoiceChange::Reject(reason))
        }
        None => {
            let message = FilingMessage::UnknownStatus { status: status.0, text: text() };
            AttemptUpdate::new(attempt, Outcome::Failed, block(ReasonCode::UnknownStatus, message))
        }
    };
    AttemptUpdate { reference: Some(row.reference.clone()), status: Some(status.0), ..update }
}

/// `None` unless the row, which is from `session`, shows an accepted invoice.
pub(super) fn acceptance(row: &SessionInvoice, session: &SessionRef) -> Option<Acceptance> {
    Some(Acceptance {
        ksef_number: row.ksef_number.clone().filter(|_| row.status == InvoiceStatus::ACCEPTED)?,
        session: Some(session.clone()),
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

/// Asks for an accepted invoice's UPO again later, or gives up. A user can still ask for it at any time.
pub fn after_failed_upo(attempt: OpenAttempt, failure: &CallFailure, timing: Timing) -> AttemptUpdate {
    let waited = attempt.schedule.waited;
    let next = match failure {
        _ if waited >= TIME_BUDGET => None,
        // It can be had once Introspection is granted.
        failure if failure.is_foreign_session() => Some(timing.retry(waited.max(Duration::from_secs(60)))),
        failure if failure.is_forbidden() => None,
        _ => Some(timing.retry(waited)),
    };
    AttemptUpdate { next, ..AttemptUpdate::new(attempt, Outcome::Accepted, None) }
}

/// The attempt has provably not filed the invoice, so another may follow.
pub(super) fn not_filed(attempt: OpenAttempt, why: FilingMessage, timing: Timing) -> AttemptUpdate {
    let change = match attempt.attempts_left {
        0 => {
            let message = FilingMessage::AttemptsExhausted { attempts: MAX_ATTEMPTS, last: why.clone().into() };
            block(ReasonCode::AttemptsExhausted, message)
        }
        left => InvoiceChange::Requeue { schedule: timing.next_attempt(left), throttled: 0 },
    };
    AttemptUpdate { detail: Some(why.into()), ..AttemptUpdate::new(attempt, Outcome::Failed, change) }
}

/// The attempt has no result yet, and is checked again at `next`. Its invoice is shown as blocked once
/// the time budget is used up or the context cannot file, but the attempt is still followed.
pub(super) fn still_open(attempt: OpenAttempt, next: Schedule, failure: Option<&CallFailure>) -> AttemptUpdate {
    let reason = overdue(next.waited, failure).filter(|_| attempt.state == State::Submitting);
    let outcome = attempt.outcome;
    AttemptUpdate { next: Some(next), ..AttemptUpdate::new(attempt, outcome, reason.map(InvoiceChange::Block)) }
}

/// Why an operator should be told of work that is still open after `waited`, if there is a reason.
pub fn overdue(waited: Duration, failure: Option<&CallFailure>) -> Option<Reason> {
    let no_result = || (waited >= TIME_BUDGET).then(|| Reason::new(ReasonCode::NoResult, FilingMessage::NoResult));
    failure.and_then(context_block).or_else(no_result)
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;

    #[test]
    fn only_a_send_that_provably_did_not_arrive_is_repeated() {
        let throttled = || Failure::Throttled { retry_after: None }.into();
        for (failure, earlier_429s, expected) in [
            (lost_reply(), 0, "Unknown, kept"),
            (Failure::Foreign(403).into(), 0, "Unknown, kept"),
            (Failure::NotSent("refused".into()).into(), 0, "Unsent, queued in 1 s"),
            (Failure::Unauthorized.into(), 0, "Unsent, queued in 1 s"),
            (throttled(), 3, "Unsent, queued in 0 s"),
            (throttled(), 4, "Unsent, blocked as rate_limited"),
            (refused(21180), 0, "Unsent, queued in 1 s"),
            (refused(21184), 0, "Unsent, queued in 1 s"),
            (refused(21405), 0, "Unsent, blocked as refused"),
            (forbidden(), 0, "Unsent, blocked as forbidden"),
        ] {
            let attempt = OpenAttempt { throttled: earlier_429s, ..attempt(Outcome::InFlight) };
            assert_eq!(summary(&after_send(attempt, Some(Err(failure)), TIMING)), expected);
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
            let schedule = TIMING.at_once(Duration::from_hours(hours_waited));
            let attempt = OpenAttempt { attempts_left, schedule, ..attempt(Outcome::Pending) };
            let update = after_status(attempt, &row(1, status), &"session".into(), TIMING);
            assert_eq!(summary(&update), expected, "{status}");
        }
    }
}
