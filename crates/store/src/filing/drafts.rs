//! Storing the result of converting one of Stripe's objects.

use std::time::Duration;

use sluza_domain::invoice::admission;
use sluza_domain::invoice::references::{Basis, Own};
use sluza_domain::invoice::sources::SourceStatus;
use sluza_domain::{ContextId, InvoiceChange, InvoiceKey, InvoiceRecord, Reason, ReasonCode, Schedule, State};
use sluza_invoice::Invoice;

use crate::Store;
use crate::db::locks::Lock;
use crate::db::number_index::{self, Table};
use crate::db::search_keys::number_key;
use crate::db::sql::Db;
use crate::error::Result;
use crate::filing::admission::{related, store_document};
use crate::filing::invoices::record;
use crate::filing::json_drafts::corrections_of;
use crate::filing::leases::announce_work;
use crate::filing::rejections::note_successor;
use crate::filing::retry::resume;
use crate::filing::sources::{NewDraft, insert_draft, key_of, redate, schedule, status, submitted_by_stripe};
use crate::filing::transitions::{StateChange, change_invoices};
use crate::store::Now;

pub enum DraftResult {
    /// The invoice, and the link of its QR code.
    Converted(Invoice, String),
    Postponed(Reason, Schedule),
    /// It is claimed again if it has a schedule.
    Skipped(Reason, Option<Schedule>),
    Blocked(Reason),
}

/// A result, and what it was worked out from. It is stored only if all of that still holds.
pub struct Settlement {
    pub result: DraftResult,
    /// By source id, with `None` for a source that was not there.
    pub seen: Vec<(String, Option<SourceStatus>)>,
    pub basis: Option<Basis>,
    /// The lines that it leaves to corrections of earlier invoices.
    pub credits: Vec<NewDraft>,
}

impl From<DraftResult> for Settlement {
    fn from(result: DraftResult) -> Self {
        Self { result, seen: Vec::new(), basis: None, credits: Vec::new() }
    }
}

/// Gives a draft its bytes and its number.
pub(crate) fn fill_draft(db: &Db<'_>, key: InvoiceKey, invoice: &Invoice, qr_invoice: &str) -> Result<()> {
    let Invoice { number, kind, hash, bytes, corrects, .. } = invoice;
    db.queue(
        "UPDATE invoices SET number = ?2, kind = ?3, hash = ?4, size = ?5, is_correction = ?6, qr_invoice = ?7,
         number_key = ?8 WHERE seq = ?1",
        &[&key, number, kind, hash, &bytes.len(), &!corrects.is_empty(), &qr_invoice, &number_key(number)],
    )?;
    number_index::note_written(db, Table::Invoices, [key.0])?;
    store_document(db, key, invoice)
}

fn still_holds(db: &Db<'_>, draft: &InvoiceRecord, Settlement { seen, basis, .. }: &Settlement) -> Result<bool> {
    for (source_id, before) in seen {
        if status(db, &draft.context, source_id)? != *before {
            return Ok(false);
        }
    }
    let Some(basis) = basis else { return Ok(true) };
    let corrections = corrections_of(db, &draft.context, &basis.seller, &basis.number)?;
    Ok(basis.still_holds(&corrections, Own { number: &draft.number, key: Some(draft.key) }))
}

/// Corrections that were put aside because their invoice was skipped are converted again, now that it is not.
fn resume_corrections(db: &Db<'_>, now: Now, context: &ContextId, source_id: Option<&str>) -> Result<()> {
    let sql = "SELECT s.invoice FROM sources s CROSS JOIN invoices i
        WHERE s.context = ?1 AND s.credited = ?2 AND i.seq = s.invoice AND i.reason_code || '' = ?3";
    let keys: Vec<InvoiceKey> = db.column(sql, &[context, &source_id, &ReasonCode::OriginalSkipped])?;
    keys.into_iter().try_for_each(|key| resume(db, now, key, context, None).map(drop))
}

fn convert(db: &Db<'_>, now: Now, draft: &InvoiceRecord, invoice: &Invoice, qr_invoice: &str) -> Result<InvoiceChange> {
    let related = related(db, invoice, None)?;
    let change = admission::of_converted_draft(invoice, &related);
    if change == InvoiceChange::Convert {
        fill_draft(db, draft.key, invoice, qr_invoice)?;
        redate(db, now, draft, invoice.issued_on)?;
        note_successor(db, &related, &draft.id)?;
        resume_corrections(db, now, &draft.context, draft.source_id.as_deref())?;
        announce_work(db, now, &draft.context)?;
    }
    Ok(change)
}

impl Store {
    /// Applies only to a draft that is still waiting, so each object is converted once.
    pub async fn settle_draft(&self, draft: &InvoiceRecord, settlement: Settlement) -> Result<()> {
        let key = draft.key;
        self.write([Lock::of(&draft.context)], move |db, now| {
            let (draft, at_once) = (record(db, key)?, Schedule { due_at: now.steady, waited: Duration::ZERO });
            if draft.state != State::Waiting {
                return Ok(());
            }
            if !still_holds(db, &draft, &settlement)? {
                return schedule(db, key, Some(at_once));
            }
            let (change, next) = match settlement.result {
                DraftResult::Postponed(reason, next) => (InvoiceChange::Postpone(reason), Some(next)),
                DraftResult::Skipped(reason, next) => (InvoiceChange::Skip(reason), next),
                DraftResult::Blocked(reason) => (InvoiceChange::Block(reason), None),
                DraftResult::Converted(invoice, qr_invoice) => {
                    let change = convert(db, now, &draft, &invoice, &qr_invoice)?;
                    // From now on the schedule is the write-back's.
                    let next = (change == InvoiceChange::Convert).then_some(at_once);
                    (change, next)
                }
            };
            // The same commit divides the lines between the invoice and its credits, so each is filed once.
            for credit in
                settlement.credits.iter().filter(|_| matches!(change, InvoiceChange::Convert | InvoiceChange::Skip(_)))
            {
                if key_of(db, &credit.context, &credit.source_id)?.is_none() {
                    insert_draft(db, now, credit, submitted_by_stripe())?;
                }
            }
            schedule(db, key, next)?;
            change_invoices(db, now, [StateChange::new(key, &change)], None)
        })
        .await
    }
}
