//! Objects from Stripe. Each has a row in `invoices` from the start: a draft, which holds no number and
//! has no document, until it is converted. The object itself never changes.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use sluza_domain::invoice::MAX_ATTEMPTS;
use sluza_domain::invoice::sources::{SEPARATOR, SourceStatus};
use sluza_domain::tenants::{Action, Actor, AuditEntry};
use sluza_domain::{
    ContextId, InvoiceChange, InvoiceId, InvoiceKey, InvoiceRecord, Reason, ReasonCode, Schedule, State,
};
use sluza_invoice::{Form, Hash, deadline, in_warsaw};

use crate::Store;
use crate::db::conditions::{Conditions, Order};
use crate::db::locks::Lock;
use crate::db::number_index::{self, Table};
use crate::db::search_keys::number_key;
use crate::db::sql::Db;
use crate::error::Result;
use crate::filing::deadlines::{NEVER, outages};
use crate::filing::invoices::record;
use crate::filing::retry::resume;
use crate::filing::transitions::{StateChange, change_invoices};
use crate::filing::voids::mark_void;
use crate::store::Now;
use crate::tenants::audit;
use crate::tenants::contexts::has_left;

/// Longer than a few slow calls take. Two workers on one object would do no harm.
const CLAIM_TERM: Duration = Duration::from_secs(60);
pub(super) const STRIPE: &str = "Stripe";

#[derive(Default)]
pub struct NewDraft {
    /// Used only if the object is new.
    pub id: InvoiceId,
    pub context: ContextId,
    pub source_id: String,
    pub number: String,
    pub issued_on: Date,
    pub json: Vec<u8>,
    /// Stripe's id of the invoice that it corrects.
    pub credited: Option<String>,
    /// How much of that invoice's refunds it accounts for.
    pub covered: i64,
}

/// What a later copy of an object can add to the first.
#[derive(Clone, Copy, Default)]
pub struct SourceUpdate {
    pub is_void: bool,
    /// It is from before KSeF, or another program has filed it.
    pub is_issued_elsewhere: bool,
    pub paid_at: Option<Timestamp>,
}

pub struct DraftSource {
    pub source_id: String,
    pub invoice: InvoiceRecord,
    pub status: SourceStatus,
    pub json: Vec<u8>,
    pub credited: Option<String>,
    pub waited: Duration,
}

pub(super) fn submitted_by_stripe() -> AuditEntry {
    Actor::new(STRIPE, "stripe").did(Action::InvoiceSubmitted)
}

pub(super) fn insert_draft(db: &Db<'_>, now: Now, new: &NewDraft, entry: AuditEntry) -> Result<InvoiceKey> {
    let NewDraft { id, context, source_id, number, issued_on, json, credited, covered } = new;
    let deadline = deadline(*issued_on, now.wall, &outages(db, now)?).unwrap_or(NEVER);
    let key: InvoiceKey = db.insert(
        "INSERT INTO invoices (id, context, source_id, hash, size, form, seller, issuer, kind, number, released,
             issued_on, is_correction, online_only, batch_only, awaited, created_at, state, ready_at, last_attempt,
             qr_invoice, deadline, is_draft, number_key)
         VALUES (?1, ?2, ?3, ?4, 1, ?5, ?6, ?6, ?7, ?8, -1, ?9, 0, 0, 0, 0, ?10, 'waiting', ?11, ?12, '', ?13, 1,
             ?14)",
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
            &number_key(number),
        ],
    )?;
    db.queue("UPDATE invoices SET released = seq WHERE seq = ?1", &[&key])?;
    number_index::note_written(db, Table::Invoices, [key.0])?;
    let sql = "INSERT INTO sources (invoice, context, source_id, json, due_at, credited, covered)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)";
    db.queue(sql, &[&key, context, source_id, json, &now.steady, credited, covered])?;
    audit::add(db, now, &entry.about_invoice(&record(db, key)?)).map(|()| key)
}

