//! From Stripe's webhook to an accepted invoice and its write-back, with stand-ins for Stripe and NBP.

mod lifecycle;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use aws_lc_rs::hmac;
use axum::Router;
use http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};

use crate::node::{Node, call, column, path_of};
use crate::office::{Ksef, NIP, Office, wait_until};
use crate::receiver::stand_in;

const SECRET: &str = "whsec_sample";

/// Stripe and NBP in one.
#[derive(Default)]
pub(crate) struct Outside {
    /// What each path answers.
    pub(crate) answers: BTreeMap<String, Value>,
    /// The status with which each "METHOD path" is refused.
    refusals: BTreeMap<String, StatusCode>,
    /// The metadata and the footer of each path.
    pub(crate) written: BTreeMap<String, BTreeMap<String, String>>,
    calls: usize,
}

pub(crate) fn sample(name: &str) -> Value {
    serde_json::from_slice(
        &std::fs::read(format!("{}/samples/stripe/{name}.json", env!("CARGO_MANIFEST_DIR"))).unwrap(),
    )
    .unwrap()
}

pub(crate) fn numbered(serial: u32) -> Value {
    let mut invoice = sample("invoice");
    (invoice["id"], invoice["number"]) = (json!(format!("in_{serial}")), json!(format!("N-{serial}")));
    invoice
}

/// Stripe answers every third call with 429.
pub(crate) fn connect(office: &Office) -> Arc<Mutex<Outside>> {
    let outside = Arc::new(Mutex::new(Outside::default()));
    let shared = outside.clone();
    let url =
        stand_in(Router::new().fallback(async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            let (mut outside, path) = (shared.lock().unwrap(), uri.path().to_owned());
            if path.starts_with("/v1/") {
                assert_eq!(headers["authorization"], "Bearer rk_test_sample");
                outside.calls += 1;
                if outside.calls % 3 == 1 {
                    return (StatusCode::TOO_MANY_REQUESTS, String::new());
                }
            }
            let refuse = |status: StatusCode, why: &str| (status, json!({ "error": { "message": why } }).to_string());
            if let Some(status) = outside.refusals.get(&format!("{method} {path}")) {
                return refuse(*status, "The provided key does not have the required permissions.");
            }
            if body.starts_with("footer=") && !path.ends_with("_editable") {
                return refuse(StatusCode::BAD_REQUEST, "Finalized invoices can't be updated in this way");
            }
            if method == Method::POST {
                outside
                    .written
                    .entry(path)
                    .or_default()
                    .extend(url::form_urlencoded::parse(body.as_bytes()).into_owned());
                return (StatusCode::OK, "{}".into());
            }
            let page = uri.query().and_then(|query| query.split_once("starting_after=")).map_or("", |(_, id)| id);
            let found = outside.answers.iter().rfind(|(start, _)| format!("{path}{page}").starts_with(*start));
            found.map_or((StatusCode::NOT_FOUND, "Brak danych".into()), |(_, answer)| {
                (StatusCode::OK, answer.to_string())
            })
        }));
    office.write("webhook-secret", format!("whsec_old\n{SECRET}\n"));
    office.write("api-key", "rk_test_sample\r\n");
    office.add_settings(&format!(
        "[contexts.seller]\nname = 'Przykład'\naddress = 'ul. Polna 1'\n\
         [contexts.stripe]\nwebhook_secret_file = 'webhook-secret'\napi_key_file = 'api-key'\n\
         [stripe]\nbase_url = '{url}'\nnbp_url = '{url}'"
    ));
    outside
}

fn deliver_signed(node: &Node, context: &str, kind: &str, object: &Value, secret: &str, age: i64) -> u16 {
    let (body, time) =
        (json!({ "type": kind, "data": { "object": object } }).to_string(), jiff::Timestamp::now().as_second() - age);
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), format!("{time}.{body}").as_bytes());
    let header =
        format!("t={time},v1=00,v1={}", tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<String>());
    call("POST", &format!("{}/v1/stripe/{context}", node.url), &[("stripe-signature", &header)], body).unwrap().status
}

pub(crate) fn deliver(node: &Node, kind: &str, object: &Value) {
    assert_eq!(deliver_signed(node, NIP, kind, object, SECRET, 0), 204);
}

