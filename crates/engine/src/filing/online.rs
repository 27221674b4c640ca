//! Sending one invoice online.

use std::time::Duration;

use sluza_domain::planning::QueueHead;
use sluza_domain::session::{foreign, online, outcomes};
use sluza_domain::{Phase, Session, Wait, WaitCause};
use sluza_invoice::Form;
use sluza_ksef::sessions::{self, Issuance};
use sluza_ksef::{Digest, Operation, SessionKey};

use super::form_code;
use crate::client::{CallError, Halt};
use crate::filing::Filing;
use crate::process::lock;

/// An invoice is held as read, encrypted, in Base64 and in the request.
const COPIES_OF_A_SEND: usize = 5;

impl Filing<'_> {
    pub(super) async fn send(self, form: Form, invoice: QueueHead) -> Result<(), Halt> {
        if let Some(change) = outcomes::cannot_be_filed(form) {
            return Ok(self.store.change_queued(self.lease, invoice.key, change).await?);
        }
        let Err(error) = self.try_send(form, &invoice).await else { return Ok(()) };
        let failure = error.unless_halt()?;
        let change = outcomes::not_delivered(&failure, invoice.waited, 0, self.timing());
        self.store.change_queued(self.lease, invoice.key, change).await?;
        self.block_context(&failure).await?;
        if failure.is_transient() { self.delay_sending().await } else { Ok(()) }
    }

    /// Keeps the next invoice from meeting the same failure at once, which would only waste permits.
    async fn delay_sending(self) -> Result<(), Halt> {
        let delay = {
            let mut last = lock(&self.client.send_delay);
            *last = online::next_send_delay(*last);
            *last
        };
        self.client.wait(Wait { cause: WaitCause::Retry, until: self.store.now() + delay }).await
    }

    /// An error means that the invoice is still in the queue, untouched.
    async fn try_send(self, form: Form, invoice: &QueueHead) -> Result<(), CallError> {
        let Some(session) = self.store.online_session(self.lease.context(), form).await? else {
            return self.open_online(form).await;
        };
        let max_invoices = self.client.current_limits().await?.sizes.online;
        let is_spent = online::is_full_or_expired(&session, max_invoices, self.store.now())
            || foreign::is_of_another_credential(&session, &self.client.credential_id);
        // One hash must mean one attempt in a session's listing.
        if is_spent || self.store.has_used(invoice.key, session.id).await? {
            return Ok(self.stop_sending(&session).await?);
        }
        let permit = self.client.admit(Operation::Send).await?;
        let _room = self.client.process.memory.reserve(COPIES_OF_A_SEND * invoice.bytes).await;
        let document = match self.store.intact_documents(vec![invoice.key]).await? {
            Ok(documents) => documents.concat(),
            Err(changed) => {
                permit.refund().await;
                return Ok(self.store.block_changed(self.lease, changed).await?);
            }
        };
        let Some(attempt) = self.store.mark_in_flight(self.lease, invoice.key, session.id).await? else {
            permit.refund().await;
            return Ok(());
        };
        // It may have been issued offline while it waited, but cannot be from here on.
        let issuance =
            Issuance { is_offline: attempt.is_offline, corrected: attempt.corrected_hash.map(|hash| Digest(hash.0)) };
        let call = sessions::send(&session.reference, &SessionKey(session.secret), &document, issuance);
        let result = permit.spend(&call).await;

        let failure = result.as_ref().and_then(|result| result.as_ref().err()).cloned();
        self.record(vec![outcomes::after_send(attempt, result, self.timing())]).await?;
        let Some(failure) = failure else {
            *lock(&self.client.send_delay) = Duration::ZERO;
            return Ok(());
        };
        let after = online::after_failed_send(&session, &failure, self.store.now());
        if after.stops_session {
            self.stop_sending(&session).await?;
        }
        if after.delays_sending {
            self.delay_sending().await?;
        }
        Ok(self.block_context(&failure).await?)
    }

    /// If the reply is lost, the session stays empty and KSeF cancels it.
    async fn open_online(self, form: Form) -> Result<(), CallError> {
        let key = SessionKey::generate();
        let opened = self.client.call_with_key(&key, |wrapped| sessions::open_online(form_code(form), wrapped)).await?;
        let expires_at = online::expiry(self.store.now(), self.client.moment_of(opened.valid_until));
        let opened = (opened.reference_number, self.client.credential_id.clone());
        Ok(self.store.add_online_session(self.lease, form, opened, key.0, expires_at).await?)
    }

    /// Ends sending to the session. Its invoices go on being followed.
    pub(super) async fn stop_sending(self, session: &Session) -> Result<(), Halt> {
        self.save_session(session, Phase::Closing, self.timing().at_once(Duration::ZERO), Vec::new()).await
    }
}
