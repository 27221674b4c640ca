//! Cancelling an invoice, if `sluza_domain::invoice::cancellation` allows it.

use std::collections::BTreeSet;

use sluza_domain::invoice::cancellation;
use sluza_domain::invoice::cancellation::Cancellation;
use sluza_domain::{InvoiceChange, InvoiceKey, InvoiceRecord, Reason, ReasonCode, RequestMessage};

use super::dissolving::{dissolve, open_in};
use crate::Store;
use crate::db::locks::Lock;
use crate::db::sql::Db;
use crate::error::Result;
use crate::filing::invoices::record;
use crate::filing::leases::announce_work;
use crate::filing::transitions::{StateChange, change_invoices};
use crate::store::Now;
/// The caller holds the lock of the invoice's context. Returns the reason if it is not cancelled now.
pub(crate) fn cancel(db: &Db<'_>, now: Now, invoice: &InvoiceRecord, actor: &str) -> Result<Option<Reason>> {
    let (batch, open) = open_in(db, invoice.key)?.unzip();
    match cancellation::decide(invoice, open) {
        Cancellation::NotNeeded => Ok(None),
        Cancellation::Refused(reason) => Ok(Some(reason)),
        Cancellation::Deferred(reason) => {
            let sql = "UPDATE invoices SET cancel_asked_by = coalesce(cancel_asked_by, ?2) WHERE seq = ?1";
            db.queue(sql, &[&invoice.key, &actor]).map(|()| Some(reason))
        }
        Cancellation::Now => {
            batch.map_or(Ok(()), |batch| dissolve(db, now, batch))?;
            // A correction may have been waiting for it.
            announce_work(db, now, &invoice.context)?;
            change_invoices(db, now, [StateChange::new(invoice.key, &InvoiceChange::Cancel)], Some(actor))
                .map(|()| None)
        }
    }
}

/// Cancels those of the invoices that were to be cancelled. Call it in the transaction that ends their attempts.
pub(crate) fn honour_wishes(db: &Db<'_>, now: Now, unfiled: &BTreeSet<InvoiceKey>) -> Result<()> {
    if unfiled.is_empty() {
        return Ok(());
    }
    let sql = "SELECT seq, cancel_asked_by FROM invoices WHERE cancel_asked_by IS NOT NULL";
    let wishes: Vec<(InvoiceKey, String)> =
        db.all(sql, &[], |row| Ok((row.get("seq")?, row.get("cancel_asked_by")?)))?;
    let mut own = wishes.iter().filter(|(key, _)| unfiled.contains(key));
    own.try_for_each(|(key, actor)| cancel(db, now, &record(db, *key)?, actor).map(drop))
}

impl Store {
    /// Returns the invoice as it is afterwards, and the reason if it is not cancelled now.
    pub async fn cancel(&self, invoice: &InvoiceRecord, actor: &str) -> Result<(InvoiceRecord, Option<Reason>)> {
        let key = invoice.key;
        let context = invoice.context.clone();
        let actor = actor.to_owned();
        self.write([Lock::of(&context)], move |db, now| {
            let current = record(db, key)?;
            let refusal = if current.context == context {
                cancel(db, now, &current, &actor)?
            } else {
                // It has just been moved, and this transaction does not hold the other context's lock.
                Some(Reason::new(ReasonCode::TooLate, RequestMessage::CannotCancelMoved))
            };
            Ok((record(db, key)?, refusal))
        })
        .await
    }
}