/// The object's invoice, once it has this state or reason code.
pub(crate) fn once(node: &Node, key: &str, object: &Value, result: &str) -> Value {
    let read = || {
        node.get(key, &format!("/v1/invoices?source_id={}", object["id"].as_str().unwrap())).is(200)["invoices"][0]
            .take()
    };
    wait_until(result, || [&read()["state"], &read()["reason_code"]].contains(&&json!(result)));
    read()
}

#[test]
fn signed_events_in_any_order_end_in_accepted_invoices_and_write_backs() {
    let ksef = Ksef::start(&["lose_reply,on=send,times=1"]);
    let office = Office::at(&ksef.url);
    let outside = connect(&office);
    let (mut invoice, mut note) = (sample("invoice"), sample("credit-note"));
    (invoice["currency"], note["currency"]) = (json!("eur"), json!("eur"));
    let (line, rate) = (invoice["lines"]["data"][0].clone(), invoice["default_tax_rates"].take()[0].take());
    (invoice["lines"]["has_more"], invoice["total"]) = (json!(true), json!(2 * 27_122));
    outside.lock().unwrap().answers.extend([
        ("/v1/invoices/in_1SampleBasil0001/lines".to_owned(), json!({ "data": [line], "has_more": true })),
        ("/v1/invoices/in_1SampleBasil0001/linesil_seats".to_owned(), json!({ "data": [line], "has_more": false })),
        ("/v1/tax_rates/txr_vat23".to_owned(), rate),
    ]);
    let (key, node) = (office.key("ops"), office.serve());
    assert_eq!(deliver_signed(&node, NIP, "invoice.finalized", &invoice, "whsec_wrong", 0), 400);
    assert_eq!(deliver_signed(&node, NIP, "invoice.finalized", &invoice, SECRET, 400), 400);
    deliver(&node, "invoice.paid", &invoice);
    assert_eq!(node.get(&key, "/v1/invoices").is(200)["invoices"], json!([]));

    deliver(&node, "credit_note.created", &note);
    deliver(&node, "invoice.finalized", &invoice);
    // Friday's table is missing, and Thursday's must not stand in for it.
    let rate = |(day, mid): &(&str, f64)| json!({ "effectiveDate": day, "mid": mid });
    let table = |days: &[(&str, f64)]| json!({ "rates": days.iter().map(rate).collect::<Vec<_>>() });
    let publish =
        |table: Value| outside.lock().unwrap().answers.insert("/api/exchangerates/rates/a/eur/".into(), table);
    publish(table(&[("2026-10-29", 4.1)]));
    once(&node, &key, &invoice, "no_exchange_rate");
    once(&node, &key, &note, "no_original_number");
    publish(table(&[("2026-10-29", 4.1), ("2026-10-30", 4.2567), ("2026-11-02", 4.3)]));
    let filed = [once(&node, &key, &invoice, "accepted"), once(&node, &key, &note, "accepted")];
    let numbers = column(&json!(filed), "ksef_number");
    let [original, correction] =
        [0, 1].map(|index| String::from_utf8(ksef.sandbox.document(&numbers[index]).unwrap().into()).unwrap());
    assert!(
        original.contains("<P_14_1>101.44</P_14_1><P_14_1W>431.80</P_14_1W>") && original.contains("<P_15>542.44<"),
        "{original}"
    );
    assert!(
        correction.contains(&numbers[0]) && correction.contains("<P_15>-54.24<") && correction.contains(">4.2567<")
    );

    wait_until("both are written back", || outside.lock().unwrap().written.len() == 2);
    for (path, row) in
        ["/v1/invoices/in_1SampleBasil0001", "/v1/credit_notes/cn_1SampleBefore001"].into_iter().zip(&filed)
    {
        let written = json!(outside.lock().unwrap().written[path]);
        assert_eq!(
            written,
            json!({ "metadata[ksef_number]": row["ksef_number"], "metadata[ksef_url]": row["qr_invoice"] })
        );
    }
    invoice["total"] = json!(1);
    deliver(&node, "invoice.finalized", &invoice);
    invoice["status"] = json!("void");
    deliver(&node, "invoice.voided", &invoice);
    wait_until("the void is an alert", || {
        column(&node.get(&key, "/v1/alerts").is(200)["alerts"], "kind") == ["filed_invoice_voided"]
    });
    assert_eq!(ksef.counts(), (2, 0));
}

