//! Reading an invoice as KSeF would, short of validating it against its schema.

use jiff::civil::Date;
use roxmltree::{Document, Node};

pub(crate) struct Form {
    pub(crate) system_code: &'static str,
    pub(crate) schema_version: &'static str,
    pub(crate) value: &'static str,
    pub(crate) schema_file: &'static str,
    namespace: &'static str,
}

const fn form(code: [&'static str; 3], schema_file: &'static str, namespace: &'static str) -> Form {
    Form { system_code: code[0], schema_version: code[1], value: code[2], schema_file, namespace }
}

pub(crate) static FORMS: [Form; 5] = [
    form(["FA (2)", "1-0E", "FA"], "Schemat_FA(2)_v1-0E.xsd", "http://crd.gov.pl/wzor/2023/06/29/12648/"),
    form(["FA (3)", "1-0E", "FA"], "Schemat_FA(3)_v1-0E.xsd", "http://crd.gov.pl/wzor/2025/06/25/13775/"),
    form(["FA_RR (1)", "1-1E", "FA_RR"], "Schemat_FA_RR(1)_v1-1E.xsd", "http://crd.gov.pl/wzor/2026/03/06/14189/"),
    form(
        ["PEF (3)", "2-1", "PEF"],
        "Schemat_PEF(3)_v2-1.xsd",
        "urn:oasis:names:specification:ubl:schema:xsd:Invoice-2",
    ),
    form(
        ["PEF_KOR (3)", "2-1", "PEF"],
        "Schemat_PEF_KOR(3)_v2-1.xsd",
        "urn:oasis:names:specification:ubl:schema:xsd:CreditNote-2",
    ),
];

const VAT_FIELDS: [&str; 6] = ["P_14_1", "P_14_2", "P_14_3", "P_14_4", "P_14_5", "P_11_2"];

pub(crate) struct Facts {
    pub(crate) seller: String,
    pub(crate) seller_name: Option<String>,
    pub(crate) buyer: Option<String>,
    pub(crate) buyer_name: Option<String>,
    pub(crate) third_parties: Vec<String>,
    pub(crate) authorized: Option<String>,
    /// Whether the buyer, rather than the seller, issues it.
    pub(crate) is_self_billed: bool,
    pub(crate) kind: String,
    pub(crate) number: String,
    pub(crate) issued_on: Date,
    pub(crate) currency: String,
    pub(crate) gross: f64,
    /// In the invoice's currency.
    pub(crate) vat: f64,
    pub(crate) vat_in_pln: f64,
    pub(crate) has_attachment: bool,
}

/// An invoice status, with details.
pub(crate) type Rejection = (u16, String);

pub(crate) fn read(bytes: &[u8], form: &Form) -> Result<Facts, Rejection> {
    let bad_file = |detail: &str| (430, detail.to_owned());
    let text = str::from_utf8(bytes).map_err(|_| bad_file("The file is not UTF-8."))?;
    let declaration =
        text.strip_prefix("<?xml").and_then(|rest| rest.split("?>").next()).unwrap_or_default().to_lowercase();
    let is_discouraged =
        |c: char| matches!(c as u32, 0x7F..=0x84 | 0x86..=0x9F | 0xFDD0..=0xFDEF) || c as u32 & 0xFFFE == 0xFFFE;
    if text.starts_with('\u{FEFF}') || (declaration.contains("encoding") && !declaration.contains("utf-8")) {
        return Err(bad_file("The file must be UTF-8, with no byte order mark."));
    }
    if text.chars().any(is_discouraged) {
        return Err(bad_file("The file has a character that XML 1.0 discourages."));
    }
    let document = Document::parse(text).map_err(|error| bad_file(&error.to_string()))?;
    if document.descendants().any(|node| node.is_pi()) {
        return Err(bad_file("The file has a processing instruction."));
    }
    let root = document.root_element();
    if root.tag_name().namespace() != Some(form.namespace) {
        return Err((450, format!("The document is not {}.", form.system_code)));
    }
    let facts = if form.value == "PEF" { read_ubl(root) } else { read_national(root) };
    facts.ok_or_else(|| (450, "The seller's NIP, the type, the number or the date is missing or malformed.".to_owned()))
}

fn child<'a, 'i>(parent: Node<'a, 'i>, name: &str) -> Option<Node<'a, 'i>> {
    parent.children().find(|node| node.tag_name().name() == name)
}

fn value(parent: Node<'_, '_>, path: &str) -> Option<String> {
    let element = path.split('/').try_fold(parent, child)?;
    let text: String = element.children().filter(Node::is_text).filter_map(|node| node.text()).collect();
    Some(text.split_ascii_whitespace().collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
}

fn nip(text: String) -> Option<String> {
    let digits = text.trim_start_matches("PL");
    (digits.len() == 10 && digits.bytes().all(|byte| byte.is_ascii_digit())).then(|| digits.to_owned())
}

fn amount(parent: Node<'_, '_>, path: &str) -> f64 {
    value(parent, path).and_then(|text| text.parse().ok()).unwrap_or(0.0)
}

fn read_national(root: Node<'_, '_>) -> Option<Facts> {
    let farmers = child(root, "FakturaRR");
    let body = farmers.or_else(|| child(root, "Fa"))?;
    let (number, date, gross) = if farmers.is_some() { ("P_4C", "P_4B", "P_12_1") } else { ("P_2", "P_1", "P_15") };
    // In another currency, each rate's VAT has a twin that gives it in PLN.
    let in_pln = |name: &&str| {
        let twin = format!("{name}W");
        amount(body, if child(body, &twin).is_some() { &twin } else { name })
    };
    Some(Facts {
        seller: nip(value(root, "Podmiot1/DaneIdentyfikacyjne/NIP")?)?,
        seller_name: value(root, "Podmiot1/DaneIdentyfikacyjne/Nazwa"),
        buyer: value(root, "Podmiot2/DaneIdentyfikacyjne/NIP"),
        buyer_name: value(root, "Podmiot2/DaneIdentyfikacyjne/Nazwa"),
        third_parties: root
            .children()
            .filter(|node| node.tag_name().name() == "Podmiot3")
            .filter_map(|party| value(party, "DaneIdentyfikacyjne/NIP"))
            .collect(),
        authorized: value(root, "PodmiotUpowazniony/DaneIdentyfikacyjne/NIP"),
        is_self_billed: farmers.is_some() || value(body, "Adnotacje/P_17").as_deref() == Some("1"),
        kind: value(body, "RodzajFaktury")?,
        number: value(body, number)?,
        issued_on: value(body, date)?.parse().ok()?,
        currency: value(body, "KodWaluty")?,
        gross: amount(body, gross),
        vat: VAT_FIELDS.iter().map(|name| amount(body, name)).sum(),
        vat_in_pln: VAT_FIELDS.iter().map(in_pln).sum(),
        has_attachment: child(root, "Zalacznik").is_some(),
    })
}

fn read_ubl(root: Node<'_, '_>) -> Option<Facts> {
    let party = |name: &str| nip(value(root, &format!("{name}/Party/PartyTaxScheme/CompanyID"))?);
    Some(Facts {
        seller: party("AccountingSupplierParty")?,
        seller_name: value(root, "AccountingSupplierParty/Party/PartyLegalEntity/RegistrationName"),
        buyer: party("AccountingCustomerParty"),
        buyer_name: value(root, "AccountingCustomerParty/Party/PartyLegalEntity/RegistrationName"),
        third_parties: Vec::new(),
        authorized: None,
        is_self_billed: false,
        kind: if root.tag_name().name() == "Invoice" { "VAT_PEF" } else { "KOR_PEF" }.to_owned(),
        number: value(root, "ID")?,
        issued_on: value(root, "IssueDate")?.parse().ok()?,
        currency: value(root, "DocumentCurrencyCode")?,
        gross: amount(root, "LegalMonetaryTotal/TaxInclusiveAmount"),
        vat: amount(root, "TaxTotal/TaxAmount"),
        vat_in_pln: amount(root, "TaxTotal/TaxAmount"),
        has_attachment: root.descendants().any(|node| node.tag_name().name() == "EmbeddedDocumentBinaryObject"),
    })
}
