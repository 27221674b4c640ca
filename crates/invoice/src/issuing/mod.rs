//! From what a caller gives to a whole invoice: working out all that was left out.
//!
//! Nothing here reads a clock, so the same request and facts always give the same bytes.

mod advances;
mod annotations;
mod corrections;
mod currency;
mod given_totals;
mod lines;
mod parties;
mod payment;
mod state;
mod sums;

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use rust_decimal::Decimal;

pub(crate) use self::currency::{converted, rates_of_rows};
pub use self::parties::{SellerAddress, SellerDetails, one_line};
pub(crate) use self::sums::Sums;
use crate::json::{self, Findings, JsonProblem};
use crate::model::spec::EARLIEST_CREATION;
use crate::model::{CorrectedInvoice, Document, InvoiceType, Period, Seller};
use crate::{Finding, Form, Hash, Invoice, Nip, in_warsaw, warsaw_midnight};

/// An invoice as its sender gave it.
#[derive(Clone)]
pub struct Request {
    document: Document,
    /// About the values that could not be read.
    findings: Findings,
}

/// Another invoice that a request names.
#[derive(Clone, Copy, Default)]
pub struct Reference<'a> {
    pub is_advance: bool,
    pub index: usize,
    pub id: Option<&'a str>,
    pub ksef_number: Option<&'a str>,
    pub number: Option<&'a str>,
    pub is_outside_ksef: bool,
}

/// An invoice that KSeF has accepted, and its accepted corrections, oldest first.
pub struct Filed {
    pub ksef_number: String,
    pub document: Document,
    pub corrections: Vec<Document>,
}

/// What is known apart from the request.
#[derive(Default)]
pub struct Facts {
    /// The context's seller.
    pub seller: Option<Seller>,
    /// An invoice may not be issued later than this day.
    pub today: Option<Date>,
    /// By their place in `corrects`. One that Sluza does not have is left out.
    pub originals: BTreeMap<usize, Filed>,
    /// By their place in `advances`.
    pub advances: BTreeMap<usize, Filed>,
    /// NBP's rate of the business day before each day.
    pub rates: BTreeMap<Date, Decimal>,
}

pub enum Unfinished {
    Invalid(Vec<Finding>),
    /// It is valid, and needs these in [`Facts::rates`].
    NeedsRates {
        currency: String,
        days: BTreeSet<Date>,
    },
}

impl Reference<'_> {
    pub fn finding(&self, problem: JsonProblem) -> Finding {
        problem.at(format_args!("{}[{}]", if self.is_advance { "advances" } else { "corrects" }, self.index))
    }
}

impl From<Document> for Request {
    fn from(document: Document) -> Self {
        Self { document, findings: Findings::default() }
    }
}

impl Request {
    pub fn read(json: &[u8]) -> Result<Self, Finding> {
        json::read(json).map(|(document, findings)| Self { document, findings })
    }

    pub fn document(&self) -> &Document {
        &self.document
    }

    /// The same for the same content, whatever its spacing, the order of its keys or the spelling of its values.
    pub fn canonical_json(&self) -> Vec<u8> {
        json::write_compact(&self.document)
    }

    /// Whether every value could be read.
    pub fn is_readable(&self) -> bool {
        self.findings.is_empty()
    }

    pub fn seller_nip(&self) -> Option<Nip> {
        self.document.seller.as_ref()?.nip.as_ref()?.parse().ok()
    }

    /// The buyer's NIP if the buyer issues the invoice, and else the seller's.
    pub fn issuer(&self) -> Option<Nip> {
        let buyer = self.document.buyer.as_ref().filter(|_| self.document.annotations.self_billing == Some(true));
        buyer.and_then(|buyer| buyer.identity.nip.as_ref()?.parse().ok()).or_else(|| self.seller_nip())
    }

