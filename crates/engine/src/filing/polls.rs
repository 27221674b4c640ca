//! Asking after online invoices that KSeF is processing. They are never sent again from here.

use std::time::Duration;

use futures_util::future::try_join_all;
use sluza_ksef::InvoiceRef;
use sluza_ksef::sessions::{self, Listing, SessionInvoice};
use sluza_store::{AttemptUpdate, OpenAttempt, Outcome, Session};

use super::results::SessionListing;
use super::{Filing, outcomes, reference};
use crate::client::{CallError, Halt};

/// With this many due at once, single polls would outrun their quota, and one listing serves them all.
const LISTING_FROM: usize = 30;
const MAX_AT_ONCE: usize = 1_000;
const PARALLEL_POLLS: usize = 8;
/// A download from the link gets this long before the UPO is asked for through the API.
const LINK_HEAD_START: Duration = Duration::from_secs(5);

impl Filing<'_> {
    pub(super) async fn poll(self, session: &Session) -> Result<(), Halt> {
        let mut due = self.store.due_attempts(session.id, Outcome::Pending, MAX_AT_ONCE).await?;
        if due.len() >= LISTING_FROM {
            match self.list(&reference(session), Listing::All).await {
                Ok(rows) => {
                    let (steps, absent) = SessionListing::from(rows).steps(due, &reference(session).0, self.timing());
                    self.record(steps).await?;
                    due = absent;
                }
                Err(error) => drop(error.unless_halt()?),
            }
        }
        try_join_all(due.into_iter().take(PARALLEL_POLLS).map(|attempt| self.poll_one(session, attempt)))
            .await
            .map(drop)
    }

    async fn poll_one(self, session: &Session, attempt: OpenAttempt) -> Result<(), Halt> {
        let call =
            sessions::invoice_status(&reference(session), &InvoiceRef(attempt.reference.clone().unwrap_or_default()));
        match self.client.call(&call).await {
            Ok(row) => self.take_status(session, attempt, row).await,
            Err(error) => self.record(vec![self.after_failed_poll(attempt, error.unless_halt()?)]).await,
        }
    }

    fn after_failed_poll(self, attempt: OpenAttempt, error: CallError) -> AttemptUpdate {
        const REFUSAL_PATIENCE: Duration = Duration::from_secs(60);
        let waited = attempt.schedule.waited;
        if error.is_refusal() && waited >= REFUSAL_PATIENCE && outcomes::context_block(&error).is_none() {
            // KSeF does not know its own reference, so the session has to tell.
            return outcomes::explained(outcomes::unknown(attempt, self.timing()), &error);
        }
        outcomes::still_open(attempt, self.timing().retry(waited), Some(&error))
    }

    async fn take_status(self, session: &Session, attempt: OpenAttempt, row: SessionInvoice) -> Result<(), Halt> {
        let invoice = attempt.invoice;
        let mut step = outcomes::from_row(attempt, &row, &reference(session).0, self.timing());
        let (Outcome::Accepted, Some(link), Some(number)) = (step.outcome, &row.upo, &row.ksef_number) else {
            return self.record(vec![step]).await;
        };
        step.next = Some(self.timing().after(LINK_HEAD_START, Duration::ZERO));
        self.record(vec![step]).await?;
        if let Ok(upo) = self.client.process.ksef.download_upo(link).await
            && upo.names(number)
        {
            self.store.save_invoice_upo(self.lease.context(), invoice, upo.xml.into()).await?;
        }
        Ok(())
    }
}
