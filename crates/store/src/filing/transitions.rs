//! The only place that changes an invoice's state. It follows the table in `InvoiceChange::transition`.

use sluza_domain::invoice::{MAX_ATTEMPTS, Transition};
use sluza_domain::{Acceptance, InvoiceChange, InvoiceKey};

use crate::StoreError;
use crate::db::sql::{Db, Param};
use crate::db::values::{names, stored_reason};
use crate::error::Result;
use crate::outbox::changes::note_changes;
use crate::store::Now;

pub(crate) struct StateChange<'a> {
    pub(crate) invoice: InvoiceKey,
    pub(crate) change: &'a InvoiceChange,
    /// The invoice's new count of used attempts, if that has changed.
    pub(crate) attempts: Option<u32>,
}

impl<'a> StateChange<'a> {
    pub(crate) fn new(invoice: InvoiceKey, change: &'a InvoiceChange) -> Self {
        Self { invoice, change, attempts: None }
    }
}

/// Applies the changes and adds them to the feed. A change that the table does not allow fails the transaction.
pub(crate) fn change_invoices<'a>(
    db: &Db<'_>,
    now: Now,
    changes: impl IntoIterator<Item = StateChange<'a>>,
    actor: Option<&str>,
) -> Result<()> {
    let changes: Vec<StateChange<'a>> = changes.into_iter().collect();
    let counts = db.counting(|| changes.iter().try_for_each(|change| update(db, now, change)))?;
    if let Some((refused, _)) = changes.iter().zip(counts).find(|(_, count)| *count != 1) {
        let from = db.scalar("SELECT state FROM invoices WHERE seq = ?1", &[&refused.invoice])?;
        return Err(StoreError::IllegalTransition { from, to: refused.change.transition().to });
    }
    note_changes(db, now, changes.iter().filter_map(|one| Some((one.invoice, one.change.transition().event?))), actor)
}

fn update(db: &Db<'_>, now: Now, StateChange { invoice, change, attempts }: &StateChange<'_>) -> Result<()> {
    use InvoiceChange as C;
    const NEW_BUDGETS: &str = "ready_at = ?6, last_attempt = attempts + ?7, throttled = 0, waited = 0,";
    let (columns, values): (&str, Vec<&dyn Param>) = match change {
        C::Convert => ("ready_at = ?6, is_draft = 0, waited = 0,", vec![&now.steady]),
        C::Requeue { schedule, throttled } => {
            ("ready_at = ?6, waited = ?7, throttled = ?8,", vec![&schedule.due_at, &schedule.waited, throttled])
        }
        C::Accept(Acceptance { ksef_number, session, accepted_at, is_offline, has_upo }) => (
            "ksef_number = ?6, ksef_session = ?7, accepted_at = ?8, filed_offline = ?9, has_upo = ?10,",
            vec![ksef_number, session, accepted_at, is_offline, has_upo],
        ),
        C::StoreUpo => ("has_upo = 1,", Vec::new()),
        C::ResumeDraft | C::ResumeSending | C::ResumeFollowing | C::Resubmit => {
            (NEW_BUDGETS, vec![&now.steady, &MAX_ATTEMPTS])
        }
        C::Postpone(_) | C::Skip(_) | C::StartAttempt | C::Unpack | C::Reject(_) | C::Block(_) | C::Cancel => {
            ("", Vec::new())
        }
    };
    let Transition { from, to, .. } = change.transition();
    let consequences = match change {
        _ if to.frees_number() => "released = seq, cancel_asked_by = NULL,",
        C::Accept(_) => "cancel_asked_by = NULL,",
        C::Convert => "released = 0,",
        C::Resubmit => "released = 0, successor = NULL, dismissed_by = NULL, dismissed_at = NULL,",
        _ => "",
    };
    // Appending '' keeps the databases from choosing an index by state instead of the primary key.
    let sql = format!(
        "UPDATE invoices SET {columns} {consequences} state = ?2, reason_code = ?3, reason = ?4,
         attempts = coalesce(?5, attempts) WHERE seq = ?1 AND state || '' IN ({})",
        names(from)
    );
    let (code, message) = stored_reason(change.reason());
    db.queue(&sql, &[&[invoice as &dyn Param, &to, &code, &message, attempts], &values[..]].concat())
}
