//! The bytes of archived invoices. Each document is stored once: an entry has no row of its own if Sluza filed the
//! same bytes, or another context's entry has them.

use jiff::civil::Date;
use sluza_domain::sync::{Archived, InvoiceMetadata};
use sluza_domain::{ContextId, KsefNumber};
use sluza_invoice::Hash;

use crate::Store;
use crate::db::compression::{Compressed, Expanded};
use crate::db::sql::Db;
use crate::error::Result;

/// These two find the bytes `d` of the entry `a` elsewhere. An entry that needs repair is passed over,
/// since its bytes will be replaced.
const IN_FILED: &str = "FROM invoices i CROSS JOIN documents d
    WHERE i.ksef_number = a.ksef_number AND i.hash = a.hash AND d.invoice = i.seq";
const IN_OTHER_ENTRY: &str = "FROM archive o CROSS JOIN archive_documents d
    WHERE o.ksef_number = a.ksef_number AND o.seq <> a.seq AND o.hash = a.hash AND o.needs_repair + 0 = 0
    AND d.entry = o.seq";

pub(crate) fn read(db: &Db<'_>, entry: i64) -> Result<Vec<u8>> {
    let sql = format!(
        "SELECT coalesce((SELECT xml FROM archive_documents WHERE entry = a.seq),
         (SELECT d.xml {IN_OTHER_ENTRY} LIMIT 1), (SELECT d.xml {IN_FILED} LIMIT 1)) FROM archive a WHERE a.seq = ?1"
    );
    db.scalar(&sql, &[&entry]).map(|Expanded(bytes)| bytes)
}

/// The bytes are compared, so that a damaged copy does not take the place of the good one from KSeF.
pub(super) fn add(db: &Db<'_>, context: &ContextId, new: &InvoiceMetadata, xml: &[u8]) -> Result<()> {
    let sql = format!(
        "INSERT INTO archive_documents (entry, xml) SELECT a.seq, ?3 FROM archive a
         WHERE a.ksef_number = ?1 AND a.context = ?2 AND a.hash = ?4
         AND NOT coalesce(?3 = coalesce((SELECT d.xml {IN_OTHER_ENTRY} LIMIT 1), (SELECT d.xml {IN_FILED} LIMIT 1)),
         false) ON CONFLICT DO NOTHING"
    );
    db.queue(&sql, &[&new.ksef_number, context, &Compressed::new(xml), &new.hash])
}

pub(crate) fn replace(db: &Db<'_>, entry: i64, xml: &[u8]) -> Result<()> {
    let sql = "INSERT INTO archive_documents (entry, xml) VALUES (?1, ?2) ON CONFLICT (entry) DO UPDATE SET xml = ?2";
    db.queue(sql, &[&entry, &Compressed::new(xml)])
}

/// Drops the entry's own row if another has the very same bytes. Says whether it did.
pub(crate) fn drop_if_shared(db: &Db<'_>, entry: i64, xml: &[u8]) -> Result<bool> {
    let sql = format!(
        "SELECT coalesce((SELECT d.xml {IN_OTHER_ENTRY} LIMIT 1), (SELECT d.xml {IN_FILED} LIMIT 1))
         FROM archive a WHERE a.seq = ?1"
    );
    let Expanded(other) = db.scalar(&sql, &[&entry])?;
    let is_shared = !xml.is_empty() && other == xml;
    if is_shared { db.queue("DELETE FROM archive_documents WHERE entry = ?1", &[&entry]) } else { Ok(()) }
        .map(|()| is_shared)
}

/// Before the documents with these KSeF numbers are erased from a context, other contexts get their own copies.
/// `numbers` is a subquery in which ?1 is that context.
pub(crate) fn hand_over(db: &Db<'_>, context: &ContextId, numbers: &str) -> Result<()> {
    let sql = format!(
        "SELECT a.seq FROM archive a WHERE a.ksef_number IN ({numbers}) AND a.context <> ?1
         AND NOT EXISTS (SELECT 1 FROM archive_documents WHERE entry = a.seq)"
    );
    db.column::<i64>(&sql, &[context])?.into_iter().try_for_each(|entry| replace(db, entry, &read(db, entry)?))
}

impl Store {
    /// The bytes as they are stored now.
    pub async fn archived_xml(&self, invoice: &Archived) -> Result<Vec<u8>> {
        let key = invoice.key;
        self.read(move |db, _| read(db, key)).await
    }

    /// The context's corrections from this day on whose bytes name the invoice, oldest first, each with its bytes.
    /// One whose bytes have changed may name it too, and is given without them.
    pub async fn archived_corrections(
        &self,
        context: &ContextId,
        since: Date,
        ksef_number: &str,
    ) -> Result<Vec<(KsefNumber, Option<Vec<u8>>)>> {
        let sql =
            "SELECT seq, ksef_number, hash FROM archive WHERE kind IN ('Kor', 'KorZal', 'KorRoz') AND context = ?1
                   AND issued_on >= ?2 AND seller_id = ?3 ORDER BY issued_on, accepted_at, seq";
        let (context, number) = (context.clone(), ksef_number.to_owned());
        self.scan(move |db, _| {
            let seller = number.split('-').next().unwrap_or_default();
            let rows: Vec<(i64, KsefNumber, Hash)> = db.all(sql, &[&context, &since, &seller], |row| {
                Ok((row.get("seq")?, row.get("ksef_number")?, row.get("hash")?))
            })?;
            let mut found = Vec::new();
            for (key, own_number, hash) in rows {
                let xml = Some(read(db, key)?).filter(|xml| Hash::of(xml) == hash);
                let may_name_it = xml.as_ref().is_none_or(|xml| String::from_utf8_lossy(xml).contains(&number));
                found.extend(may_name_it.then_some((own_number, xml)));
            }
            Ok(found)
        })
        .await
    }

    /// The same as [`Self::archived_xml`] for several, in their order.
    pub async fn archived_documents(&self, invoices: &[Archived]) -> Result<Vec<Vec<u8>>> {
        let keys: Vec<i64> = invoices.iter().map(|invoice| invoice.key).collect();
        self.scan(move |db, _| keys.into_iter().map(|key| read(db, key)).collect()).await
    }
}
