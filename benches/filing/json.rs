//! JSON to checked XML, beside checking the same XML. Both run on one thread, with the XSD.

use std::path::Path;
use std::time::Instant;

use jiff::civil::Date;
use serde_json::Value;
use sluza_invoice::issuing::{Facts, Request};
use sluza_invoice::{Checker, OnWarning, Schemas};

const ROUNDS: usize = 9;

pub(crate) fn run() {
    let folder = std::env::var_os("SLUZA_REFERENCE_DIR").expect("SLUZA_REFERENCE_DIR is set");
    let schemas = Schemas::load(&Path::new(&folder).join("ksef/schemas/FA")).unwrap();
    let checker = Checker { schemas, leaves_size_to_caller: true, on_warning: OnWarning::Report, ..Checker::default() };
    let from_json = |json: &[u8]| {
        let request = Request::read(json).unwrap();
        let document = request.complete(&Facts::default()).ok().unwrap();
        checker.check_completed(&request, &document).ok().unwrap().invoice.bytes
    };
    println!("\nJSON to checked XML, and checking that XML; median of {ROUNDS} interleaved runs");
    for lines in [2, 100, 1_000, 10_000] {
        let mut invoice: Value = serde_json::from_str(include_str!("../../samples/invoice.json")).unwrap();
        invoice["lines"] = invoice["lines"].as_array().unwrap().iter().cycle().take(lines).cloned().collect();
        let json = invoice.to_string().into_bytes();
        let (xml, repeats) = (from_json(&json), 10_000 / (lines + 10) + 1);
        let time = |work: &dyn Fn()| {
            let began = Instant::now();
            (0..repeats).for_each(|_| work());
            began.elapsed().as_secs_f64() * 1000.0 / repeats as f64
        };
        let check = || assert!(checker.check(xml.clone(), Date::MAX).is_ok());
        let mut runs = [(); ROUNDS].map(|()| (time(&|| drop(from_json(&json))), time(&check)));
        runs.sort_by(|one, other| (one.0 / one.1).total_cmp(&(other.0 / other.1)));
        let (converting, checking) = runs[ROUNDS / 2];
        println!("  {lines:>6} lines: {converting:.2} ms against {checking:.2} ms, {:.2} times", converting / checking);
    }
}
