//! Invoices in JSON that wait for an exchange rate or for other invoices. Until such a draft is converted, its
//! document is the JSON, and `ready_at` says when to try again.

use std::time::Duration;

use sluza_domain::invoice::admission;
use sluza_domain::invoice::references::Own;
use sluza_domain::{
    ContextId, InvoiceChange, InvoiceKey, InvoiceRecord, Mode, Reason, Schedule, State, Submission, SubmitOptions,
};

use crate::Store;
use crate::db::locks::Lock;
use crate::db::sql::Db;
use crate::error::Result;
use crate::filing::admission::related;
use crate::filing::documents::document;
use crate::filing::drafts::fill_draft;
use crate::filing::invoices::{SELECT_INVOICE, read_invoice, record};
use crate::filing::leases::announce_work;
use crate::filing::offline::go_offline;
use crate::filing::transitions::{StateChange, change_invoices};
use crate::store::Now;

pub struct JsonDraft {
    pub invoice: InvoiceRecord,
    pub json: Vec<u8>,
    pub wants_offline: bool,
    pub waited: Duration,
}

pub enum JsonDraftResult {
    Converted(Box<Submission>),
    /// It is tried again at `schedule`, or as soon as the invoice `waits_for` has ended.
    Postponed {
        reason: Reason,
        schedule: Schedule,
        waits_for: Option<InvoiceKey>,
    },
    Rejected(Reason),
    Blocked(Reason),
}

pub(super) fn corrections_of(
    db: &Db<'_>,
    context: &ContextId,
    seller: &str,
    number: &str,
) -> Result<Vec<InvoiceRecord>> {
    // Appending '' keeps the databases from reading all of the context's invoices.
    let sql = format!(
        "{SELECT_INVOICE} WHERE seq IN (SELECT invoice FROM corrections WHERE original_number = ?1)
         AND seller || '' = ?2 AND context || '' = ?3 ORDER BY seq"
    );
    db.all(&sql, &[&number, &seller, context], read_invoice)
}

/// The caller holds the context's lock.
pub(crate) fn basis_holds(db: &Db<'_>, options: &SubmitOptions, own: Own<'_>) -> Result<bool> {
    options.basis.iter().try_fold(true, |holds, basis| {
        Ok(holds && basis.still_holds(&corrections_of(db, &options.context, &basis.seller, &basis.number)?, own))
    })
}

fn convert(db: &Db<'_>, now: Now, key: InvoiceKey, submission: &Submission) -> Result<()> {
    let Submission { options, invoice, qr_invoice, qr_certificate, .. } = submission;
    // It stays due, and is converted again from the new state.
    if !basis_holds(db, options, Own { number: &invoice.number, key: Some(key) })? {
        return Ok(());
    }
    let mut related = related(db, invoice, None)?;
    related.same_number.retain(|other| other.key != key);
    let change = admission::of_converted_draft(invoice, &related);
    change_invoices(db, now, [StateChange::new(key, &change)], None)?;
    if change != InvoiceChange::Convert {
        return Ok(());
    }
    db.queue("DELETE FROM documents WHERE invoice = ?1", &[&key])?;
    fill_draft(db, key, invoice, qr_invoice)?;
    let sql = "UPDATE invoices SET seller = ?2, issuer = ?3 WHERE seq = ?1";
    db.queue(sql, &[&key, &invoice.seller.as_str(), &invoice.issuer.as_str()])?;
    let mode = admission::mode_of_converted_draft(submission, &related);
    if mode != Mode::Auto {
        let sql = "UPDATE invoices SET online_only = ?2, batch_only = ?3, awaited = 0 WHERE seq = ?1";
        db.queue(sql, &[&key, &(mode == Mode::Online), &(mode == Mode::Batch)])?;
    }
    if options.is_offline {
        go_offline(db, now, key, &options.context, qr_certificate.as_deref())?;
    }
    announce_work(db, now, &options.context)
}

impl Store {
    /// The context's invoices that correct this one, in the order of their submission.
    pub async fn corrections_of(&self, context: &ContextId, seller: &str, number: &str) -> Result<Vec<InvoiceRecord>> {
        let (context, seller, number) = (context.clone(), seller.to_owned(), number.to_owned());
        self.read(move |db, _| corrections_of(db, &context, &seller, &number)).await
    }

    /// Some of the drafts that are due. Two nodes may get the same one, and the first result counts.
    pub async fn due_json_drafts(&self, limit: usize) -> Result<Vec<InvoiceKey>> {
        let sql = "SELECT seq FROM invoices d WHERE state = 'waiting' AND json_hash IS NOT NULL AND (ready_at <= ?1
                       OR (SELECT state FROM invoices WHERE seq = d.waits_for) IN ('accepted', 'rejected', 'cancelled'))
                   ORDER BY ready_at LIMIT ?2";
        self.read(move |db, now| db.column(sql, &[&now.steady, &limit])).await
    }

    /// `None` if it is no longer waiting.
    pub async fn json_draft(&self, key: InvoiceKey) -> Result<Option<JsonDraft>> {
        self.read(move |db, _| {
            let json = document(db, key)?;
            let sql = "SELECT wants_offline, waited FROM invoices WHERE seq = ?1 AND state = 'waiting'";
            let found = db.first(sql, &[&key], |row| Ok((row.get("wants_offline")?, row.get("waited")?)))?;
            let draft =
                |(wants_offline, waited)| Ok(JsonDraft { invoice: record(db, key)?, json, wants_offline, waited });
            found.map(draft).transpose()
        })
        .await
    }

    /// Applies only to a draft that is still waiting in the same context, so each is converted once.
    pub async fn settle_json_draft(&self, draft: &InvoiceRecord, result: JsonDraftResult) -> Result<()> {
        let (key, context) = (draft.key, draft.context.clone());
        self.write([Lock::of(&draft.context), Lock::of(&draft.seller)], move |db, now| {
            let current = record(db, key)?;
            if current.state != State::Waiting || current.context != context {
                return Ok(());
            }
            let change = match result {
                JsonDraftResult::Converted(submission) => return convert(db, now, key, &submission),
                JsonDraftResult::Postponed { reason, schedule, waits_for } => {
                    let sql = "UPDATE invoices SET ready_at = ?2, waited = ?3, waits_for = ?4 WHERE seq = ?1";
                    db.queue(sql, &[&key, &schedule.due_at, &schedule.waited, &waits_for])?;
                    InvoiceChange::Postpone(reason)
                }
                JsonDraftResult::Rejected(reason) => InvoiceChange::Reject(reason),
                JsonDraftResult::Blocked(reason) => InvoiceChange::Block(reason),
            };
            change_invoices(db, now, [StateChange::new(key, &change)], None)
        })
        .await
    }
}
