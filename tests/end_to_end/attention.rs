//! What needs a person stays in sight until it is dealt with, and counts agree wherever they are shown.

use std::time::Duration;

use sluza_sandbox::{Operation, Rate};

use crate::dashboard::Visitor;
use crate::node::{Node, column, path_of};
use crate::office::{Ksef, NIP, OTHER_NIP, Office, sample, sample_of, wait_until};

const GREEN: &str = "Everything is filed";

fn alerts(node: &Node, key: &str, field: &str) -> Vec<String> {
    column(&node.get(key, "/v1/alerts").is(200)["alerts"], field)
}

/// Each figure of the page with its name, after checking that its link lists as many.
fn figures(visitor: &Visitor<'_>, path: &str) -> Vec<String> {
    let between =
        |text: &str, start: &str, end: &str| text.split_once(start).unwrap().1.split(end).next().unwrap().to_owned();
    let page = visitor.get(path).text();
    let check = |tile: &str| {
        let (link, count) = (between(tile, "href=\"", "\"").replace("&amp;", "&"), between(tile, "<strong>", "<"));
        let list = visitor.get(&link).is(200).to_string();
        assert_eq!(
            list.matches(if link.starts_with("/refusals") { "refusal-" } else { "invoice-" }).count().to_string(),
            count,
            "{link}"
        );
        (count != "0").then(|| format!("{} {count}", between(tile, "<span>", "<")))
    };
    page.split("<a class=\"card figure\"").skip(1).filter_map(check).collect()
}

#[test]
fn what_the_inbox_refuses_is_shown_until_it_is_replaced_or_dismissed() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    office.add_settings("[server]\ninbox = 'in'\ninbox_quiet_time = 0.5");
    let (key, own, node) = (office.key("anna"), office.key("own --context Żegluga --read-only"), office.serve());
    node.submit(&key, "wait=60", sample("TAKEN/1")).is(202);
    office.write("in/taken.xml", sample("TAKEN/1").replace("Przewóz", "Transport"));
    office.write("in/future.xml", sample("ŁÓDŹ/2").replace("<P_1>2026", "<P_1>2049"));
    office.write("in/stranger.xml", sample_of("1132191233", "OBCA/3"));
    wait_until("each cause has its alert", || alerts(&node, &key, "kind") == ["file_refused"; 3]);

    let anna = Visitor::log_in(&node, &key);
    assert!(anna.get("/").text().contains("Needs you: 3 files"));
    assert_eq!(figures(&anna, "/"), ["Accepted 1", "Refused files 3"]);
    assert_eq!(figures(&Visitor::log_in(&node, &own), "/"), ["Accepted 1", "Refused files 2"]);
    assert!(anna.get("/invoices?q=lodz").text().contains("future.xml"));
    assert_eq!(node.log().matches("the inbox refused a file").count(), 3);
    assert!(!node.log().contains("OBCA"));
    office.run("status").exits(0).says("The inbox refused 3 files");
    assert_eq!(office.run("status --json obca/3").exits(0).results(), ["no_context"]);

    office.write("in/another name.xml", sample("ŁÓDŹ/2"));
    office.write("in/taken.xml", sample("FREE/4"));
    wait_until("two are replaced", || office.run("status --refused --json").rows().len() == 1);
    let all = node.get(&key, "/v1/refusals").is(200)["refusals"].take();
    let stranger =
        all.as_array().unwrap().iter().find(|one| one["state"] == "refused").unwrap()["id"].as_str().unwrap();
    assert_eq!(node.post(&own, &format!("/v1/refusals/{stranger}/dismiss")).problem(403), "read_only");
    assert!(!anna.get("/").text().contains(GREEN));
    office.run(&format!("dismiss {stranger}")).exits(0).says("dismissed");
    wait_until("all is well", || anna.get("/").text().contains(GREEN) && alerts(&node, &key, "kind").is_empty());
    assert_eq!(anna.get("/refusals").text().matches("Replaced by an invoice").count(), 2);
    assert_eq!(ksef.counts(), (3, 0));
}

