//! Exports and UPOs say what they hold, and are named for it.

use std::io::Cursor;

use sluza_sandbox::Rate;

use crate::archive::{let_the_mark_pass, prompt_ksef};
use crate::dashboard::Visitor;
use crate::node::{Reply, call, path_of};
use crate::office::{Ksef, NIP, Office, Ran, sample};

fn file_name(reply: &Reply) -> &str {
    reply.headers["content-disposition"].to_str().unwrap().split('"').nth(1).unwrap()
}

fn note_in(zip: &[u8], name: &str) -> Option<String> {
    std::io::read_to_string(zip::ZipArchive::new(Cursor::new(zip)).unwrap().by_name(name).ok()?).ok()
}

#[test]
fn an_export_says_everywhere_that_it_is_incomplete() {
    let ksef = prompt_ksef(&[]);
    let office = Office::at(&ksef.url);
    ksef.sandbox.plant(sample("1"), false).unwrap();
    let (key, node) = (office.key("books"), office.serve());
    let visitor = Visitor::log_in(&node, &key);
    let is_said_everywhere = |words: &str, exit: i32| {
        office.run("archive --month 2026-02 --csv").exits(exit).says(&format!("is {words}"));
        office.run("archive --month 2026-02 --zip month.zip").exits(exit).says(&format!("is {words}"));
        let saved = std::fs::read(office.path("month.zip")).unwrap();
        std::fs::remove_file(office.path("month.zip")).unwrap();
        assert!(visitor.get("/archive?month=2026-02").text().contains(&format!("is {words}")));
        let [list, csv, zip] =
            ["", ".csv", ".zip"].map(|ending| node.get(&key, &format!("/v1/archive{ending}?month=2026-02")));
        assert!(
            [&list, &csv, &zip].iter().all(|reply| reply.headers["sluza-archive"].to_str().unwrap().starts_with(words))
        );
        for zip in [&saved, &zip.body] {
            assert_eq!(note_in(zip, "INCOMPLETE.txt").map(|note| note.contains(words)), (exit == 3).then_some(true));
        }
        assert_eq!(file_name(&zip), format!("{NIP}-2026-02{}.zip", if exit == 3 { "-incomplete" } else { "" }));
    };
    is_said_everywhere("incomplete: never synced", 3);
    let_the_mark_pass();
    office.run("sync --role seller").exits(0);
    is_said_everywhere(&format!("incomplete: never synced ({NIP}, purchases)"), 3);
    office.run("sync --role buyer").exits(0);
    is_said_everywhere("complete up to 20", 0);

    for filter in ["role=seller", "since=2026-02-02", "number=1"] {
        let zip = node.get(&key, &format!("/v1/archive.zip?month=2026-02&{filter}"));
        assert_eq!(file_name(&zip), format!("{NIP}-2026-02-filtered.zip"));
        assert!(note_in(&zip.body, "FILTERED.txt").is_some());
    }
    Ran::from(office.command("sync --role buyer").env("KSEF_TOKEN", "writeonly").output().unwrap()).exits(1);
    is_said_everywhere("incomplete: it goes up to 20", 3);
}

#[test]
fn a_rescan_that_runs_out_of_quota_is_not_synced() {
    let ksef = prompt_ksef(&[]);
    ksef.sandbox.set_rate(NIP, "invoiceMetadata", Rate { per_second: 8, per_minute: 16, per_hour: 4 });
    let office = Office::at(&ksef.url);
    office.run("sync --role seller").exits(0);
    assert_eq!(office.run("sync --json --role seller --rescan-days 300").exits(3).results(), ["syncing"]);
    office.run("archive --csv --role seller").exits(3).says("A re-scan has not finished");
}

#[test]
fn a_batchs_upo_is_never_passed_off_as_one_invoices() {
    let ksef = Ksef::start(&["throttle,on=invoice_upo,skip=1,seconds=600"]);
    let office = Office::at(&ksef.url);
    ["ŁÓDŹ/1", "FV/2"]
        .iter()
        .zip(1..)
        .for_each(|(number, serial)| office.write(&format!("in/{serial}.xml"), sample(number)));
    let rows = office.run("send --json in").exits(0).rows();
    let (key, node) = (office.key("anna"), office.serve());
    let (anna, [first, second]) =
        (Visitor::log_in(&node, &key), [0, 1].map(|index| path_of(&rows[index], "")[3..].to_owned()));

    assert_eq!(file_name(&anna.get(&format!("{first}/upo?own=true"))), "UPO-LODZ_1.xml");
    assert_eq!(file_name(&anna.get(&format!("{first}/xml"))), "LODZ_1.xml");
    let explained = anna.get(&format!("{second}/upo?own=true"));
    assert!(explained.status == 503 && explained.text().contains("also names other invoices"));
    assert_eq!(file_name(&anna.get(&format!("{second}/upo"))), "UPO-whole-session-with-FV_2.xml");
    let logged_out = call("GET", &format!("{}{first}/upo?own=true", node.url), &[], "").unwrap();
    assert_eq!(logged_out.headers["location"], format!("/login?next={}", first.replace('/', "%2F")));
    assert!(!anna.get(&first).text().contains("download="));

    ksef.sandbox.add_fault("server_error,on=download_upo".parse().unwrap());
    ksef.sandbox.add_fault("throttle,on=session_upo,seconds=600".parse().unwrap());
    let late = node.submit(&key, "wait=60&mode=online", sample("3")).is(202);
    assert!(anna.get(&path_of(&late, "")[3..]).text().contains("KSeF has not given it yet"));
    assert!(anna.get(&path_of(&late, "/upo?own=true&lang=pl")[3..]).text().contains("UPO nie jest zapisane"));
}
