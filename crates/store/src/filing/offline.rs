//! Turning a stored invoice into an offline one, if `sluza_domain::invoice::offline` allows it.

use sluza_domain::invoice::offline;
use sluza_domain::{ChangeKind, ContextId, InvoiceKey, InvoiceRecord};
use sluza_ksef::InvoiceStatus;

use super::dissolving::{dissolve, open_in};
use crate::db::sql::Db;
use crate::error::Result;
use crate::filing::invoices::{SELECT_INVOICE, read_invoice, record};
use crate::filing::leases::announce_work;
use crate::outbox::changes::note_changes;
use crate::store::Now;
use crate::{Lease, Store};

/// The members of ordinary batches that have no session at KSeF.
const UNOPENED: &str = "FROM attempts a JOIN sessions s ON s.seq = a.session
    WHERE s.phase <> 'done' AND s.phase = 'packing' AND s.is_offline = 0
    AND a.outcome = 'packed' AND a.due_at IS NOT NULL";

/// The caller holds the context's lock. An invoice that KSeF may have, or has refused, is left as it is.
pub(crate) fn go_offline(
    db: &Db<'_>,
    now: Now,
    key: InvoiceKey,
    context: &ContextId,
    qr_certificate: Option<&str>,
) -> Result<()> {
    let invoice = record(db, key)?;
    let statuses = db.column("SELECT status FROM attempts WHERE invoice = ?1 AND status IS NOT NULL", &[&key])?;
    let statuses: Vec<InvoiceStatus> = statuses.into_iter().map(InvoiceStatus).collect();
    let (batch, open) = open_in(db, key)?.unzip();
    if invoice.context != *context || !offline::may_become_offline(&invoice, &statuses, open) {
        return Ok(());
    }
    batch.map_or(Ok(()), |batch| dissolve(db, now, batch))?;
    // A caller who waited for its number gets its QR codes instead, so it may go in a batch.
    db.queue(
        "UPDATE invoices SET is_offline = 1, qr_certificate = ?2, online_only = online_only - awaited, awaited = 0
         WHERE seq = ?1",
        &[&key, &qr_certificate],
    )?;
    announce_work(db, now, context)?;
    note_changes(db, now, [(key, ChangeKind::IssuedOffline)], None)
}

impl Store {
    /// Some of the context's ordinary invoices that are waiting for KSeF and provably have not reached it.
    pub async fn offline_candidates(&self, context: &ContextId, limit: usize) -> Result<Vec<InvoiceRecord>> {
        let context = context.clone();
        self.read(move |db, _| {
            let inconclusive = InvoiceStatus::INCONCLUSIVE.map(|status| status.0.to_string()).join(", ");
            let is_unjudged = format!(
                "NOT EXISTS (SELECT 1 FROM attempts WHERE invoice = invoices.seq AND status NOT IN ({inconclusive}))"
            );
            let select = |condition: &str| {
                db.all(
                    &format!("{SELECT_INVOICE} WHERE {condition} AND {is_unjudged} LIMIT ?2"),
                    &[&context, &limit],
                    read_invoice,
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
