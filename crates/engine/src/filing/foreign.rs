//! Settling by metadata the invoices of a session that no credential of ours may read.

use sluza_domain::session::{duplicates, foreign};
use sluza_domain::{OpenAttempt, Outcome, Phase, Recovery, Session};
use sluza_ksef::metadata::{self, Subject};

use super::Filing;
use crate::client::{CallError, Halt};

impl Filing<'_> {
    pub(super) async fn settle_by_metadata(self, session: &Session) -> Result<(), Halt> {
        let mut missing =
            self.store.open_attempts(session.id, &[Outcome::Packed, Outcome::Unknown, Outcome::Pending]).await?;
        if missing.is_empty() && self.store.open_attempts(session.id, &[Outcome::Accepted]).await?.is_empty() {
            return self.finish(session, Vec::new()).await;
        }
        let failure = self.search(session, &mut missing).await.err().map(CallError::unless_halt).transpose()?;
        let (phase, next, updates) = foreign::after_search(session, missing, failure.as_ref(), self.timing());
        self.save_session(session, phase.max(Phase::Closed), next, updates).await
    }

    /// Accepts the attempts that it finds, and leaves the others in `missing`.
    async fn search(self, session: &Session, missing: &mut Vec<OpenAttempt>) -> Result<(), CallError> {
        let role = |attempt: &OpenAttempt| duplicates::role_of(self.lease.context(), attempt);
        let searches: Vec<(Subject, Option<String>)> = if missing.len() <= foreign::FOUND_BY_NUMBER {
            missing.iter().map(|attempt| (role(attempt), Some(attempt.invoice_number.clone()))).collect()
        } else {
            let is_needed = |subject: &Subject| missing.iter().any(|attempt| role(attempt) == *subject);
            [Subject::Seller, Subject::Buyer].into_iter().filter(is_needed).map(|subject| (subject, None)).collect()
        };
        for (subject, number) in searches {
            let span = foreign::span(subject, self.client.ksef_time_of(session.opened_at));
            for page in 0..metadata::MAX_PAGES {
                let found = self.client.call(&metadata::received(span, number.as_deref(), page)).await?;
                let updates = foreign::accept_found(session, missing, &found.invoices, self.timing());
                updates.iter().for_each(|_| self.count(Recovery::FoundByMetadata));
                self.record(updates).await?;
                if missing.is_empty() || !found.has_more {
                    break;
                }
            }
        }
        Ok(())
    }
}
