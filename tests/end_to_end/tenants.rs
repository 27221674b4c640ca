//! Contexts, keys and webhooks that are managed while Sluza runs.

use std::io::Cursor;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::response::Redirect;
use axum::routing::post;
use serde_json::{Value, json};
use sluza_sandbox::Operation;

use crate::browser::Browser;
use crate::certificates::issue;
use crate::node::{Node, Reply, column, path_of};
use crate::office::{Ksef, NIP, OTHER_NIP, Office, Ran, sample, sample_of, wait_until};
use crate::postgres_server::Postgres;
use crate::receiver::{Receiver, stand_in};

const TOKEN: &str = "a-token-that-must-stay-secret";

pub(crate) fn office_with_key(ksef: &Ksef) -> Office {
    let office = Office::at(&ksef.url);
    office.write("encryption.key", office.run("encryption-key new").exits(0).stdout);
    office.edit_settings("[ksef]", "encryption_key_file = 'encryption.key'\n[ksef]");
    office
}

impl Node {
    pub(crate) fn json(&self, key: &str, line: &str, body: Value) -> Reply {
        self.send(key, line, &[("content-type", "application/json")], body.to_string())
    }

    fn put_context(&self, key: &str, nip: &str, token: &str) -> Reply {
        self.json(key, &format!("PUT /v1/contexts/{nip}"), json!({ "credential": { "token": token } }))
    }

    fn new_key(&self, admin: &str, request: Value) -> String {
        self.json(admin, "POST /v1/keys", request).is(201)["key"].as_str().unwrap().to_owned()
    }
}

/// Runs each shell block of the page in turn, the odd ones against one node and the even ones against the other.
#[test]
#[ignore = "needs PostgreSQL, curl and jq"]
fn the_page_from_sign_up_to_erasure_runs_on_two_nodes() {
    let (database, ksef) = (Postgres::start("fsync = off", &[]), Ksef::start(&[]));
    let office = office_with_key(&ksef);
    office.edit_settings("[ksef]", &format!("database_url = '{}'\n[ksef]", database.new_database()));
    office.edit_settings("scheduled = false", "nightly_roles = []");
    office.add_settings("[server]\nallow_private_webhooks = true");
    let (admin, nodes) = (office.key("ops --admin"), [office.serve(), office.serve()]);
    issue(&office, "client", 700);
    let (_receiver, url) = Receiver::start();
    let page = include_str!("../../docs/tenants.md").split_once("## From sign-up to erasure").unwrap().1;
    let blocks =
        page.split("\n## ").next().unwrap().split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let script: String =
        blocks.zip(nodes.iter().cycle()).map(|(block, node)| format!("SLUZA={}\n{block}", node.url)).collect();
    let mut shell = office.program("bash");
    shell.args(["-euo", "pipefail", "-c", &script]).env("ADMIN", &admin).env("CUSTOMER_URL", url);
    Ran::from(shell.output().unwrap()).exits(0).says("\"accepted\"").says("Backups");

    assert_eq!(ksef.counts(), (1, 0));
    let zip = zip::ZipArchive::new(Cursor::new(std::fs::read(office.path("customer.zip")).unwrap())).unwrap();
    let names = zip.file_names().map(|name| name.unwrap().to_string()).collect::<Vec<_>>().join(" ");
    for part in [".xml", ".pdf", "upo/", "invoices.jsonl", "history.jsonl", "audit.jsonl", "context.json"] {
        assert!(names.contains(part), "no {part} in {names}");
    }
    for node in &nodes {
        assert_eq!(node.get(&admin, "/v1/invoices").is(200)["invoices"], json!([]));
        assert_eq!(node.get(&admin, "/v1/webhooks").is(200)["webhooks"], json!([]));
        node.get(&admin, "/v1/contexts/7010002139").problem(404);
    }
    let audit = nodes[0].get(&admin, "/v1/audit?context=7010002139").is(200);
    assert_eq!(
        column(&audit["entries"], "action"),
        ["context.erased", "context.exported", "context.removed", "context.created"]
    );
}

