//! PDFs, as Poppler, ZBar and veraPDF read them, and the same content on the dashboard.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::browser::{Browser, ENTER};
use crate::json::{invoice, office_with_seller};
use crate::node::{call, path_of};
use crate::office::{Ksef, Office, Ran, sample, wait_until};
use crate::reference::{files_in, reference};
use crate::xsd_documents;

fn tool(office: &Office, name: &str, arguments: &[&str]) -> String {
    Ran::from(office.program(name).args(arguments).output().unwrap()).exits(0).stdout
}

/// Each page's text, with single spaces.
pub(crate) fn pages(office: &Office, file: &str) -> Vec<String> {
    let text = tool(office, "pdftotext", &["-raw", file, "-"]);
    text.split_terminator('\u{c}').map(|page| page.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

pub(crate) fn codes(office: &Office, file: &str) -> Vec<String> {
    tool(office, "pdftoppm", &["-r", "150", "-png", "-singlefile", file, "page"]);
    crate::offline::decode(office, "page.png")
}

#[track_caller]
fn assert_has(text: &str, phrases: &[&str]) {
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "no {phrase:?} in: {text}"));
}

fn with_lines(count: usize) -> Value {
    let mut json: Value = serde_json::from_str(include_str!("../../samples/invoice.json")).unwrap();
    json["lines"] = json["lines"].as_array().unwrap().iter().cycle().take(count).cloned().collect();
    json
}

fn write_logo(office: &Office) {
    let image = sluza_invoice::qr::Image::new("logo", "LOGO").unwrap();
    office.write("logo.png", image.to_png());
    office.edit_settings("token_env", "logo = 'logo.png'\ntoken_env");
}

#[test]
#[ignore = "needs Poppler and the ministry's files"]
fn reference_examples_are_short_and_say_what_is_owed() {
    let office = Office::empty();
    office.run(&format!("convert {} --to pdf --out pdf", reference("invoices").display())).exits(0);
    let files = files_in(&office.path("pdf"));
    let all: Vec<Vec<String>> = files.iter().map(|file| pages(&office, file.to_str().unwrap())).collect();
    assert!(all.len() == 26 && all.concat().len() <= 40, "{}", all.concat().len());
    assert!(files.iter().all(|file| file.metadata().unwrap().len() < 60_000));
    assert!(all.concat().iter().all(|page| page.contains("PODGLĄD") && !page.contains("P_")));
    for (example, phrases) in [
        (2, &["Faktura korygująca", "Przed korektą", "Po korekcie", "Do zwrotu 200,00 PLN"][..]),
        (4, &["Podmiot trzeci: Faktor", "Rachunek faktora", "-1 000,00 PLN", "Do zapłaty 63 279,92 PLN"]),
        (8, &["procedura marży - towary używane", "Pozostało do zapłaty 5 000,00 PLN"]),
        (10, &["Faktura zaliczkowa", "Wartość zamówienia z podatkiem 375 150,00 PLN"]),
        (18, &["Pozostało do zapłaty przed korektą 300 000,00 PLN", "Do zapłaty 7 635,00 PLN"]),
        (26, &["+5,00 PLN", "Do zapłaty 36,50 PLN"]),
    ] {
        assert_has(&all[example - 1].join(" "), phrases);
    }
    for (name, phrases) in [
        ("fa-rr-1", &["Faktura VAT RR", "Zryczałtowany zwrot podatku"]),
        ("fa-3-pef", &["Faktura PEF", "WIDOK CZĘŚCIOWY"]),
    ] {
        office.run(&format!("convert {} --to pdf", reference(&format!("other-forms/{name}.xml")).display())).exits(0);
        assert_has(&pages(&office, &format!("{name}.pdf"))[0], phrases);
    }
}

