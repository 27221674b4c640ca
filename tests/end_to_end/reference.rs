//! The ministry's example invoices and schemas.

use std::path::{Path, PathBuf};
use std::process::Command;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::office::{Ksef, NIP, Office, Ran, sample};
use crate::sandbox_process::{control, ledger, sandbox_process};

pub(crate) fn reference(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("SLUZA_REFERENCE_DIR").expect("SLUZA_REFERENCE_DIR is set")).join("ksef").join(path)
}

pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

pub(crate) fn lint_fa3(office: &Office) -> Command {
    let mut lint = office.program("xmllint");
    lint.args(["--noout", "--nonet", "--path"])
        .arg(reference("schemas/FA/bazowe"))
        .arg("--schema")
        .arg(reference("schemas/FA/schemat_FA(3)_v1-0E.xsd"));
    lint
}

#[test]
#[ignore = "needs the ministry's files in SLUZA_REFERENCE_DIR"]
fn the_ministrys_examples_are_filed_byte_for_byte() {
    let (_sandbox, url) = sandbox_process(&[]);
    let office = Office::at(&url);
    office.edit_settings(NIP, "9999999999");
    with_schemas(&office);
    for (serial, example) in files_in(&reference("invoices")).iter().enumerate() {
        let text = std::fs::read_to_string(example).unwrap();
        office.write(&format!("renumbered/{serial:02}.xml"), text.replace("</P_2>", &format!("-{serial}</P_2>")));
        office.write(&format!("untouched/{serial:02}.xml"), text);
    }

    let rows = office.run("send --json renumbered").exits(0).rows();
    assert_eq!(rows.len(), 26);
    for row in rows {
        let held = control(&url, "GET", &format!("invoices/{}", row["ksef_number"].as_str().unwrap()), "").1;
        assert!(
            held == std::fs::read(office.path(row["file"].as_str().unwrap())).unwrap() && row["upo_stored"] == true,
            "{row}"
        );
    }

    let results = office.run("send --json untouched").exits(1).results();
    let count = |wanted: &str| results.iter().filter(|result| *result == wanted).count();
    assert_eq!((count("accepted"), count("number_conflict")), (12, 14));
    assert_eq!((&ledger(&url)["filed"], &ledger(&url)["duplicates"]), (&38.into(), &0.into()));
}

#[test]
#[ignore = "needs the ministry's files in SLUZA_REFERENCE_DIR"]
fn our_samples_are_valid_fa3() {
    let office = Office::empty();
    office.write("generated.xml", sample("FV/1"));
    let mut lint = lint_fa3(&office);
    lint.arg(office.path("generated.xml"))
        .args(files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("samples/invoices")));
    Ran::from(lint.output().unwrap()).exits(0);
}

#[test]
#[ignore = "needs the ministry's files in SLUZA_REFERENCE_DIR"]
fn a_violation_names_its_line_element_and_value() {
    let office = Office::at("http://127.0.0.1:1/v2");
    with_schemas(&office);
    office.write("1.xml", sample("1").replace("<JST>2</JST>", "").replace("<P_12>23", "<P_12>24"));
    office.run("check 1.xml").exits(1).says("line 5: Podmiot2 lacks the element JST").says("line 14: P_12 is \"24\"");
}

pub(crate) fn with_schemas(office: &Office) {
    office.edit_settings("[ksef]", &format!("[ksef]\nschema_dir = '{}'", reference("schemas").display()));
}

#[test]
#[ignore = "needs the ministry's files in SLUZA_REFERENCE_DIR"]
fn other_forms_go_in_sessions_of_their_own_and_attachments_by_batch() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    with_schemas(&office);
    office.edit_settings(NIP, "9999999999");
    office.edit_settings("[[contexts]]", "[[contexts]]\nnip = '1111111111'\ntoken_env = 'KSEF_TOKEN'\n[[contexts]]");
    let files = files_in(&reference("other-forms")).into_iter().chain([reference("invoices/FA_3_Przyklad_24.xml")]);
    for (serial, file) in files.enumerate() {
        office.write(
            &format!("in/{serial}.xml"),
            std::fs::read_to_string(file).unwrap().replacen("FV-2026-1", &format!("FV-{serial}"), 1),
        );
    }

    let pef = office.run("send --json in/0.xml in/1.xml in/2.xml").exits(1).says("only a Peppol provider");
    assert_eq!(pef.results(), ["unsupported_form"; 3]);
    let rows = office.run("send --json --mode batch in/3.xml").exits(0).rows();
    let rows = [rows, office.run("send --json --mode online in/4.xml").exits(0).rows()].concat();
    ksef.assert_holds(&office, &rows);
    let ledger = ksef.sandbox.ledger().invoices;
    let entries: Vec<_> =
        rows.iter().map(|row| ledger.iter().find(|entry| row["hash"] == *entry.hash).unwrap()).collect();
    let routes: Vec<(&str, bool)> = entries.iter().map(|entry| (entry.context.as_str(), entry.in_batch)).collect();
    assert_eq!(routes, [("1111111111", true), ("9999999999", true)]);
}

