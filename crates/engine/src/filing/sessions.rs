//! Following a session to its end, as `sluza_domain::session::machine` directs. This also reconciles unknown outcomes.

use std::time::Duration;

use sluza_domain::session::machine::{AfterStatus, SessionAction};
use sluza_domain::session::{SessionListing, machine, outcomes};
use sluza_domain::{
    AttemptUpdate, CallFailure, CredentialId, Outcome, Phase, Recovery, Schedule, Session, SessionKind,
};
use sluza_ksef::SessionRef;
use sluza_ksef::sessions::{self, Listing, SessionInvoice};

use super::RECORDED_AT_ONCE;
use crate::client::{CallError, Halt};
use crate::filing::Filing;

/// A hundred thousand invoices, the most that KSeF can be set to allow in a session.
const MAX_PAGES: usize = 100;

impl Filing<'_> {
    pub(super) async fn advance(self, session: &Session, open: &[Outcome]) -> Result<(), Halt> {
        let advanced = match machine::next_action(session, open) {
            SessionAction::DeliverBatch => return self.deliver(session).await,
            SessionAction::FindUnknownSends => self.find_unknown_sends(session).await,
            SessionAction::StopSending => return self.stop_sending(session).await,
            SessionAction::CloseOnline => self.close_online(session).await,
            SessionAction::CloseUnused => return self.close_unused(session).await,
            SessionAction::ReadStatus => self.read_status(session).await,
            SessionAction::Finish => return self.finish(session, Vec::new()).await,
        };
        match advanced {
            Ok(()) => Ok(()),
            Err(error) => self.poll_later(session, session.phase, Some(&error.unless_halt()?)).await,
        }
    }

    async fn find_unknown_sends(self, session: &Session) -> Result<(), CallError> {
        let attempts = self.store.open_attempts(session.id, &[Outcome::Unknown]).await?;
        let rows = match self.list(session, Listing::All).await {
            Err(error) if error.is_refusal() => SessionListing::default(),
            listed => SessionListing::from(listed?),
        };
        let (phase, updates) = machine::after_search(session, attempts, &rows, self.timing());
        updates.iter().for_each(|_| self.count(Recovery::SendFound));
        if phase == Phase::Closing {
            self.count(Recovery::SessionFenced);
        }
        Ok(self.save_session(session, phase, self.timing().at_once(Duration::ZERO), updates).await?)
    }

    async fn close_online(self, session: &Session) -> Result<(), CallError> {
        match self.call_about(session, &sessions::close_online(&session.reference)).await {
            Ok(()) => {}
            Err(CallError::Failed(failure)) if machine::is_closed_despite(&failure) => {}
            Err(error) => return Err(error),
        }
        Ok(self.poll_later(session, Phase::Closed, None).await?)
    }

    async fn close_unused(self, session: &Session) -> Result<(), Halt> {
        if session.expires_at.is_none_or(|at| self.store.now() < at)
            && let Err(error) = self.call_about(session, &sessions::close_online(&session.reference)).await
        {
            error.unless_halt()?;
        }
        self.finish(session, Vec::new()).await
    }

    async fn read_status(self, session: &Session) -> Result<(), CallError> {
        let report = match self.call_about(session, &sessions::status(&session.reference)).await {
            Err(error) if error.is_foreign_session() => return Ok(self.settle_by_metadata(session).await?),
            report => report?,
        };
        match machine::after_status(report.status) {
            AfterStatus::ReadResults => self.read_results(session, &report).await,
            AfterStatus::KeepPolling => Ok(self.poll_later(session, Phase::Closed, None).await?),
            AfterStatus::CloseAgain => {
                self.count(Recovery::ClosedAgain);
                match session.kind {
                    SessionKind::Online => self.close_online(session).await,
                    SessionKind::Batch => Ok(self.close_batch(session).await?),
                }
            }
        }
    }

    pub(super) async fn list(self, session: &Session, listing: Listing) -> Result<Vec<SessionInvoice>, CallError> {
        self.list_by_reference(&session.reference, session.opened_by.as_ref(), listing).await
    }

    /// Every page of a listing.
    pub(super) async fn list_by_reference(
        self,
        session: &SessionRef,
        opened_by: Option<&CredentialId>,
        listing: Listing,
    ) -> Result<Vec<SessionInvoice>, CallError> {
        let (mut rows, mut continuation) = (Vec::new(), None);
        for _ in 0..MAX_PAGES {
            let page =
                self.client.call_about(opened_by, &sessions::list(session, listing, continuation.as_deref())).await?;
            continuation = page.next();
            rows.extend(page.invoices);
            if continuation.is_none() {
                break;
            }
        }
        Ok(rows)
    }

    pub(super) async fn poll_later(
        self,
        session: &Session,
        phase: Phase,
        failure: Option<&CallFailure>,
    ) -> Result<(), Halt> {
        let next = machine::next_poll(session, failure, self.timing());
        let mut updates = Vec::new();
        if outcomes::overdue(next.waited, failure).is_some() {
            let attempts = self.store.open_attempts(session.id, &[Outcome::Packed, Outcome::Unknown]).await?;
            updates = machine::block_overdue(attempts, next, failure);
        }
        self.save_session(session, phase, next, updates).await
    }

    pub(super) async fn finish(self, session: &Session, updates: Vec<AttemptUpdate>) -> Result<(), Halt> {
        self.save_session(session, Phase::Final, self.timing().poll(session.schedule.waited), updates).await
    }

    pub(super) async fn save_session(
        self,
        session: &Session,
        phase: Phase,
        next: Schedule,
        mut updates: Vec<AttemptUpdate>,
    ) -> Result<(), Halt> {
        // Each update stands by itself, so a crash between these writes only leaves fewer attempts open.
        if updates.len() > RECORDED_AT_ONCE {
            self.record(std::mem::take(&mut updates)).await?;
        }
        self.log(&updates);
        Ok(self.store.advance(self.lease, session.id, phase, next, updates).await?)
    }
}
