//! An archived invoice and a sync cursor, as programs see them.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;
use sluza_domain::sync::{Archived, Cursor, CursorProgress, Party, Role, Sum, Sums};
use sluza_invoice::Amount;
use sluza_invoice::facts::{Corrected, SumAtRate};
use utoipa::ToSchema;

use super::{code_and_text, invoicing_mode};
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
    /// As in an invoice in JSON: vat, correction, advance and so on.
    pub r#type: Option<&'static str>,
    /// The last day, if the sale is over a period.
    #[schema(value_type = Option<String>, format = Date)]
    pub sale_date: Option<Date>,
    /// The first one, if there are several.
    #[schema(value_type = Option<String>, format = Date)]
    pub due_date: Option<Date>,
    /// What the invoice says is left to pay. Sluza does not know of later payments.
    pub amount_due: Option<String>,
    /// The account to pay into. It is the factor's, if the invoice names one.
    pub account: Option<String>,
    pub account_is_factors: bool,
    pub split_payment: bool,
    pub by_rate: Vec<RateReport>,
    /// online or offline. It may not be known for an invoice that version 0.1.0 synced.
    pub invoicing_mode: Option<&'static str>,
    /// The first hundred.
    pub corrects: Vec<CorrectedReport>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = ArchivedRate)]
pub struct RateReport {
    pub vat_rate: String,
    pub net: Option<String>,
    pub vat: Option<String>,
    /// Only if the currency is another.
    pub vat_pln: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = ArchivedCorrected)]
pub struct CorrectedReport {
    pub number: Option<String>,
    #[schema(value_type = Option<String>, format = Date)]
    pub issue_date: Option<Date>,
    pub ksef_number: Option<String>,
}

/// The sums of the invoices in one currency.
#[derive(Serialize, ToSchema)]
#[schema(as = Sum)]
pub struct SumReport {
    /// seller, buyer, third or authorized.
    pub role: &'static str,
    pub currency: Option<String>,
    pub count: usize,
    pub net: String,
    pub vat_pln: String,
    pub gross: String,
    pub amount_due: String,
}

impl SumReport {
    pub fn all(sums: &Sums) -> Vec<Self> {
        let describe = |((role, currency), sum): (&(Role, String), &Sum)| {
            let [net, vat_pln, gross, amount_due] =
                [sum.net, sum.vat_pln, sum.gross, sum.due].map(|own| own.to_string());
            let currency = Some(currency.clone()).filter(|currency| !currency.is_empty());
            Self { role: role.into(), currency, count: sum.count, net, vat_pln, gross, amount_due }
        };
        sums.0.iter().map(describe).collect()
    }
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
        let text = |amount: Option<Amount>| amount.map(|amount| amount.to_string());
        let [net, vat_pln, gross] = [own.net, own.vat, own.gross].map(text);
        let rate = |SumAtRate(vat_rate, net, vat, vat_pln): SumAtRate| RateReport {
            vat_rate,
            net: text(net),
            vat: text(vat),
            vat_pln: text(vat_pln),
        };
        let corrected =
            |Corrected(number, issue_date, ksef_number): Corrected| CorrectedReport { number, issue_date, ksef_number };
        Self {
            r#type: own.invoice_type().map(Into::into),
            sale_date: own.facts.sold_on,
            due_date: own.facts.due_on,
            amount_due: text(own.facts.amount_due),
            account: own.facts.account,
            account_is_factors: own.facts.is_factors_account,
            split_payment: own.facts.has_split_payment,
            by_rate: own.facts.by_rate.into_iter().map(rate).collect(),
            invoicing_mode: own.is_offline.map(invoicing_mode),
            corrects: own.facts.corrects.into_iter().map(corrected).collect(),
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
            _ if CursorProgress::from(&cursor).is_synced() => "synced",
            _ => "syncing",
        };
        let (reason_code, reason) = code_and_text(cursor.error.as_ref(), channel);
        let Cursor { context, role, since, high_water_mark: mark, .. } = cursor;
        Self { context: context.to_string(), role: role.into(), since, mark, state, reason_code, reason }
    }
}
