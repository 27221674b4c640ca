//! Seeded fuzzing of what Sluza parses. No input may cause a panic, or break its target's promise.
//!
//! `SLUZA_FUZZ_SEEDS=0..1000000 cargo test --test fuzz` runs any range. A debug build also catches overflows.

#![allow(clippy::unwrap_used)]

mod mutations;

use sluza_invoice::issuing::{self, Filed, Request, SellerDetails, Unfinished};
use std::io::{Cursor, Seek, Write};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use jiff::civil::Date;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use sluza_invoice::files::Zip;

use sluza_invoice::{Checker, FindingCode, Schemas, differs_only_in_creation_time};
use sluza_ksef::exports::ExportReader;
use sluza_stripe::{Conversion, Document, Facts, Hold, Need, Original};

const INVOICES: [&[u8]; 2] =
    [include_bytes!("../../samples/invoices/FV-1-2026.xml"), include_bytes!("../../samples/invoices/FK-1-2026.xml")];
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

fn zip_of(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn an_invoice_is_refused_with_a_cause_or_needs_no_more_repair() {
    let schemas = std::env::var_os("SLUZA_REFERENCE_DIR")
        .map(|folder| Schemas::load(&Path::new(&folder).join("ksef/schemas/FA")).unwrap());
    let checker = Checker {
        checks_nips: true,
        on_warning: sluza_invoice::OnWarning::Report,
        schemas: schemas.unwrap_or_default(),
        ..Checker::default()
    };
    fuzz(|rng| {
        let original = INVOICES[rng.random_range(0..2)];
        let bytes = mutations::of_bytes(rng, original, &MARKUP);
        // These read what KSeF and other programs send, unchecked.
        let _ = sluza_invoice::Content::read_whole(&bytes).map(|content| content.to_json());
        sluza_ksef::upo::entries(&bytes);
        sluza_ksef::token_inspection::context_of_login(&bytes);
        match checker.check(bytes.clone(), Date::MAX) {
            Ok(checked) => {
                assert_eq!(checked.repair.is_none(), checked.invoice.bytes == bytes);
                differs_only_in_creation_time(original, &checked.invoice.bytes);
                assert!(Checker { strict: true, ..Checker::default() }.check(checked.invoice.bytes, Date::MAX).is_ok());
                true
            }
            Err(findings) => {
                assert_ne!(findings[0].code, FindingCode::Unreadable, "checking panicked");
                false
            }
        }
    });
}

#[test]
fn a_zip_gives_only_the_bytes_that_were_packed() {
    let original = zip_of(&[("a.xml", INVOICES[0]), ("żółć/b.xml", INVOICES[1])]);
    fuzz(|rng| {
        let bytes =
            mutations::of_bytes(rng, &original, &["PK\x01\x02", "PK\x03\x04", "PK\x05\x06", "PK\x06\x06", "../", "\\"]);
        let Ok(zip) = Zip::open(Cursor::new(bytes), 10) else { return false };
        let _ = zip.read("", &mut |source| {
            assert!(source.content.iter().all(|content| content.is_empty() || INVOICES.contains(&&content[..])));
            ControlFlow::Continue(())
        });
        true
    });
}

#[test]
fn a_package_of_an_export_is_read_whole_or_not_at_all() {
    let row = json!({
        "ksefNumber": "5265877635-20260202-1", "invoiceHash": sluza_invoice::Hash::of(INVOICES[0]).to_string(),
        "issueDate": "2026-02-02", "grossAmount": 1.5,
        "seller": { "nip": "5265877635" }, "buyer": { "identifier": { "value": "1" } },
    });
    fuzz(|rng| {
        let index = mutations::of_json(rng, &json!({ "invoices": [row] })).to_string();
        let package = zip_of(&[("5265877635-20260202-1.xml", INVOICES[0]), ("_metadata.json", index.as_bytes())]);
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&if rng.random() { package } else { mutations::of_bytes(rng, &package, &["PK\x01\x02", "/"]) })
            .unwrap();
        file.rewind().unwrap();
        let Ok(read) = ExportReader::open(file, 1).and_then(|mut reader| reader.read_next()) else { return false };
        assert!(read.unwrap().xml == INVOICES[0]);
        true
    });
}

