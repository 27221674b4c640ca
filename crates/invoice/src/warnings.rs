//! What KSeF accepts although it is probably wrong. An accepted invoice can only be corrected.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::finding::quote;
use crate::issuing::{Sums, converted, rates_of_rows};
use crate::model::{Document, InvoiceType, Line, RateSum, SumRate, VatRate};
use crate::money::{self, GROSZ};
use crate::{FindingCode, bank_account};

const MAX_WARNINGS: usize = 20;

/// `sluza_app::messages` has the wording.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum Warning {
    Total {
        stated: Decimal,
        worked_out: Decimal,
    },
    Vat {
        element: String,
        stated: Decimal,
        worked_out: Decimal,
    },
    SumOfLines {
        element: String,
        stated: Decimal,
        worked_out: Decimal,
    },
    LineValue {
        number: Decimal,
        stated: Decimal,
        worked_out: Decimal,
    },
    VatInPln {
        element: String,
        stated: Decimal,
        worked_out: Decimal,
    },
    AmountToPay {
        stated: Decimal,
        worked_out: Decimal,
    },
    NoVatInPln {
        element: String,
    },
    BankAccount {
        value: String,
    },
    #[default]
    NoExemptionBasis,
    NoCorrectedInvoice,
}

impl Warning {
    pub(crate) fn code(&self) -> FindingCode {
        match self {
            Self::NoVatInPln { .. } | Self::NoExemptionBasis | Self::NoCorrectedInvoice => FindingCode::MissingElement,
            Self::BankAccount { .. } => FindingCode::InvalidValue,
            _ => FindingCode::WrongSum,
        }
    }
}

pub(crate) fn of(document: &Document) -> Vec<Warning> {
    let accounts = document.payment.iter().flat_map(|payment| payment.accounts.iter().chain(&payment.factor_accounts));
    let accounts =
        accounts.filter_map(|account| account.number.as_deref()).filter(|own| !bank_account::is_plausible(own));
    let is_exempt = |line: &Line| line.vat_rate == Some(VatRate::Exempt) && !line.before_correction;
    let lacks_basis = document.annotations.exemption.is_none() && document.lines.iter().any(is_exempt);
    let lacks_original = document.invoice_type().is_correction() && document.corrects.is_empty();
    total(document)
        .into_iter()
        .chain(document.totals.by_rate.iter().flat_map(|sum| [vat(document, sum), vat_in_pln(document, sum)]).flatten())
        .chain(sums_of_lines(document))
        .chain(document.lines.iter().filter_map(line_value))
        .chain(amount_to_pay(document))
        .chain(accounts.map(|account| Warning::BankAccount { value: quote(account) }))
        .chain(lacks_basis.then_some(Warning::NoExemptionBasis))
        .chain(lacks_original.then_some(Warning::NoCorrectedInvoice))
        .take(MAX_WARNINGS)
        .collect()
}

/// The value that was worked out, if the stated one is too far from it.
fn unless_near(stated: Decimal, worked_out: Decimal, tolerance: Decimal) -> Option<Decimal> {
    ((stated - worked_out).abs() > tolerance).then(|| money::round(worked_out))
}

/// Programs round at different steps, so each row and each invoice that is referred to may add a grosz.
fn rounding(document: &Document) -> Decimal {
    let order_lines = document.order.as_ref().map_or(0, |order| order.lines.len());
    GROSZ * Decimal::from(1 + document.lines.len() + order_lines + document.advances.len() + document.corrects.len())
}

fn total(document: &Document) -> Option<Warning> {
    let totals = &document.totals;
    // A simplified invoice may give its total alone.
    let may_lack_sums = document.invoice_type() == InvoiceType::Simplified;
    let stated = totals.gross.filter(|_| !(may_lack_sums && totals.by_rate.is_empty()))?;
    let worked_out = unless_near(stated, Sums::of_totals(totals).total().gross(), rounding(document))?;
    Some(Warning::Total { stated, worked_out })
}

fn vat(document: &Document, sum: &RateSum) -> Option<Warning> {
    let (rate, stated, net) = (sum.vat_rate?, sum.vat?, sum.net?);
    let percents =
        document.lines.iter().filter(|line| line.sum_rate().current() == rate.current()).map(Line::vat_percent);
    let percent = rate.percent().filter(|own| percents.clone().all(|percent| percent == *own))?;
    let worked_out = unless_near(stated, money::vat_of(net, percent, false), rounding(document))?;
    Some(Warning::Vat { element: format!("P_14_{}", rate.code().xml), stated, worked_out })
}

fn vat_in_pln(document: &Document, sum: &RateSum) -> Option<Warning> {
    let rate = sum.vat_rate.filter(|rate| rate.percent().is_some() && document.currency_code() != "PLN")?.current();
    let vat = sum.vat.filter(|vat| !vat.is_zero())?;
    let element = format!("P_14_{}W", rate.code().xml);
    let Some(stated) = sum.vat_pln else { return Some(Warning::NoVatInPln { element }) };
    let rates = rates_of_rows(&document.lines, rate);
    let scale = rates.clone().map(|(rate, _)| rate.abs().ceil()).max()? + Decimal::ONE;
    let worked_out = unless_near(stated, converted(vat, rates), money::product(rounding(document), scale))?;
    Some(Warning::VatInPln { element, stated, worked_out })
}

/// Only where the sums are those of the rows, which they are not for advances and settlements.
fn sums_of_lines(document: &Document) -> Vec<Warning> {
    let Document { lines, totals, annotations, .. } = document;
    let has_rate = |line: &Line| line.sum_rate() != SumRate::Margin || annotations.margin_scheme.is_some();
    let is_comparable = |line: &Line| line.value().is_some_and(|value| value.is_zero() || has_rate(line));
    if document.invoice_type().correction() != InvoiceType::Correction
        || lines.is_empty()
        || (totals.by_rate.is_empty() && document.invoice_type() == InvoiceType::Simplified)
        || !lines.iter().all(is_comparable)
    {
        return Vec::new();
    }
    let side = |is_before: bool| Sums::of_lines(lines.iter().filter(|line| line.before_correction == is_before));
    let (of_lines, stated) = (side(false).minus(&side(true)), Sums::of_totals(totals));
    let warning = |rate: SumRate| {
        let stated = stated.get(rate).net;
        let worked_out = unless_near(stated, of_lines.get(rate).net, rounding(document))?;
        Some(Warning::SumOfLines { element: format!("P_13_{}", rate.code().xml), stated, worked_out })
    };
    of_lines.clone().minus(&stated).0.into_keys().filter_map(warning).collect()
}

fn line_value(line: &Line) -> Option<Warning> {
    let (quantity, price, stated) = (line.quantity?, line.price()?, line.value()?);
    let (full, discount) = (money::product(quantity, price), line.discount.unwrap_or_default());
    let tolerance = money::rounding_of_price(quantity, price);
    // A discount may be for one unit, as in the ministry's example 4, or be in the price already.
    unless_near(stated, full - money::product(quantity, discount), tolerance)?;
    unless_near(stated, full, tolerance)?;
    let worked_out = unless_near(stated, full - discount, tolerance)?;
    Some(Warning::LineValue { number: line.number.unwrap_or_default(), stated, worked_out })
}

fn amount_to_pay(document: &Document) -> Option<Warning> {
    let adjustments = document.adjustments.as_ref()?;
    let stated = adjustments.stated()?;
    let worked_out = unless_near(stated, document.totals.gross? + adjustments.balance(), GROSZ)?;
    Some(Warning::AmountToPay { stated, worked_out })
}
