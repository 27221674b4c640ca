//! An invoice's record, and reading it.

use jiff::Timestamp;
use jiff::civil::Date;
use sluza_invoice::Hash;

use crate::Store;
use crate::deadlines::NEVER;
use crate::error::Result;
use crate::sql::{Db, Param, Row, stored_as, stored_by_name};

/// An invoice's place in this store. Users see its `id` instead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct InvoiceKey(i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum State {
    /// An object from Stripe that is not converted yet.
    Waiting,
    Queued,
    Submitting,
    Accepted,
    Rejected,
    Blocked,
    Cancelled,
    /// An object from Stripe that is not meant to be filed.
    Skipped,
}

/// The type of an invoice that has no document yet.
pub(crate) const DRAFT: &str = "draft";

stored_as!(Integer, InvoiceKey, |own| own.0, |seq| Some(InvoiceKey(seq)));
stored_by_name!(State);

impl State {
    /// Whether the invoice is not filed and never will be, so that another may take its number.
    pub fn frees_number(self) -> bool {
        matches!(self, Self::Rejected | Self::Cancelled)
    }

    /// Whether Sluza has done all that it will do without an operator, apart from following slowly.
    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Waiting | Self::Queued | Self::Submitting)
    }
}

/// Why an invoice is rejected or blocked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    /// A stable word for programs.
    pub code: String,
    /// A sentence for people. It can quote the invoice, so it never goes to a log.
    pub text: String,
}

impl Reason {
    /// The context cannot log in. Like [`Reason::FORBIDDEN`], it says nothing about the invoice.
    pub const LOGIN_FAILED: &str = "login_failed";
    pub const FORBIDDEN: &str = "forbidden";
    pub(crate) const ORIGINAL_BLOCKED: &str = "original_blocked";

    pub fn new(code: &str, text: impl Into<String>) -> Self {
        Self { code: code.to_owned(), text: text.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvoiceRecord {
    pub key: InvoiceKey,
    pub id: String,
    pub context: String,
    pub source_id: Option<String>,
    pub file: Option<String>,
    pub hash: Hash,
    pub seller: String,
    pub kind: String,
    pub number: String,
    pub issued_on: Date,
    pub created_at: Timestamp,
    pub state: State,
    pub reason: Option<Reason>,
    pub ksef_number: Option<String>,
    pub ksef_session: Option<String>,
    pub accepted_at: Option<Timestamp>,
    /// Whether a UPO that names it is stored: its own, or its session's.
    pub has_upo: bool,
    /// The link in its QR code I.
    pub qr_invoice: String,
    /// Whether it was issued offline here. Its buyer may then have its codes.
    pub is_offline: bool,
    /// The link in its QR code II.
    pub qr_certificate: Option<String>,
    pub(crate) deadline: Date,
    /// Whether KSeF counts it as issued offline, once KSeF has said.
    pub filed_offline: Option<bool>,
    /// In a technical correction, the original's id.
    pub replaces: Option<String>,
    /// The id of its last technical correction.
    pub replaced_by: Option<String>,
}

pub(crate) const SELECT_INVOICE: &str =
    "SELECT seq, id, context, source_id, file, hash, seller, kind, number, issued_on, created_at,
    state, reason_code, reason, ksef_number, ksef_session, accepted_at, has_upo, qr_invoice,
    is_offline, qr_certificate, deadline, filed_offline, replaces,
    CASE WHEN is_offline = 1
        THEN (SELECT r.id FROM invoices r WHERE r.replaces = invoices.id ORDER BY r.seq DESC LIMIT 1) END
    FROM invoices";

impl InvoiceRecord {
    /// Whether it is an object from Stripe that has not been converted, and so has no bytes.
    pub fn is_draft(&self) -> bool {
        self.qr_invoice.is_empty()
    }
    /// Whether it is accepted and its UPO is still to come. Without a session there is none to ask for.
    pub fn awaits_upo(&self) -> bool {
        !self.has_upo && self.ksef_session.is_some()
    }

    /// The last day for filing it, if it was issued offline or has slipped past its day of issue.
    pub fn deadline(&self, today: Date) -> Option<Date> {
        let has_slipped = (!self.state.is_settled() || self.state == State::Blocked) && self.issued_on < today;
        let applies = self.is_offline || self.filed_offline == Some(true) || has_slipped;
        (applies && self.deadline != NEVER).then_some(self.deadline)
    }

    /// Why it cannot be cancelled, if it is not.
    pub fn obstacle_to_cancelling(&self) -> Option<&'static str> {
        match self.state {
            State::Rejected | State::Cancelled => None,
            State::Accepted => Some("KSeF has it"),
            _ if self.is_offline && self.replaces.is_none() => Some("it was issued offline, and must be filed"),
            _ => Some("KSeF may have it"),
        }
    }

    pub(crate) fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            key: row.take()?,
            id: row.take()?,
            context: row.take()?,
            source_id: row.take()?,
            file: row.take()?,
            hash: row.take()?,
            seller: row.take()?,
            kind: row.take()?,
            number: row.take()?,
            issued_on: row.take()?,
            created_at: row.take()?,
            state: row.take()?,
            reason: Option::zip(row.take()?, row.take()?).map(|(code, text)| Reason { code, text }),
            ksef_number: row.take()?,
            ksef_session: row.take()?,
            accepted_at: row.take()?,
            has_upo: row.take()?,
            qr_invoice: row.take()?,
            is_offline: row.take()?,
            qr_certificate: row.take()?,
            deadline: row.take()?,
            filed_offline: row.take()?,
            replaces: row.take()?,
            replaced_by: row.take()?,
        })
    }
}

/// The rows that `keys` name, in the order of the keys and in few round trips.
fn by_keys<T: Clone>(
    db: &Db<'_>,
    (select, key_column): (&str, &str),
    keys: &[InvoiceKey],
    read: impl Fn(&mut Row<'_>) -> Result<(InvoiceKey, T)>,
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
    by_keys(db, (SELECT_INVOICE, "seq"), keys, |row| InvoiceRecord::read(row).map(|record| (record.key, record)))
}

pub(crate) fn with_id(db: &Db<'_>, id: &str) -> Result<Option<InvoiceRecord>> {
    db.first(&format!("{SELECT_INVOICE} WHERE id = ?1"), &[&id], InvoiceRecord::read)
}

pub(crate) fn document(db: &Db<'_>, invoice: InvoiceKey) -> Result<Vec<u8>> {
    db.scalar("SELECT xml FROM documents WHERE invoice = ?1", &[&invoice])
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

    /// The invoices with this id or invoice number, oldest first; failing both, with this KSeF number or source id.
    pub async fn find(&self, name: &str) -> Result<Vec<InvoiceRecord>> {
        let name = name.to_owned();
        self.read(move |db, _| {
            let named = db.all(
                &format!("{SELECT_INVOICE} WHERE id = ?1 OR number = ?1 ORDER BY seq"),
                &[&name],
                InvoiceRecord::read,
            )?;
            if !named.is_empty() {
                return Ok(named);
            }
            let with =
                |column: &str| db.all(&format!("{SELECT_INVOICE} WHERE {column} = ?1"), &[&name], InvoiceRecord::read);
            Ok([with("ksef_number")?, with("source_id")?].concat())
        })
        .await
    }

    /// The exact bytes of each invoice, in the same order.
    pub async fn documents(&self, keys: Vec<InvoiceKey>) -> Result<Vec<Vec<u8>>> {
        let source = ("SELECT invoice, xml FROM documents", "invoice");
        self.read(move |db, _| by_keys(db, source, &keys, |row| Ok((row.take()?, row.take()?)))).await
    }
}
