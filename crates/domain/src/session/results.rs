//! Reading the results of a final session, and deciding what may be sent again.
//!
//! Nothing is sent again unless the rows that were seen add up to the session's count of invoices,
//! since a row that was not seen could be an acceptance. A batch holds each invoice once, so it needs no count if
//! all of its invoices are listed.

use std::collections::BTreeMap;
use std::time::Duration;

use sluza_ksef::sessions::{Listing, SessionReport};
use sluza_ksef::upo::UpoEntry;
use sluza_ksef::{Digest, InvoiceStatus, SessionStatus};

use super::{SessionListing, outcomes};
use crate::invoice::State;
use crate::reason::{Reason, ReasonCode};
use crate::{
    Acceptance, AttemptUpdate, FilingMessage, InvoiceChange, OpenAttempt, Outcome, Session, SessionKind, TIME_BUDGET,
    Timing,
};

/// A listing of up to this many invoices costs one permit.
const ONE_PAGE: usize = 1_000;
/// How long a large batch waits for its UPO before the costly full listing is read instead.
const UPO_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// How long invoices that a listing has accepted wait for their session's UPO before each fetches its own.
const OWN_UPO_DELAY: Duration = Duration::from_secs(30 * 60);

/// How long a listing may disagree with the session's count before an operator is asked.
const COUNT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

pub struct FinalSession<'a> {
    pub session: &'a Session,
    pub report: &'a SessionReport,
    /// How many invoices the session's UPO names, once it has been read.
    pub in_upo: Option<usize>,
}

/// The updates that a listing allows.
#[derive(Default)]
pub struct Settlement {
    pub updates: Vec<AttemptUpdate>,
    pub settles_all: bool,
}

