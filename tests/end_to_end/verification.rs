//! `sluza verify`, and what happens to documents that have changed in the store.

use serde_json::{Value, json};

use crate::archive::{let_the_mark_pass, prompt_ksef, purchase};
use crate::browser::Browser;
use crate::browsing::log_in;
use crate::node::column;
use crate::office::{Ksef, Office, Ran, sample, wait_until};

const VERIFY: &str = "verify --month 2026-02";

fn findings(office: &Office, exit: i32) -> Vec<String> {
    let report = office.run(&format!("{VERIFY} --json")).exits(exit).rows().remove(0);
    let describe =
        |one: &Value| format!("{} {}", one["code"].as_str().unwrap(), column(&one["invoices"], "number").join(" "));
    report["findings"].as_array().unwrap().iter().map(describe).collect()
}

fn sync(office: &Office) {
    let_the_mark_pass();
    office.run("sync --role seller --role buyer").exits(0);
}

pub(crate) fn change_document(office: &Office, number: &str) {
    let own = format!("(SELECT seq FROM invoices WHERE number = '{number}')");
    office
        .change_the_store(&format!("UPDATE documents SET xml = CAST('{}' AS BLOB) WHERE invoice = {own}", sample("X")));
}

/// Each kind of discrepancy, apart from a refused file.
fn month_with_faults() -> (Ksef, Office) {
    let ksef = prompt_ksef(&[]);
    let office = Office::at(&ksef.url);
    office.write_invoices("in", 6);
    office.run("send in").exits(0);
    ksef.sandbox.plant(sample("<b>stolen"), false).unwrap();
    sync(&office);
    office.write("late.xml", sample("late"));
    office.run("send late.xml --no-wait");
    change_document(&office, "in/0");
    office.change_the_store(
        "DELETE FROM archive WHERE number = 'in/1';
         UPDATE invoices SET accepted_at = accepted_at - 86400000000 WHERE number = 'in/1';
         UPDATE invoices SET ksef_session = NULL WHERE number = 'in/2';
         DELETE FROM archive WHERE number = 'in/3';",
    );
    (ksef, office)
}

