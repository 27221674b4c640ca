//! The facts of an invoice's content, and a month as files for people.

use std::io::{Cursor, Read};

use serde_json::{Value, json};
use zip::ZipArchive;

use crate::archive::{SUPPLIER, let_the_mark_pass, prompt_ksef};
use crate::node::column;
use crate::office::{Ksef, NIP, OTHER_NIP, Office, sample};

const FACTOR: &str = "PL61109010140000071219812874";

/// A purchase in euro at two rates, whose claim is sold to a factor.
fn factored(office: &Office) -> String {
    let party =
        |nip: &str, name: &str| json!({"nip": nip, "name": name, "address": {"line1": "ul. Długa 1, 80-001 Gdańsk"}});
    let line = |rate: &str| json!({"name": "Mąka", "quantity": "1", "net_price": "100.00", "vat_rate": rate});
    let invoice = json!({
        "number": "=1+1/2026", "issue_date": "2026-02-03", "sale_date": "2026-01-30", "currency": "EUR",
        "exchange_rate": "4.0000", "seller": party(SUPPLIER, "Młyn: \"Żółć\"?"), "buyer": party(NIP, "Żegluga"),
        "lines": [line("23"), line("5")], "annotations": {"split_payment": true},
        "payment": {"due_date": "2026-03-01", "accounts": [{"number": "PL27114020040000300201355387"}],
            "factor_accounts": [{"number": FACTOR}]},
    });
    office.write("factored.json", invoice.to_string());
    office.run("convert factored.json --to xml --out -").exits(0).stdout
}

/// Two clients. The first has sold twice to the second, bought once, and has one more sale that is not filed.
fn office_with_a_month() -> (Ksef, Office) {
    let ksef = prompt_ksef(&[]);
    let office = Office::at(&ksef.url);
    office.add_settings(&format!("[[contexts]]\nnip = '{OTHER_NIP}'\nname = 'Biuro/CON.'\ntoken_env = 'KSEF_TOKEN'"));
    office.write("in/1.xml", sample("FV/1"));
    let correction = sluza_invoice::sample::Sample {
        seller: NIP,
        number: "FV:1",
        issued_on: jiff::civil::date(2026, 2, 2),
        net: 10,
        corrects: Some("OLD/7"),
    };
    office.write("in/2.xml", correction.to_xml());
    office.run("send in").exits(0);
    ksef.sandbox.plant(factored(&office), false).unwrap();
    let_the_mark_pass();
    office.run("sync").exits(0);
    office.write("late.xml", sample("007"));
    office.run("send late.xml --no-wait");
    (ksef, office)
}

fn read(zip: &mut ZipArchive<Cursor<Vec<u8>>>, name: &str) -> Vec<u8> {
    let mut content = Vec::new();
    zip.by_name(name).unwrap_or_else(|_| panic!("{name}")).read_to_end(&mut content).map(|_| content).unwrap()
}

#[test]
fn rows_and_csv_have_the_facts_of_the_content() {
    let (_ksef, office) = office_with_a_month();
    let search = |filters: &str| office.run(&format!("archive --context {NIP} {filters}")).exits(0);
    let row = search("--json --due-before 2026-03-02").rows().remove(0);
    let expected = json!({"type": "vat", "sale_date": "2026-01-30", "due_date": "2026-03-01", "amount_due": "228.00",
        "account": FACTOR, "account_is_factors": true, "split_payment": true, "corrects": [], "by_rate": [
            {"vat_rate": "23", "net": "100.00", "vat": "23.00", "vat_pln": "92.00"},
            {"vat_rate": "5", "net": "100.00", "vat": "5.00", "vat_pln": "20.00"}]});
    expected.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&row[field], value, "{field}"));
    assert_eq!(search("--json --due-before 2026-03-01").rows(), [] as [Value; 0]);
    assert_eq!(search("--json --due-since 2026-03-01").rows().len(), 1);
    let corrections = search("--json --type correction").rows();
    assert_eq!((corrections.len(), &corrections[0]["corrects"][0]["number"]), (1, &json!("OLD/7")));
    assert_eq!(corrections[0]["invoicing_mode"], "offline");
    office.run("archive --type korekta").exits(2).says("advance_correction");

    let csv = search("--csv --role buyer").stdout;
    let [names, cells] = [0, 1].map(|line| Vec::from_iter(csv.lines().nth(line).unwrap().split(';')));
    let cell = |name: &str| cells[names.iter().position(|own| *own == name).unwrap()];
    assert_eq!((names[15], names.len()), ("flaw", cells.len()));
    assert_eq!(
        ["due_date", "account", "net_5", "vat_pln_23", "net_8"].map(cell),
        ["2026-03-01", FACTOR, "100,00", "92,00", ""]
    );
    search("--month 2026-02").says("135.30").says("228.00");
    assert_eq!(office.run("status 007 --json").rows()[0]["jpk_marker"], "DI");

    let (key, node) = (office.key(&format!("own --context {NIP}")), office.serve());
    let sums = &node.get(&key, "/v1/archive?sums=true&limit=1&month=2026-02&role=buyer").is(200)["sums"];
    assert_eq!(
        [column(sums, "currency"), column(sums, "gross"), column(sums, "vat_pln")],
        [["EUR"], ["228.00"], ["112.00"]]
    );
    assert_eq!(node.get(&key, "/v1/purchases").is(200)["purchases"][0]["account"], FACTOR);
}

