//! Objects from Stripe. Each has a row in `invoices` from the start: a draft, which holds no number and
//! has no document, until it is converted. The object itself never changes.

use std::time::Duration;

use jiff::civil::Date;
use sluza_invoice::{Form, Hash, Invoice, deadline};

use crate::changes::{ChangeKind, note_changes};
use crate::conditions::{Conditions, Order};
use crate::contexts::announce_work;
use crate::deadlines::{NEVER, outages};
use crate::error::Result;
use crate::intake::store_document;
use crate::invoices::{DRAFT, SELECT_INVOICE, records};
use crate::locks::Lock;
use crate::resuming::cancel;
use crate::sql::Db;
use crate::store::Now;
use crate::transitions::{InvoiceChange, change_invoices};
use crate::{InvoiceKey, InvoiceRecord, MAX_ATTEMPTS, Reason, Schedule, State, Store};

/// Longer than a few slow calls take. Two workers on one object would do no harm.
const CLAIM_TERM: Duration = Duration::from_secs(60);
/// After this, a voided invoice that nobody has corrected here is taken to be corrected elsewhere.
const VOID_MEMORY: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct NewDraft {
    /// Used only if the object is new.
    pub id: String,
    pub context: String,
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
    Queued(Invoice, String),
    Waiting(Reason, Schedule),
    Skipped(Reason),
    Blocked(Reason),
}

fn insert_draft(db: &Db<'_>, now: Now, new: &NewDraft) -> Result<InvoiceKey> {
    let NewDraft { id, context, source_id, number, issued_on, json, .. } = new;
    let deadline = deadline(*issued_on, now.wall, &outages(db, now)?).unwrap_or(NEVER);
    let key = db.insert(
        "INSERT INTO invoices (id, context, source_id, hash, size, form, seller, issuer, kind, number, released,
             issued_on, is_correction, online_only, batch_only, awaited, created_at, state, ready_at, last_attempt,
             qr_invoice, deadline)
         VALUES (?1, ?2, ?3, ?4, 1, ?5, ?6, ?6, ?7, ?8, -1, ?9, 0, 0, 0, 0, ?10, 'waiting', ?11, ?12, '', ?13)",
        &[
            id,
            context,
            source_id,
            &Hash::of(json),
            &Form::Fa3,
            &context.get(..10),
            &DRAFT,
            number,
            issued_on,
            &now.wall,
            &now.steady,
            &MAX_ATTEMPTS,
            &deadline,
        ],
    )?;
    db.queue("UPDATE invoices SET released = seq WHERE seq = ?1", &[&key])?;
    let sql = "INSERT INTO sources (invoice, context, source_id, json, due_at) VALUES (?1, ?2, ?3, ?4, ?5)";
    db.queue(sql, &[&key, context, source_id, json, &now.steady])?;
    Ok(key)
}

fn holder_of_number(db: &Db<'_>, invoice: &Invoice) -> Result<Option<InvoiceRecord>> {
    let sql =
        format!("{SELECT_INVOICE} WHERE number = ?1 AND seller = ?2 AND kind = ?3 AND issuer = ?2 AND released = 0");
    db.first(&sql, &[&invoice.number, &invoice.seller.as_str(), &invoice.kind], InvoiceRecord::read)
}

/// Gives a draft its bytes and its number.
fn queue_draft(db: &Db<'_>, now: Now, key: InvoiceKey, invoice: &Invoice, qr_invoice: &str) -> Result<()> {
    let Invoice { number, kind, hash, bytes, corrects, .. } = invoice;
    db.queue(
        "UPDATE invoices SET state = 'queued', released = 0, reason_code = NULL, reason = NULL, number = ?2, kind = ?3,
             hash = ?4, size = ?5, is_correction = ?6, ready_at = ?7, qr_invoice = ?8
         WHERE seq = ?1",
        &[&key, number, kind, hash, &bytes.len(), &!corrects.is_empty(), &now.steady, &qr_invoice],
    )?;
    store_document(db, key, invoice)
}

impl Store {
    /// Keeps the object unless it is known. One that is void is cancelled, unless KSeF has it or may have it.
    pub async fn add_source(&self, new: NewDraft) -> Result<InvoiceRecord> {
        self.write([Lock::of(&new.context)], move |db, now| {
            let NewDraft { context, source_id, is_void, .. } = &new;
            let known = "SELECT invoice FROM sources WHERE context = ?1 AND source_id = ?2";
            let key: InvoiceKey = match db.scalar(known, &[context, source_id])? {
                Some(key) => key,
                None => insert_draft(db, now, &new)?,
            };
            if *is_void {
                let sql = "UPDATE sources SET voided_at = coalesce(voided_at, ?2) WHERE invoice = ?1";
                db.queue(sql, &[&key, &now.wall])?;
                cancel(db, now, key, context, Some("Stripe"))?;
            }
            Ok(records(db, &[key])?.remove(0))
        })
        .await
    }

