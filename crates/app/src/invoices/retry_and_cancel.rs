//! What an operator can do with an invoice that is not filed.

use sluza_domain::invoice::retry;
use sluza_domain::{InvoiceId, InvoiceRecord, Reason};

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
        let refused = invoices.iter().filter_map(|invoice| Some((invoice.id.clone(), retry::refusal(invoice)?)));
        Ok(Retried { refused: refused.collect(), resumed: self.store.retry(invoices, Some(caller.name())).await? })
    }

    /// Retries one invoice, and returns it as it is afterwards.
    pub async fn retry(&self, caller: &Caller, id: &str) -> Result<InvoiceRecord> {
        caller.check_may_write()?;
        match self.retry_all(caller, &[self.invoice(caller, id).await?]).await?.refused.pop() {
            Some((_, reason)) => Err(reason.into()),
            None => self.invoice(caller, id).await,
        }
    }

    /// Cancels an invoice that KSeF does not have, and frees its number. If KSeF may have it, this is an error, and
    /// the invoice is cancelled later unless its open attempt files it.
    pub async fn cancel(&self, caller: &Caller, id: &str) -> Result<InvoiceRecord> {
        caller.check_may_write()?;
        let (invoice, refusal) = self.store.cancel(&self.invoice(caller, id).await?, caller.name()).await?;
        refusal.map_or(Ok(invoice), |reason| Err(reason.into()))
    }
}
