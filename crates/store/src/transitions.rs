//! How an invoice's own row follows what has become of its attempt.

use jiff::Timestamp;

use crate::changes::{ChangeKind, note_changes};
use crate::error::Result;
use crate::sql::Db;
use crate::store::Now;
use crate::{InvoiceKey, Reason, Schedule, State};

/// What KSeF has said of an invoice that it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Acceptance {
    pub ksef_number: String,
    pub session: Option<String>,
    pub accepted_at: Option<Timestamp>,
    pub is_offline: Option<bool>,
    pub has_upo: bool,
}

/// What an attempt's news means for its invoice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InvoiceChange {
    Keep,
    Accept(Acceptance),
    /// A UPO that names it has been stored.
    Prove,
    Reject(Reason),
    Block(Reason),
    Requeue {
        schedule: Schedule,
        throttled: u32,
    },
}

/// Each change comes with the invoice's new count of used attempts, if that has changed.
pub(crate) fn change_invoices<'a>(
    db: &Db<'_>,
    now: Now,
    changes: impl IntoIterator<Item = (InvoiceKey, Option<u32>, &'a InvoiceChange)>,
) -> Result<()> {
    let mut news = Vec::new();
    for (invoice, attempts, change) in changes {
        news.extend(change_invoice(db, invoice, attempts, change)?.map(|kind| (invoice, kind)));
    }
    note_changes(db, now, news, None)
}

/// Returns what the feed should hear of it.
fn change_invoice(
    db: &Db<'_>,
    invoice: InvoiceKey,
    attempts: Option<u32>,
    change: &InvoiceChange,
) -> Result<Option<ChangeKind>> {
    let stop = |state: State, reason: &Reason| {
        db.queue(
            "UPDATE invoices SET state = ?2, reason_code = ?3, reason = ?4, attempts = coalesce(?5, attempts)
             WHERE seq = ?1",
            &[&invoice, &state, &reason.code, &reason.text, &attempts],
        )
    };
    Ok(match change {
        InvoiceChange::Keep => None,
        InvoiceChange::Requeue { schedule, throttled } => {
            let sql = "UPDATE invoices SET state = 'queued', ready_at = ?2, waited = ?3, throttled = ?4,
                attempts = coalesce(?5, attempts), reason_code = NULL, reason = NULL WHERE seq = ?1";
            db.queue(sql, &[&invoice, &schedule.due_at, &schedule.waited, throttled, &attempts])?;
            None
        }
        InvoiceChange::Accept(Acceptance { ksef_number, session, accepted_at, is_offline, has_upo }) => {
            let sql = "UPDATE invoices SET state = 'accepted', ksef_number = ?2, ksef_session = ?3, accepted_at = ?4,
                has_upo = ?5, attempts = coalesce(?6, attempts), filed_offline = ?7, reason_code = NULL, reason = NULL
                WHERE seq = ?1";
            db.queue(sql, &[&invoice, ksef_number, session, accepted_at, has_upo, &attempts, is_offline])?;
            Some(ChangeKind::Accepted)
        }
        InvoiceChange::Prove => {
            db.queue("UPDATE invoices SET has_upo = 1 WHERE seq = ?1", &[&invoice])?;
            Some(ChangeKind::UpoStored)
        }
        InvoiceChange::Reject(reason) => {
            stop(State::Rejected, reason)?;
            db.queue("UPDATE invoices SET released = seq WHERE seq = ?1", &[&invoice])?;
            Some(ChangeKind::Rejected)
        }
        InvoiceChange::Block(reason) => stop(State::Blocked, reason).map(|()| Some(ChangeKind::Blocked))?,
    })
}
