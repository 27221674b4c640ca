//! The bytes of the invoices that were submitted. They are compared with their hash before they are sent.

use sluza_domain::{FilingMessage, InvoiceChange, InvoiceKey, InvoiceRecord, Reason, ReasonCode, State};
use sluza_invoice::{Hash, Invoice};

use crate::db::compression::{Compressed, Expanded};
use crate::db::sql::Db;
use crate::error::Result;
use crate::filing::dissolving::{dissolve, open_in};
use crate::filing::invoices::{by_keys, record};
use crate::filing::transitions::{StateChange, change_invoices};
use crate::{Lease, Store};

/// A missing row counts as bytes that have changed.
const SELECT: &str = "SELECT seq, hash, (SELECT xml FROM documents WHERE invoice = seq) AS xml FROM invoices";

pub(crate) fn document(db: &Db<'_>, invoice: InvoiceKey) -> Result<Vec<u8>> {
    db.scalar("SELECT xml FROM documents WHERE invoice = ?1", &[&invoice]).map(|Expanded(bytes)| bytes)
}

/// The same bytes have been submitted again, which restores them if they have changed.
pub(crate) fn restore(db: &Db<'_>, stored: &InvoiceRecord, submitted: &Invoice) -> Result<()> {
    if stored.is_draft || stored.hash != submitted.hash || document(db, stored.key)? == submitted.bytes[..] {
        return Ok(());
    }
    let sql = "INSERT INTO documents (invoice, xml) VALUES (?1, ?2) ON CONFLICT (invoice) DO UPDATE SET xml = ?2";
    db.queue(sql, &[&stored.key, &Compressed::new(&submitted.bytes)])
}

impl Store {
    /// The bytes of each invoice as they are stored now, in the same order.
    pub async fn documents(&self, keys: Vec<InvoiceKey>) -> Result<Vec<Vec<u8>>> {
        self.read(move |db, _| {
            by_keys(db, (SELECT, "seq"), &keys, |row| Ok((row.get("seq")?, row.get::<Expanded>("xml")?.0)))
        })
        .await
    }

    /// The same, or the invoices whose bytes no longer have their hash.
    pub async fn intact_documents(
        &self,
        keys: Vec<InvoiceKey>,
    ) -> Result<std::result::Result<Vec<Vec<u8>>, Vec<InvoiceKey>>> {
        self.read(move |db, _| {
            let found = by_keys(db, (SELECT, "seq"), &keys, |row| {
                let (key, hash, Expanded(bytes)): (InvoiceKey, Hash, Expanded) =
                    (row.get("seq")?, row.get("hash")?, row.get("xml")?);
                Ok((key, if Hash::of(&bytes) == hash { Ok(bytes) } else { Err(key) }))
            })?;
            let changed: Vec<InvoiceKey> = found.iter().filter_map(|one| one.as_ref().err().copied()).collect();
            Ok(if changed.is_empty() { Ok(found.into_iter().flatten().collect()) } else { Err(changed) })
        })
        .await
    }

    /// Keeps invoices whose bytes have changed from being sent. Their batch is dissolved, unless KSeF may have it.
    pub async fn block_changed(&self, lease: &Lease, keys: Vec<InvoiceKey>) -> Result<()> {
        let change =
            InvoiceChange::Block(Reason::new(ReasonCode::StoredBytesChanged, FilingMessage::StoredBytesChanged));
        self.write_under(lease, move |db, now, context| {
            keys.into_iter().try_for_each(|key| {
                if record(db, key)?.context != *context {
                    return Ok(());
                }
                if let Some((batch, _)) = open_in(db, key)?.filter(|(_, open)| open.can_be_dissolved()) {
                    dissolve(db, now, batch)?;
                }
                let is_queued = matches!(record(db, key)?, InvoiceRecord { state: State::Queued, .. });
                change_invoices(db, now, is_queued.then_some(StateChange::new(key, &change)), None)
            })
        })
        .await
    }
}
