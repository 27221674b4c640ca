//! The main facts of a PEF invoice or of a file that is not well-formed, as far as it can be read.

use quick_xml::Reader;
use quick_xml::events::Event;

use super::entries::one_line;
use crate::Languages;
use crate::sheet::{Block, Entry, Group, Sheet};

const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Number,
    Fact,
    Seller,
    Buyer,
    Sum,
}

/// The start and the end of a path below the root, where the value goes, and its field's name.
const WANTED: [(&str, &str, Place, &str); 19] = [
    ("Fa/P_2", "", Place::Number, "number"),
    ("FakturaRR/P_4C", "", Place::Number, "number"),
    ("ID", "", Place::Number, "number"),
    ("Fa/P_1", "", Place::Fact, "issue_date"),
    ("FakturaRR/P_4B", "", Place::Fact, "issue_date"),
    ("IssueDate", "", Place::Fact, "issue_date"),
    ("DueDate", "", Place::Fact, "due_date"),
    ("Fa/KodWaluty", "", Place::Fact, "currency"),
    ("DocumentCurrencyCode", "", Place::Fact, "currency"),
    ("Podmiot1/", "/Nazwa", Place::Seller, "name"),
    ("Podmiot1/", "/NIP", Place::Seller, "nip"),
    ("AccountingSupplierParty/", "/RegistrationName", Place::Seller, "name"),
    ("AccountingSupplierParty/", "Scheme/CompanyID", Place::Seller, "tax_id"),
    ("Podmiot2/", "/Nazwa", Place::Buyer, "name"),
    ("Podmiot2/", "/NIP", Place::Buyer, "nip"),
    ("AccountingCustomerParty/", "/RegistrationName", Place::Buyer, "name"),
    ("AccountingCustomerParty/", "Scheme/CompanyID", Place::Buyer, "tax_id"),
    ("Fa/P_15", "", Place::Sum, "gross"),
    ("LegalMonetaryTotal/", "/TaxInclusiveAmount", Place::Sum, "gross"),
];

/// The first value for each of [`WANTED`], and the root's name.
fn scan(text: &str) -> ([Option<String>; WANTED.len()], String) {
    let (mut reader, mut open) = (Reader::from_str(text), Vec::<String>::new());
    let (mut found, mut root, mut start): ([Option<String>; WANTED.len()], String, usize) = Default::default();
    while open.len() < MAX_DEPTH {
        let end = reader.buffer_position() as usize;
        match reader.read_event() {
            Ok(Event::Start(tag)) => {
                open.push(tag.local_name().as_ref().chars().take(64).collect());
                root = open[0].clone();
                start = reader.buffer_position() as usize;
            }
            Ok(Event::End(_)) => {
                let path = open.get(1..).unwrap_or_default().join("/");
                let fits = |(first, last, ..): &(&str, &str, Place, &str)| {
                    if last.is_empty() { path == *first } else { path.starts_with(first) && path.ends_with(last) }
                };
                if let Some(index) = WANTED.iter().position(fits).filter(|index| found[*index].is_none()) {
                    let raw = text.get(start..end).unwrap_or_default();
                    found[index] = Some(one_line(&quick_xml::escape::unescape(raw).unwrap_or(raw.into())));
                }
                open.pop();
            }
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => {}
        }
    }
    (found, root)
}

pub(super) fn sheet(bytes: &[u8], languages: Languages) -> Sheet {
    let (found, root) = scan(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}'));
    let entries = |place: Place| {
        let own = WANTED.iter().zip(&found).filter(|((_, _, own, _), _)| *own == place);
        let shown = |value: &String| {
            value
                .parse()
                .ok()
                .filter(|_| place == Place::Sum)
                .map_or(value.clone(), |amount| languages.number(amount, 2))
        };
        Vec::from_iter(
            own.filter_map(|((.., name), value)| Some(Entry::new(languages.field("", name), shown(value.as_ref()?)))),
        )
    };
    let party = |name: &'static str, place: Place| Group {
        title: languages.field("", name),
        entries: entries(place),
        ..Group::default()
    };
    Sheet {
        title: match &*root {
            "Invoice" => languages.say("PEF invoice", "Faktura PEF"),
            "CreditNote" => languages.say("PEF correcting invoice", "Faktura korygująca PEF"),
            _ => languages.say("Invoice", "Faktura"),
        },
        number: entries(Place::Number).pop().map(|entry| entry.value).unwrap_or_default(),
        facts: entries(Place::Fact),
        blocks: vec![
            Block::Groups(vec![party("seller", Place::Seller), party("buyer", Place::Buyer)]),
            Block::Sums(entries(Place::Sum)),
        ],
        ..Sheet::default()
    }
}
