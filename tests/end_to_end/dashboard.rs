//! The dashboard, over plain HTTP and in a browser.

use crate::browser::{Browser, ENTER};
use crate::node::{Node, Reply, call};
use crate::office::{Ksef, NIP, OTHER_NIP, Office, sample, sample_of};

const HOSTILE: &str = "<img src=x onerror=\"document.title='run'\">";

/// Someone who is logged in.
pub(crate) struct Visitor<'a> {
    node: &'a Node,
    cookie: String,
}

impl<'a> Visitor<'a> {
    pub(crate) fn log_in(node: &'a Node, key: &str) -> Self {
        let reply = call("POST", &format!("{}/login", node.url), &[], format!("key={key}")).unwrap();
        let cookie = reply.headers["set-cookie"].to_str().unwrap();
        assert!(cookie.contains("HttpOnly") && !cookie.contains(key), "{cookie}");
        Self { node, cookie: cookie.split(';').next().unwrap().to_owned() }
    }

    pub(crate) fn get(&self, path: &str) -> Reply {
        call("GET", &format!("{}{path}", self.node.url), &[("cookie", &self.cookie)], "").unwrap()
    }

    pub(crate) fn form_token(&self) -> String {
        let page = self.get("/").text();
        let token = page.split_once("name=\"form_token\" value=\"").unwrap().1.split('"').next().unwrap();
        url::form_urlencoded::Serializer::new(String::new()).append_pair("form_token", token).finish()
    }

    fn post(&self, path: &str, headers: &[(&str, &str)], form: &str) -> u16 {
        self.send("POST", path, headers, form).status
    }

    pub(crate) fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], form: &str) -> Reply {
        let headers = [headers, &[("cookie", &self.cookie)]].concat();
        call(method, &format!("{}{path}", self.node.url), &headers, form).unwrap()
    }
}

fn page_of(invoice: &serde_json::Value) -> String {
    format!("/invoices/{}", invoice["id"].as_str().unwrap())
}

#[test]
fn a_login_sees_only_its_contexts_and_ends_with_its_key() {
    let ksef = Ksef::start(&["invoice_failure,code=470"]);
    let office = Office::at(&ksef.url);
    office.add_settings(&format!("[[contexts]]\nnip = '{OTHER_NIP}'\ntoken_env = 'KSEF_TOKEN'"));
    let (all, own, node) = (office.key("all"), office.key("own --context Żegluga"), office.serve());
    let theirs = node.submit(&all, "wait=60", sample_of(OTHER_NIP, "theirs")).is(202);
    node.wait_for_log("an alert fired");

    let (operator, client) = (Visitor::log_in(&node, &all), Visitor::log_in(&node, &own));
    for path in ["/", "/invoices", "/invoices?q=heir", "/alerts"] {
        assert!(operator.get(path).text().contains(OTHER_NIP), "{path}");
        assert!(!client.get(path).is(200).to_string().contains(OTHER_NIP), "{path}");
    }
    for path in [page_of(&theirs), page_of(&theirs) + "/xml", format!("/contexts/{OTHER_NIP}")] {
        assert_eq!((operator.get(&path).status, client.get(&path).status), (200, 404), "{path}");
    }

    let stranger = Visitor { node: &node, cookie: format!("sluza_login={all}") };
    assert_eq!(stranger.get("/alerts").headers["location"], "/login?next=%2Falerts");
    assert_eq!(stranger.post("/login", &[], "key=wrong"), 401);
    for elsewhere in ["//example.com", "/%5Cexample.com", "https://example.com"] {
        let reply = call("POST", &format!("{}/login?next={elsewhere}", node.url), &[], format!("key={all}"));
        assert_eq!(reply.unwrap().headers["location"], "/");
    }
    assert_eq!((operator.post("/logout", &[], &operator.form_token()), operator.get("/").status), (303, 303));
    office.run("key revoke own").exits(0);
    crate::office::wait_until("the login ends", || client.get("/").status == 303);
}

