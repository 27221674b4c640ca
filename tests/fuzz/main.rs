//! Seeded fuzzing of what Sluza parses. No input may cause a panic, or break its target's promise.
//!
//! `SLUZA_FUZZ_SEEDS=0..1000000 cargo test --test fuzz` runs any range. A debug build also catches overflows.

#![allow(clippy::unwrap_used)]

mod mutations;
mod targets;

use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::targets::{INVOICES, JSON_EXAMPLES, POLICY, STRIPE_OBJECTS};

const MARKUP: [&str; 22] = [
    "<a>",
    "</a>",
    "<a/>",
    "<!--",
    "<!--x-->",
    "<![CDATA[",
    "<![CDATA[x]]>",
    "<?xml-stylesheet href='a'?>",
    "<?xml version='1.0' encoding='utf-16'?>",
    "<!DOCTYPE a [<!ENTITY b 'c'>]>",
    "&#x84;",
    "&#0;",
    "&b;",
    "\u{feff}",
    "ż",
    "\r",
    "'",
    " xmlns=''",
    " xmlns:a='b'",
    "-",
    "9999999999999999999999999999999",
    "windows-1250",
];

/// Runs `target` for each seed. It says whether its input got through, which some must and some must not.
fn fuzz(target: impl Fn(&mut StdRng) -> bool) {
    let range = std::env::var("SLUZA_FUZZ_SEEDS").unwrap_or_else(|_| "0..1500".into());
    let (from, to) = range.split_once("..").expect("SLUZA_FUZZ_SEEDS is a range such as 0..10000");
    let (mut passed, mut refused, mut failed) = (0, 0, Vec::new());
    for seed in from.parse::<u64>().unwrap()..to.parse().unwrap() {
        match catch_unwind(AssertUnwindSafe(|| target(&mut StdRng::seed_from_u64(seed)))) {
            Ok(true) => passed += 1,
            Ok(false) => refused += 1,
            Err(_) => failed.push(seed),
        }
    }
    assert!(failed.is_empty(), "{} seeds failed, first {:?}", failed.len(), &failed[..failed.len().min(9)]);
    assert!(passed > 0 && refused > 0, "{passed} inputs passed, and {refused} were refused");
}

fn invoice_with(rng: &mut StdRng, words: &[&str]) -> Vec<u8> {
    let original = INVOICES[rng.random_range(0..2)];
    mutations::of_bytes(rng, original, words)
}

#[test]
fn an_invoice_is_refused_with_a_cause_or_needs_no_more_repair() {
    fuzz(|rng| targets::xml(&invoice_with(rng, &MARKUP)));
}

#[test]
fn a_zip_gives_only_the_bytes_that_were_packed() {
    let original = targets::zip_of(&[("a.xml", INVOICES[0]), ("żółć/b.xml", INVOICES[1])]);
    let words = ["PK\x01\x02", "PK\x03\x04", "PK\x05\x06", "PK\x06\x06", "../", "\\"];
    fuzz(|rng| targets::zip(&mutations::of_bytes(rng, &original, &words)));
}

#[test]
fn a_package_of_an_export_is_read_whole_or_not_at_all() {
    fuzz(|rng| {
        let package = targets::export_package(mutations::of_json(rng, &targets::export_index()).to_string().as_bytes());
        targets::export(&if rng.random() { package } else { mutations::of_bytes(rng, &package, &["PK\x01\x02", "/"]) })
    });
}

#[test]
fn a_stripe_object_is_held_or_becomes_well_formed_xml() {
    let [invoice, note] = &*STRIPE_OBJECTS;
    fuzz(|rng| match rng.random_range(0..4) {
        0 => targets::stripe(note, Some(&mutations::of_json(rng, invoice))),
        1 => targets::stripe(&mutations::of_json(rng, note), Some(invoice)),
        _ => targets::stripe(&mutations::of_json(rng, invoice), None),
    });
}

#[test]
fn json_is_refused_in_its_own_words_or_passes_the_xsd() {
    fuzz(|rng| {
        let example = JSON_EXAMPLES.choose(rng).unwrap();
        targets::json(mutations::of_json(rng, example).to_string().as_bytes())
    });
}

#[test]
fn a_strangers_file_gives_a_pdf_or_a_cause() {
    let long = "x".repeat(3_000);
    let more = ["<FaWiersz/>", "<FaWiersz><StanPrzed>1</StanPrzed></FaWiersz>", "<Podmiot3/>", "日本語\u{202e}", &long];
    let tokens = [&MARKUP[..], &more, &more].concat();
    fuzz(|rng| targets::pdf(&invoice_with(rng, &tokens)));
}

#[test]
fn a_policy_gives_settings_that_can_be_read_and_says_what_they_lack() {
    let words =
        ["@(", "@{", "\"", "&quot;", "&&", "(", ")", "?", "$\"{", "{{", "<!--", "</choose>", "//", "ż", " ", "\n"];
    fuzz(|rng| targets::policy(&mutations::of_bytes(rng, POLICY, &words)));
}

#[test]
fn a_path_is_forwarded_as_it_was_judged() {
    fuzz(|rng| targets::path(&mutations::of_bytes(rng, b"/a;b/%62/../c//", &["/", "..", "%2e", "%2f", "%25", ";"])));
}
