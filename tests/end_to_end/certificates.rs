//! Logging in with certificates as OpenSSL and the ministry's portal write them, and `sluza doctor`.

use std::time::Duration;

use sluza_sandbox::{Config, Operation};

use crate::office::{Ksef, NIP, Office, Ran, sample};

const TOKEN: &str = "token_env = 'KSEF_TOKEN'";
const PASSWORD: &str = "password_env = 'KSEF_TOKEN'";

pub(crate) fn openssl(office: &Office, commands: &[&str]) {
    for arguments in commands {
        Ran::from(office.program("openssl").args(arguments.split(' ')).output().unwrap()).exits(0);
    }
}

/// Writes `NAME.crt` and `NAME.key`, valid until so many days from now.
pub(crate) fn issue(office: &Office, name: &str, days: i64) {
    let (key, mut parameters) =
        (rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap(), rcgen::CertificateParams::default());
    parameters.distinguished_name.push(rcgen::DnType::CommonName, name);
    let last_day = sluza_invoice::in_warsaw(jiff::Timestamp::now()).date() + jiff::Span::new().days(days);
    parameters.not_after = rcgen::date_time_ymd(last_day.year().into(), last_day.month() as u8, last_day.day() as u8);
    office.write(&format!("{name}.crt"), parameters.self_signed(&key).unwrap().pem());
    office.write(&format!("{name}.key"), key.serialize_pem());
}

fn with_credential(office: &Office, lines: &str, arguments: &str) -> Ran {
    office.edit_settings(TOKEN, lines);
    let ran = office.run(arguments);
    office.edit_settings(lines, TOKEN);
    ran
}

#[test]
#[ignore = "needs openssl"]
fn rsa_and_p256_log_in_from_every_common_file_format() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    ksef.sandbox.set_rate(NIP, "sessionList", sluza_sandbox::Rate { per_second: -1, per_minute: -1, per_hour: -1 });
    for key in ["rsa:2048", "ec -pkeyopt ec_paramgen_curve:P-256"] {
        let make = format!(
            "req -x509 -newkey {key} -nodes -keyout a.key -out a.crt -days 700 -utf8 \
             -subj /CN=Żegluga&Syn/serialNumber=TINPL-{NIP}"
        );
        openssl(
            &office,
            &[
                &make,
                "x509 -in a.crt -outform DER -out der.crt",
                "pkey -in a.key -outform DER -out der.key",
                "pkey -in a.key -traditional -out old.key",
                "pkcs8 -topk8 -in a.key -passout env:KSEF_TOKEN -out aes.key",
                "pkcs8 -topk8 -in a.key -passout env:KSEF_TOKEN -v2 des3 -v2prf hmacWithSHA1 -outform DER -out des.key",
                "pkcs12 -export -in a.crt -inkey a.key -passout env:KSEF_TOKEN -out new.p12",
                "pkcs12 -export -in a.crt -inkey a.key -passout env:KSEF_TOKEN \
                 -certpbe PBE-SHA1-3DES -keypbe PBE-SHA1-3DES -macalg sha1 -out old.pfx",
                "pkcs12 -in new.p12 -passin env:KSEF_TOKEN -nodes -out both.pem",
            ],
        );
        issue(&office, "issuer", 900);
        let read = |name: &str| std::fs::read_to_string(office.path(name)).unwrap();
        office.write("notepad.crt", format!("\u{feff}{}{}", read("issuer.crt"), read("a.crt")).replace('\n', "\r\n"));
        for files in [
            "'a.crt'\nprivate_key = 'aes.key'",
            "'der.crt'\nprivate_key = 'der.key'",
            "'der.crt'\nprivate_key = 'des.key'",
            "'notepad.crt'\nprivate_key = 'old.key'",
            "'new.p12'",
            "'old.pfx'",
            "'both.pem'",
        ] {
            with_credential(&office, &format!("certificate = {files}\n{PASSWORD}"), "doctor")
                .exits(0)
                .says("Żegluga&Syn")
                .says("it logs in");
        }
    }
    assert_eq!(
        ksef.sandbox
            .calls()
            .iter()
            .filter(|call| (call.operation, call.status) == (Operation::XadesLogin, 202))
            .count(),
        14
    );
}

#[test]
#[ignore = "needs openssl"]
fn each_fault_of_a_certificate_has_its_own_message() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    office.write_invoices("in", 1);
    for (name, days) in
        [("good", 400), ("expired", -2), ("ending", 20), ("powerless", 400), ("readonly", 400), ("invalid", 400)]
    {
        issue(&office, name, days);
    }
    openssl(
        &office,
        &[
            "pkcs8 -topk8 -in good.key -passout pass:other -out locked.key",
            "pkcs12 -export -in good.crt -inkey good.key -passout pass:other -out locked.p12",
            "pkey -in good.key -traditional -aes128 -passout pass:other -out obsolete.key",
        ],
    );
    let pair = |certificate: &str, key: &str| format!("certificate = '{certificate}.crt'\nprivate_key = '{key}.key'");
    for (lines, words) in [
        (format!("{}\n{PASSWORD}", pair("good", "locked")), "good.crt, locked.key: the password is wrong"),
        (format!("certificate = 'locked.p12'\n{PASSWORD}"), "the password is wrong"),
        (pair("good", "locked"), "password_env"),
        (format!("{}\npassword_env = 'Tajne-1'", pair("good", "locked")), "the variable that password_env names"),
        (pair("good", "obsolete"), "obsolete or unusual way"),
        (pair("good", "ending"), "does not match the certificate"),
        (pair("expired", "expired"), "the certificate expired on"),
        (pair("good", "missing"), "cannot read missing.key"),
        ("certificate = 'good.crt'".into(), "holds no private key"),
        ("certificate = 'good.key'".into(), "holds no certificate"),
    ] {
        with_credential(&office, &lines, "doctor").exits(1).says(words);
        with_credential(&office, &lines, "send in").exits(2).says(words);
    }
    assert!(ksef.sandbox.calls().is_empty());

    for (name, words) in
        [("powerless", "no permissions in this context"), ("readonly", "InvoiceWrite"), ("invalid", "not revoked")]
    {
        with_credential(&office, &pair(name, name), "doctor").exits(1).says(words);
        with_credential(&office, &pair(name, name), "send in").exits(1).says(words);
    }
    with_credential(&office, &pair("ending", "ending"), "send in")
        .exits(0)
        .says("warning: the certificate ending.crt expires on");
    assert!(!with_credential(&office, &pair("good", "good"), "doctor").exits(0).stdout.contains("expires"));
}

