//! An invoice in the archive, and a search for such invoices.

use jiff::Timestamp;
use jiff::civil::Date;
use sluza_invoice::facts::ContentFacts;
use sluza_invoice::{Amount, Checker, FindingCode, Hash, MAX_NUMBER_CHARS};
use sluza_ksef::KsefNumber;
use sluza_ksef::exports::Exported;
use sluza_ksef::metadata::{self, Metadata};
use strum::VariantArray;

use crate::ContextId;
use crate::search::NumberSearch;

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

/// What KSeF says of an invoice, and the facts of its content. It has no `Debug`, since it names people.
#[derive(Clone, Default)]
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
    /// `None` if that is not known.
    pub is_offline: Option<bool>,
    pub facts: ContentFacts,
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
    pub number: Option<NumberSearch>,
    /// Gross, in the invoice's currency.
    pub min_amount: Option<Amount>,
    pub max_amount: Option<Amount>,
    pub only_flawed: bool,
    /// By the first due date.
    pub due_since: Option<Date>,
    pub due_before: Option<Date>,
    pub r#type: Option<ArchivedType>,
}

/// An invoice's type, under its word in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum ArchivedType {
    Vat,
    Correction,
    Advance,
    Settlement,
    Simplified,
    AdvanceCorrection,
    SettlementCorrection,
    Farmer,
    FarmerCorrection,
}

impl ArchivedType {
    /// What KSeF's metadata calls it.
    pub fn kinds(self) -> &'static [&'static str] {
        match self {
            Self::Vat => &["Vat", "VatPef", "VatPefSp"],
            Self::Correction => &["Kor", "KorPef"],
            Self::Advance => &["Zal"],
            Self::Settlement => &["Roz"],
            Self::Simplified => &["Upr"],
            Self::AdvanceCorrection => &["KorZal"],
            Self::SettlementCorrection => &["KorRoz"],
            Self::Farmer => &["VatRr"],
            Self::FarmerCorrection => &["KorVatRr"],
        }
    }
}

impl ArchiveFilter {
    /// Whether it leaves out some of its contexts' invoices of its period.
    pub fn is_selective(&self) -> bool {
        let has_text = self.counterparty.is_some() || self.number.is_some();
        has_text
            || self.role.is_some()
            || self.min_amount.or(self.max_amount).is_some()
            || self.only_flawed
            || self.is_by_due_date()
            || self.r#type.is_some()
    }

    pub fn is_by_due_date(&self) -> bool {
        self.due_since.or(self.due_before).is_some()
    }
}

impl Archived {
    /// The one under which it is listed and added up, if it has several.
    pub fn main_role(&self) -> Role {
        self.roles.first().copied().unwrap_or(Role::Third)
    }

    /// Names the invoice within its context, for cursors, events and links.
    pub fn id(&self) -> String {
        Self::id_of(&self.context, &self.metadata.ksef_number)
    }

    pub fn id_of(context: &str, ksef_number: &str) -> String {
        format!("{context}_{ksef_number}")
    }
}

impl InvoiceMetadata {
    /// The seller and the buyer, without the one that is the context itself.
    pub fn counterparties(&self, context: &ContextId) -> Vec<&Party> {
        let is_other = |party: &&Party| party.id.as_deref().is_none_or(|id| id != context.nip());
        [&self.seller, &self.buyer].into_iter().filter(is_other).collect()
    }

    /// From the content, or from KSeF's metadata if the content cannot be read.
    pub fn invoice_type(&self) -> Option<ArchivedType> {
        let has_kind = |own: &ArchivedType| self.kind.as_deref().is_some_and(|kind| own.kinds().contains(&kind));
        let of_content = self.facts.r#type.as_deref().and_then(|word| word.parse().ok());
        of_content.or_else(|| ArchivedType::VARIANTS.iter().copied().find(has_kind))
    }

    /// The metadata is KSeF's own, so even an invoice that cannot be read can be found.
    pub fn of_export(Exported { ksef_number, xml, metadata }: Exported) -> Import {
        let (hash, metadata) = (Hash::of(&xml), metadata.as_ref());
        let (checked, facts) = Checker { strict: true, ..Checker::default() }.check_with_facts(&xml, Date::MAX);
        let findings = checked.err();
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
            is_offline: metadata.and_then(Metadata::is_offline),
            facts,
            ksef_number,
        };
        (described, xml)
    }
}
