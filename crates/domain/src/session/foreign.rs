//! Sessions that the present credential may not read, because another subject has opened them.
//!
//! Metadata can prove that an invoice was accepted. It cannot tell a rejected invoice from one that KSeF is still
//! processing, so an invoice that it does not show is never sent again. It waits until the session can be read.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use sluza_ksef::Digest;
use sluza_ksef::metadata::{Metadata, Span, Subject};

use super::outcomes;
use crate::{
    Acceptance, AttemptUpdate, CallFailure, CredentialId, FilingMessage, InvoiceChange, OpenAttempt, Phase, Reason,
    ReasonCode, Schedule, Session, State, TIME_BUDGET, Timing,
};

/// Up to this many invoices are each looked for by their number. More are found sooner by paging.
pub const FOUND_BY_NUMBER: usize = 2;
/// The quota of metadata queries is small, so searches start this far apart.
const FIRST_DELAY: Duration = Duration::from_secs(20);
/// An accepted invoice shows in metadata well within this time.
const VISIBILITY_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const DELAY_WHILE_BLOCKED: Duration = Duration::from_secs(30 * 60);

/// Whether the session is known to belong to another credential. It then gets no more invoices.
pub fn is_of_another_credential(session: &Session, current: &CredentialId) -> bool {
    session.opened_by.as_ref().is_some_and(|opener| opener != current)
}

/// When the session's invoices can have reached KSeF. `opened_at` is by KSeF's clock.
pub fn span(subject: Subject, opened_at: Timestamp) -> Span {
    // A session lasts 12 hours, and the largest batch takes 17.
    Span { subject, from: opened_at - SignedDuration::from_mins(10), to: opened_at + SignedDuration::from_hours(48) }
}

/// Takes the attempts whose bytes KSeF holds out of `attempts`, and accepts them.
pub fn accept_found(
    session: &Session,
    attempts: &mut Vec<OpenAttempt>,
    found: &[Metadata],
    timing: Timing,
) -> Vec<AttemptUpdate> {
    let by_hash: BTreeMap<Digest, &Metadata> = found.iter().map(|held| (held.invoice_hash, held)).collect();
    let accept = |attempt: OpenAttempt| {
        let held = by_hash[&Digest(attempt.hash.0)];
        let acceptance = Acceptance {
            ksef_number: held.ksef_number.clone(),
            session: Some(session.reference.clone()),
            accepted_at: held.acquisition_date,
            is_offline: held.is_offline(),
            has_upo: false,
        };
        AttemptUpdate {
            detail: Some(FilingMessage::FoundByMetadata.into()),
            ..outcomes::accepted(attempt, acceptance, timing)
        }
    };
    attempts.extract_if(.., |attempt| by_hash.contains_key(&Digest(attempt.hash.0))).map(accept).collect()
}

/// What follows a search that has left the `missing` attempts open. `failure` is the search's own.
pub fn after_search(
    session: &Session,
    missing: Vec<OpenAttempt>,
    failure: Option<&CallFailure>,
    timing: Timing,
) -> (Phase, Schedule, Vec<AttemptUpdate>) {
    let waited = session.schedule.waited;
    let refusal = failure.filter(|failure| failure.is_refusal());
    if missing.is_empty() {
        // The session's UPO is still wanted, in case Introspection is granted.
        let phase = if waited >= TIME_BUDGET { Phase::Final } else { Phase::Closed };
        return (phase, timing.retry(waited.max(FIRST_DELAY)), Vec::new());
    }
    if waited < VISIBILITY_TIMEOUT && refusal.is_none() {
        return (Phase::Closed, timing.retry(waited.max(FIRST_DELAY)), Vec::new());
    }
    let next = timing.after(DELAY_WHILE_BLOCKED, waited);
    let message = FilingMessage::SessionNotAccessible { last: refusal.map(CallFailure::message) };
    let block = |attempt: OpenAttempt| {
        let change = InvoiceChange::Block(Reason::new(ReasonCode::SessionNotAccessible, message.clone()));
        let outcome = attempt.outcome;
        AttemptUpdate { next: Some(next), ..AttemptUpdate::new(attempt, outcome, change) }
    };
    (Phase::Closed, next, missing.into_iter().filter(|attempt| attempt.state != State::Blocked).map(block).collect())
}