    pub async fn source(&self, context: &str, source_id: &str) -> Result<Option<DraftSource>> {
        let sql = "SELECT invoice, json, waited FROM sources WHERE context = ?1 AND source_id = ?2";
        let (context, source_id) = (context.to_owned(), source_id.to_owned());
        self.read(move |db, _| {
            let found = db.first(sql, &[&context, &source_id], |row| Ok((row.take()?, row.take()?, row.take()?)))?;
            found
                .map(|(key, json, waited)| Ok(DraftSource { invoice: records(db, &[key])?.remove(0), json, waited }))
                .transpose()
        })
        .await
    }

    /// Takes the longest due object whose invoice is in this state: waiting to be converted, or accepted
    /// and not written back.
    pub async fn claim_source(&self, contexts: Vec<String>, state: State) -> Result<Option<DraftSource>> {
        let due = self.read(move |db, now| {
            let mut conditions = Conditions::default();
            conditions
                .add("due_at <= ? AND (SELECT state FROM invoices WHERE seq = invoice) = ?", &[&now.steady, &state]);
            conditions.add_one_of("context || ''", &contexts);
            conditions.select(db, "SELECT context, source_id FROM sources", Order::Rising(&["due_at"]), 1, |row| {
                Ok((row.take()?, row.take()?))
            })
        });
        let Some((context, source_id)): Option<(String, String)> = due.await?.pop() else { return Ok(None) };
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
            let explain = |state: State, Reason { code, text }: &Reason| {
                let sql = "UPDATE invoices SET state = ?2, reason_code = ?3, reason = ?4 WHERE seq = ?1";
                db.queue(sql, &[&key, &state, code, text])
            };
            let refusal = match converted {
                DraftResult::Waiting(reason, next) => {
                    explain(State::Waiting, &reason)?;
                    return schedule(db, key, Some(next));
                }
                DraftResult::Skipped(reason) => {
                    explain(State::Skipped, &reason)?;
                    note_changes(db, now, [(key, ChangeKind::Skipped)], None)?;
                    return schedule(db, key, None);
                }
                DraftResult::Blocked(reason) => reason,
                DraftResult::Queued(invoice, qr_invoice) => match holder_of_number(db, &invoice)? {
                    Some(InvoiceRecord { id, .. }) => {
                        Reason::new("number_conflict", format!("invoice {id} holds this number; cancel one of the two"))
                    }
                    None => {
                        queue_draft(db, now, key, &invoice, &qr_invoice)?;
                        announce_work(db, &context)?;
                        return schedule(db, key, Some(Schedule { due_at: now.steady, waited: Duration::ZERO }));
                    }
                },
            };
            change_invoices(db, now, [(key, None, &InvoiceChange::Block(refusal))])?;
            schedule(db, key, None)
        })
        .await
    }

    /// When to try the write-back again. `None` ends it.
    pub async fn settle_write_back(&self, invoice: &InvoiceRecord, next: Option<Schedule>) -> Result<()> {
        let key = invoice.key;
        self.write([Lock::of(&invoice.context)], move |db, _| schedule(db, key, next)).await
    }

    /// The context and id of each invoice that was filed, then voided in Stripe, and not corrected since.
    pub async fn voided_but_filed(&self) -> Result<Vec<(String, String)>> {
        let sql = "SELECT i.context, i.id FROM sources s CROSS JOIN invoices i
            WHERE s.voided_at > ?1 AND i.seq = s.invoice AND i.state = 'accepted' AND NOT EXISTS (
                SELECT 1 FROM corrections c JOIN invoices k ON k.seq = c.invoice
                WHERE c.original_number = i.number AND k.seller = i.seller AND k.state = 'accepted'
                    AND k.created_at > s.voided_at)";
        self.read(move |db, now| db.all(sql, &[&(now.wall - VOID_MEMORY)], |row| Ok((row.take()?, row.take()?)))).await
    }
}

fn schedule(db: &crate::sql::Db<'_>, invoice: InvoiceKey, next: Option<Schedule>) -> Result<()> {
    let (due_at, waited) = next.map(|next| (next.due_at, next.waited)).unzip();
    db.queue(
        "UPDATE sources SET due_at = ?2, waited = ?3 WHERE invoice = ?1",
        &[&invoice, &due_at, &waited.unwrap_or_default()],
    )
}
