//! Reading a final session's results, and deciding what may be sent again.

use std::collections::BTreeMap;
use std::time::Duration;

use sluza_ksef::sessions::{Listing, SessionInvoice, SessionReport};
use sluza_ksef::upo::UpoEntry;
use sluza_ksef::{Digest, InvoiceStatus, SessionStatus};
use sluza_store::{Acceptance, AttemptUpdate, InvoiceChange, OpenAttempt, Outcome, Phase, Session, SessionKind};

use super::{Filing, outcomes, reference};
use crate::Recovery;
use crate::backoff::{TIME_BUDGET, Timing};
use crate::client::CallError;

/// A listing of up to this many invoices costs one permit.
const ONE_PAGE: usize = 1_000;
/// How long a large batch waits for its UPO before the costly full listing serves instead.
const UPO_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// How long invoices accepted by a listing wait for their session's UPO before each fetches its own.
const OWN_UPO_DELAY: Duration = Duration::from_secs(30 * 60);

/// A listing, with the most telling row for each hash.
#[derive(Default)]
pub(super) struct SessionListing {
    best: BTreeMap<Digest, SessionInvoice>,
    count: usize,
}

impl From<Vec<SessionInvoice>> for SessionListing {
    fn from(rows: Vec<SessionInvoice>) -> Self {
        // A hash is listed twice if a request was delivered twice. A failure counts only if nothing else is there.
        let rank =
            |status: InvoiceStatus| (status == InvoiceStatus::ACCEPTED, status.is_pending(), !status.is_retryable());
        let mut listing = Self { best: BTreeMap::new(), count: rows.len() };
        for row in rows {
            if listing.best.get(&row.hash).is_none_or(|other| rank(row.status) > rank(other.status)) {
                listing.best.insert(row.hash, row);
            }
        }
        listing
    }
}

impl SessionListing {
    pub(super) fn get(&self, attempt: &OpenAttempt) -> Option<&SessionInvoice> {
        self.best.get(&Digest(attempt.hash.0))
    }

    /// The steps for the attempts that are listed, and the attempts that are not.
    pub(super) fn steps(
        &self,
        attempts: Vec<OpenAttempt>,
        session: &str,
        timing: Timing,
    ) -> (Vec<AttemptUpdate>, Vec<OpenAttempt>) {
        let (mut steps, mut absent) = (Vec::new(), Vec::new());
        for attempt in attempts {
            match self.get(&attempt) {
                Some(row) => steps.push(outcomes::from_row(attempt, row, session, timing)),
                None => absent.push(attempt),
            }
        }
        (steps, absent)
    }

    /// The steps that a final session allows, and whether they settle every attempt.
    ///
    /// `elsewhere` counts the invoices that the session's UPO accounts for. Nothing is replayed
    /// unless they and the rows add up to the session's count: an unseen row could be an acceptance.
    fn verdicts(
        &self,
        attempts: Vec<OpenAttempt>,
        report: &SessionReport,
        elsewhere: usize,
        session: &str,
        timing: Timing,
    ) -> (Vec<AttemptUpdate>, bool) {
        let total = attempts.len();
        let is_complete = self.count + elsewhere == report.invoice_count;
        let (mut steps, absent) = self.steps(attempts, session, timing);
        steps.retain(|step| step.outcome != Outcome::Pending && (is_complete || step.outcome != Outcome::Failed));
        if is_complete {
            let why =
                format!("no trace of it in its session, whose last status is {}: {}", report.status.0, report.text);
            steps.extend(absent.into_iter().map(|attempt| outcomes::replay(attempt, why.clone(), timing)));
        }
        let settles_all = steps.len() == total;
        (steps, settles_all)
    }
}

