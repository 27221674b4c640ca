//! Taking invoices in, so that each number is held by at most one of them.

use std::collections::BTreeSet;

use jiff::civil::Date;
use sluza_invoice::{Invoice, Outage, deadline, differs_only_in_creation_time};

use crate::changes::{ChangeKind, note_changes};
use crate::contexts::announce_work;
use crate::deadlines::{NEVER, outages};
use crate::error::Result;
use crate::invoices::{SELECT_INVOICE, document, records};
use crate::locks::Lock;
use crate::offline::go_offline;
use crate::resuming::resume;
use crate::sql::Db;
use crate::store::Now;
use crate::{
    Admission, InvoiceKey, InvoiceRecord, MAX_ATTEMPTS, Reason, State, Store, Submission, SubmitOptions, replacing,
};

impl Store {
    /// Admits the submissions with as few synced commits as other writers can bear to wait for.
    pub async fn enqueue(&self, submissions: Vec<Submission>) -> Result<Vec<Admission>> {
        let (mut left, mut admissions) = (submissions.into_iter().peekable(), Vec::new());
        while left.peek().is_some() {
            admissions.extend(self.enqueue_together(left.by_ref().take(self.admitted_at_once).collect()).await?);
        }
        Ok(admissions)
    }

    async fn enqueue_together(&self, submissions: Vec<Submission>) -> Result<Vec<Admission>> {
        let locks = |new: &Submission| [Lock::of(&new.options.context), Lock::of(new.invoice.seller.as_str())];
        let locks: BTreeSet<Lock> = submissions.iter().flat_map(locks).collect();
        self.write(locks, move |db, now| {
            let outages = &outages(db, now)?;
            let mut admissions: Vec<Option<Admission>> = vec![None; submissions.len()];
            // Bytes that were rejected before go last, so that a mended copy beside them gets the number.
            for may_revive in [false, true] {
                let round = Round { db, now, outages, may_revive };
                for (submission, admission) in
                    submissions.iter().zip(&mut admissions).filter(|(_, done)| done.is_none())
                {
                    *admission = round.admit_once(submission)?;
                }
            }
            let admissions: Vec<Admission> = admissions.into_iter().flatten().collect();
            let queued = submissions.iter().zip(&admissions).filter(|(_, done)| matches!(done, Admission::Queued(_)));
            let contexts: BTreeSet<&String> = queued.map(|(submission, _)| &submission.options.context).collect();
            contexts.into_iter().try_for_each(|context| announce_work(db, context))?;
            Ok(admissions)
        })
        .await
    }
}

/// One pass over a transaction's submissions. Those that it gives no admission are left to the next.
#[derive(Clone, Copy)]
struct Round<'a> {
    db: &'a Db<'a>,
    now: Now,
    outages: &'a [Outage],
    /// Whether bytes that were rejected or cancelled may take their number again.
    may_revive: bool,
}

