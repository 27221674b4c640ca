//! Storing submitted invoices as `sluza_domain::invoice::admission` decides.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::civil::Date;
use sluza_domain::invoice::admission::{Related, RepeatEffects, Verdict};
use sluza_domain::invoice::references::Own;
use sluza_domain::invoice::{MAX_ATTEMPTS, Routing, admission};
use sluza_domain::tenants::Action;
use sluza_domain::{
    Admission, ChangeKind, ContextId, InvoiceChange, InvoiceId, InvoiceKey, InvoiceRecord, Reason, ReasonCode,
    RequestMessage, State, Submission, SubmitOptions, TenantMessage,
};
use sluza_invoice::{Invoice, Outage, deadline, differs_only_in_creation_time};

use crate::Store;
use crate::db::compression::Compressed;
use crate::db::locks::Lock;
use crate::db::number_index::{self, Table};
use crate::db::search_keys::number_key;
use crate::db::sql::Db;
use crate::error::{Result, StoreError};
use crate::filing::deadlines::{NEVER, outages};
use crate::filing::documents::{document, restore};
use crate::filing::invoices::{SELECT_INVOICE, failure_since, read_invoice, record, with_id};
use crate::filing::json_drafts::basis_holds;
use crate::filing::leases::announce_work;
use crate::filing::offline::go_offline;
use crate::filing::refusals::note_replacements;
use crate::filing::rejections::note_successor;
use crate::filing::retry::resume;
use crate::filing::transitions::{StateChange, change_invoices};
use crate::outbox::changes::note_changes;
use crate::store::Now;
use crate::tenants::audit;
use crate::tenants::contexts::has_left;

/// Other taxpayers' writes wait for no more than this many invoices.
pub(super) const ADMITTED_AT_ONCE: usize = 250;

impl Store {
    /// Admits the submissions with few synced commits, each short enough for other writers to wait for.
    pub async fn enqueue(&self, submissions: Vec<Submission>) -> Result<Vec<Admission>> {
        let mut admissions: Vec<Option<Admission>> = vec![None; submissions.len()];
        let submissions: Vec<Arc<Submission>> = submissions.into_iter().map(Arc::new).collect();
        // Bytes that were rejected before go last, so that a fixed copy in the same call gets the number.
        for may_resubmit in [false, true] {
            let left: Vec<usize> = (0..submissions.len()).filter(|index| admissions[*index].is_none()).collect();
            for indexes in left.chunks(ADMITTED_AT_ONCE) {
                let chunk: Vec<Arc<Submission>> = indexes.iter().map(|index| submissions[*index].clone()).collect();
                let admitted = if may_resubmit {
                    self.enqueue_together(chunk.clone(), true).await
                } else {
                    self.enqueue_in_group(&chunk).await
                };
                let admitted = match admitted {
                    Err(StoreError::Refused(_)) => self.enqueue_apart(chunk, may_resubmit).await?,
                    admitted => admitted?,
                };
                indexes.iter().zip(admitted).for_each(|(index, admission)| admissions[*index] = admission);
            }
        }
        Ok(admissions.into_iter().flatten().collect())
    }

    /// Finds the submissions that the database will never take, so that they do not stop the others.
    async fn enqueue_apart(
        &self,
        submissions: Vec<Arc<Submission>>,
        may_resubmit: bool,
    ) -> Result<Vec<Option<Admission>>> {
        let mut admissions = Vec::new();
        for submission in submissions {
            match self.enqueue_together(vec![submission], may_resubmit).await {
                Err(StoreError::Refused(cause)) => {
                    let reason = Reason::new(ReasonCode::NotStorable, RequestMessage::NotStorable { cause });
                    admissions.push(Some(Admission::Refused(reason)));
                }
                admitted => admissions.extend(admitted?),
            }
        }
        Ok(admissions)
    }

    pub(super) async fn enqueue_together(
        &self,
        submissions: Vec<Arc<Submission>>,
        may_resubmit: bool,
    ) -> Result<Vec<Option<Admission>>> {
        self.write(locks_for(&submissions), move |db, now| admit(db, now, &submissions, may_resubmit)).await
    }
}

