//! What a bookkeeper needs from an invoice's content, beyond the metadata that KSeF gives.

use jiff::civil::Date;
use roxmltree::Node;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::model::{Account, CorrectedInvoice, Document, FarmerInvoice, RateSum};
use crate::{Amount, Content, Form, with_root, xml};

/// One correction may name 50,000 invoices. The XML has them all.
const MAX_CORRECTED: usize = 100;
const MAX_TEXT_CHARS: usize = 256;

/// It is stored with every archived invoice, which is why its JSON has short names and leaves out what is empty.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ContentFacts {
    /// The word of an invoice in JSON, such as `correction`.
    #[serde(rename = "t", skip_serializing_if = "Option::is_none")]
    pub r#type: Option<String>,
    /// The last day, if the sale is over a period or on several days.
    #[serde(rename = "s", skip_serializing_if = "Option::is_none")]
    pub sold_on: Option<Date>,
    /// The first one. It has a column of its own, as has the next.
    #[serde(skip)]
    pub due_on: Option<Date>,
    #[serde(skip)]
    pub amount_due: Option<Amount>,
    #[serde(rename = "a", skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    #[serde(rename = "f", skip_serializing_if = "std::ops::Not::not")]
    pub is_factors_account: bool,
    #[serde(rename = "m", skip_serializing_if = "std::ops::Not::not")]
    pub has_split_payment: bool,
    #[serde(rename = "r", skip_serializing_if = "Vec::is_empty")]
    pub by_rate: Vec<SumAtRate>,
    #[serde(rename = "k", skip_serializing_if = "Vec::is_empty")]
    pub corrects: Vec<Corrected>,
}

/// The rate's word, net, VAT, and VAT in złoty if the currency is another.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SumAtRate(pub String, pub Option<Amount>, pub Option<Amount>, pub Option<Amount>);

/// The number, the date of issue, and the KSeF number unless it was issued outside KSeF.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Corrected(pub Option<String>, pub Option<Date>, pub Option<String>);

/// One amount of one rate, as a column of a spreadsheet.
pub struct RateColumn {
    /// The first rate is today's, and the second the earlier one that shares its field in FA(3).
    pub rates: &'static [&'static str],
    pub part: RatePart,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum RatePart {
    Net,
    Vat,
    VatPln,
}

const fn column(rates: &'static [&'static str], part: RatePart) -> RateColumn {
    RateColumn { rates, part }
}

#[rustfmt::skip]
pub const RATE_COLUMNS: [RateColumn; 22] = {
    use RatePart::{Net, Vat, VatPln};
    [
        column(&["23", "22"], Net), column(&["23", "22"], Vat), column(&["8", "7"], Net), column(&["8", "7"], Vat),
        column(&["5"], Net), column(&["5"], Vat), column(&["4", "3"], Net), column(&["4", "3"], Vat),
        column(&["0 KR"], Net), column(&["0 WDT"], Net), column(&["0 EX"], Net), column(&["zw"], Net),
        column(&["np I"], Net), column(&["np II"], Net), column(&["oo"], Net), column(&["margin"], Net),
        column(&["oss"], Net), column(&["oss"], Vat), column(&["23", "22"], VatPln), column(&["8", "7"], VatPln),
        column(&["5"], VatPln), column(&["4", "3"], VatPln),
    ]
};

impl RateColumn {
    /// Such as `net_23` or `net_0_wdt`.
    pub fn name(&self) -> String {
        format!("{}_{}", <&str>::from(self.part), self.rates[0].to_lowercase().replace(' ', "_"))
    }

    pub fn amount(&self, facts: &ContentFacts) -> Option<Amount> {
        let SumAtRate(_, net, vat, vat_pln) = facts.by_rate.iter().find(|sum| self.rates.contains(&&*sum.0))?;
        *match self.part {
            RatePart::Net => net,
            RatePart::Vat => vat,
            RatePart::VatPln => vat_pln,
        }
    }
}

fn amount(value: Option<Decimal>) -> Option<Amount> {
    value.and_then(Amount::rounded)
}