#[test]
fn secrets_stay_sealed_through_a_rotation_and_a_wrong_key_stops_only_their_contexts() {
    let ksef = Ksef::start(&[]);
    let office = office_with_key(&ksef);
    let (admin, node) = (office.key("ops --admin"), office.serve());
    let replies = [
        node.put_context(&admin, OTHER_NIP, TOKEN).is(201).to_string(),
        node.get(&admin, &format!("/v1/contexts/{OTHER_NIP}")).is(200).to_string(),
        node.json(&admin, &format!("PUT /v1/contexts/{OTHER_NIP}"), json!({ "credential": TOKEN })).text(),
        node.get(&admin, "/v1/audit").text(),
    ];
    let old_key = std::fs::read(office.path("encryption.key")).unwrap();
    office.run("encryption-key rotate").exits(0).says("sealed anew: 1");
    assert_eq!(node.submit(&admin, "wait=60", sample_of(OTHER_NIP, "1")).is(202)["state"], "accepted");
    office.run("backup copy.db").exits(0);
    let files = ["copy.db", "data/sluza.db", "data/sluza.db-wal"].map(|file| std::fs::read(office.path(file)).unwrap());
    let texts = files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(replies.iter().chain(&texts).chain([&node.log()]).all(|text| !text.contains(TOKEN)));

    drop(node);
    let new_keys = std::fs::read(office.path("encryption.key")).unwrap();
    office.write("encryption.key", old_key);
    office.run(&format!("doctor --context {OTHER_NIP}")).exits(1).says("which this node lacks");
    let node = office.serve();
    assert_eq!(node.submit(&admin, "wait=60", sample("2")).is(202)["state"], "accepted");
    let stopped = node.submit(&admin, "", sample_of(OTHER_NIP, "3")).is(202);
    let state = || node.get(&admin, &path_of(&stopped, "")).is(200)["state"].clone();
    wait_until("it is blocked", || state() == "blocked");
    office.write("encryption.key", new_keys);
    wait_until("the right key lets it go on", || state() == "accepted");
}

#[test]
fn only_an_admin_manages_and_no_key_widens_its_rights() {
    let ksef = Ksef::start(&[]);
    let office = office_with_key(&ksef);
    let [admin, operator, short] =
        ["ops --admin", "all", "short --admin --expires 2099-01-01"].map(|own| office.key(own));
    let node = office.serve();
    node.put_context(&admin, OTHER_NIP, TOKEN).is(201);
    let tenant = node.new_key(&admin, json!({ "name": "t", "contexts": [OTHER_NIP], "manage_webhooks": true }));
    for key in [&operator, &tenant] {
        for line in ["PUT /v1/contexts/ID", "DELETE /v1/contexts/ID", "POST /v1/keys", "GET /v1/keys", "GET /v1/audit"]
        {
            assert_eq!(node.json(key, &line.replace("ID", OTHER_NIP), json!({})).problem(403), "admin_only", "{line}");
        }
    }
    let hook = |key: &str, url: &str, context: &str| {
        node.json(key, "POST /v1/webhooks", json!({ "url": url, "contexts": [context] }))
    };
    hook(&operator, "http://127.0.0.1/", NIP).problem(403);
    hook(&tenant, "http://127.0.0.1/", NIP).problem(404);
    for url in ["http://127.0.0.1:1/", "http://localhost/", "http://[::1]/", "file:///etc/passwd"] {
        hook(&tenant, url, OTHER_NIP).problem(400);
    }
    for request in
        [json!({ "name": "a", "admin": true }), json!({ "name": "a", "contexts": [] }), json!({ "name": "a" })]
    {
        node.json(&short, "POST /v1/keys", request).problem(400);
    }
    assert_eq!(node.put_context(&admin, NIP, TOKEN).problem(409), "in_settings_file");
    let stripe = json!({ "seller": { "name": "a", "address": "b" }, "stripe": { "api_key_file": "encryption.key" } });
    node.json(&admin, &format!("PUT /v1/contexts/{OTHER_NIP}"), stripe).problem(400);

    let soon = jiff::Timestamp::now() + std::time::Duration::from_secs(5);
    let passing = node.new_key(&admin, json!({ "name": "p", "contexts": [OTHER_NIP], "expires_at": soon }));
    node.get(&passing, "/v1/invoices").is(200);
    wait_until("the key expires", || node.get(&passing, "/v1/invoices").status == 401);
}

