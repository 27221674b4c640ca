//! Telling Stripe the KSeF numbers of its invoices.

use sluza_domain::{ContextId, InvoiceRecord};

use crate::Store;
use crate::db::locks::Lock;
use crate::error::Result;

impl Store {
    /// Returns the token of the link that an earlier try has made, or else keeps this one. A try that seemed to fail
    /// may have given Stripe its link, so all tries send the same.
    pub async fn keep_pdf_token(&self, invoice: &InvoiceRecord, token: String) -> Result<String> {
        let sql = "UPDATE sources SET pdf_token = coalesce(pdf_token, ?2) WHERE invoice = ?1 RETURNING pdf_token";
        let key = invoice.key;
        self.write([Lock::of(&invoice.context)], move |db, _| db.scalar(sql, &[&key, &token])).await
    }

    pub async fn finish_write_back(&self, invoice: &InvoiceRecord) -> Result<()> {
        let (sql, key) = ("UPDATE sources SET due_at = NULL, pdf_token = NULL WHERE invoice = ?1", invoice.key);
        self.write([Lock::of(&invoice.context)], move |db, _| db.queue(sql, &[&key])).await
    }

    /// Ends the write-back until [`Self::resume_write_backs`]. `answer` starts with Stripe's HTTP status.
    pub async fn stop_write_back(&self, invoice: &InvoiceRecord, answer: String) -> Result<()> {
        let (sql, key) = ("UPDATE sources SET due_at = NULL, write_back_refusal = ?2 WHERE invoice = ?1", invoice.key);
        self.write([Lock::of(&invoice.context)], move |db, _| db.queue(sql, &[&key, &answer])).await
    }

    pub async fn resume_write_backs(&self, context: &ContextId) -> Result<()> {
        let sql = "UPDATE sources SET due_at = ?2, waited = 0, write_back_refusal = NULL
            WHERE context = ?1 AND write_back_refusal IS NOT NULL";
        let own = context.clone();
        self.write([Lock::of(context)], move |db, now| db.queue(sql, &[&own, &now.steady])).await
    }
}
