//! Conversion, case by case and on generated objects.
#![allow(clippy::unwrap_used)]

mod cases;
mod corrections;
mod generated;

use rust_decimal::Decimal;
use serde_json::{Value, json};
use sluza_invoice::model;
use sluza_stripe::{AccountSettings, Conversion, Document, Facts, Hold, Need, Original, Scope};

/// 2026-11-02 10:00 UTC.
const NOW: i64 = 1_793_613_600;
const KSEF_NUMBER: &str = "5265877635-20261102-0100001AF629-AF";

fn tax_rate(name: &str) -> Value {
    let (percentage, country) = name.split_once('-').unwrap_or((name, "PL"));
    let percentage: f64 = percentage.trim_start_matches("zw").parse().unwrap();
    let display_name = if name.starts_with("zw") { "VAT zw." } else { "VAT" };
    json!({
        "id": name, "object": "tax_rate", "percentage": percentage, "country": country, "display_name": display_name,
    })
}

/// Converts, answering each need as Stripe and NBP would. A euro costs 4 zł and as many grosze as the day's number.
fn convert(object: &Value, original: Option<&Value>, settings: &str) -> Result<String, Hold> {
    convert_part(object, Scope::Whole, original, settings)
}

fn convert_part(object: &Value, scope: Scope<'_>, original: Option<&Value>, settings: &str) -> Result<String, Hold> {
    convert_after(object, scope, original, &[], settings)
}

/// `filed` is the original as KSeF holds it, and then its corrections.
fn convert_after(
    object: &Value,
    scope: Scope<'_>,
    original: Option<&Value>,
    filed: &[model::Document],
    settings: &str,
) -> Result<String, Hold> {
    let settings: AccountSettings = toml::from_str(settings).unwrap();
    let seller = toml::from_str("name = 'A & B'\naddress = 'ul. Polna 1, 00-001 Warszawa'").unwrap();
    let conversion =
        Conversion { nip: &"5265877635".parse().unwrap(), seller: &seller, settings: &settings, is_production: true };
    let original = original.map(|invoice| Document::read(invoice).unwrap()).map(|invoice| Original {
        ksef_number: (!conversion.is_before_ksef(&invoice)).then(|| KSEF_NUMBER.into()),
        invoice,
        filed: filed.first().cloned(),
        corrections: filed.iter().skip(1).cloned().collect(),
    });
    let (mut document, mut facts) = (Document::read(object).unwrap(), Facts::default());
    conversion.date_by_payment(&mut document, None);
    conversion.admit(&document)?;
    loop {
        match conversion.convert(&document, scope, original.as_ref(), &facts) {
            Err(Hold::Needs(Need::TaxRate(id))) => {
                facts.tax_rates.insert(id.clone(), serde_json::from_value(tax_rate(&id)).unwrap());
            }
            Err(Hold::Needs(Need::Product(id))) => {
                facts.products.insert(id.clone(), id.strip_prefix("prod_").map(str::to_owned));
            }
            Err(Hold::Needs(Need::ExchangeRate { before, .. })) => {
                facts.exchange_rates.insert(before, Decimal::new(400 + i64::from(before.day()), 2));
            }
            converted => return converted,
        }
    }
}

/// Each element that holds a value, in the document's order.
fn fields(xml: &str) -> Vec<(String, String)> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let leaves = document.descendants().filter(|node| node.is_element() && node.first_element_child().is_none());
    leaves.map(|leaf| (leaf.tag_name().name().to_owned(), leaf.text().unwrap_or_default().to_owned())).collect()
}

/// A line in the shape from before or since basil. `tax` is a rate, an amount, whether it is inclusive, and a reason.
fn line(is_basil: bool, amount: i64, tax: Option<(&str, i64, bool, Option<&str>)>) -> Value {
    let taxes = tax.map(|(rate, amount, inclusive, reason)| match is_basil {
        true => json!({
            "amount": amount, "tax_behavior": if inclusive { "inclusive" } else { "exclusive" },
            "tax_rate_details": { "tax_rate": rate }, "taxability_reason": reason.unwrap_or("not_available"),
        }),
        false => json!({ "amount": amount, "inclusive": inclusive, "tax_rate": rate, "taxability_reason": reason }),
    });
    let name = if is_basil { "taxes" } else { "tax_amounts" };
    json!({ "id": "il_1", "amount": amount, "quantity": 1, "description": "Plan", name: taxes.as_slice() })
}

/// `buyer` is a country, and then a tax id's type and value if there is one.
fn invoice(buyer: &str, lines: Vec<Value>, total: i64) -> Value {
    let words: Vec<&str> = buyer.splitn(3, ' ').collect();
    let ids: Vec<Value> = words.get(2).map(|value| json!({ "type": words[1], "value": value })).into_iter().collect();
    json!({
        "id": "in_1", "object": "invoice", "livemode": true, "number": "A-1", "currency": "pln", "created": NOW,
        "total": total, "lines": { "data": lines }, "customer_name": "Buyer", "customer_tax_ids": ids,
        "customer_address": { "line1": "Street 1", "city": "Town", "country": words[0] },
    })
}
