//! Stripe's objects, in their shapes from before and since API 2025-03-31.basil. Amounts are in the
//! currency's smallest unit. None has `Debug`, since they name people.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::Value;
use sluza_domain::StripeMessage;
use sluza_invoice::in_warsaw;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Invoice,
    CreditNote,
}

#[derive(Deserialize)]
pub struct StripeEvent {
    pub r#type: String,
    /// Set if it is about a connected account rather than our own.
    pub account: Option<String>,
    pub data: EventData,
}

#[derive(Deserialize)]
pub struct EventData {
    pub object: Value,
}

/// An invoice or a credit note.
#[derive(Deserialize)]
pub struct Document {
    pub id: String,
    #[serde(rename = "object")]
    pub kind: Kind,
    pub livemode: bool,
    pub number: Option<String>,
    pub status: Option<String>,
    pub(crate) currency: String,
    pub(crate) total: i64,
    created: i64,
    effective_at: Option<i64>,
    status_transitions: Option<Transitions>,
    pub(crate) due_date: Option<i64>,
    pub(crate) lines: List<Line>,
    pub(crate) shipping_cost: Option<Shipping>,
    pub(crate) starting_balance: Option<i64>,
    pub(crate) ending_balance: Option<i64>,
    pub(crate) amount_due: Option<i64>,
    pub(crate) customer_name: Option<String>,
    pub(crate) customer_address: Option<Address>,
    pub(crate) customer_tax_ids: Option<Vec<TaxId>>,
    pub(crate) customer_tax_exempt: Option<String>,
    pub(crate) issuer: Option<Issuer>,
    pub(crate) memo: Option<String>,
    pub(crate) reason: Option<String>,
    /// Of a credit note: its invoice's id, or the whole invoice.
    pub invoice: Option<Value>,
    metadata: Option<BTreeMap<String, String>>,
    /// Every tax rate that it gives in full, wherever.
    #[serde(skip)]
    pub(crate) known_rates: BTreeMap<String, TaxRate>,
}

#[derive(Deserialize)]
struct Transitions {
    finalized_at: Option<i64>,
}

#[derive(Deserialize)]
pub(crate) struct Issuer {
    pub(crate) r#type: String,
}

#[derive(Deserialize)]
pub(crate) struct List<T> {
    pub(crate) data: Vec<T>,
    #[serde(default)]
    pub(crate) has_more: bool,
}