#[test]
fn a_webhook_hears_its_own_contexts_from_its_start_and_shows_its_failures() {
    let ksef = Ksef::start(&[]);
    let office = office_with_key(&ksef);
    office.add_settings("[server]\nallow_private_webhooks = true");
    let (admin, node) = (office.key("ops --admin"), office.serve());
    node.put_context(&admin, OTHER_NIP, TOKEN).is(201);
    let [tenant, colleague] = ["t", "c"]
        .map(|name| node.new_key(&admin, json!({ "name": name, "contexts": [OTHER_NIP], "manage_webhooks": true })));
    node.submit(&tenant, "wait=60", sample_of(OTHER_NIP, "before")).is(202);
    let (receiver, url) = Receiver::start();
    let hook = node.json(&tenant, "POST /v1/webhooks", json!({ "url": url, "events": ["invoice.accepted"] })).is(201);
    receiver.expect_secret(hook["secret"].as_str().unwrap());
    let path = format!("/v1/webhooks/{}", hook["id"].as_str().unwrap());
    node.get(&colleague, &path).problem(404);

    receiver.is_down.store(true, Ordering::SeqCst);
    node.submit(&admin, "wait=60", sample("theirs")).is(202);
    let own = node.submit(&tenant, "wait=60", sample_of(OTHER_NIP, "after")).is(202);
    wait_until("a failure is shown", || node.get(&tenant, &path).is(200)["failures"][0]["error"] == "it answered 502");
    receiver.is_down.store(false, Ordering::SeqCst);
    let event = receiver.wait_for("invoice.accepted");
    assert_eq!(event["data"]["id"], own["id"]);
    assert_eq!(node.post(&tenant, &format!("{path}/replay")).is(202)["queued"], 1);
    wait_until("it comes again", || receiver.events().len() == 2);
    assert_eq!(node.post(&tenant, &format!("{path}/test")).is(200)["delivered"], true);
    assert_eq!(column(&json!(receiver.events()), "type"), ["invoice.accepted", "invoice.accepted", "webhook.test"]);
    assert_eq!(node.get(&tenant, &path_of(&own, "")).is(200)["submitted_by"], "t");

    let redirect = stand_in(Router::new().route("/", post(async move || Redirect::temporary(&url))));
    let id = node.json(&admin, "POST /v1/webhooks", json!({ "url": redirect })).is(201)["id"].clone();
    let test = format!("/v1/webhooks/{}/test", id.as_str().unwrap());
    assert_eq!(node.post(&admin, &test).is(200)["error"], "it answered 307");
    assert_eq!(node.send(&admin, "DELETE /v1/keys/t", &[], "").status, 204);
    node.get(&admin, &path).problem(404);
    drop(node);
    office.edit_settings("allow_private_webhooks = true", "");
    assert!(office.serve().post(&admin, &test).text().contains("private"));
}

#[test]
fn removal_settles_what_may_have_left_and_a_context_that_returns_inherits_no_key() {
    let ksef = Ksef::start(&["slow_processing,times=1,seconds=6"]);
    let office = office_with_key(&ksef);
    let (admin, node) = (office.key("ops --admin"), office.serve());
    node.put_context(&admin, OTHER_NIP, TOKEN).is(201);
    let tenant = node.new_key(&admin, json!({ "name": "t", "contexts": [OTHER_NIP] }));
    let sent = node.submit(&tenant, "mode=online", sample_of(OTHER_NIP, "sent")).is(202);
    wait_until("KSeF has it", || ksef.has_seen(Operation::Send, 1));
    node.put_context(&admin, OTHER_NIP, "another token").is(200);
    ksef.sandbox.add_fault("unavailable,on=open_batch".parse().unwrap());
    let queued = node.submit(&tenant, "mode=batch", sample_of(OTHER_NIP, "queued")).is(202);

    let context = format!("/v1/contexts/{OTHER_NIP}");
    let erase = |confirm: &str| node.json(&admin, &format!("POST {context}/erase"), json!({ "confirm": confirm }));
    assert_eq!(erase(OTHER_NIP).problem(409), "not_erasable");
    assert_eq!(node.send(&admin, &format!("DELETE {context}"), &[], "").is(200)["cancelled"], 1);
    node.get(&tenant, &path_of(&sent, "")).problem(401);
    assert_eq!(node.submit(&admin, "", sample_of(OTHER_NIP, "late")).problem(422), "no_context");
    erase(NIP).problem(400);
    wait_until("it is settled", || node.get(&admin, &context).is(200)["unfinished"] == 0);
    let states = [&sent, &queued].map(|row| node.get(&admin, &path_of(row, "")).is(200)["state"].clone());
    assert_eq!((states, ksef.counts()), ([json!("accepted"), json!("cancelled")], (1, 0)));

    office.run(&format!("context export {OTHER_NIP}")).exits(0).says(&format!("{OTHER_NIP}.zip"));
    office.run(&format!("context erase {OTHER_NIP} --confirm {OTHER_NIP}")).exits(0).says("Backups");
    let user = Ran::from(office.program("id").arg("-un").output().unwrap()).stdout;
    assert_eq!(office.run("audit --json --action context.erased").rows()[0]["actor"], user.trim());
    node.put_context(&admin, OTHER_NIP, TOKEN).is(201);
    node.get(&tenant, "/v1/invoices").problem(401);
    assert_eq!(node.get(&admin, "/v1/invoices").is(200)["invoices"], json!([]));
    assert_eq!(node.submit(&admin, "wait=60", sample_of(OTHER_NIP, "sent")).is(202)["state"], "accepted");
    assert_eq!(ksef.counts().0, 1);
}

