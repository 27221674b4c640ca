//! `sluza check`, and the same checks on the way in to `send`.

use std::io::Write;

use sluza_invoice::Hash;

use crate::office::{Ksef, Office, sample};

#[test]
fn check_needs_no_settings_writes_nothing_and_says_once_how_to_get_schemas() {
    let office = Office::empty();
    office.write("Faktury/Żółć 1.XML", sample("1"));
    office.write("Faktury/счёт.xml", sample("2"));
    office.write("Faktury/wydruk.pdf", "%PDF-1.7");
    let ran = office.run("check --json Faktury").exits(1).says("this is a PDF");
    assert_eq!(ran.results(), ["not_an_invoice", "valid", "valid"]);
    assert_eq!(
        (ran.stderr.matches("sluza schemas fetch").count(), std::fs::read_dir(office.path("")).unwrap().count()),
        (1, 1)
    );

    office.write("sluza.toml", "[ksef]\nenvironment = 'production'\nxsd_check = false");
    office.write("1.xml", sample("1").replace("7010002139", "7010002130").replace("barką", "\u{84}"));
    let ran = office.run("check 1.xml Faktury").exits(1).says("1.xml").says("U+0084").says("nip_checksum");
    assert!(!ran.stderr.contains("schema"));
}

#[test]
fn a_bom_and_a_stylesheet_are_removed_with_both_hashes_unless_strict() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let saved = format!("\u{feff}{}", sample("1").replace("<Faktura", "<?xml-stylesheet href='a.xsl'?><Faktura"));
    office.write("1.xml", &saved);
    office.edit_settings("[ksef]", "[ksef]\nstrict = true");
    assert_eq!(office.run("send --json 1.xml").exits(1).results(), ["byte_order_mark"]);
    assert!(ksef.sandbox.calls().is_empty());

    office.edit_settings("strict = true", "");
    let [old, new] = [saved, sample("1")].map(|text| Hash::of(text.as_bytes()).to_string());
    office.run("send 1.xml").exits(0).says(&old).says(&new).says("QR code");
    let row = &office.run("send --json 1.xml").exits(0).rows()[0];
    assert_eq!((&row["original_hash"], &row["hash"]), (&old.into(), &new.into()));
    assert!(ksef.sandbox.document(row["ksef_number"].as_str().unwrap()).unwrap() == sample("1"));
}

#[test]
fn no_invoice_is_passed_over_in_silence() {
    let office = Office::empty();
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, number) in [("one.xml", "1"), ("two.xml", "2")] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(sample(number).as_bytes()).unwrap();
    }
    let mut same_number = zip.finish().unwrap().into_inner();
    while let Some(at) = same_number.windows(7).position(|name| name == b"two.xml") {
        same_number[at..at + 3].copy_from_slice(b"one");
    }
    office.write("same_number.zip", same_number);
    office.write("data/3.xml", sample("3"));
    office.write(".NET export.xml", sample("4"));
    assert_eq!(
        office.run("check --json .").exits(1).says("under one name").results(),
        ["valid", "valid", "unreadable"]
    );
}

#[test]
fn an_archive_bomb_and_an_endless_file_are_refused_unread() {
    let office = Office::empty();
    let mut zip = zip::ZipWriter::new(std::fs::File::create_new(office.path("bomb.zip")).unwrap());
    zip.start_file("0.xml", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(&vec![b'<'; 2_000_000]).unwrap();
    (1..=500).for_each(|serial| zip.deep_copy_file("0.xml", &format!("{serial}.xml")).unwrap());
    zip.finish().unwrap();
    std::fs::File::create(office.path("huge.xml")).unwrap().set_len(1 << 40).unwrap();
    assert_eq!(
        office.run("check --json bomb.zip huge.xml").exits(1).says("1000000000 bytes").results(),
        ["too_large"; 2]
    );
}

#[test]
fn schemas_are_fetched_with_their_imports_and_then_applied() {
    const XSD: &str = "xmlns:x='http://www.w3.org/2001/XMLSchema'";
    let schema = |path: &str| {
        let (namespace, body) = match path {
            "/base/Types.xsd" => ("urn:base".to_owned(), "<x:include schemaLocation='More.xsd'/>"),
            "/base/More.xsd" => {
                ("urn:base".to_owned(), "<x:simpleType name='Digits'><x:restriction base='x:integer'/></x:simpleType>")
            }
            form => (
                format!("http://crd.gov.pl{}", form.strip_suffix("schemat.xsd").unwrap()),
                "<x:import namespace='urn:base' schemaLocation='http://crd.gov.pl/base/Types.xsd'/>
                 <x:element name='Faktura'/><x:element name='P_2' type='b:Digits' xmlns:b='urn:base'/>",
            ),
        };
        format!("<x:schema {XSD} targetNamespace='{namespace}'>{body}</x:schema>")
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let mirror = runtime
        .block_on(sluza_gateway::trial::serve(move |request| {
            std::future::ready(http::Response::new(schema(request.uri().path())))
        }))
        .unwrap();

    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    office.run("schemas fetch").exits(2).says("with base_url set");
    office.run(&format!("schemas fetch --from {}", ksef.url)).exits(2).says("HTTP 404");
    assert!(!office.path("schemas").exists());
    office.run(&format!("schemas fetch --from http://{mirror}")).exits(0).says("4 schemas");

    office.write("in/1.xml", sample("1"));
    office.write("in/2.xml", sample("FV/2"));
    assert_eq!(
        office.run("send --json in").exits(1).says(r#"line 9: P_2 is \"FV/2\""#).results(),
        ["accepted", "schema_violation"]
    );
    assert_eq!(ksef.sandbox.ledger().invoices.len(), 1);
    std::fs::remove_file(office.path("schemas/More.xsd")).unwrap();
    office.run("check in").exits(2).says("it needs More.xsd");
}