#[test]
fn a_stripe_object_is_held_or_becomes_well_formed_xml() {
    let sample = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    let (invoice, note) = (
        sample(include_str!("../../samples/stripe/invoice.json")),
        sample(include_str!("../../samples/stripe/credit-note.json")),
    );
    let (nip, seller) = ("5265877635".parse().unwrap(), toml::from_str("name = 'A'\naddress = 'B'").unwrap());
    let settings =
        toml::from_str("include_consumers = true\nallow_negative_totals = true\nexemption_basis = 'art. 43'").unwrap();
    let conversion = Conversion { nip: &nip, seller: &seller, settings: &settings, is_production: false };
    fuzz(|rng| {
        let (object, credited) = match rng.random_range(0..4) {
            0 => (note.clone(), Some(mutations::of_json(rng, &invoice))),
            1 => (mutations::of_json(rng, &note), Some(invoice.clone())),
            _ => (mutations::of_json(rng, &invoice), None),
        };
        let (Ok(document), Ok(credited)) = (Document::read(&object), credited.as_ref().map(Document::read).transpose())
        else {
            return false;
        };
        let (original, mut facts) =
            (credited.map(|invoice| Original { invoice, ksef_number: "N".into() }), Facts::default());
        let _ = (conversion.screen(&document), document.issued_on());
        let xml = loop {
            match conversion.convert(&document, original.as_ref(), &facts) {
                Ok(xml) => break xml,
                Err(Hold::Needs(Need::TaxRate(id))) => {
                    let rate = json!({ "id": id, "percentage": 23, "country": "PL", "display_name": "VAT" });
                    assert!(facts.tax_rates.insert(id, serde_json::from_value(rate).unwrap()).is_none());
                }
                Err(Hold::Needs(Need::ExchangeRate { before, .. })) => {
                    assert!(facts.exchange_rates.insert(before, "4.2131".parse().unwrap()).is_none());
                }
                Err(_) => return false,
            }
        };
        let findings = Checker::default().check(xml.into(), Date::MAX).err().unwrap_or_default();
        assert!(findings.iter().all(|finding| finding.code == FindingCode::InvalidValue), "{findings:?}");
        true
    });
}

#[test]
fn json_is_refused_in_its_own_words_or_passes_the_xsd() {
    let schemas = std::env::var_os("SLUZA_REFERENCE_DIR")
        .map(|folder| Schemas::load(&Path::new(&folder).join("ksef/schemas/FA")).unwrap());
    let checker = Checker { schemas: schemas.unwrap_or_default(), ..Checker::default() };
    let examples = include_str!("../../docs/json-examples.md").split("```json").skip(1);
    let mut examples: Vec<Value> =
        examples.map(|text| serde_json::from_str(text.split_once("```").unwrap().0).unwrap()).collect();
    examples
        .push(serde_json::from_str(&sluza_invoice::Content::read_whole(INVOICES[1]).ok().unwrap().to_json()).unwrap());
    let seller: SellerDetails = toml::from_str("name = 'A'\naddress = 'B'").unwrap();
    let facts =
        || issuing::Facts { seller: Some(seller.with_nip(&"5265877635".parse().unwrap())), ..Default::default() };
    let complete = |json: &Value, mut facts: issuing::Facts| loop {
        let request = Request::read(json.to_string().as_bytes()).ok()?;
        let _ = request.check_alone(&facts);
        match request.complete(&facts) {
            Ok(document) => return Some((request, document)),
            Err(Unfinished::Invalid(_)) => return None,
            Err(Unfinished::NeedsRates { days, .. }) => facts.rates.extend(days.into_iter().map(|day| (day, 4.into()))),
        }
    };
    fuzz(|rng| {
        let example = &examples[rng.random_range(0..examples.len())];
        let mut known = facts();
        let named = |list: &str| examples.iter().find(|one| one["number"] == example[list][0]["number"]);
        for (list, found) in [("corrects", &mut known.originals), ("advances", &mut known.advances)] {
            let ksef_number = "5265877635-20261102-0100001AF629-AF".to_owned();
            let original = named(list).and_then(|original| complete(original, facts()));
            found.extend(original.map(|(_, document)| (0, Filed { ksef_number, document, corrections: Vec::new() })));
        }
        let json = mutations::of_json(rng, example);
        let count = |list: &str| json[list].as_array().map_or(0, Vec::len);
        known.originals.retain(|index, _| *index < count("corrects"));
        let Some((request, document)) = complete(&json, known) else { return false };
        let findings = checker.check_completed(&request, &document).err().unwrap_or_default();
        assert!(findings.iter().all(|finding| finding.code == FindingCode::ForbiddenCharacter), "{findings:?}\n{json}");
        assert_eq!(Request::read(&request.canonical_json()).ok().unwrap().canonical_json(), request.canonical_json());
        true
    });
}

#[test]
fn a_strangers_file_gives_a_pdf_or_a_cause() {
    let long = "x".repeat(3_000);
    let more = ["<FaWiersz/>", "<FaWiersz><StanPrzed>1</StanPrzed></FaWiersz>", "<Podmiot3/>", "日本語\u{202e}", &long];
    let tokens = [&MARKUP[..], &more, &more].concat();
    fuzz(|rng| {
        let original = INVOICES[rng.random_range(0..2)];
        let bytes = mutations::of_bytes(rng, original, &tokens);
        let Ok(sheet) = sluza_render::Sheet::of(&bytes, &Default::default()) else { return false };
        assert!(!sheet.to_html(0).0.0.contains("<script") && !sheet.to_lines().is_empty());
        // Writing the file takes most of the time.
        assert!(rng.random_bool(0.8) || sheet.to_pdf(&bytes, None).starts_with(b"%PDF"));
        true
    });
}
