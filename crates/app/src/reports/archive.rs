//! An archived invoice and a sync cursor, as programs see them.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;
use sluza_domain::sync::{Archived, Cursor, Party};
use utoipa::ToSchema;

use super::code_and_text;
use crate::messages::Channel;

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

/// How far one context's archive has come in one role.
#[derive(Serialize, ToSchema)]
#[schema(as = Cursor)]
pub struct CursorReport {
    pub context: String,
    pub role: &'static str,
    /// The archive is complete for what KSeF stored from `since` until `mark`.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub mark: Timestamp,
    /// synced, syncing or stalled.
    pub state: &'static str,
    pub reason_code: Option<String>,
    pub reason: Option<String>,
}

impl From<Archived> for ArchiveReport {
    fn from(Archived { context, roles, synced_at, metadata: own, .. }: Archived) -> Self {
        let party = |Party { id, name }: Party| PartyReport { id, name };
        let [net, vat_pln, gross] = [own.net, own.vat, own.gross].map(|amount| amount.map(|amount| amount.to_string()));
        Self {
            ksef_number: own.ksef_number.0,
            context: context.to_string(),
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

impl CursorReport {
    pub fn new(cursor: Cursor, channel: Channel) -> Self {
        let state = match cursor {
            Cursor { error: Some(_), .. } => "stalled",
            Cursor { wanted_at: None, synced_at: Some(_), .. } => "synced",
            _ => "syncing",
        };
        let (reason_code, reason) = code_and_text(cursor.error.as_ref(), channel);
        let Cursor { context, role, since, high_water_mark: mark, .. } = cursor;
        Self { context: context.to_string(), role: role.into(), since, mark, state, reason_code, reason }
    }
}
