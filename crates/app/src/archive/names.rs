//! File names that people can read, and that are safe on Windows.

use std::collections::BTreeSet;

use sluza_domain::ContextId;
use sluza_domain::sync::InvoiceMetadata;
use sluza_invoice::Hash;
use sluza_invoice::issuing::one_line;

/// With these lengths, a path within a month stays below 170 of the 260 characters that Windows allows, and a name
/// within the 255 bytes that Linux allows.
const MAX_NAME_BYTES: usize = 40;
const MAX_NUMBER_BYTES: usize = 40;

/// Every name starts with a date or a NIP, so none is one that Windows reserves.
fn safe(text: &str, max_bytes: usize) -> String {
    let spelling = |character: char| match character {
        '/' | '\\' | ':' | '|' => '_',
        _ if character.is_alphanumeric() || "-_.,&()+#'".contains(character) => character,
        _ => ' ',
    };
    let line = one_line(&text.chars().map(spelling).collect::<String>(), max_bytes);
    let fitting = line.char_indices().take_while(|(place, own)| place + own.len_utf8() <= max_bytes);
    fitting.map(|(_, own)| own).collect::<String>().trim_end_matches(['.', ' ']).to_owned()
}

pub(super) fn of_client(context: &ContextId, name: Option<&str>) -> String {
    format!("{} {}", safe(context, 60), safe(name.unwrap_or_default(), MAX_NAME_BYTES)).trim_end().to_owned()
}

/// Gives out each name once, whatever its case. It keeps digests, which take less memory than the names.
#[derive(Default)]
pub(super) struct InvoiceNames(BTreeSet<[u8; 8]>);

impl InvoiceNames {
    /// Such as `2026-11-05 Młyn Łódzki FV_12_2026`.
    pub(super) fn next(&mut self, context: &ContextId, invoice: &InvoiceMetadata) -> String {
        let parties = invoice.counterparties(context);
        let other = parties.first().and_then(|party| party.name.as_deref().or(party.id.as_deref()));
        let number = safe(invoice.number.as_deref().unwrap_or(&invoice.ksef_number), MAX_NUMBER_BYTES);
        let name = one_line(
            &format!("{} {} {number}", invoice.issued_on, safe(other.unwrap_or_default(), MAX_NAME_BYTES)),
            200,
        );
        let mut is_new = |name: &String| {
            let digest = Hash::of(name.to_uppercase().as_bytes()).0;
            self.0.insert(std::array::from_fn(|index| digest[index]))
        };
        let with_count = (2..).map(|count| format!("{name} ({count})"));
        let with_number =
            Some(&invoice.ksef_number).filter(|own| !own.is_empty()).map(|own| format!("{name} {}", safe(own, 36)));
        [name.clone()].into_iter().chain(with_number).chain(with_count).find(&mut is_new).expect("the counts never end")
    }
}

#[cfg(test)]
mod tests {
    use sluza_domain::sync::Party;

    use super::*;

    #[test]
    fn names_are_safe_short_and_never_given_twice() {
        let mut names = InvoiceNames::default();
        let mut name = |seller: &str, number: &str| {
            let invoice = InvoiceMetadata {
                issued_on: jiff::civil::date(2026, 11, 5),
                seller: Party { id: None, name: Some(seller.into()) },
                number: Some(number.into()),
                ..InvoiceMetadata::default()
            };
            names.next(&"5265877635".into(), &invoice)
        };
        assert_eq!(name("Młyn \"Żółć\" Sp. z o.o.", "FV/1:2"), "2026-11-05 Młyn Żółć Sp. z o.o FV_1_2");
        assert_eq!(name("MŁYN Żółć Sp. z o.o.", "fv\\1/2"), "2026-11-05 MŁYN Żółć Sp. z o.o fv_1_2 (2)");
        assert_eq!(name("../..\n<CON>?*", "\u{202e}fdp. ."), "2026-11-05 .._.. CON fdp");
        assert_eq!(name(&"ż".repeat(512), &"𝒜".repeat(256)).len(), 92);
    }
}