#[test]
#[ignore = "needs Poppler and the ministry's files"]
fn reference_schemas_have_no_text_or_amount_that_a_pdf_leaves_out() {
    let office = Office::empty();
    let squeezed = |text: &str| text.replace(|c: char| c.is_whitespace(), "");
    for xml in ["FA", "RR"].into_iter().flat_map(|form| xsd_documents::covering(form).into_iter().take(20)) {
        office.write("a.xml", &xml);
        office.run("convert a.xml --to pdf").exits(0);
        let text = squeezed(&pages(&office, "a.pdf").concat());
        assert!(!text.contains("CZĘŚCIOWY"));
        let document = roxmltree::Document::parse(&xml).unwrap();
        for leaf in document.descendants().filter(|node| node.is_element() && node.first_element_child().is_none()) {
            let value = squeezed(leaf.text().unwrap_or_default());
            // Codes are shown as words, and times by Warsaw's clock.
            let is_shown_as_written = value.bytes().filter(u8::is_ascii_digit).count() >= 3 && !value.contains("T10:");
            let digits = value.trim_start_matches('-').replace('.', ",");
            assert!(
                !is_shown_as_written || text.contains(&value) || text.contains(digits.trim_end_matches('0')),
                "{:?} {value}",
                leaf.tag_name()
            );
        }
    }
}

#[test]
#[ignore = "needs Poppler, ZBar and veraPDF"]
fn an_accepted_invoice_fits_a_page_with_its_code_and_its_xml_and_passes_verapdf() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    write_logo(&office);
    let mut json = with_lines(20);
    json["buyer"]["name"] = json!("Příliš Größe Ελλάς Україна 日本 <b>");
    office.write("a.json", json.to_string());
    let row = office.run("send --json a.json").exits(0).rows().remove(0);
    let number = row["ksef_number"].as_str().unwrap();
    office.run("pdf FV/10/2026 --out pdf").exits(0).says("FV_10_2026.pdf");
    let file = "pdf/FV_10_2026.pdf";
    let [page] = &pages(&office, file)[..] else { panic!("it has several pages") };
    assert_has(page, &[number, "Příliš Größe Ελλάς Україна 日本 <b>", "Strona 1 z 1", "KSeF TEST", "Do zapłaty"]);
    assert!(codes(&office, file).contains(&row["qr_invoice"].as_str().unwrap().to_owned()));
    tool(&office, "pdfdetach", &["-saveall", file]);
    assert!(std::fs::read(office.path("faktura.xml")).unwrap() == ksef.sandbox.document(number).unwrap());
    office.run(&format!("pdf {number} --out again.pdf")).exits(0);
    assert!(std::fs::read(office.path("again.pdf")).unwrap() == std::fs::read(office.path(file)).unwrap());

    office.run("pdf FV/10/2026 --upo --out pdf").exits(0);
    assert_has(
        &pages(&office, "pdf/UPO-FV_10_2026.pdf")[0],
        &["Urzędowe poświadczenie odbioru", number, row["hash"].as_str().unwrap()],
    );
    office.write("long.json", with_lines(150).to_string());
    office.run("convert long.json --to pdf --language both --out pdf").exits(0);
    let long = pages(&office, "pdf/long.pdf");
    assert_has(&long[1], &["Cena netto / Net price", "FV/10/2026", &format!("Strona 2 z {}", long.len()), "PODGLĄD"]);

    let verapdf = PathBuf::from(std::env::var_os("SLUZA_VERAPDF").expect("SLUZA_VERAPDF is set"));
    let mut check = office.program(verapdf.join("bin/verapdf").to_str().unwrap());
    check.env("JAVA_HOME", verapdf.join("lib/jvm")).args(["--flavour", "3b", "--format", "text", "--verbose", "pdf"]);
    let report = Ran::from(check.output().unwrap()).exits(0).stdout;
    assert_eq!(report.matches("PASS ").count(), 3, "{report}");
}

