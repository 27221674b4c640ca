//! Fetching and storing UPOs. Being accepted and having the proof are separate facts.

use futures_util::future::try_join_all;
use sluza_ksef::sessions::SessionReport;
use sluza_ksef::upo::{self, UpoEntry};
use sluza_ksef::{Failure, KsefNumber, SessionRef};
use sluza_store::{AttemptUpdate, InvoiceChange, InvoiceKey, OpenAttempt, Outcome, Session, SessionId};

use super::{Filing, reference};
use crate::backoff::TIME_BUDGET;
use crate::client::{CallError, ContextClient, Halt};

const PARALLEL_FETCHES: usize = 4;

/// Fetches and stores one invoice's own UPO.
pub(crate) async fn fetch_invoice_upo(
    client: &ContextClient,
    invoice: InvoiceKey,
    session: &str,
    number: &str,
) -> Result<Vec<u8>, CallError> {
    let number = KsefNumber(number.to_owned());
    let upo = client.call(&upo::of_invoice(&SessionRef(session.to_owned()), &number)).await?;
    if !upo.names(&number) {
        return Err(Failure::MaybeSent("the UPO is for another invoice".into()).into());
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
        let (session, number) = (attempt.ksef_session.as_deref(), attempt.ksef_number.as_deref());
        let fetched =
            fetch_invoice_upo(self.client, attempt.invoice, session.unwrap_or_default(), number.unwrap_or_default())
                .await;
        let Err(error) = fetched else { return Ok(()) };
        let error = error.unless_halt()?;
        // The invoice stays accepted either way, and `sluza upo` can try again at any time.
        let gives_up = attempt.schedule.waited >= TIME_BUDGET || matches!(error.failure(), Some(Failure::Forbidden(_)));
        let next = (!gives_up).then(|| self.timing().retry(attempt.schedule.waited));
        self.record(vec![AttemptUpdate { next, ..AttemptUpdate::new(attempt, Outcome::Accepted, InvoiceChange::Keep) }])
            .await
    }

    /// Stores every page of a session's UPO and returns its entries, or `None` if a page cannot be had now.
    pub(super) async fn fetch_session_upo(
        self,
        session: &Session,
        report: &SessionReport,
    ) -> Result<Option<Vec<UpoEntry>>, Halt> {
        let (id, mut entries) = (reference(session), Vec::new());
        for (index, page) in report.upo_pages.iter().enumerate() {
            let upo = match self.client.process.ksef.download_upo(&page.download_url).await {
                Ok(upo) => upo,
                Err(_) => match self.client.call(&upo::of_session(&id, page)).await {
                    Ok(upo) => upo,
                    Err(error) => return error.unless_halt().map(|_| None),
                },
            };
            self.store.save_session_upo(self.lease.context(), id.0.clone(), index + 1, upo.xml.into()).await?;
            entries.extend(upo.entries);
        }
        Ok(Some(entries).filter(|entries| !entries.is_empty()))
    }
}
