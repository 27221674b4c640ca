//! What happens to a subscription after its invoice: voids, payments, plan changes and refunds.

use std::path::PathBuf;

use http::StatusCode;
use serde_json::{Value, json};

use super::{SECRET, connect, deliver, deliver_signed, numbered, once, sample};
use crate::browser::Browser;
use crate::browsing::{click, log_in};
use crate::node::{Node, call, column, path_of};
use crate::office::{Ksef, OTHER_NIP, Office, wait_until};

fn set(office: &Office, settings: &str) {
    office.edit_settings("api_key_file", &format!("{settings}\napi_key_file"));
}

fn filed(ksef: &Ksef, row: &Value) -> String {
    String::from_utf8(ksef.sandbox.document(row["ksef_number"].as_str().unwrap()).unwrap().into()).unwrap()
}

#[track_caller]
fn assert_has(xml: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(xml.contains(part), "{part} in {xml}"));
}

fn derived(object: &Value, suffix: &str) -> Value {
    json!({ "id": format!("{}:{suffix}", object["id"].as_str().unwrap()) })
}

fn void(node: &Node, kind: &str, object: &Value) {
    let mut object = object.clone();
    object["status"] = json!("void");
    deliver(node, &format!("{kind}.voided"), &object);
}

fn alerts(node: &Node, key: &str, field: &str) -> Vec<String> {
    column(&node.get(key, "/v1/alerts").is(200)["alerts"], field)
}

#[test]
#[ignore = "needs Chromium"]
fn an_operator_takes_back_what_was_voided_with_one_action() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let outside = connect(&office);
    let (key, reader, node) = (office.key("ops"), office.key("reader --read-only"), office.serve());
    let (invoice, note, others) = (sample("invoice"), sample("credit-note"), [1, 2].map(numbered));
    deliver(&node, "credit_note.created", &note);
    [&invoice, &others[0], &others[1]].into_iter().for_each(|object| deliver(&node, "invoice.finalized", object));
    let [row, note_row, first, _] =
        [&invoice, &note, &others[0], &others[1]].map(|own| once(&node, &key, own, "accepted"));
    assert_eq!(node.post(&key, &path_of(&row, "/correct-void")).problem(409), "not_voided");

    void(&node, "credit_note", &note);
    others.iter().for_each(|object| void(&node, "invoice", object));
    wait_until("each void is an alert", || alerts(&node, &key, "kind") == ["filed_invoice_voided"; 3]);
    assert_eq!(node.post(&reader, &path_of(&note_row, "/correct-void")).problem(403), "read_only");
    let [asked, again] = [(); 2].map(|()| node.post(&key, &path_of(&note_row, "/correct-void")).is(200));
    assert_eq!((&asked["id"], &asked["number"]), (&again["id"], &json!("PRZ-0042-CN-01-ANUL")));
    let reversal = once(&node, &key, &derived(&note, "void"), "accepted");
    assert_has(&filed(&ksef, &reversal), &["<P_15>54.24<", row["ksef_number"].as_str().unwrap()]);

    assert_eq!(office.run("stripe correct N-2 --json").exits(0).results(), ["accepted"]);
    office.run("stripe correct PRZ-0042").exits(1).says("it was not voided");

    let browser = Browser::start(&office);
    log_in(&browser, &node, &key);
    browser.open(&format!("{}/invoices/{}", node.url, first["id"].as_str().unwrap()));
    browser.wait_for("only if the sale did not happen");
    browser.photograph("voided");
    click(&browser, "#correct-void");
    browser.wait_for("N-1-ANUL");
    let zero = once(&node, &key, &derived(&others[0], "void"), "accepted");
    assert_has(&filed(&ksef, &zero), &["<P_15>-271.22<", "<RodzajFaktury>KOR<"]);
    wait_until("Stripe has the correction's number", || {
        outside.lock().unwrap().written["/v1/invoices/in_1"].contains_key("metadata[ksef_void_number]")
    });
    std::fs::write(
        PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("reversal.pdf"),
        node.get(&key, &path_of(&zero, "/pdf")).body,
    )
    .unwrap();
    assert_eq!(ksef.counts(), (7, 0));
}