fn text(value: &Option<String>) -> Option<String> {
    value.as_deref().map(|text| xml::collapsed(text).chars().take(MAX_TEXT_CHARS).collect())
}

fn first_account(accounts: &[Account]) -> Option<String> {
    text(&accounts.first()?.number).map(|number| number.replace(' ', ""))
}

fn corrected(named: &[CorrectedInvoice]) -> Vec<Corrected> {
    let one = |own: &CorrectedInvoice| Corrected(text(&own.number), own.issue_date, text(&own.ksef_number));
    named.iter().take(MAX_CORRECTED).map(one).collect()
}

impl ContentFacts {
    /// A file that cannot be read has no facts.
    pub fn read(bytes: &[u8]) -> Self {
        with_root(bytes, Self::of_root).unwrap_or_default()
    }

    /// The numbers and the KSeF numbers of what it corrects, each as one text.
    pub fn corrected_numbers(&self) -> [String; 2] {
        let all =
            |part: fn(&Corrected) -> Option<&str>| Vec::from_iter(self.corrects.iter().filter_map(part)).join(", ");
        [all(|own| own.0.as_deref()), all(|own| own.2.as_deref())]
    }

    pub fn of_root(root: Node<'_, '_>) -> Self {
        match root.tag_name().namespace().and_then(Form::with_namespace) {
            Some(Form::Fa3) => Self::of_document(&Document::from_root(root).0),
            Some(form @ (Form::Pef | Form::PefKor)) => Self::of_pef(root, form),
            _ => Content::read(root).map(|(content, _)| Self::of(&content)).unwrap_or_default(),
        }
    }

    pub fn of(content: &Content) -> Self {
        match content {
            Content::Fa3(document) => Self::of_document(document),
            Content::Farmer(invoice) => Self::of_farmers(invoice),
        }
    }

    fn of_document(document: &Document) -> Self {
        let payment = document.payment.as_ref();
        let sum = |RateSum { vat_rate, net, vat, vat_pln }: &RateSum| {
            Some(SumAtRate((*vat_rate)?.code().word.into(), amount(*net), amount(*vat), amount(*vat_pln)))
        };
        Self {
            r#type: Some(document.invoice_type().code().word.into()),
            sold_on: document.last_sale_date(),
            due_on: payment.and_then(|payment| payment.first_due_date()),
            amount_due: amount(document.amount_due()),
            account: payment.and_then(|payment| first_account(payment.accounts_to_pay())),
            is_factors_account: payment.is_some_and(|payment| !payment.factor_accounts.is_empty()),
            has_split_payment: document.annotations.split_payment == Some(true),
            by_rate: document.totals.by_rate.iter().filter_map(sum).collect(),
            corrects: corrected(&document.corrects),
        }
    }

    fn of_farmers(invoice: &FarmerInvoice) -> Self {
        Self {
            r#type: Some(invoice.r#type.unwrap_or_default().code().word.into()),
            sold_on: invoice.purchase_date.or(invoice.lines.iter().filter_map(|line| line.purchase_date).max()),
            amount_due: amount(invoice.amount_due()),
            account: invoice.payment.as_ref().and_then(|payment| first_account(&payment.farmer_accounts)),
            corrects: corrected(&invoice.corrects),
            ..Self::default()
        }
    }

    fn of_pef(root: Node<'_, '_>, form: Form) -> Self {
        let value = |path: &[&str]| text(&xml::first(root, path).map(xml::token));
        let day = |path: &[&str]| value(path)?.parse::<Date>().ok();
        let is_correction = form == Form::PefKor;
        Self {
            r#type: Some(if is_correction { "correction" } else { "vat" }.into()),
            sold_on: day(&["Delivery", "ActualDeliveryDate"]),
            due_on: day(&["DueDate"]),
            // The sign of a credit note's amount does not say who pays it.
            amount_due: value(&["LegalMonetaryTotal", "PayableAmount"])
                .and_then(|due| due.parse().ok())
                .filter(|_| !is_correction),
            account: value(&["PaymentMeans", "PayeeFinancialAccount", "ID"]).map(|number| number.replace(' ', "")),
            ..Self::default()
        }
    }
}
