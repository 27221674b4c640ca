//! Objects that were voided in Stripe. What KSeF lacks is cancelled, and the rest can be reversed by a correction.

use sluza_domain::invoice::sources::{self, Derived, Part, REVERSAL};
use sluza_domain::tenants::AuditEntry;
use sluza_domain::{ContextId, InvoiceId, InvoiceKey, InvoiceRecord, State};
use sluza_invoice::in_warsaw;

use crate::Store;
use crate::db::locks::Lock;
use crate::db::sql::Db;
use crate::error::Result;
use crate::filing::cancellation::cancel;
use crate::filing::invoices::record;
use crate::filing::sources::{
    NewDraft, STRIPE, derived_from, insert_draft, key_of, schedule, source, submitted_by_stripe,
};
use crate::store::Now;

/// SQL that is true if a correction that is not from Stripe was submitted after `since`, for the invoice `i` or for
/// the one that `i` corrects. Sluza does not judge its amount.
pub(super) fn is_corrected_by_hand(since: &str) -> String {
    format!(
        "EXISTS (SELECT 1 FROM corrections c CROSS JOIN invoices k
         WHERE c.original_number IN
             (SELECT i.number UNION SELECT original_number FROM corrections WHERE invoice = i.seq)
         AND k.seq = c.invoice AND k.seller = i.seller AND k.state NOT IN ('rejected', 'cancelled')
         AND k.created_at > {since} AND NOT EXISTS (SELECT 1 FROM sources WHERE invoice = k.seq))"
    )
}

/// SQL that is true if the source `s` of the invoice `i` is void, and has no reversal. Taking an invoice to
/// zero also takes back its corrections.
pub(super) fn lacks_reversal() -> String {
    format!(
        "s.voided_at IS NOT NULL AND NOT EXISTS (SELECT 1 FROM sources r CROSS JOIN invoices v
         WHERE r.context = s.context AND r.source_id IN (s.source_id || '{REVERSAL}', s.credited || '{REVERSAL}')
         AND v.seq = r.invoice AND v.state NOT IN ('rejected', 'cancelled'))"
    )
}

/// An object, and the credits that were derived from it.
fn parts(db: &Db<'_>, context: &ContextId, object_id: &str) -> Result<Vec<(InvoiceKey, String)>> {
    let own = key_of(db, context, object_id)?.map(|key| (key, object_id.to_owned()));
    let derived = derived_from(db, context, object_id)?.into_iter();
    Ok(own.into_iter().chain(derived.filter(|(_, source_id)| Part::of(source_id) == Part::Credit)).collect())
}

/// The caller holds the context's lock.
pub(super) fn mark_void(db: &Db<'_>, now: Now, context: &ContextId, object_id: &str) -> Result<()> {
    parts(db, context, object_id)?.into_iter().try_for_each(|(key, _)| {
        db.queue("UPDATE sources SET voided_at = coalesce(voided_at, ?2) WHERE invoice = ?1", &[&key, &now.wall])?;
        cancel(db, now, &record(db, key)?, STRIPE)?;
        if record(db, key)?.state == State::Cancelled { schedule(db, key, None) } else { Ok(()) }
    })
}

/// Whether KSeF has or may get it, although it is void. After a correction by hand, only an operator may have an
/// invoice taken to zero, which is safe since that takes only what is left.
fn is_reversible(db: &Db<'_>, key: InvoiceKey, is_asked: bool) -> Result<bool> {
    let sql = format!(
        "SELECT EXISTS (SELECT 1 FROM sources s CROSS JOIN invoices i
         WHERE s.invoice = ?1 AND i.seq = ?1 AND i.state NOT IN ('rejected', 'cancelled') AND {}
         AND ((?2 = 1 AND s.credited IS NULL) OR NOT {}))",
        lacks_reversal(),
        is_corrected_by_hand("s.voided_at")
    );
    db.scalar(&sql, &[&key, &is_asked])
}

fn is_recently_voided(db: &Db<'_>, now: Now, key: InvoiceKey) -> Result<bool> {
    let sql = "SELECT count(*) FROM sources WHERE invoice = ?1 AND voided_at > ?2";
    db.scalar(sql, &[&key, &(now.wall - sources::REVERSED_UNASKED_WITHIN)])
}

impl Store {
    /// Does nothing if the object is not known.
    pub async fn void_source(&self, context: &ContextId, object_id: &str) -> Result<()> {
        let (own, object_id) = (context.clone(), object_id.to_owned());
        self.write([Lock::of(context)], move |db, now| mark_void(db, now, &own, &object_id)).await
    }

    /// The source ids of the voided object's parts that nothing takes back yet.
    pub async fn reversible_parts(&self, context: &ContextId, source_id: &str, is_asked: bool) -> Result<Vec<String>> {
        let (context, object_id) = (context.clone(), sources::object_id(source_id).to_owned());
        self.read(move |db, _| {
            let check =
                |(key, source_id): (InvoiceKey, String)| Ok(is_reversible(db, key, is_asked)?.then_some(source_id));
            parts(db, &context, &object_id)?.into_iter().map(check).filter_map(Result::transpose).collect()
        })
        .await
    }

    /// Adds the draft of a reversal, unless it is not needed. One that was cancelled or rejected is replaced only if
    /// an operator asks, whose entry for the audit log is `asked`.
    pub async fn add_reversal(
        &self,
        context: &ContextId,
        source_id: &str,
        id: InvoiceId,
        asked: Option<AuditEntry>,
    ) -> Result<Option<InvoiceRecord>> {
        let (context, source_id) = (context.clone(), source_id.to_owned());
        self.write([Lock::of(&context)], move |db, now| {
            let Some(voided) = source(db, &context, &source_id)? else { return Ok(None) };
            let Derived { source_id, number } = Derived::reversal(&source_id, &voided.invoice.number);
            let ended = key_of(db, &context, &source_id)?;
            let is_allowed = asked.is_some() || (ended.is_none() && is_recently_voided(db, now, voided.invoice.key)?);
            if !is_allowed || !is_reversible(db, voided.invoice.key, asked.is_some())? {
                return Ok(None);
            }
            if let Some(key) = ended {
                let sql = "UPDATE sources SET source_id = ?2 WHERE invoice = ?1";
                db.queue(sql, &[&key, &format!("{source_id}{}", key.0)])?;
            }
            let (json, credited, issued_on) = (voided.json, voided.credited, in_warsaw(now.wall).date());
            let new = NewDraft { id, context, source_id, number, issued_on, json, credited, covered: 0 };
            record(db, insert_draft(db, now, &new, asked.unwrap_or_else(submitted_by_stripe))?).map(Some)
        })
        .await
    }
}
