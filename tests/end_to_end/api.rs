//! The HTTP API, as an ERP uses it.

use std::io::{Cursor, Write};

use serde_json::json;
use sluza_sandbox::Rate;

use crate::node::{call, column, path_of};
use crate::office::{Ksef, NIP, OTHER_NIP, Office, sample, sample_of};

pub(crate) fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn an_invoice_goes_from_submission_to_its_upo() {
    let ksef = Ksef::start(&["lose_reply,on=send,times=1"]);
    let office = Office::at(&ksef.url);
    let (key, node) = (office.key("erp"), office.serve());

    let filed = node.submit(&key, "wait=60&source_id=a%26b", sample("FV/1")).is(202);
    assert_eq!(ksef.sandbox.document(filed["ksef_number"].as_str().unwrap()).unwrap(), sample("FV/1"));
    assert_eq!(node.submit(&key, "", sample("FV/1")).is(200)["id"], filed["id"]);
    assert_eq!(node.get(&key, "/v1/invoices?source_id=a%26b").is(200)["invoices"][0]["id"], filed["id"]);
    assert_eq!(node.get(&key, &path_of(&filed, "/xml")).text(), sample("FV/1"));
    assert!(node.get(&key, &path_of(&filed, "/upo")).text().contains(filed["ksef_number"].as_str().unwrap()));
    assert_eq!(column(&node.get(&key, &path_of(&filed, "")).is(200)["attempts"], "outcome"), ["accepted"]);
    assert_eq!(node.post(&key, &path_of(&filed, "/cancel")).problem(409), "too_late");
    assert_eq!(node.post(&key, &path_of(&filed, "/retry")).is(200)["state"], "accepted");

    let conflict = node.submit(&key, "", sample("FV/1").replace("barką", "statkiem")).is(409);
    assert_eq!(conflict["conflict"]["ksef_number"], filed["ksef_number"]);
    let invalid = node.submit(&key, "", sample("FV/2").replace("barką", "\u{84}")).is(422);
    assert_eq!(column(&invalid["findings"], "code"), ["forbidden_character"]);
    let limits = node.get(&key, "/v1/limits").is(200);
    let sends = limits["limits"].as_array().unwrap().iter().find(|limit| limit["group"] == "invoiceSend").unwrap();
    assert_eq!(sends["hour"], json!({ "used": 1, "budget": 162, "limit": 180 }));
    assert_eq!(ksef.counts(), (1, 0));
    assert!(node.log().lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()), "{}", node.log());
}

#[test]
fn a_zip_is_filed_and_the_listing_and_the_feed_page_through_it() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let (key, node) = (office.key("erp"), office.serve());
    let files = zip(&[("1.xml", &sample("1")), ("bad.xml", "<a"), ("2.xml", &sample("2")), ("3.xml", &sample("3"))]);
    let submit = || node.send(&key, "POST /v1/invoices?wait=60", &[("content-type", "application/zip")], &*files);
    for status in [202, 200] {
        assert_eq!(column(&submit().is(status)["invoices"], "state"), ["accepted", "rejected", "accepted", "accepted"]);
    }

    let first = node.get(&key, "/v1/invoices?limit=2&state=accepted").is(200);
    let last = node.get(&key, &format!("/v1/invoices?cursor={}", first["next_cursor"].as_str().unwrap())).is(200);
    assert_eq!([column(&first["invoices"], "number"), column(&last["invoices"], "number")].concat(), ["3", "2", "1"]);
    assert!(last["next_cursor"].is_null());

    let (mut cursor, mut seen) = (String::new(), Vec::new());
    for has_more in [true, false, false] {
        let page = node.get(&key, &format!("/v1/changes?limit=2&cursor={cursor}")).is(200);
        seen.extend(column(&page["changes"], "type"));
        cursor = page["next_cursor"].as_str().unwrap().to_owned();
        assert_eq!(page["has_more"], has_more);
    }
    assert_eq!(seen, ["invoice.accepted"; 3]);
}

