//! Stripe's objects, in their shapes from before and since API 2025-03-31.basil. Amounts are in the
//! currency's smallest unit. None has `Debug`, since they name people.

use std::collections::{BTreeMap, BTreeSet};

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
    pub currency: String,
    pub(crate) total: i64,
    created: i64,
    effective_at: Option<i64>,
    status_transitions: Option<Transitions>,
    due_date: Option<i64>,
    billing_reason: Option<String>,
    collection_method: Option<String>,
    from_invoice: Option<Value>,
    latest_revision: Option<Value>,
    pub(crate) footer: Option<String>,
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
    r#type: Option<String>,
    post_payment_amount: Option<i64>,
    out_of_band_amount: Option<i64>,
    customer_balance_transaction: Option<Value>,
    refund: Option<Value>,
    refunds: Option<Vec<Value>>,
    metadata: Option<BTreeMap<String, String>>,
    /// Set if it is issued when it is paid, and not when it is finalised.
    #[serde(skip)]
    pub(crate) issued_when_paid: Option<i64>,
    /// Every tax rate that it gives in full, wherever.
    #[serde(skip)]
    pub(crate) known_rates: BTreeMap<String, TaxRate>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Transitions {
    finalized_at: Option<i64>,
    paid_at: Option<i64>,
    marked_uncollectible_at: Option<i64>,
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
    description: Option<String>,
    pub(crate) quantity: Option<i64>,
    pub(crate) quantity_decimal: Option<Decimal>,
    period: Option<Period>,
    pub(crate) discount_amounts: Option<Vec<Reduction>>,
    /// It repeats the discounts, and adds credit grants.
    pub(crate) pretax_credit_amounts: Option<Vec<Reduction>>,
    taxes: Option<Vec<Tax>>,
    tax_amounts: Option<Vec<Tax>>,
    /// Of a credit note's line: the line that it credits.
    pub(crate) invoice_line_item: Option<String>,
    #[serde(default)]
    proration_details: Value,
    #[serde(default)]
    parent: Value,
    #[serde(default)]
    price: Value,
    #[serde(default)]
    plan: Value,
    #[serde(default)]
    pricing: Value,
}

#[derive(Clone, Copy, Deserialize)]
struct Period {
    start: i64,
    end: i64,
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

pub(crate) fn id_of(reference: &Value) -> Option<&str> {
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
        let Transitions { finalized_at, paid_at, .. } = document.transitions();
        let own = [Some(document.created), finalized_at, paid_at, document.effective_at, document.due_date];
        if let Some(time) = own.into_iter().flatten().chain(periods).find(|time| !(0..YEAR_3000).contains(time)) {
            return Err(StripeMessage::BadTime { time });
        }
        find_rates(object, &mut document.known_rates);
        Ok(document)
    }

    fn transitions(&self) -> Transitions {
        self.status_transitions.unwrap_or_default()
    }

    /// When it was finalised, or paid if that is when it is issued.
    pub(crate) fn made_at(&self) -> i64 {
        self.issued_when_paid.or(self.transitions().finalized_at).unwrap_or(self.created)
    }

    pub fn issued_on(&self) -> Date {
        day_of(self.issued_when_paid.or(self.effective_at).unwrap_or_else(|| self.made_at()))
    }

    /// Stripe also writes zero for no date.
    pub(crate) fn due_on(&self) -> Option<Date> {
        self.due_date.filter(|time| *time != 0).map(day_of)
    }

    pub fn paid_at(&self) -> Option<Timestamp> {
        let is_paid = self.status.as_deref() == Some("paid");
        Timestamp::from_second(self.transitions().paid_at.or_else(|| is_paid.then(|| self.made_at()))?).ok()
    }

    /// Whether it is a subscription's first invoice, and is charged automatically.
    pub(crate) fn is_checkout(&self) -> bool {
        self.billing_reason.as_deref() == Some("subscription_create")
            && self.collection_method.as_deref() == Some("charge_automatically")
    }

    /// Whether it was marked uncollectible, and no revision replaces it.
    pub(crate) fn is_bad_debt(&self) -> bool {
        self.transitions().marked_uncollectible_at.is_some() && self.latest_revision.is_none()
    }

    /// The id of the invoice that this one is a revision of.
    pub fn revised_invoice(&self) -> Option<&str> {
        id_of(&self.from_invoice.as_ref().filter(|from| from["action"] == "revision")?["invoice"])
    }

