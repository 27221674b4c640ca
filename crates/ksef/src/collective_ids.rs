//! Collective identifiers: one number that stands for several invoices of one seller in a transfer's title.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use crate::{Call, KsefNumber, Operation};

/// How many identifiers one call for their invoices may name.
pub const MAX_ASKED_AT_ONCE: usize = 10;
const CRC_8: crc::Crc<u8> = crc::Crc::<u8>::new(&crc::CRC_8_SMBUS);
const PATH: &str = "collective-identifiers";

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    #[serde(rename = "collectiveIdentifierNumber")]
    pub identifier: String,
    pub date_created: Timestamp,
    pub created_in_current_context: bool,
    /// Not given when it is looked up by an invoice.
    pub invoice_count: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    #[serde(rename = "collectiveIdentifierNumber")]
    pub identifier: String,
    pub ksef_number: KsefNumber,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    #[serde(rename = "collectiveIdentifiers", alias = "invoices")]
    pub items: Vec<T>,
    pub continuation_token: Option<String>,
}

/// Whether it has the shape that a KSeF number and a collective identifier share, and its check digits fit.
pub fn has_valid_checksum(number: &str) -> bool {
    let parts: Vec<usize> = number.split('-').map(str::len).collect();
    let fits = |(start, end): (&str, &str)| format!("{:02X}", CRC_8.checksum(start.as_bytes())) == end;
    parts == [10, 8, 12, 2] && number.rsplit_once('-').is_some_and(fits)
}

/// It has no idempotency key: each call that arrives makes another identifier.
pub fn create(numbers: &[KsefNumber]) -> Call<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Wire {
        collective_identifier_number: String,
    }
    let invoices: Vec<serde_json::Value> = numbers.iter().map(|number| json!({ "ksefNumber": number })).collect();
    let request = Call::post(Operation::CreateCollectiveId, &[PATH]).json(&json!({ "invoices": invoices }));
    request.reading_json(|wire: Wire| Some(wire.collective_identifier_number))
}

/// Those that the context has made, or that name it as the seller, the newest first. The span is at most 100 days.
pub fn created_within(from: Timestamp, to: Timestamp, token: Option<&str>) -> Call<Page<Listed>> {
    let request = Call::post(Operation::ListCollectiveIds, &[PATH, "query"]).query("pageSize=200");
    let span = json!({ "dateCreatedFrom": from, "dateCreatedTo": to });
    request.header("x-continuation-token", token).json(&span).reading_json(Some)
}

/// The newest first.
pub fn with_invoice(number: &KsefNumber, token: Option<&str>) -> Call<Page<Listed>> {
    let request = Call::get(Operation::ListCollectiveIds, &[PATH, "ksef", number]).query("pageSize=200");
    request.header("x-continuation-token", token).reading_json(Some)
}

pub fn members(identifiers: &[String], token: Option<&str>) -> Call<Page<Member>> {
    let request = Call::post(Operation::ListCollectiveIds, &[PATH, "invoices"]).query("pageSize=500");
    let named = json!({ "collectiveIdentifierNumbers": identifiers });
    request.header("x-continuation-token", token).json(&named).reading_json(Some)
}
