//! Reading invoices and their bytes.

use sluza_domain::{InvoiceKey, InvoiceRecord, State};

use crate::db::sql::{Db, Param, Row};
use crate::error::Result;
use crate::filing::deadlines::NEVER;
use crate::filing::rejections::read_dismissal;
use crate::{Store, StoreError};

macro_rules! failure_since {
    () => {
        "CASE WHEN ksef_number IS NULL THEN (SELECT min(starts_at) FROM outages WHERE outages.kind = 'failure'
            AND starts_at <= invoices.created_at AND coalesce(ends_at, invoices.created_at) >= invoices.created_at) END"
    };
}

pub(crate) const SELECT_INVOICE: &str = concat!(
    "SELECT seq, id, context, source_id, file, is_draft, hash, json_hash, seller, kind, number, issued_on, created_at,
    state, reason_code, reason, ksef_number, ksef_session, accepted_at, has_upo, qr_invoice,
    is_offline, qr_certificate, deadline, filed_offline, replaces,
    CASE WHEN is_offline = 1
        THEN (SELECT r.id FROM invoices r WHERE r.replaces = invoices.id ORDER BY r.seq DESC LIMIT 1)
        ELSE successor
    END AS replaced_by,
    dismissed_by, dismissed_at,
    cancel_asked_by IS NOT NULL AS is_to_be_cancelled, ",
    failure_since!(),
    " AS failure_since,
    CASE WHEN is_offline = 1 AND state = 'rejected'
        THEN EXISTS (SELECT 1 FROM invoices r WHERE r.replaces = invoices.id AND r.released = 0)
    END AS has_correction_in_force
    FROM invoices"
);

pub(crate) fn failure_since(db: &Db<'_>, invoice: InvoiceKey) -> Result<Option<jiff::Timestamp>> {
    db.scalar(concat!("SELECT ", failure_since!(), " FROM invoices WHERE seq = ?1"), &[&invoice])
}

pub(crate) fn read_invoice(row: &Row<'_>) -> Result<InvoiceRecord> {
    let invoice = InvoiceRecord {
        key: row.get("seq")?,
        id: row.get("id")?,
        context: row.get("context")?,
        source_id: row.get("source_id")?,
        file: row.get("file")?,
        is_draft: row.get("is_draft")?,
        hash: row.get("hash")?,
        json_hash: row.get("json_hash")?,
        seller: row.get("seller")?,
        kind: row.get("kind")?,
        number: row.get("number")?,
        issued_on: row.get("issued_on")?,
        created_at: row.get("created_at")?,
        state: row.get("state")?,
        reason: row.reason("reason_code", "reason")?,
        ksef_number: row.get("ksef_number")?,
        ksef_session: row.get("ksef_session")?,
        accepted_at: row.get("accepted_at")?,
        has_upo: row.get("has_upo")?,
        qr_invoice: row.get("qr_invoice")?,
        is_offline: row.get("is_offline")?,
        qr_certificate: row.get("qr_certificate")?,
        offline_deadline: Some(row.get("deadline")?).filter(|day| *day != NEVER),
        filed_offline: row.get("filed_offline")?,
        replaces: row.get("replaces")?,
        replaced_by: row.get("replaced_by")?,
        is_unresolved: false,
        dismissal: read_dismissal(row)?,
        is_to_be_cancelled: row.get("is_to_be_cancelled")?,
        failure_since: row.get("failure_since")?,
    };
    let is_unresolved = match row.get::<Option<bool>>("has_correction_in_force")? {
        Some(has_correction) => invoice.replaces.is_none() && !has_correction,
        None => invoice.state == State::Rejected && invoice.replaced_by.is_none() && invoice.dismissal.is_none(),
    };
    Ok(InvoiceRecord { is_unresolved, ..invoice })
}

/// The rows that `keys` name, in the order of the keys and in few round trips.
pub(super) fn by_keys<T: Clone>(
    db: &Db<'_>,
    (select, key_column): (&str, &str),
    keys: &[InvoiceKey],
    read: impl Fn(&Row<'_>) -> Result<(InvoiceKey, T)>,
) -> Result<Vec<T>> {
    const AT_ONCE: usize = 32;
    let mut found = Vec::with_capacity(keys.len());
    for chunk in keys.chunks(AT_ONCE) {
        // Repeating keys up to a fixed count keeps the prepared statements few.
        let count = if chunk.len() == 1 { 1 } else { AT_ONCE };
        let params: Vec<&dyn Param> = chunk.iter().cycle().take(count).map(|key| key as &dyn Param).collect();
        let places: Vec<String> = (1..=count).map(|place| format!("?{place}")).collect();
        let rows = db.all(&format!("{select} WHERE {key_column} IN ({})", places.join(", ")), &params, &read)?;
        found.extend(chunk.iter().filter_map(|key| Some(rows.iter().find(|row| row.0 == *key)?.1.clone())));
    }
    Ok(found)
}

pub(crate) fn records(db: &Db<'_>, keys: &[InvoiceKey]) -> Result<Vec<InvoiceRecord>> {
    by_keys(db, (SELECT_INVOICE, "seq"), keys, |row| read_invoice(row).map(|record| (record.key, record)))
}

pub(crate) fn record(db: &Db<'_>, key: InvoiceKey) -> Result<InvoiceRecord> {
    records(db, &[key])?.pop().ok_or_else(|| StoreError::Database("an invoice that must exist is missing".into()))
}

pub(crate) fn with_id(db: &Db<'_>, id: &str) -> Result<Option<InvoiceRecord>> {
    db.first(&format!("{SELECT_INVOICE} WHERE id = ?1"), &[&id], read_invoice)
}

impl Store {
    /// The invoices with these keys, in the same order.
    pub async fn invoices(&self, keys: Vec<InvoiceKey>) -> Result<Vec<InvoiceRecord>> {
        self.read(move |db, _| records(db, &keys)).await
    }

    pub async fn invoice(&self, id: &str) -> Result<Option<InvoiceRecord>> {
        let id = id.to_owned();
        self.read(move |db, _| with_id(db, &id)).await
    }

    /// The invoices with this id or invoice number, oldest first; if there is none, with this KSeF number or source id.
    pub async fn find(&self, name: &str) -> Result<Vec<InvoiceRecord>> {
        let name = name.to_owned();
        self.read(move |db, _| {
            let named =
                db.all(&format!("{SELECT_INVOICE} WHERE id = ?1 OR number = ?1 ORDER BY seq"), &[&name], read_invoice)?;
            if !named.is_empty() {
                return Ok(named);
            }
            let with = |column: &str| db.all(&format!("{SELECT_INVOICE} WHERE {column} = ?1"), &[&name], read_invoice);
            Ok([with("ksef_number")?, with("source_id")?].concat())
        })
        .await
    }
}
