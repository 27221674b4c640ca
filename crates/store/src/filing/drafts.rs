//! Objects from Stripe. Each has a row in `invoices` from the start: a draft, which holds no number and
//! has no document, until it is converted. The object itself never changes.

use crate::db::number_index::{self, Table};
use crate::tenants::audit;
use crate::tenants::contexts::has_left;
use sluza_domain::tenants::{Action, Actor};
use std::time::Duration;

use jiff::civil::Date;
use sluza_domain::invoice::{MAX_ATTEMPTS, admission};
use sluza_domain::{ContextId, InvoiceChange, InvoiceId, InvoiceKey, InvoiceRecord, Reason, Schedule, State};
use sluza_invoice::{Form, Hash, Invoice, deadline};

use crate::Store;
use crate::db::conditions::{Conditions, Order};
use crate::db::locks::Lock;
use crate::db::sql::Db;
use crate::error::Result;
use crate::filing::admission::{related, store_document};
use crate::filing::cancellation::cancel;
use crate::filing::deadlines::{NEVER, outages};
use crate::filing::invoices::record;
use crate::filing::leases::announce_work;
use crate::filing::transitions::{StateChange, change_invoices};
use crate::store::Now;

/// Longer than a few slow calls take. Two workers on one object would do no harm.
const CLAIM_TERM: Duration = Duration::from_secs(60);
/// After this, a voided invoice that has no correction here is no longer reported.
const MAX_VOID_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct NewDraft {
    /// Used only if the object is new.
    pub id: InvoiceId,
    pub context: ContextId,
    pub source_id: String,
    pub number: String,
    pub issued_on: Date,
    pub json: Vec<u8>,
    pub is_void: bool,
}

pub struct DraftSource {
    pub invoice: InvoiceRecord,
    pub json: Vec<u8>,
    pub waited: Duration,
}

pub enum DraftResult {
    /// The invoice, and the link of its QR code.
    Converted(Invoice, String),
    Postponed(Reason, Schedule),
    Skipped(Reason),
    Blocked(Reason),
}

fn insert_draft(db: &Db<'_>, now: Now, new: &NewDraft) -> Result<InvoiceKey> {
    let NewDraft { id, context, source_id, number, issued_on, json, .. } = new;
    let deadline = deadline(*issued_on, now.wall, &outages(db, now)?).unwrap_or(NEVER);
    let key: InvoiceKey = db.insert(
        "INSERT INTO invoices (id, context, source_id, hash, size, form, seller, issuer, kind, number, released,
             issued_on, is_correction, online_only, batch_only, awaited, created_at, state, ready_at, last_attempt,
             qr_invoice, deadline, is_draft)
         VALUES (?1, ?2, ?3, ?4, 1, ?5, ?6, ?6, ?7, ?8, -1, ?9, 0, 0, 0, 0, ?10, 'waiting', ?11, ?12, '', ?13, 1)",
        &[
            id,
            context,
            source_id,
            &Hash::of(json),
            &Form::Fa3,
            &context.nip(),
            &"draft",
            number,
            issued_on,
            &now.wall,
            &now.steady,
            &MAX_ATTEMPTS,
            &deadline,
        ],
    )?;
    db.queue("UPDATE invoices SET released = seq WHERE seq = ?1", &[&key])?;
    number_index::note_written(db, Table::Invoices, [key.0])?;
    let sql = "INSERT INTO sources (invoice, context, source_id, json, due_at) VALUES (?1, ?2, ?3, ?4, ?5)";
    db.queue(sql, &[&key, context, source_id, json, &now.steady])?;
    Ok(key)
}

/// Gives a draft its bytes and its number.
pub(crate) fn fill_draft(db: &Db<'_>, key: InvoiceKey, invoice: &Invoice, qr_invoice: &str) -> Result<()> {
    let Invoice { number, kind, hash, bytes, corrects, .. } = invoice;
    db.queue(
        "UPDATE invoices SET number = ?2, kind = ?3, hash = ?4, size = ?5, is_correction = ?6, qr_invoice = ?7
         WHERE seq = ?1",
        &[&key, number, kind, hash, &bytes.len(), &!corrects.is_empty(), &qr_invoice],
    )?;
    number_index::note_written(db, Table::Invoices, [key.0])?;
    store_document(db, key, invoice)
}

impl Store {
    /// Keeps the object unless it is known. One that is void is cancelled as soon as KSeF provably lacks it.
    /// It returns `None` if the context `is_stored` and has been removed.
    pub async fn add_source(&self, new: NewDraft, is_stored: bool) -> Result<Option<InvoiceRecord>> {
        self.write([Lock::of(&new.context)], move |db, now| {
            let NewDraft { context, source_id, is_void, .. } = &new;
            if is_stored && has_left(db, context)? {
                return Ok(None);
            }
            let known = "SELECT invoice FROM sources WHERE context = ?1 AND source_id = ?2";
            let key: InvoiceKey = match db.scalar(known, &[context, source_id])? {
                Some(key) => key,
                None => {
                    let key = insert_draft(db, now, &new)?;
                    let entry = Actor::new("Stripe", "stripe").did(Action::InvoiceSubmitted);
                    audit::add(db, now, &entry.about_invoice(&record(db, key)?)).map(|()| key)?
                }
            };
            if *is_void {
                let sql = "UPDATE sources SET voided_at = coalesce(voided_at, ?2) WHERE invoice = ?1";
                db.queue(sql, &[&key, &now.wall])?;
                cancel(db, now, &record(db, key)?, "Stripe")?;
            }
            record(db, key).map(Some)
        })
        .await
    }

