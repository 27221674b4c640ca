//! Taking a batch apart before KSeF can process it.

use sluza_domain::invoice::offline::OpenIn;
use sluza_domain::{InvoiceChange, InvoiceKey, SessionId};

use super::transitions::{StateChange, change_invoices};
use crate::db::sql::Db;
use crate::error::Result;
use crate::store::Now;

/// The session of the invoice's open attempt.
pub(super) fn open_in(db: &Db<'_>, invoice: InvoiceKey) -> Result<Option<(SessionId, OpenIn)>> {
    db.first(
        "SELECT s.seq, s.kind, s.phase FROM attempts a JOIN sessions s ON s.seq = a.session
         WHERE a.invoice = ?1 AND a.due_at IS NOT NULL",
        &[&invoice],
        |row| Ok((row.get("seq")?, OpenIn { kind: row.get("kind")?, phase: row.get("phase")? })),
    )
}

/// Sends a batch's invoices back to the queue. The job that is delivering it then fails to record its next
/// phase, and stops.
pub(super) fn dissolve(db: &Db<'_>, now: Now, batch: SessionId) -> Result<()> {
    let members = "session = ?1 AND outcome = 'packed' AND due_at IS NOT NULL";
    let invoices = db.column(&format!("SELECT invoice FROM attempts WHERE {members}"), &[&batch])?;
    change_invoices(
        db,
        now,
        invoices.into_iter().map(|invoice| StateChange::new(invoice, &InvoiceChange::Unpack)),
        None,
    )?;
    db.queue(
        &format!("UPDATE attempts SET outcome = 'unsent', due_at = NULL, updated_at = ?2 WHERE {members}"),
        &[&batch, &now.wall],
    )?;
    db.queue("UPDATE sessions SET phase = 'done', secret = NULL, uploads = NULL WHERE seq = ?1", &[&batch])
}
