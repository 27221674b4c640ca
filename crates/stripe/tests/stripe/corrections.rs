//! Credit notes that name no line, credits for unused time, and reversals.

use serde_json::{Value, json};
use sluza_invoice::issuing::Filed;
use sluza_invoice::model::Document;
use sluza_invoice::{Checker, Content, with_root};
use sluza_stripe::{Reversal, Scope};

use crate::cases::{DAY, PL, check, with};
use crate::{KSEF_NUMBER, NOW, convert, convert_part, invoice, line};

fn taxed(amount: i64, rate: &str, vat: i64) -> Value {
    line(true, amount, Some((rate, vat, false, None)))
}

/// 100.00 at 23% and 50.00 at 8%.
fn mixed(currency: &str) -> Value {
    let lines = vec![taxed(10_000, "23", 2_300), with(taxed(5_000, "8", 400), json!({ "id": "il_2" }))];
    with(invoice(PL, lines, 17_700), json!({ "currency": currency }))
}

fn note(currency: &str, lines: Vec<Value>, total: i64) -> Value {
    json!({
        "id": "cn_1", "object": "credit_note", "livemode": true, "number": "A-1-CN", "currency": currency,
        "invoice": "in_1", "created": NOW + 9 * DAY, "total": total, "lines": { "data": lines },
    })
}

pub(crate) fn model(xml: &str) -> Document {
    match with_root(xml.as_bytes(), Content::read) {
        Ok(Ok((Content::Fa3(document), _))) => *document,
        _ => panic!("{xml}"),
    }
}

pub(crate) fn reversal() -> Reversal<'static> {
    Reversal { number: "A-1-ANUL", now: jiff::Timestamp::from_second(NOW + 20 * DAY).unwrap() }
}

#[test]
fn an_amount_that_names_no_line_has_the_invoices_rates_in_proportion() {
    let custom = |amount: i64| with(line(true, amount, None), json!({ "type": "custom_line_item" }));
    let exempt = "untaxed_domestic = 'zw'\nexemption_basis = 'art. 43'";
    for (note, settings, expected) in [
        (note("pln", vec![], 17_700), "", "P_13_1=-100.00; P_14_1=-23.00; P_13_2=-50.00; P_14_2=-4.00; P_15=-177.00"),
        (note("pln", vec![], 1_770), "", "P_13_1=-10.00; P_14_1=-2.30; P_13_2=-5.00; P_14_2=-0.40; P_15=-17.70"),
        (note("pln", vec![], 1), "", "P_13_1=-0.01; !P_13_2; P_15=-0.01"),
        (note("pln", vec![custom(1_770)], 1_770), exempt, "P_7=Plan; P_14_1=-2.30; P_14_2=-0.40; !P_13_7; !P_19A"),
        (note("pln", vec![custom(1_770), taxed(1_000, "23", 230)], 3_000), "", "P_13_1=-20.00; P_13_2=-5.00"),
        (note("eur", vec![], 17_700), "", "P_14_1W=-92.46; P_14_2W=-16.08; KursWaluty=4.02"),
    ] {
        check(convert(&note, Some(&mixed(note["currency"].as_str().unwrap())), settings), expected);
    }
    check(convert(&note("pln", vec![], 100), Some(&invoice(PL, vec![taxed(0, "23", 0)], 0)), ""), "totals_differ");
}

#[test]
fn it_is_divided_by_what_earlier_corrections_have_left() {
    let original = mixed("pln");
    let first = note("pln", vec![taxed(5_000, "8", 400)], 5_400);
    let filed = [convert(&original, None, ""), convert(&first, Some(&original), "")].map(|xml| model(&xml.unwrap()));
    let rest = crate::convert_after(&note("pln", vec![], 12_300), Scope::Whole, Some(&original), &filed, "");
    check(rest, "P_13_1=-100.00; P_14_1=-23.00; !P_13_2");
}

#[test]
fn only_what_is_paid_back_accounts_for_a_refund() {
    for (fields, expected) in [
        (json!({ "type": "post_payment" }), 500),
        (json!({ "type": "pre_payment" }), 0),
        (json!({ "type": "mixed", "post_payment_amount": 200 }), 200),
        (json!({ "customer_balance_transaction": "cbtxn_1" }), 0),
        (
            json!({ "customer_balance_transaction": "cbtxn_1", "refunds": [{ "amount_refunded": 70 }], "out_of_band_amount": 5 }),
            75,
        ),
    ] {
        assert_eq!(
            sluza_stripe::Document::read(&with(note("pln", vec![], 500), fields)).unwrap().paid_back(),
            expected
        );
    }
}