#[test]
fn an_idempotency_key_returns_the_first_invoice_and_a_queued_one_can_be_cancelled() {
    let ksef = Ksef::start(&["unavailable"]);
    let office = Office::at(&ksef.url);
    let (key, node) = (office.key("erp"), office.serve());
    let headers = [("content-type", "text/xml; charset=utf-8"), ("idempotency-key", "k")];
    let submit = |xml: String| node.send(&key, "POST /v1/invoices?mode=online&wait=100ms", &headers, xml);

    let first = submit(sample("1")).is(202);
    let again = submit(sample("1").replace("T06:00", "T07:00")).is(200);
    assert_eq!((&again["id"], &again["hash"], again["note"].is_string()), (&first["id"], &first["hash"], true));
    assert_eq!(submit(sample("2")).problem(422), "idempotency_key_reused");
    assert_eq!(node.get(&key, &path_of(&first, "/upo")).problem(409), "not_accepted");
    assert_eq!(node.post(&key, &path_of(&first, "/cancel")).is(200)["state"], "cancelled");
    assert_eq!(node.get(&key, "/v1/changes").is(200)["changes"][0]["actor"], "erp");
}

#[test]
fn an_idempotency_key_hides_no_second_invoice_of_a_zip() {
    let office = Office::at(&Ksef::start(&[]).url);
    let (key, node) = (office.key("erp"), office.serve());
    let submit = |hour: &str| {
        let [one, other] = [sample("1"), sample("1").replace("barką", "statkiem")].map(|xml| xml.replace("T06", hour));
        let headers = [("content-type", "application/zip"), ("idempotency-key", "k")];
        node.send(&key, "POST /v1/invoices", &headers, zip(&[("a.xml", &one), ("b.xml", &other)]))
    };
    assert_eq!(column(&submit("T06").is(202)["invoices"], "reason_code"), ["-", "number_conflict"]);
    let again = &submit("T07").is(200)["invoices"];
    assert!(again[0]["note"].is_string() && again[1]["reason_code"] == "number_conflict", "{again}");
}

#[test]
fn a_key_cannot_take_or_probe_the_numbers_of_another_context() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    office.add_settings(&format!("[[contexts]]\nnip = '{OTHER_NIP}'\nname = 'Młyn'\ntoken_env = 'KSEF_TOKEN'"));
    let (own, other, node) = (office.key("a --context Żegluga"), office.key("b --context młyn"), office.serve());
    node.submit(&other, "wait=60", sample_of(OTHER_NIP, "1")).is(202);
    assert!(!node.get(&own, "/v1/limits").text().contains("global"), "shared groups tell of other contexts");

    let self_billed = sample_of(OTHER_NIP, "1")
        .replace("<P_17>2", "<P_17>1")
        .replace("7010002139</NIP><Nazwa>Młyn", "5265877635</NIP><Nazwa>Młyn");
    assert_eq!(
        node.submit(&own, "", self_billed).is(202)["context"],
        NIP,
        "only KSeF may say that the number is taken"
    );
    for query in [String::new(), format!("context={NIP}")] {
        assert_eq!(node.submit(&own, &query, sample_of(OTHER_NIP, "1")).problem(422), "no_context");
    }
}

#[test]
fn keys_are_hashed_limited_and_revocable() {
    let office = Office::at(&Ksef::start(&[]).url);
    office.add_settings("[server]\ncalls_per_minute = 3");
    let (key, reader, node) = (office.key("erp"), office.key("books --read-only"), office.serve());
    for path in ["/healthz", "/readyz"] {
        assert_eq!(call("GET", &format!("{}{path}", node.url), &[], "").unwrap().status, 200);
    }
    assert_eq!(call("GET", &format!("{}/v1/invoices", node.url), &[], "").unwrap().problem(401), "unauthorized");
    assert_eq!(node.submit(&reader, "", sample("1")).problem(403), "read_only");
    for remaining in ["2", "1", "0"] {
        assert_eq!(node.get(&key, "/v1/invoices").headers["x-ratelimit-remaining"], remaining);
    }
    let refused = node.get(&key, "/v1/invoices");
    assert!(refused.headers.contains_key("retry-after") && refused.headers["x-ratelimit-limit"] == "3");
    assert_eq!(refused.problem(429), "rate_limited");

    office.run("key revoke erp").exits(0);
    crate::office::wait_until("the key stops working", || node.get(&key, "/v1/invoices").status == 401);
    assert_eq!(office.run("key list --json").exits(0).rows()[1]["read_only"], true);
    for file in std::fs::read_dir(office.path("data")).unwrap() {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).contains(&reader));
    }
}