    pub async fn source(&self, context: &ContextId, source_id: &str) -> Result<Option<DraftSource>> {
        let sql = "SELECT invoice, json, waited FROM sources WHERE context = ?1 AND source_id = ?2";
        let (context, source_id) = (context.clone(), source_id.to_owned());
        self.read(move |db, _| {
            let found = db.first(sql, &[&context, &source_id], |row| {
                Ok((row.get("invoice")?, row.get("json")?, row.get("waited")?))
            })?;
            found.map(|(key, json, waited)| Ok(DraftSource { invoice: record(db, key)?, json, waited })).transpose()
        })
        .await
    }

    /// Takes the longest due object whose invoice is in this state: waiting to be converted, or accepted
    /// and not written back.
    pub async fn claim_source(&self, contexts: Vec<ContextId>, state: State) -> Result<Option<DraftSource>> {
        let due = self.read(move |db, now| {
            let mut conditions = Conditions::default();
            conditions
                .add("due_at <= ? AND (SELECT state FROM invoices WHERE seq = invoice) = ?", &[&now.steady, &state]);
            conditions.add_one_of("context || ''", &contexts);
            conditions.select(db, "SELECT context, source_id FROM sources", Order::Rising(&["due_at"]), 1, |row| {
                Ok((row.get("context")?, row.get("source_id")?))
            })
        });
        let Some((context, source_id)): Option<(ContextId, String)> = due.await?.pop() else { return Ok(None) };
        let sql = "UPDATE sources SET due_at = ?4 WHERE context = ?1 AND source_id = ?2 AND due_at <= ?3";
        let (own_context, own_id) = (context.clone(), source_id.clone());
        let claimed = self.write([Lock::of(&context)], move |db, now| {
            db.execute(sql, &[&own_context, &own_id, &now.steady, &(now.steady + CLAIM_TERM)])
        });
        if claimed.await? == 1 { self.source(&context, &source_id).await } else { Ok(None) }
    }

    /// Applies only to a draft that is still waiting, so each object is converted once.
    pub async fn settle_draft(&self, draft: &InvoiceRecord, converted: DraftResult) -> Result<()> {
        let (key, context) = (draft.key, draft.context.clone());
        self.write([Lock::of(&draft.context)], move |db, now| {
            if db.scalar::<State>("SELECT state FROM invoices WHERE seq = ?1", &[&key])? != State::Waiting {
                return Ok(());
            }
            let (change, next) = match converted {
                DraftResult::Postponed(reason, next) => (InvoiceChange::Postpone(reason), Some(next)),
                DraftResult::Skipped(reason) => (InvoiceChange::Skip(reason), None),
                DraftResult::Blocked(reason) => (InvoiceChange::Block(reason), None),
                DraftResult::Converted(invoice, qr_invoice) => {
                    let change = admission::of_converted_draft(&invoice, &related(db, &invoice, None)?);
                    let is_queued = change == InvoiceChange::Convert;
                    if is_queued {
                        fill_draft(db, key, &invoice, &qr_invoice)?;
                        announce_work(db, now, &context)?;
                    }
                    // From now on the schedule is the write-back's.
                    (change, is_queued.then_some(Schedule { due_at: now.steady, waited: Duration::ZERO }))
                }
            };
            schedule(db, key, next)?;
            change_invoices(db, now, [StateChange::new(key, &change)], None)
        })
        .await
    }

    /// When to try the write-back again. `None` ends it.
    pub async fn settle_write_back(&self, invoice: &InvoiceRecord, next: Option<Schedule>) -> Result<()> {
        let key = invoice.key;
        self.write([Lock::of(&invoice.context)], move |db, _| schedule(db, key, next)).await
    }

    /// The context and id of each invoice that was filed, then voided in Stripe, and not corrected since.
    pub async fn voided_but_filed(&self) -> Result<Vec<(ContextId, InvoiceId)>> {
        let sql = "SELECT i.context, i.id FROM sources s CROSS JOIN invoices i
            WHERE s.voided_at > ?1 AND i.seq = s.invoice AND i.state = 'accepted' AND NOT EXISTS (
                SELECT 1 FROM corrections c JOIN invoices k ON k.seq = c.invoice
                WHERE c.original_number = i.number AND k.seller = i.seller AND k.state = 'accepted'
                    AND k.created_at > s.voided_at)";
        self.read(move |db, now| {
            db.all(sql, &[&(now.wall - MAX_VOID_AGE)], |row| Ok((row.get("context")?, row.get("id")?)))
        })
        .await
    }
}

fn schedule(db: &Db<'_>, invoice: InvoiceKey, next: Option<Schedule>) -> Result<()> {
    let (due_at, waited) = next.map(|next| (next.due_at, next.waited)).unzip();
    db.queue(
        "UPDATE sources SET due_at = ?2, waited = ?3 WHERE invoice = ?1",
        &[&invoice, &due_at, &waited.unwrap_or_default()],
    )
}