#[test]
fn a_subscription_is_paid_changed_refunded_and_revised() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let outside = connect(&office);
    set(&office, "file_on = 'paid'\non_void = 'correct'\non_proration = 'correct'");
    let (key, node) = (office.key("ops"), office.serve());
    let [mut first, mut change, wrong, mut revision] = [1, 2, 3, 4].map(numbered);
    (first["billing_reason"], first["collection_method"]) =
        (json!("subscription_create"), json!("charge_automatically"));
    deliver(&node, "invoice.finalized", &first);
    once(&node, &key, &first, "unpaid");
    (first["status"], first["status_transitions"]["paid_at"]) = (json!("paid"), json!(1_793_786_400));
    deliver(&node, "invoice.paid", &first);
    let paid = once(&node, &key, &first, "accepted");
    assert_has(&filed(&ksef, &paid), &["<P_1>2026-11-04<"]);

    let line = |amount: i64, vat: i64, credited: Value| {
        let taxes = json!([{ "amount": vat, "tax_rate_details": { "tax_rate": "txr_vat23" } }]);
        let details = json!({ "proration_details": { "credited_items": credited } });
        let pricing = json!({ "price_details": { "product": "prod_small" } });
        json!({ "amount": amount, "taxes": taxes, "pricing": pricing, "parent": { "subscription_item_details": details } })
    };
    change["lines"]["data"] =
        json!([line(-10_000, -2_300, json!({ "invoice": "in_1" })), line(4_000, 920, Value::Null)]);
    (change["total"], change["effective_at"]) = (json!(-7_380), json!(1_794_823_200));
    outside.lock().unwrap().answers.insert("/v1/products/prod_small".into(), json!({ "name": "Plan Mały" }));
    office.write("change.json", change.to_string());
    office.run("stripe convert change.json").exits(0).says("as the correction N-2-KOR");
    deliver(&node, "invoice.finalized", &change);
    assert_has(&filed(&ksef, &once(&node, &key, &change, "accepted")), &["<P_15>49.20<", "<P_7>Plan Mały<"]);
    let credit = filed(&ksef, &once(&node, &key, &derived(&change, "credit"), "accepted"));
    assert_has(
        &credit,
        &["<P_15>-123.00<", "<DataWystFaKorygowanej>2026-11-04<", paid["ksef_number"].as_str().unwrap()],
    );

    let charge = json!({ "id": "ch_1", "livemode": false, "currency": "pln", "amount_refunded": 5_000, "payment_intent": "pi_1" });
    outside.lock().unwrap().answers.insert("/v1/invoice_payments".into(), json!({ "data": [{ "invoice": "in_1" }] }));
    deliver(&node, "charge.refunded", &charge);

    deliver(&node, "invoice.finalized", &wrong);
    once(&node, &key, &wrong, "accepted");
    revision["from_invoice"] = json!({ "action": "revision", "invoice": "in_3" });
    deliver(&node, "invoice.finalized", &revision);
    once(&node, &key, &revision, "accepted");
    assert_eq!(once(&node, &key, &derived(&wrong, "void"), "accepted")["number"], "N-3-ANUL");
    void(&node, "invoice", &wrong);

    wait_until("the refund is reported", || {
        alerts(&node, &key, "summary") == ["50.00 PLN of invoice in_1 was refunded in Stripe without a credit note"]
    });
    assert_eq!(ksef.counts(), (6, 0));
}

#[test]
fn nothing_is_taken_back_from_an_invoice_whose_stored_bytes_have_changed() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let _outside = connect(&office);
    set(&office, "on_void = 'correct'");
    let (key, node, invoice) = (office.key("ops"), office.serve(), numbered(1));
    deliver(&node, "invoice.finalized", &invoice);
    once(&node, &key, &invoice, "accepted");
    crate::verification::change_document(&office, "N-1");
    void(&node, "invoice", &invoice);
    assert_eq!(once(&node, &key, &derived(&invoice, "void"), "stored_bytes_changed")["state"], "blocked");
    assert_eq!(ksef.counts(), (1, 0));
}

#[test]
fn an_invoice_from_before_ksef_is_corrected_but_never_filed() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let outside = connect(&office);
    set(&office, "ksef_since = 2026-11-03");
    outside.lock().unwrap().answers.extend([
        ("/v1/invoices".to_owned(), json!({ "data": [sample("invoice")], "has_more": false })),
        ("/v1/invoices/in_1SampleBasil0001".to_owned(), sample("invoice")),
        ("/v1/credit_notes".to_owned(), json!({ "data": [sample("credit-note")], "has_more": false })),
    ]);
    let rows = office.run("stripe backfill --since 2026-01-01 --json").exits(0).says("ksef_since = 2026-11-03").rows();
    assert_has(&filed(&ksef, &rows[0]), &["<NrFaKorygowanej>PRZ-0042</NrFaKorygowanej><NrKSeFN>1<"]);
    assert_eq!((rows.len(), ksef.counts()), (1, (1, 0)));
}

