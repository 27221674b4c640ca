//! KSeF's rules for a file that its schemas do not express.

use jiff::civil::Date;
use roxmltree::{Document, Node};

use crate::finding::{FileProblem, quote};
use crate::{Finding, Invoice, Nip, xml};

/// This and the next are KSeF's limits for a context whose own are not known.
const MAX_BYTES: usize = 1_000_000;
pub const MAX_BYTES_WITH_ATTACHMENT: usize = 3_000_000;
/// The most that KSeF can be set to allow a context.
pub const HIGHEST_SIZE_LIMIT: usize = 10_000_000;

pub(crate) fn size(bytes: usize, may_have_attachment: bool, may_be_raised: bool) -> Option<Finding> {
    let limit = match (may_be_raised, may_have_attachment) {
        (true, _) => HIGHEST_SIZE_LIMIT,
        (false, true) => MAX_BYTES_WITH_ATTACHMENT,
        (false, false) => MAX_BYTES,
    };
    let problem = FileProblem::TooLarge {
        bytes: (bytes <= HIGHEST_SIZE_LIMIT).then_some(bytes),
        max_bytes: MAX_BYTES,
        max_bytes_with_attachment: MAX_BYTES_WITH_ATTACHMENT,
    };
    (bytes > limit).then(|| Finding::new(problem))
}

/// The characters that XML 1.0 allows but discourages.
pub fn is_discouraged(character: char) -> bool {
    matches!(character, '\u{7f}'..='\u{84}' | '\u{86}'..='\u{9f}' | '\u{fdd0}'..='\u{fdef}')
        || u32::from(character) & 0xfffe == 0xfffe
}

/// One finding for each text, attribute or comment that has one, written out or as a reference.
pub(crate) fn characters<'a>(document: &'a Document<'_>) -> impl Iterator<Item = Finding> + 'a {
    document.descendants().filter_map(|node| {
        let own_text = node.text().filter(|_| !node.is_element());
        let mut values = own_text.into_iter().chain(node.attributes().map(|attribute| attribute.value()));
        let (value, character) =
            values.find_map(|value| Some((value, value.chars().find(|c| *c > '~' && is_discouraged(*c))?)))?;
        let element = node
            .ancestors()
            .find(Node::is_element)
            .filter(|_| !node.is_comment())
            .map(|element| quote(element.tag_name().name()));
        let source = &document.input_text()[node.range()];
        let finding = Finding::new(FileProblem::DiscouragedCharacter {
            element,
            character: character.into(),
            value: quote(value),
        });
        Some(finding.at(document.input_text(), node.range().start + source.find(character).unwrap_or(0)))
    })
}

pub(crate) fn date(root: Node<'_, '_>, invoice: &Invoice, today: Date) -> Option<Finding> {
    let element = xml::first(root, invoice.form.spec().issued_on).filter(|_| invoice.issued_on > today)?;
    let problem = FileProblem::FutureDate { element: element.tag_name().name().into(), day: invoice.issued_on, today };
    Some(Finding::new(problem).on_line(xml::line_of(element)))
}

/// Only production checks these.
pub(crate) fn nip_checksums(root: Node<'_, '_>) -> impl Iterator<Item = Finding> {
    let paths = ["Podmiot1", "Podmiot2", "Podmiot3", "PodmiotUpowazniony"]
        .into_iter()
        .flat_map(|party| [(party, "NIP"), (party, "IDWew")]);
    paths.flat_map(move |(party, name)| {
        xml::all(root, &[party, "DaneIdentyfikacyjne", name]).into_iter().filter_map(move |element| {
            let value = xml::token(element);
            let nip: Nip = value.get(..10)?.parse().ok()?;
            let problem = FileProblem::NipChecksum { party: party.into(), element: name.into(), value: quote(&value) };
            (!nip.has_valid_checksum()).then(|| Finding::new(problem).on_line(xml::line_of(element)))
        })
    })
}
