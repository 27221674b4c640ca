//! Refunds, and what else leaves KSeF and Stripe different although nothing is left to file.

use sluza_domain::alerts::{StripeProblems, UncorrectedRefund};
use sluza_domain::invoice::sources::{self, Part};
use sluza_domain::{ContextId, InvoiceId, ReasonCode};

use crate::Store;
use crate::db::locks::Lock;
use crate::db::sql::{Db, Row};
use crate::error::Result;
use crate::filing::voids::{is_corrected_by_hand, lacks_reversal};
use crate::store::Now;
use crate::tenants::contexts::has_left;

pub struct NewRefund {
    pub context: ContextId,
    pub charge: String,
    /// Of the invoice that the charge has paid.
    pub source_id: String,
    pub currency: String,
    /// All of the charge's refunds so far, in the currency's smallest unit.
    pub amount: i64,
}

fn invoice(row: &Row<'_>) -> Result<(ContextId, InvoiceId)> {
    Ok((row.get("context")?, row.get("id")?))
}

/// `condition` is about the source `s` and its invoice `i`.
fn voided(db: &Db<'_>, now: Now, condition: &str) -> Result<Vec<(ContextId, InvoiceId)>> {
    let sql = format!(
        "SELECT i.context, i.id FROM sources s CROSS JOIN invoices i
         WHERE s.voided_at > ?1 AND i.seq = s.invoice AND {condition} AND {} AND NOT {}",
        lacks_reversal(),
        is_corrected_by_hand("s.voided_at")
    );
    db.all(&sql, &[&(now.wall - StripeProblems::MAX_AGE)], invoice)
}

/// Correcting by hand the invoice that gave the credit ends it.
fn credits_of_voided(db: &Db<'_>, now: Now) -> Result<Vec<(ContextId, InvoiceId)>> {
    let sql =
        "SELECT s.context, i.id, s.source_id, o.voided_at FROM sources o CROSS JOIN sources s CROSS JOIN invoices i
        WHERE o.voided_at > ?1 AND s.context = o.context AND s.credited = o.source_id AND s.voided_at IS NULL
        AND i.seq = s.invoice AND i.state = 'accepted'";
    let is_corrected = format!(
        "SELECT EXISTS (SELECT 1 FROM sources s CROSS JOIN invoices i
         WHERE s.context = ?1 AND s.source_id = ?2 AND i.seq = s.invoice AND {})",
        is_corrected_by_hand("?3")
    );
    let read = |row: &Row<'_>| Ok((invoice(row)?, row.get::<String>("source_id")?, row.get::<i64>("voided_at")?));
    let mut found = Vec::new();
    for (credit, source_id, voided_at) in db.all(sql, &[&(now.wall - StripeProblems::MAX_AGE)], read)? {
        if Part::of(&source_id) == Part::Credit
            && !db.scalar::<bool>(&is_corrected, &[&credit.0, &sources::object_id(&source_id), &voided_at])?
        {
            found.push(credit);
        }
    }
    Ok(found)
}

/// A consumer's invoice that was left out needs nothing in KSeF. One that Sluza has never heard of may.
fn refunds(db: &Db<'_>, now: Now, display: fn(i64, &str) -> String) -> Result<Vec<UncorrectedRefund>> {
    let sql = format!(
        "SELECT r.context, r.source_id, r.currency,
             (SELECT CAST(sum(amount) AS BIGINT) FROM refunds a
              WHERE a.context = r.context AND a.source_id = r.source_id AND a.refunded_at <= ?2)
             - (SELECT CAST(coalesce(sum(covered), 0) AS BIGINT) FROM sources n
                WHERE n.context = r.context AND n.credited = r.source_id AND n.voided_at IS NULL) AS amount
         FROM (SELECT context, source_id, min(currency) AS currency, max(refunded_at) AS last FROM refunds
               WHERE refunded_at > ?1 AND refunded_at <= ?2 GROUP BY context, source_id) r
         WHERE NOT EXISTS (SELECT 1 FROM sources s CROSS JOIN invoices i
             WHERE s.context = r.context AND s.source_id = r.source_id AND i.seq = s.invoice
             AND (i.reason_code = ?3 OR {}))",
        is_corrected_by_hand("r.last")
    );
    let (oldest, newest) = (now.wall - StripeProblems::MAX_AGE, now.wall - StripeProblems::CREDIT_NOTE_DELAY);
    let found = db.all(&sql, &[&oldest, &newest, &ReasonCode::Consumer], |row| {
        let units: i64 = row.get("amount")?;
        let amount = display(units, &row.get::<String>("currency")?);
        let refund = UncorrectedRefund { context: row.get("context")?, source_id: row.get("source_id")?, amount };
        Ok((units > 0).then_some(refund))
    })?;
    Ok(found.into_iter().flatten().collect())
}

/// Answers with the same status count as one, since each may name its own invoice.
fn refused_write_backs(db: &Db<'_>, now: Now) -> Result<Vec<(ContextId, String, usize)>> {
    let sql = "SELECT s.context, min(s.write_back_refusal) AS answer, count(*) AS count
        FROM sources s CROSS JOIN invoices i
        WHERE s.write_back_refusal IS NOT NULL AND i.seq = s.invoice AND coalesce(i.accepted_at, i.created_at) > ?1
        GROUP BY s.context, substr(s.write_back_refusal, 1, 3)";
    db.all(sql, &[&(now.wall - StripeProblems::MAX_AGE)], |row| {
        Ok((row.get("context")?, row.get("answer")?, row.get("count")?))
    })
}

impl Store {
    /// An event that comes late has a smaller sum than the one that is stored, and changes nothing.
    pub async fn note_refund(&self, refund: NewRefund, is_stored: bool) -> Result<()> {
        let sql = "INSERT INTO refunds (context, source_id, charge, currency, amount, refunded_at)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (context, source_id, charge)
            DO UPDATE SET amount = ?5, refunded_at = ?6 WHERE refunds.amount < ?5";
        self.write([Lock::of(&refund.context)], move |db, now| {
            let NewRefund { context, charge, source_id, currency, amount } = &refund;
            if is_stored && has_left(db, context)? {
                return Ok(());
            }
            db.queue(sql, &[context, source_id, charge, currency, amount, &now.wall])
        })
        .await
    }

    /// `display_amount` words an amount in a currency's smallest unit.
    pub async fn stripe_problems(&self, display_amount: fn(i64, &str) -> String) -> Result<StripeProblems> {
        self.scan(move |db, now| {
            Ok(StripeProblems {
                voided: voided(db, now, "i.state = 'accepted'")?,
                voided_elsewhere: voided(db, now, "s.is_issued_elsewhere = 1 AND i.is_draft = 1")?,
                credits_of_voided: credits_of_voided(db, now)?,
                refunds: refunds(db, now, display_amount)?,
                refused_write_backs: refused_write_backs(db, now)?,
            })
        })
        .await
    }
}
