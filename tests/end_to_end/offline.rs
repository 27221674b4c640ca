//! Issuing offline with the real binary. OpenSSL checks the signatures, and ZBar reads the images.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use crate::browser::{Browser, ENTER};
use crate::certificates::{issue, openssl};
use crate::dashboard::Visitor;
use crate::node::path_of;
use crate::office::{Ksef, NIP, Office, Ran, sample};
use crate::receiver::stand_in;

const CERTIFICATE: &str = "offline_certificate = 'offline.crt'\noffline_private_key = 'offline.key'";

fn office_with_certificate(ksef: &Ksef, more: &str) -> Office {
    let office = Office::at(&ksef.url);
    issue(&office, "offline", 400);
    office.add_settings(&format!("{CERTIFICATE}\n{more}"));
    office
}

pub(crate) fn decode(office: &Office, image: &str) -> Vec<String> {
    // ZBar now and then sees a linear barcode in the modules of a QR code.
    let only_qr = ["-Sdisable", "-Sqrcode.enable"];
    let ran = Ran::from(
        office.program("zbarimg").args(only_qr).args(["--quiet", "--raw", "--nodbus", image]).output().unwrap(),
    )
    .exits(0);
    let mut links: Vec<String> = ran.stdout.lines().map(str::to_owned).collect();
    links.sort();
    links
}

fn text<'a>(row: &'a Value, field: &str) -> &'a str {
    row[field].as_str().unwrap_or_else(|| panic!("no {field} in {row}"))
}

#[test]
#[ignore = "needs openssl and zbarimg"]
fn with_no_network_or_login_both_codes_are_made_and_others_can_read_and_verify_them() {
    for key in ["rsa:2048", "rsa:4096", "ec -pkeyopt ec_paramgen_curve:P-256"] {
        let ksef = Ksef::start(&[]);
        let office = Office::at(&ksef.url);
        office.write("1.xml", sample("FV/1"));
        office.run("send --offline 1.xml").exits(2).says("needs offline_certificate");
        office.add_settings(CERTIFICATE);
        let make = format!(
            "req -x509 -newkey {key} -nodes -keyout offline.key -out offline.crt -days 700 \
             -subj /CN=x -set_serial 0x1F20A5D352AE590"
        );
        openssl(
            &office,
            &[&make, "pkey -in offline.key -pubout -out public.pem", "dgst -sha256 -binary -out hash 1.xml"],
        );

        let sent = office.command("send --offline --no-wait --json 1.xml").env_remove("KSEF_TOKEN").output().unwrap();
        let row = Ran::from(sent).exits(0).rows().remove(0);
        assert!(ksef.sandbox.calls().is_empty());
        let hash = BASE64_URL_SAFE_NO_PAD.encode(std::fs::read(office.path("hash")).unwrap());
        assert_eq!(row["qr_invoice"], format!("https://qr-test.ksef.mf.gov.pl/invoice/{NIP}/02-02-2026/{hash}"));
        assert_eq!(row["deadline"], "2026-02-03");
        let (signed, signature) =
            text(&row, "qr_certificate").strip_prefix("https://").unwrap().rsplit_once('/').unwrap();
        assert_eq!(signed, format!("qr-test.ksef.mf.gov.pl/certificate/Nip/{NIP}/{NIP}/01F20A5D352AE590/{hash}"));

        let (signature, mut options) = (BASE64_URL_SAFE_NO_PAD.decode(signature).unwrap(), "");
        if key.starts_with("rsa") {
            options = "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:32 ";
            office.write("signature", signature);
        } else {
            // OpenSSL wants R and S as a DER sequence.
            let hex: String = signature.iter().map(|byte| format!("{byte:02x}")).collect();
            office.write(
                "pair",
                format!("asn1=SEQUENCE:pair\n[pair]\nr=INTEGER:0x{}\ns=INTEGER:0x{}\n", &hex[..64], &hex[64..]),
            );
            openssl(&office, &["asn1parse -genconf pair -out signature"]);
        }
        let verifies = |message: &str| {
            office.write("message", message);
            let arguments = format!("dgst -sha256 {options}-verify public.pem -signature signature message");
            office.program("openssl").args(arguments.split(' ')).output().unwrap().status.success()
        };
        assert!(verifies(signed) && !verifies(&signed.replace("Nip", "Nap")), "{key}");

        let files = office.run("qr FV/1 --dir codes --json").exits(0).rows().remove(0)["files"].take();
        assert_eq!(decode(&office, files[1].as_str().unwrap()), [text(&row, "qr_invoice")]);
        assert_eq!(decode(&office, files[3].as_str().unwrap()), [text(&row, "qr_certificate")]);

        office.run("cancel FV/1").exits(1).says("it was issued offline");
        office.write("2.xml", sample("FV/1").replace("barką", "statkiem"));
        assert_eq!(office.run("send --json 2.xml").exits(1).results(), ["number_conflict"]);
        let filed = office.run("send --json 1.xml").exits(0).rows().remove(0);
        assert_eq!((&filed["qr_certificate"], text(&filed, "invoicing_mode")), (&row["qr_certificate"], "offline"));
        assert!(ksef.counts() == (1, 0) && ksef.sandbox.ledger().invoices[0].offline);
    }
}

