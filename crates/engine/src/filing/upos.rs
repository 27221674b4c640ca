//! Fetching and storing UPOs. Being accepted and having the proof are separate facts.

use futures_util::future::try_join_all;
use sluza_domain::session::outcomes;
use sluza_domain::{AttemptUpdate, CallMessage, InvoiceKey, OpenAttempt, Outcome, Session, SessionId};
use sluza_ksef::sessions::SessionReport;
use sluza_ksef::upo::{self, UpoEntry};
use sluza_ksef::{KsefNumber, SessionRef};

use crate::client::{CallError, ContextClient, Halt};
use crate::filing::Filing;

const PARALLEL_FETCHES: usize = 4;

/// Fetches and stores one invoice's own UPO.
pub(crate) async fn fetch_invoice_upo(
    client: &ContextClient,
    invoice: InvoiceKey,
    session: &SessionRef,
    number: &KsefNumber,
) -> Result<Vec<u8>, CallError> {
    let upo = client.call(&upo::of_invoice(session, number)).await?;
    if !upo.names(number) {
        return Err(CallError::transient(CallMessage::UpoOfAnotherInvoice));
    }
    client.process.store.save_invoice_upo(client.context_id(), invoice, upo.xml.to_vec()).await?;
    Ok(upo.xml.into())
}

impl Filing<'_> {
    pub(super) async fn fetch_upos(self, session: SessionId) -> Result<(), Halt> {
        let due = self.store.due_attempts(session, Outcome::Accepted, PARALLEL_FETCHES).await?;
        try_join_all(due.into_iter().map(|attempt| self.fetch_upo(attempt))).await.map(drop)
    }

    async fn fetch_upo(self, attempt: OpenAttempt) -> Result<(), Halt> {
        let session = attempt.ksef_session.clone().unwrap_or_default();
        let number = attempt.ksef_number.clone().unwrap_or_default();
        let Err(error) = fetch_invoice_upo(self.client, attempt.invoice, &session, &number).await else {
            return Ok(());
        };
        let gives_up = outcomes::gives_up_on_upo(&attempt, &error.unless_halt()?);
        let next = (!gives_up).then(|| self.timing().retry(attempt.schedule.waited));
        self.record(vec![AttemptUpdate { next, ..AttemptUpdate::new(attempt, Outcome::Accepted, None) }]).await
    }

    /// Stores every page of a session's UPO and returns its entries, or `None` if a page cannot be had now.
    pub(super) async fn fetch_session_upo(
        self,
        session: &Session,
        report: &SessionReport,
    ) -> Result<Option<Vec<UpoEntry>>, Halt> {
        let mut entries = Vec::new();
        for (index, page) in report.upo_pages.iter().enumerate() {
            let upo = match self.client.process.ksef.download_upo(&page.download_url).await {
                Ok(upo) => upo,
                Err(_) => match self.client.call(&upo::of_session(&session.reference, page)).await {
                    Ok(upo) => upo,
                    Err(error) => return error.unless_halt().map(|_| None),
                },
            };
            self.store
                .save_session_upo(self.lease.context(), session.reference.clone(), index + 1, upo.xml.into())
                .await?;
            entries.extend(upo.entries);
        }
        Ok(Some(entries).filter(|entries| !entries.is_empty()))
    }
}
