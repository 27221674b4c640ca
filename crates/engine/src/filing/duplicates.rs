//! After status 440, finding the invoice that holds the number, so that the two hashes can be compared.

use std::collections::BTreeMap;

use sluza_domain::session::duplicates;
use sluza_domain::session::duplicates::DuplicateHolder;
use sluza_domain::{AttemptUpdate, OpenAttempt, Outcome, Recovery, SessionId, SessionRef};
use sluza_ksef::metadata;
use sluza_ksef::sessions::Listing;

use crate::client::Halt;
use crate::filing::Filing;
const MAX_AT_ONCE: usize = 10_000;

impl Filing<'_> {
    pub(super) async fn compare_duplicates(self, session: SessionId) -> Result<(), Halt> {
        let mut by_named_session: BTreeMap<Option<SessionRef>, Vec<OpenAttempt>> = BTreeMap::new();
        for attempt in self.store.due_attempts(session, Outcome::Duplicate, MAX_AT_ONCE).await? {
            by_named_session.entry(attempt.original.session.clone()).or_default().push(attempt);
        }
        let mut unlisted = Vec::new();
        for (named, attempts) in by_named_session {
            match named {
                Some(named) => unlisted.extend(self.compare_with_listing(&named, attempts).await?),
                None => unlisted.extend(attempts),
            }
        }
        for attempt in unlisted {
            let update = self.compare_with_metadata(attempt).await?;
            self.record(vec![update]).await?;
        }
        Ok(())
    }

    /// Settles those whose holder is in the named session, and returns the others. KSeF sometimes names a wrong one.
    async fn compare_with_listing(
        self,
        named: &SessionRef,
        attempts: Vec<OpenAttempt>,
    ) -> Result<Vec<OpenAttempt>, Halt> {
        let holders = match self.list_by_reference(named, None, Listing::All).await {
            Ok(rows) => DuplicateHolder::all_in(&rows, named),
            Err(error) if error.is_refusal() => return Ok(attempts),
            Err(error) => {
                let failure = error.unless_halt()?;
                let postpone = |attempt: OpenAttempt| duplicates::after_failure(attempt, &failure, self.timing());
                self.record(attempts.into_iter().map(postpone).collect()).await?;
                return Ok(Vec::new());
            }
        };
        let mut updates = Vec::new();
        let mut unlisted = Vec::new();
        for attempt in attempts {
            match attempt.original.ksef_number.as_ref().and_then(|number| holders.get(number)) {
                Some(holder) => updates.push(self.compare(attempt, holder)),
                None => unlisted.push(attempt),
            }
        }
        self.record(updates).await?;
        Ok(unlisted)
    }

    async fn compare_with_metadata(self, attempt: OpenAttempt) -> Result<AttemptUpdate, Halt> {
        let role = duplicates::role_of(self.lease.context(), &attempt);
        let Some(query) = attempt.original.ksef_number.as_ref().and_then(|number| metadata::find(number, role)) else {
            return Ok(duplicates::not_found(attempt, false, self.timing()));
        };
        Ok(match self.client.call(&query).await {
            Ok(Some(found)) => self.compare(attempt, &found.into()),
            Ok(None) => duplicates::not_found(attempt, true, self.timing()),
            Err(error) => duplicates::after_failure(attempt, &error.unless_halt()?, self.timing()),
        })
    }

    fn compare(self, attempt: OpenAttempt, holder: &DuplicateHolder) -> AttemptUpdate {
        self.count(Recovery::DuplicateCompared);
        duplicates::compare(attempt, holder, || self.timing())
    }
}
