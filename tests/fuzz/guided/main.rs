//! The targets of the seeded tests, under libFuzzer. `SLUZA_FUZZ_TARGET` names one, and its first inputs are written
//! to the folder `corpus`.

#![no_main]

#[path = "../targets.rs"]
mod targets;

use std::sync::LazyLock;

use serde_json::Value;

use crate::targets::{INVOICES, JSON_EXAMPLES, POLICY, STRIPE_OBJECTS};

type Target = fn(&[u8]) -> bool;

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let texts = |all: &[Value]| Vec::from_iter(all.iter().map(|one| one.to_string().into_bytes()));
    let (invoices, index) = (INVOICES.map(Vec::from).to_vec(), targets::export_index().to_string().into_bytes());
    let (target, inputs): (Target, _) = match std::env::var("SLUZA_FUZZ_TARGET").unwrap_or_default().as_str() {
        "xml" => (targets::xml, invoices),
        "pdf" => (targets::pdf, invoices),
        "json" => (targets::json, texts(&JSON_EXAMPLES)),
        "stripe" => (stripe, texts(&*STRIPE_OBJECTS)),
        "zip" => (targets::zip, vec![targets::zip_of(&[("a.xml", INVOICES[0]), ("b/ż.xml", INVOICES[1])])]),
        "export" => (export, vec![targets::export_package(&index), index]),
        "policy" => (targets::policy, vec![POLICY.into()]),
        "path" => (targets::path, vec![b"/a;b/%62/../c//".into()]),
        other => panic!("there is no target {other:?}"),
    };
    for (place, input) in inputs.iter().enumerate() {
        std::fs::write(format!("corpus/first-{place}"), input).expect("the folder `corpus` exists");
    }
    target
});

fn stripe(bytes: &[u8]) -> bool {
    let [invoice, note] = &*STRIPE_OBJECTS;
    serde_json::from_slice(bytes).is_ok_and(|object: Value| match object["object"] == "credit_note" {
        true => targets::stripe(&object, Some(invoice)),
        false => targets::stripe(&object, None) | targets::stripe(note, Some(&object)),
    })
}

/// A checksum protects the index inside a package, so the index is also changed before it is packed.
fn export(bytes: &[u8]) -> bool {
    if bytes.starts_with(b"{") { targets::export(&targets::export_package(bytes)) } else { targets::export(bytes) }
}

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&TARGET); }, |bytes: &[u8]| {
    TARGET(bytes);
});
