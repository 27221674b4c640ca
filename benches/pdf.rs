//! PDFs of the ministry's examples and of 10,000 lines, beside ksef2's export: `cargo bench --bench pdf`.
//!
//! Each program runs under GNU time. ksef2 renders with WeasyPrint.

#![allow(clippy::unwrap_used)]

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const COPIES: usize = 20;
const PEER: &str = "import sys, pathlib
from ksef2.renderers import InvoicePDFExporter
exporter = InvoicePDFExporter(verification_environment='test')
for file in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    pathlib.Path(sys.argv[2], file.stem + '.pdf').write_bytes(exporter.export_from_path(file))";

/// Prints the CPU time for each PDF, the peak of memory and the largest file.
fn measure(name: &str, folder: &Path, command: &[&str]) {
    let out = folder.join("out");
    std::fs::create_dir(&out).unwrap();
    let mut timed = Command::new("/usr/bin/time");
    let output =
        timed.args(["-f", "%U %S %M"]).args(command).current_dir(folder).stdout(Stdio::null()).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
    let figures: Vec<f64> = errors.lines().last().unwrap().split(' ').map(|figure| figure.parse().unwrap()).collect();
    let sizes: Vec<u64> =
        std::fs::read_dir(&out).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).collect();
    let each = (figures[0] + figures[1]) * 1000.0 / sizes.len() as f64;
    let largest = sizes.iter().max().unwrap() / 1000;
    println!("  {name:<22}{each:>9.1} CPU-ms each, {:.0} MB at the peak, at most {largest} kB", figures[2] / 1000.0);
    std::fs::remove_dir_all(out).unwrap();
}

fn main() {
    let examples = PathBuf::from(std::env::var_os("SLUZA_REFERENCE_DIR").expect("SLUZA_REFERENCE_DIR is set"));
    let examples = examples.join("ksef/invoices").canonicalize().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let (folder, sluza) = (folder.path(), env!("CARGO_BIN_EXE_sluza"));
    std::fs::create_dir(folder.join("in")).unwrap();
    for (serial, example) in std::fs::read_dir(&examples).unwrap().map(|file| file.unwrap().path()).enumerate() {
        (0..COPIES)
            .for_each(|copy| _ = std::fs::copy(&example, folder.join(format!("in/{serial}-{copy}.xml"))).unwrap());
    }
    let mut long: serde_json::Value = serde_json::from_str(include_str!("../samples/invoice.json")).unwrap();
    long["lines"] = long["lines"].as_array().unwrap().iter().cycle().take(10_000).cloned().collect();
    std::fs::write(folder.join("long.json"), long.to_string()).unwrap();

    measure("Sluza, the examples", folder, &[sluza, "convert", "in", "--to", "pdf", "--out", "out"]);
    measure("Sluza, 10,000 lines", folder, &[sluza, "convert", "long.json", "--to", "pdf", "--out", "out"]);
    let python = std::env::var("SLUZA_SDK_PYTHON").expect("scripts/bench sets SLUZA_SDK_PYTHON");
    measure("ksef2, the examples", folder, &[&python, "-c", PEER, examples.to_str().unwrap(), "out"]);
}
