//! Finding corrections whose original is not filed. `sluza_domain::invoice::corrections` has the rule.

use sluza_domain::invoice::corrections;
use sluza_domain::{ContextId, InvoiceKey, ReasonCode, State};

use crate::db::sql::Db;
use crate::db::values::names;
use crate::error::Result;
use crate::filing::retry::resume;
use crate::filing::transitions::{StateChange, change_invoices};
use crate::{Lease, Store};
/// The invoice `o` is a rejected offline one that has no technical correction in force.
pub(crate) const UNREPLACED: &str = "o.is_offline = 1 AND o.state = 'rejected' AND o.replaces IS NULL
    AND NOT EXISTS (SELECT 1 FROM invoices r WHERE r.replaces = o.id AND r.released = 0)";

/// SQL that is true if the invoice `i` corrects an invoice that is in one of these states, or is [`UNREPLACED`].
pub(crate) fn has_original_in(states: &[State]) -> String {
    format!(
        "EXISTS (SELECT 1 FROM corrections c JOIN invoices o ON o.number = c.original_number
         WHERE c.invoice = i.seq AND o.seller = i.seller AND o.context = i.context AND o.is_correction = 0
         AND (o.state IN ({}) OR {UNREPLACED}))",
        names(states)
    )
}

#[derive(Default)]
pub(crate) struct CorrectionsToReview {
    /// Queued, although their original is blocked.
    pub(crate) to_block: Vec<InvoiceKey>,
    /// Blocked, although their original no longer is.
    pub(crate) to_resume: Vec<InvoiceKey>,
}

pub(crate) fn corrections_to_review(db: &Db<'_>, context: &ContextId) -> Result<CorrectionsToReview> {
    let any = format!(
        "SELECT EXISTS (SELECT 1 FROM invoices WHERE state = 'blocked' AND context = ?1)
         OR EXISTS (SELECT 1 FROM invoices o WHERE o.context = ?1 AND {UNREPLACED})"
    );
    if !db.scalar::<bool>(&any, &[context])? {
        return Ok(CorrectionsToReview::default());
    }
    let is_held_back = has_original_in(&corrections::BLOCKED_BY);
    let code = ReasonCode::OriginalBlocked;
    let select = |condition: String| {
        db.column(&format!("SELECT i.seq FROM invoices i WHERE i.context = ?1 AND {condition}"), &[context])
    };
    Ok(CorrectionsToReview {
        to_block: select(format!("i.state = 'queued' AND i.is_correction = 1 AND {is_held_back}"))?,
        to_resume: select(format!("i.state = 'blocked' AND i.reason_code = '{code}' AND NOT {is_held_back}"))?,
    })
}

impl Store {
    /// Shows a correction as blocked for as long as its original is.
    pub async fn review_corrections(&self, lease: &Lease) -> Result<()> {
        self.write_under(lease, |db, now, context| {
            let CorrectionsToReview { to_block, to_resume } = corrections_to_review(db, context)?;
            let block = corrections::block();
            change_invoices(db, now, to_block.into_iter().map(|invoice| StateChange::new(invoice, &block)), None)?;
            to_resume.into_iter().try_for_each(|invoice| resume(db, now, invoice, context, None).map(drop))
        })
        .await
    }
}
