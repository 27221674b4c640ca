//! Turning a stored invoice into an offline one, which is possible only while KSeF cannot have it.

use crate::changes::{ChangeKind, note_changes};
use crate::contexts::announce_work;
use crate::error::Result;
use crate::invoices::SELECT_INVOICE;
use crate::sql::Db;
use crate::store::Now;
use crate::{InvoiceKey, InvoiceRecord, Lease, SessionId, Store};

/// The members of ordinary batches that have no session at KSeF.
const UNOPENED: &str = "FROM attempts a JOIN sessions s ON s.seq = a.session
    WHERE s.phase <> 'done' AND s.phase = 'packing' AND s.is_offline = 0
    AND a.outcome = 'packed' AND a.due_at IS NOT NULL";

/// KSeF has given the invoice no status but those that say nothing about it.
const NEVER_JUDGED: &str =
    "NOT EXISTS (SELECT 1 FROM attempts WHERE invoice = invoices.seq AND status NOT IN (100, 150, 405, 435, 500, 550))";

/// Sends a batch's invoices back to the queue. Whoever is opening it then fails to record its session, and stops.
fn dissolve(db: &Db<'_>, now: Now, batch: SessionId) -> Result<()> {
    let members = "session = ?1 AND outcome = 'packed' AND due_at IS NOT NULL";
    db.queue(
        &format!("UPDATE invoices SET state = 'queued' WHERE seq IN (SELECT invoice FROM attempts WHERE {members})"),
        &[&batch],
    )?;
    db.queue(
        &format!("UPDATE attempts SET outcome = 'unsent', due_at = NULL, updated_at = ?2 WHERE {members}"),
        &[&batch, &now.wall],
    )?;
    db.queue("UPDATE sessions SET phase = 'done', secret = NULL WHERE seq = ?1", &[&batch])
}

/// The caller holds the context's lock. An invoice that KSeF may have, or has turned down, is left as it is.
pub(crate) fn go_offline(
    db: &Db<'_>,
    now: Now,
    invoice: InvoiceKey,
    context: &str,
    qr_certificate: Option<&str>,
) -> Result<()> {
    if !db.scalar::<bool>(&format!("SELECT count(*) FROM invoices WHERE seq = ?1 AND {NEVER_JUDGED}"), &[&invoice])? {
        return Ok(());
    }
    let sql = format!("SELECT a.session {UNOPENED} AND a.invoice = ?1 AND s.context = ?2");
    if let Some(batch) = db.scalar(&sql, &[&invoice, &context])? {
        dissolve(db, now, batch)?;
    }
    // Whoever stood by for its number has its codes instead, so it may go in a batch.
    let changed = db.execute(
        "UPDATE invoices SET is_offline = 1, qr_certificate = ?3, online_only = online_only - awaited, awaited = 0
         WHERE seq = ?1 AND context = ?2 AND is_offline = 0 AND state IN ('queued', 'blocked')
           AND NOT EXISTS (SELECT 1 FROM attempts WHERE invoice = ?1 AND due_at IS NOT NULL)",
        &[&invoice, &context, &qr_certificate],
    )?;
    if changed == 0 {
        return Ok(());
    }
    announce_work(db, context)?;
    note_changes(db, now, [(invoice, ChangeKind::IssuedOffline)], None)
}

impl Store {
    /// Some of the context's ordinary invoices that are waiting for KSeF and provably have not reached it.
    pub async fn offline_candidates(&self, context: &str, limit: usize) -> Result<Vec<InvoiceRecord>> {
        let context = context.to_owned();
        self.read(move |db, _| {
            let select = |condition: &str| {
                db.all(
                    &format!("{SELECT_INVOICE} WHERE {condition} AND {NEVER_JUDGED} LIMIT ?2"),
                    &[&context, &limit],
                    InvoiceRecord::read,
                )
            };
            let packed = select(&format!("seq IN (SELECT a.invoice {UNOPENED} AND s.context = ?1)"))?;
            if !packed.is_empty() {
                return Ok(packed);
            }
            select("state = 'queued' AND context = ?1 AND online_only IN (0, 1) AND is_offline = 0")
        })
        .await
    }

    /// Each invoice comes with the link in its code II.
    pub async fn issue_offline(&self, lease: &Lease, invoices: Vec<(InvoiceKey, String)>) -> Result<()> {
        self.write_under(lease, move |db, now, context| {
            invoices.iter().try_for_each(|(invoice, link)| go_offline(db, now, *invoice, context, Some(link)))
        })
        .await
    }
}
