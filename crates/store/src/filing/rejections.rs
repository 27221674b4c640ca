//! Noting that a rejected invoice is replaced or dismissed. `sluza_domain::invoice::rejection` has the rule.

use sluza_domain::invoice::admission::Related;
use sluza_domain::invoice::rejection;
use sluza_domain::tenants::{Action, Actor};
use sluza_domain::{Dismissal, InvoiceId, InvoiceRecord};

use crate::Store;
use crate::db::locks::Lock;
use crate::db::sql::{Db, Row};
use crate::error::Result;
use crate::tenants::audit;

/// The invoice `o` was not issued offline, is rejected, and is neither replaced nor dismissed.
pub(crate) const UNRESOLVED: &str =
    "o.state = 'rejected' AND o.is_offline = 0 AND o.successor IS NULL AND o.dismissed_at IS NULL";
/// Other writers wait for no more than this many dismissals.
pub(super) const DISMISSED_AT_ONCE: usize = 500;

pub(super) fn read_dismissal(row: &Row<'_>) -> Result<Option<Dismissal>> {
    Ok(Option::zip(row.get("dismissed_by")?, row.get("dismissed_at")?).map(|(by, at)| Dismissal { by, at }))
}

/// Call it when `successor` has taken the number that the related invoices had.
pub(super) fn note_successor(db: &Db<'_>, related: &Related, successor: &InvoiceId) -> Result<()> {
    let mut replaced = rejection::replaced_with_number(&related.same_number).filter(|other| other.id != *successor);
    replaced.try_for_each(|old| db.queue("UPDATE invoices SET successor = ?2 WHERE seq = ?1", &[&old.key, successor]))
}

impl Store {
    /// Dismisses those of the invoices that are still unresolved and were not issued offline, and says how many.
    pub async fn dismiss_rejected(&self, invoices: &[InvoiceRecord], actor: &Actor, name: &str) -> Result<usize> {
        let mut dismissed = 0;
        for chunk in invoices.chunks(DISMISSED_AT_ONCE).map(<[_]>::to_vec) {
            let locks: Vec<Lock> =
                chunk.iter().flat_map(|one| [Lock::of(&one.context), Lock::of(&one.seller)]).collect();
            let (entry, name) = (actor.did(Action::InvoiceDismissed), name.to_owned());
            let sql = format!(
                "UPDATE invoices AS o SET dismissed_by = ?2, dismissed_at = ?3 WHERE seq = ?1 AND {UNRESOLVED}"
            );
            let written = self.write(locks, move |db, now| {
                let counts =
                    db.counting(|| chunk.iter().try_for_each(|one| db.queue(&sql, &[&one.key, &name, &now.wall])))?;
                let mut changed = chunk.iter().zip(&counts).filter(|(_, count)| **count == 1);
                changed.try_for_each(|(invoice, _)| audit::add(db, now, &entry.clone().about_invoice(invoice)))?;
                Ok(counts.iter().sum::<usize>())
            });
            dismissed += written.await?;
        }
        Ok(dismissed)
    }
}
