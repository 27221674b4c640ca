//! Everything that can be found wrong with a file before any quota is spent on it.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::civil::Date;
use roxmltree::{Document, Error};

use crate::markup::{self, Mendable};
use crate::text::{self, Text};
use crate::{Finding, FindingCode, Form, Hash, Invoice, Schemas, foreign, rules, xml};

const MAX_FINDINGS: usize = 20;

#[derive(Clone, Default)]
pub struct Checker {
    /// Refuse a file that would otherwise be mended.
    pub strict: bool,
    pub checks_nips: bool,
    pub schemas: Schemas,
}

pub struct Checked {
    pub invoice: Invoice,
    pub repair: Option<Repair>,
}

/// What was changed so that KSeF takes the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repair {
    changes: Vec<String>,
    pub original_hash: Hash,
    hash: Hash,
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { changes, original_hash, hash } = self;
        write!(
            f,
            "{}, so its SHA-256 is {hash} instead of {original_hash}; a QR code made from the old bytes will not match",
            changes.join(" and ")
        )
    }
}

impl Checker {
    /// `today` is the date in Warsaw. An error has at least one finding.
    pub fn check(&self, bytes: Vec<u8>, today: Date) -> Result<Checked, Vec<Finding>> {
        // The schema validator is young. A file that trips it is refused, and the others go on.
        catch_unwind(AssertUnwindSafe(|| self.check_unguarded(bytes, today))).unwrap_or_else(|_| {
            Err(vec![Finding::new(FindingCode::Unreadable, "checking it failed inside Sluza; please report this")])
        })
    }

    fn check_unguarded(&self, bytes: Vec<u8>, today: Date) -> Result<Checked, Vec<Finding>> {
        let (text, repair) = self.mended_text(&bytes).map_err(|finding| vec![finding])?;
        let document = Document::parse(&text).map_err(|error| vec![malformed(&error, &text)])?;
        let root = document.root_element();
        let form = root
            .tag_name()
            .namespace()
            .and_then(Form::with_namespace)
            .ok_or_else(|| vec![foreign::name_document(root)])?;
        rules::size(text.len(), xml::first(root, form.spec().attachment).is_some())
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

    fn mended_text<'a>(&self, bytes: &'a [u8]) -> Result<(std::borrow::Cow<'a, str>, Option<Repair>), Finding> {
        foreign::check_signature(bytes)?;
        rules::size(bytes.len(), true).map_or(Ok(()), Err)?;
        let text = text::decode(bytes)?;
        let mendable = markup::scan(&text.text)?;
        let (faults, changes): (Vec<Finding>, Vec<String>) = mendable_faults(&text, &mendable).into_iter().unzip();
        match faults.into_iter().next() {
            None => Ok((text.text, None)),
            Some(fault) if self.strict => Err(fault),
            Some(_) => {
                let mended = mendable.mend(&text.text);
                let repair = Repair { changes, original_hash: Hash::of(bytes), hash: Hash::of(mended.as_bytes()) };
                Ok((mended.into(), Some(repair)))
            }
        }
    }
}

/// Each fault as a refusal, and as the change that mends it.
fn mendable_faults(text: &Text<'_>, mendable: &Mendable) -> Vec<(Finding, String)> {
    let mut faults = Vec::new();
    let mut note = |code: FindingCode, offset: usize, fault: String, change: String| {
        faults.push((Finding::new(code, format!("{fault}, which KSeF refuses")).at(&*text.text, offset), change));
    };
    if text.encoding != encoding_rs::UTF_8 {
        let name = text.encoding.name();
        note(
            FindingCode::WrongEncoding,
            0,
            format!("the file is in {name}"),
            format!("it was converted from {name} to UTF-8"),
        );
    } else if let Some((name, _)) = &mendable.encoding {
        note(
            FindingCode::WrongEncoding,
            0,
            format!("the file declares the encoding {name}"),
            format!("its declaration was changed from {name} to UTF-8"),
        );
    }
    if text.has_bom {
        note(
            FindingCode::ByteOrderMark,
            0,
            "the file starts with a byte order mark (BOM, U+FEFF)".into(),
            "its byte order mark (BOM) was removed".into(),
        );
    }
    if let Some(first) = mendable.stylesheets.first() {
        note(
            FindingCode::ProcessingInstruction,
            first.start,
            "the file has an xml-stylesheet instruction".into(),
            "its xml-stylesheet instruction was removed".into(),
        );
    }
    faults
}

fn malformed(error: &Error, text: &str) -> Finding {
    let place = error.pos();
    let line = text.lines().nth(place.row as usize - 1).unwrap_or_default();
    let around: String = line.chars().skip((place.col as usize).saturating_sub(60)).take(100).collect();
    let around = around.trim();
    match error {
        Error::NonXmlChar(character, _) => Finding::new(
            FindingCode::ForbiddenCharacter,
            format!("XML does not allow the character U+{:04X}: {around}", u32::from(*character)),
        )
        .on_line(place.row),
        Error::UnclosedRootNode | Error::UnexpectedEndOfStream => {
            Finding::new(FindingCode::MalformedXml, "the file is cut short").at(text, text.len())
        }
        _ => Finding::new(FindingCode::MalformedXml, format!("not well-formed XML ({error}): {around}"))
            .on_line(place.row),
    }
}
