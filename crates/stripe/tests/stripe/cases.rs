//! The mapping in docs/stripe.md, a line for each case, in both of Stripe's shapes.

use serde_json::{Value, json};
use sluza_domain::StripeMessage;
use sluza_stripe::Hold;

use crate::{KSEF_NUMBER, NOW, convert, fields, invoice, line};

pub(crate) const PL: &str = "PL pl_nip 701-000-21-39";
const DE: &str = "DE eu_vat DE 123456789";
const US: &str = "US us_ein 12-3456789";
pub(crate) const DAY: i64 = 86_400;

/// `expected` is a reason code, or elements with their values, separated by semicolons. `!` marks an absent one.
#[track_caller]
pub(crate) fn check(converted: Result<String, Hold>, expected: &str) {
    match converted {
        Ok(xml) => {
            let found: Vec<String> = fields(&xml).into_iter().map(|(name, value)| format!("{name}={value}")).collect();
            let holds = |field: &str| match field.strip_prefix('!') {
                Some(name) => !xml.contains(&format!("<{name}>")),
                None => found.iter().any(|own| own == field),
            };
            assert!(expected.split("; ").all(holds), "{expected} in {found:?}");
        }
        Err(Hold::Blocked(reason) | Hold::Skipped(reason)) => assert_eq!(reason.code.name(), expected, "{reason:?}"),
        Err(need) => panic!("{need:?}"),
    }
}

pub(crate) fn with(mut object: Value, changes: Value) -> Value {
    changes.as_object().unwrap().iter().for_each(|(name, value)| object[name] = value.clone());
    object
}

#[test]
fn the_reason_and_the_buyer_decide_the_rate() {
    let (consumers, basis) = ("include_consumers = true", "exemption_basis = 'art. 43'");
    let oss = "include_consumers = true\noss = true";
    let because = |rate: &'static str, reason: &'static str| Some((rate, 0, false, Some(reason)));
    for (buyer, tax, settings, expected) in [
        (PL, Some(("23", 2300, false, None)), "", "NIP=7010002139; P_13_1=100.00; P_14_1=23.00; P_15=123.00; P_18=2"),
        (PL, Some(("8", 800, false, Some("reduced_rated"))), "", "P_13_2=100.00; P_14_2=8.00; P_12=8"),
        (PL, Some(("5", 476, true, None)), "", "P_13_3=95.24; P_14_3=4.76; P_15=100.00"),
        (PL, Some(("0", 0, false, None)), "", "P_13_6_1=100.00; P_12=0 KR"),
        (PL, Some(("zw0", 0, false, None)), "", "tax_undecided"),
        (PL, Some(("zw0", 0, false, None)), "exemption_basis = 'a'\ntax_rates.zw0 = 'zw'", "P_13_7=100.00"),
        (PL, because("23", "product_exempt"), basis, "P_13_7=100.00; P_12=zw; P_19=1; P_19A=art. 43"),
        (PL, because("23", "product_exempt"), "", "no_exemption_basis"),
        (PL, because("23", "reverse_charge"), "", "P_13_10=100.00; P_12=oo; P_18=1"),
        (PL, because("23", "not_collecting"), "", "tax_undecided"),
        (PL, None, "", "tax_undecided"),
        (PL, None, "exemption_basis = 'art. 113'\nuntaxed_domestic = 'zw'", "P_12=zw"),
        (PL, Some(("23", 1150, false, Some("proportionally_rated"))), "", "unsupported_tax"),
        ("PL eu_vat PL7010002139", Some(("23", 2300, false, None)), "", "NIP=7010002139"),
        ("PL pl_nip 123", None, "", "invalid_buyer"),
        (DE, because("19-DE", "reverse_charge"), "", "KodUE=DE; NrVatUE=123456789; P_13_9=100.00; P_12=np II; P_18=1"),
        (DE, because("23", "reverse_charge"), "untaxed_eu = '0 WDT'", "P_13_6_2=100.00; P_18=2; PrefiksPodatnika=PL"),
        (DE, because("0-DE", "product_exempt"), "", "tax_undecided"),
        (DE, Some(("19-DE", 1900, false, None)), "", "unsupported_tax"),
        ("IE eu_vat IE1234567X", Some(("23-IE", 2300, false, None)), "", "unsupported_tax"),
        ("GR eu_vat GR123456789", None, "", "KodUE=EL; KodKraju=GR; P_12=np II"),
        ("GB eu_vat XI123456789", None, "", "KodUE=XI; P_12=np I"),
        ("DE de_stn 1234567890", None, "", "tax_undecided"),
        (US, because("0-US", "not_collecting"), "", "NrID=12-3456789; P_13_8=100.00; P_12=np I; P_18=2"),
        ("GB gb_vat GB123456789", because("20-GB", "reverse_charge"), "", "P_12=np I; P_18=1; NrID=123456789"),
        ("US gb_vat gb 123456789", None, "", "KodKraju=GB; NrID=123456789"),
        ("CH ch_vat CHE-123.456.789 MWST", None, "", "KodKraju=CH; NrID=CHE-123.456.789 MWST"),
        ("DE", Some(("19-DE", 1900, false, None)), consumers, "unsupported_tax"),
        ("DE", Some(("19-DE", 1900, false, None)), oss, "P_13_5=100.00; P_14_5=19.00; P_12_XII=19; !P_12; !P_13_1"),
        ("FI", Some(("25.5-FI", 2032, true, None)), oss, "P_13_5=79.68; P_14_5=20.32; P_12_XII=25.5; P_15=100.00"),
        ("IE", Some(("23-IE", 2300, false, None)), oss, "P_13_5=100.00; P_12_XII=23; !P_13_1"),
        (DE, Some(("19-DE", 1900, false, None)), oss, "unsupported_tax"),
        ("GB", Some(("20-GB", 2000, false, None)), oss, "unsupported_tax"),
        ("PL", Some(("23", 2300, false, None)), "", "consumer"),
        ("PL", Some(("23", 2300, false, None)), consumers, "BrakID=1; P_15=123.00"),
        ("DE", None, consumers, "tax_undecided"),
    ] {
        for is_basil in [false, true] {
            let total = 10_000 + tax.map_or(0, |(_, amount, inclusive, _)| if inclusive { 0 } else { amount });
            check(convert(&invoice(buyer, vec![line(is_basil, 10_000, tax)], total), None, settings), expected);
        }
    }
}

