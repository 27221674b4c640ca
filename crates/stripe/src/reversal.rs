//! A correction that takes back what was filed. It is made from the filed documents and not from Stripe's objects,
//! so it cancels them to the grosz, also in złoty, whatever the settings were when they were converted.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rust_decimal::Decimal;
use sluza_domain::{Reason, ReasonCode, StripeMessage};
use sluza_invoice::issuing::{Filed, one_line};
use sluza_invoice::model::{
    Annotations, CorrectedInvoice, Document, InvoiceType, Line, RateSum, SumRate, Totals, VatRate,
};
use sluza_invoice::{in_warsaw, money};

use crate::document::making_time;
use crate::hold::{Hold, blocked};

pub struct Reversal<'a> {
    pub number: &'a str,
    /// Sluza issues it, so it is dated now.
    pub now: Timestamp,
}

fn negated(amount: Option<Decimal>) -> Option<Decimal> {
    amount.map(|amount| money::with_decimals(-amount, 2))
}

/// A line that shows the state before a correction counts against it, so it keeps its sign.
fn reversed_line(line: &Line) -> Line {
    let line = line.clone();
    if line.before_correction {
        return Line { before_correction: false, id: None, ..line };
    }
    Line {
        id: None,
        net_price: negated(line.net_price),
        gross_price: negated(line.gross_price),
        discount: negated(line.discount),
        net_value: negated(line.net_value),
        gross_value: negated(line.gross_value),
        vat: negated(line.vat),
        excise: negated(line.excise),
        ..line
    }
}

/// A correction may give only its sums.
fn reversed_lines(document: &Document) -> Vec<Line> {
    let of_sum = |sum: &RateSum| Line {
        name: Some(format!("Korekta {}", document.number.as_deref().unwrap_or_default())),
        net_value: negated(sum.net),
        vat_rate: sum.vat_rate.and_then(|rate| VatRate::with_word(rate.code().word)),
        ..Line::default()
    };
    match &document.lines[..] {
        [] => document.totals.by_rate.iter().map(of_sum).collect(),
        lines => lines.iter().map(reversed_line).collect(),
    }
}

fn reversed_totals(documents: &[&Document]) -> Totals {
    let less = |sum: Option<Decimal>, amount: Option<Decimal>| {
        amount.map(|amount| money::round(sum.unwrap_or_default() - amount)).or(sum)
    };
    let mut by_rate: BTreeMap<Option<SumRate>, RateSum> = BTreeMap::new();
    for RateSum { vat_rate, net, vat, vat_pln } in documents.iter().flat_map(|document| &document.totals.by_rate) {
        let sum = by_rate.entry(*vat_rate).or_default();
        *sum = RateSum {
            vat_rate: *vat_rate,
            net: less(sum.net, *net),
            vat: less(sum.vat, *vat),
            vat_pln: less(sum.vat_pln, *vat_pln),
        };
    }
    let gross = documents.iter().fold(None, |sum, document| less(sum, document.totals.gross));
    Totals { by_rate: by_rate.into_values().collect(), gross, ..Totals::default() }
}

impl Reversal<'_> {
    /// Takes what is left of an invoice after its corrections to zero.
    pub fn of_invoice(&self, Filed { ksef_number, document, corrections }: &Filed) -> Result<String, Hold> {
        // One correction of several invoices does not say how much of its sums is this one's.
        let changes_sums = |own: &Document| own.totals.gross.is_some_and(|gross| !gross.is_zero());
        if let Some(shared) = corrections.iter().find(|own| own.corrects.len() > 1 && changes_sums(own)) {
            let number = shared.number.clone().unwrap_or_default();
            return blocked(ReasonCode::TotalsDiffer, StripeMessage::CorrectedWithOthers { number });
        }
        let corrected = CorrectedInvoice {
            issue_date: document.issue_date,
            number: document.number.clone(),
            ksef_number: Some(ksef_number.clone()),
            ..CorrectedInvoice::default()
        };
        let documents: Vec<&Document> =
            [document].into_iter().chain(corrections.iter().filter(|own| own.corrects.len() == 1)).collect();
        self.of(&documents, vec![corrected], "Anulowanie faktury".into())
    }

    /// It corrects the invoice that the correction did.
    pub fn of_correction(&self, correction: &Document) -> Result<String, Hold> {
        let reason = format!("Anulowanie korekty {}", correction.number.as_deref().unwrap_or_default());
        self.of(&[correction], correction.corrects.clone(), one_line(&reason, 256))
    }

    fn of(&self, documents: &[&Document], corrects: Vec<CorrectedInvoice>, reason: String) -> Result<String, Hold> {
        let totals = reversed_totals(documents);
        let amounts = totals.by_rate.iter().flat_map(|sum| [sum.net, sum.vat]).flatten();
        if amounts.chain(totals.gross).all(|amount| amount.is_zero()) {
            return Err(Hold::Skipped(Reason::new(ReasonCode::NothingLeft, StripeMessage::NothingLeft)));
        }
        // The last correction has the parties as they now stand.
        let (first, last) = (documents[0], documents[documents.len() - 1]);
        let lines = documents.iter().flat_map(|document| reversed_lines(document));
        let annotations = Annotations {
            reverse_charge: Some(documents.iter().any(|own| own.annotations.reverse_charge == Some(true))),
            exemption: documents.iter().find_map(|own| own.annotations.exemption.clone()),
            ..first.annotations.clone()
        };
        let reversal = Document {
            created_at: Some(making_time(self.now.as_second())),
            system: first.system.clone(),
            seller: last.seller.clone(),
            buyer: last.buyer.clone(),
            currency: first.currency.clone(),
            issue_date: Some(in_warsaw(self.now).date()),
            number: Some(one_line(self.number, 256)),
            sale_date: first.sale_date,
            period: first.period.clone(),
            totals,
            annotations,
            r#type: Some(InvoiceType::Correction),
            reason: Some(reason),
            corrects,
            lines: lines.zip(1_u32..).map(|(line, number)| Line { number: Some(number.into()), ..line }).collect(),
            ..Document::default()
        };
        Ok(reversal.to_xml())
    }
}
