//! Cancelling an invoice, if `sluza_domain::invoice::cancellation` allows it.

use sluza_domain::invoice::cancellation;
use sluza_domain::{InvoiceRecord, Reason, ReasonCode, RequestMessage};

use crate::Store;
use crate::db::locks::Lock;
use crate::db::sql::Db;
use crate::error::Result;
use crate::filing::attempts::open_attempt;
use crate::filing::invoices::record;
use crate::filing::leases::announce_work;
use crate::filing::transitions::{StateChange, change_invoices};
use crate::store::Now;
/// The caller holds the lock of the invoice's context. Returns the reason if it is too late.
pub(crate) fn cancel(db: &Db<'_>, now: Now, invoice: &InvoiceRecord, actor: Option<&str>) -> Result<Option<Reason>> {
    match cancellation::decide(invoice, open_attempt(db, invoice.key)?.is_some()) {
        Err(reason) => Ok(Some(reason)),
        Ok(None) => Ok(None),
        Ok(Some(change)) => {
            // A correction may have been waiting for it.
            announce_work(db, &invoice.context)?;
            change_invoices(db, now, [StateChange::new(invoice.key, &change)], actor).map(|()| None)
        }
    }
}

impl Store {
    /// Returns the invoice as it is afterwards, and the reason if it is too late to cancel it.
    pub async fn cancel(
        &self,
        invoice: &InvoiceRecord,
        actor: Option<&str>,
    ) -> Result<(InvoiceRecord, Option<Reason>)> {
        let key = invoice.key;
        let context = invoice.context.clone();
        let actor = actor.map(str::to_owned);
        self.write([Lock::of(&context)], move |db, now| {
            let current = record(db, key)?;
            let refusal = if current.context == context {
                cancel(db, now, &current, actor.as_deref())?
            } else {
                // It has just been moved, and this transaction does not hold the other context's lock.
                Some(Reason::new(ReasonCode::TooLate, RequestMessage::CannotCancelInFlight))
            };
            Ok((record(db, key)?, refusal))
        })
        .await
    }
}