#[test]
#[ignore = "needs Poppler"]
fn only_what_a_buyer_can_rely_on_is_unmarked() {
    let ksef = Ksef::start(&["invoice_failure,times=1,code=450"]);
    let office = Office::at(&ksef.url);
    crate::certificates::issue(&office, "offline", 30);
    office.add_settings("offline_certificate = 'offline.crt'\noffline_private_key = 'offline.key'");
    let text = |number: &str| {
        office.run(&format!("pdf {number} --out a.pdf")).exits(0);
        pages(&office, "a.pdf").concat()
    };
    office.write("1.xml", sample("1"));
    office.write("2.xml", sample("2"));
    office.run("send --no-wait 1.xml").exits(0);
    assert_has(&text("1"), &["JESZCZE NIEWYSTAWIONA"]);
    office.run("cancel 1").exits(0);
    assert_has(&text("1"), &["ANULOWANA"]);
    office.run("send --no-wait --offline 2.xml").exits(0);
    assert_has(&text("2"), &["OFFLINE", "CERTYFIKAT"]);
    office.run("retry --all").exits(1);
    assert!(text("2").contains("ODRZUCONA") && !text("2").contains("OFFLINE"));

    office.write("cut.xml", sample("3").split("<P_15>").next().unwrap());
    office.run("convert cut.xml --to pdf").exits(0);
    assert_has(&pages(&office, "cut.pdf")[0], &["WIDOK CZĘŚCIOWY", "Młyn Testowy", "2026-02-02"]);
    office.write("other.xml", "<a/>");
    office.run("convert other.xml --to pdf").exits(1);
}

#[test]
fn a_link_gives_one_pdf_until_it_is_revoked_and_the_inbox_can_write_pdfs() {
    let ksef = Ksef::start(&[]);
    let (office, _) = office_with_seller(&ksef);
    office.add_settings("[server]\ninbox = 'inbox'\ninbox_quiet_time = '500ms'\ninbox_pdf = true");
    office.write("inbox/a.json", invoice("1").to_string());
    let (key, node) = (office.key("erp"), office.serve());
    wait_until("it is done", || office.path("inbox/done/a.json").exists());
    let row: Value = serde_json::from_slice(&std::fs::read(office.path("inbox/done/a.json.json")).unwrap()).unwrap();
    let pdf = std::fs::read(office.path("inbox").join(row["pdf_file"].as_str().unwrap())).unwrap();
    assert!(pdf == node.get(&key, &path_of(&row, "/pdf")).body);

    let url = node.post(&key, &path_of(&row, "/link")).is(201)["url"].as_str().unwrap().to_owned();
    assert!(call("GET", &url, &[], "").unwrap().body == pdf);
    assert_eq!(call("GET", &format!("{url}a"), &[], "").unwrap().status, 404);
    node.send(&key, &format!("DELETE {}", path_of(&row, "/link")), &[], "").is(204);
    assert_eq!(call("GET", &url, &[], "").unwrap().status, 404);
    let preview = node.send(&key, "POST /v1/convert?to=pdf&language=en", &[], invoice("2").to_string());
    assert!(preview.headers["content-type"] == "application/pdf" && preview.body.starts_with(b"%PDF"));
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_holds_on_a_phone_and_shows_a_long_invoice_in_parts() {
    let office = Office::at("http://127.0.0.1:9/v2");
    let mut json = with_lines(3_000);
    json["lines"][0]["name"] = json!("W".repeat(500));
    json["lines"][0]["net_price"] = json!("12345678901.12345678");
    office.write("a.json", json.to_string());
    let row = office.run("send --no-wait --json a.json").exits(0).rows().remove(0);
    let (key, node, browser) = (office.key("erp"), office.serve(), Browser::start(&office));
    browser.resize(320, 900);
    browser.open(&format!("{}/invoices/{}/document?lang=pl", node.url, row["id"].as_str().unwrap()));
    browser.press(&format!("{key}{ENTER}"));
    browser.wait_for("Następne wiersze");
    assert_eq!(
        browser.eval("[document.body.scrollWidth, document.querySelectorAll('tbody tr').length]"),
        json!([320, 503])
    );
    browser.photograph("invoice-on-a-phone");
}