pub(super) fn locks_for(submissions: &[Arc<Submission>]) -> BTreeSet<Lock> {
    submissions.iter().flat_map(|new| [Lock::of(&new.options.context), Lock::of(new.invoice.seller.as_str())]).collect()
}

pub(super) fn admit(
    db: &Db<'_>,
    now: Now,
    submissions: &[Arc<Submission>],
    may_resubmit: bool,
) -> Result<Vec<Option<Admission>>> {
    let round = Round { db, now, outages: &outages(db, now)?, may_resubmit };
    let removed = removed_contexts(db, submissions)?;
    let admit_one = |new: &Arc<Submission>| match removed.get(&new.options.context).cloned() {
        Some(context) if new.options.has_stored_context => {
            Ok(Some(Admission::Refused(Reason::new(ReasonCode::NoContext, TenantMessage::Removed { context }))))
        }
        _ => round.admit_once(new),
    };
    let admissions: Vec<Option<Admission>> = submissions.iter().map(admit_one).collect::<Result<_>>()?;
    let queued = || {
        admissions.iter().zip(submissions).filter_map(|(admission, submission)| match admission {
            Some(Admission::Queued(invoice)) => Some((&**invoice, &**submission)),
            _ => None,
        })
    };
    note_replacements(db, queued())?;
    number_index::note_written(db, Table::Invoices, queued().map(|(invoice, _)| invoice.key.0))?;
    let contexts: BTreeSet<&ContextId> = queued().map(|(invoice, _)| &invoice.context).collect();
    contexts.into_iter().try_for_each(|context| announce_work(db, now, context))?;
    Ok(admissions)
}

fn removed_contexts(db: &Db<'_>, submissions: &[Arc<Submission>]) -> Result<BTreeSet<ContextId>> {
    let stored = submissions.iter().filter(|new| new.options.has_stored_context).map(|new| &new.options.context);
    let mut removed = BTreeSet::new();
    for context in BTreeSet::from_iter(stored) {
        removed.extend(has_left(db, context)?.then(|| context.clone()));
    }
    Ok(removed)
}

/// One pass over a call's submissions. Those that it gives no admission are left to the next.
#[derive(Clone, Copy)]
struct Round<'a> {
    db: &'a Db<'a>,
    now: Now,
    outages: &'a [Outage],
    /// Whether bytes that were rejected or cancelled may take their number again.
    may_resubmit: bool,
}

