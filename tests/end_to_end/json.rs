//! Issuing invoices as JSON.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::archive::{let_the_mark_pass, prompt_ksef};
use crate::node::{Node, Reply, column, path_of};
use crate::office::{Ksef, NIP, OTHER_NIP, Office, wait_until};
use crate::receiver::stand_in;
use crate::reference::with_schemas;

/// The flag says whether NBP answers.
pub(crate) fn office_with_seller(ksef: &Ksef) -> (Office, Arc<AtomicBool>) {
    let (office, is_up) = (Office::at(&ksef.url), Arc::new(AtomicBool::new(true)));
    let own = is_up.clone();
    let rates = [("2026-10-29", 4.1), ("2026-10-30", 4.2512), ("2026-11-02", 4.3), ("2026-11-03", 4.4)];
    let table = json!({ "rates": rates.map(|(day, mid)| json!({ "effectiveDate": day, "mid": mid })) }).to_string();
    let url = stand_in(Router::new().fallback(async move || {
        (if own.load(Ordering::Relaxed) { StatusCode::OK } else { StatusCode::BAD_GATEWAY }, table.clone())
    }));
    office.add_settings(&format!(
        "[contexts.seller]\nname = 'Przykład'\naddress = 'ul. Polna 1'\n[stripe]\nnbp_url = '{url}'"
    ));
    (office, is_up)
}

fn post(node: &Node, key: &str, query: &str, json: impl ToString) -> Reply {
    node.send(key, &format!("POST /v1/invoices?{query}"), &[("content-type", "application/json")], json.to_string())
}

fn lines(quantity: u32) -> Value {
    json!([{ "name": "Wdrożenie", "quantity": quantity, "net_price": "100.00", "vat_rate": "23" }])
}

pub(crate) fn invoice(number: &str) -> Value {
    json!({ "number": number, "issue_date": "2026-11-02", "buyer": { "nip": OTHER_NIP, "name": "Młyn" }, "lines": lines(10) })
}

fn correction(number: &str, original: Value, quantity: u32) -> Value {
    json!({ "type": "correction", "number": number, "issue_date": "2026-11-09", "corrects": [original], "lines": lines(quantity) })
}

fn with(mut invoice: Value, pointer: &str, value: Value) -> Value {
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    invoice.pointer_mut(parent).unwrap()[name] = value;
    invoice
}

/// The invoice as the ledger has it, once it is accepted.
fn filed(ksef: &Ksef, node: &Node, key: &str, row: &Value) -> (String, Value) {
    let row = node.get(key, &path_of(row, "?wait=60")).is(200);
    let xml = ksef.sandbox.document(row["ksef_number"].as_str().unwrap_or_else(|| panic!("{row}"))).unwrap();
    assert!(xml == node.get(key, &path_of(&row, "/xml")).body);
    (String::from_utf8(xml.to_vec()).unwrap(), node.get(key, &path_of(&row, "/json")).is(200))
}

#[test]
#[ignore = "needs the ministry's files in SLUZA_REFERENCE_DIR"]
fn the_examples_in_the_docs_pass_the_ministrys_xsd_and_give_what_they_say() {
    let ksef = Ksef::start(&[]);
    let (office, _) = office_with_seller(&ksef);
    with_schemas(&office);
    let (key, node) = (office.key("erp"), office.serve());
    let examples: Vec<(&str, &str)> = include_str!("../../docs/json-examples.md")
        .split("```json")
        .skip(1)
        .map(|text| text.split_once("```").unwrap())
        .collect();
    // In batches, a trickle of invoices can use up the burst, and the next batch would wait for over a minute.
    let rows: Vec<Value> = examples.iter().map(|(json, _)| post(&node, &key, "mode=online", json).is(202)).collect();
    for ((json, promise), row) in examples.iter().zip(&rows) {
        let (xml, read) = filed(&ksef, &node, &key, row);
        let totals = [("net", "net"), ("VAT", "vat"), ("gross", "gross"), ("due", "due")]
            .map(|(word, field)| read["totals"][field].as_str().map(|amount| format!("{word} {amount}")));
        let totals = Vec::from_iter(totals.into_iter().flatten()).join(", ") + ".";
        assert!(promise.trim()[1..].starts_with(&totals[1..]), "{totals}\n{promise}");
        promise.split('`').skip(1).step_by(2).for_each(|part| assert!(xml.contains(part), "{part}\n{xml}"));
        assert_eq!(post(&node, &key, "", json).is(200)["id"], row["id"]);
        office.write(&format!("filed/{}.xml", row["id"].as_str().unwrap()), xml);
    }
    assert_eq!(ksef.counts(), (18, 0));
    assert!(!office.run("check filed").exits(0).stdout.contains("warning"));
}

