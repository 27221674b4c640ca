//! Resuming invoices that are blocked or skipped.

use sluza_domain::invoice::retry;
use sluza_domain::{ContextId, CredentialId, InvoiceKey, InvoiceRecord, OpenAttempt, ReasonCode};

use super::attempts::apply;
use super::leases::Lease;
use crate::Store;
use crate::db::locks::Lock;
use crate::db::sql::{Db, Row};
use crate::error::Result;
use crate::filing::attempts::open_attempt;
use crate::filing::invoices::record;
use crate::filing::leases::announce_work;
use crate::filing::transitions::{StateChange, change_invoices};
use crate::store::Now;
/// Other writers wait for no more than this many invoices to be resumed.
const RESUMED_AT_ONCE: usize = 500;

/// Applies a retry, unless the invoice has left the context, whose lock the caller holds. Says whether it did.
pub(crate) fn resume(db: &Db<'_>, now: Now, key: InvoiceKey, context: &ContextId, actor: Option<&str>) -> Result<bool> {
    let invoice = record(db, key)?;
    let mut attempt = open_attempt(db, key)?;
    let mut attempts = None;
    if let Some(update) = attempt.as_ref().and_then(|open| retry::give_up_attempt(&invoice, open))
        && invoice.context == *context
    {
        attempts = attempt.take().map(|open| open.number);
        apply(db, now, &[update])?;
    }
    let Some(change) = retry::change(&invoice, attempt.is_some()).filter(|_| invoice.context == *context) else {
        return Ok(false);
    };
    if invoice.is_draft {
        db.queue("UPDATE sources SET due_at = ?2, waited = 0 WHERE invoice = ?1", &[&key, &now.steady])?;
    }
    if let Some(OpenAttempt { number, session, .. }) = attempt {
        let sql = "UPDATE attempts SET due_at = ?3, waited = 0 WHERE invoice = ?1 AND number = ?2";
        db.queue(sql, &[&key, &number, &now.steady])?;
        db.queue("UPDATE sessions SET due_at = ?2, waited = 0 WHERE seq = ?1", &[&session, &now.steady])?;
    }
    announce_work(db, now, context)?;
    change_invoices(db, now, [StateChange { invoice: key, change: &change, attempts }], actor).map(|()| true)
}

impl Store {
    /// Resumes those of the invoices that are blocked or skipped, and says how many they were.
    pub async fn retry(&self, invoices: &[InvoiceRecord], actor: Option<&str>) -> Result<usize> {
        let mut resumed = 0;
        for chunk in invoices.chunks(RESUMED_AT_ONCE) {
            let chunk: Vec<(InvoiceKey, ContextId)> = chunk.iter().map(|one| (one.key, one.context.clone())).collect();
            let locks: Vec<Lock> = chunk.iter().map(|(_, context)| Lock::of(context)).collect();
            let actor = actor.map(str::to_owned);
            let resume_all = move |db: &Db<'_>, now: Now| {
                chunk.iter().try_fold(0, |count, (key, context)| {
                    Ok(count + usize::from(resume(db, now, *key, context, actor.as_deref())?))
                })
            };
            resumed += self.write(locks, resume_all).await?;
        }
        Ok(resumed)
    }

    /// The contexts that have invoices which a failed login has blocked, each with the credential that failed.
    pub async fn blocked_by_login(&self) -> Result<Vec<(ContextId, Option<CredentialId>)>> {
        let sql = "SELECT id, denied_credential FROM contexts
        WHERE id IN (SELECT context FROM invoices WHERE state = 'blocked' AND reason_code = ?1)";
        let read = |row: &Row<'_>| Ok((row.get("id")?, row.get("denied_credential")?));
        self.read(move |db, _| db.all(sql, &[&ReasonCode::LoginFailed], read)).await
    }

    pub async fn note_denied_credential(&self, lease: &Lease, credential: CredentialId) -> Result<()> {
        let sql = "UPDATE contexts SET denied_credential = ?2 WHERE id = ?1";
        self.write_under(lease, move |db, _, context| db.queue(sql, &[context, &credential])).await
    }

    /// Resumes what a failed login has blocked in the context.
    pub async fn resume_after_login(&self, context: &ContextId) -> Result<()> {
        let sql = "SELECT seq FROM invoices WHERE state = 'blocked' AND context = ?1 AND reason_code = ?2";
        let context = context.clone();
        let blocked = self.read(move |db, _| db.column(sql, &[&context, &ReasonCode::LoginFailed])).await?;
        if blocked.is_empty() {
            return Ok(());
        }
        self.retry(&self.invoices(blocked).await?, None).await.map(drop)
    }
}
