//! `sluza check` with the XSD on, beside libxml2's xmllint, each on all cores.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use sluza_invoice::sample::Sample;

use crate::versions::{Version, versions};
use crate::world::CONTEXTS;

const FILES: usize = 20_000;
const ROUNDS: usize = 3;

/// An invoice with as many lines as make it 4 kB.
fn invoice(serial: usize) -> String {
    let number = &format!("FV/{serial}");
    let xml = Sample {
        seller: CONTEXTS[0],
        number,
        issued_on: jiff::civil::date(2026, 2, 2),
        net: serial as u32,
        corrects: None,
    }
    .to_xml();
    let line = &xml[xml.find("<FaWiersz>").unwrap()..xml.find("</Fa>").unwrap()];
    xml.replace(line, &line.repeat(1 + (4_000 - xml.len()).div_ceil(line.len())))
}

fn report(name: &str, start: impl Fn() -> Vec<Child>) {
    let mut seconds = [(); ROUNDS].map(|()| {
        let began = Instant::now();
        assert!(start().iter_mut().all(|child| child.wait().unwrap().success()), "{name} refused a file");
        began.elapsed().as_secs_f64()
    });
    seconds.sort_by(f64::total_cmp);
    println!("  {name:<12}{:>7.0} a second", FILES as f64 / seconds[ROUNDS / 2]);
}

pub(crate) fn run() {
    let Some(reference) = std::env::var_os("SLUZA_REFERENCE_DIR") else {
        return println!(
            "\nDID NOT RUN: the benchmark of checking needs the ministry's schemas in SLUZA_REFERENCE_DIR"
        );
    };
    let (schemas, folder) =
        (Path::new(&reference).join("ksef/schemas").canonicalize().unwrap(), tempfile::tempdir().unwrap());
    let files: Vec<PathBuf> = (0..FILES).map(|serial| format!("{serial}.xml").into()).collect();
    files
        .iter()
        .enumerate()
        .for_each(|(serial, file)| std::fs::write(folder.path().join(file), invoice(serial)).unwrap());
    std::fs::write(
        folder.path().join("sluza.toml"),
        format!("[ksef]\nenvironment = 'production'\nschema_dir = '{}'", schemas.display()),
    )
    .unwrap();
    let spawn = |command: &mut Command| {
        command.current_dir(&folder).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };

    println!("\nChecking {FILES} invoices of 4 kB against the XSD, median of {ROUNDS} runs");
    for Version { name, program } in versions() {
        report(name, || vec![spawn(Command::new(&program).args(["check", "."]))]);
    }
    report("xmllint", || {
        let lint = |share: &[PathBuf]| {
            let mut command = Command::new("xmllint");
            command.args(["--noout", "--nonet", "--path"]).arg(schemas.join("FA/bazowe"));
            spawn(command.arg("--schema").arg(schemas.join("FA/schemat_FA(3)_v1-0E.xsd")).args(share))
        };
        files.chunks(FILES.div_ceil(rayon::current_num_threads())).map(lint).collect()
    });
}
