//! One caller, one file, one node or a full disk must not stop the others.

use std::io::{Read, Write};
use std::net::TcpStream;

use sluza_invoice::Hash;

use crate::api::zip;
use crate::node::{Node, call, column, path_of};
use crate::office::{Ksef, NIP, Office, sample, wait_until};
use crate::postgres_server::Postgres;
use crate::receiver::Receiver;
use crate::sandbox_process::SLUZA;

/// Sends a request's head and the start of its body, and then nothing.
fn stall(node: &Node, line: &str, headers: &str, (sent, declared): (usize, usize)) -> TcpStream {
    let mut stream = TcpStream::connect(node.url.trim_start_matches("http://").split('/').next().unwrap()).unwrap();
    let head = format!("{line} HTTP/1.1\r\nHost: sluza\r\n{headers}Content-Length: {declared}\r\n\r\n");
    // The server may have refused it already.
    let _ = stream.write_all(&[head.as_bytes(), &vec![b' '; sent]].concat());
    stream
}

fn status(node: &Node, path: &str) -> u16 {
    call("GET", &format!("{}{path}", node.url), &[], "").unwrap().status
}

fn alerts(node: &Node, key: &str) -> Vec<String> {
    column(&node.get(key, "/v1/alerts").is(200)["alerts"], "kind")
}

fn has_answer(stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    let has_answer = stream.peek(&mut [0]).is_ok();
    stream.set_nonblocking(false).unwrap();
    has_answer
}

#[test]
fn stalled_uploads_hold_nothing_that_another_key_needs_and_are_cut_off() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let (greedy, other, node) = (office.key("greedy"), office.key("other"), office.serve());
    let headers = format!("Authorization: Bearer {greedy}\r\nContent-Type: application/zip\r\n");
    let mut stalled: Vec<TcpStream> =
        (0..6).map(|_| stall(&node, "POST /v1/invoices", &headers, (1_000, 90_000_000))).collect();
    let _unsigned: Vec<TcpStream> =
        (0..40).map(|_| stall(&node, "POST /v1/stripe/any", "", (1_900_000, 2_000_000))).collect();

    let body = zip(&[("1.xml", &sample("1"))]);
    node.send(&other, "POST /v1/invoices", &[("content-type", "application/zip")], body).is(202);
    assert_eq!(call("POST", &format!("{}/v1/stripe/any", node.url), &[], "{}").unwrap().problem(400), "bad_signature");
    assert!(!has_answer(&stalled[5]));

    wait_until("an upload is cut off", || stalled.iter().any(has_answer));
    let mut answer = [0; 12];
    stalled.iter_mut().find(|stream| has_answer(stream)).unwrap().read_exact(&mut answer).unwrap();
    assert_eq!(&answer, b"HTTP/1.1 408");
}

/// The server runs out of file descriptors here, which it handles as it does its own limit on connections.
#[test]
fn a_key_that_takes_every_connection_loses_its_own_to_others() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let (greedy, other) = (office.key("greedy"), office.key("other"));
    let mut command = office.program("sh");
    command.args(["-c", "ulimit -n 120 && exec \"$0\" serve --listen 127.0.0.1:0", SLUZA]);
    let node = office.start(command);
    let headers = format!("Authorization: Bearer {greedy}\r\nContent-Type: application/xml\r\n");
    let stalled: Vec<TcpStream> = (0..200).map(|_| stall(&node, "POST /v1/invoices", &headers, (10, 1_000))).collect();

    assert_eq!(status(&node, "/healthz"), 200);
    node.submit(&other, "", sample("1")).is(202);
    assert!(has_answer(&stalled[0]) && !has_answer(&stalled[199]));
}

#[test]
fn stalled_heads_hold_none_of_the_pacing_proxys_memory() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let proxy = office.start(office.command("pace --listen 127.0.0.1:0"));
    let stalled: Vec<TcpStream> =
        (0..30).map(|_| stall(&proxy, "POST /v2/auth/challenge", "", (0, 16_000_000))).collect();
    assert_eq!(call("POST", &format!("{}/auth/challenge", proxy.url), &[], "{}").unwrap().status, 200);
    assert!(!stalled.iter().any(has_answer));
}

#[test]
fn a_key_that_is_revoked_during_a_wait_gets_no_result() {
    let ksef = Ksef::start(&["slow_processing,seconds=8"]);
    let office = Office::at(&ksef.url);
    let (key, node) = (office.key("erp"), office.serve());
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| node.submit(&key, "wait=60", sample("1")));
        wait_until("it is sent", || ksef.sandbox.ledger().invoices.len() == 1);
        office.run("key revoke erp").exits(0);
        assert_eq!(waiting.join().unwrap().problem(401), "unauthorized");
    });
}

