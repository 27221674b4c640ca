//! The names of an archived invoice's role and type, and the headings of sums.

use sluza_domain::sync::{ArchivedType, Role, Sum};

use super::Language;

pub fn role_name(role: Role, language: Language) -> &'static str {
    match role {
        Role::Seller => language.pick("Sale", "Sprzedaż"),
        Role::Buyer => language.pick("Purchase", "Zakup"),
        Role::Third => language.pick("Third party", "Podmiot trzeci"),
        Role::Authorized => language.pick("Authorised party", "Podmiot upoważniony"),
    }
}

pub fn type_name(kind: ArchivedType, language: Language) -> &'static str {
    let (english, polish) = match kind {
        ArchivedType::Vat => ("Ordinary", "Podstawowa"),
        ArchivedType::Correction => ("Correction", "Korekta"),
        ArchivedType::Advance => ("Advance", "Zaliczkowa"),
        ArchivedType::Settlement => ("Settlement", "Rozliczeniowa"),
        ArchivedType::Simplified => ("Simplified", "Uproszczona"),
        ArchivedType::AdvanceCorrection => ("Correction of an advance", "Korekta zaliczkowej"),
        ArchivedType::SettlementCorrection => ("Correction of a settlement", "Korekta rozliczeniowej"),
        ArchivedType::Farmer => ("Farmer's", "VAT RR"),
        ArchivedType::FarmerCorrection => ("Correction of a farmer's", "Korekta VAT RR"),
    };
    language.pick(english, polish)
}

pub fn sum_headings(language: Language) -> [&'static str; 6] {
    language.pick(
        ["Currency", "Invoices", "Net", "VAT in PLN", "Gross", "Amount due"],
        ["Waluta", "Faktury", "Netto", "VAT w PLN", "Brutto", "Do zapłaty"],
    )
}

/// The values under [`sum_headings`].
pub fn sum_cells(currency: &str, sum: &Sum, language: Language) -> [String; 6] {
    let [net, vat, gross, due] = [sum.net, sum.vat_pln, sum.gross, sum.due].map(|amount| language.amount(amount));
    [if currency.is_empty() { "–" } else { currency }.to_owned(), language.number(sum.count), net, vat, gross, due]
}
