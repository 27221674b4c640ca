//! Sending one invoice online.

use std::time::Duration;

use sluza_invoice::Form;
use sluza_ksef::sessions::{self, Issuance};
use sluza_ksef::{Digest, ErrorCode, Failure, Operation, SessionKey};
use sluza_store::{Phase, QueueHead, Session};

use super::{Filing, form_code, outcomes, reference};
use crate::client::{CallError, Halt};
use crate::process::lock;
use crate::waits::{Cause, Wait};

/// KSeF can deny knowing a session for this long after opening it.
const NEW_SESSION_GRACE: Duration = Duration::from_secs(60);
/// A session is left this long before KSeF would close it, or at nine tenths of a shorter life.
const EXPIRY_MARGIN: Duration = Duration::from_secs(5 * 60);

const FIRST_SEND_DELAY: Duration = Duration::from_millis(500);
/// One new session this often stays well within the hour's quota.
const LONGEST_SEND_DELAY: Duration = Duration::from_secs(60);

impl Filing<'_> {
    pub(super) async fn send(self, form: Form, invoice: QueueHead) -> Result<(), Halt> {
        let Err(error) = self.try_send(form, &invoice).await else { return Ok(()) };
        let error = error.unless_halt()?;
        let change = outcomes::not_delivered(&error, invoice.waited, 0, self.timing());
        self.store.change_queued(self.lease, invoice.key, change).await?;
        self.block_context(&error).await?;
        if error.failure().is_some_and(Failure::is_transient) { self.delay_sending().await } else { Ok(()) }
    }

    /// Keeps the next invoice from running into the same trouble at once, which would only burn
    /// permits. The hold doubles until a send gets through.
    async fn delay_sending(self) -> Result<(), Halt> {
        let hold = {
            let mut last = lock(&self.client.send_delay);
            *last = (*last * 2).clamp(FIRST_SEND_DELAY, LONGEST_SEND_DELAY);
            *last
        };
        self.client.wait(Wait { cause: Cause::Retry, until: self.store.now() + hold }).await
    }

    /// An error means that the invoice is still in the queue, untouched.
    async fn try_send(self, form: Form, invoice: &QueueHead) -> Result<(), CallError> {
        let Some(session) = self.store.online_session(self.lease.context(), form).await? else {
            return self.open_online(form).await;
        };
        let is_spent = session.sent >= self.client.current_limits().await?.sizes.online.max(1)
            || session.expires_at.is_some_and(|at| at <= self.store.now());
        // One hash must mean one attempt in a session's listing.
        if is_spent || self.store.has_used(invoice.key, session.id).await? {
            return Ok(self.retire(&session).await?);
        }
        let document = self.store.documents(vec![invoice.key]).await?.concat();

        let permit = self.client.admit(Operation::Send).await?;
        let Some(attempt) = self.store.mark_in_flight(self.lease, invoice.key, session.id).await? else {
            permit.refund().await;
            return Ok(());
        };
        // It may have been issued offline while it waited, but cannot be from here on.
        let issuance =
            Issuance { is_offline: attempt.is_offline, corrected: attempt.corrected_hash.map(|hash| Digest(hash.0)) };
        let call = sessions::send(&reference(&session), &SessionKey(session.secret), &document, issuance);
        let result = permit.spend(&call).await;

        let error = result.as_ref().and_then(|result| result.as_ref().err()).cloned();
        self.record(vec![outcomes::after_send(attempt, result, self.timing())]).await?;
        let Some(error) = error else {
            *lock(&self.client.send_delay) = Duration::ZERO;
            return Ok(());
        };
        let is_new = self.store.now().since(session.opened_at) < NEW_SESSION_GRACE;
        if error.is(&[ErrorCode::WRONG_SESSION_STATUS, ErrorCode::SESSION_IN_MAINTENANCE, ErrorCode::SESSION_FULL])
            || (error.is(&[ErrorCode::NO_SUCH_SESSION]) && !is_new)
        {
            self.retire(&session).await?;
        }
        if error.is(&[ErrorCode::WRONG_SESSION_STATUS, ErrorCode::SESSION_IN_MAINTENANCE, ErrorCode::NO_SUCH_SESSION]) {
            self.delay_sending().await?;
        }
        Ok(self.block_context(&error).await?)
    }

    /// If the reply is lost, the session stays empty and KSeF cancels it.
    async fn open_online(self, form: Form) -> Result<(), CallError> {
        let key = SessionKey::generate();
        let opened = self.client.call_with_key(&key, |wrapped| sessions::open_online(form_code(form), wrapped)).await?;
        let (now, ends_at) = (self.store.now(), self.client.moment_of(opened.valid_until));
        // A session that seemed to end at once would be opened again and again; KSeF's 21180 is the backstop.
        let expires_at = (ends_at - EXPIRY_MARGIN.min(ends_at.since(now) / 10)).max(now + NEW_SESSION_GRACE);
        Ok(self.store.add_online_session(self.lease, form, opened.reference_number.0, key.0, expires_at).await?)
    }

    /// Ends sending to the session. Its invoices go on being followed.
    pub(super) async fn retire(self, session: &Session) -> Result<(), Halt> {
        self.save_session(session, Phase::Closing, self.timing().at_once(Duration::ZERO), Vec::new()).await
    }
}