#[test]
fn a_key_does_not_read_a_context_that_has_left_the_settings() {
    let office = Office::at(&Ksef::start(&[]).url);
    office.write("a.xml", sample("1"));
    office.run("send --no-wait a.xml").exits(0);
    let key = office.key(&format!("erp --context {NIP}"));
    office.edit_settings(NIP, OTHER_NIP);
    assert_eq!(office.serve().get(&key, "/v1/invoices").is(200)["invoices"], json!([]));
    office.run(&format!("context export {NIP}")).exits(0);
    office.run(&format!("context remove {NIP}")).exits(0).says("cancelled: 1");
}

#[test]
#[ignore = "needs Chromium"]
fn an_office_adds_a_client_in_polish_by_uploading_two_files() {
    let ksef = Ksef::start(&[]);
    let office = office_with_key(&ksef);
    issue(&office, "client", 700);
    issue(&office, "other", 700);
    let (admin, node, browser) = (office.key("ops --admin"), office.serve(), Browser::start(&office));
    browser.open(&format!("{}/login?lang=pl", node.url));
    browser.press(&format!("{admin}{}", crate::browser::ENTER));
    browser.wait_for("Dodaj klienta");
    browser.photograph("clients");
    browser.choose("a[href='/contexts/new']");
    browser.wait_for("Logowanie do KSeF");
    browser.fill("[name=id]", "701-000-21-39");
    browser.fill("[name=name]", "Młyn <b>");
    for (key, outcome) in [("other.key", "Nic nie zapisano"), ("client.key", "Zapisano, logowanie działa")] {
        browser.fill("[name=certificate]", office.path("client.crt").to_str().unwrap());
        browser.fill("[name=private_key]", office.path(key).to_str().unwrap());
        browser.choose("#save");
        browser.wait_for(outcome);
        browser.photograph(key);
        assert_eq!(browser.eval("/kontekst/i.test(document.body.innerText)"), false);
    }
    assert_eq!(node.submit(&admin, "wait=60", sample_of("7010002139", "1")).is(202)["state"], "accepted");
    browser.open(&format!("{}/contexts/7010002139/leave", node.url));
    browser.choose("#remove");
    browser.wait_for("Obsługa zatrzymana");
    browser.fill("[name=confirm]", "7010002139");
    browser.photograph("leaving");
    browser.choose("#erase");
    browser.wait_for("Dane usunięte");
}

#[test]
fn a_new_credential_restarts_a_stalled_sync() {
    let ksef = Ksef::start(&[]);
    let office = office_with_key(&ksef);
    office.edit_settings("scheduled = false", "nightly_roles = []");
    let (admin, node) = (office.key("signup --admin"), office.serve());
    let count = |state: &str| {
        let cursors = node.get(&admin, "/v1/sync").is(200)["cursors"].take();
        cursors.as_array().unwrap().iter().filter(|own| own["context"] == OTHER_NIP && own["state"] == state).count()
    };
    node.put_context(&admin, OTHER_NIP, "invalid").is(201);
    wait_until("both roles have stalled", || count("stalled") == 2);
    node.put_context(&admin, OTHER_NIP, TOKEN).is(200);
    wait_until("both are synced", || count("synced") == 2);
}