#[test]
fn a_correction_of_an_invoice_from_before_ksef_says_so() {
    let converted = convert(&note("pln", vec![], 17_700), Some(&mixed("pln")), "ksef_since = 2026-11-05");
    check(converted, "NrKSeFN=1; NrFaKorygowanej=A-1; DataWystFaKorygowanej=2026-11-02; !NrKSeF");
}

#[test]
fn a_credit_for_unused_time_corrects_the_invoice_that_charged_for_it() {
    let details =
        json!({ "proration_details": { "credited_items": { "invoice": "in_1", "invoice_line_items": ["il_1"] } } });
    for place in [details.clone(), json!({ "parent": { "subscription_item_details": details } })] {
        let credit = with(taxed(-6_000, "23", -1_380), place);
        let change = |lines: Vec<Value>, total: i64| {
            let own = json!({ "id": "in_2", "number": "A-2", "currency": "eur", "created": NOW + 12 * DAY });
            let balance = json!({ "starting_balance": 0, "ending_balance": total.min(0) });
            with(with(invoice(PL, lines, total), own), balance)
        };
        let downgrade = change(vec![credit.clone(), taxed(2_000, "23", 460)], -4_920);
        check(convert(&downgrade, None, ""), "negative_total");
        check(
            convert_part(&downgrade, Scope::WithoutCredits, None, ""),
            "RodzajFaktury=VAT; P_15=24.60; KursWaluty=4.14; SumaOdliczen=73.80; SumaObciazen=49.20; DoZaplaty=0.00",
        );
        check(
            convert_part(&downgrade, Scope::Credits { of_invoice: "in_1", number: "A-2-KOR" }, Some(&mixed("eur")), ""),
            "RodzajFaktury=KOR; P_2=A-2-KOR; P_1=2026-11-14; NrFaKorygowanej=A-1; P_15=-73.80; KursWaluty=4.02; \
             !DoZaplaty",
        );
        check(convert_part(&change(vec![credit.clone()], -7_380), Scope::WithoutCredits, None, ""), "only_credits");
        check(convert(&change(vec![credit, taxed(9_000, "23", 2_070)], 3_690), None, ""), "P_11=-60.00; P_15=36.90");
    }
}

#[test]
fn a_reversal_takes_back_what_was_filed_to_the_grosz() {
    let original = mixed("eur");
    let correction = |total: i64| model(&convert(&note("eur", vec![], total), Some(&original), "").unwrap());
    let zero = |corrections: Vec<Document>| {
        let document = model(&convert(&original, None, "").unwrap());
        reversal().of_invoice(&Filed { ksef_number: KSEF_NUMBER.into(), document, corrections })
    };
    let named = format!("RodzajFaktury=KOR; P_2=A-1-ANUL; P_1=2026-11-22; NrKSeFFaKorygowanej={KSEF_NUMBER}");
    check(zero(vec![]), &format!("{named}; P_15=-177.00; P_14_1W=-92.46; P_11=-100.00; P_11=-50.00"));
    check(zero(vec![correction(1_770)]), "P_15=-159.30; P_13_1=-90.00; P_14_1=-20.70; P_14_1W=-83.21; P_11=10.00");
    check(zero(vec![correction(17_700)]), "nothing_left");
    let mut shared = correction(1_770);
    shared.corrects.push(shared.corrects[0].clone());
    check(zero(vec![shared]), "totals_differ");
    check(reversal().of_correction(&correction(1_770)), &format!("{named}; P_15=17.70; P_14_1W=9.25"));

    // A correction in JSON shows each line before and after, and another may give only its sums.
    let mut by_hand = correction(1_770);
    let (before, mut after) = (model(&convert(&original, None, "").unwrap()).lines, by_hand.lines.clone());
    after.iter_mut().zip(&before).for_each(|(line, old)| {
        line.net_value = Some(old.net_value.unwrap() + line.net_value.unwrap());
        line.net_price = line.net_value;
    });
    by_hand.lines = before
        .into_iter()
        .map(|old| sluza_invoice::model::Line { before_correction: true, ..old })
        .chain(after)
        .collect();
    let xml = zero(vec![by_hand, Document { lines: Vec::new(), ..correction(1_770) }]).unwrap();
    let lines: rust_decimal::Decimal = model(&xml).lines.iter().filter_map(|line| line.net_value).sum();
    assert_eq!(lines.to_string(), "-120.00");
    assert!(Checker { strict: true, ..Checker::default() }.check(xml.clone(), jiff::civil::Date::MAX).is_ok());
    check(Ok(xml), "P_13_1=-80.00; P_13_2=-40.00; P_15=-141.60; !StanPrzed");
}
