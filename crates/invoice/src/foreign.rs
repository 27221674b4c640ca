//! Recognising the other kinds of file that are found in export folders.

use roxmltree::Node;

use crate::finding::{FileProblem, Finding, OtherFormat, quote};

const SIGNATURES: [(&[u8], OtherFormat); 8] = [
    (b"%PDF", OtherFormat::Pdf),
    (b"PK\x03\x04", OtherFormat::ZipOrOffice),
    (b"\xD0\xCF\x11\xE0", OtherFormat::Office),
    (b"\x89PNG", OtherFormat::Png),
    (b"\xFF\xD8\xFF", OtherFormat::Jpeg),
    (b"\x1F\x8B", OtherFormat::Gzip),
    (b"Rar!", OtherFormat::Rar),
    (b"7z\xBC\xAF", OtherFormat::SevenZip),
];

/// Parts of namespaces.
const DOCUMENTS: [(&str, FileProblem); 4] = [
    ("crd.gov.pl/wzor/2023/06/29/12648", FileProblem::OldForm { version: 2 }),
    ("crd.gov.pl/wzor/2021/11/29/11089", FileProblem::OldForm { version: 1 }),
    ("upo.schematy.mf.gov.pl", FileProblem::OtherFormat(OtherFormat::Upo)),
    ("jpk.mf.gov.pl", FileProblem::OtherFormat(OtherFormat::Jpk)),
];

/// Refuses a file whose first bytes show that it is not XML.
pub(crate) fn check_signature(bytes: &[u8]) -> Result<(), Finding> {
    match SIGNATURES.iter().find(|(signature, _)| bytes.starts_with(signature)) {
        Some((_, format)) => Err(Finding::new(FileProblem::OtherFormat(*format))),
        None if bytes.trim_ascii().is_empty() => Err(Finding::new(FileProblem::Empty)),
        None => Ok(()),
    }
}

/// Says what a document is if its root element belongs to no form.
pub(crate) fn name_document(root: Node<'_, '_>) -> Finding {
    let namespace = root.tag_name().namespace().unwrap_or_default();
    Finding::new(match DOCUMENTS.into_iter().find(|(part, _)| namespace.contains(part)) {
        Some((_, problem)) => problem,
        None => FileProblem::UnknownRoot { element: quote(root.tag_name().name()), namespace: quote(namespace) },
    })
}