impl Round<'_> {
    fn admit_once(self, submission: &Submission) -> Result<Option<Admission>> {
        let SubmitOptions { context, idempotency_key, .. } = &submission.options;
        let sql = format!(
            "{SELECT_INVOICE} WHERE seq = (SELECT invoice FROM idempotency_keys WHERE context = ?1 AND name = ?2)"
        );
        let first = idempotency_key.as_ref().map(|key| self.db.first(&sql, &[context, key], read_invoice));
        if let Some(verdict) =
            first.transpose()?.flatten().and_then(|first| admission::by_idempotency_key(submission, first))
        {
            return self.apply(submission, verdict);
        }
        let related = related(self.db, &submission.invoice, submission.options.replaces.as_ref())?;
        let admission = self.apply(submission, admission::by_number(submission, &related))?;
        if let Some(Admission::Queued(new)) = &admission {
            note_successor(self.db, &related, &new.id)?;
        }
        if let (Some(key), Some(Admission::Queued(stored) | Admission::Known(stored))) = (idempotency_key, &admission) {
            let sql = "INSERT INTO idempotency_keys (context, name, invoice) VALUES (?1, ?2, ?3)
                ON CONFLICT (context, name) DO UPDATE SET invoice = ?3";
            self.db.queue(sql, &[context, key, &stored.key])?;
        }
        if let (Some(actor), Some(Admission::Queued(invoice))) = (&submission.options.actor, &admission) {
            audit::add(self.db, self.now, &actor.did(Action::InvoiceSubmitted).about_invoice(invoice))?;
        }
        Ok(admission)
    }

    fn apply(self, submission: &Submission, verdict: Verdict) -> Result<Option<Admission>> {
        let Self { db, now, outages, may_resubmit } = self;
        let invoice = &submission.invoice;
        let own = Own { number: &invoice.number, key: None };
        Ok(Some(match verdict {
            Verdict::Insert { .. } | Verdict::Resubmit { .. } if !basis_holds(db, &submission.options, own)? => {
                Admission::Outdated
            }
            Verdict::Insert { original } => {
                let submitted_at = original.as_ref().map_or(now.wall, |original| original.created_at);
                let deadline = deadline(invoice.issued_on, submitted_at, outages);
                Admission::Queued(insert(db, now, submission, deadline, original.map(|original| original.id))?.into())
            }
            Verdict::Resubmit { .. } if !may_resubmit => return Ok(None),
            Verdict::Resubmit { stored, original } => {
                if let Some(original) = original {
                    let sql = "UPDATE invoices SET replaces = ?2, is_offline = 1 WHERE seq = ?1";
                    db.queue(sql, &[&stored.key, &original.id])?;
                }
                db.queue(
                    "UPDATE invoices SET json_hash = coalesce(?2, json_hash) WHERE seq = ?1",
                    &[&stored.key, &invoice.json_hash],
                )?;
                restore(db, &stored, invoice)?;
                reroute(db, &submission.options, &stored)?;
                change_invoices(db, now, [StateChange::new(stored.key, &InvoiceChange::Resubmit)], None)?;
                if submission.options.is_offline {
                    self.issue_offline(submission, stored.key)?;
                }
                Admission::Queued(record(db, stored.key)?.into())
            }
            Verdict::Repeat { stored, effects } => Admission::Known(self.repeat(submission, stored, effects)?.into()),
            Verdict::Conflict { holder } => Admission::Conflict {
                only_creation_time_differs: differs_only_in_creation_time(&document(db, holder.key)?, &invoice.bytes),
                holder: holder.into(),
            },
            Verdict::KeyTaken { first } => Admission::KeyTaken(first.into()),
            Verdict::Refuse(reason) => Admission::Refused(reason),
        }))
    }

    fn repeat(self, submission: &Submission, stored: InvoiceRecord, effects: RepeatEffects) -> Result<InvoiceRecord> {
        let Self { db, now, .. } = self;
        restore(db, &stored, &submission.invoice)?;
        if effects == RepeatEffects::default() {
            return Ok(stored);
        }
        // Only a move needs a lock that is not held yet. PostgreSQL breaks the rare deadlock by failing one side.
        db.lock(Lock::of(&stored.context))?;
        if effects.resumes {
            resume(db, now, stored.key, &stored.context, None)?;
        }
        if effects.reroutes && reroute(db, &submission.options, &stored)? {
            announce_work(db, now, &submission.options.context)?;
        }
        if effects.becomes_offline {
            self.issue_offline(submission, stored.key)?;
        }
        record(db, stored.key)
    }

    fn issue_offline(self, Submission { options, qr_certificate, .. }: &Submission, key: InvoiceKey) -> Result<()> {
        go_offline(self.db, self.now, key, &options.context, qr_certificate.as_deref())
    }
}

/// Reads the stored invoices that decide whether the invoice's number is free.
pub(crate) fn related(db: &Db<'_>, invoice: &Invoice, replaces: Option<&InvoiceId>) -> Result<Related> {
    let same_number = db.all(
        &format!(
            "{SELECT_INVOICE} WHERE number = ?1 AND seller = ?2 AND kind = ?3 AND issuer = ?4 AND (is_draft = 0 \
         OR json_hash IS NOT NULL)"
        ),
        &[&invoice.number, &invoice.seller.as_str(), &invoice.kind, &invoice.issuer.as_str()],
        read_invoice,
    )?;
    let mut chains = Vec::new();
    for id in admission::chains_to_read(&same_number, replaces) {
        let Some(member) = with_id(db, id)? else { continue };
        let sql = format!(
            "{SELECT_INVOICE}
             WHERE seq IN (SELECT seq FROM invoices WHERE id = ?1 UNION SELECT seq FROM invoices WHERE replaces = ?1)"
        );
        chains.extend(db.all(&sql, &[&member.replaces.unwrap_or(member.id)], read_invoice)?);
    }
    Ok(Related { same_number, chains })
}