#[test]
fn a_month_is_confirmed_only_once_sync_has_shown_it() {
    let ksef = prompt_ksef(&["lose_reply,on=close_batch,times=1"]);
    let office = Office::at(&ksef.url);
    office.write_invoices("in", 70);
    office.run(VERIFY).exits(3).says("never synced");
    office.run("send in").exits(0);
    ksef.sandbox.plant(purchase("bought", "Młyn"), false).unwrap();
    office.run(VERIFY).exits(3).says("not synced yet: 70");
    sync(&office);
    let report = office.run(&format!("{VERIFY} --json --pdf proof.pdf")).exits(0).rows().remove(0);
    let sums = json!([{"role": "seller", "currency": "PLN", "count": 70, "net": "7000.00", "vat_pln": "1610.00",
        "gross": "8610.00", "amount_due": "8610.00"}]);
    assert_eq!([&report["filed"], &report["in_ksef"], &report["matched_count"]], [&sums, &sums, &json!(70)]);
    let text = Ran::from(office.program("pdftotext").args(["proof.pdf", "-"]).output().unwrap());
    text.says("Zapisy Sluzy i KSeF są zgodne").says("610,00");
    office.run("verify --month 2026-03 --json").exits(0).says(r#""filed_count":0"#);
    office.run("verify --month 2999-01").exits(2).says("not begun");
    office.run("verify --month luty").exits(2).says("2026-11");
}

#[test]
fn each_discrepancy_is_named_and_a_changed_document_is_never_served() {
    let (_ksef, office) = month_with_faults();
    let expected = [
        "not_filed_by_sluza <b>stolen",
        "not_in_ksef in/1",
        "stored_bytes_changed in/0",
        "unfinished late",
        "upo_missing in/2",
        "not_synced_yet in/3",
    ];
    assert_eq!(findings(&office, 1), expected);
    office.run(VERIFY).exits(1).says("a credential may be stolen");
    office.run("pdf in/0").exits(1).says("no longer match their hash");
    office.run("archive --month 2026-02 --zip month.zip").exits(1).says("damaged");
    office.run(&format!("context export {}", crate::office::NIP)).exits(1).says("-damaged.zip");
    let zip = zip::ZipArchive::new(std::fs::File::open(office.path("month.zip")).unwrap()).unwrap();
    assert!(zip.index_for_name("DAMAGED.txt").is_some());

    let (key, node) = (office.key("auditor --read-only"), office.serve());
    let changed = &node.get(&key, "/v1/invoices?number=in/0").is(200)["invoices"][0];
    let [id, number] = ["id", "ksef_number"].map(|field| changed[field].as_str().unwrap());
    for path in [format!("/v1/invoices/{id}"), format!("/v1/archive/{number}")] {
        for form in ["xml", "pdf", "json"] {
            assert_eq!(node.get(&key, &format!("{path}/{form}")).problem(409), "stored_bytes_changed");
        }
    }
    assert_eq!(node.get(&key, "/v1/verify?month=2026-02").is(200)["verdict"], "needs_attention");
    assert_eq!(node.get(&key, "/v1/verify").problem(400), "bad_request");
}

#[test]
fn a_queued_invoice_whose_bytes_have_changed_is_not_sent() {
    for count in [1, 40] {
        let ksef = prompt_ksef(&[]);
        let office = Office::at(&ksef.url);
        office.write_invoices("in", count);
        office.run("send in --no-wait");
        change_document(&office, "in/0");
        office.write("other.xml", sample("other"));
        office.run("send other.xml").exits(0);
        let (key, node) = (office.key("all"), office.serve());
        wait_until("the others are filed", || ksef.counts().0 == count);
        let blocked = || column(&node.get(&key, "/v1/invoices?state=blocked").is(200)["invoices"], "reason_code");
        wait_until("it is blocked", || blocked() == ["stored_bytes_changed"]);
        node.submit(&key, "", sample("in/0")).is(200);
        node.post(&key, "/v1/invoices/retry").is(200);
        ksef.assert_holds(&office, &office.run("send in --json").exits(0).rows());
        assert_eq!(ksef.counts(), (count + 1, 0));
    }
}

#[test]
fn a_sale_that_sluza_did_not_file_fires_an_alert_if_that_is_asked_for() {
    let ksef = prompt_ksef(&[]);
    let office = Office::at(&ksef.url);
    ksef.sandbox.plant(sample("from before Sluza"), false).unwrap();
    office.write_invoices("in", 2);
    office.run("send in").exits(0);
    ksef.sandbox.plant(sample("stolen"), false).unwrap();
    sync(&office);
    office.add_settings("[server.alerts]\nforeign_sales = true");
    let (key, node) = (office.key("all"), office.serve());
    let alerts = || node.get(&key, "/v1/alerts").is(200)["alerts"].clone();
    wait_until("it fires", || column(&alerts(), "kind") == ["foreign_sale"]);
    assert!(alerts().to_string().contains("1 invoice"), "{}", alerts());
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_an_auditor_goes_from_the_archive_to_what_needs_a_look() {
    let (ksef, office) = month_with_faults();
    drop(ksef);
    let (key, node, browser) = (office.key("auditor --read-only"), office.serve(), Browser::start(&office));
    log_in(&browser, &node, &key);
    browser.open(&format!("{}/archive?month=2026-02&lang=pl", node.url));
    browser.choose("#verify");
    browser.wait_for("Są w KSeF, ale nie wysłała ich Sluza: 1");
    browser.resize(1280, 1700);
    browser.photograph("verification");
    browser.choose("tbody a");
    browser.wait_for("Przewóz zboża");
    assert_eq!(browser.eval("document.querySelector('h1').innerText"), "<b>stolen");
    assert_eq!(browser.errors(), [] as [Value; 0]);
}