#[test]
fn a_rejection_says_what_to_do_and_stays_until_it_is_replaced_or_dismissed() {
    let ksef = Ksef::start(&["invoice_failure,times=3,code=450"]);
    let office = Office::at(&ksef.url);
    let (key, node) = (office.key("anna"), office.serve());
    let rejected = ["1", "2", "3"].map(|number| node.submit(&key, "wait=60", sample(number)).is(202));
    assert!(rejected[0]["next_step"].as_str().unwrap().contains("send it again"));
    let store = rusqlite::Connection::open(office.path("data/sluza.db")).unwrap();
    store.execute("UPDATE invoices SET created_at = created_at - 30 * 86400 * 1000000", []).unwrap();
    wait_until("it is alerted", || alerts(&node, &key, "kind") == ["invoice_rejected"]);

    let fixed = node.submit(&key, "wait=60", sample("1").replace("Przewóz", "Transport")).is(202);
    assert_eq!(node.get(&key, &path_of(&rejected[0], "")).is(200)["replaced_by"], fixed["id"]);
    let anna = Visitor::log_in(&node, &key);
    let link = format!("href=\"{}\"", &path_of(&fixed, "")[3..]);
    assert!(anna.get(&path_of(&rejected[0], "")[3..]).text().contains(&link));
    assert_eq!(node.post(&key, &path_of(&fixed, "/dismiss")).problem(409), "not_rejected");
    assert_eq!(figures(&anna, "/"), ["Accepted 1", "Rejected 2"]);
    office.run("status").says("1 accepted, 2 rejected, 1 replaced or dismissed");

    assert_eq!(node.post(&key, &path_of(&rejected[1], "/dismiss")).is(200)["dismissed_by"], "anna");
    assert!(!anna.get("/").text().contains(GREEN));
    assert_eq!(anna.send("POST", "/invoices/dismiss?state=rejected", &[], &anna.form_token()).status, 303);
    assert!(anna.get("/").text().contains(GREEN));
    assert_eq!(office.run("audit --json").stdout.matches("invoice.dismissed").count(), 2);
}

#[test]
fn a_held_batch_is_counted_as_the_command_line_counts_it_and_each_invoice_says_why_it_waits() {
    let ksef = Ksef::start(&["throttle,on=open_batch,seconds=900"]);
    let office = Office::at(&ksef.url);
    office.write_invoices("in", 20);
    let held = office.run("send --no-wait --json in").exits(0).rows().remove(0);
    let (key, node) = (office.key("anna"), office.serve());
    let anna = Visitor::log_in(&node, &key);
    wait_until("the pause is shown", || anna.get("/").text().contains("the pause ends in"));
    let queued = node.submit(&key, "mode=batch", sample("later")).is(202);

    assert_eq!(figures(&anna, "/"), ["Queued 1", "Submitting 20"]);
    office.run("status").says("1 queued, 20 submitting");
    let page = anna.get(&path_of(&held, "")[3..]).text();
    assert!(page.contains("a batch that has not left yet") && !page.contains("its batch's result"), "{page}");
    for invoice in [&held, &queued] {
        let page = anna.get(&path_of(invoice, "")[3..]).text();
        assert!(page.contains("429 pause on batchSession") && page.contains(" min "), "{page}");
    }
    office.run("status later").says("Waiting for").says("Next try");
}

#[test]
fn a_context_that_has_left_the_settings_needs_attention_and_keeps_its_pages() {
    let office = Office::at(&Ksef::start(&[]).url);
    office.write("1.xml", sample("1"));
    office.run("send --no-wait 1.xml").exits(0);
    office.edit_settings(NIP, OTHER_NIP);
    let (key, own, node) = (office.key("anna"), office.key(&format!("own --context {OTHER_NIP}")), office.serve());
    let anna = Visitor::log_in(&node, &key);
    for path in ["/".to_owned(), format!("/contexts/{NIP}")] {
        let page = anna.get(&path).text();
        assert!(page.contains("Not in the settings") && !page.contains("On the way to KSeF"), "{page}");
        assert_eq!(figures(&anna, &path), ["Queued 1"]);
    }
    assert_eq!(node.get(&own, &format!("/v1/invoices?context={NIP}")).status, 404);
    office.run(&format!("cancel --context {NIP} 1")).exits(0);
    assert!(anna.get("/").text().contains(GREEN) && anna.get(&format!("/contexts/{NIP}")).status == 200);
}

