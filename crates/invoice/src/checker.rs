//! Everything that can be found wrong with a file before any quota is spent on it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::civil::Date;
use roxmltree::{Document, Error};

use crate::finding::{FileProblem, Repairable, quote};
use crate::markup::{self, MarkupFaults};
use crate::text::{self, Text};
use crate::{Finding, Form, Hash, Invoice, Schemas, foreign, rules, xml};

const MAX_FINDINGS: usize = 20;

#[derive(Clone, Default)]
pub struct Checker {
    /// Refuse a file that would otherwise be repaired.
    pub strict: bool,
    pub checks_nips: bool,
    /// The caller compares the size with the context's own limit, which may be above the default.
    pub leaves_size_to_caller: bool,
    pub schemas: Schemas,
}

pub struct Checked {
    pub invoice: Invoice,
    pub repair: Option<Repair>,
}

/// What was changed so that KSeF takes the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repair {
    pub faults: Vec<Repairable>,
    pub original_hash: Hash,
    pub hash: Hash,
}

impl Checker {
    /// `today` is the date in Warsaw. An error has at least one finding.
    pub fn check(&self, bytes: Vec<u8>, today: Date) -> Result<Checked, Vec<Finding>> {
        // The schema validator is a new library. A file that makes it panic is refused, and the others go on.
        catch_unwind(AssertUnwindSafe(|| self.check_unguarded(bytes, today)))
            .unwrap_or_else(|_| Err(vec![Finding::new(FileProblem::CheckPanicked)]))
    }

    fn check_unguarded(&self, bytes: Vec<u8>, today: Date) -> Result<Checked, Vec<Finding>> {
        let (text, repair) = self.repaired_text(&bytes).map_err(|finding| vec![finding])?;
        let document = Document::parse(&text).map_err(|error| vec![malformed(&error, &text)])?;
        let root = document.root_element();
        let form = root
            .tag_name()
            .namespace()
            .and_then(Form::with_namespace)
            .ok_or_else(|| vec![foreign::name_document(root)])?;
        if form.spec().is_for_peppol {
            return Err(vec![Finding::new(FileProblem::PeppolOnly)]);
        }
        rules::size(text.len(), xml::first(root, form.spec().attachment).is_some(), self.leaves_size_to_caller)
            .map_or(Ok(()), |finding| Err(vec![finding]))?;

        let invoice = Invoice::from_document(&document, form);
        let mut findings: Vec<Finding> = rules::characters(&document).take(MAX_FINDINGS).collect();
        findings.extend(
            invoice.as_ref().map_or_else(|finding| Some(finding.clone()), |invoice| rules::date(root, invoice, today)),
        );
        if self.checks_nips {
            findings.extend(rules::nip_checksums(root).take(MAX_FINDINGS));
        }
        findings.extend(self.schemas.validate(form, &document, MAX_FINDINGS));
        findings.truncate(MAX_FINDINGS);
        match invoice {
            Ok(invoice) if findings.is_empty() => Ok(Checked { invoice, repair }),
            _ => Err(findings),
        }
    }

    fn repaired_text<'a>(&self, bytes: &'a [u8]) -> Result<(std::borrow::Cow<'a, str>, Option<Repair>), Finding> {
        foreign::check_signature(bytes)?;
        rules::size(bytes.len(), true, self.leaves_size_to_caller).map_or(Ok(()), Err)?;
        let text = text::decode(bytes)?;
        let markup_faults = markup::scan(&text.text)?;
        let faults = repairable_faults(&text, &markup_faults);
        match faults.first() {
            None => Ok((text.text, None)),
            Some(fault) if self.strict => {
                let offset = markup_faults
                    .stylesheets
                    .first()
                    .filter(|_| *fault == Repairable::Stylesheet)
                    .map_or(0, |first| first.start);
                Err(Finding::new(FileProblem::Repairable(fault.clone())).at(&*text.text, offset))
            }
            Some(_) => {
                let repaired = markup_faults.repair(&text.text);
                let repair = Repair { faults, original_hash: Hash::of(bytes), hash: Hash::of(repaired.as_bytes()) };
                Ok((repaired.into(), Some(repair)))
            }
        }
    }
}

fn repairable_faults(text: &Text<'_>, markup: &MarkupFaults) -> Vec<Repairable> {
    let converted = (text.encoding != encoding_rs::UTF_8).then(|| Repairable::Encoding(text.encoding.name().into()));
    let declared = || markup.encoding.as_ref().map(|(name, _)| Repairable::DeclaredEncoding(quote(name)));
    let faults = [
        converted.or_else(declared),
        text.has_bom.then_some(Repairable::ByteOrderMark),
        (!markup.stylesheets.is_empty()).then_some(Repairable::Stylesheet),
    ];
    faults.into_iter().flatten().collect()
}

fn malformed(error: &Error, text: &str) -> Finding {
    let place = error.pos();
    let line = text.lines().nth(place.row as usize - 1).unwrap_or_default();
    let around: String = line.chars().skip((place.col as usize).saturating_sub(60)).take(100).collect();
    let excerpt = quote(around.trim());
    match error {
        Error::NonXmlChar(character, _) => {
            Finding::new(FileProblem::NonXmlCharacter { character: (*character).into(), excerpt }).on_line(place.row)
        }
        Error::UnclosedRootNode | Error::UnexpectedEndOfStream => {
            Finding::new(FileProblem::CutShort).at(text, text.len())
        }
        _ => Finding::new(FileProblem::Malformed { cause: quote(error.to_string()), excerpt }).on_line(place.row),
    }
}