    /// The invoices to look for. A verbatim invoice has none.
    pub fn references(&self) -> Vec<Reference<'_>> {
        let Document { corrects, advances, verbatim, .. } = &self.document;
        macro_rules! references {
            ($list:ident, $is_advance:literal) => {
                $list.iter().enumerate().map(|(index, named)| Reference {
                    is_advance: $is_advance,
                    index,
                    id: named.id.as_deref(),
                    ksef_number: named.ksef_number.as_deref(),
                    number: named.number.as_deref(),
                    is_outside_ksef: named.outside_ksef,
                })
            };
        }
        references!(corrects, false).chain(references!(advances, true)).filter(|_| !verbatim).collect()
    }

    /// The request in the form in which it is stored until it can be converted. It holds its number meanwhile.
    /// `None` if it lacks a number or a date.
    pub fn to_draft(&self, seller: Nip, corrects: Vec<String>) -> Option<Invoice> {
        let bytes = self.canonical_json();
        let hash = Hash::of(&bytes);
        Some(Invoice {
            bytes,
            hash,
            json_hash: Some(hash),
            form: Form::Fa3,
            issuer: self.issuer().unwrap_or_else(|| seller.clone()),
            seller,
            kind: self.document.invoice_type().code().xml.to_owned(),
            number: self.document.number.clone()?,
            issued_on: self.document.issue_date?,
            has_attachment: !self.document.attachment.is_empty(),
            corrects,
        })
    }

    pub fn complete(&self, facts: &Facts) -> Result<Document, Unfinished> {
        let mut work = Work::new(self, facts);
        if work.document.verbatim {
            work.refuse_requests();
        } else {
            work.prepare();
            work.fill_sums();
        }
        let (document, days) = work.finish().map_err(Unfinished::Invalid)?;
        if days.is_empty() {
            Ok(document)
        } else {
            Err(Unfinished::NeedsRates { currency: document.currency_code().to_owned(), days })
        }
    }

    /// Finds all that is wrong whatever the invoices that it names turn out to hold.
    pub fn check_alone(&self, facts: &Facts) -> Result<(), Vec<Finding>> {
        let mut work = Work::new(self, facts);
        work.prepare();
        let Work { document, .. } = &mut work;
        // These stand in for what those invoices will give.
        let original = CorrectedInvoice {
            issue_date: Some(Date::ZERO),
            number: Some(String::new()),
            outside_ksef: true,
            ..CorrectedInvoice::default()
        };
        document.corrects.fill(original);
        document.advances.clear();
        document.totals = crate::model::Totals { gross: Some(Decimal::ZERO), ..Default::default() };
        document.currency.get_or_insert_default();
        document.seller = Some(parties::stand_in_seller());
        if document.invoice_type().is_correction() {
            document.buyer.get_or_insert_default().identity.no_tax_id |= self.document.buyer.is_none();
        }
        work.finish().map(drop)
    }
}

/// One conversion. Each step goes on after a finding, so that the sender learns of all at once.
struct Work<'a> {
    document: Document,
    findings: Findings,
    facts: &'a Facts,
    missing_rates: BTreeSet<Date>,
}

/// The start of the day in Warsaw is never in the future, and is the same at every attempt.
fn start_of(day: Date) -> String {
    let midnight = warsaw_midnight(day);
    if EARLIEST_CREATION.parse().is_ok_and(|earliest: jiff::Timestamp| midnight < earliest) {
        return EARLIEST_CREATION.to_owned();
    }
    in_warsaw(midnight).strftime("%Y-%m-%dT%H:%M:%S%:z").to_string()
}

impl<'a> Work<'a> {
    fn new(request: &Request, facts: &'a Facts) -> Self {
        let Request { document, findings } = request.clone();
        Self { document, findings, facts, missing_rates: BTreeSet::new() }
    }

    /// These fields ask for something to be worked out, so in a verbatim invoice they would be lost.
    fn refuse_requests(&mut self) {
        let Document { to_zero, lines_before, advance_amount, lines, .. } = &self.document;
        let asked = [
            ("to_zero", *to_zero),
            ("lines_before", !lines_before.is_empty()),
            ("advance_amount", advance_amount.is_some()),
        ];
        for (name, _) in asked.into_iter().filter(|(_, is_given)| *is_given) {
            self.findings.add(name, JsonProblem::NotVerbatim);
        }
        for (index, _) in lines.iter().enumerate().filter(|(_, line)| line.discount_percent.is_some()) {
            self.findings.add(format_args!("lines[{index}].discount_percent"), JsonProblem::NotVerbatim);
        }
    }

    /// The steps that need no other invoice.
    fn prepare(&mut self) {
        let document = &mut self.document;
        document.r#type.get_or_insert_default();
        if document.created_at.is_none() {
            document.created_at = Some(document.issue_date.map(start_of).unwrap_or_default());
        }
        self.check_fields_fit_type();
        self.fill_parties();
        self.fill_lines();
        self.fill_paid_part();
    }