#[test]
fn the_same_json_is_the_same_invoice_however_it_is_spelled_and_also_after_a_restore() {
    let ksef = Ksef::start(&[]);
    let (office, _) = office_with_seller(&ksef);
    let spelled =
        "\u{feff}{\"lines\": [{\"vat_rate\": \"23 %\", \"net_price\": 1e2, \"quantity\": \"10,0\", \"unit\": null,
        \"name\": \" Wdro\\u017cenie\"}], \"payment\": {\"due_date\": null}, \"issue_place\": \"\",\r\n
        \"buyer\": {\"name\": \"Młyn\", \"nip\": \"PL 701-000-21-39\"}, \"issue_date\": \"2026-11-02\", \"number\": 1}";
    office.write("clean.json", invoice("1").to_string());
    office.write("spelled.json", spelled);
    office.write("utf16.json", spelled.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    office.write("other.json", with(invoice("1"), "/lines/0/quantity", json!(11)).to_string());
    let first = office.run("send --json clean.json").exits(0).rows().remove(0);
    assert_eq!(first["hash"], "iD5GN7SZdJQ3/qHtt2KS6mBGMukUwTwQttXhI0HLb4o=", "every release must give the same bytes");

    office.edit_settings("Przykład'", "Nowa nazwa'");
    let again = office.run("send --json spelled.json utf16.json other.json").exits(1);
    assert_eq!(again.results(), ["accepted", "accepted", "number_conflict"]);
    assert!(again.rows()[..2].iter().all(|row| row["id"] == first["id"]));
    assert_eq!(ksef.counts(), (1, 0));

    office.edit_settings("Nowa nazwa'", "Przykład'");
    std::fs::remove_dir_all(office.path("data")).unwrap();
    assert_eq!(office.run("send --json spelled.json").exits(0).rows()[0]["ksef_number"], first["ksef_number"]);
    assert_eq!(ksef.sandbox.ledger().filed, 1);
}

#[test]
fn bad_json_gets_every_finding_by_path_and_nothing_is_stored() {
    let ksef = Ksef::start(&[]);
    let (office, _) = office_with_seller(&ksef);
    let (key, node) = (office.key("erp"), office.serve());
    let bad = json!({
        "number": "1", "issueDate": "2026-11-02", "buyer": { "nip": "7010002138", "name": "Młyn" },
        "lines": [{ "name": "A", "net_price": "1,234", "vat_rate": 23 },
                  { "name": "B", "net_price": 1, "vat_rate": "zw" }],
        "payment": { "accounts": [{ "number": "PL61109010140000071219812875" }] },
    });
    let findings = post(&node, &key, "", bad).is(422)["findings"].clone();
    let mut paths = column(&findings, "path");
    paths.sort();
    assert_eq!(
        paths,
        [
            "annotations.exemption",
            "buyer.nip",
            "issueDate",
            "issue_date",
            "lines[0].net_price",
            "payment.accounts[0].number"
        ]
    );
    assert!(
        ["did you mean issue_date?", "\\\"1,234\\\" is ambiguous"]
            .iter()
            .all(|words| findings.to_string().contains(words))
    );

    for (pointer, value, expected) in [
        ("/totals", json!({ "gross": "1230.01" }), "wrong_sum totals.gross"),
        ("/totals", json!({ "by_rate": [{ "vat_rate": "8", "net": 1000 }] }), "wrong_sum totals.by_rate[0].net"),
        ("/lines/0/net_value", json!(900), "wrong_sum lines[0].net_value"),
        ("/lines/0/vat_rate", json!(0), "invalid_value lines[0].vat_rate"),
        ("/lines/0/vat_rate", json!("0 WDT"), "missing_field buyer.eu_vat"),
        ("/lines/0/gross_price", json!(123), "invalid_value lines[0].gross_price"),
        ("/lines/0/name", json!("a\u{0}"), "forbidden_character lines[0].name"),
        ("/lines/0/name", json!("a".repeat(513)), "invalid_value lines[0].name"),
        ("/lines", json!([]), "missing_field lines"),
        ("/issue_date", json!("2049-01-01"), "future_date issue_date"),
        ("/issue_date", json!("02.11.2026"), "invalid_value issue_date"),
        ("/currency", json!("ZŁ"), "invalid_value currency"),
        ("/exchange_rate", json!(4.3), "invalid_value exchange_rate"),
        ("/type", json!("simplified"), "invalid_value type"),
    ] {
        let findings = post(&node, &key, "", with(invoice("1"), pointer, value)).is(422)["findings"].clone();
        assert_eq!([column(&findings, "code"), column(&findings, "path")].concat().join(" "), expected, "{findings}");
    }
    assert_eq!(post(&node, &key, "", "{\"number\": ").problem(422), "malformed_json");
    assert_eq!(post(&node, &key, "", format!("{{\"lines\": {}", "[".repeat(1_000_000))).problem(422), "malformed_json");
    assert_eq!(node.get(&key, "/v1/invoices").is(200)["invoices"], json!([]));
}

#[test]
fn vat_comes_from_the_sum_unless_the_caller_has_rounded_each_line() {
    let office = office_with_seller(&Ksef::start(&[])).0;
    let line = json!({ "name": "A", "net_price": "0.10", "vat_rate": 23 });
    let vat = |totals: Value| {
        office.write(
            "a.json",
            with(with(invoice("1"), "/lines", json!([line, line, line])), "/totals", totals).to_string(),
        );
        let ran = office.run("convert a.json --to json");
        serde_json::from_str::<Value>(&ran.stdout)
            .map_or(json!(ran.exit), |read| read["totals"]["by_rate"][0]["vat"].clone())
    };
    assert_eq!(vat(Value::Null), "0.07");
    assert_eq!(vat(json!({ "gross": 0.36 })), "0.06");
    assert_eq!(vat(json!({ "by_rate": [{ "vat_rate": 23, "vat": 0.06 }], "gross": 0.36 })), "0.06");
    assert_eq!(vat(json!({ "vat": 0.05 })), 1);
    assert_eq!(vat(json!({ "net": 0.3, "vat": 0.06, "gross": 0.37 })), 1);
}

#[test]
fn corrections_wait_and_never_start_from_the_same_state() {
    let ksef = Ksef::start(&[]);
    let (office, nbp) = office_with_seller(&ksef);
    nbp.store(false, Ordering::Relaxed);
    let (key, node) = (office.key("erp"), office.serve());
    let in_euro = with(invoice("1"), "/currency", json!("EUR"));
    let original = post(&node, &key, "", &in_euro).is(202);
    assert_eq!([&original["state"], &original["reason_code"]], ["waiting", "no_exchange_rate"]);
    assert_eq!(post(&node, &key, "", &in_euro).is(200)["id"], original["id"]);
    assert_eq!(post(&node, &key, "", invoice("1")).problem(409), "number_conflict");
    let correct = |number: &str, quantity: u32| {
        post(&node, &key, "", correction(number, json!({ "id": original["id"] }), quantity))
    };
    let waiting = [("K1", 8), ("K2", 7), ("K3", 5)].map(|(number, quantity)| correct(number, quantity).is(202));
    assert_eq!(column(&json!(waiting), "reason_code"), ["no_original_number"; 3]);
    node.post(&key, &path_of(&waiting[1], "/cancel")).is(200);

    nbp.store(true, Ordering::Relaxed);
    let quantities = |row: &Value| column(&filed(&ksef, &node, &key, row).1["lines"], "quantity").join(">");
    assert_eq!([&waiting[0], &waiting[2]].map(quantities), ["10>8", "8>5"]);
    assert_eq!(correct("K1", 8).is(200)["id"], waiting[0]["id"]);
    assert_eq!(correct("K1", 9).problem(409), "number_conflict");

    let together = std::thread::scope(|scope| {
        [1, 2, 3, 4]
            .map(|quantity| scope.spawn(move || correct(&format!("R{quantity}"), quantity).is(202)))
            .map(|thread| thread.join().unwrap())
    });
    let mut starts = together.each_ref().map(|row| quantities(row)[..1].to_owned()).to_vec();
    starts.sort();
    starts.dedup();
    assert_eq!(starts.len(), 4, "{starts:?}");
    let to_zero =
        with(with(correction("Z", json!({ "number": "1" }), 0), "/lines", Value::Null), "/to_zero", json!(true));
    let last = post(&node, &key, "", to_zero).is(202);
    let all = [&original, &waiting[0], &waiting[2], &last].into_iter().chain(&together);
    let sums: Vec<Value> = all.map(|row| filed(&ksef, &node, &key, row).1["totals"]["by_rate"][0].clone()).collect();
    for field in ["net", "vat", "vat_pln"] {
        assert_eq!(
            sums.iter().map(|sum| sum[field].as_str().unwrap().replace('.', "").parse::<i64>().unwrap()).sum::<i64>(),
            0
        );
    }
    assert_eq!(ksef.counts(), (8, 0));
}

#[test]
fn a_correction_names_only_what_its_key_sees_and_ends_with_an_unfiled_original() {
    let ksef = Ksef::start(&[]);
    let (office, nbp) = office_with_seller(&ksef);
    office.add_settings(&format!("[[contexts]]\nnip = '{OTHER_NIP}'\ntoken_env = 'KSEF_TOKEN'"));
    let (own, other) =
        (office.key(&format!("own --context {NIP}")), office.key(&format!("other --context {OTHER_NIP}")));
    let node = office.serve();
    let original = post(&node, &own, "wait=60", invoice("1")).is(202);
    let answer = |original: Value| post(&node, &other, "", correction("K", original, 1)).is(422);
    assert_eq!(answer(json!({ "id": original["id"] })), answer(json!({ "id": "none" })));
    let unknown = format!("{NIP}-20261102-0100001AF629-AF");
    assert_eq!(answer(json!({ "ksef_number": original["ksef_number"] })), answer(json!({ "ksef_number": unknown })));

    nbp.store(false, Ordering::Relaxed);
    let unfiled = post(&node, &own, "", with(invoice("2"), "/currency", json!("EUR"))).is(202);
    let waiting = post(&node, &own, "", correction("K", json!({ "number": "2" }), 1)).is(202);
    node.post(&own, &path_of(&unfiled, "/cancel")).is(200);
    let ended = node.get(&own, &path_of(&waiting, "?wait=60")).is(200);
    assert_eq!([&ended["state"], &ended["reason_code"]], ["rejected", "invalid_reference"]);
    assert_eq!(ksef.counts(), (1, 0));
}

#[test]
fn an_original_and_its_correction_from_another_program_are_found_in_the_archive() {
    let ksef = prompt_ksef(&[]);
    let (other_program, office) = (office_with_seller(&ksef).0, office_with_seller(&ksef).0);
    other_program.write("in/a.json", correction("K1", json!({ "number": "1" }), 6).to_string());
    other_program.write("in/b.json", invoice("1").to_string());
    let number = other_program.run("send --json in").exits(0).rows()[1]["ksef_number"].clone();
    let_the_mark_pass();
    office.run("sync").exits(0);
    let (key, node) = (office.key("erp"), office.serve());
    assert_eq!(
        node.get(&key, &format!("/v1/archive/{}/json", number.as_str().unwrap())).is(200)["totals"]["due"],
        "1230.00"
    );
    let json = correction("K2", json!({ "ksef_number": number }), 5).to_string();
    let preview = node.send(&key, "POST /v1/convert?to=xml", &[], json.clone()).is(200);
    let (xml, read) = filed(&ksef, &node, &key, &post(&node, &key, "", json).is(202));
    assert_eq!((preview, column(&read["lines"], "quantity")), (json!(xml), vec!["6".into(), "5".into()]));
}

#[test]
fn json_is_issued_offline_at_once_or_when_its_rate_has_come() {
    let ksef = Ksef::start(&[]);
    let (office, nbp) = office_with_seller(&ksef);
    crate::certificates::issue(&office, "offline", 30);
    office.edit_settings(
        "[contexts.seller]",
        "offline_certificate = 'offline.crt'\noffline_private_key = 'offline.key'\n[contexts.seller]",
    );
    nbp.store(false, Ordering::Relaxed);
    let (key, node) = (office.key("erp"), office.serve());
    assert!(post(&node, &key, "offline", invoice("1")).is(202)["qr_certificate"].is_string());
    let waiting = post(&node, &key, "offline", with(invoice("2"), "/currency", json!("EUR"))).is(202);
    assert!(waiting["qr_certificate"].is_null() && waiting["qr_invoice"].is_null());
    nbp.store(true, Ordering::Relaxed);
    wait_until("it is accepted", || node.get(&key, &path_of(&waiting, "")).is(200)["state"] == "accepted");
    let row = node.get(&key, &path_of(&waiting, "")).is(200);
    let hash = row["qr_invoice"].as_str().unwrap().rsplit('/').next().unwrap();
    assert!(row["qr_certificate"].as_str().unwrap().contains(hash));
}

#[test]
fn the_inbox_takes_invoices_in_json_and_leaves_other_json_alone() {
    let ksef = Ksef::start(&[]);
    let (office, _) = office_with_seller(&ksef);
    office.add_settings("[server]\ninbox = 'inbox'\ninbox_quiet_time = '500ms'");
    office.write("inbox/export.json", r#"{"number": 7, "lines": 120}"#);
    office.write("inbox/a.json", invoice("1").to_string());
    office.write("inbox/b.xml.json", invoice("2").to_string());
    office.write("inbox/c.json", with(invoice("3"), "/bayer", json!(1)).to_string());
    let _node = office.serve();
    for name in ["done/a.json.json", "done/b.xml (2).json.json", "failed/c.json.json"] {
        wait_until(name, || office.path(format!("inbox/{name}")).exists());
    }
    assert!(office.path("inbox/export.json").exists());
    assert_eq!(ksef.counts(), (2, 0));
}