#[test]
fn the_buyer_gets_a_link_and_a_refusal_by_stripe_stops_with_its_message() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let outside = connect(&office);
    office.add_settings("[server]\npublic_url = 'https://ksef.example.com/'");
    let (key, node) = (office.key("ops"), office.serve());
    let [mut foreign, refused, mut unreadable, mut weekly] = [1, 2, 3, 4].map(numbered);
    (foreign["id"], foreign["footer"]) = (json!("in_editable"), json!("Dziękujemy\nKSeF: 5265877635-OLD\nhttps://old"));
    foreign["customer_tax_ids"] = json!([{ "type": "eu_vat", "value": "DE123456789" }]);
    (unreadable["default_tax_rates"], weekly["currency"]) = (json!([]), json!("aed"));
    let forbidden = ["POST /v1/invoices/in_2", "GET /v1/tax_rates/txr_vat23"];
    outside.lock().unwrap().refusals.extend(forbidden.map(|call| (call.to_owned(), StatusCode::FORBIDDEN)));
    let table = json!({ "rates": [{ "effectiveDate": "2026-10-21", "mid": 1.1 }, { "effectiveDate": "2026-10-28", "mid": 1.02 }] });
    outside.lock().unwrap().answers.insert("/api/exchangerates/rates/b/aed/".into(), table);
    [&foreign, &refused, &unreadable, &weekly]
        .into_iter()
        .for_each(|object| deliver(&node, "invoice.finalized", object));

    assert_has(&filed(&ksef, &once(&node, &key, &weekly, "accepted")), &["<KursWaluty>1.02<"]);
    let blocked = once(&node, &key, &unreadable, "stripe_refused");
    assert!(blocked["state"] == "blocked" && blocked["reason"].as_str().unwrap().contains("403: The provided key"));
    let number = once(&node, &key, &foreign, "accepted")["ksef_number"].take();
    let written = |path: &str, name: &str| outside.lock().unwrap().written.get(path)?.get(name).cloned();
    wait_until("the footer is written", || written("/v1/invoices/in_editable", "footer").is_some());
    let link = written("/v1/invoices/in_editable", "metadata[ksef_pdf_url]").unwrap();
    let footer = format!("Dziękujemy\nKSeF: {}\n{link}", number.as_str().unwrap());
    assert_eq!((written("/v1/invoices/in_editable", "footer"), link.ends_with("?language=both")), (Some(footer), true));
    let pdf = call("GET", &link.replace("https://ksef.example.com", &node.url), &[], "").unwrap();
    assert!(pdf.status == 200 && pdf.body.starts_with(b"%PDF"));

    wait_until("the refusal is an alert", || {
        alerts(&node, &key, "summary")
            .iter()
            .any(|summary| summary.contains("1 invoice. It answered 403: The provided key"))
    });
    outside.lock().unwrap().refusals.clear();
    let nothing = json!({ "data": [], "has_more": false });
    outside
        .lock()
        .unwrap()
        .answers
        .extend(["/v1/invoices", "/v1/credit_notes"].map(|path| (path.to_owned(), nothing.clone())));
    office.run("stripe backfill --since 2026-12-01").exits(0);
    wait_until("it is written back", || written("/v1/invoices/in_2", "metadata[ksef_number]").is_some());
}

#[test]
fn an_account_whose_stripe_hangs_holds_up_no_other() {
    let ksef = Ksef::start(&[]);
    let office = Office::empty();
    let stripe = crate::receiver::stand_in(axum::Router::new().fallback(async || std::future::pending::<()>().await));
    let account = |nip: &str, key: &str| {
        format!(
            "[[contexts]]\nnip = '{nip}'\ntoken_file = 'secret'\n[contexts.seller]\nname = 'A'\naddress = 'B'\n\
             [contexts.stripe]\nwebhook_secret_file = 'secret'\n{key}\n"
        )
    };
    office.write("secret", SECRET);
    let accounts = account(crate::office::NIP, "api_key_file = 'secret'") + &account(OTHER_NIP, "");
    let addresses = format!("[stripe]\nbase_url = '{stripe}'\nnbp_url = '{stripe}'");
    office
        .write("sluza.toml", format!("[ksef]\nenvironment = 'test'\nbase_url = '{}'\n{accounts}{addresses}", ksef.url));
    let (key, node) = (office.key("ops"), office.serve());
    for mut slow in [1, 2, 3].map(numbered) {
        slow["default_tax_rates"] = json!([]);
        deliver(&node, "invoice.finalized", &slow);
    }
    assert_eq!(deliver_signed(&node, OTHER_NIP, "invoice.finalized", &numbered(4), SECRET, 0), 204);
    once(&node, &key, &numbered(4), "accepted");
    let slow = node.get(&key, "/v1/invoices?state=waiting").is(200)["invoices"].take();
    assert!(slow.as_array().unwrap().len() == 3 && slow[2]["reason_code"].is_null(), "{slow}");
}

#[test]
#[ignore = "needs the cases in SLUZA_REFERENCE_DIR"]
fn reference_cases_convert() {
    let folder = PathBuf::from(std::env::var_os("SLUZA_REFERENCE_DIR").unwrap()).join("cases");
    let case = |name: &str| -> Value {
        serde_json::from_slice(&std::fs::read(folder.join(format!("stripe-{name}.json"))).unwrap()).unwrap()
    };
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let outside = connect(&office);
    set(&office, "skip_zero_totals = true");
    outside.lock().unwrap().answers.insert("/v1/tax_rates/txr_23".into(), json!({ "percentage": 23 }));
    office.write("zero.json", case("zero-total").to_string());
    office.run("stripe convert zero.json").exits(0).says("skipped as zero_total");
    let (key, node) = (office.key("ops"), office.serve());
    let (invoice, refund) = (case("line-without-description"), case("refund-without-lines"));
    deliver(&node, "credit_note.created", &refund);
    deliver(&node, "invoice.finalized", &invoice);
    assert_has(&filed(&ksef, &once(&node, &key, &invoice, "accepted")), &["<P_7>Usługa<"]);
    assert_has(&filed(&ksef, &once(&node, &key, &refund, "accepted")), &["<P_13_1>-100.00</P_13_1><P_14_1>-23.00<"]);
}
