//! Asking KSeF what it holds. It needs the `InvoiceRead` permission.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::{Call, Digest, KsefNumber, Operation};

/// Paging ends after 10,000 invoices.
pub const MAX_PAGES: usize = 40;

/// The context's part in an invoice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Subject {
    #[serde(rename = "Subject1")]
    Seller,
    #[serde(rename = "Subject2")]
    Buyer,
    #[serde(rename = "Subject3")]
    Third,
    #[serde(rename = "SubjectAuthorized")]
    Authorized,
}

/// One subject's invoices that were stored from `from` to `to` or KSeF's high-water mark, both ends included.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub subject: Subject,
    pub from: Timestamp,
    pub to: Timestamp,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub ksef_number: KsefNumber,
    pub invoice_hash: Digest,
    pub acquisition_date: Option<Timestamp>,
    pub permanent_storage_date: Option<Timestamp>,
    pub invoice_number: Option<String>,
    pub invoice_type: Option<String>,
    invoicing_mode: Option<String>,
    pub issue_date: Option<Date>,
    pub seller: Option<Party>,
    pub buyer: Option<Party>,
    pub currency: Option<String>,
    pub net_amount: Option<Decimal>,
    /// In PLN, whatever the currency.
    pub vat_amount: Option<Decimal>,
    pub gross_amount: Option<Decimal>,
}

#[derive(Deserialize)]
pub struct Party {
    nip: Option<String>,
    identifier: Option<Identifier>,
    pub name: Option<String>,
}

#[derive(Deserialize)]
struct Identifier {
    value: Option<String>,
}

/// A list of metadata. A row that cannot be read is left out, and does not affect the others.
#[derive(Deserialize)]
pub(crate) struct Rows(Vec<Box<RawValue>>);

pub struct MetadataPage {
    pub invoices: Vec<Metadata>,
    pub has_more: bool,
    /// Whether KSeF listed nothing at all.
    pub is_empty: bool,
    pub mark: Option<Timestamp>,
}

impl Metadata {
    pub fn is_offline(&self) -> Option<bool> {
        self.invoicing_mode.as_deref().map(crate::sessions::is_offline)
    }
}

impl Party {
    pub fn id(&self) -> Option<String> {
        self.nip.clone().or_else(|| self.identifier.as_ref()?.value.clone())
    }
}

impl Rows {
    pub(crate) fn readable(self) -> impl Iterator<Item = Metadata> {
        self.0.into_iter().filter_map(|row| serde_json::from_str(row.get()).ok())
    }
}

impl Span {
    /// The longest that both contracts allow, whichever months it covers.
    pub const LONGEST: SignedDuration = SignedDuration::from_hours(88 * 24);

    pub(crate) fn filter(self) -> Value {
        let range = json!({
            "dateType": "PermanentStorage", "from": self.from, "to": self.to, "restrictToPermanentStorageHwmDate": true,
        });
        json!({ "subjectType": self.subject, "dateRange": range })
    }
}

impl KsefNumber {
    /// The day on which it was given.
    pub fn date(&self) -> Option<Date> {
        Date::strptime("%Y%m%d", self.0.split('-').nth(1)?).ok()
    }
}

fn query<T>(filter: &Value, page: usize, convert: impl Fn(MetadataPage) -> T + Send + Sync + 'static) -> Call<T> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Wire {
        invoices: Rows,
        has_more: bool,
        permanent_storage_hwm_date: Option<Timestamp>,
    }
    let request = Call::post(Operation::QueryMetadata, &["invoices", "query", "metadata"]);
    request.query(&format!("sortOrder=Asc&pageSize=250&pageOffset={page}")).json(filter).reading_json(
        move |wire: Wire| {
            Some(convert(MetadataPage {
                is_empty: wire.invoices.0.is_empty(),
                invoices: wire.invoices.readable().collect(),
                has_more: wire.has_more,
                mark: wire.permanent_storage_hwm_date,
            }))
        },
    )
}

/// The span's oldest 250 invoices.
pub fn oldest(span: Span) -> Call<MetadataPage> {
    query(&span.filter(), 0, |page| page)
}

/// The invoice with this number. An invoice that was just accepted is missing for a while.
///
/// `None` if the number does not hold the date that a query must give.
pub fn find(number: &KsefNumber, subject: Subject) -> Option<Call<Option<Metadata>>> {
    const MARGIN: SignedDuration = SignedDuration::from_hours(24 * 30);
    let day = number.date()?.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp();
    let (from, to) = (day.checked_sub(MARGIN).ok()?, day.checked_add(MARGIN).ok()?);
    let filter = json!({
        "subjectType": subject, "dateRange": { "dateType": "Invoicing", "from": from, "to": to }, "ksefNumber": number,
    });
    let wanted = number.clone();
    Some(query(&filter, 0, move |page| page.invoices.into_iter().find(|found| found.ksef_number == wanted)))
}

/// One page, counted from 0, of the invoices that reached KSeF within the span. KSeF gives at most [`MAX_PAGES`].
pub fn received(span: Span, invoice_number: Option<&str>, page: usize) -> Call<MetadataPage> {
    let range = json!({ "dateType": "Invoicing", "from": span.from, "to": span.to });
    let mut filter = json!({ "subjectType": span.subject, "dateRange": range });
    if let Some(number) = invoice_number {
        filter["invoiceNumber"] = json!(number);
    }
    query(&filter, page, |page| page)
}

/// One invoice's bytes. A firewall's page looks like a success too, so the caller must compare hashes.
pub fn download(number: &KsefNumber) -> Call<Vec<u8>> {
    Call::get(Operation::DownloadInvoice, &["invoices", "ksef", number]).reading(|reply| Some(reply.body().to_vec()))
}
