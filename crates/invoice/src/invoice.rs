//! An invoice's bytes, with the facts that filing needs read out of them.

use jiff::civil::Date;
use roxmltree::{Document, Node};

use crate::finding::{ExpectedValue, FileProblem, quote};
use crate::form::{Issuer, Path};
use crate::{Finding, Form, Hash, Nip, xml};

/// The schemas' own limit. It holds without them too, since the store indexes numbers.
pub const MAX_NUMBER_CHARS: usize = 256;
const MAX_KIND_BYTES: usize = 32;

/// An invoice that is fit to be queued. It has no `Debug`, so that its content cannot reach a log.
#[derive(Clone)]
pub struct Invoice {
    /// Exactly what is stored and sent.
    pub bytes: Vec<u8>,
    pub hash: Hash,
    /// The hash of its canonical JSON, if it came as JSON.
    pub json_hash: Option<Hash>,
    pub form: Form,
    /// With `kind` and `number`, what KSeF tells duplicates by.
    pub seller: Nip,
    pub kind: String,
    pub number: String,
    /// Who files it: the seller, or the buyer in self-billing and FA_RR.
    pub issuer: Nip,
    pub issued_on: Date,
    pub has_attachment: bool,
    /// The numbers of the invoices that this one corrects.
    pub corrects: Vec<String>,
}

impl Invoice {
    /// Whether `bytes` are still its JSON, because it cannot be converted yet.
    pub fn is_draft(&self) -> bool {
        self.json_hash == Some(self.hash)
    }

    pub(crate) fn from_document(document: &Document<'_>, form: Form) -> Result<Self, Finding> {
        let (root, spec, bytes) = (document.root_element(), form.spec(), document.input_text().as_bytes());
        let bounded = |text: &str| (text.chars().count() <= MAX_NUMBER_CHARS).then(|| text.to_owned());
        let corrected =
            xml::all(root, spec.corrected_number).into_iter().filter(|number| !xml::token(*number).is_empty());
        Ok(Self {
            hash: Hash::of(bytes),
            json_hash: None,
            form,
            seller: nip(root, spec.seller)?,
            issuer: issuer(root, form)?,
            kind: value(root, spec.kind, ExpectedValue::InvoiceType, |text| {
                (text.len() <= MAX_KIND_BYTES).then(|| text.to_owned())
            })?,
            number: value(root, spec.number, ExpectedValue::InvoiceNumber, bounded)?,
            issued_on: value(root, spec.issued_on, ExpectedValue::Date, |text| {
                text.parse().ok().filter(|_| text.len() == 10)
            })?,
            has_attachment: xml::first(root, spec.attachment).is_some(),
            corrects: corrected
                .map(|number| value(number, &[], ExpectedValue::InvoiceNumber, bounded))
                .collect::<Result<_, _>>()?,
            bytes: bytes.to_vec(),
        })
    }
}

fn nip(root: Node<'_, '_>, path: Path) -> Result<Nip, Finding> {
    value(root, path, ExpectedValue::Nip, |text| Nip::from_typed(text).ok())
}

pub(crate) fn issuer(root: Node<'_, '_>, form: Form) -> Result<Nip, Finding> {
    let spec = form.spec();
    match spec.issuer {
        Issuer::Buyer => nip(root, spec.buyer),
        // A foreign buyer has no NIP, and files in a context that is built on the seller's.
        Issuer::BuyerIf(flag) if xml::first(root, flag).is_some_and(|flag| xml::token(flag) == "1") => {
            nip(root, spec.buyer).or_else(|_| nip(root, spec.seller))
        }
        Issuer::BuyerIf(_) | Issuer::Seller => nip(root, spec.seller),
    }
}

fn value<T>(
    root: Node<'_, '_>,
    path: Path,
    expected: ExpectedValue,
    read: impl Fn(&str) -> Option<T>,
) -> Result<T, Finding> {
    let element =
        xml::first(root, path).ok_or_else(|| Finding::new(FileProblem::MissingElement { path: path.join("/") }))?;
    let text = xml::token(element);
    read(&text).filter(|_| !text.is_empty()).ok_or_else(|| {
        let problem =
            FileProblem::InvalidValue { element: element.tag_name().name().into(), value: quote(&text), expected };
        Finding::new(problem).on_line(xml::line_of(element))
    })
}

/// Whether two files are one invoice exported twice: equal but for `DataWytworzeniaFa`.
pub fn differs_only_in_creation_time(one: &[u8], other: &[u8]) -> bool {
    fn around_creation_time(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
        let document = Document::parse(str::from_utf8(bytes).ok()?).ok()?;
        let range = xml::first(document.root_element(), &["Naglowek", "DataWytworzeniaFa"])?.range();
        Some((&bytes[..range.start], &bytes[range.end..]))
    }
    around_creation_time(one).is_some_and(|rest| Some(rest) == around_creation_time(other))
}

pub fn seller_of(xml: &[u8]) -> Option<Nip> {
    let seller = |root: Node<'_, '_>| xml::token(xml::first(root, Form::Fa3.spec().seller)?).parse().ok();
    crate::with_root(xml, seller).ok()?
}