impl Round<'_> {
    /// Admits the submission unless its idempotency key is known.
    fn admit_once(self, submission: &Submission) -> Result<Option<Admission>> {
        let Self { db, now, .. } = self;
        let Submission { options: SubmitOptions { context, idempotency_key, replaces, .. }, invoice, .. } = submission;
        let Some(key) = idempotency_key else { return self.admit(submission) };
        let keyed = format!(
            "{SELECT_INVOICE} WHERE seq = (SELECT invoice FROM idempotency_keys WHERE context = ?1 AND name = ?2)"
        );
        // A technical correction may come under its original's key, and takes it over.
        let is_replaced =
            |first: &InvoiceRecord| replaces.is_some() && first.state.frees_number() && first.hash != invoice.hash;
        if let Some(first) =
            db.first(&keyed, &[context, key], InvoiceRecord::read)?.filter(|first| !is_replaced(first)).map(Box::new)
        {
            let is_namesake = (&first.number, &first.kind, first.seller.as_str())
                == (&invoice.number, &invoice.kind, invoice.seller.as_str());
            return Ok(Some(match is_namesake {
                true if first.hash == invoice.hash => Admission::Known(take_offline(db, now, submission, *first)?),
                true => Admission::Known(first),
                false => Admission::KeyTaken(first),
            }));
        }
        let admission = self.admit(submission)?;
        if let Some(Admission::Queued(stored) | Admission::Known(stored)) = &admission {
            let sql = "INSERT INTO idempotency_keys (context, name, invoice) VALUES (?1, ?2, ?3)
                       ON CONFLICT (context, name) DO UPDATE SET invoice = ?3";
            db.queue(sql, &[context, key, &stored.key])?;
        }
        Ok(admission)
    }

    fn admit(self, submission: &Submission) -> Result<Option<Admission>> {
        let Self { db, now, outages, may_revive } = self;
        let Submission { options, invoice, .. } = submission;
        let same_number = db.all(
            &format!("{SELECT_INVOICE} WHERE number = ?1 AND seller = ?2 AND kind = ?3 AND issuer = ?4"),
            &[&invoice.number, &invoice.seller.as_str(), &invoice.kind, &invoice.issuer.as_str()],
            InvoiceRecord::read,
        )?;
        let same_number = same_number.into_iter().filter(|other| !other.is_draft());
        let (freed, mut holders): (Vec<_>, Vec<_>) = same_number.partition(|other| other.state.frees_number());
        let original = match &options.replaces {
            None => None,
            Some(named) => match replacing::original(db, named, submission, holders.last())? {
                Ok(original) => Some(original),
                Err(reason) => return Ok(Some(Admission::Refused(reason))),
            },
        };
        if holders.is_empty() && original.is_none() {
            holders.extend(replacing::obstacle(db, &freed, submission)?);
        }
        let earlier = freed.into_iter().find(|other| other.hash == invoice.hash && options.reaches(other));
        let (replaces, handed_at) =
            original.map_or((None, now.wall), |original| (Some(original.id), original.created_at));
        Ok(Some(match (holders.pop(), earlier) {
            (None, None) => {
                let deadline = deadline(invoice.issued_on, handed_at, outages).unwrap_or(NEVER);
                Admission::Queued(Box::new(insert(db, now, submission, deadline, replaces)?))
            }
            (None, Some(_)) if !may_revive => return Ok(None),
            // The bytes return to their old row, so that no session ever sees one hash from two attempts.
            (None, Some(earlier)) => {
                db.queue("UPDATE invoices SET released = 0, state = 'blocked' WHERE seq = ?1", &[&earlier.key])?;
                if replaces.is_some() {
                    db.queue(
                        "UPDATE invoices SET replaces = ?2, is_offline = 1 WHERE seq = ?1",
                        &[&earlier.key, &replaces],
                    )?;
                }
                redirect(db, options, &earlier)?;
                resume(db, now, earlier.key, None)?;
                Admission::Queued(take_offline(db, now, submission, reread(db, earlier)?)?)
            }
            (Some(holder), _) if holder.hash != invoice.hash => Admission::Conflict {
                only_creation_time_differs: differs_only_in_creation_time(&document(db, holder.key)?, &invoice.bytes),
                holder: Box::new(holder),
            },
            (Some(holder), _) if options.reaches(&holder) => {
                Admission::Known(take_offline(db, now, submission, readmit(db, now, options, holder)?)?)
            }
            (Some(holder), _) => Admission::Known(Box::new(holder)),
        }))
    }
}

/// Issues a stored invoice offline if its bytes have come again with that request.
fn take_offline(db: &Db<'_>, now: Now, submission: &Submission, stored: InvoiceRecord) -> Result<Box<InvoiceRecord>> {
    let Submission { options, qr_certificate, .. } = submission;
    if !options.is_offline || stored.is_offline {
        return Ok(Box::new(stored));
    }
    go_offline(db, now, stored.key, &options.context, qr_certificate.as_deref())?;
    reread(db, stored).map(Box::new)
}