#[derive(Deserialize)]
pub(crate) struct Line {
    pub(crate) id: Option<String>,
    /// Before discounts. It includes tax that is inclusive.
    pub(crate) amount: i64,
    pub(crate) description: Option<String>,
    pub(crate) quantity: Option<i64>,
    pub(crate) quantity_decimal: Option<Decimal>,
    pub(crate) period: Option<Period>,
    pub(crate) discount_amounts: Option<Vec<Reduction>>,
    /// It repeats the discounts, and adds credit grants.
    pub(crate) pretax_credit_amounts: Option<Vec<Reduction>>,
    taxes: Option<Vec<Tax>>,
    tax_amounts: Option<Vec<Tax>>,
    /// Of a credit note's line: the line that it credits.
    pub(crate) invoice_line_item: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
pub(crate) struct Period {
    pub(crate) start: i64,
    pub(crate) end: i64,
}

#[derive(Deserialize)]
pub(crate) struct Reduction {
    pub(crate) amount: i64,
    pub(crate) r#type: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Tax {
    pub(crate) amount: i64,
    inclusive: Option<bool>,
    tax_behavior: Option<String>,
    #[serde(alias = "rate")]
    tax_rate: Option<Value>,
    tax_rate_details: Option<Value>,
    pub(crate) taxability_reason: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct TaxRate {
    pub(crate) percentage: Decimal,
    pub(crate) country: Option<String>,
    pub(crate) tax_type: Option<String>,
    pub(crate) display_name: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Shipping {
    pub(crate) amount_total: i64,
    pub(crate) amount_tax: i64,
    pub(crate) taxes: Option<Vec<Tax>>,
}

#[derive(Deserialize)]
pub(crate) struct Address {
    pub(crate) line1: Option<String>,
    pub(crate) line2: Option<String>,
    pub(crate) postal_code: Option<String>,
    pub(crate) city: Option<String>,
    pub(crate) state: Option<String>,
    pub(crate) country: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct TaxId {
    pub(crate) r#type: String,
    pub(crate) value: Option<String>,
}

fn id_of(reference: &Value) -> Option<&str> {
    reference.as_str().or_else(|| reference["id"].as_str())
}

/// [`Document::read`] refuses later times.
const YEAR_3000: i64 = 32_503_680_000;

pub(crate) fn day_of(seconds: i64) -> Date {
    in_warsaw(Timestamp::from_second(seconds).unwrap_or_default()).date()
}

fn find_rates(value: &Value, found: &mut BTreeMap<String, TaxRate>) {
    match value {
        Value::Object(_) if value["object"] == "tax_rate" => {
            found.extend(value["id"].as_str().map(str::to_owned).zip(TaxRate::deserialize(value).ok()));
        }
        Value::Object(fields) => fields.values().for_each(|field| find_rates(field, found)),
        Value::Array(items) => items.iter().for_each(|item| find_rates(item, found)),
        _ => {}
    }
}

impl Document {
    pub fn read(object: &Value) -> Result<Self, StripeMessage> {
        let mut document =
            Self::deserialize(object).map_err(|error| StripeMessage::NotADocument { cause: error.to_string() })?;
        let periods =
            document.lines.data.iter().flat_map(|line| &line.period).flat_map(|period| [period.start, period.end]);
        let own = [Some(document.created), Some(document.finalized_at()), document.effective_at, document.due_date];
        if let Some(time) = own.into_iter().flatten().chain(periods).find(|time| !(0..YEAR_3000).contains(time)) {
            return Err(StripeMessage::BadTime { time });
        }
        find_rates(object, &mut document.known_rates);
        Ok(document)
    }

    pub(crate) fn finalized_at(&self) -> i64 {
        self.status_transitions.as_ref().and_then(|transitions| transitions.finalized_at).unwrap_or(self.created)
    }

    pub fn issued_on(&self) -> Date {
        day_of(self.effective_at.unwrap_or_else(|| self.finalized_at()))
    }

    pub fn is_void(&self) -> bool {
        self.status.as_deref() == Some("void")
    }

    /// The id of the invoice that a credit note is for.
    pub fn credited_invoice(&self) -> Option<&str> {
        self.invoice.as_ref().and_then(id_of)
    }

    /// The KSeF number that has been written back to it.
    pub fn ksef_number(&self) -> Option<&str> {
        self.metadata.as_ref()?.get("ksef_number").map(String::as_str)
    }

    /// Whether it has all its lines, and the tax on its shipping.
    pub fn is_complete(&self) -> bool {
        !self.lines.has_more && !self.lacks_shipping_tax()
    }

    pub(crate) fn lacks_shipping_tax(&self) -> bool {
        self.shipping_cost.as_ref().is_some_and(|shipping| shipping.amount_tax != 0 && shipping.taxes.is_none())
    }
}

impl Line {
    pub(crate) fn taxes(&self) -> &[Tax] {
        self.taxes.as_deref().or(self.tax_amounts.as_deref()).unwrap_or_default()
    }
}

impl Tax {
    pub(crate) fn is_inclusive(&self) -> bool {
        self.inclusive.unwrap_or(self.tax_behavior.as_deref() == Some("inclusive"))
    }

    pub(crate) fn rate_id(&self) -> Option<&str> {
        self.tax_rate.as_ref().or(self.tax_rate_details.as_ref().map(|details| &details["tax_rate"])).and_then(id_of)
    }
}
