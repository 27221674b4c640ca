//! Objects generated from a seed, priced as Stripe prices them.

use std::path::PathBuf;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rust_decimal::Decimal;
use serde_json::{Value, json};
use sluza_invoice::issuing::Filed;
use sluza_invoice::{Checker, Form, Schemas};

use crate::corrections::{model, reversal};
use crate::{KSEF_NUMBER, NOW, convert, fields, invoice, line};

const SETTINGS: &str =
    "include_consumers = true\nallow_negative_totals = true\nexemption_basis = 'art. 43 <1>'\noss = true";
const BUYERS: [&str; 7] = [
    "PL pl_nip 7010002139",
    "PL eu_vat PL7010002139",
    "PL",
    "DE",
    "DE eu_vat DE123456789",
    "GR eu_vat EL123456789",
    "US us_ein 1",
];

fn text(rng: &mut StdRng) -> String {
    let pieces =
        ["Żółć", " ", "\n", "<b>", "&amp;", "]]>", "\u{0}", "\u{84}", "\u{fffe}", "😀", "\"'", &"x".repeat(300)];
    (0..rng.random_range(0..6)).fold("A".to_owned(), |text, _| text + pieces.choose(rng).unwrap())
}

fn generate(rng: &mut StdRng) -> Value {
    let (buyer, is_basil, mut total) = (*BUYERS.choose(rng).unwrap(), rng.random(), 0);
    let lines = (0..rng.random_range(1..8)).map(|_| {
        let (quantity, price): (i64, i64) = (rng.random_range(0..40), rng.random_range(-3..12_i64).pow(5));
        let amount = quantity.max(1) * price;
        let (discount, inclusive) = (amount.max(0) * rng.random_range(0..3) / 7, rng.random());
        let (rate, reason) = match buyer.starts_with("PL") {
            true => *[(23, None), (8, None), (5, Some("reduced_rated")), (0, None), (0, Some("product_exempt"))]
                .choose(rng)
                .unwrap(),
            false if buyer == "DE" => (19, None),
            false => *[(0, Some("reverse_charge")), (23, None)].choose(rng).unwrap(),
        };
        let vat = ((amount - discount) as f64 * f64::from(rate) / f64::from(if inclusive { 100 + rate } else { 100 }))
            .round() as i64;
        total += amount - discount + if inclusive { 0 } else { vat };
        let mut line = line(
            is_basil,
            amount,
            Some((&format!("{rate}-{}", if rate == 19 { "DE" } else { "PL" }), vat, inclusive, reason)),
        );
        let start = NOW - rng.random_range(0..3) * 2_000_000;
        (line["quantity"], line["description"]) = (json!(quantity), json!(text(rng)));
        line["discount_amounts"] = json!([{ "amount": discount }]);
        line["period"] = json!({ "start": start, "end": start + rng.random_range(0..2) * 2_600_000 });
        line
    });
    let mut object = invoice(buyer, lines.collect(), 0);
    (object["total"], object["currency"]) = (json!(total), json!(["pln", "eur", "jpy"].choose(rng)));
    (object["customer_name"], object["memo"]) = (json!(text(rng)), json!(text(rng)));
    (object["starting_balance"], object["ending_balance"]) = (json!(rng.random_range(-1..2) * 500), json!(0));
    object
}

fn check_generated(checker: &Checker) {
    for seed in 0..400 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (mut object, original) = (generate(rng), rng.random_bool(0.3));
        let original = original.then(|| object.clone());
        if original.is_some() {
            (object["object"], object["starting_balance"]) = (json!("credit_note"), Value::Null);
            if let Some(total) = object["total"].as_i64().filter(|total| *total > 0 && rng.random()) {
                (object["lines"]["data"], object["total"]) = (json!([]), json!(rng.random_range(1..=total)));
            }
        }
        let xml = convert(&object, original.as_ref(), SETTINGS).unwrap_or_else(|hold| panic!("seed {seed}: {hold:?}"));
        assert_eq!(checker.check(xml.clone(), jiff::civil::Date::MAX).err(), None, "seed {seed}: {xml}");

        let filed = Filed { ksef_number: KSEF_NUMBER.into(), document: model(&xml), corrections: Vec::new() };
        let reversed =
            if original.is_some() { reversal().of_correction(&filed.document) } else { reversal().of_invoice(&filed) };
        if let Ok(reversed) = reversed {
            assert_eq!(checker.check(reversed.clone(), jiff::civil::Date::MAX).err(), None, "seed {seed}: {reversed}");
            assert_eq!(model(&reversed).totals.gross, filed.document.totals.gross.map(|gross| -gross), "seed {seed}");
        }

        let fields = fields(&xml);
        let sum = |is_wanted: &dyn Fn(&str) -> bool| -> Decimal {
            fields.iter().filter(|(name, _)| is_wanted(name)).map(|(_, value)| value.parse::<Decimal>().unwrap()).sum()
        };
        let (net, vat) =
            (sum(&|name| name.starts_with("P_13_")), sum(&|name| name.starts_with("P_14_") && !name.ends_with('W')));
        let total = Decimal::new(object["total"].as_i64().unwrap(), if object["currency"] == "jpy" { 0 } else { 2 });
        let total = if original.is_some() { -total } else { total };
        assert_eq!(
            (sum(&|name| name == "P_15"), net + vat, sum(&|name| name == "P_11")),
            (total, total, net),
            "seed {seed}"
        );
        for line in fields.split(|(name, _)| name == "NrWierszaFa").skip(1) {
            let value = |wanted: &str| {
                line.iter().find(|(name, _)| name == wanted).map_or(Decimal::ZERO, |own| own.1.parse().unwrap())
            };
            assert_eq!((value("P_8B") * value("P_9A")).round_dp(2) - value("P_10"), value("P_11"), "seed {seed}");
        }
    }
}

#[test]
fn generated_invoices_add_up() {
    check_generated(&Checker { strict: true, ..Checker::default() });
}

#[test]
#[ignore = "needs the ministry's files in SLUZA_REFERENCE_DIR"]
fn generated_invoices_pass_the_ministrys_xsd() {
    let folder = PathBuf::from(std::env::var_os("SLUZA_REFERENCE_DIR").expect("SLUZA_REFERENCE_DIR is set"));
    let schemas = Schemas::load(&folder.join("ksef/schemas")).unwrap();
    assert!(schemas.covers(Form::Fa3));
    check_generated(&Checker { strict: true, checks_nips: true, schemas, ..Checker::default() });
}