/// One random edit of an element that has no children.
fn mutate(text: &str, rng: &mut StdRng) -> String {
    const VALUES: [&str; 16] = [
        "",
        " ",
        "0",
        "1",
        "2",
        "-1",
        "1.005",
        "1,5",
        " 23 ",
        "1e3",
        "PL",
        "pl",
        "2026-02-30",
        "2005-01-01",
        "1234567890123456789",
        "zw",
    ];
    let is_leaf =
        |start: &usize| text[start + 1..].find('<').is_some_and(|end| text[start + 1 + end..].starts_with("</"));
    let starts: Vec<usize> = text
        .match_indices('<')
        .map(|(at, _)| at)
        .filter(|at| text.as_bytes()[at + 1].is_ascii_alphabetic())
        .filter(is_leaf)
        .collect();
    let after = |from: usize, mark: char| from + text[from..].find(mark).unwrap();
    let [(start, value, close, end), (elsewhere, ..)] = [(); 2].map(|()| {
        let start = *starts.choose(rng).unwrap();
        (start, after(start, '>') + 1, after(start + 1, '<'), after(after(start + 1, '<'), '>') + 1)
    });
    let splice = |from: usize, to: usize, new: &str| [&text[..from], new, &text[to..]].concat();
    match rng.random_range(0..10) {
        0 => splice(start, end, ""),
        1 => splice(start, start, &text[start..end]),
        2 => splice(elsewhere, elsewhere, &text[start..end]),
        3 => splice(value - 1, value - 1, " obcy='1'"),
        4 => splice(value, close, &"ż".repeat(*[20, 50, 51, 256, 257, 512, 513].choose(rng).unwrap())),
        // XSD collapses white space around a date and time, as Sluza does; libxml2 2.9 does not.
        5 if !text[value..close].contains(':') => splice(value, close, &format!("\n {}<!-- --> ", &text[value..close])),
        _ => splice(value, close, VALUES.choose(rng).unwrap()),
    }
}

#[test]
#[ignore = "needs the ministry's files in SLUZA_REFERENCE_DIR"]
fn verdicts_on_mutated_examples_agree_with_libxml2() {
    let (office, rng) = (Office::at("http://127.0.0.1:1/v2"), &mut StdRng::seed_from_u64(5));
    with_schemas(&office);
    for (example, file) in files_in(&reference("invoices")).iter().enumerate() {
        let text = std::fs::read_to_string(file).unwrap();
        (0..60).for_each(|serial| office.write(&format!("in/{example:02}-{serial:02}.xml"), mutate(&text, rng)));
    }
    let rows = office.run("check --json in").exits(1).rows();
    let linted =
        Ran::from(lint_fa3(&office).args(rows.iter().map(|row| row["file"].as_str().unwrap())).output().unwrap())
            .stderr;

    let is_valid = |row: &&Value| row["state"] == "valid";
    let disagrees =
        |row: &&Value| is_valid(row) != linted.contains(&format!("{} validates", row["file"].as_str().unwrap()));
    let show = |row: &Value| {
        format!("{row}\n{:?}", linted.lines().find(|line| line.starts_with(row["file"].as_str().unwrap())))
    };
    assert_eq!(rows.iter().filter(disagrees).map(show).collect::<Vec<_>>().join("\n"), "");
    assert!(
        rows.len() == 1_560 && (300..1_200).contains(&rows.iter().filter(is_valid).count()),
        "both verdicts are common"
    );
}

#[test]
#[ignore = "needs the ministry's files in SLUZA_REFERENCE_DIR"]
fn the_archive_has_vat_in_pln_and_keeps_a_pef_invoice() {
    let ksef =
        Ksef::with(sluza_sandbox::Config { storage_delay: std::time::Duration::ZERO, ..Default::default() }, &[]);
    let office = Office::at(&ksef.url);
    office.edit_settings(NIP, "9999999999");
    let [in_euro, pef] = ["invoices/FA_3_Przyklad_20.xml", "other-forms/fa-3-pef.xml"]
        .map(|file| ksef.sandbox.plant(std::fs::read(reference(file)).unwrap(), false).unwrap());
    std::thread::sleep(std::time::Duration::from_millis(300));
    office.run("sync --role seller --since 2026-10-01").exits(0);
    assert_eq!(office.run(&format!("archive --json {in_euro}")).rows()[0]["vat_pln"], "14036.16");
    assert!(office.run(&format!("archive --json {pef}")).rows()[0]["flaw"].is_null());
}
