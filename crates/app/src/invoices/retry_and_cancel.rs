//! What an operator can do with an invoice that is not filed.

use sluza_domain::invoice::rejection::{self, Dismissing};
use sluza_domain::invoice::retry;
use sluza_domain::tenants::Action;
use sluza_domain::{Filter, InvoiceId, InvoiceRecord, Page, Reason, State};

use super::InvoiceQuery;
use crate::app::App;
use crate::caller::Caller;
use crate::error::Result;

pub struct Retried {
    pub resumed: usize,
    /// The invoices that a retry cannot file.
    pub refused: Vec<(InvoiceId, Reason)>,
}

impl App {
    /// Resumes those of the invoices that are blocked or skipped. Nothing is sent again while KSeF may have it.
    pub async fn retry_all(&self, caller: &Caller, invoices: &[InvoiceRecord]) -> Result<Retried> {
        caller.check_may_write()?;
        invoices.iter().try_for_each(|invoice| caller.check_sees(&invoice.context))?;
        let blocked = invoices.iter().filter(|invoice| invoice.state == State::Blocked);
        self.reread_credentials(blocked.map(|invoice| invoice.context.clone()).collect()).await;
        let refused = invoices.iter().filter_map(|invoice| Some((invoice.id.clone(), retry::refusal(invoice)?)));
        let retried =
            Retried { refused: refused.collect(), resumed: self.store.retry(invoices, Some(caller.name())).await? };
        let stopped = invoices.iter().filter(|invoice| matches!(invoice.state, State::Blocked | State::Skipped));
        self.store
            .add_to_audit(stopped.map(|invoice| caller.did(Action::InvoiceRetried).about_invoice(invoice)).collect())
            .await?;
        Ok(retried)
    }

    /// Retries one invoice, and returns it as it is afterwards.
    pub async fn retry(&self, caller: &Caller, id: &str) -> Result<InvoiceRecord> {
        caller.check_may_write()?;
        match self.retry_all(caller, &[self.invoice(caller, id).await?]).await?.refused.pop() {
            Some((_, reason)) => Err(reason.into()),
            None => self.invoice(caller, id).await,
        }
    }

    /// Retries the blocked invoices that match, and says how many they were.
    pub async fn retry_blocked(&self, caller: &Caller, query: &InvoiceQuery) -> Result<usize> {
        caller.check_may_write()?;
        let filter = Filter { state: Some(State::Blocked), ..self.invoice_filter(caller, query).await? };
        Ok(self.retry_all(caller, &self.store.list(&filter, Page::ALL).await?).await?.resumed)
    }

    /// Notes that a rejected invoice needs nothing more, and returns it as it is afterwards.
    pub async fn dismiss(&self, caller: &Caller, id: &str) -> Result<InvoiceRecord> {
        caller.check_may_write()?;
        let invoice = self.invoice(caller, id).await?;
        match rejection::dismissing(&invoice) {
            Dismissing::Refused(reason) => Err(reason.into()),
            Dismissing::NotNeeded => Ok(invoice),
            Dismissing::Cancel => self.cancel(caller, id).await,
            Dismissing::Note => {
                self.store.dismiss_rejected(&[invoice], caller.actor(), caller.name()).await?;
                self.invoice(caller, id).await
            }
        }
    }

    /// Dismisses the rejected invoices that match, and says how many they were. Offline ones are left, since each
    /// has a legal deadline.
    pub async fn dismiss_rejected(&self, caller: &Caller, query: &InvoiceQuery) -> Result<usize> {
        caller.check_may_write()?;
        let filter =
            Filter { state: Some(State::Rejected), only_unresolved: true, ..self.invoice_filter(caller, query).await? };
        let invoices = self.store.list(&filter, Page::ALL).await?;
        Ok(self.store.dismiss_rejected(&invoices, caller.actor(), caller.name()).await?)
    }

    /// Cancels an invoice that KSeF does not have, and frees its number. If KSeF may have it, this is an error, and
    /// the invoice is cancelled later unless its open attempt files it.
    pub async fn cancel(&self, caller: &Caller, id: &str) -> Result<InvoiceRecord> {
        caller.check_may_write()?;
        let (invoice, refusal) = self.cancel_and_record(caller, &self.invoice(caller, id).await?).await?;
        refusal.map_or(Ok(invoice), |reason| Err(reason.into()))
    }

    /// Returns the invoice as it is afterwards, and the reason if it is not cancelled now.
    pub(crate) async fn cancel_and_record(
        &self,
        caller: &Caller,
        before: &InvoiceRecord,
    ) -> Result<(InvoiceRecord, Option<Reason>)> {
        let (after, refusal) = self.store.cancel(before, caller.name()).await?;
        if after.state == State::Cancelled && before.state != State::Cancelled {
            self.record(caller.did(Action::InvoiceCancelled).about_invoice(&after)).await?;
        } else if after.is_to_be_cancelled && !before.is_to_be_cancelled {
            self.record(caller.did(Action::CancellationRequested).about_invoice(&after)).await?;
        }
        Ok((after, refusal))
    }
}