#[test]
fn the_budget_alert_is_for_waiting_invoices_and_not_for_sync() {
    let ksef = crate::archive::prompt_ksef(&[]);
    ksef.sandbox.set_rate(NIP, "invoiceSend", Rate { per_second: 10, per_minute: 30, per_hour: 12 });
    let office = Office::at(&ksef.url);
    office.edit_settings("scheduled = false", "");
    let (key, node) = (office.key("anna"), office.serve());
    wait_until("the first sync is done", || {
        column(&node.get(&key, "/v1/sync").is(200)["cursors"], "state") == ["synced"; 4]
    });
    for number in 0..10 {
        node.submit(&key, "mode=online&wait=60", sample(&number.to_string())).is(202);
    }
    // The rules are evaluated twice in this time.
    std::thread::sleep(Duration::from_secs(7));
    assert!(ksef.has_seen(Operation::Send, 10) && !node.log().contains("an alert fired"), "{}", node.log());

    let waiting = node.submit(&key, "mode=online", sample("one too many")).is(202);
    wait_until("it fires", || alerts(&node, &key, "summary").concat().contains("invoiceSend is too small"));
    let page = Visitor::log_in(&node, &key).get(&format!("/contexts/{NIP}")).text();
    assert!(page.contains("used up, and invoices wait for it"), "{page}");
    node.post(&key, &path_of(&waiting, "/cancel")).is(200);
    wait_until("it clears", || alerts(&node, &key, "kind").is_empty());
}

#[test]
fn a_retry_rereads_the_credential_for_sixty_invoices_at_once_and_also_from_a_command() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    office.edit_settings("token_env = 'KSEF_TOKEN'", "token_file = 'token'");
    office.add_settings(&format!("[[contexts]]\nnip = '{OTHER_NIP}'\ntoken_file = 'missing'"));
    office.write("token", "invalid");
    office.write_invoices("in", 60);
    office.write("in/other.xml", sample_of(OTHER_NIP, "other"));
    let first = office.run("send --no-wait --json in").exits(0).rows().remove(0);
    let (key, node) = (office.key("anna"), office.serve());
    let anna = Visitor::log_in(&node, &key);
    wait_until("all are blocked", || anna.get("/").text().contains("Needs you: 61 invoices"));
    assert!(anna.get(&path_of(&first, "")[3..]).text().contains("Retry all with this cause (60)"));

    office.write("token", "a|token");
    let retry = format!("/invoices/retry?context={NIP}&reason_code=login_failed");
    assert_eq!(anna.send("POST", &retry, &[], &anna.form_token()).status, 303);
    wait_until("they are filed", || ksef.counts() == (60, 0));
    assert_eq!(node.post(&key, "/v1/invoices/retry?reason_code=no_result").is(200)["resumed"], 0);
    office.write("missing", "another|token");
    office.run("retry --all --reason-code login_failed --no-wait").exits(0).says("Resumed 1 ");
    wait_until("it is filed", || ksef.counts() == (61, 0));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_sqlite_store_that_database_url_hides_is_reported() {
    let (ksef, postgres) = (Ksef::start(&[]), crate::postgres_server::Postgres::start("fsync = off", &[]));
    let office = Office::at(&ksef.url);
    office.write_invoices("in", 2);
    office.run("send --no-wait in").exits(0);
    office.edit_settings("[ksef]", &format!("database_url = '{}'\n[ksef]", postgres.new_database()));
    office.run("doctor").exits(1).says("2 invoices still to file");
    office.run("status").exits(0).says("2 invoices still to file");
    let (key, node) = (office.key("anna"), office.serve());
    node.wait_for_log("2 invoices still to file");
    wait_until("it is alerted", || alerts(&node, &key, "kind") == ["unused_store"]);
    assert!(!Visitor::log_in(&node, &key).get("/").text().contains(GREEN));

    std::fs::rename(office.path("data"), office.path("moved")).unwrap();
    wait_until("it clears", || alerts(&node, &key, "kind").is_empty());
}
