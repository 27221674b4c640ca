//! What each parser promises about any input. Each function says whether its input got through.

use std::io::{Cursor, Seek, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::LazyLock;

use jiff::civil::Date;
use serde_json::{Value, json};
use sluza_gateway::import::{Options, PolicyFile, import};
use sluza_invoice::files::Zip;
use sluza_invoice::issuing::{self, Filed, Request, SellerDetails, Unfinished};
use sluza_invoice::{Checker, FindingCode, Schemas, differs_only_in_creation_time};
use sluza_ksef::exports::ExportReader;
use sluza_stripe::{Conversion, Document, Facts, Hold, Need, Original};

pub(crate) const INVOICES: [&[u8]; 2] =
    [include_bytes!("../../samples/invoices/FV-1-2026.xml"), include_bytes!("../../samples/invoices/FK-1-2026.xml")];
pub(crate) const POLICY: &[u8] = include_bytes!("../../samples/apim/by-customer.xml");
const NIP: &str = "5265877635";

static CHECKER: LazyLock<Checker> = LazyLock::new(|| {
    let load = |folder| Schemas::load(&Path::new(&folder).join("ksef/schemas/FA")).unwrap();
    Checker { schemas: std::env::var_os("SLUZA_REFERENCE_DIR").map(load).unwrap_or_default(), ..Checker::default() }
});

pub(crate) static JSON_EXAMPLES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let examples = include_str!("../../docs/json-examples.md").split("```json").skip(1);
    let verbatim = sluza_invoice::Content::read_whole(INVOICES[1]).ok().unwrap().to_json();
    let texts = examples.map(|text| text.split_once("```").unwrap().0).chain([&*verbatim]);
    texts.map(|text| serde_json::from_str(text).unwrap()).collect()
});

/// An invoice and its credit note.
pub(crate) static STRIPE_OBJECTS: LazyLock<[Value; 2]> = LazyLock::new(|| {
    [include_str!("../../samples/stripe/invoice.json"), include_str!("../../samples/stripe/credit-note.json")]
        .map(|text| serde_json::from_str(text).unwrap())
});

