//! Links to PDFs, by the SHA-256 of their token.

use sluza_domain::{InvoiceKey, InvoiceRecord};
use sluza_invoice::Hash;

use crate::Store;
use crate::db::locks::Lock;
use crate::error::Result;
use crate::filing::invoices::{SELECT_INVOICE, read_invoice};

impl Store {
    pub async fn add_pdf_link(&self, digest: Hash, invoice: &InvoiceRecord) -> Result<()> {
        let sql = "INSERT INTO pdf_links (digest, invoice, context, created_at) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO NOTHING";
        let (key, context) = (invoice.key, invoice.context.clone());
        self.write([Lock::HOUSEKEEPING], move |db, now| db.queue(sql, &[&digest, &key, &context, &now.wall])).await
    }

    /// A link ends if its invoice is moved to another context.
    pub async fn linked_invoice(&self, digest: Hash) -> Result<Option<InvoiceRecord>> {
        let sql = format!(
            "{SELECT_INVOICE} WHERE (seq, context) IN (SELECT l.invoice, l.context FROM pdf_links l WHERE digest = ?1)"
        );
        self.read(move |db, _| db.first(&sql, &[&digest], read_invoice)).await
    }

    pub async fn count_pdf_links(&self, invoice: InvoiceKey) -> Result<usize> {
        self.read(move |db, _| db.scalar("SELECT count(*) FROM pdf_links WHERE invoice = ?1", &[&invoice])).await
    }

    pub async fn delete_pdf_links(&self, invoice: InvoiceKey) -> Result<()> {
        self.write([Lock::HOUSEKEEPING], move |db, _| db.queue("DELETE FROM pdf_links WHERE invoice = ?1", &[&invoice]))
            .await
    }
}
