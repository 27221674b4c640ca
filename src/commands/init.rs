//! `sluza init`

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use sluza_invoice::in_warsaw;
use sluza_invoice::sample::Sample;
use sluza_ksef::test_identity::{SelfSigned, random_nip};

use crate::cli::Global;
use crate::exit::Exit;
use crate::settings::TEMPLATE;
use crate::terminal::say;

const TEMPLATE_NIP: &str = "5265877635";
const TEMPLATE_TOKEN: &str = "token_env = \"KSEF_TOKEN\"";
const KEY_FILE: &str = "encryption.key";
const TEST_FILES: [&str; 3] = ["test.crt", "test.key", "test-invoice.xml"];

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluza init --sandbox\n  sluza init --test")]
pub(crate) struct Args {
    /// Point the settings at `sluza sandbox` instead of the ministry
    #[arg(long)]
    sandbox: bool,
    /// Set up a made-up NIP and a self-signed certificate, which KSeF TEST accepts without an account
    #[arg(long)]
    test: bool,
}

pub(crate) fn run(global: &Global, args: &Args) -> anyhow::Result<Exit> {
    let mut text = if args.sandbox { TEMPLATE.replace("# base_url", "base_url") } else { TEMPLATE.to_owned() };
    let name = global.config.display();
    ensure!(!global.config.exists(), "{name} exists already; edit it, or run this in another folder");
    let next = match (args.test, args.sandbox) {
        (true, _) => {
            let nip = write_test_identity(&global.config)?;
            let [certificate, key, invoice] = TEST_FILES;
            let credential = format!("# {TEMPLATE_TOKEN}");
            text = text
                .replacen(TEMPLATE_NIP, &nip, 1)
                .replacen(TEMPLATE_TOKEN, &credential, 1)
                .replacen("# certificate = \"auth.crt\"", &format!("certificate = \"{certificate}\""), 1)
                .replacen("# private_key = \"auth.key\"", &format!("private_key = \"{key}\""), 1);
            let invoice = global.config.with_file_name(invoice);
            format!("Your made-up NIP is {nip}. Try `sluza doctor`, and then `sluza send {}`", invoice.display())
        }
        (false, true) => {
            "Start `sluza sandbox` in another terminal, set KSEF_TOKEN to any text, and run `sluza send FOLDER`".into()
        }
        (false, false) => {
            "Put your NIP and credential in it, try them with `sluza doctor`, and run `sluza send FOLDER`".into()
        }
    };
    let key_file = global.config.with_file_name(KEY_FILE);
    if !key_file.exists() {
        create(&key_file, &format!("{}\n", sluza_app::new_encryption_key()), true)?;
    }
    create(&global.config, &text, false)?;
    say(format!("Wrote {name}. {next}."));
    Ok(Exit::Done)
}

/// Writes a certificate, its key and an invoice beside the settings, and returns their NIP.
fn write_test_identity(settings_file: &Path) -> anyhow::Result<String> {
    let files = TEST_FILES.map(|name| settings_file.with_file_name(name));
    for file in &files {
        ensure!(!file.exists(), "{} exists already; run this in another folder", file.display());
    }
    let nip = random_nip();
    let today = in_warsaw(Timestamp::now()).date();
    let identity = SelfSigned::for_login(&nip, today);
    let [certificate, key, invoice] = &files;
    create(certificate, &identity.certificate, false)?;
    create(key, &identity.private_key, true)?;
    create(
        invoice,
        &Sample { seller: &nip, number: "TEST/1", issued_on: today, net: 100, corrects: None }.to_xml(),
        false,
    )?;
    Ok(nip)
}

fn create(file: &Path, text: &str, is_secret: bool) -> anyhow::Result<()> {
    let mut options = File::options();
    options.write(true).create_new(true);
    if is_secret {
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    let written = options.open(file).and_then(|mut opened| opened.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot create {}", file.display()))
}