pub(crate) fn zip_of(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub(crate) fn export_index() -> Value {
    json!({ "invoices": [{
        "ksefNumber": "5265877635-20260202-1", "invoiceHash": sluza_invoice::Hash::of(INVOICES[0]).to_string(),
        "issueDate": "2026-02-02", "grossAmount": 1.5,
        "seller": { "nip": NIP }, "buyer": { "identifier": { "value": "1" } },
    }] })
}

pub(crate) fn export_package(index: &[u8]) -> Vec<u8> {
    zip_of(&[("5265877635-20260202-1.xml", INVOICES[0]), ("_metadata.json", index)])
}

fn seller() -> SellerDetails {
    serde_json::from_value(json!({ "name": "A", "address": "B" })).unwrap()
}

/// It is refused with a cause, or needs no more repair.
pub(crate) fn xml(bytes: &[u8]) -> bool {
    // These read what KSeF and other programs send, unchecked.
    let _ = sluza_invoice::Content::read_whole(bytes).map(|content| content.to_json());
    sluza_ksef::upo::entries(bytes);
    sluza_ksef::token_inspection::context_of_login(bytes);
    let checker = Checker { checks_nips: true, on_warning: sluza_invoice::OnWarning::Report, ..CHECKER.clone() };
    match checker.check(bytes, Date::MAX) {
        Ok(checked) => {
            assert_eq!(checked.repair.is_none(), checked.invoice.bytes == bytes);
            differs_only_in_creation_time(INVOICES[0], &checked.invoice.bytes);
            assert!(Checker { strict: true, ..Checker::default() }.check(checked.invoice.bytes, Date::MAX).is_ok());
            true
        }
        Err(findings) => {
            assert_ne!(findings[0].code, FindingCode::Unreadable, "checking panicked");
            false
        }
    }
}

/// It gives only the bytes that were packed.
pub(crate) fn zip(bytes: &[u8]) -> bool {
    let Ok(zip) = Zip::open(Cursor::new(bytes), 10) else { return false };
    let _ = zip.read("", &mut |source| {
        assert!(source.content.iter().all(|content| content.is_empty() || INVOICES.contains(&&content[..])));
        ControlFlow::Continue(())
    });
    true
}

/// A package is read whole or not at all.
pub(crate) fn export(package: &[u8]) -> bool {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(package).and_then(|()| file.rewind()).unwrap();
    let Ok(read) = ExportReader::open(file, 1).and_then(|mut reader| reader.read_next()) else { return false };
    assert!(read.unwrap().xml == INVOICES[0]);
    true
}

/// An object is held, or becomes well-formed XML.
pub(crate) fn stripe(object: &Value, credited: Option<&Value>) -> bool {
    let settings = json!({ "include_consumers": true, "allow_negative_totals": true, "exemption_basis": "art. 43" });
    let (nip, settings) = (NIP.parse().unwrap(), serde_json::from_value(settings).unwrap());
    let conversion = Conversion { nip: &nip, seller: &seller(), settings: &settings, is_production: false };
    let (Ok(document), Ok(credited)) = (Document::read(object), credited.map(Document::read).transpose()) else {
        return false;
    };
    let original = credited.map(|invoice| Original {
        invoice,
        ksef_number: Some("N".into()),
        filed: None,
        corrections: Vec::new(),
    });
    let mut facts = Facts::default();
    let _ = (conversion.admit(&document), document.issued_on());
    let xml = loop {
        match conversion.convert(&document, sluza_stripe::Scope::Whole, original.as_ref(), &facts) {
            Ok(xml) => break xml,
            Err(Hold::Needs(Need::TaxRate(id))) => {
                let rate = json!({ "id": id, "percentage": 23, "country": "PL", "display_name": "VAT" });
                assert!(facts.tax_rates.insert(id, serde_json::from_value(rate).unwrap()).is_none());
            }
            Err(Hold::Needs(Need::Product(id))) => assert!(facts.products.insert(id, None).is_none()),
            Err(Hold::Needs(Need::ExchangeRate { before, .. })) => {
                assert!(facts.exchange_rates.insert(before, "4.2131".parse().unwrap()).is_none());
            }
            Err(_) => return false,
        }
    };
    let findings = Checker::default().check(xml, Date::MAX).err().unwrap_or_default();
    assert!(findings.iter().all(|finding| finding.code == FindingCode::InvalidValue), "{findings:?}");
    true
}

fn complete(json: &[u8], mut facts: issuing::Facts) -> Option<(Request, sluza_invoice::model::Document)> {
    facts.seller = Some(seller().with_nip(&NIP.parse().unwrap()));
    let request = Request::read(json).ok()?;
    let _ = request.check_alone(&facts);
    loop {
        match request.complete(&facts) {
            Ok(document) => return Some((request, document)),
            Err(Unfinished::Invalid(_)) => return None,
            Err(Unfinished::NeedsRates { days, .. }) => facts.rates.extend(days.into_iter().map(|day| (day, 4.into()))),
        }
    }
}

/// It is refused in its own words, or passes the XSD. It may name the examples as its originals and advances.
pub(crate) fn json(bytes: &[u8]) -> bool {
    let (json, mut known) = (serde_json::from_slice::<Value>(bytes).unwrap_or_default(), issuing::Facts::default());
    for (list, found) in [("corrects", &mut known.originals), ("advances", &mut known.advances)] {
        let named = JSON_EXAMPLES.iter().find(|one| one["number"] == json[list][0]["number"]);
        let original = named.and_then(|original| complete(original.to_string().as_bytes(), Default::default()));
        let ksef_number = "5265877635-20261102-0100001AF629-AF".to_owned();
        found.extend(original.map(|(_, document)| (0, Filed { ksef_number, document, corrections: Vec::new() })));
    }
    let Some((request, document)) = complete(bytes, known) else { return false };
    let findings = CHECKER.check_completed(&request, &document).err().unwrap_or_default();
    assert!(findings.iter().all(|finding| finding.code == FindingCode::ForbiddenCharacter), "{findings:?}\n{json}");
    assert_eq!(Request::read(&request.canonical_json()).ok().unwrap().canonical_json(), request.canonical_json());
    true
}

/// A stranger's file gives a PDF or a cause.
pub(crate) fn pdf(bytes: &[u8]) -> bool {
    let Ok(sheet) = sluza_render::Sheet::of(bytes, &Default::default()) else { return false };
    assert!(!sheet.to_html(0).0.0.contains("<script") && !sheet.to_lines().is_empty());
    // Writing the file takes most of the time.
    assert!(!bytes.len().is_multiple_of(5) || sheet.to_pdf(bytes, None).starts_with(b"%PDF"));
    true
}

/// A policy gives settings that can be read, and says what they lack.
pub(crate) fn policy(bytes: &[u8]) -> bool {
    let values =
        [("first-issuer", "https://a.example"), ("second-issuer", "https://b.example"), ("customer-calls", "9")];
    let named_values = values.map(|(name, value)| (name.into(), value.into())).into();
    let options = Options { named_values, upstream: "http://127.0.0.1:9".parse().ok(), listen: None };
    let file = PolicyFile { name: "a.xml".into(), text: String::from_utf8_lossy(bytes).into(), path: None };
    let imported = import(std::slice::from_ref(&file), &options);
    let settings: toml::Table = imported.settings.parse().unwrap();
    let is_public = settings["gateway"]["routes"][0].get("public").is_some();
    // Inside a comment or a processing instruction, it is no policy. The sample starts with a comment.
    let after_first_line = file.text.split_once("-->").map_or("<!", |(_, rest)| rest);
    let checks =
        after_first_line.contains("<validate-jwt ") && !["<!", "<?"].iter().any(|own| after_first_line.contains(own));
    assert!(!imported.problems.is_empty() || !is_public || !checks, "the token's check is gone");
    imported.problems.is_empty()
}

/// What is forwarded reads as what was judged.
pub(crate) fn path(bytes: &[u8]) -> bool {
    let Some(Ok(path)) = str::from_utf8(bytes).ok().map(sluza_http::path::Path::read) else { return false };
    let again = sluza_http::path::Path::read(&path.resolved).unwrap();
    assert_eq!((&again.resolved, &again.segments), (&path.resolved, &path.segments));
    assert!(path.after(1).ok().is_none_or(|rest| path.resolved.ends_with(rest)));
    true
}