#[test]
fn a_tax_id_whose_type_names_no_country_gets_the_country_of_the_address() {
    for kind in ["unknown", "eu_oss_vat", "e\u{7f}_vat", "12_vat"] {
        let object = invoice(&format!("US {kind} 123456789"), vec![line(true, 10_000, None)], 10_000);
        let found = fields(&convert(&object, None, "").unwrap());
        let countries = found.iter().filter(|(name, _)| name == "KodKraju").map(|(_, code)| code);
        assert_eq!(Vec::from_iter(countries), ["PL", "US", "US"], "{kind:?}");
    }
}

#[test]
fn amounts_dates_and_currencies() {
    for is_basil in [false, true] {
        let taxed = |amount: i64, vat: i64| line(is_basil, amount, Some(("23", vat, false, None)));
        let plain = || invoice(PL, vec![taxed(10_000, 2_300)], 12_300);
        let during = |from: i64, to: i64| {
            let line =
                with(taxed(10_000, 2_300), json!({ "period": { "start": NOW + from * DAY, "end": NOW + to * DAY } }));
            with(invoice(PL, vec![line], 12_300), json!({ "currency": "eur" }))
        };
        let discounted = json!({
            "quantity": 3, "discount_amounts": [{ "amount": 1_230 }],
            "pretax_credit_amounts": [
                { "amount": 1_230, "type": "discount" }, { "amount": 1_230, "type": "credit_balance_transaction" },
            ],
        });
        let inclusive = with(line(is_basil, 12_300, Some(("23", 1_840, true, None))), discounted);
        let backed_out = invoice(DE, vec![line(is_basil, 12_300, Some(("23", 0, true, None)))], 10_000);
        let taxes = json!([{ "amount": 230, "rate": crate::tax_rate("23") }]);
        let shipping = json!({ "amount_total": 1_230, "amount_tax": 230, "taxes": taxes });
        for (object, expected) in [
            (invoice(PL, vec![inclusive], 9_840), "P_8B=3; P_9A=33.33333333; P_10=20.00; P_11=80.00; P_15=98.40"),
            (
                invoice(PL, vec![taxed(-4_000, -920), taxed(10_000, 2_300)], 7_380),
                "P_11=-40.00; P_13_1=60.00; P_14_1=13.80",
            ),
            (invoice(PL, vec![taxed(-4_000, -920)], -4_920), "negative_total"),
            (invoice(PL, vec![taxed(2, 0), line(is_basil, 0, None)], 2), "P_13_1=0.02; P_14_1=0.00; P_11=0.00"),
            (invoice(PL, vec![taxed(10_000, 2_300)], 12_301), "totals_differ"),
            (with(backed_out, json!({ "customer_tax_exempt": "reverse" })), "P_13_9=100.00; P_15=100.00"),
            (
                with(plain(), json!({ "total": 13_530, "shipping_cost": shipping })),
                "P_7=Wysyłka; P_13_1=110.00; P_14_1=25.30",
            ),
            (
                with(plain(), json!({ "starting_balance": -20_000, "ending_balance": -7_700 })),
                "P_15=123.00; SumaOdliczen=123.00; DoZaplaty=0.00",
            ),
            (
                with(plain(), json!({ "starting_balance": 500, "ending_balance": 0 })),
                "SumaObciazen=5.00; DoZaplaty=128.00",
            ),
            (with(plain(), json!({ "effective_at": NOW + 13 * 3600 })), "P_1=2026-11-03"),
            (with(plain(), json!({ "currency": "jpy" })), "KodWaluty=JPY; P_15=12300.00; P_14_1W=9246.00"),
            (with(plain(), json!({ "currency": "huf" })), "P_15=123.00"),
            (with(plain(), json!({ "currency": "kwd" })), "unsupported_currency"),
            (during(0, 30), "P_6_Od=2026-11-02; P_6_Do=2026-12-02; KursWaluty=4.02; P_14_1W=92.46"),
            (during(-9, -5), "P_6_Do=2026-10-28; KursWaluty=4.28; P_14_1W=98.44"),
            (during(-8, -8), "!P_6; !P_6_Do; !P_6A; KursWaluty=4.02"),
            (with(plain(), json!({ "due_date": 0 })), "!Termin"),
            (with(plain(), json!({ "customer_name": "<A>\u{84}&\n\"B\"" })), "Nazwa=<A> & \"B\"; Nazwa=A & B"),
            (with(plain(), json!({ "livemode": false })), "test_mode"),
            (with(plain(), json!({ "number": null })), "not_finalized"),
        ] {
            check(convert(&object, None, ""), expected);
        }

        let note = json!({
            "id": "cn_1", "object": "credit_note", "livemode": true, "number": "A-1-CN", "currency": "eur",
            "invoice": "in_1",
            "created": NOW + 9 * DAY, "total": 1_230, "memo": "Rabat", "lines": { "data": [taxed(1_000, 230)] },
        });
        let expected =
            "RodzajFaktury=KOR; P_1=2026-11-11; P_13_1=-10.00; P_14_1W=-9.84; P_15=-12.30; NrFaKorygowanej=A-1";
        check(convert(&note, Some(&during(-9, -5)), ""), &format!("{expected}; NrKSeFFaKorygowanej={KSEF_NUMBER}"));
    }
}

