//! The invoice model against the ministry's examples and schemas.

use serde_json::Value;

use crate::office::{Office, sample};
use crate::reference::{files_in, lint_fa3, reference, with_schemas};
use crate::xsd_documents;

/// Each element in order, with its depth, its attributes and its value.
fn elements(xml: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let describe = |node: roxmltree::Node<'_, '_>| {
        let mut attributes: Vec<_> =
            node.attributes().filter(|one| one.namespace().is_none()).map(|one| (one.name(), one.value())).collect();
        attributes.sort();
        let value = node.text().filter(|_| node.first_element_child().is_none()).unwrap_or_default();
        let value = if node.tag_name().name() == "StopkaFaktury" { value } else { value.trim() };
        format!("{} {} {attributes:?} {value}", node.ancestors().count(), node.tag_name().name())
    };
    document.descendants().filter(|node| node.is_element()).map(describe).collect()
}

fn office() -> Office {
    let office = Office::at("http://127.0.0.1:9/v2");
    with_schemas(&office);
    office
}

fn read(office: &Office, name: &str) -> String {
    std::fs::read_to_string(office.path(name)).unwrap()
}

#[test]
#[ignore = "needs the ministry's files in SLUZA_REFERENCE_DIR"]
fn reference_documents_keep_every_element_and_value_through_json() {
    let office = office();
    let examples = files_in(&reference("invoices")).into_iter().map(|file| std::fs::read_to_string(file).unwrap());
    let documents: Vec<String> = examples.chain(xsd_documents::covering("FA")).collect();
    documents.iter().zip(1..).for_each(|(xml, serial)| office.write(&format!("in/{serial}.xml"), xml));
    assert!(lint_fa3(&office).args(files_in(&office.path("in"))).status().unwrap().success());

    office.run("convert in --to json --out json").exits(0);
    office.run("convert json --to xml --out back").exits(0);
    let schema =
        jsonschema::validator_for(&serde_json::from_str(&office.run("convert --schema").exits(0).stdout).unwrap())
            .unwrap();
    let json = |serial: usize| serde_json::from_str::<Value>(&read(&office, &format!("json/{serial}.json"))).unwrap();
    for (xml, serial) in documents.iter().zip(1..) {
        let (before, after) = (elements(xml), elements(&read(&office, &format!("back/{serial}.xml"))));
        assert_eq!(before.iter().zip(&after).find(|(one, other)| one != other), None, "{serial}");
        assert_eq!(before.len(), after.len(), "{serial}");
        assert_eq!(schema.validate(&json(serial)).err().map(|error| error.to_string()), None, "{serial}");
    }
    assert_eq!(
        [4, 8, 18, 26].map(|serial| json(serial)["totals"]["due"].clone()),
        ["63279.92", "5000.00", "7635.00", "36.50"]
    );
    assert_eq!([&json(4)["payment"]["method"], &json(4)["third_parties"][0]["role"]], ["transfer", "factor"]);
}

#[test]
#[ignore = "needs the ministry's files in SLUZA_REFERENCE_DIR"]
fn every_value_of_a_farmers_invoice_is_read() {
    let office = office();
    xsd_documents::covering("RR")
        .iter()
        .zip(1..)
        .for_each(|(xml, serial)| office.write(&format!("in/{serial}.xml"), xml));
    office.run("convert in --to json --out json").exits(0);
    assert!(read(&office, "json/1.json").contains("\"gross_in_words\""));
}

#[test]
#[ignore = "needs the ministry's files in SLUZA_REFERENCE_DIR"]
fn the_ministrys_examples_draw_a_warning_only_for_a_made_up_account() {
    let rows = office().run(&format!("check --json {}", reference("invoices").display())).exits(0).rows();
    let warnings = rows.iter().filter_map(|row| row["warnings"].as_array()).flatten();
    let others: Vec<&Value> = warnings.filter(|one| !one["message"].as_str().unwrap().contains("NrRB")).collect();
    assert!(rows.len() == 26 && others.is_empty(), "{others:?}");
}

#[test]
#[ignore = "needs the ministry's files in SLUZA_REFERENCE_DIR"]
fn a_missing_element_is_named() {
    let office = office();
    for (cut, named) in [
        ("<JST>2</JST>", "Podmiot2 lacks the element JST"),
        ("<GV>2</GV>", "Podmiot2 lacks the element GV"),
        ("<P_14_1>23.00</P_14_1>", "Fa lacks the element P_14_1"),
        ("<P_19N>1</P_19N>", "Zwolnienie lacks the element P_19 or P_19N"),
    ] {
        office.write("a.xml", sample("1").replace(cut, ""));
        office.run("check a.xml").exits(1).says(named);
    }
}

#[test]
fn nonsense_draws_warnings_that_a_setting_turns_into_refusals() {
    let office = Office::at("http://127.0.0.1:9/v2");
    let account =
        "<Platnosc><RachunekBankowy><NrRB>PL61109010140000071219812875</NrRB></RachunekBankowy></Platnosc></Fa>";
    for (from, to, words) in [
        ("<P_15>123.00", "<P_15>12300", "P_15 is 12300, but the net sums and VAT add up to 123.00"),
        ("<P_14_1>23.00", "<P_14_1>8.00", "P_14_1 is 8.00, but its net sum and rate give 23.00"),
        ("<P_11>100.00", "<P_11>10.00", "P_13_1 is 100.00, but its lines add up to 10.00"),
        ("<P_8B>1", "<P_8B>3", "line 1 is 100.00, but its quantity and price give 300.00"),
        (">PLN<", ">EUR<", "P_14_1W, its VAT in PLN, is missing"),
        ("<P_12>23", "<P_12>zw", "no legal basis"),
        ("</Fa>", account, "wrong check digits"),
    ] {
        office.write("a.xml", sample("1").replace(from, to));
        office.run("check a.xml").exits(0).says(words);
    }
    assert_eq!(office.run("send --no-wait --json a.xml").exits(0).rows()[0]["warnings"][0]["code"], "invalid_value");
    office.edit_settings("[ksef]", "[ksef]\nrefuse_warnings = true");
    office.run("check a.xml").exits(1);
    office.write("a.xml", sample("1"));
    assert_eq!(office.run("check --json a.xml").exits(0).rows()[0]["warnings"], Value::Null);
}

#[test]
fn without_the_xsd_an_element_that_json_would_lose_is_refused() {
    let office = Office::empty();
    office.write("a.xml", sample("1").replace("</Fa>", "<Uwagi>pilne</Uwagi></Fa>"));
    office.run("convert a.xml --to json").exits(1).says("no place for Uwagi");
}