#[test]
fn a_month_has_a_folder_for_each_client_with_pdfs_and_a_workbook() {
    let (_ksef, office) = office_with_a_month();
    office.run("archive --month 2026-02 --pdf --zip all.zip").exits(0).says("6 invoices");
    let mut zip = ZipArchive::new(Cursor::new(std::fs::read(office.path("all.zip")).unwrap())).unwrap();
    let names = Vec::from_iter(zip.file_names().map(|name| name.unwrap().to_string()));
    let (first, second) = (format!("{NIP} Żegluga/"), format!("{OTHER_NIP} Biuro_CON/"));
    assert!(names.iter().all(|name| name.starts_with(&first) || name.starts_with(&second)), "{names:#?}");
    let pdfs = Vec::from_iter(names.iter().filter_map(|name| name.strip_prefix(&first)?.strip_prefix("PDF/")));
    assert_eq!(pdfs.len(), 4, "{pdfs:#?}");
    assert!(pdfs.contains(&"Zakupy/2026-02-03 Młyn_ Żółć 1+1_2026.pdf"), "{pdfs:#?}");
    assert_eq!(pdfs.iter().filter(|name| name.contains(" FV_1")).count(), 2, "two numbers with one spelling");
    for name in pdfs {
        let date = zip.by_name(&format!("{first}PDF/{name}")).unwrap().last_modified().unwrap();
        assert!(name.contains(&format!("{}-{:02}-{:02} ", date.year(), date.month(), date.day())), "{name}: {date}");
        assert!(read(&mut zip, &format!("{first}PDF/{name}")).starts_with(b"%PDF"));
    }
    assert!(names.iter().any(|name| name.starts_with(&format!("{first}upo/"))));

    let workbook = read(&mut zip, &format!("{first}Faktury {NIP} 2026-02.xlsx"));
    std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/month.xlsx"), &workbook).unwrap();
    let mut workbook = ZipArchive::new(Cursor::new(workbook)).unwrap();
    let [sales, purchases] =
        [1, 2].map(|sheet| String::from_utf8(read(&mut workbook, &format!("xl/worksheets/sheet{sheet}.xml"))).unwrap());
    // Day 46,082 is 1 March 2026.
    for cell in ["<t>Termin płatności</t>", "<t>=1+1/2026</t>", "<v>228</v>", "<v>46082</v>"] {
        assert!(purchases.contains(cell), "{cell}: {purchases}");
    }
    assert!(!purchases.contains("<f>") && sales.contains("<t>007</t>") && sales.contains("<t>DI</t>"), "{sales}");

    office.run("archive --month 2026-02 --folder luty").exits(0);
    assert!(names.iter().all(|name| office.path("luty").join(name).is_file()));
    office.run("archive --month 2026-02 --folder luty").exits(2).says("exists already");
    let (key, node) = (office.key(&format!("own --context {OTHER_NIP}")), office.serve());
    let own = ZipArchive::new(Cursor::new(node.get(&key, "/v1/archive.zip?month=2026-02&pdf=true").body)).unwrap();
    assert_eq!(own.file_names().flatten().filter(|name| name.starts_with("PDF/Zakupy/")).count(), 2);
}