#[test]
fn a_time_in_milliseconds_is_refused_rather_than_misread() {
    for pointer in
        ["/created", "/due_date", "/effective_at", "/status_transitions/finalized_at", "/lines/data/0/period/end"]
    {
        let mut object: serde_json::Value =
            serde_json::from_str(include_str!("../../../../samples/stripe/invoice.json")).unwrap();
        let (parent, field) = pointer.rsplit_once('/').unwrap();
        object.pointer_mut(parent).unwrap()[field] = 1_793_613_600_000_i64.into();
        assert!(
            sluza_stripe::Document::read(&object).err() == Some(StripeMessage::BadTime { time: 1_793_613_600_000 })
        );
    }
}

#[test]
fn a_line_without_a_description_takes_its_products_name() {
    for (names, expected) in [
        (json!({}), "P_7=Usługa"),
        (json!({ "price": { "product": { "id": "prod_A", "name": "Expanded" } } }), "P_7=Expanded"),
        (json!({ "price": { "product": "prod_Old" } }), "P_7=Old"),
        (json!({ "price": null, "pricing": { "price_details": { "product": "prod_Basil" } } }), "P_7=Basil"),
        (json!({ "plan": { "product": "unreadable" } }), "P_7=Usługa"),
    ] {
        let line = with(line(true, 10_000, Some(("23", 2_300, false, None))), json!({ "description": " " }));
        check(convert(&invoice(PL, vec![with(line, names)], 12_300), None, ""), expected);
    }
}

#[test]
fn settings_decide_which_invoices_are_filed_and_when() {
    let taxed = |amount: i64, rate: &'static str, vat: i64| line(true, amount, Some((rate, vat, false, None)));
    let plain = || invoice(PL, vec![taxed(10_000, "23", 2_300)], 12_300);
    let first = json!({ "billing_reason": "subscription_create", "collection_method": "charge_automatically" });
    let checkout = |changes: Value| with(with(plain(), first.clone()), changes);
    let paid = || json!({ "status": "paid", "status_transitions": { "finalized_at": NOW, "paid_at": NOW + DAY } });
    let (on_payment, no_zeros) = ("file_on = 'paid'", "skip_zero_totals = true");
    for (object, settings, expected) in [
        (checkout(json!({})), "", "P_1=2026-11-02"),
        (checkout(paid()), "", "P_1=2026-11-02"),
        (checkout(json!({})), on_payment, "unpaid"),
        (checkout(paid()), on_payment, "P_1=2026-11-03"),
        (checkout(json!({ "billing_reason": "subscription_cycle" })), on_payment, "P_1=2026-11-02"),
        (checkout(json!({ "collection_method": "send_invoice" })), on_payment, "P_1=2026-11-02"),
        (with(plain(), paid()), on_payment, "P_1=2026-11-02"),
        (plain(), "ksef_since = 2026-11-02", "P_1=2026-11-02"),
        (plain(), "ksef_since = 2026-11-03", "before_ksef"),
        (plain(), "ksef_since = '2026-11-03'", "before_ksef"),
        (invoice(PL, vec![taxed(0, "23", 0)], 0), "", "P_15=0.00"),
        (invoice(PL, vec![taxed(0, "23", 0)], 0), no_zeros, "zero_total"),
        (invoice(PL, vec![taxed(10_800, "23", 2_484), taxed(-12_300, "8", -984)], 0), no_zeros, "P_14_1=24.84"),
    ] {
        check(convert(&object, None, settings), expected);
    }
}