/// The same bytes again. Whoever sends them has most likely mended the credentials, the context or the mode.
fn readmit(db: &Db<'_>, now: Now, options: &SubmitOptions, known: InvoiceRecord) -> Result<InvoiceRecord> {
    let not_its_own_fault = [Reason::LOGIN_FAILED, Reason::FORBIDDEN, Reason::ORIGINAL_BLOCKED];
    let resumes = known.reason.as_ref().is_some_and(|reason| not_its_own_fault.contains(&reason.code.as_str()));
    if !resumes && known.state != State::Queued {
        return Ok(known);
    }
    // Only a move needs a lock that is not held yet. PostgreSQL breaks the rare deadlock by failing one side.
    db.lock(Lock::of(&known.context))?;
    if resumes {
        resume(db, now, known.key, None)?;
    }
    if redirect(db, options, &known)? {
        announce_work(db, &options.context)?;
    }
    reread(db, known)
}

fn reread(db: &Db<'_>, invoice: InvoiceRecord) -> Result<InvoiceRecord> {
    Ok(records(db, &[invoice.key])?.pop().unwrap_or(invoice))
}

/// Gives an invoice that is in no session the envelope's context and mode, and says whether that changed anything.
fn redirect(db: &Db<'_>, options: &SubmitOptions, invoice: &InvoiceRecord) -> Result<bool> {
    // A technical correction travels only online, whatever a repeat of it asks for.
    let (online_only, batch_only, is_awaited) =
        if invoice.replaces.is_some() { (true, false, false) } else { options.lane() };
    let changed = db.execute(
        "UPDATE invoices SET context = ?2, online_only = ?3, batch_only = ?4, awaited = ?5
         WHERE seq = ?1 AND state IN ('queued', 'blocked')
           AND (context <> ?2 OR online_only <> ?3 OR batch_only <> ?4 OR awaited <> ?5)",
        &[&invoice.key, &options.context, &online_only, &batch_only, &is_awaited],
    )?;
    Ok(changed == 1)
}

fn insert(
    db: &Db<'_>,
    now: Now,
    submission: &Submission,
    deadline: Date,
    replaces: Option<String>,
) -> Result<InvoiceRecord> {
    let Submission { id, options, invoice, qr_invoice, qr_certificate } = submission;
    let (SubmitOptions { context, source_id, file, .. }, (online_only, batch_only, is_awaited)) =
        (options, options.lane());
    let key: InvoiceKey = db.insert(
        "INSERT INTO invoices (id, context, source_id, file, hash, size, form, seller, kind, number, issued_on,
             is_correction, online_only, batch_only, awaited, created_at, state, ready_at, last_attempt, issuer,
             qr_invoice, is_offline, qr_certificate, deadline, replaces)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, 'queued', ?17, ?18, ?19, ?20,
                 ?21, ?22, ?23, ?24)",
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
            &options.is_offline,
            qr_certificate,
            &deadline,
            &replaces,
        ],
    )?;
    store_document(db, key, invoice)?;
    note_changes(db, now, options.is_offline.then_some((key, ChangeKind::IssuedOffline)), None)?;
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
        state: State::Queued,
        reason: None,
        ksef_number: None,
        ksef_session: None,
        accepted_at: None,
        has_upo: false,
        qr_invoice: qr_invoice.clone(),
        is_offline: options.is_offline,
        qr_certificate: qr_certificate.clone(),
        deadline,
        filed_offline: None,
        replaces,
        replaced_by: None,
    })
}

pub(crate) fn store_document(db: &Db<'_>, key: InvoiceKey, invoice: &Invoice) -> Result<()> {
    db.queue("INSERT INTO documents (invoice, xml) VALUES (?1, ?2)", &[&key, &invoice.bytes])?;
    let sql = "INSERT INTO corrections (invoice, original_number) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
    invoice.corrects.iter().try_for_each(|original| db.queue(sql, &[&key, original]))
}
