//! `sluza sync` and `sluza archive`, and the same through `sluza serve`.

use std::io::Cursor;
use std::time::Duration;

use sluza_sandbox::{Config, Operation};

use crate::dashboard::Visitor;
use crate::node::column;
use crate::office::{Ksef, NIP, OTHER_NIP, Office, sample, sample_of, wait_until};
use crate::receiver::Receiver;

pub(crate) const SUPPLIER: &str = "1132191233";

pub(crate) fn prompt_ksef(faults: &[&str]) -> Ksef {
    let times =
        Config { processing_time: Duration::from_millis(100), storage_delay: Duration::ZERO, ..Config::default() };
    Ksef::with(Config { export_size: 20, export_part_bytes: 5_000, ..times }, faults)
}

pub(crate) fn purchase(number: &str, supplier: &str) -> String {
    sample_of(SUPPLIER, number).replace(OTHER_NIP, NIP).replace("Żegluga Przykładowa", supplier)
}

/// The sandbox's mark is a moment behind.
pub(crate) fn let_the_mark_pass() {
    std::thread::sleep(Duration::from_millis(300));
}

#[test]
fn a_sync_copies_everything_once_and_the_archive_answers_without_ksef() {
    let ksef =
        prompt_ksef(&["corrupt_part,times=1", "expired_links,times=2", "lose_reply,on=download_part,skip=3,times=1"]);
    let office = Office::at(&ksef.url);
    office.write_invoices("in", 30);
    office.run("send in").exits(0);
    let bought = ksef.sandbox.plant(purchase("12/2026", "=cmd|Łódź; \"A\""), false).unwrap();
    let broken = ksef.sandbox.plant(purchase("B", "Złom"), true).unwrap();
    let_the_mark_pass();
    office.run("archive").exits(0).says("`sluza sync` fills it");
    assert_eq!(office.run("sync --json").exits(0).results(), ["synced"; 4]);
    office.run("sync --role seller").exits(0).says("complete up to");

    let (holdings, stored) = (ksef.sandbox.holdings(), ksef.sandbox.document(&broken).unwrap());
    drop(ksef);
    let rows = office.run("archive --json").exits(0).rows();
    assert_eq!(rows.len(), 32);
    assert!(
        holdings
            .iter()
            .all(|held| rows.iter().any(|row| row["ksef_number"] == held.ksef_number && row["hash"] == held.hash))
    );
    for (filters, count) in [
        ("--role buyer", 2),
        ("--counterparty lodz --amount 123,00", 1),
        ("--month 2026-02 --number in/2", 1),
        ("--since 2026-02-03", 0),
        ("--flawed --counterparty złom", 1),
    ] {
        assert_eq!(office.run(&format!("archive --json {filters}")).exits(0).rows().len(), count, "{filters}");
    }
    office.run("archive --amount 1,234").exits(2).says("at most two decimals");
    office.run(&format!("archive {bought}")).exits(0).says("Przewóz zboża barką").says("Total");
    office.run(&format!("archive {broken}")).exits(0).says("not well-formed");
    assert_eq!(office.command(&format!("archive {broken} --xml")).output().unwrap().stdout, stored);

    let csv = office.run("archive --csv --number 12/2026").exits(0).stdout;
    assert!(csv.starts_with("\u{feff}ksef_number;") && csv.contains(";PLN;100,00;23,00;123,00;;vat;"), "{csv}");
    assert!(csv.contains(";'12/2026;") && csv.contains(";\"'=cmd|Łódź; \"\"A\"\" sp. z o.o.\";"), "{csv}");

    office.run("archive --month 2026-02 --zip month.zip").exits(0).says("32 invoices");
    let mut zip = zip::ZipArchive::new(Cursor::new(std::fs::read(office.path("month.zip")).unwrap())).unwrap();
    let mut read = |name: &str| std::io::read_to_string(zip.by_name(name).unwrap()).unwrap();
    for line in read("invoices.csv").lines().filter(|line| line.contains(";seller;")) {
        let cells: Vec<&str> = line.split(';').collect();
        assert!(read(cells[16]).contains(cells[3]) && read(cells[17]).contains(cells[0]), "{line}");
    }
    assert_eq!(zip.len(), 32 + 2);
}

