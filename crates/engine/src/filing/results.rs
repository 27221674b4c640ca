//! Fetching a final session's UPO and listings. `sluza_domain::session::results` says what they prove.

use std::time::Duration;

use sluza_domain::session::results::{FinalSession, Settlement};
use sluza_domain::{Outcome, Phase, Recovery, Session, SessionKind};
use sluza_ksef::SessionStatus;
use sluza_ksef::sessions::{Listing, SessionReport};

use crate::client::CallError;
use crate::filing::Filing;

impl Filing<'_> {
    pub(super) async fn read_results(self, session: &Session, report: &SessionReport) -> Result<(), CallError> {
        if report.status == SessionStatus::TOO_MANY_INVOICES {
            self.client.mark_limits_outdated();
        }
        let mut results = FinalSession { session, report, in_upo: None };
        if results.expects_upo()
            && let Some((entries, _room)) = self.fetch_session_upo(session, report).await?
        {
            results.in_upo = Some(entries.len());
            let attempts = self.store.open_attempts(session.id, &[Outcome::Packed, Outcome::Accepted]).await?;
            self.record(results.accept_by_upo(attempts, entries)).await?;
        }
        let mut settlement = self.settle_by_listing(&results).await?;
        for update in &mut settlement.updates {
            if update.attempt.outcome == Outcome::Unknown && update.reference.is_some() {
                self.count(Recovery::SendFound);
            }
            if let Some(delay) = results.own_upo_delay(update) {
                update.next = Some(self.timing().after(delay, Duration::ZERO));
            }
        }
        if results.is_finished(&settlement) {
            if session.kind == SessionKind::Batch {
                self.store.note_package(self.lease, session.format, report.status).await?;
            }
            return Ok(self.finish(session, settlement.updates).await?);
        }
        self.record(settlement.updates).await?;
        Ok(self.poll_later(session, Phase::Closed, None).await?)
    }

    async fn settle_by_listing(self, results: &FinalSession<'_>) -> Result<Settlement, CallError> {
        let session = results.session;
        let attempts =
            self.store.open_attempts(session.id, &[Outcome::Packed, Outcome::Unknown, Outcome::Pending]).await?;
        let Some(mut kind) = results.first_listing(&attempts) else {
            return Ok(Settlement { updates: Vec::new(), settles_all: attempts.is_empty() });
        };
        let mut listing = self.list(session, kind).await?.into();
        if results.needs_full_listing(&attempts, kind, &listing) {
            kind = Listing::All;
            listing = self.list(session, kind).await?.into();
        }
        Ok(results.settle(attempts, kind, &listing, self.timing()))
    }
}