pub(super) fn key_of(db: &Db<'_>, context: &ContextId, source_id: &str) -> Result<Option<InvoiceKey>> {
    db.scalar("SELECT invoice FROM sources WHERE context = ?1 AND source_id = ?2", &[context, &source_id])
}

pub(super) fn status(db: &Db<'_>, context: &ContextId, source_id: &str) -> Result<Option<SourceStatus>> {
    let sql = "SELECT i.state, i.is_draft, i.reason_code, s.voided_at, s.paid_at FROM sources s CROSS JOIN invoices i
        WHERE s.context = ?1 AND s.source_id = ?2 AND i.seq = s.invoice";
    db.first(sql, &[context, &source_id], |row| {
        Ok(SourceStatus {
            state: row.get("state")?,
            is_draft: row.get("is_draft")?,
            reason_code: row.get("reason_code")?,
            is_void: row.get::<Option<Timestamp>>("voided_at")?.is_some(),
            paid_at: row.get("paid_at")?,
        })
    })
}

pub(super) fn source(db: &Db<'_>, context: &ContextId, source_id: &str) -> Result<Option<DraftSource>> {
    // If the row changes between the two reads, the older status is the one that is checked later.
    let Some(status) = status(db, context, source_id)? else { return Ok(None) };
    let sql = "SELECT invoice, json, credited, waited FROM sources WHERE context = ?1 AND source_id = ?2";
    let found = db.first(sql, &[context, &source_id], |row| {
        Ok((row.get("invoice")?, row.get("json")?, row.get("credited")?, row.get("waited")?))
    })?;
    let Some((key, json, credited, waited)) = found else { return Ok(None) };
    Ok(Some(DraftSource { source_id: source_id.into(), invoice: record(db, key)?, status, json, credited, waited }))
}

/// The corrections that were derived from it, and from those, in the order of their making.
pub(super) fn derived_from(db: &Db<'_>, context: &ContextId, source_id: &str) -> Result<Vec<(InvoiceKey, String)>> {
    let sql = "SELECT invoice, source_id FROM sources WHERE context = ?1 AND source_id > ?2 AND source_id < ?3";
    let (start, end) = (format!("{source_id}{SEPARATOR}"), format!("{source_id}{SEPARATOR}~"));
    let mut found = db.all(sql, &[context, &start, &end], |row| Ok((row.get("invoice")?, row.get("source_id")?)))?;
    found.sort();
    Ok(found)
}

pub(super) fn schedule(db: &Db<'_>, invoice: InvoiceKey, next: Option<Schedule>) -> Result<()> {
    let (due_at, waited) = next.map(|next| (next.due_at, next.waited)).unzip();
    let sql = "UPDATE sources SET due_at = ?2, waited = ?3 WHERE invoice = ?1";
    db.queue(sql, &[&invoice, &due_at, &waited.unwrap_or_default()])
}

/// Gives a draft another date of issue, and the deadline that follows from it.
pub(super) fn redate(db: &Db<'_>, now: Now, draft: &InvoiceRecord, issued_on: Date) -> Result<()> {
    if issued_on == draft.issued_on {
        return Ok(());
    }
    let deadline = deadline(issued_on, draft.created_at, &outages(db, now)?).unwrap_or(NEVER);
    db.queue("UPDATE invoices SET issued_on = ?2, deadline = ?3 WHERE seq = ?1", &[&draft.key, &issued_on, &deadline])
}

fn note_news(db: &Db<'_>, now: Now, invoice: &InvoiceRecord, source_id: &str, news: SourceUpdate) -> Result<()> {
    if let Some(paid_at) = news.paid_at {
        db.queue("UPDATE sources SET paid_at = coalesce(paid_at, ?2) WHERE invoice = ?1", &[&invoice.key, &paid_at])?;
        if invoice.reason_code() == Some(ReasonCode::Unpaid) {
            redate(db, now, invoice, in_warsaw(paid_at).date())?;
            resume(db, now, invoice.key, &invoice.context, Some(STRIPE))?;
        }
    }
    if news.is_void && news.is_issued_elsewhere {
        db.queue("UPDATE sources SET is_issued_elsewhere = 1 WHERE invoice = ?1", &[&invoice.key])?;
    }
    if news.is_void { mark_void(db, now, &invoice.context, source_id) } else { Ok(()) }
}