impl FinalSession<'_> {
    /// A session that failed has no UPO, even if it accepted some invoices. Each of those fetches its own.
    pub fn expects_upo(&self) -> bool {
        self.session.kind == SessionKind::Batch && self.report.status == SessionStatus::PROCESSED
    }

    fn lacks_upo(&self) -> bool {
        self.expects_upo() && self.in_upo.is_none()
    }

    /// Accepts the attempts that the session's UPO names.
    pub fn accept_by_upo(&self, attempts: Vec<OpenAttempt>, entries: Vec<UpoEntry>) -> Vec<AttemptUpdate> {
        let entries: BTreeMap<Digest, UpoEntry> = entries.into_iter().map(|entry| (entry.hash, entry)).collect();
        let accept = |attempt: OpenAttempt| {
            let entry = entries.get(&Digest(attempt.hash.0))?;
            let change = match attempt.outcome {
                Outcome::Accepted => InvoiceChange::StoreUpo,
                _ => InvoiceChange::Accept(Acceptance {
                    ksef_number: entry.ksef_number.clone(),
                    session: Some(self.session.reference.clone()),
                    accepted_at: entry.accepted_at,
                    is_offline: entry.is_offline,
                    has_upo: true,
                }),
            };
            let update = AttemptUpdate::new(attempt, Outcome::Accepted, change);
            Some(AttemptUpdate { status: Some(InvoiceStatus::ACCEPTED.0), ..update })
        };
        attempts.into_iter().filter_map(accept).collect()
    }

    /// The listing to read first for the attempts that have no result, if one is to be read now.
    pub fn first_listing(&self, attempts: &[OpenAttempt]) -> Option<Listing> {
        let waits_for_upo =
            self.lacks_upo() && self.report.invoice_count > ONE_PAGE && self.session.schedule.waited < UPO_TIMEOUT;
        match self.in_upo {
            _ if attempts.is_empty() || waits_for_upo => None,
            Some(_) => Some(Listing::Failed),
            None => Some(Listing::All),
        }
    }

    /// Whether the full listing is needed after this one. Absence from a UPO proves nothing, so only
    /// the full listing can show that an invoice is absent.
    pub fn needs_full_listing(&self, attempts: &[OpenAttempt], kind: Listing, listing: &SessionListing) -> bool {
        let lists_all = attempts.iter().all(|attempt| listing.get(attempt).is_some());
        kind == Listing::Failed && !(lists_all && self.adds_up(kind, listing))
    }

    fn adds_up(&self, kind: Listing, listing: &SessionListing) -> bool {
        let accepted = self.in_upo.filter(|_| kind == Listing::Failed).unwrap_or(0);
        // KSeF writes zero as null, and a session that has accepted something cannot be empty.
        let is_missing = self.report.invoice_count == 0 && self.report.status == SessionStatus::PROCESSED;
        !is_missing && listing.row_count + accepted == self.report.invoice_count
    }

    pub fn settle(
        &self,
        attempts: Vec<OpenAttempt>,
        kind: Listing,
        listing: &SessionListing,
        timing: Timing,
    ) -> Settlement {
        let total = attempts.len();
        let (mut updates, absent) = listing.updates(attempts, &self.session.reference, timing);
        let lists_whole_batch = self.session.kind == SessionKind::Batch && kind == Listing::All && absent.is_empty();
        let is_complete = lists_whole_batch || self.adds_up(kind, listing);
        updates.retain(|update| update.outcome != Outcome::Pending);
        let mut unproven = Vec::new();
        if is_complete {
            let why = FilingMessage::AbsentFromSession { status: self.report.status.0, text: self.report.text.clone() };
            updates.extend(absent.into_iter().map(|attempt| outcomes::not_filed(attempt, why.clone(), timing)));
        } else {
            let failed = updates.extract_if(.., |update| update.outcome == Outcome::Failed);
            unproven = failed.map(|update| update.attempt).chain(absent).collect();
        }
        let settles_all = updates.len() == total;
        if self.session.schedule.waited >= COUNT_TIMEOUT {
            let unblocked = unproven.into_iter().filter(|attempt| attempt.state != State::Blocked);
            updates.extend(unblocked.map(|attempt| self.block_unproven(attempt, listing)));
        }
        Settlement { settles_all, updates }
    }

    /// The attempt stays open, so a listing that adds up later still settles it.
    fn block_unproven(&self, attempt: OpenAttempt, listing: &SessionListing) -> AttemptUpdate {
        let message = FilingMessage::ResultUnproven { counted: self.report.invoice_count, listed: listing.row_count };
        let block = InvoiceChange::Block(Reason::new(ReasonCode::ResultUnproven, message));
        let (outcome, next) = (attempt.outcome, Some(attempt.schedule));
        AttemptUpdate { next, ..AttemptUpdate::new(attempt, outcome, block) }
    }

    /// How long this invoice should wait before it fetches its own UPO, if the session's may still come.
    pub fn own_upo_delay(&self, update: &AttemptUpdate) -> Option<Duration> {
        (self.lacks_upo() && update.outcome == Outcome::Accepted).then_some(OWN_UPO_DELAY)
    }

    /// Whether nothing more needs to be asked about the session.
    pub fn is_finished(&self, settlement: &Settlement) -> bool {
        settlement.settles_all && (!self.lacks_upo() || self.session.schedule.waited >= TIME_BUDGET)
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;
    use crate::Phase;

    #[test]
    fn only_a_listing_that_adds_up_allows_another_attempt() {
        let cases: [(&[_], _, _); 9] = [
            (&[], 0, Some("Failed, queued in 2 s")),
            (&[(2, 200)], 1, Some("Failed, queued in 2 s")),
            (&[(2, 200)], 2, None),
            (&[(2, 200)], 0, None),
            (&[(1, 550)], 2, None),
            (&[(1, 200)], 2, Some("Accepted, accepted")),
            (&[(1, 440), (1, 200)], 2, Some("Accepted, accepted")),
            (&[(1, 200), (1, 440)], 2, Some("Accepted, accepted")),
            (&[(1, 550), (1, 150)], 2, None),
        ];
        for (rows, invoice_count, expected) in cases {
            let session = &session(SessionKind::Online, Phase::Closed, 0);
            let results = FinalSession { session, report: &report(500, invoice_count), in_upo: None };
            let settlement = results.settle(vec![attempt(Outcome::Unknown)], Listing::All, &listing(rows), TIMING);
            assert_eq!(settlement.updates.first().map(summary).as_deref(), expected, "{rows:?}");
            assert_eq!(results.is_finished(&settlement), expected.is_some(), "{rows:?}");
        }
    }

    #[test]
    fn the_cheapest_listing_that_proves_the_result_is_read() {
        for (invoice_count, in_upo, minutes, failures, expected) in [
            (2, Some(1), 0, &[(1, 450)][..], "Failed"),
            (2, Some(1), 0, &[(2, 450)], "Failed, All"),
            (3, Some(1), 0, &[(1, 450)], "Failed, All"),
            (2, None, 0, &[], "All"),
            (1_001, None, 9, &[], ""),
            (1_001, None, 10, &[], "All"),
        ] {
            let session = &session(SessionKind::Batch, Phase::Closed, minutes);
            let results = FinalSession { session, report: &report(200, invoice_count), in_upo };
            let attempts = [attempt(Outcome::Packed)];
            let read = match results.first_listing(&attempts) {
                Some(kind) if results.needs_full_listing(&attempts, kind, &listing(failures)) => {
                    format!("{kind:?}, All")
                }
                Some(kind) => format!("{kind:?}"),
                None => String::new(),
            };
            assert_eq!(read, expected, "{invoice_count} {in_upo:?} {failures:?}");
        }
    }
}
