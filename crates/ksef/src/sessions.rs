//! The calls that open, fill, close and inspect online and batch sessions.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use crate::status::StatusInfo;
use crate::{
    Call, Digest, InvoiceRef, InvoiceStatus, KsefNumber, Operation, Package, SessionKey, SessionRef, SessionStatus,
    WrappedKey,
};

/// The form of every invoice in a session.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FormCode {
    pub system_code: &'static str,
    pub schema_version: &'static str,
    pub value: &'static str,
}

/// A signed link. Anyone who has it can use it, so it has no `Debug` or `Display`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Link(pub(crate) Url);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OnlineSession {
    pub reference_number: SessionRef,
    pub valid_until: Timestamp,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BatchSession {
    pub reference_number: SessionRef,
    pub part_upload_requests: Vec<PartUpload>,
}

/// Where and how to put one part of a batch.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PartUpload {
    pub ordinal_number: usize,
    pub(crate) method: String,
    pub(crate) url: Link,
    pub(crate) headers: BTreeMap<String, Option<String>>,
}

pub struct SessionReport {
    pub status: SessionStatus,
    pub text: String,
    pub invoice_count: usize,

    /// Empty until the session is final and its UPO has been made.
    pub upo_pages: Vec<UpoPage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UpoPage {
    pub(crate) reference_number: String,
    pub download_url: Link,
}

/// What KSeF says of one submission.
#[derive(Clone, Deserialize)]
#[serde(from = "WireRow")]
pub struct SessionInvoice {
    pub reference: InvoiceRef,
    pub hash: Digest,
    pub status: InvoiceStatus,
    /// KSeF's own words. They can quote the invoice, so they never go to a log.
    pub text: String,
    pub ksef_number: Option<KsefNumber>,
    pub accepted_at: Option<Timestamp>,
    /// Whether KSeF counts it as issued offline, once it says.
    pub is_offline: Option<bool>,
    pub upo: Option<Link>,
    /// With status 440, the invoice that holds the number, and the session that KSeF says it came in.
    pub original_number: Option<KsefNumber>,
    pub original_session: Option<SessionRef>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireRow {
    reference_number: InvoiceRef,
    invoice_hash: Digest,
    status: StatusInfo<InvoiceStatus>,
    ksef_number: Option<KsefNumber>,
    acquisition_date: Option<Timestamp>,
    invoicing_mode: Option<String>,
    upo_download_url: Option<Link>,
}

impl From<WireRow> for SessionInvoice {
    fn from(wire: WireRow) -> Self {
        let extension = |name: &str| Some(wire.status.extensions.as_ref()?.get(name)?.as_str()?.to_owned());
        Self {
            original_number: extension("originalKsefNumber").map(KsefNumber),
            original_session: extension("originalSessionReferenceNumber").map(SessionRef),
            reference: wire.reference_number,
            hash: wire.invoice_hash,
            status: wire.status.code,
            text: wire.status.text(),
            ksef_number: wire.ksef_number,
            accepted_at: wire.acquisition_date,
            is_offline: wire.invoicing_mode.as_deref().map(is_offline),
            upo: wire.upo_download_url,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    pub invoices: Vec<SessionInvoice>,
    continuation_token: Option<String>,
}

impl Page {
    /// What to pass to [`list`] for the next page, if there is one.
    pub fn next(&self) -> Option<String> {
        self.continuation_token.clone().filter(|token| !token.is_empty())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    All,
    Failed,
}

/// How an invoice was issued, which a send must declare.
#[derive(Clone, Copy, Debug, Default)]
pub struct Issuance {
    pub is_offline: bool,
    /// For a technical correction, the hash of the rejected offline invoice.
    pub corrected: Option<Digest>,
}

/// Reads KSeF's name for an invoicing mode.
pub(crate) fn is_offline(mode: &str) -> bool {
    mode == "Offline"
}

pub fn open_online(form: FormCode, key: &WrappedKey) -> Call<OnlineSession> {
    let body = json!({ "formCode": form, "encryption": key });
    Call::post(Operation::OpenOnline, &["sessions", "online"]).json(&body).reading_json(Some)
}

pub fn send(session: &SessionRef, key: &SessionKey, invoice: &[u8], issuance: Issuance) -> Call<InvoiceRef> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Wire {
        reference_number: InvoiceRef,
    }
    let encrypted = key.encrypt(invoice.to_vec());
    let mut body = json!({
        "offlineMode": issuance.is_offline,
        "invoiceHash": Digest::of(invoice),
        "invoiceSize": invoice.len(),
        "encryptedInvoiceHash": Digest::of(&encrypted),
        "encryptedInvoiceSize": encrypted.len(),
        "encryptedInvoiceContent": BASE64_STANDARD.encode(&encrypted),
    });
    if let Some(corrected) = issuance.corrected {
        body["hashOfCorrectedInvoice"] = json!(corrected);
    }
    Call::post(Operation::Send, &["sessions", "online", &session.0, "invoices"])
        .json(&body)
        .reading_json(|wire: Wire| Some(wire.reference_number))
}

pub fn close_online(session: &SessionRef) -> Call<()> {
    Call::post(Operation::CloseOnline, &["sessions", "online", &session.0, "close"]).reading_nothing()
}

pub fn open_batch(form: FormCode, key: &WrappedKey, package: &Package, is_offline: bool) -> Call<BatchSession> {
    let body =
        json!({ "formCode": form, "encryption": key, "batchFile": package.declaration(), "offlineMode": is_offline });
    Call::post(Operation::OpenBatch, &["sessions", "batch"]).json(&body).reading_json(Some)
}

/// KSeF processes nothing of a batch until this call.
pub fn close_batch(session: &SessionRef) -> Call<()> {
    Call::post(Operation::CloseBatch, &["sessions", "batch", &session.0, "close"]).reading_nothing()
}

/// Changes nothing, but is refused with 403 to a login that may neither file nor inspect sessions.
pub fn probe_permission() -> Call<()> {
    Call::get(Operation::ListSessions, &["sessions"])
        .query("sessionType=Online")
        .reading_json(|_: serde::de::IgnoredAny| Some(()))
}

pub fn status(session: &SessionRef) -> Call<SessionReport> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Wire {
        status: StatusInfo<SessionStatus>,
        // KSeF writes a count of zero as null.
        invoice_count: Option<usize>,

        upo: Option<Pages>,
    }
    #[derive(Deserialize)]
    struct Pages {
        pages: Vec<UpoPage>,
    }
    Call::get(Operation::SessionStatus, &["sessions", &session.0]).reading_json(|wire: Wire| {
        Some(SessionReport {
            status: wire.status.code,
            text: wire.status.text(),
            invoice_count: wire.invoice_count.unwrap_or(0),

            upo_pages: wire.upo.map(|upo| upo.pages).unwrap_or_default(),
        })
    })
}

pub fn invoice_status(session: &SessionRef, invoice: &InvoiceRef) -> Call<SessionInvoice> {
    Call::get(Operation::InvoiceStatus, &["sessions", &session.0, "invoices", &invoice.0]).reading_json(Some)
}

/// One page of up to 1,000 rows. Each page costs a permit.
pub fn list(session: &SessionRef, listing: Listing, continuation: Option<&str>) -> Call<Page> {
    let path: &[&str] = match listing {
        Listing::All => &["sessions", &session.0, "invoices"],
        Listing::Failed => &["sessions", &session.0, "invoices", "failed"],
    };
    Call::get(Operation::ListInvoices, path)
        .query("pageSize=1000")
        .header("x-continuation-token", continuation)
        .reading_json(Some)
}
