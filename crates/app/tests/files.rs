//! Files as people and their programs save them. A new case is a line of data.

#![allow(clippy::unwrap_used)]

use jiff::civil::{Date, date};
use sluza_app::{Audience, Wording};
use sluza_invoice::sample::Sample;
use sluza_invoice::{Checked, Checker, Finding, Hash};

const TODAY: Date = date(2026, 4, 7);
const DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8"?>"#;

fn clean() -> String {
    Sample { seller: "5265877635", number: "FV/1 A", issued_on: TODAY, net: 100, corrects: None }.to_xml()
}

fn edited(from: &str, to: &str) -> Vec<u8> {
    assert!(clean().contains(from), "{from}");
    clean().replacen(from, to, 1).into_bytes()
}

fn encoded(declared: &str, actual: &'static encoding_rs::Encoding) -> Vec<u8> {
    actual.encode(&clean().replace("UTF-8", declared)).0.into_owned()
}

fn utf_16(start: &str) -> Vec<u8> {
    format!("{start}{}", clean().replace("UTF-8", "utf-16")).encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn check(bytes: &[u8]) -> Result<Checked, Vec<Finding>> {
    Checker { checks_nips: true, ..Checker::default() }.check(bytes, TODAY)
}

#[test]
fn what_ksef_would_accept_is_kept_byte_for_byte() {
    let prefixed =
        clean().replace('<', "<f:").replace("<f:/", "</f:").replace("<f:?", "<?").replace("xmlns=", "xmlns:f=");
    for bytes in [
        clean().replace('\n', "\r\n").into_bytes(),
        clean().replace('\n', "\r").into_bytes(),
        prefixed.into_bytes(),
        edited(DECLARATION, ""),
        edited(DECLARATION, "<?xml version='1.0' encoding='utf-8' standalone='yes'?><!-- <?not an?> <!DOCTYPE> -->"),
        edited("FV/1 A", "\n FV<!-- -->/<![CDATA[1]]>&#32;\tA "),
        edited("barką", "\u{85}\u{feff}\u{fffd}🚢"),
    ] {
        let Checked { invoice, repair, .. } = check(&bytes).unwrap();
        assert!(invoice.bytes == bytes && repair.is_none());
        assert_eq!(
            (invoice.number.as_str(), invoice.issuer.as_str(), invoice.hash),
            ("FV/1 A", "5265877635", Hash::of(&bytes))
        );
    }
}

#[test]
fn what_programs_add_is_repaired_with_both_hashes_or_refused_when_strict() {
    for (bytes, change, code) in [
        (format!("\u{feff}{}", clean()).into_bytes(), "byte order mark", "byte_order_mark"),
        (
            edited("<Faktura", "<?xml-stylesheet href=\"styl.xsl\"?><Faktura"),
            "xml-stylesheet",
            "processing_instruction",
        ),
        (encoded("windows-1250", encoding_rs::WINDOWS_1250), "converted from windows-1250", "wrong_encoding"),
        (encoded("iso-8859-2", encoding_rs::ISO_8859_2), "converted from ISO-8859-2", "wrong_encoding"),
        (encoded("utf-16", encoding_rs::UTF_8), "changed from utf-16", "wrong_encoding"),
        (utf_16("\u{feff}"), "converted from UTF-16LE", "wrong_encoding"),
    ] {
        let Checked { invoice, repair, .. } = check(&bytes).unwrap();
        let note = repair.unwrap().words(Audience::COMMAND_LINE);
        assert!(invoice.bytes == clean().as_bytes(), "{change}");
        assert!(
            [change, &Hash::of(&bytes).to_string(), &invoice.hash.to_string()].iter().all(|words| note.contains(words)),
            "{note}"
        );
        let refused = Checker { strict: true, ..Checker::default() }.check(bytes, TODAY).err().unwrap();
        assert_eq!(<&str>::from(refused[0].code), code);
    }
}

#[test]
fn each_refusal_names_its_place_and_cause() {
    let padded = |size: usize, more: &str| {
        edited("</Faktura>", &format!("{more}<!--{}--></Faktura>", "x".repeat(size - clean().len() - more.len() - 7)))
    };
    assert!(check(&padded(1_000_000, "")).is_ok() && check(&padded(3_000_000, "<Zalacznik/>")).is_ok());
    let attributes: String = (0..60_000).map(|serial| format!(" a{serial}=''")).collect();
    for (bytes, code, words) in [
        (
            edited("zboża", "zbo\u{84}a"),
            "forbidden_character",
            "line 14: P_7 has the character U+0084, which KSeF refuses: \"Przewóz zboU+0084a barką\"",
        ),
        (edited("zboża", "&#xFDD0;"), "forbidden_character", "line 14: P_7 has the character U+FDD0"),
        (
            edited("<Fa>", "<Fa><!--\n\u{1fffe}-->"),
            "forbidden_character",
            "line 7: a comment has the character U+1FFFE",
        ),
        (edited("zboża", "\u{1}"), "forbidden_character", "line 14: XML does not allow the character U+0001"),
        (edited("<P_1>2026-04-07", "<P_1>2026-04-08"), "future_date", "line 8: P_1 is 2026-04-08"),
        (edited("<P_1>2026-04-07", "<P_1>07.04.2026"), "invalid_value", "line 8: P_1 is \"07.04.2026\""),
        (edited("7010002139", "7010002130"), "nip_checksum", "line 5: the NIP of Podmiot2 is 7010002130"),
        (edited("<P_2>FV/1 A</P_2>", ""), "missing_element", "Fa/P_2"),
        (edited("S.A.", "A & B"), "malformed_xml", "line 5"),
        (edited("zboża", "&#x1;"), "malformed_xml", "<P_7>Przewóz &#x1; barką"),
        (encoded("us-ascii", encoding_rs::WINDOWS_1250), "wrong_encoding", "line 4: the file declares us-ascii"),
        (edited("</Faktura>", ""), "malformed_xml", "cut short"),
        (edited("<?xml", "\n<?xml"), "malformed_xml", "before the XML declaration"),
        (edited("\"1.0\"", "\"1.1\""), "malformed_xml", "XML 1.1"),
        (
            edited("<Fa>", "<Fa><?php 1 ?>"),
            "processing_instruction",
            "line 6: KSeF refuses the processing instruction <?php",
        ),
        (edited("<Faktura", "<!DOCTYPE a [<!ENTITY x SYSTEM 'x'>]><Faktura"), "doctype", "line 2"),
        (edited("<Fa>", &"<a>".repeat(300_000)), "too_deep", "64 deep"),
        (edited("<Fa>", &format!("<Fa{attributes}>")), "too_deep", "256 attributes"),
        (padded(1_000_001, ""), "too_large", "has 1000001 bytes"),
        (padded(3_000_001, "<Zalacznik/>"), "too_large", "3000000 with an attachment"),
        (encoded("UTF-8", encoding_rs::WINDOWS_1250), "wrong_encoding", "line 4: the file should be UTF-8"),
        (
            encoded("windows-1250", encoding_rs::UTF_8),
            "wrong_encoding",
            "declares windows-1250, but its bytes are valid UTF-8",
        ),
        (encoded("IBM852", encoding_rs::UTF_8), "wrong_encoding", "\"IBM852\" is not known"),
        (utf_16(""), "wrong_encoding", "UTF-16 without a byte order mark"),
        (edited("2025/06/25/13775", "2023/06/29/12648"), "unsupported_form", "an FA(2) invoice"),
        (br#"<Potwierdzenie xmlns="http://upo.schematy.mf.gov.pl/KSeF/v4-3"/>"#.to_vec(), "not_an_invoice", "a UPO"),
        (b"%PDF-1.7\n\xe2\xe3".repeat(400_000), "not_an_invoice", "a PDF"),
        (b"<!doctype html><p>".to_vec(), "not_an_invoice", "a web page"),
        (b"number;net\n".to_vec(), "not_an_invoice", "not XML"),
        (b" \n".to_vec(), "not_an_invoice", "empty"),
    ] {
        let finding = &check(&bytes).err().unwrap_or_else(|| panic!("{words}: it passed"))[0];
        assert!(
            <&str>::from(finding.code) == code && finding.words(Audience::COMMAND_LINE).contains(words),
            "{words}: {finding:?}"
        );
    }
    assert!(Checker::default().check(edited("7010002139", "7010002130"), TODAY).is_ok(), "only production checks NIPs");
}

#[test]
fn the_buyer_issues_a_self_billed_invoice() {
    let invoice = check(&edited("<P_17>2", "<P_17>1")).unwrap().invoice;
    assert_eq!((invoice.seller.as_str(), invoice.issuer.as_str()), ("5265877635", "7010002139"));
}
