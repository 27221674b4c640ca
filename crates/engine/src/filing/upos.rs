//! Fetching and storing UPOs. Being accepted and having the proof are separate facts.

use futures_util::future::join_all;
use sluza_domain::session::outcomes;
use sluza_domain::{CallMessage, CredentialId, InvoiceKey, OpenAttempt, Outcome, Session};
use sluza_ksef::sessions::SessionReport;
use sluza_ksef::upo::{self, UpoEntry};
use sluza_ksef::{KsefNumber, SessionRef};
use tokio::sync::SemaphorePermit;

use crate::client::{CallError, ContextClient, Halt};
use crate::filing::Filing;

const PARALLEL_FETCHES: usize = 4;
/// An entry of a UPO, its parsed form, its attempt and its update.
const BYTES_FOR_A_RESULT: usize = 4_000;

/// Fetches and stores one invoice's own UPO.
pub(crate) async fn fetch_invoice_upo(
    client: &ContextClient,
    opened_by: Option<&CredentialId>,
    invoice: InvoiceKey,
    session: &SessionRef,
    number: &KsefNumber,
) -> Result<Vec<u8>, CallError> {
    let upo = client.call_about(opened_by, &upo::of_invoice(session, number)).await?;
    if !upo.names(number) {
        return Err(CallError::transient(CallMessage::UpoOfAnotherInvoice));
    }
    client.process.store.save_invoice_upo(client.context_id(), invoice, upo.xml.to_vec()).await?;
    Ok(upo.xml.into())
}

impl<'a> Filing<'a> {
    pub(super) async fn fetch_upos(self, session: &Session) -> Result<(), Halt> {
        let due = self.store.due_attempts(session.id, Outcome::Accepted, PARALLEL_FETCHES).await?;
        let mut failed = Vec::new();
        for (attempt, result) in join_all(due.into_iter().map(|attempt| self.fetch_upo(session, attempt))).await {
            if let Err(error) = result {
                failed.push((attempt, error.unless_halt()?));
            }
        }
        // Asking for each UPO of a session that may not be read would only use the quota up.
        if let Some((_, failure)) = failed.iter().find(|(attempt, failure)| {
            failure.is_foreign_session() && attempt.ksef_session.as_ref() == Some(&session.reference)
        }) {
            let failure = failure.clone();
            let all = self.store.open_attempts(session.id, &[Outcome::Accepted]).await?;
            failed = all.into_iter().map(|attempt| (attempt, failure.clone())).collect();
        }
        if failed.is_empty() {
            return Ok(());
        }
        let timing = self.timing();
        self.record(
            failed
                .into_iter()
                .map(|(attempt, failure)| outcomes::after_failed_upo(attempt, &failure, timing))
                .collect(),
        )
        .await
    }

    async fn fetch_upo(self, session: &Session, attempt: OpenAttempt) -> (OpenAttempt, Result<Vec<u8>, CallError>) {
        let accepted_in = attempt.ksef_session.clone().unwrap_or_default();
        let number = attempt.ksef_number.clone().unwrap_or_default();
        // After a status 440, the invoice was accepted in another session.
        let opened_by = session.opened_by.as_ref().filter(|_| accepted_in == session.reference);
        let fetched = fetch_invoice_upo(self.client, opened_by, attempt.invoice, &accepted_in, &number).await;
        (attempt, fetched)
    }

    /// Stores every page of a session's UPO and returns its entries, or `None` if a page cannot be had now. They come
    /// with the memory that recording them takes.
    pub(super) async fn fetch_session_upo(
        self,
        session: &Session,
        report: &SessionReport,
    ) -> Result<Option<(Vec<UpoEntry>, Option<SemaphorePermit<'a>>)>, Halt> {
        let process = &self.client.process;
        let bytes = self.store.batch_members(session.id).await?.len() * BYTES_FOR_A_RESULT;
        let mut room = process.memory.reserve(bytes).await;
        let mut entries = Vec::new();
        for (index, page) in report.upo_pages.iter().enumerate() {
            let upo = match process.ksef.download_upo(&page.download_url).await {
                Ok(upo) => upo,
                Err(_) => {
                    drop(room);
                    let fetched = self.call_about(session, &upo::of_session(&session.reference, page)).await;
                    room = process.memory.reserve(bytes).await;
                    match fetched {
                        Ok(upo) => upo,
                        Err(error) => return error.unless_halt().map(|_| None),
                    }
                }
            };
            self.store
                .save_session_upo(self.lease.context(), session.reference.clone(), index + 1, upo.xml.into())
                .await?;
            entries.extend(upo.entries);
        }
        Ok((!entries.is_empty()).then_some((entries, room)))
    }
}