#[test]
fn a_retry_needs_our_own_form_and_a_key_that_may_write() {
    let ksef = Ksef::start(&["invoice_failure,times=1,code=470"]);
    let office = Office::at(&ksef.url);
    let (key, reading, node) = (office.key("anna"), office.key("books --read-only"), office.serve());
    let invoice = node.submit(&key, "wait=60", sample("1")).is(202);
    let (anna, reader) = (Visitor::log_in(&node, &key), Visitor::log_in(&node, &reading));
    let (retry, token) = (page_of(&invoice) + "/retry", anna.form_token());

    assert_eq!(anna.post(&retry, &[], ""), 403);
    assert_eq!(anna.post(&retry, &[], &reader.form_token()), 403);
    assert_eq!(anna.post(&retry, &[("sec-fetch-site", "same-site")], &token), 403);
    assert_eq!(anna.post(&retry, &[("origin", "http://example.com")], &token), 403);
    assert_eq!(reader.post(&retry, &[], &reader.form_token()), 403);
    assert!(!anna.get(&page_of(&invoice)).text().contains("Resumed"));

    for _ in 0..3 {
        assert_eq!(anna.post(&retry, &[("origin", &node.url)], &token), 303);
    }
    assert_eq!(node.get(&key, &format!("/v1{}?wait=60", page_of(&invoice))).is(200)["state"], "accepted");
    assert_eq!(anna.get(&page_of(&invoice)).text().matches("Resumed by anna").count(), 1);
    assert_eq!(ksef.counts(), (1, 0));
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_an_operator_finds_a_blocked_invoice_and_retries_it_by_keyboard() {
    let ksef = Ksef::start(&["lose_reply,on=send,times=1", "invoice_failure,times=1,code=470"]);
    let office = Office::at(&ksef.url);
    let (key, node, browser) = (office.key("anna"), office.serve(), Browser::start(&office));
    browser.open(&node.url);
    browser.press(&format!("{key}{ENTER}"));
    browser.wait_for("Everything is filed");

    browser.eval("window.wasNotReloaded = true");
    node.submit(&key, "", sample(HOSTILE)).is(202);
    browser.wait_for("Needs you: 1 invoice");
    browser.wait_for("Do not issue it again");
    assert_eq!(browser.eval("window.wasNotReloaded"), true);

    browser.choose("a[href='/invoices?state=blocked']");
    browser.wait_for(HOSTILE);
    browser.choose("tbody th a");
    browser.wait_for("Attempt 1, online");
    assert_eq!(browser.eval("document.querySelectorAll('main img').length"), 0);
    browser.photograph("invoice-blocked");
    browser.choose("#retry");
    for words in ["Resumed by anna", "Attempt 2, online", "Download the UPO"] {
        browser.wait_for(words);
    }
    assert_eq!(ksef.counts(), (1, 0));

    ksef.sandbox.add_fault("throttle,on=send,times=1,seconds=600".parse().unwrap());
    node.submit(&key, "", sample("2")).is(202);
    browser.open(&format!("{}/contexts/{NIP}?lang=pl", node.url));
    browser.wait_for("Przerwa po kodzie 429, jeszcze 9 min 5");
    let gauges = "[...document.querySelectorAll('#group-invoiceSend [role=meter]')].map(gauge => gauge.ariaValueMax)";
    assert_eq!(browser.eval(gauges), serde_json::json!(["9", "27", "162"]));
    assert_eq!(browser.eval("document.querySelectorAll('#group-invoiceSend :is(.chart, .forecast)').length"), 2);

    browser.resize(375, 800);
    for (name, path) in [("overview", "/"), ("invoices", "/invoices"), ("context", &format!("/contexts/{NIP}"))] {
        browser.open(&format!("{}{path}", node.url));
        assert_eq!(
            browser.eval("[document.documentElement.lang, document.body.scrollWidth]"),
            serde_json::json!(["pl", 375])
        );
        browser.photograph(&format!("phone-{name}"));
    }
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_the_demo_shows_live_traffic() {
    let office = Office::empty();
    let (demo, browser) = (office.start(office.command("demo --serve --listen 127.0.0.1:0")), Browser::start(&office));
    browser.open(&demo.url);
    browser.press(ENTER);
    browser.wait_for("Młyn Testowy");
    browser.wait_for("Needs you: 1 invoice");
    browser.photograph("overview");
    browser.choose("nav a[href='/archive']");
    browser.wait_for("PLN");
    browser.photograph("archive");
    browser.choose("tbody th a");
    browser.wait_for("Przewóz zboża barką");
    browser.photograph("archived-invoice");
    assert_eq!(browser.errors(), [""; 0]);
}
