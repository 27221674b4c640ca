//! An invoice in the archive, and a search for such invoices.

use jiff::Timestamp;
use jiff::civil::Date;
use sluza_invoice::MAX_NUMBER_CHARS;
use sluza_invoice::{Amount, Checker, FindingCode, Hash};
use sluza_ksef::KsefNumber;
use sluza_ksef::exports::Exported;
use sluza_ksef::metadata::{self, Metadata};

use crate::ContextId;

/// A context's role in an invoice.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::VariantNames,
)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Seller = 1,
    Buyer = 2,
    Third = 4,
    Authorized = 8,
}

#[derive(Clone, Default)]
pub struct Party {
    pub id: Option<String>,
    pub name: Option<String>,
}

/// What KSeF says of an invoice. It has no `Debug`, since it names people.
#[derive(Clone)]
pub struct InvoiceMetadata {
    pub ksef_number: KsefNumber,
    pub number: Option<String>,
    pub kind: Option<String>,
    pub issued_on: Date,
    pub accepted_at: Option<Timestamp>,
    pub seller: Party,
    pub buyer: Party,
    pub currency: Option<String>,
    pub net: Option<Amount>,
    /// In PLN, whatever the currency.
    pub vat: Option<Amount>,
    pub gross: Option<Amount>,
    pub hash: Hash,
    /// The code of what is wrong with it, if anything is.
    pub flaw: Option<String>,
    /// Its metadata or its bytes were damaged on the way from KSeF, and have to be fetched again.
    pub needs_repair: bool,
}

/// An invoice that is being imported, with its bytes as they were received.
pub type Import = (InvoiceMetadata, Vec<u8>);

#[derive(Clone)]
pub struct Archived {
    /// Its row in the store.
    pub key: i64,
    pub context: ContextId,
    pub roles: Vec<Role>,
    pub synced_at: Timestamp,
    pub metadata: InvoiceMetadata,
}

#[derive(Clone, Default)]
pub struct ArchiveFilter {
    /// `None` stands for all contexts.
    pub contexts: Option<Vec<ContextId>>,
    pub role: Option<Role>,
    /// By the date of issue.
    pub since: Option<Date>,
    pub before: Option<Date>,
    /// A part of the other side's name or tax id.
    pub counterparty: Option<String>,
    /// A KSeF number, an invoice number, or else a part of an invoice number.
    pub number: Option<String>,
    /// Gross, in the invoice's currency.
    pub min_amount: Option<Amount>,
    pub max_amount: Option<Amount>,
    pub only_flawed: bool,
}

impl Archived {
    /// Names the invoice within its context, for cursors, events and links.
    pub fn id(&self) -> String {
        format!("{}_{}", self.context, self.metadata.ksef_number)
    }
}

impl InvoiceMetadata {
    /// The seller and the buyer, without the one that is the context itself.
    pub fn counterparties(&self, context: &ContextId) -> Vec<&Party> {
        let is_other = |party: &&Party| party.id.as_deref().is_none_or(|id| id != context.nip());
        [&self.seller, &self.buyer].into_iter().filter(is_other).collect()
    }

    /// The metadata is KSeF's own, so even an invoice that cannot be read can be found.
    pub fn of_export(Exported { ksef_number, xml, metadata }: Exported) -> Import {
        let (hash, metadata) = (Hash::of(&xml), metadata.as_ref());
        let findings = Checker { strict: true, ..Checker::default() }.check(xml.clone(), Date::MAX).err();
        let flaw = match (metadata, findings.and_then(|findings| findings.first().map(|first| first.code))) {
            (Some(metadata), _) if metadata.invoice_hash.0 != hash.0 => Some("hash_mismatch"),
            (_, Some(code)) if !matches!(code, FindingCode::UnsupportedForm | FindingCode::TooLarge) => {
                Some(code.into())
            }
            (None, _) => Some("no_metadata"),
            _ => None,
        };
        let party = |party: Option<&metadata::Party>| {
            party.map_or_else(Party::default, |party| Party { id: party.id(), name: party.name.clone() })
        };
        let text = |field: fn(&Metadata) -> &Option<String>| metadata.and_then(|row| field(row).clone());
        let amounts = metadata.map(|row| [row.net_amount, row.vat_amount, row.gross_amount]).unwrap_or_default();
        let [net, vat, gross] = amounts.map(|amount| amount.and_then(Amount::rounded));
        let issued_on = metadata.and_then(|row| row.issue_date).filter(|day| day.year() > 0).or(ksef_number.date());
        let described = Self {
            number: text(|row| &row.invoice_number).map(|number| number.chars().take(MAX_NUMBER_CHARS).collect()),
            kind: text(|row| &row.invoice_type),
            issued_on: issued_on.unwrap_or_default(),
            accepted_at: metadata.and_then(|row| row.acquisition_date),
            seller: party(metadata.and_then(|row| row.seller.as_ref())),
            buyer: party(metadata.and_then(|row| row.buyer.as_ref())),
            currency: text(|row| &row.currency),
            net,
            vat,
            gross,
            hash,
            flaw: flaw.map(str::to_owned),
            needs_repair: metadata.is_none_or(|row| row.invoice_hash.0 != hash.0),
            ksef_number,
        };
        (described, xml)
    }
}