    fn check_fields_fit_type(&mut self) {
        let (document, kind) = (&self.document, self.document.invoice_type());
        let has_rows_before = document.lines.iter().any(|line| line.before_correction);
        let misplaced = [
            ("corrects", !document.corrects.is_empty() && !kind.is_correction()),
            ("to_zero", document.to_zero && !kind.is_correction()),
            ("lines_before", (!document.lines_before.is_empty() || has_rows_before) && !kind.is_correction()),
            ("advance_amount", document.advance_amount.is_some() && !kind.is_about_advance()),
            ("order", document.order.is_some() && !kind.is_about_advance()),
            ("advances", !document.advances.is_empty() && kind.correction() == InvoiceType::Correction),
        ];
        for (name, _) in misplaced.into_iter().filter(|(_, is_misplaced)| *is_misplaced) {
            self.findings.add(name, JsonProblem::NotForType { invoice_type: kind.code().word.into() });
        }
        let needed = [
            ("corrects", kind.is_correction() && document.corrects.is_empty()),
            ("advances", kind == InvoiceType::Settlement && document.advances.is_empty()),
            ("lines", !kind.is_correction() && document.lines.is_empty() && document.order.is_none()),
        ];
        for (name, _) in needed.into_iter().filter(|(_, is_missing)| *is_missing) {
            self.findings.add(name, JsonProblem::Missing);
        }
        if document.to_zero && !document.lines.is_empty() {
            self.findings.add("lines", JsonProblem::Excludes { field: "to_zero".into() });
        }
        if let Some(Period { from: Some(from), to: Some(to) }) = document.period
            && to < from
        {
            self.findings.add("period.to", JsonProblem::EndsBeforeStart);
        }
    }

    fn fill_sums(&mut self) {
        let given = std::mem::take(&mut self.document.totals);
        let kind = self.document.invoice_type();
        let state = if kind.is_correction() { self.take_from_original() } else { None };
        self.document.currency.get_or_insert_with(|| "PLN".into());
        self.fill_seller();
        self.check_rates_of_lines();
        self.fill_annotations(state.as_ref());
        let sums = match kind {
            InvoiceType::Vat | InvoiceType::Simplified => Some(Sums::of_lines(&self.document.lines)),
            InvoiceType::Advance => self.sums_of_advance(&given),
            InvoiceType::Settlement => self.sums_of_settlement(),
            _ => self.sums_of_correction(state.as_ref(), &given),
        };
        self.name_advances();
        // Sums from lines that could not be read would only add wrong findings.
        let has_sound_lines =
            !["lines", "lines_before", "order", "type"].iter().any(|name| self.findings.has_any_within(name));
        let Some(mut sums) = sums.filter(|_| has_sound_lines) else {
            self.document.totals.gross = Some(Decimal::ZERO);
            return;
        };
        self.adopt_given_totals(&mut sums, &given);
        self.convert_vat(&mut sums, state.as_ref(), &given);
        self.document.totals = sums.to_totals(self.document.currency_code() != "PLN");
        self.fill_annotations_from_sums();
        self.fill_adjustments();
        self.compare("totals.due", given.due, self.document.amount_due().unwrap_or_default(), Decimal::ZERO);
    }

    /// Returns the given value if it is within `tolerance` of the one that was worked out, and else that one.
    fn compare(
        &mut self,
        path: impl std::fmt::Display,
        given: Option<Decimal>,
        worked_out: Decimal,
        tolerance: Decimal,
    ) -> Decimal {
        match given {
            Some(given) if (given - worked_out).abs() <= tolerance => given,
            Some(given) => {
                self.findings.add(path, JsonProblem::Differs { given, worked_out: crate::money::round(worked_out) });
                worked_out
            }
            None => worked_out,
        }
    }

    fn finish(mut self) -> Result<(Document, BTreeSet<Date>), Vec<Finding>> {
        if let Some((day, today)) = self.document.issue_date.zip(self.facts.today).filter(|(day, today)| day > today) {
            self.findings.add("issue_date", JsonProblem::FutureDate { day, today });
        }
        json::check_structure(&self.document, &mut self.findings);
        self.findings.into_result().map(|()| (self.document, self.missing_rates))
    }
}
