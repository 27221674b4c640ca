//! The session state machine: when a session is due, what to do with it, and which phase follows.
//!
//! A send that is absent from an open session's listing may still be on its way. So the session is
//! closed first. Once it is final nothing more can enter it, not even from a worker that has stalled,
//! and only then does absence prove that the invoice was not filed.

use sluza_ksef::{ErrorCode, SessionStatus};
use sluza_limiter::Moment;

use super::{SessionListing, outcomes};
use crate::planning::PendingSession;
use crate::{AttemptUpdate, CallFailure, OpenAttempt, Outcome, Phase, Schedule, Session, SessionKind, Timing};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionAction {
    /// Pack, open and upload a batch, record the intent to close it, and close it.
    DeliverBatch,
    /// Look in the listing for sends whose outcome is unknown.
    FindUnknownSends,
    /// Record that the session takes no more sends.
    StopSending,
    /// Close an online session whose final result is needed.
    CloseOnline,
    /// Close an online session that nothing depends on. One try is enough.
    CloseUnused,
    ReadStatus,
    /// Ask nothing more about the session.
    Finish,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterStatus {
    ReadResults,
    KeepPolling,
    /// An earlier close did not take effect.
    CloseAgain,
}

/// `None` while there is nothing to do for the session itself.
pub fn due_at(PendingSession { session, due }: &PendingSession, now: Moment) -> Option<Moment> {
    let unknown_at = due.get(&Outcome::Unknown).map(|at| session.schedule.due_at.max(*at));
    match (session.kind, session.phase) {
        // An idle online session stays open for the next invoice, and needs no worker until it expires.
        (SessionKind::Online, Phase::Open) => unknown_at.or(session.expires_at.filter(|at| *at <= now)),
        (_, Phase::Final) => unknown_at.or(due.is_empty().then_some(now)),
        // The send that is in flight will show what there is to find out.
        _ if due.contains_key(&Outcome::InFlight) => None,
        _ => Some(session.schedule.due_at),
    }
}

/// What to do with a session that is due. `open` are the outcomes of its open attempts.
pub fn next_action(session: &Session, open: &[Outcome]) -> SessionAction {
    let has_unknown = open.contains(&Outcome::Unknown);
    let awaits_result = has_unknown || open.contains(&Outcome::Pending) || open.contains(&Outcome::InFlight);
    match (session.kind, session.phase) {
        (SessionKind::Batch, Phase::Packing | Phase::Open) => SessionAction::DeliverBatch,
        (SessionKind::Online, Phase::Open) if has_unknown => SessionAction::FindUnknownSends,
        (SessionKind::Online, Phase::Open) => SessionAction::StopSending,
        (SessionKind::Online, Phase::Closing) if awaits_result => SessionAction::CloseOnline,
        (SessionKind::Online, Phase::Closing) => SessionAction::CloseUnused,
        (SessionKind::Online, _) | (_, Phase::Final) if !awaits_result => SessionAction::Finish,
        _ => SessionAction::ReadStatus,
    }
}

/// Adopts the unknown sends that an open session lists. If one is absent, the session must be closed.
pub fn after_search(
    session: &Session,
    unknown: Vec<OpenAttempt>,
    listing: &SessionListing,
    timing: Timing,
) -> (Phase, Vec<AttemptUpdate>) {
    let (updates, absent) = listing.updates(unknown, &session.reference, timing);
    (if absent.is_empty() { Phase::Open } else { Phase::Closing }, updates)
}

/// Whether an online session counts as closed although its close failed. If it is in fact
/// still open, its status will show that, and it is closed again. One that we may not close ends by itself.
pub fn is_closed_despite(failure: &CallFailure) -> bool {
    failure.is(&[ErrorCode::WRONG_SESSION_STATUS]) || failure.is_foreign_session()
}

pub fn after_status(status: SessionStatus) -> AfterStatus {
    match status {
        SessionStatus::OPEN => AfterStatus::CloseAgain,
        status if status.is_final() => AfterStatus::ReadResults,
        _ => AfterStatus::KeepPolling,
    }
}

/// When to come back to a session: soon while KSeF is processing, and later after a failure.
pub fn next_poll(session: &Session, failure: Option<&CallFailure>, timing: Timing) -> Schedule {
    if failure.is_some() { timing.retry(session.schedule.waited) } else { timing.poll(session.schedule.waited) }
}

/// Blocks the invoices of a session that is overdue, and keeps their attempts open.
pub fn block_overdue(attempts: Vec<OpenAttempt>, next: Schedule, failure: Option<&CallFailure>) -> Vec<AttemptUpdate> {
    let unblocked = attempts.into_iter().filter(|attempt| !attempt.state.is_settled());
    unblocked.map(|attempt| outcomes::still_open(attempt, next, failure)).collect()
}

#[cfg(test)]
mod tests {
    use SessionAction::*;

    use super::super::testing::*;
    use super::*;
    use crate::Outcome::{Accepted, InFlight, Packed, Pending, Unknown};
    use crate::Phase::{Closed, Closing, Final, Open, Packing};
    use crate::SessionKind::{Batch, Online};

    #[test]
    fn each_phase_has_its_action() {
        for (kind, phase, open, expected) in [
            (Batch, Packing, &[Packed][..], Some(DeliverBatch)),
            (Batch, Open, &[Packed], Some(DeliverBatch)),
            // Once the intent to close is recorded, a batch is never delivered again.
            (Batch, Closing, &[Packed], Some(ReadStatus)),
            (Batch, Closed, &[Packed], Some(ReadStatus)),
            (Batch, Final, &[Accepted], None),
            (Batch, Final, &[], Some(Finish)),
            (Online, Open, &[], None),
            (Online, Open, &[Pending], None),
            (Online, Open, &[Pending, Unknown], Some(FindUnknownSends)),
            (Online, Closing, &[InFlight], None),
            (Online, Closing, &[Unknown], Some(CloseOnline)),
            (Online, Closing, &[Accepted], Some(CloseUnused)),
            (Online, Closed, &[Unknown], Some(ReadStatus)),
            (Online, Closed, &[Accepted], Some(Finish)),
            (Online, Final, &[Unknown], Some(ReadStatus)),
        ] {
            let due = open.iter().map(|outcome| (*outcome, TIMING.now)).collect();
            let pending = PendingSession { session: session(kind, phase, 0), due };
            let action = due_at(&pending, TIMING.now).map(|_| next_action(&pending.session, open));
            assert_eq!(action, expected, "{kind:?} {phase:?} {open:?}");
        }
    }

    #[test]
    fn an_expired_online_session_takes_no_more_sends() {
        let session = Session { expires_at: Some(TIMING.now), ..session(Online, Open, 0) };
        assert_eq!(next_action(&session, &[]), StopSending);
        assert_eq!(due_at(&PendingSession { session, due: Default::default() }, TIMING.now), Some(TIMING.now));
    }

    #[test]
    fn absence_from_an_open_session_closes_it_and_sends_nothing_again() {
        for (rows, phase, expected) in [
            (&[][..], Closing, None),
            (&[(2, 200)], Closing, None),
            (&[(1, 150)], Open, Some("Pending, kept")),
            (&[(1, 200)], Open, Some("Accepted, accepted")),
        ] {
            let (next, updates) =
                after_search(&session(Online, Open, 0), vec![attempt(Unknown)], &listing(rows), TIMING);
            assert_eq!((next, updates.first().map(summary).as_deref()), (phase, expected), "{rows:?}");
        }
    }

    #[test]
    fn only_a_final_status_lets_results_be_read() {
        use AfterStatus::*;
        let actions = [100, 150, 170, 200, 445, 500].map(|status| after_status(SessionStatus(status)));
        assert_eq!(actions, [CloseAgain, KeepPolling, KeepPolling, ReadResults, ReadResults, ReadResults]);
    }

    #[test]
    fn an_overdue_session_blocks_its_invoices_and_is_still_followed() {
        for (minutes, failure, expected) in [
            (1, None, "Packed, kept"),
            (1, Some(lost_reply()), "Packed, kept"),
            (1, Some(forbidden()), "Packed, blocked as forbidden"),
            (24 * 60, None, "Packed, blocked as no_result"),
        ] {
            let next = next_poll(&session(Batch, Closed, minutes), failure.as_ref(), TIMING);
            let update = &block_overdue(vec![attempt(Packed)], next, failure.as_ref())[0];
            assert_eq!((summary(update).as_str(), update.next), (expected, Some(next)));
        }
    }
}
