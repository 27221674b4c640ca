//! Lists, tabs, languages and small screens, in a browser.

use serde_json::json;

use crate::archive::{let_the_mark_pass, prompt_ksef};
use crate::browser::{Browser, ENTER};
use crate::node::{Node, path_of};
use crate::office::{Ksef, NIP, OTHER_NIP, Office, sample, sample_of, wait_until};

pub(crate) fn log_in(browser: &Browser, node: &Node, key: &str) {
    browser.open(&format!("{}/login", node.url));
    browser.press(&format!("{key}{ENTER}"));
    wait_until("it is logged in", || browser.eval("location.pathname") == "/");
}

pub(crate) fn click(browser: &Browser, selector: &str) {
    browser.eval(&format!("document.querySelector({}).click()", json!(selector)));
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_an_accountant_pages_searches_and_downloads_what_the_form_says() {
    let ksef = prompt_ksef(&[]);
    let office = Office::at(&ksef.url);
    office.write_invoices("in", 120);
    office.write("in/z.xml", sample("ŁÓDŹ/7/2026").replace(">VAT<", ">ZAL<"));
    office.run("send in").exits(0);
    let_the_mark_pass();
    office.run("sync --role seller --role buyer").exits(0);
    let (key, node, browser) = (office.key("books"), office.serve(), Browser::start(&office));
    log_in(&browser, &node, &key);
    let rows = || browser.eval("[...document.querySelectorAll('tbody th a')].map(link => link.innerText).join()");

    for (list, field) in [("/invoices", "q"), ("/archive", "number")] {
        browser.open(&format!("{}{list}", node.url));
        browser.wait_for("121 invoices");
        let mut pages = vec![rows()];
        for _ in 0..2 {
            click(&browser, "#older");
            wait_until("the older page is there", || !pages.contains(&rows()) && rows() != "");
            pages.push(rows());
        }
        for expected in [&pages[1], &pages[0]] {
            click(&browser, "#newer");
            wait_until("the newer page is back", || rows() == *expected);
        }
        let field = format!("[name={field}]");
        browser.fill(&field, &format!("lodz/7{ENTER}"));
        wait_until("it is found", || rows() == "ŁÓDŹ/7/2026");
        browser.wait_for("Advance");
        browser.back();
        browser.wait_for("121 invoices");
        assert_eq!(browser.eval(&format!("document.querySelector('{field}').value")), "");
    }

    browser.save_downloads_in(&office.path("saved"));
    browser.fill("[name=number]", "in/11");
    click(&browser, "#csv");
    wait_until("it is saved", || office.path("saved/invoices.csv").exists());
    assert_eq!(std::fs::read_to_string(office.path("saved/invoices.csv")).unwrap().lines().count(), 2);
    click(&browser, ".filters .primary");
    browser.wait_for("With longer numbers: 11 invoices");
    browser.photograph("archive-search");
    click(&browser, "tbody th a");
    browser.wait_for("Its filing");
    click(&browser, "#upo");
    wait_until("the UPO is saved", || office.path("saved/UPO-in_11.xml").exists());
    click(&browser, "#filing");
    browser.wait_for("Timeline");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_tabs_keep_their_language_and_their_forms() {
    let ksef = Ksef::start(&["invoice_failure,times=1,code=470"]);
    let office = Office::at(&ksef.url);
    let (key, node, browser) = (office.key("anna"), office.serve(), Browser::start(&office));
    let blocked = node.submit(&key, "wait=60", sample("1")).is(202);
    log_in(&browser, &node, &key);
    browser.open(&format!("{}/?lang=pl", node.url));
    browser.open(&format!("{}{}", node.url, &path_of(&blocked, "")[3..]));
    browser.wait_for("Ponów");

    let polish = browser.switch_to(None);
    log_in(&browser, &node, &key);
    click(&browser, "a[lang=en]");
    browser.wait_for("Needs you: 1 invoice");
    let english = browser.switch_to(Some(&polish));
    click(&browser, "#retry");
    browser.wait_for("Pobierz UPO");
    browser.switch_to(Some(&english));
    browser.wait_for("Everything is filed");
    click(&browser, "nav a[href='/alerts']");
    wait_until("it is still English", || browser.eval("document.title") == "Alerts · Sluza");

    for path in ["/invoice", "/invoices/nothing", "/invoices/retry"] {
        browser.open(&format!("{}{path}", node.url));
        browser.wait_for("There is no such page");
        assert_eq!(browser.eval("document.querySelectorAll('nav a').length"), 4, "{path}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_polish_pages_have_no_english_and_fit_small_screens() {
    let ksef = Ksef::start(&["lose_reply,on=send,times=1", "invoice_failure,times=1,code=450"]);
    let office = Office::at(&ksef.url);
    office.edit_settings("Żegluga", "Przedsiębiorstwo Żeglugi Śródlądowej");
    office.add_settings(&format!("[[contexts]]\nnip = '{OTHER_NIP}'\ntoken_file = 'brak'"));
    office.add_settings("[server]\ninbox = 'wejscie'\ninbox_quiet_time = 0.5");
    let (key, node, browser) = (office.key("anna"), office.serve(), Browser::start(&office));
    let rejected = node.submit(&key, "wait=60", sample("FV/1/2026")).is(202);
    let blocked = node.submit(&key, "wait=60", sample_of(OTHER_NIP, "FV/2/2026")).is(202);
    ksef.sandbox.add_fault("throttle,on=send,seconds=900".parse().unwrap());
    let held = node.submit(&key, "mode=online", sample("FV/3/2026")).is(202);
    office.write("wejscie/zepsuta.xml", sample("FV/4/2026").replace("</Fa>", "</Fx>"));
    office.write("wejscie/zajeta.xml", sample("FV/3/2026").replace("Przewóz", "Transport"));
    log_in(&browser, &node, &key);
    browser.wait_for("Refused by the inbox");
    browser.wait_for("2 invoices and 2 files");
    browser.open(&format!("{}/?lang=pl", node.url));

    let english = r"/\b(the|is|of|and|not|must|with|file|such|expected|error|trace|inbox|invoice\w*|\w+Session)\b/i";
    let [rejected, blocked, held] = [rejected, blocked, held].map(|invoice| path_of(&invoice, "")[3..].to_owned());
    for (name, path) in [
        ("overview", "/"),
        ("context", &format!("/contexts/{NIP}")),
        ("invoices", "/invoices?q=fv"),
        ("rejected", &rejected),
        ("blocked", &blocked),
        ("held", &held),
        ("refusals", "/refusals?unresolved=true"),
        ("archive", "/archive"),
        ("alerts", "/alerts"),
        ("mistake", "/invoices?since=wczoraj"),
        ("mistake", "/archive?role=szef"),
        ("failure", "/archive.zip?month=2026-02"),
    ] {
        for width in [320, 768, 1280] {
            browser.resize(width, 1100);
            browser.open(&format!("{}{path}", node.url));
            let widths =
                "[document.body, document.querySelector('nav')].map(box => box.scrollWidth <= box.clientWidth)";
            assert_eq!(browser.eval(widths), json!([true, true]), "{path} at {width}");
            let narrowest =
                "Math.min(999, ...[...document.querySelectorAll('tbody th')].map(cell => cell.clientWidth))";
            assert!(browser.eval(narrowest).as_u64() > Some(180), "{path} at {width}");
            browser.photograph(&format!("pl-{name}-{width}"));
        }
        assert_eq!(browser.eval(&format!("document.body.textContent.match({english})")), json!(null), "{path}");
    }
}
