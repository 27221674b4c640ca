//! A store that version 0.1.0 has left in every state opens whole, and its work is finished exactly once.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use super::{old, run_old};
use crate::archive::purchase;
use crate::node::{Node, column, path_of};
use crate::office::{OTHER_NIP, Office, Ran, sample, sample_of, wait_until};
use crate::postgres_server::Postgres;
use crate::receiver::Receiver;
use crate::sandbox_process::{Running, control, ledger};
use crate::stripe::{connect, deliver, numbered, once};

const LOCKED_OUT: &str = "1111111111";

/// Runs SQL in the office's store, which is in PostgreSQL if there is a `url`.
fn sql(office: &Office, url: Option<&str>, text: &str) -> String {
    let Some(url) = url else {
        office.change_the_store(text);
        return String::new();
    };
    let mut psql = office.program("psql");
    Ran::from(psql.args(["-XAt", "--set=ON_ERROR_STOP=1", url, "--command", text]).output().unwrap()).exits(0).stdout
}

/// A trigger holds the migration at its last step, when all else is done and not yet committed.
fn kill_during_the_migration(office: &Office, url: Option<&str>) {
    let hold = match url {
        Some(_) => {
            "CREATE FUNCTION hold() RETURNS trigger AS 'BEGIN PERFORM pg_sleep(3); RETURN NEW; END' LANGUAGE plpgsql;
             CREATE TRIGGER hold BEFORE INSERT ON migrations FOR EACH ROW EXECUTE FUNCTION hold()"
        }
        // More than the cache holds, so that the changes reach the log.
        None => {
            "CREATE TABLE padding (bytes BLOB);
             CREATE TRIGGER hold BEFORE INSERT ON migrations BEGIN
                 INSERT INTO padding VALUES (randomblob(100000000));
                 SELECT count(*) FROM (WITH RECURSIVE endless(n) AS (SELECT 1 UNION ALL SELECT n FROM endless)
                     SELECT n FROM endless);
             END"
        }
    };
    sql(office, url, hold);
    let migrating = Running(office.command("status").spawn().unwrap());
    wait_until("the migration is at its last step", || match url {
        Some(_) => sql(office, url, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == "1\n",
        None => office.path("data/sluza.db-wal").metadata().is_ok_and(|log| log.len() > 20_000_000),
    });
    drop(migrating);
    sql(office, url, url.map_or("DROP TRIGGER hold; DROP TABLE padding", |_| "DROP FUNCTION hold CASCADE"));
}

#[track_caller]
fn assert_all_kept(before: &[Value], now: &[Value]) {
    assert_eq!(before.len(), now.len());
    for (before, now) in before.iter().zip(now) {
        before
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(field, value)| assert_eq!(&now[field], value, "{field} of {now}"));
    }
}

/// Returns an API key, and the feed as it was.
fn fill_and_crash(ksef: &Node, office: &Office) -> (String, Value) {
    let fault = |fault: Value| assert_eq!(control(&ksef.url, "POST", "faults", &fault.to_string()).0, 204);
    let seen = |operation: &str| {
        let calls: Value = serde_json::from_slice(&control(&ksef.url, "GET", "calls", "").1).unwrap();
        column(&calls, "operation").iter().filter(|own| *own == operation).count()
    };
    control(&ksef.url, "POST", "invoices", &purchase("ŁÓDŹ/7", "Würth"));
    office.write_invoices("filed", 5);
    run_old(office, "send --timeout 60 filed").exits(0);
    // The sandbox stores an invoice 2 s after it has accepted it.
    std::thread::sleep(std::time::Duration::from_secs(3));
    run_old(office, "sync --context Żegluga").exits(0);
    office.write("cancelled.xml", sample("cancelled"));
    run_old(office, "send --no-wait cancelled.xml").exits(0);
    run_old(office, "cancel cancelled").exits(0);

    let key = run_old(office, "key create erp").exits(0).stdout.trim().to_owned();
    let node = office.start(old(office, "serve --listen 127.0.0.1:0"));
    let state = |query: &str, xml: String| node.submit(&key, query, xml).is(202)["state"].clone();
    assert_eq!(state("wait=60&source_id=order-1", sample("online")), "accepted");
    fault(json!({ "effect": "invoice_failure", "times": 1, "code": 450 }));
    assert_eq!(state("wait=60", sample("rejected")), "rejected");
    assert_eq!(state("wait=60", sample_of(LOCKED_OUT, "blocked")), "blocked");
    let [mut consumer, mut in_euros] = [1, 2].map(numbered);
    (consumer["customer_tax_ids"], in_euros["currency"]) = (json!([]), json!("eur"));
    for (object, result) in [(&consumer, "skipped"), (&in_euros, "no_exchange_rate")] {
        deliver(&node, "invoice.finalized", object);
        once(&node, &key, object, result);
    }

    let (sends, closes) = (seen("send"), seen("close_batch"));
    for operation in ["send", "close_batch"] {
        fault(json!({ "effect": "slow_reply", "on": operation, "times": 1, "seconds": 25 }));
    }
    state("mode=online", sample("unknown"));
    state("mode=batch", sample_of(OTHER_NIP, "in a batch"));
    wait_until("KSeF has both", || seen("send") > sends && seen("close_batch") > closes);
    let feed = node.get(&key, "/v1/changes").is(200);
    drop(node);

    office.write_invoices("queued", 3);
    run_old(office, "send --no-wait queued").exits(0);
    office.write("offline.xml", sample("offline"));
    run_old(office, "send --no-wait --offline offline.xml").exits(0);
    (key, feed)
}