    /// How much of a credit note is for money that is paid back. What goes to the customer's balance is not.
    pub fn paid_back(&self) -> i64 {
        match (self.kind, self.r#type.as_deref()) {
            (Kind::Invoice, _) | (_, Some("pre_payment")) => 0,
            // Before basil a credit note names its refund without the amount.
            _ if self.customer_balance_transaction.is_some() && self.refund.is_none() => {
                let refunds = self.refunds.iter().flatten().filter_map(|refund| refund["amount_refunded"].as_i64());
                refunds.chain(self.out_of_band_amount).fold(0, i64::saturating_add)
            }
            (_, Some("mixed")) => self.post_payment_amount.unwrap_or_default(),
            _ => self.total,
        }
    }

    /// The ids of the earlier invoices whose unused time it credits, in the order of its lines.
    pub fn prorated_invoices(&self) -> Vec<&str> {
        let mut seen = BTreeSet::from([self.id.as_str()]);
        let credited = self.lines.data.iter().filter_map(Line::prorated_invoice);
        credited.filter(|id| self.kind == Kind::Invoice && seen.insert(id)).collect()
    }

    /// What its lines give back of an earlier invoice, with tax.
    pub fn credit_for(&self, invoice: &str) -> i64 {
        let amounts = self.lines.data.iter().filter(|line| line.prorated_invoice() == Some(invoice)).flat_map(|line| {
            let taxes = line.taxes().iter().filter(|tax| !tax.is_inclusive()).map(|tax| tax.amount);
            let discounts = line.discount_amounts.iter().flatten().map(|discount| discount.amount.saturating_neg());
            taxes.chain(discounts).chain([line.amount])
        });
        amounts.fold(0, i64::saturating_sub)
    }

    pub fn is_void(&self) -> bool {
        self.status.as_deref() == Some("void")
    }

    /// The id of the invoice that a credit note is for.
    pub fn credited_invoice(&self) -> Option<&str> {
        self.invoice.as_ref().and_then(id_of)
    }

    /// A revision may have a copy of its original's metadata, which says nothing about the revision.
    fn own_metadata(&self) -> impl Iterator<Item = (&String, &String)> {
        self.metadata.iter().filter(|_| self.revised_invoice().is_none()).flatten()
    }

    /// The KSeF number that has been written back to it.
    pub fn ksef_number(&self) -> Option<&str> {
        self.own_metadata().find(|(key, _)| *key == "ksef_number").map(|(_, number)| number.as_str())
    }

    /// Whether it has been given a KSeF number, for itself or for a correction that was derived from it.
    pub fn was_filed(&self) -> bool {
        self.own_metadata().any(|(key, _)| key.starts_with("ksef_") && key.ends_with("_number"))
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

    pub(crate) fn text(&self) -> Option<&str> {
        self.description.as_deref().filter(|text| text.contains(char::is_alphanumeric))
    }

    /// Its product's id, or the whole product.
    pub(crate) fn product(&self) -> Option<&Value> {
        let places = [&self.pricing["price_details"], &self.price, &self.plan];
        places.into_iter().map(|place| &place["product"]).find(|product| !product.is_null())
    }

    fn credited_items(&self) -> &Value {
        let of_parent = ["subscription_item_details", "invoice_item_details"].map(|name| &self.parent[name]);
        let details = of_parent.into_iter().map(|own| &own["proration_details"]).find(|own| own.is_object());
        &details.unwrap_or(&self.proration_details)["credited_items"]
    }

    /// Of a credit for unused time: the invoice that charged for that time.
    pub(crate) fn prorated_invoice(&self) -> Option<&str> {
        id_of(&self.credited_items()["invoice"]).filter(|_| self.amount < 0)
    }

    pub(crate) fn credited_line(&self) -> Option<&str> {
        self.invoice_line_item.as_deref().or(self.credited_items()["invoice_line_items"][0].as_str())
    }

    /// The first and the last day of the supply. A period of no length is only the time when its item was made.
    pub(crate) fn days(&self) -> Option<(Date, Date)> {
        let Period { start, end } = self.period.filter(|period| period.start < period.end)?;
        // Its end is the first instant after it.
        Some((day_of(start), day_of(end - 1)))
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