#[test]
fn a_sync_that_is_killed_or_refused_loses_nothing() {
    let ksef = prompt_ksef(&["stuck_export,times=1,seconds=3"]);
    let office = Office::at(&ksef.url);
    ksef.sandbox.plant(sample("1"), false).unwrap();
    let_the_mark_pass();
    let sync = format!("sync --role seller --since {}", jiff::Timestamp::now().strftime("%Y-%m-01"));
    office.run(&format!("{sync} --timeout 2s")).exits(3).says("syncing");
    office.run(&sync).exits(0);
    assert_eq!(office.run("archive --json").rows().len(), 1);
    assert!(!ksef.has_seen(Operation::StartExport, 3));

    let refused = office.command(&sync).env("KSEF_TOKEN", "writeonly").output().unwrap();
    crate::office::Ran::from(refused).exits(1).says("InvoiceRead");
}

#[test]
fn a_server_syncs_announces_purchases_and_shows_each_key_its_own() {
    let ksef = prompt_ksef(&[]);
    let office = Office::at(&ksef.url);
    office.edit_settings("scheduled = false", "nightly_roles = []");
    office.add_settings(&format!("[[contexts]]\nnip = '{OTHER_NIP}'\ntoken_env = 'KSEF_TOKEN'"));
    let receiver = Receiver::of(&office, &format!("contexts = ['{NIP}']"));
    let shared = ksef.sandbox.plant(sample("between our two"), false).unwrap();
    let bought = ["1", "2", "3"].map(|number| ksef.sandbox.plant(purchase(number, "&lt;b>Kawiarnia"), false).unwrap());
    let_the_mark_pass();
    let (all, other, node) = (office.key("all"), office.key(&format!("other --context {OTHER_NIP}")), office.serve());
    wait_until("all is synced", || column(&node.get(&all, "/v1/sync").is(200)["cursors"], "state") == ["synced"; 4]);
    wait_until("each purchase is announced", || receiver.events().len() == 3);
    assert!(
        receiver
            .events()
            .iter()
            .all(|event| event["type"] == "purchase.received" && event["data"]["gross"] == "123.00")
    );

    let (mut pulled, mut cursor) = (Vec::new(), String::new());
    for _ in 0..3 {
        let page = node.get(&all, &format!("/v1/purchases?context={NIP}&limit=2&cursor={cursor}")).is(200);
        pulled.extend(column(&page["purchases"], "ksef_number"));
        cursor = page["next_cursor"].as_str().unwrap().to_owned();
    }
    assert_eq!(pulled, bought);
    let first = node.get(&all, "/v1/archive?limit=4").is(200);
    let rest = node.get(&all, &format!("/v1/archive?cursor={}", first["next_cursor"].as_str().unwrap())).is(200);
    assert_eq!(column(&rest["invoices"], "ksef_number").len(), 1);

    assert_eq!(column(&node.get(&other, "/v1/archive").is(200)["invoices"], "ksef_number"), [&*shared]);
    assert_eq!(node.get(&other, &format!("/v1/archive/{shared}")).is(200)["roles"][0], "buyer");
    for path in [format!("/v1/archive/{}/xml", bought[0]), format!("/v1/archive/{NIP}_{shared}")] {
        assert_eq!((node.get(&all, &path).status, node.get(&other, &path).status), (200, 404), "{path}");
    }
    assert_eq!(node.get(&other, "/v1/archive.csv").text().lines().count(), 2);
    assert_eq!(node.get(&all, "/v1/archive.zip?month=2026-02").problem(400), "bad_request");
    assert!(node.get(&other, "/v1/archive.zip?month=2026-02").body.starts_with(b"PK"));

    let visitor = Visitor::log_in(&node, &all);
    for path in ["/archive?counterparty=kawiarnia&min_amount=&role=buyer", &format!("/archive/{}", bought[0])] {
        assert!(visitor.get(path).text().contains("&lt;b&gt;Kawiarnia"), "{path}");
    }
}