fn upgrade(url: Option<&str>) {
    // Today's sandbox refuses the packages of 0.1.0, whose entries are not marked as files.
    let elsewhere = Office::empty();
    let ksef = elsewhere.start(old(&elsewhere, "sandbox --listen 127.0.0.1:0"));
    let office = Office::at(&ksef.url);
    url.inspect(|url| office.edit_settings("[ksef]", &format!("database_url = '{url}'\n[ksef]")));
    crate::certificates::issue(&office, "offline", 400);
    office.add_settings("offline_certificate = 'offline.crt'\noffline_private_key = 'offline.key'");
    let outside = connect(&office);
    office.write("token", "invalid");
    office.add_settings(&format!(
        "[[contexts]]\nnip = {OTHER_NIP}\ntoken_env = 'KSEF_TOKEN'\n\
         [[contexts]]\nnip = {LOCKED_OUT}\ntoken_file = 'token'"
    ));
    let receiver = Receiver::of(&office, "events = ['invoice.accepted', 'invoice.rejected']");
    receiver.is_down.store(true, Ordering::SeqCst);
    let (key, feed) = fill_and_crash(&ksef, &office);
    let [invoices, archive] = ["status --json", "archive --json"].map(|line| run_old(&office, line).rows());
    assert_eq!(BTreeSet::from_iter(column(&json!(invoices), "state")).len(), 8, "every state is there");

    kill_during_the_migration(&office, url);
    assert_eq!(run_old(&office, "status --json").rows(), invoices);
    assert_all_kept(&invoices, &office.run("status --json").rows());
    assert_all_kept(&archive, &office.run("archive --json").rows());
    run_old(&office, "status").exits(2);

    office.write("token", "valid");
    let rates = json!({ "rates": [{ "effectiveDate": "2026-10-30", "mid": 4.25 }] });
    outside.lock().unwrap().answers.insert("/api/exchangerates/rates/a/eur/".into(), rates);
    receiver.is_down.store(false, Ordering::SeqCst);
    // Their next try may be minutes away.
    sql(&office, url, "UPDATE deliveries SET due_at = 0");
    let node = office.serve();
    let accepted = || node.get(&key, "/v1/invoices?state=accepted").is(200)["invoices"].take();
    wait_until("the work is finished", || column(&accepted(), "id").len() == invoices.len() - 3);
    let ledger = ledger(&ksef.url);
    assert_eq!((&ledger["filed"], &ledger["duplicates"]), (&json!(invoices.len() - 3), &json!(0)));
    for row in accepted().as_array().unwrap() {
        let held = control(&ksef.url, "GET", &format!("invoices/{}", row["ksef_number"].as_str().unwrap()), "").1;
        assert!(node.get(&key, &path_of(row, "/xml")).body == held, "{row}");
        assert_eq!(["/upo", "/pdf"].map(|rest| node.get(&key, &path_of(row, rest)).status), [200; 2], "{row}");
    }
    let heard = |number: &str| receiver.events().iter().any(|event| event["data"]["number"] == number);
    wait_until("all webhooks have come", || ["online", "rejected", "unknown", "in a batch"].into_iter().all(heard));
    wait_until("Stripe has the number", || outside.lock().unwrap().written.len() == 1);

    let ids = |query: &str| column(&node.get(&key, &format!("/v1/changes?{query}")).is(200)["changes"], "id");
    let rest = ids(&format!("cursor={}", feed["next_cursor"].as_str().unwrap()));
    assert_eq!(ids(""), [column(&feed["changes"], "id"), rest].concat());
    office.run("archive --counterparty wurth").says("ŁÓDŹ/7");
}

#[test]
#[ignore = "needs version 0.1.0 in SLUZA_RELEASED"]
fn on_sqlite() {
    upgrade(None);
}

#[test]
#[ignore = "needs version 0.1.0 in SLUZA_RELEASED, and PostgreSQL"]
fn on_postgres() {
    let database = Postgres::start("", &[]);
    upgrade(Some(&database.new_database()));
}