#[test]
fn an_invoice_is_cancelled_while_ksef_is_unavailable() {
    let ksef = Ksef::start(&["unavailable"]);
    let office = Office::at(&ksef.url);
    let (key, node) = (office.key("erp"), office.serve());
    let body = zip(&[("1.xml", &sample("1")), ("2.xml", &sample("2"))]);
    let rows =
        node.send(&key, "POST /v1/invoices", &[("content-type", "application/zip")], body).is(202)["invoices"].clone();
    wait_until("they are packed", || node.get(&key, &path_of(&rows[0], "")).is(200)["state"] == "submitting");
    assert_eq!(office.run("cancel --json 1").exits(0).results(), ["cancelled"]);
    ksef.sandbox.clear_faults();
    assert_eq!(node.get(&key, &path_of(&rows[1], "?wait=90")).is(200)["state"], "accepted");
    assert_eq!(ksef.sandbox.ledger().invoices.len(), 1);
}

#[test]
fn a_node_without_the_token_leaves_filing_to_the_one_that_has_it_and_alerts() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let mut without_token = office.command("serve --listen 127.0.0.1:0");
    without_token.env_remove("KSEF_TOKEN");
    let (key, nodes) = (office.key("erp"), [office.serve(), office.start(without_token)]);
    for number in 0..6 {
        assert_eq!(nodes[number % 2].submit(&key, "wait=60", sample(&number.to_string())).is(202)["state"], "accepted");
    }
    wait_until("it alerts", || alerts(&nodes[0], &key) == ["credential_unusable"]);
    assert_eq!(ksef.counts(), (6, 0));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_number_that_is_too_long_for_an_index_is_refused_and_the_rest_go_on() {
    let (database, ksef) = (Postgres::start("fsync = off", &[]), Ksef::start(&[]));
    let office = Office::at(&ksef.url);
    office.edit_settings("[ksef]", &format!("database_url = '{}'\n[ksef]\nxsd_check = false", database.new_database()));
    office.add_settings("[server]\ninbox = 'inbox'\ninbox_quiet_time = 1");
    let long = sample(&(0..73_u8).map(|serial| Hash::of(&[serial]).to_string()).collect::<String>());
    for (name, xml) in
        [("in/1.xml", &long), ("in/2.xml", &sample("2")), ("inbox/1.xml", &long), ("inbox/3.xml", &sample("3"))]
    {
        office.write(name, xml);
    }
    assert_eq!(office.run("send --json in").exits(1).results(), ["invalid_value", "accepted"]);
    let (key, node) = (office.key("erp"), office.serve());
    assert_eq!(node.submit(&key, "", long).problem(422), "invalid_value");
    wait_until("both have left", || {
        office.path("inbox/failed/1.xml").exists() && office.path("inbox/done/3.xml").exists()
    });
}

/// The data folder and the inbox are small disks in a mount namespace of the server's own.
#[test]
#[ignore = "needs Linux user namespaces"]
fn a_full_disk_is_announced_and_work_resumes_when_there_is_room() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    office.add_settings("[server]\ninbox = 'inbox'");
    let receiver = Receiver::of(&office, "events = ['alert.fired']");
    let script = r#"
        for disk in data inbox; do mkdir $disk && mount -t tmpfs -o size=40m sluza $disk || exit 9; done
        "$0" key create erp --context "$1" > tenant-key
        "$0" key create ops > key && exec "$0" serve --listen 127.0.0.1:0
    "#;
    let mut command = office.program("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script, SLUZA, NIP]);
    let node = office.start(command);
    let [key, tenant_key] =
        ["key", "tenant-key"].map(|name| std::fs::read_to_string(office.path(name)).unwrap().trim().to_owned());
    let fill = |disk: &str, megabytes: usize| {
        let ballast = format!("/proc/{}/cwd/{disk}/ballast", node.process.0.id());
        std::fs::write(ballast, vec![1; megabytes << 20]).is_ok()
    };
    let has = |kind: &str, cause: &str| {
        let reply = node.get(&key, "/v1/alerts").is(200);
        reply["alerts"].as_array().unwrap().iter().any(|alert| alert["kind"] == kind && alert["cause"] == cause)
    };

    assert!(fill("data", 36) && fill("inbox", 37));
    wait_until("both warn", || has("disk_low", "store") && has("disk_low", "inbox"));
    assert_eq!(status(&node, "/readyz"), 200);
    assert!(!fill("inbox", 41));
    wait_until("the inbox is full", || has("disk_full", "inbox"));
    let overview = crate::dashboard::Visitor::log_in(&node, &tenant_key).get("/").text();
    assert!(overview.contains("Some invoices may not have reached Sluza"), "{overview}");

    assert!(!fill("data", 41));
    assert_eq!(status(&node, "/readyz"), 503);
    assert!(node.submit(&key, "", sample("1")).is(503)["detail"].as_str().unwrap().contains("the disk is full"));
    wait_until("it alerts", || has("disk_full", "store"));
    let is_announced =
        |event: &serde_json::Value| event["data"]["kind"] == "disk_full" && event["data"]["cause"] == "store";
    wait_until("a webhook says so", || receiver.events().iter().any(is_announced));
    assert_eq!(crate::monitoring::metric(&node, &key, "alerts", &["disk_full"]), 2.0);

    assert!(fill("data", 0));
    wait_until("it is ready again", || status(&node, "/readyz") == 200 && !has("disk_full", "store"));
    assert_eq!(node.submit(&key, &format!("wait=60&context={NIP}"), sample("1")).is(202)["state"], "accepted");
}
