//! `sluza selftest` and `sluza init --test`.

use crate::office::{Ksef, Office};
use crate::sandbox_process::{ledger, sandbox_process};

#[test]
fn the_selftest_passes_after_the_sunset_with_no_settings() {
    let (_sandbox, url) = sandbox_process(&["--contract", "2.10", "--after-sunset"]);
    let office = Office::empty();
    let ran = office.run(&format!("selftest --json --base-url {url}")).exits(0);
    let not_ok: Vec<_> =
        ran.rows().into_iter().filter(|row| row["result"] != "ok").map(|row| row["check"].clone()).collect();
    assert_eq!(not_ok, ["xsd_download"]);
    assert!(["eyJ", "PRIVATE KEY", "sig="].iter().all(|secret| !(ran.stdout.clone() + &ran.stderr).contains(secret)));
    assert_eq!((&ledger(&url)["throttled"], &ledger(&url)["duplicates"]), (&0.into(), &1.into()));
    assert_eq!(std::fs::read_dir(office.path("")).unwrap().count(), 0);
}

/// The rule is tried without the command, so that a mistake in it cannot make this test call the ministry.
#[test]
fn the_selftest_takes_no_host_of_the_ministry_but_test() {
    for (url, is_allowed) in [
        ("https://api-test.ksef.mf.gov.pl/v2", true),
        ("http://127.0.0.1:9000/v2", true),
        ("https://api.ksef.mf.gov.pl/v2", false),
        ("https://API-DEMO.ksef.mf.gov.pl.:443/v2", false),
        ("https://ksef.mf.gov.pl/api/v2", false),
    ] {
        assert_eq!(sluza_app::check_selftest_url(&url.parse().unwrap()).is_ok(), is_allowed, "{url}");
    }
}

#[test]
fn init_test_makes_an_identity_that_files_its_own_invoice() {
    let ksef = Ksef::start(&[]);
    let office = Office::empty();
    office.run("init --test --sandbox").exits(0).says("made-up NIP");
    office.edit_settings("http://127.0.0.1:9000/v2", &ksef.url);
    office.run("doctor").exits(0).says("it has InvoiceWrite, InvoiceRead and Introspection");
    ksef.assert_holds(&office, &office.run("send --json test-invoice.xml").exits(0).rows());
    std::fs::remove_file(office.path("sluza.toml")).unwrap();
    office.run("init --test").exits(2).says("test.crt exists already");
}
