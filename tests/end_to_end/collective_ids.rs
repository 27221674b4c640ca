//! Collective identifiers, judged by the sandbox's ledger.

use serde_json::{Value, json};
use sluza_sandbox::{Config, Contract, Operation};

use crate::archive::{SUPPLIER, let_the_mark_pass, prompt_ksef, purchase};
use crate::browser::Browser;
use crate::browsing::{click, log_in};
use crate::node::column;
use crate::office::{Ksef, NIP, OTHER_NIP, Office, sample_of};

fn with_purchases(ksef: Ksef) -> (Ksef, Office, [String; 3]) {
    let numbers = ["1", "2", "3"].map(|number| ksef.sandbox.plant(purchase(number, "Młyn"), false).unwrap());
    let_the_mark_pass();
    let office = Office::at(&ksef.url);
    (ksef, office, numbers)
}

fn made(ksef: &Ksef) -> Vec<String> {
    ksef.sandbox.ledger().collective_ids.into_iter().map(|made| made.identifier).collect()
}

#[test]
fn the_same_invoices_always_give_the_same_identifier_and_their_seller_can_look_it_up() {
    let (ksef, office, [one, two, three]) = with_purchases(prompt_ksef(&[]));
    let create = |numbers: &str| office.run(&format!("collective-id create {numbers}"));
    let other = ksef.sandbox.plant(sample_of("9512003457", "4").replace(OTHER_NIP, NIP), false).unwrap();
    create(&one).exits(1).says("2 to 500");
    create(&format!("{one} {one}")).exits(1).says("twice");
    create(&format!("{one} {other}")).exits(1).says("one seller");
    create(&format!("{one} {}", two.replace(SUPPLIER, "1132191234"))).exits(1).says("typing error");
    assert!(ksef.sandbox.calls().is_empty(), "no quota is spent on what the contract forbids");

    let identifier = create(&format!("{one} {two}")).exits(0).says("transfer's title").stdout.trim().to_owned();
    assert_eq!(create(&format!("{} {one} --again", two.to_lowercase())).exits(0).stdout.trim(), identifier);
    assert_eq!(made(&ksef), [identifier.as_str()]);
    let not_ours = ksef.sandbox.plant(sample_of(SUPPLIER, "5"), false).unwrap();
    create(&format!("{three} {not_ours}")).exits(1).says("Nothing was made");
    for list in ["list", "list --from-ksef", &format!("list --invoice {two}")] {
        assert_eq!(
            column(&office.run(&format!("collective-id {list} --json")).exits(0).rows().into(), "identifier"),
            made(&ksef)
        );
    }

    let seller = Office::at(&ksef.url);
    seller.edit_settings(NIP, SUPPLIER);
    seller.run(&format!("collective-id show {identifier}")).exits(0).says(&one).says(&two);
    office.run("collective-id show 1111111111-IZ202607-65ED02180000-E7").exits(2).says("no such");
}

#[test]
fn after_a_lost_reply_the_identifier_is_adopted_and_only_an_explicit_request_sends_again() {
    for (fault, has_arrived) in
        [("lose_reply", true), ("server_error_after", true), ("lose_request", false), ("bad_gateway", false)]
    {
        let (ksef, office, [one, two, three]) =
            with_purchases(prompt_ksef(&[&format!("{fault},on=create_collective_id,skip=1,times=1")]));
        office.run(&format!("collective-id create {one} {two} {three}")).exits(0);
        let create = format!("collective-id create {one} {two}");
        if !has_arrived {
            for _ in 0..2 {
                assert_eq!(office.run(&create).exits(3).says("unknown").stdout, "");
            }
            assert_eq!(office.run("collective-id list --json").results(), ["unknown", "created"]);
            assert_eq!(made(&ksef).len(), 1);
        }
        let identifier = office.run(&format!("{create}{}", if has_arrived { "" } else { " --again" })).exits(0).stdout;
        assert_eq!(made(&ksef)[1..], [identifier.trim()], "{fault}");
    }
}

#[test]
fn callers_that_race_make_one_identifier_and_a_late_request_is_adopted() {
    let (ksef, office, [one, two, _]) =
        with_purchases(prompt_ksef(&["late_request,on=create_collective_id,times=1,seconds=3"]));
    let (key, node) = (office.key("erp"), office.serve());
    let body = json!({ "ksef_numbers": [one, two] }).to_string();
    let create = || node.send(&key, "POST /v1/collective-ids", &[], body.clone());
    let first = std::thread::scope(|scope| [(); 6].map(|()| scope.spawn(create)).map(|call| call.join().unwrap()));
    assert!(first.iter().all(|reply| reply.status < 300));
    crate::office::wait_until("it arrives", || {
        ksef.has_seen(Operation::CreateCollectiveId, 1) && !made(&ksef).is_empty()
    });
    assert_eq!(create().is(200)["transfer_title"], json!(made(&ksef).concat()));
    assert_eq!(column(&node.get(&key, "/v1/collective-ids").is(200)["collective_ids"], "state"), ["created"]);
}

#[test]
fn an_environment_without_these_routes_is_named() {
    let (_ksef, office, [one, two, _]) =
        with_purchases(Ksef::with(Config { contract: Contract::V2_6_1, ..Config::default() }, &[]));
    office.run(&format!("collective-id create {one} {two}")).exits(1).says("does not offer");
    assert_eq!(office.run("collective-id list").exits(0).stdout, "");
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_ticked_invoices_get_a_title_for_their_transfer() {
    let (ksef, office, _) = with_purchases(prompt_ksef(&["lose_request,on=create_collective_id,times=1"]));
    office.run("sync --role seller --role buyer").exits(0);
    let (key, node, browser) = (office.key("books"), office.serve(), Browser::start(&office));
    log_in(&browser, &node, &key);
    browser.open(&format!("{}/archive?lang=pl", node.url));
    ["tbody tr:first-child .tick", "tbody tr:last-child .tick"].iter().for_each(|tick| click(&browser, tick));
    browser.photograph("archive-ticked");
    click(&browser, "#collect button");
    browser.wait_for("Wynik jest nieznany");
    browser.photograph("collective-id-unknown");
    browser.choose("#again");
    browser.wait_for("Wpisz w tytule przelewu");
    browser.wait_for("246,00");
    browser.photograph("collective-id");
    assert_eq!(browser.eval("document.querySelector('#transfer-title').innerText"), made(&ksef).concat());
    browser.open(&format!("{}/collective-ids", node.url));
    browser.wait_for(&made(&ksef).concat());
    browser.photograph("collective-ids");
    assert_eq!(browser.errors(), [] as [Value; 0]);
}
