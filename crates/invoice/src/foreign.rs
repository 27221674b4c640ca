//! Naming the other things that lie in an export folder.

use roxmltree::Node;

use crate::{Finding, FindingCode};

const SIGNATURES: [(&[u8], &str); 8] = [
    (b"%PDF", "a PDF"),
    (b"PK\x03\x04", "a ZIP within a ZIP, or an Office document"),
    (b"\xD0\xCF\x11\xE0", "an Office document"),
    (b"\x89PNG", "a PNG image"),
    (b"\xFF\xD8\xFF", "a JPEG image"),
    (b"\x1F\x8B", "a gzip archive"),
    (b"Rar!", "a RAR archive"),
    (b"7z\xBC\xAF", "a 7-Zip archive"),
];

/// Parts of namespaces.
const DOCUMENTS: [(&str, FindingCode, &str); 4] = [
    (
        "crd.gov.pl/wzor/2023/06/29/12648",
        FindingCode::UnsupportedForm,
        "an FA(2) invoice; export it as FA(3), which KSeF has required since February 2026",
    ),
    ("crd.gov.pl/wzor/2021/11/29/11089", FindingCode::UnsupportedForm, "an FA(1) invoice; export it as FA(3)"),
    ("upo.schematy.mf.gov.pl", FindingCode::NotAnInvoice, "a UPO, KSeF's receipt for an invoice, and not an invoice"),
    ("jpk.mf.gov.pl", FindingCode::NotAnInvoice, "a JPK file, not an invoice"),
];

/// Refuses a file whose first bytes show that it is not XML.
pub(crate) fn check_signature(bytes: &[u8]) -> Result<(), Finding> {
    match SIGNATURES.iter().find(|(signature, _)| bytes.starts_with(signature)) {
        Some((_, what)) => {
            Err(Finding::new(FindingCode::NotAnInvoice, format!("this is {what}, not an invoice in XML")))
        }
        None if bytes.trim_ascii().is_empty() => Err(Finding::new(FindingCode::NotAnInvoice, "the file is empty")),
        None => Ok(()),
    }
}

/// Says what a document is whose root is no form's.
pub(crate) fn name_document(root: Node<'_, '_>) -> Finding {
    let (name, namespace) = (root.tag_name().name(), root.tag_name().namespace().unwrap_or_default());
    match DOCUMENTS.iter().find(|(part, ..)| namespace.contains(part)) {
        Some((_, code, what)) => Finding::new(*code, format!("this is {what}")),
        None => Finding::new(
            FindingCode::NotAnInvoice,
            format!("the root element {name} in the namespace \"{namespace}\" is not FA(3), FA_RR, PEF or PEF_KOR"),
        ),
    }
}
