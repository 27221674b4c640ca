//! Setting the invoices that were submitted to Sluza beside the archive.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use sluza_domain::sync::Archived;
use sluza_domain::{ContextId, InvoiceRecord};
use sluza_invoice::warsaw_midnight;

use super::{COLUMNS, read, with_facts};
use crate::Store;
use crate::db::conditions::{Conditions, Order};
use crate::error::Result;
use crate::filing::invoices::{SELECT_INVOICE, read_invoice};

/// An invoice is submitted on or after its day of issue, unless Stripe's draft waited this long for its payment.
const SUBMITTED_EARLY_BY: Duration = Duration::from_secs(62 * 24 * 3600);

/// SQL that is true if Sluza has filed the entry `a`, or is filing the same bytes, for a context of the same taxpayer.
const IS_OWN: &str = "(EXISTS (SELECT 1 FROM invoices i WHERE i.ksef_number = a.ksef_number
        AND substr(i.context, 1, 10) = substr(a.context, 1, 10))
    OR EXISTS (SELECT 1 FROM invoices i WHERE i.number = a.number AND i.hash = a.hash
        AND i.state || '' IN ('queued', 'submitting', 'blocked')
        AND substr(i.context, 1, 10) = substr(a.context, 1, 10)))";

impl Store {
    /// The context's invoices that were issued from `since` until the day before `before`, in the order of their
    /// submission, each with its entry in the archive.
    pub async fn issued_invoices(
        &self,
        context: &ContextId,
        (since, before): (Date, Date),
        after: Option<&InvoiceRecord>,
        limit: usize,
    ) -> Result<Vec<(InvoiceRecord, Option<Archived>)>> {
        let first = (warsaw_midnight(since) - SUBMITTED_EARLY_BY, 0);
        let (context, (time, key)) = (context.clone(), after.map_or(first, |last| (last.created_at, last.key.0)));
        let entry = format!("SELECT {COLUMNS} FROM archive a WHERE ksef_number = ?1 AND context = ?2");
        self.scan(move |db, _| {
            let mut conditions = Conditions::default();
            conditions.add("size > 0 AND context = ? AND (created_at, seq) > (?, ?)", &[&context, &time, &key]);
            conditions.add("issued_on >= ? AND issued_on < ?", &[&since, &before]);
            let with_entry = |invoice: InvoiceRecord| {
                let found = db.first(&entry, &[&invoice.ksef_number, &context], read)?;
                Ok((invoice, found.map(|row| with_facts(db, row)).transpose()?))
            };
            let order = Order::Rising(&["created_at", "seq"]);
            conditions.select(db, SELECT_INVOICE, order, limit, read_invoice)?.into_iter().map(with_entry).collect()
        })
        .await
    }

    /// For each entry, whether it is Sluza's own work.
    pub async fn are_filed_here(&self, invoices: &[Archived]) -> Result<Vec<bool>> {
        let keys: Vec<i64> = invoices.iter().map(|invoice| invoice.key).collect();
        let sql = format!("SELECT {IS_OWN} FROM archive a WHERE a.seq = ?1");
        self.scan(move |db, _| keys.iter().map(|key| db.scalar(&sql, &[key])).collect()).await
    }

    /// For each context that files through Sluza: how many sales KSeF has accepted within `period` that Sluza did not
    /// file, and when it accepted the first.
    pub async fn foreign_sales(&self, period: Duration) -> Result<Vec<(ContextId, usize, Timestamp)>> {
        let sql = format!(
            "SELECT a.context, count(*) AS count, min(a.foreign_at) AS first FROM archive a
             WHERE a.foreign_at IS NOT NULL AND a.foreign_at > ?1
             AND a.foreign_at > (SELECT min(created_at) FROM invoices WHERE size > 0 AND context = a.context)
             AND NOT {IS_OWN} GROUP BY a.context"
        );
        self.scan(move |db, now| {
            db.all(&sql, &[&(now.wall - period)], |row| Ok((row.get("context")?, row.get("count")?, row.get("first")?)))
        })
        .await
    }
}