impl Store {
    /// Keeps the object unless it is known. One that is void is cancelled as soon as KSeF provably lacks it.
    /// It returns `None` if the context `is_stored` and has been removed.
    pub async fn add_source(
        &self,
        new: NewDraft,
        news: SourceUpdate,
        is_stored: bool,
    ) -> Result<Option<InvoiceRecord>> {
        self.write([Lock::of(&new.context)], move |db, now| {
            if is_stored && has_left(db, &new.context)? {
                return Ok(None);
            }
            let key = match key_of(db, &new.context, &new.source_id)? {
                Some(key) => key,
                None => insert_draft(db, now, &new, submitted_by_stripe())?,
            };
            note_news(db, now, &record(db, key)?, &new.source_id, news)?;
            record(db, key).map(Some)
        })
        .await
    }

    pub async fn source(&self, context: &ContextId, source_id: &str) -> Result<Option<DraftSource>> {
        let (context, source_id) = (context.clone(), source_id.to_owned());
        self.read(move |db, _| source(db, &context, &source_id)).await
    }

    pub async fn source_status(&self, context: &ContextId, source_id: &str) -> Result<Option<SourceStatus>> {
        let (context, source_id) = (context.clone(), source_id.to_owned());
        self.read(move |db, _| status(db, &context, &source_id)).await
    }

    /// The corrections that were derived from these invoices.
    pub async fn derived_invoices(&self, invoices: Vec<InvoiceKey>) -> Result<Vec<InvoiceRecord>> {
        self.scan(move |db, _| {
            let mut keys = std::collections::BTreeSet::new();
            for key in &invoices {
                let sql = "SELECT context, source_id FROM sources WHERE invoice = ?1";
                let found = db.first(sql, &[key], |row| Ok((row.get("context")?, row.get::<String>("source_id")?)))?;
                let Some((context, source_id)) = found else { continue };
                keys.extend(derived_from(db, &context, &source_id)?.into_iter().map(|(key, _)| key));
            }
            keys.into_iter().map(|key| record(db, key)).collect()
        })
        .await
    }

    /// Takes the longest due object whose invoice is in this state: waiting to be converted, skipped until it is
    /// paid, or accepted and not written back.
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
        self.write([Lock::of(&context)], move |db, now| {
            let claimed = db.execute(sql, &[&context, &source_id, &now.steady, &(now.steady + CLAIM_TERM)])?;
            if claimed == 1 { source(db, &context, &source_id) } else { Ok(None) }
        })
        .await
    }

    /// When to claim it again, unless its state has changed meanwhile. `None` is never.
    pub async fn reschedule_source(&self, claimed: &InvoiceRecord, next: Option<Schedule>) -> Result<()> {
        let (key, state) = (claimed.key, claimed.state);
        self.write([Lock::of(&claimed.context)], move |db, _| match record(db, key)?.state == state {
            true => schedule(db, key, next),
            false => Ok(()),
        })
        .await
    }

    /// Shows an operator an invoice that is skipped until it is paid, since its payment cannot be learnt.
    pub async fn block_unpaid(&self, invoice: &InvoiceRecord, reason: Reason) -> Result<()> {
        let key = invoice.key;
        self.write([Lock::of(&invoice.context)], move |db, now| {
            if record(db, key)?.state != State::Skipped {
                return Ok(());
            }
            let changes = [InvoiceChange::ResumeDraft, InvoiceChange::Block(reason)];
            changes.iter().try_for_each(|change| change_invoices(db, now, [StateChange::new(key, change)], None))?;
            schedule(db, key, None)
        })
        .await
    }
}
