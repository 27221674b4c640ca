//! Status 440 says that the number is taken, not that our invoice is in KSeF. Only the hash can show that.

use std::collections::BTreeMap;
use std::time::Duration;

use sluza_ksef::metadata::{Metadata, Subject};
use sluza_ksef::sessions::SessionInvoice;
use sluza_ksef::{Digest, KsefNumber, SessionRef};

use super::outcomes;
use crate::{
    Acceptance, AttemptUpdate, CallFailure, ContextId, FilingMessage, InvoiceChange, OpenAttempt, Outcome, Reason,
    ReasonCode, State, Timing,
};

/// The quota of metadata queries is small, so tries start this far apart.
const FIRST_DELAY: Duration = Duration::from_secs(20);
/// How long the other invoice may stay invisible before an operator is told.
const VISIBILITY_TIMEOUT: Duration = Duration::from_secs(20 * 60);
const DELAY_WHILE_BLOCKED: Duration = Duration::from_secs(6 * 3600);

/// The invoice that holds the number in KSeF.
pub struct DuplicateHolder {
    hash: Digest,
    acceptance: Acceptance,
}

impl DuplicateHolder {
    /// The accepted invoices in a session's listing, by KSeF number.
    pub fn all_in(rows: &[SessionInvoice], session: &SessionRef) -> BTreeMap<KsefNumber, Self> {
        let holder =
            |row: &SessionInvoice| Some(Self { hash: row.hash, acceptance: outcomes::acceptance(row, session)? });
        rows.iter().filter_map(holder).map(|holder| (holder.acceptance.ksef_number.clone(), holder)).collect()
    }
}

impl From<Metadata> for DuplicateHolder {
    fn from(found: Metadata) -> Self {
        let acceptance = Acceptance {
            is_offline: found.is_offline(),
            ksef_number: found.ksef_number,
            accepted_at: found.acquisition_date,
            ..Acceptance::default()
        };
        Self { hash: found.invoice_hash, acceptance }
    }
}

/// The context's role in the invoice, which a metadata query must name.
pub fn role_of(context: &ContextId, attempt: &OpenAttempt) -> Subject {
    if context.nip() == attempt.seller { Subject::Seller } else { Subject::Buyer }
}

/// `timing` is asked for only if the attempt stays open for its UPO.
pub fn compare(attempt: OpenAttempt, holder: &DuplicateHolder, timing: impl FnOnce() -> Timing) -> AttemptUpdate {
    if holder.hash == Digest(attempt.hash.0) {
        let update = outcomes::accepted(attempt, holder.acceptance.clone(), timing());
        return AttemptUpdate { detail: Some(FilingMessage::SameBytesInKsef.into()), ..update };
    }
    let message = FilingMessage::OtherBytesInKsef { ksef_number: holder.acceptance.ksef_number.clone() };
    AttemptUpdate::new(
        attempt,
        Outcome::Rejected,
        InvoiceChange::Reject(Reason::new(ReasonCode::NumberConflict, message)),
    )
}

/// The update when KSeF has named no usable KSeF number, or a metadata query has not found it.
pub fn not_found(attempt: OpenAttempt, was_queried: bool, timing: Timing) -> AttemptUpdate {
    match attempt.original.ksef_number.clone().filter(|_| was_queried) {
        None => unverified(attempt, FilingMessage::DuplicateNotNamed, timing),
        Some(_) if attempt.schedule.waited < VISIBILITY_TIMEOUT => {
            let next = timing.retry(attempt.schedule.waited.max(FIRST_DELAY));
            outcomes::still_open(attempt, next, None)
        }
        Some(ksef_number) => unverified(attempt, FilingMessage::DuplicateNotShown { ksef_number }, timing),
    }
}

/// The update when the listing or the metadata could not be read.
pub fn after_failure(attempt: OpenAttempt, failure: &CallFailure, timing: Timing) -> AttemptUpdate {
    if failure.is_refusal() {
        let ksef_number = attempt.original.ksef_number.clone().unwrap_or_default();
        return unverified(
            attempt,
            FilingMessage::DuplicateNotReadable { ksef_number, last: failure.message() },
            timing,
        );
    }
    let next = timing.retry(attempt.schedule.waited);
    outcomes::still_open(attempt, next, Some(failure))
}

/// The attempt stays open, so that a retry compares again and does not get another 440.
fn unverified(attempt: OpenAttempt, why: FilingMessage, timing: Timing) -> AttemptUpdate {
    let block = InvoiceChange::Block(Reason::new(ReasonCode::DuplicateUnverified, why));
    let change = (attempt.state != State::Blocked).then_some(block);
    let next = timing.after(DELAY_WHILE_BLOCKED, attempt.schedule.waited);
    AttemptUpdate { next: Some(next), ..AttemptUpdate::new(attempt, Outcome::Duplicate, change) }
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;
    use crate::DuplicateOf;

    #[test]
    fn only_the_same_hash_is_accepted_and_nothing_is_sent_again() {
        let duplicate = |minutes| OpenAttempt {
            original: DuplicateOf { ksef_number: Some("number".into()), session: None },
            schedule: TIMING.at_once(Duration::from_mins(minutes)),
            ..attempt(Outcome::Duplicate)
        };
        let with_hash = |hash| {
            compare(duplicate(0), &DuplicateHolder::all_in(&[row(hash, 200)], &"s".into())[&"number".into()], || TIMING)
        };
        for (update, expected) in [
            (with_hash(1), "Accepted, accepted"),
            (with_hash(2), "Rejected, rejected as number_conflict"),
            (not_found(duplicate(19), true, TIMING), "Duplicate, kept"),
            (not_found(duplicate(20), true, TIMING), "Duplicate, blocked as duplicate_unverified"),
            (not_found(duplicate(0), false, TIMING), "Duplicate, blocked as duplicate_unverified"),
            (after_failure(duplicate(0), &lost_reply(), TIMING), "Duplicate, kept"),
            (after_failure(duplicate(0), &forbidden(), TIMING), "Duplicate, blocked as duplicate_unverified"),
        ] {
            assert_eq!(summary(&update), expected);
        }
    }
}
