//! Everything that can be found wrong with a file before any quota is spent on it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::civil::Date;
use roxmltree::{Document, Error};

use crate::facts::ContentFacts;
use crate::finding::{FileProblem, Repairable, quote};
use crate::issuing::Request;
use crate::markup::{self, MarkupFaults};
use crate::text::{self, Text};
use crate::{Finding, Form, Hash, Invoice, Schemas, foreign, model, rules, warnings, xml};

const MAX_FINDINGS: usize = 20;

#[derive(Clone, Default)]
pub struct Checker {
    /// Refuse a file that would otherwise be repaired.
    pub strict: bool,
    pub checks_nips: bool,
    /// The caller compares the size with the context's own limit, which may be above the default.
    pub leaves_size_to_caller: bool,
    pub schemas: Schemas,
    pub on_warning: OnWarning,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum OnWarning {
    #[default]
    Ignore,
    Report,
    Refuse,
}

pub struct Checked {
    pub invoice: Invoice,
    pub repair: Option<Repair>,
    pub warnings: Vec<Finding>,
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
    pub fn check(&self, bytes: impl AsRef<[u8]>, today: Date) -> Result<Checked, Vec<Finding>> {
        guarded(|| self.check_unguarded(bytes.as_ref(), today, false, |_| {}))
    }

    /// The same, with the facts of the file, which is parsed only once for both.
    pub fn check_with_facts(&self, bytes: &[u8], today: Date) -> (Result<Checked, Vec<Finding>>, ContentFacts) {
        let mut facts = None;
        let read_facts = |root: roxmltree::Node<'_, '_>| facts = Some(ContentFacts::of_root(root));
        let checked = guarded(|| self.check_unguarded(bytes, today, false, read_facts));
        (checked, facts.unwrap_or_else(|| ContentFacts::read(bytes)))
    }

    /// Checks the XML of an invoice that was completed from `request`.
    pub fn check_completed(&self, request: &Request, document: &model::Document) -> Result<Checked, Vec<Finding>> {
        let checked =
            guarded(|| self.check_unguarded(document.to_xml().as_bytes(), Date::MAX, !document.verbatim, |_| {}));
        // The sender never sees the XML, so its line numbers would not help.
        let mut checked = checked
            .map_err(|findings| Vec::from_iter(findings.into_iter().map(|one| Finding { line: None, ..one })))?;
        checked.invoice.json_hash = Some(Hash::of(&request.canonical_json()));
        Ok(checked)
    }

    /// Only what the XSD demands, if the form's XSD is here.
    pub fn check_schema(&self, bytes: &[u8]) -> Result<(), Vec<Finding>> {
        let validate = |root: roxmltree::Node<'_, '_>| {
            let form = root.tag_name().namespace().and_then(Form::with_namespace);
            form.map(|form| self.schemas.validate(form, root.document(), MAX_FINDINGS)).unwrap_or_default()
        };
        let findings = guarded(|| crate::with_root(bytes, validate).map_err(|finding| vec![finding]))?;
        if findings.is_empty() { Ok(()) } else { Err(findings) }
    }

    fn check_unguarded(
        &self,
        bytes: &[u8],
        today: Date,
        is_worked_out: bool,
        inspect: impl FnOnce(roxmltree::Node<'_, '_>),
    ) -> Result<Checked, Vec<Finding>> {
        let (text, repair) = self.repaired_text(bytes).map_err(|finding| vec![finding])?;
        let document = Document::parse(&text).map_err(|error| vec![malformed(&error, &text)])?;
        let root = document.root_element();
        inspect(root);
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
        let Some(invoice) = invoice.ok().filter(|_| findings.is_empty()) else { return Err(findings) };
        let warnings = match form {
            Form::Fa3 if self.on_warning != OnWarning::Ignore && !is_worked_out => {
                warnings::of(&model::Document::from_root(root).0)
            }
            _ => Vec::new(),
        };
        let warnings: Vec<Finding> = warnings.into_iter().map(|one| Finding::new(FileProblem::Warning(one))).collect();
        if self.on_warning == OnWarning::Refuse && !warnings.is_empty() {
            return Err(warnings);
        }
        Ok(Checked { invoice, repair, warnings })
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

pub(crate) fn malformed(error: &Error, text: &str) -> Finding {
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

/// The schema validator is a new library. A file that makes it panic is refused, and the others go on.
pub(crate) fn guarded<T>(check: impl FnOnce() -> Result<T, Vec<Finding>>) -> Result<T, Vec<Finding>> {
    catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|_| Err(vec![Finding::new(FileProblem::CheckPanicked)]))
}