/// Gives an invoice that is in no session the submission's context and mode. Says whether that changed anything.
fn reroute(db: &Db<'_>, options: &SubmitOptions, invoice: &InvoiceRecord) -> Result<bool> {
    let Routing { online_only, batch_only, is_awaited } = admission::routing_of_repeat(options, invoice);
    let changed = db.execute(
        "UPDATE invoices SET context = ?2, online_only = ?3, batch_only = ?4, awaited = ?5
         WHERE seq = ?1 AND state NOT IN ('submitting', 'accepted')
         AND (context <> ?2 OR online_only <> ?3 OR batch_only <> ?4 OR awaited <> ?5)",
        &[&invoice.key, &options.context, &online_only, &batch_only, &is_awaited],
    )?;
    Ok(changed == 1)
}

fn insert(
    db: &Db<'_>,
    now: Now,
    submission: &Submission,
    deadline: Option<Date>,
    replaces: Option<InvoiceId>,
) -> Result<InvoiceRecord> {
    let Submission { id, options, invoice, qr_invoice, qr_certificate } = submission;
    let SubmitOptions { context, source_id, file, .. } = options;
    let Routing { online_only, batch_only, is_awaited } = options.routing();
    let is_draft = invoice.is_draft();
    let state = if is_draft { State::Waiting } else { State::Queued };
    let is_offline = options.is_offline && !is_draft;
    let key: InvoiceKey = db.insert(
        "INSERT INTO invoices (id, context, source_id, file, hash, size, form, seller, kind, number, issued_on,
             is_correction, online_only, batch_only, awaited, created_at, state, ready_at, last_attempt, issuer,
             qr_invoice, is_offline, qr_certificate, deadline, replaces, json_hash, is_draft,
             wants_offline, number_key)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?26, ?17, ?18, ?19, ?20,
                 ?21, ?22, ?23, ?24, ?25, ?27, ?28, ?29)",
        &[
            id,
            context,
            source_id,
            file,
            &invoice.hash,
            &invoice.bytes.len(),
            &invoice.form,
            &invoice.seller.as_str(),
            &invoice.kind,
            &invoice.number,
            &invoice.issued_on,
            &!invoice.corrects.is_empty(),
            &online_only,
            &batch_only,
            &is_awaited,
            &now.wall,
            &now.steady,
            &MAX_ATTEMPTS,
            &invoice.issuer.as_str(),
            qr_invoice,
            &is_offline,
            qr_certificate,
            &deadline.unwrap_or(NEVER),
            &replaces,
            &invoice.json_hash,
            &state,
            &is_draft,
            &(options.is_offline && is_draft),
            &number_key(&invoice.number),
        ],
    )?;
    store_document(db, key, invoice)?;
    note_changes(db, now, is_offline.then_some((key, ChangeKind::IssuedOffline)), None)?;
    Ok(InvoiceRecord {
        key,
        id: id.clone(),
        context: context.clone(),
        source_id: source_id.clone(),
        file: file.clone(),
        hash: invoice.hash,
        seller: invoice.seller.to_string(),
        kind: invoice.kind.clone(),
        number: invoice.number.clone(),
        issued_on: invoice.issued_on,
        // The column keeps microseconds.
        created_at: jiff::Timestamp::from_microsecond(now.wall.as_microsecond()).unwrap_or(now.wall),
        state,
        json_hash: invoice.json_hash,
        reason: None,
        ksef_number: None,
        ksef_session: None,
        accepted_at: None,
        has_upo: false,
        qr_invoice: qr_invoice.clone(),
        is_offline,
        qr_certificate: qr_certificate.clone(),
        offline_deadline: deadline,
        is_draft,
        filed_offline: None,
        replaces,
        replaced_by: None,
        is_unresolved: false,
        dismissal: None,
        is_to_be_cancelled: false,
        failure_since: if is_offline { failure_since(db, key)? } else { None },
    })
}

pub(crate) fn store_document(db: &Db<'_>, key: InvoiceKey, invoice: &Invoice) -> Result<()> {
    db.queue("INSERT INTO documents (invoice, xml) VALUES (?1, ?2)", &[&key, &Compressed::new(&invoice.bytes)])?;
    let sql = "INSERT INTO corrections (invoice, original_number) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
    invoice.corrects.iter().try_for_each(|original| db.queue(sql, &[&key, original]))
}