#[test]
fn what_is_skipped_blocked_or_void_is_shown_and_can_be_converted_again() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    connect(&office);
    let [mut consumer, mut untaxed, mut void] = [1, 2, 3].map(numbered);
    consumer["customer_tax_ids"] = json!([]);
    (untaxed["lines"]["data"][0]["taxes"], untaxed["total"]) = (json!([]), json!(22_050));
    let (key, node) = (office.key("ops"), office.serve());
    void["status"] = json!("void");
    deliver(&node, "invoice.voided", &void);
    for object in [&consumer, &untaxed, &numbered(3)] {
        deliver(&node, "invoice.finalized", object);
    }
    assert_eq!(once(&node, &key, &consumer, "consumer")["state"], "skipped");
    once(&node, &key, &void, "cancelled");
    let blocked = once(&node, &key, &untaxed, "tax_undecided");
    assert!(blocked["reason"].as_str().unwrap().contains("untaxed_domestic"));
    assert_eq!(node.get(&key, &path_of(&blocked, "/xml")).problem(409), "not_converted");
    drop(node);

    assert_eq!(office.run("retry --all --json").exits(1).results(), ["tax_undecided"]);
    office.edit_settings(
        "api_key_file",
        "include_consumers = true\nuntaxed_domestic = 'zw'\nexemption_basis = 'art. 113'\napi_key_file",
    );
    assert_eq!(office.run("retry N-1 N-2 --json").exits(0).results(), ["accepted"; 2]);
    assert_eq!(ksef.counts(), (2, 0));
}

#[test]
fn a_backfill_files_what_was_missed_once() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let outside = connect(&office);
    let [mut draft, mut old, mut filed_elsewhere] = [1, 2, 3].map(numbered);
    (draft["status"], old["status_transitions"]["finalized_at"]) = (json!("draft"), json!(1_790_000_000));
    filed_elsewhere["metadata"]["ksef_number"] = json!("5265877635-20261102-0100001AF629-AF");
    let mut revision = sample("invoice");
    revision["from_invoice"] = json!({ "action": "revision", "invoice": "in_3" });
    revision["metadata"] = filed_elsewhere["metadata"].clone();
    outside.lock().unwrap().answers.extend([
        ("/v1/invoices".to_owned(), json!({ "data": [draft, old, filed_elsewhere], "has_more": true })),
        ("/v1/invoicesin_3".to_owned(), json!({ "data": [revision], "has_more": false })),
        ("/v1/credit_notes".to_owned(), json!({ "data": [sample("credit-note")], "has_more": false })),
    ]);
    for _ in 0..2 {
        assert_eq!(office.run("stripe backfill --since 2026-11-01 --json").exits(0).results(), ["accepted"; 2]);
    }
    assert_eq!((ksef.counts(), outside.lock().unwrap().written.len()), ((2, 0), 2));
}

#[test]
fn a_preview_needs_only_a_seller() {
    let office = Office::empty();
    office.write(
        "sluza.toml",
        format!("[[contexts]]\nnip = {NIP}\n[contexts.seller]\nname = 'Przykład'\naddress = 'ul. Polna 1'"),
    );
    office.write(
        "event.json",
        format!("\u{feff}{:#}", json!({ "object": "event", "data": { "object": sample("invoice") } })),
    );
    office.write("preview.xml", office.run("stripe convert event.json").exits(0).says("<P_15>271.22</P_15>").stdout);
    office.run("check preview.xml").exits(0);
    office.write("note.json", sample("credit-note").to_string());
    office.run("stripe convert note.json").exits(3).says("no_original_number");
    office.run("stripe convert preview.xml").exits(2).says("not JSON");
    assert!(!office.path("data").exists());
}

/// After a restore, KSeF's answer to a repeat is settled by the hash.
#[test]
fn an_object_gives_the_bytes_that_version_0_1_gave() {
    let office = Office::at("http://127.0.0.1:9/v2");
    office.add_settings("[contexts.seller]\nname = 'A'\naddress = 'B'");
    office.write("invoice.json", sample("invoice").to_string());
    let xml = office.run("stripe convert invoice.json").exits(0).stdout;
    assert_eq!(sluza_invoice::Hash::of(xml.as_bytes()).to_string(), "J1cXEXpQJAHR0A4VaHRJKJZrnAPJTauLn8YnQvKfnO4=");
}