impl Filing<'_> {
    pub(super) async fn conclude(self, session: &Session, report: &SessionReport) -> Result<(), CallError> {
        use Outcome::{Packed, Pending, Unknown};
        if report.status == SessionStatus::TOO_MANY_INVOICES {
            self.client.mark_limits_outdated();
        }
        let (id, is_batch) = (reference(session), session.kind == SessionKind::Batch);
        // A session that failed has no UPO, even if it accepted some invoices. Each of those fetches its own.
        let expects_upo = is_batch && report.status == SessionStatus::PROCESSED;
        let proven = if expects_upo { self.settle_by_upo(session, report).await? } else { None };
        let lacks_upo = expects_upo && proven.is_none();

        let attempts = self.store.open_attempts(session.id, &[Packed, Unknown, Pending]).await?;
        let waits_for_upo = lacks_upo && report.invoice_count > ONE_PAGE && session.schedule.waited < UPO_TIMEOUT;
        let (mut steps, mut settles_all) = (Vec::new(), attempts.is_empty());
        if !settles_all && !waits_for_upo {
            // Absence from a UPO proves nothing, so only the full listing may declare an invoice absent.
            let failed = if proven.is_some() {
                SessionListing::from(self.list(&id, Listing::Failed).await?)
            } else {
                SessionListing::default()
            };
            let suffices = attempts.iter().all(|attempt| failed.get(attempt).is_some());
            (steps, settles_all) =
                match proven.filter(|proven| suffices && proven + failed.count == report.invoice_count) {
                    Some(proven) => failed.verdicts(attempts, report, proven, &id.0, self.timing()),
                    None => SessionListing::from(self.list(&id, Listing::All).await?).verdicts(
                        attempts,
                        report,
                        0,
                        &id.0,
                        self.timing(),
                    ),
                };
        }
        for step in &mut steps {
            if step.attempt.outcome == Unknown && step.reference.is_some() {
                self.count(Recovery::SendFound);
            }
            if lacks_upo && step.outcome == Outcome::Accepted {
                step.next = Some(self.timing().after(OWN_UPO_DELAY, Duration::ZERO));
            }
        }

        if settles_all && (!lacks_upo || session.schedule.waited >= TIME_BUDGET) {
            return Ok(self.finish(session, steps).await?);
        }
        self.record(steps).await?;
        Ok(self.poll_later(session, Phase::Closed, None).await?)
    }

    /// Stores a batch's UPO and accepts what it names. Returns how many that is, or `None` if there is no UPO yet.
    async fn settle_by_upo(self, session: &Session, report: &SessionReport) -> Result<Option<usize>, CallError> {
        let Some(entries) = self.fetch_session_upo(session, report).await? else { return Ok(None) };
        let count = entries.len();
        let entries: BTreeMap<Digest, UpoEntry> = entries.into_iter().map(|entry| (entry.hash, entry)).collect();
        let prove = |attempt: OpenAttempt| {
            let entry = entries.get(&Digest(attempt.hash.0))?;
            let change = match attempt.outcome {
                Outcome::Accepted => InvoiceChange::Prove,
                _ => InvoiceChange::Accept(Acceptance {
                    ksef_number: entry.ksef_number.0.clone(),
                    session: session.reference.clone(),
                    accepted_at: entry.accepted_at,
                    is_offline: entry.is_offline,
                    has_upo: true,
                }),
            };
            Some(AttemptUpdate {
                status: Some(InvoiceStatus::ACCEPTED.0),
                ..AttemptUpdate::new(attempt, Outcome::Accepted, change)
            })
        };
        let attempts = self.store.open_attempts(session.id, &[Outcome::Packed, Outcome::Accepted]).await?;
        self.record(attempts.into_iter().filter_map(prove).collect()).await?;
        Ok(Some(count))
    }
}

#[cfg(test)]
mod tests {
    use super::super::outcomes::tests::{TIMING, attempt, row, summary};
    use super::*;

    #[test]
    fn only_a_complete_listing_allows_a_replay() {
        // Our invoice has hash 1.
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
        for (listed, invoice_count, expected) in cases {
            let rows =
                SessionListing::from(listed.iter().map(|(hash, status)| row(*hash, *status)).collect::<Vec<_>>());
            let report =
                SessionReport { status: SessionStatus(500), text: String::new(), invoice_count, upo_pages: Vec::new() };
            let (steps, settles_all) = rows.verdicts(vec![attempt(Outcome::Unknown)], &report, 0, "session", TIMING);
            assert_eq!(
                (steps.first().map(summary).as_deref(), settles_all),
                (expected, expected.is_some()),
                "{listed:?}"
            );
        }
    }
}