#[test]
fn mistakes_are_named() {
    let office = Office::at(&Ksef::start(&[]).url);
    let (key, node) = (office.key("erp"), office.serve());
    for (path, words) in [
        ("/v1/invoices?state=done", "state must be one of"),
        ("/v1/invoices?limit=0", "limit must be from 1 to 1000"),
        ("/v1/invoices?since=yesterday", "since must be a day"),
        ("/v1/invoices?stat=queued", "unknown field `stat`"),
        ("/v1/changes?cursor=7", "cursor is not one"),
        ("/v1/invoices/1?wait=1h", "up to 5m"),
    ] {
        assert!(node.get(&key, path).is(400)["detail"].as_str().unwrap().contains(words), "{path}");
    }
    assert_eq!(node.send(&key, "POST /v1/invoices", &[], sample("1")).problem(415), "unsupported_media_type");
    assert_eq!(node.send(&key, "DELETE /v1/invoices", &[], "").problem(405), "wrong_method");
    assert_eq!(node.submit(&key, "", vec![b' '; 3_000_001]).problem(413), "too_large");
}

#[test]
fn replies_fit_the_openapi_document() {
    let ksef = Ksef::start(&[]);
    let office = crate::tenants::office_with_key(&ksef);
    office.add_settings("[server]\nallow_private_webhooks = true");
    let (key, node) = (office.key("ops --admin"), office.serve());
    let document = node.get(&key, "/v1/openapi.json").is(200);
    let json = [("content-type", "application/json")];
    let webhook = node
        .send(&key, "POST /v1/webhooks", &json, r#"{"url": "http://127.0.0.1:9/", "events": ["purchase.received"]}"#)
        .is(201);
    let invoice = node.submit(&key, "wait=60", sample("1")).is(202);
    let mut checked = 0;
    for (path, item) in document["paths"].as_object().unwrap() {
        let mut schema = item["get"]["responses"]["200"]["content"]["application/json"]["schema"].clone();
        if !schema.is_null() && !path.contains("{ksef_number}") && path != "/v1/collective-ids/{id}" {
            schema["components"] = document["components"].clone();
            let id = match path.split('/').nth(2) {
                Some("contexts") => NIP,
                Some("webhooks") => webhook["id"].as_str().unwrap(),
                _ => invoice["id"].as_str().unwrap(),
            };
            let query = if path == "/v1/verify" { "?month=2026-11" } else { "" };
            let reply = node.get(&key, &(path.replace("{id}", id) + query)).is(200);
            assert_eq!(jsonschema::validate(&schema, &reply).err().map(|error| error.to_string()), None, "{path}");
            checked += 1;
        }
    }
    assert!(checked >= 5);
}

#[test]
fn a_context_that_is_paused_flooded_or_locked_out_delays_no_other() {
    const LOCKED_OUT: &str = "1111111111";
    let ksef = Ksef::start(&["throttle,on=send,times=1,seconds=3000"]);
    ksef.sandbox.set_rate(NIP, "batchSession", Rate { per_second: 1, per_minute: 1, per_hour: 1 });
    let office = Office::at(&ksef.url);
    office.add_settings(&format!(
        "[credentials]\ntoken_env = 'KSEF_TOKEN'\n[[contexts]]\nnip = {OTHER_NIP}\n\
         [[contexts]]\nnip = {LOCKED_OUT}\ntoken_file = 'missing'"
    ));
    office.write_invoices("flood", 300);
    office.run("send --no-wait --mode online flood").exits(0);
    let (key, node) = (office.key("office"), office.serve());
    node.wait_for_log("KSeF answered 429");

    let blocked = node.submit(&key, "wait=60", sample_of(LOCKED_OUT, "1")).is(202);
    assert_eq!((&blocked["state"], &blocked["reason_code"]), (&json!("blocked"), &json!("login_failed")));
    assert_eq!(node.submit(&key, "wait=60", sample_of(OTHER_NIP, "1")).is(202)["state"], "accepted");
    assert_eq!(ksef.counts(), (1, 0));

    office.write("missing", "a token");
    office.signal(&node.process.0, "HUP");
    crate::office::wait_until("the fixed context files", || ksef.counts() == (2, 0));
}
