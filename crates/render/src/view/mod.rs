//! From a file's bytes to a [`Sheet`].

mod entries;
mod fa3;
mod farmer;
mod lines;
mod main_facts;
mod receipt;
mod shared;

use sluza_invoice::qr::FilingStatus;
use sluza_invoice::{Content, FileProblem, Finding, OtherFormat, with_root};

use crate::Languages;
use crate::sheet::{Block, Entry, QrCode, Sheet};

/// What a document's bytes do not say about it.
#[derive(Clone, Default)]
pub struct Circumstances {
    pub languages: Languages,
    pub filing_status: FilingStatus,
    /// KSeF's environment in capitals, unless it is production.
    pub test_environment: Option<String>,
}

impl Sheet {
    /// The sheet of an invoice or a UPO. What cannot be read whole shows its main facts, and says so. The error is for
    /// a file that has none of them, unless KSeF holds it.
    pub fn of(bytes: &[u8], circumstances: &Circumstances) -> Result<Self, Finding> {
        let languages = circumstances.languages;
        let read = with_root(bytes, |root| match Content::read(root) {
            Err(Finding { problem: FileProblem::OldForm { .. }, .. }) => {
                Ok((fa3::sheet(&sluza_invoice::model::Document::read_loosely(root), languages), false))
            }
            Err(Finding { problem: FileProblem::OtherFormat(OtherFormat::Upo), .. }) => {
                Ok((receipt::sheet(&sluza_invoice::model::Receipt::read(root), languages), true))
            }
            Ok((Content::Fa3(document), lost)) => Ok((fa3::sheet(&document, languages), lost.is_none())),
            Ok((Content::Farmer(invoice), lost)) => Ok((farmer::sheet(&invoice, languages), lost.is_none())),
            Err(finding) => Err(finding),
        });
        let (mut sheet, is_whole) = match read.flatten() {
            Ok(read) => read,
            Err(finding) => {
                let mut sheet = main_facts::sheet(bytes, languages);
                if finding.code == sluza_invoice::FindingCode::MalformedXml {
                    let flaw = languages.say("The XML is not well-formed", "Plik XML jest uszkodzony");
                    sheet.facts.push(Entry::new(flaw, ""));
                }
                let is_held = matches!(circumstances.filing_status, FilingStatus::Accepted { .. });
                if sheet.number.is_empty() && !is_held {
                    return Err(finding);
                }
                (sheet, false)
            }
        };
        sheet.languages = languages;
        if !sheet.is_receipt {
            sheet.add_filing_status(&circumstances.filing_status);
        }
        if !is_whole {
            sheet.marks.push(languages.say(
                "PARTIAL VIEW: only the XML has the whole content",
                "WIDOK CZĘŚCIOWY: pełna treść jest tylko w pliku XML",
            ));
        }
        sheet.mark_environment(circumstances);
        Ok(sheet)
    }

    pub(crate) fn mark_environment(&mut self, circumstances: &Circumstances) {
        if let Some(name) = &circumstances.test_environment {
            self.marks.push(self.languages.say(
                &format!("KSeF {name}: this document has no legal effect"),
                &format!("KSeF {name}: dokument bez skutków prawnych"),
            ));
        }
    }

    fn add_filing_status(&mut self, filing_status: &FilingStatus) {
        let languages = self.languages;
        let first = |link: &str, label: &str| QrCode {
            link: link.into(),
            label: label.into(),
            caption: languages.say("Check this invoice in KSeF", "Sprawdź fakturę w KSeF"),
        };
        let (english, polish) = match filing_status {
            FilingStatus::Accepted { ksef_number, link } => {
                self.facts.insert(0, Entry::new(languages.field("", "ksef_number"), ksef_number));
                return self.blocks.push(Block::Codes(vec![first(link, ksef_number)]));
            }
            FilingStatus::Offline { link, certificate_link } => {
                let caption = languages.say("Check its issuer", "Zweryfikuj wystawcę faktury");
                let second = QrCode { link: certificate_link.clone(), label: "CERTYFIKAT".into(), caption };
                return self.blocks.push(Block::Codes(vec![first(link, "OFFLINE"), second]));
            }
            FilingStatus::Preview => (
                "PREVIEW: this does not show that the invoice is in KSeF",
                "PODGLĄD: nie potwierdza wystawienia faktury w KSeF",
            ),
            FilingStatus::Unfiled => {
                ("NOT FILED YET: the invoice has no KSeF number", "JESZCZE NIEWYSTAWIONA: faktura nie ma numeru KSeF")
            }
            FilingStatus::Rejected => {
                ("REJECTED by KSeF: this is not a valid invoice", "ODRZUCONA przez KSeF: to nie jest ważna faktura")
            }
            FilingStatus::Cancelled => {
                ("CANCELLED: this invoice was not filed", "ANULOWANA: faktura nie trafiła do KSeF")
            }
        };
        self.marks.push(languages.say(english, polish));
    }
}
