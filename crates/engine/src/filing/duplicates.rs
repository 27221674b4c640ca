//! Status 440 says that the number is taken, not that our invoice is in. Only the hash can tell.

use std::collections::BTreeMap;
use std::time::Duration;

use sluza_ksef::metadata::{self, Subject};
use sluza_ksef::sessions::{Listing, SessionInvoice};
use sluza_ksef::{Digest, KsefNumber, SessionRef};
use sluza_store::{Acceptance, AttemptUpdate, InvoiceChange, OpenAttempt, Outcome, Reason, SessionId, State};

use super::{Filing, outcomes};
use crate::Recovery;
use crate::client::{CallError, Halt};

const MAX_AT_ONCE: usize = 10_000;
/// Metadata queries are scarce, so tries start this far apart.
const FIRST_WAIT: Duration = Duration::from_secs(20);
/// How long the original may stay invisible before an operator is told.
const TIMEOUT: Duration = Duration::from_secs(20 * 60);
const SLOW_FOLLOW: Duration = Duration::from_secs(6 * 3600);

/// The invoice that holds the number.
struct DuplicateHolder {
    hash: Digest,
    acceptance: Acceptance,
}

impl Filing<'_> {
    pub(super) async fn compare_duplicates(self, session: SessionId) -> Result<(), Halt> {
        let mut by_named_session: BTreeMap<Option<String>, Vec<OpenAttempt>> = BTreeMap::new();
        for attempt in self.store.due_attempts(session, Outcome::Duplicate, MAX_AT_ONCE).await? {
            by_named_session.entry(attempt.original.session.clone()).or_default().push(attempt);
        }
        let mut unlisted = Vec::new();
        for (named, attempts) in by_named_session {
            match named {
                Some(named) => unlisted.extend(self.compare_with_listing(named, attempts).await?),
                None => unlisted.extend(attempts),
            }
        }
        for attempt in unlisted {
            let step = self.compare_with_metadata(attempt).await?;
            self.record(vec![step]).await?;
        }
        Ok(())
    }

    /// Settles those whose original is in the named session, and returns the others. KSeF sometimes names a wrong one.
    async fn compare_with_listing(self, named: String, attempts: Vec<OpenAttempt>) -> Result<Vec<OpenAttempt>, Halt> {
        let rows = match self.list(&SessionRef(named.clone()), Listing::All).await {
            Ok(rows) => rows,
            Err(error) if error.is_refusal() => return Ok(attempts),
            Err(error) => {
                let error = error.unless_halt()?;
                self.record(attempts.into_iter().map(|attempt| self.after_error(attempt, &error)).collect()).await?;
                return Ok(Vec::new());
            }
        };
        let holder = |row: &SessionInvoice| {
            Some(DuplicateHolder { hash: row.hash, acceptance: outcomes::acceptance(row, &named)? })
        };
        let accepted: BTreeMap<String, DuplicateHolder> =
            rows.iter().filter_map(holder).map(|holder| (holder.acceptance.ksef_number.clone(), holder)).collect();
        let (mut steps, mut unlisted) = (Vec::new(), Vec::new());
        for attempt in attempts {
            match attempt.original.ksef_number.as_deref().and_then(|number| accepted.get(number)) {
                Some(holder) => steps.push(self.compare(attempt, holder)),
                None => unlisted.push(attempt),
            }
        }
        self.record(steps).await?;
        Ok(unlisted)
    }

    async fn compare_with_metadata(self, attempt: OpenAttempt) -> Result<AttemptUpdate, Halt> {
        let subject = if self.lease.context().starts_with(&attempt.seller) { Subject::Seller } else { Subject::Buyer };
        let Some(query) =
            attempt.original.ksef_number.clone().and_then(|number| metadata::find(&KsefNumber(number), subject))
        else {
            return Ok(self.undecided(attempt, "KSeF did not name it"));
        };
        Ok(match self.client.call(&query).await {
            Ok(Some(found)) => {
                let acceptance = Acceptance {
                    is_offline: found.is_offline(),
                    ksef_number: found.ksef_number.0,
                    accepted_at: found.acquisition_date,
                    ..Acceptance::default()
                };
                self.compare(attempt, &DuplicateHolder { hash: found.invoice_hash, acceptance })
            }
            Ok(None) if attempt.schedule.waited < TIMEOUT => {
                let next = self.timing().retry(attempt.schedule.waited.max(FIRST_WAIT));
                outcomes::still_open(attempt, next, None)
            }
            Ok(None) => self.undecided(attempt, "KSeF does not show it"),
            Err(error) if error.is_refusal() => {
                self.undecided(attempt, &format!("reading it needs the InvoiceRead permission ({error})"))
            }
            Err(error) => self.after_error(attempt, &error.unless_halt()?),
        })
    }

    fn compare(self, attempt: OpenAttempt, holder: &DuplicateHolder) -> AttemptUpdate {
        self.count(Recovery::DuplicateCompared);
        if holder.hash == Digest(attempt.hash.0) {
            let step = outcomes::accepted(attempt, holder.acceptance.clone(), self.timing());
            return AttemptUpdate { detail: Some("KSeF already held these very bytes".into()), ..step };
        }
        let text = format!(
            "KSeF holds other bytes under this seller, type and number: {}. They may be this very invoice, exported at \
             another time: look at that one before you give this one another number",
            holder.acceptance.ksef_number
        );
        AttemptUpdate::new(attempt, Outcome::Rejected, InvoiceChange::Reject(Reason::new("number_conflict", text)))
    }

    fn after_error(self, attempt: OpenAttempt, error: &CallError) -> AttemptUpdate {
        let next = self.timing().retry(attempt.schedule.waited);
        outcomes::still_open(attempt, next, Some(error))
    }

    /// The attempt stays open, so that a retry compares again instead of drawing another 440.
    fn undecided(self, attempt: OpenAttempt, why: &str) -> AttemptUpdate {
        let original = attempt.original.ksef_number.as_deref().unwrap_or("an invoice");
        let text = format!(
            "KSeF already holds {original} under this number, and Sluza cannot tell whether it is this one: {why}"
        );
        let change = match attempt.state {
            State::Blocked => InvoiceChange::Keep,
            _ => InvoiceChange::Block(Reason::new("duplicate_unverified", text)),
        };
        let next = self.timing().after(SLOW_FOLLOW, attempt.schedule.waited);
        AttemptUpdate { next: Some(next), ..AttemptUpdate::new(attempt, Outcome::Duplicate, change) }
    }
}
