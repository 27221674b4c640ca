//! The local copy, as the command line, the API and the dashboard ask for it and show it.

mod export;
mod query;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;
use sluza_store::{Archived, Cursor, Party};
use utoipa::ToSchema;

pub use self::export::{ExportError, write_csv, write_zip};
pub use self::query::ArchiveQuery;

/// An invoice that KSeF holds. Amounts are decimal strings.
#[derive(Serialize, ToSchema)]
#[schema(as = ArchivedInvoice)]
pub struct ArchiveReport {
    pub ksef_number: String,
    pub context: String,
    /// seller, buyer, third or authorized.
    pub roles: Vec<&'static str>,
    pub number: Option<String>,
    /// As KSeF names it: Vat, Kor, Zal and so on.
    pub kind: Option<String>,
    #[schema(value_type = String, format = Date)]
    pub issued_on: Date,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub accepted_at: Option<Timestamp>,
    pub seller: PartyReport,
    pub buyer: PartyReport,
    pub currency: Option<String>,
    pub net: Option<String>,
    pub vat_pln: Option<String>,
    pub gross: Option<String>,
    /// The Base64 SHA-256 of the bytes as they were received.
    pub hash: String,
    /// What is wrong with the file, if anything is. It is kept all the same.
    pub flaw: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub synced_at: Timestamp,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Party)]
pub struct PartyReport {
    /// A NIP or another tax id.
    pub id: Option<String>,
    pub name: Option<String>,
}

/// How far one context's copy has come in one role.
#[derive(Serialize, ToSchema)]
#[schema(as = Cursor)]
pub struct CursorReport {
    pub context: String,
    pub role: &'static str,
    /// The copy is whole for what KSeF stored from `since` until `mark`.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub mark: Timestamp,
    /// synced, syncing or stalled.
    pub state: &'static str,
    pub reason_code: Option<String>,
    pub reason: Option<String>,
}

/// Names an invoice within its context, for cursors and events.
pub(crate) fn id_of(invoice: &Archived) -> String {
    format!("{}_{}", invoice.context, invoice.metadata.ksef_number)
}

impl From<Archived> for ArchiveReport {
    fn from(Archived { context, roles, synced_at, metadata: own, .. }: Archived) -> Self {
        let party = |Party { id, name }: Party| PartyReport { id, name };
        let [net, vat_pln, gross] = [own.net, own.vat, own.gross].map(|amount| amount.map(|amount| amount.to_string()));
        Self {
            ksef_number: own.ksef_number,
            context,
            roles: roles.iter().map(<&str>::from).collect(),
            number: own.number,
            kind: own.kind,
            issued_on: own.issued_on,
            accepted_at: own.accepted_at,
            seller: party(own.seller),
            buyer: party(own.buyer),
            currency: own.currency,
            net,
            vat_pln,
            gross,
            hash: own.hash.to_string(),
            flaw: own.flaw,
            synced_at,
        }
    }
}

impl From<Cursor> for CursorReport {
    fn from(cursor: Cursor) -> Self {
        let state = match cursor {
            Cursor { error: Some(_), .. } => "stalled",
            Cursor { wanted_at: None, synced_at: Some(_), .. } => "synced",
            _ => "syncing",
        };
        let (reason_code, reason) = cursor.error.map(|error| (error.code, error.text)).unzip();
        let Cursor { context, role, since, mark, .. } = cursor;
        Self { context, role: role.into(), since, mark, state, reason_code, reason }
    }
}