#[test]
fn one_certificate_serves_contexts_of_all_three_types() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    issue(&office, "office", 10);
    let credential = "certificate = 'office.crt'\nprivate_key = 'office.key'";
    let others = ["internal_id = '7010002139-00001'", "nip_vat_ue = '9999999999-DE999999999'"]
        .map(|id| format!("\n[[contexts]]\n{id}\n{credential}"));
    office.edit_settings(TOKEN, &format!("{credential}{}", others.concat()));
    [NIP, "7010002139", "9999999999"]
        .iter()
        .for_each(|nip| office.write(&format!("in/{nip}.xml"), sample("1").replace(NIP, nip)));

    let ran = office.run("send --json in").exits(0);
    ksef.assert_holds(&office, &ran.rows());
    assert_eq!(ran.stderr.matches("expires on").count(), 1);
    let mut contexts: Vec<String> = ksef.sandbox.ledger().invoices.into_iter().map(|entry| entry.context).collect();
    contexts.sort();
    assert_eq!(contexts, [NIP, "7010002139-00001", "9999999999-DE999999999"]);
}

#[test]
fn doctor_names_a_wrong_clock_a_dead_connection_and_bad_settings() {
    let ksef =
        Ksef::with(Config { start: jiff::Timestamp::now() + Duration::from_secs(7200), ..Config::default() }, &[]);
    let office = Office::at(&ksef.url);
    let verdicts = |ran: Ran| {
        ran.rows().iter().map(|row| format!("{} {}", row["check"], row["result"]).replace('"', "")).collect::<Vec<_>>()
    };
    let expected = [
        "settings ok",
        "schemas warning",
        "store ok",
        "credential warning",
        "connection ok",
        "clock failed",
        "login ok",
        "permissions warning",
    ];
    assert_eq!(verdicts(office.run("doctor --json").exits(1).says("time synchronisation")), expected);
    drop(ksef);
    office.run("doctor").exits(1).says("KSeF cannot be reached");
    office.edit_settings("[ksef]", "data_dir = 'sluza.toml'\n[ksef]");
    office.run("doctor").exits(2).says("cannot use the data folder");
    office.edit_settings("[ksef]", "[ksfe]");
    office.run("doctor").exits(2).says("line 2: unknown field `ksfe`");
}

#[test]
fn doctor_names_each_missing_permission_and_the_end_of_a_token() {
    let ksef = Ksef::with(Config { contract: sluza_sandbox::Contract::V2_10, ..Config::default() }, &[]);
    let office = Office::at(&ksef.url);
    let run =
        |token: &str, arguments: &str| Ran::from(office.command(arguments).env("KSEF_TOKEN", token).output().unwrap());
    for (token, result, missing) in [
        ("owner", "ok", vec![]),
        ("plain", "warning", vec!["Introspection"]),
        ("writeonly", "warning", vec!["InvoiceRead", "Introspection"]),
        ("readonly", "failed", vec!["InvoiceWrite", "Introspection"]),
    ] {
        let row = run(token, "doctor --json").rows().into_iter().find(|row| row["check"] == "permissions").unwrap();
        let lacks = row["detail"].as_str().unwrap().strip_prefix("it lacks ").unwrap_or_default().to_owned();
        let named: Vec<&str> = lacks.split("; ").filter_map(|part| Some(part.split_once(',')?.0)).collect();
        assert_eq!((row["result"].as_str().unwrap(), named), (result, missing), "{token}");
    }

    run("expiring|nip|secret", "doctor").exits(0).says("a token, valid until");
    office.write_invoices("in", 1);
    run("expiring|nip|secret", "send in").exits(0).says("warning: the token of 5265877635 expires on");
    let node = office.serve();
    node.wait_for_log("The regulation allows tokens only until 2026-12-31");
}

#[test]
fn an_authentication_certificate_never_signs_code_ii() {
    let ksef = Ksef::start(&[]);
    let office = Office::at(&ksef.url);
    let identity = sluza_ksef::test_identity::SelfSigned::for_login(NIP, jiff::civil::date(2026, 12, 1));
    office.write("auth.pem", identity.certificate + &identity.private_key);
    office.add_settings("offline_certificate = 'auth.pem'\nauto_offline = true");
    office.write_invoices("in", 1);

    office.run("doctor").exits(1).says("Authentication type");
    office.run("send --offline in").exits(2).says("Authentication type");
    let (key, node) = (office.key("till"), office.serve());
    assert_eq!(node.submit(&key, "offline=true", sample("1")).problem(422), "no_offline_certificate");
}
