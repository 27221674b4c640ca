//! Following a session to its end, which is also how an unknown outcome is reconciled.
//!
//! A send that is absent from an open session's listing may still be on its way. So the session is
//! closed first: once it is final nothing more can enter it, not even from a worker that stalled.

use std::time::Duration;

use sluza_ksef::sessions::{self, Listing, SessionInvoice};
use sluza_ksef::{ErrorCode, SessionRef, SessionStatus};
use sluza_store::{AttemptUpdate, Outcome, Phase, Schedule, Session, SessionKind};

use super::results::SessionListing;
use super::{Filing, outcomes, reference};
use crate::Recovery;
use crate::client::{CallError, Halt};

/// A hundred thousand invoices, the most that KSeF can be set to allow in a session.
const MAX_PAGES: usize = 100;

impl Filing<'_> {
    pub(super) async fn advance(self, session: &Session, open: &[Outcome]) -> Result<(), Halt> {
        let has_unknown = open.contains(&Outcome::Unknown);
        let awaits_result = has_unknown || open.contains(&Outcome::Pending) || open.contains(&Outcome::InFlight);
        let advanced = match (session.kind, session.phase) {
            (SessionKind::Batch, Phase::Packing | Phase::Open) => return self.deliver(session).await,
            (SessionKind::Online, Phase::Open) if has_unknown => self.look_for_unknown(session).await,
            (SessionKind::Online, Phase::Open) => return self.retire(session).await,
            (SessionKind::Online, Phase::Closing) if awaits_result => self.close_online(session).await,
            (SessionKind::Online, Phase::Closing) => return self.close_as_courtesy(session).await,
            (SessionKind::Online, _) | (_, Phase::Final) if !awaits_result => {
                return self.finish(session, Vec::new()).await;
            }
            _ => self.read_status(session).await,
        };
        match advanced {
            Ok(()) => Ok(()),
            Err(error) => self.poll_later(session, session.phase, Some(&error.unless_halt()?)).await,
        }
    }

    /// Adopts the references of the unknown sends that have arrived. If any has not, fences the session.
    async fn look_for_unknown(self, session: &Session) -> Result<(), CallError> {
        let attempts = self.store.open_attempts(session.id, &[Outcome::Unknown]).await?;
        let rows = match self.list(&reference(session), Listing::All).await {
            Err(error) if error.is_refusal() => SessionListing::default(),
            listed => SessionListing::from(listed?),
        };
        let (steps, absent) = rows.steps(attempts, &reference(session).0, self.timing());
        steps.iter().for_each(|_| self.count(Recovery::SendFound));
        let phase = if absent.is_empty() { Phase::Open } else { Phase::Closing };
        if phase == Phase::Closing {
            self.count(Recovery::SessionFenced);
        }
        Ok(self.save_session(session, phase, self.timing().at_once(Duration::ZERO), steps).await?)
    }

    async fn close_online(self, session: &Session) -> Result<(), CallError> {
        match self.client.call(&sessions::close_online(&reference(session))).await {
            // The status will tell whether it is closed already, and it is closed again if not.
            Err(error) if !error.is(&[ErrorCode::WRONG_SESSION_STATUS]) => Err(error),
            _ => Ok(self.poll_later(session, Phase::Closed, None).await?),
        }
    }

    /// Nothing depends on this session any more, so one try is enough.
    async fn close_as_courtesy(self, session: &Session) -> Result<(), Halt> {
        if session.expires_at.is_none_or(|at| self.store.now() < at)
            && let Err(error) = self.client.call(&sessions::close_online(&reference(session))).await
        {
            error.unless_halt()?;
        }
        self.finish(session, Vec::new()).await
    }

    async fn read_status(self, session: &Session) -> Result<(), CallError> {
        let report = self.client.call(&sessions::status(&reference(session))).await?;
        if report.status.is_final() {
            return self.conclude(session, &report).await;
        }
        if report.status != SessionStatus::OPEN {
            return Ok(self.poll_later(session, Phase::Closed, None).await?);
        }
        self.count(Recovery::ClosedAgain);
        match session.kind {
            SessionKind::Online => self.close_online(session).await,
            SessionKind::Batch => Ok(self.close_batch(session).await?),
        }
    }

    /// Every page of a listing.
    pub(super) async fn list(self, session: &SessionRef, listing: Listing) -> Result<Vec<SessionInvoice>, CallError> {
        let (mut rows, mut continuation) = (Vec::new(), None);
        for _ in 0..MAX_PAGES {
            let page = self.client.call(&sessions::list(session, listing, continuation.as_deref())).await?;
            continuation = page.next();
            rows.extend(page.invoices);
            if continuation.is_none() {
                break;
            }
        }
        Ok(rows)
    }

    /// Comes back to the session later: sooner while KSeF is processing, later after an error.
    pub(super) async fn poll_later(
        self,
        session: &Session,
        phase: Phase,
        error: Option<&CallError>,
    ) -> Result<(), Halt> {
        let (timing, waited) = (self.timing(), session.schedule.waited);
        let next = if error.is_some() { timing.retry(waited) } else { timing.poll(waited) };
        let mut steps = Vec::new();
        if outcomes::overdue(next.waited, error).is_some() {
            let attempts = self.store.open_attempts(session.id, &[Outcome::Packed, Outcome::Unknown]).await?;
            let unblocked = attempts.into_iter().filter(|attempt| !attempt.state.is_settled());
            steps.extend(unblocked.map(|attempt| outcomes::still_open(attempt, next, error)));
        }
        self.save_session(session, phase, next, steps).await
    }

    pub(super) async fn finish(self, session: &Session, steps: Vec<AttemptUpdate>) -> Result<(), Halt> {
        self.save_session(session, Phase::Final, self.timing().poll(session.schedule.waited), steps).await
    }

    pub(super) async fn save_session(
        self,
        session: &Session,
        phase: Phase,
        next: Schedule,
        steps: Vec<AttemptUpdate>,
    ) -> Result<(), Halt> {
        self.log(&steps);
        Ok(self.store.advance(self.lease, session.id, phase, next, steps).await?)
    }
}