#[test]
#[ignore = "needs Chromium and zbarimg"]
fn a_caller_who_waits_gets_codes_when_ksef_is_down_and_its_page_and_pdf_carry_them() {
    let ksef = Ksef::start(&["unavailable"]);
    let office = office_with_certificate(&ksef, "auto_offline = true");
    let (key, node, browser) = (office.key("till"), office.serve(), Browser::start(&office));
    let row = node.submit(&key, "wait=5m", sample("FV/1")).is(202);
    assert!(node.submit(&key, "wait=5m", sample("FV/2")).is(202)["qr_certificate"].is_string());
    assert_eq!(node.post(&key, &path_of(&row, "/cancel")).problem(409), "too_late");
    assert_eq!(node.get(&key, &path_of(&row, "/qr/invoice.gif")).problem(404), "not_found");
    assert_eq!(node.get(&key, &path_of(&row, "/qr/certificate.png")).headers["content-type"], "image/png");
    for (image, label) in [("/qr/invoice.svg", ">OFFLINE<"), ("/qr/certificate.svg", ">CERTYFIKAT<")] {
        assert!(node.get(&key, &path_of(&row, image)).text().contains(label));
    }

    browser.resize(1280, 1500);
    browser.open(&format!("{}/invoices/{}/document", node.url, text(&row, "id")));
    browser.press(&format!("{key}{ENTER}"));
    browser.wait_for("Przewóz zboża barką");
    // A screen has fewer dots than paper.
    browser.eval("document.querySelectorAll('.codes svg').forEach(image => image.style.width = '400px')");
    assert_eq!(
        decode(&office, &browser.photograph("printout")),
        [text(&row, "qr_certificate"), text(&row, "qr_invoice")]
    );

    office.write("offline.pdf", node.get(&key, &path_of(&row, "/pdf")).body);
    assert_eq!(crate::pdf::codes(&office, "offline.pdf"), [text(&row, "qr_certificate"), text(&row, "qr_invoice")]);

    ksef.sandbox.clear_faults();
    let filed = node.get(&key, &path_of(&row, "?wait=80")).is(200);
    assert!(node.get(&key, &path_of(&row, "/qr/invoice.svg")).text().contains(text(&filed, "ksef_number")));
    assert!(ksef.sandbox.ledger().invoices.iter().all(|entry| entry.offline));
}

#[test]
fn a_technical_correction_is_linked_to_its_original() {
    let ksef = Ksef::start(&["invoice_failure,times=1,code=450"]);
    let office = office_with_certificate(&ksef, "");
    office.write("1.xml", sample("FV/1"));
    office.write("fixed.xml", sample("FV/1").replace("T06:", "T07:"));
    let original = office.run("send --offline --json 1.xml").exits(1).says("Issued offline: 1").rows().remove(0);
    office.run("status").exits(0).says("next: fix the file");
    office.run("send fixed.xml").exits(1).says("--replaces");
    let corrections = [(); 2].map(|()| office.run("send --replaces FV/1 --json fixed.xml").exits(0).rows().remove(0));
    assert_eq!((&corrections[0], &corrections[0]["replaces"]), (&corrections[1], &original["id"]));
    assert_eq!(ksef.sandbox.ledger().invoices[1].corrected_hash.as_deref(), original["hash"].as_str());

    let (key, node) = (office.key("anna"), office.serve());
    let [first, second] = [&original, &corrections[0]].map(|row| format!("/invoices/{}", text(row, "id")));
    let anna = Visitor::log_in(&node, &key);
    assert!(anna.get(&first).text().contains(&second) && anna.get(&second).text().contains(&first));
    let ordinary = node.submit(&key, "wait=60", sample("FV/2")).is(202);
    assert_eq!(node.get(&key, &path_of(&ordinary, "/qr/certificate.svg")).problem(409), "no_qr_code");
    assert_eq!(
        node.submit(&key, &format!("replaces={}", text(&ordinary, "id")), sample("FV/3")).problem(422),
        "not_replaceable"
    );
    assert!(node.submit(&key, "offline=true", sample("FV/3")).is(202)["qr_certificate"].is_string());
}

#[test]
fn deadlines_follow_an_operators_entries_and_the_feed() {
    let ksef = Ksef::start(&["unavailable"]);
    let office = office_with_certificate(&ksef, "");
    let deadline = || office.run("status --json FV/1").exits(0).rows().remove(0)["deadline"].take();
    office.write("1.xml", sample("FV/1"));
    office.run("send --offline --no-wait 1.xml").exits(0).says("deadline: 2026-02-03");
    office.run("outage add failure --from 2026-02-03T10:00 --until 2026-02-03").exits(2).says("must end later");
    office.run("outage add failure --from 2026-02-03T10:00").exits(0);
    office
        .run("outage add failure --from 2026-02-03 --until 2026-02-04")
        .exits(2)
        .says("its start, '2026-02-03 10:00'");
    office
        .run("outage add failure --from 2026-02-03T10:00 --until 2026-02-03T12:00")
        .exits(0)
        .says("Deadlines moved: 1");
    assert_eq!(deadline(), "2026-02-12");
    office.run("outage remove failure-20260203-1000").exits(0);
    assert_eq!(deadline(), "2026-02-03");

    let feed = r#"[{"id":"a","eventId":1,"category":"MAINTENANCE","type":"MAINTENANCE_ANNOUNCEMENT","version":1,
        "start":"2026-02-01T20:00:00+01:00","end":"2026-02-03T04:00:00+01:00","published":"2026-01-20T10:00:00Z"}]"#;
    let url = stand_in(axum::Router::new().route("/messages", axum::routing::get(async move || feed)));
    office.edit_settings("[ksef]", &format!("[ksef]\nannouncements_url = '{url}/messages'"));
    let _node = office.serve();
    crate::office::wait_until("the feed is read", || deadline() == "2026-02-04");
    assert_eq!(office.run("outage list --json").exits(0).rows()[0]["source"], "ministry");
}
