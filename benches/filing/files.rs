//! `sluza send` on real files, with the sandbox in another process, beside the ksef2 SDK.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use sluza_invoice::sample::Sample;

use crate::sandbox_process::{Running, control, ledger, sandbox_of, sandbox_process};
use crate::versions::{Version, versions};
use crate::world::CONTEXTS;

const ROUNDS: usize = 7;

#[derive(Clone, Copy)]
struct Cost {
    cpu_seconds: f64,
    wall_seconds: f64,
    megabytes: f64,
    limited_calls: usize,
}

/// Runs a client under GNU time against a new sandbox, and checks in the ledger that it filed everything.
fn measure(folder: &Path, count: usize, sandbox: (Running, String), arguments: impl Fn(&str) -> Vec<String>) -> Cost {
    let (_sandbox, url) = sandbox;
    let scratch = tempfile::tempdir_in(folder).unwrap();
    let settings = format!(
        "[ksef]\nenvironment = 'test'\nxsd_check = false\nbase_url = '{url}'\n\
         [[contexts]]\nnip = '{}'\ntoken_env = 'TOKEN'",
        CONTEXTS[0]
    );
    std::fs::write(scratch.path().join("sluza.toml"), settings).unwrap();
    let mut command = Command::new("time");
    command.args(["-o", "cost", "-f", "%U %S %e %M"]).args(arguments(&url)).current_dir(&scratch).env("TOKEN", "any");
    let output = command.stdout(Stdio::null()).output().expect("GNU time is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let ledger = ledger(&url);
    let calls: Vec<Value> = serde_json::from_slice(&control(&url, "GET", "calls", "").1).unwrap();
    assert_eq!((&ledger["filed"], &ledger["duplicates"], &ledger["throttled"]), (&count.into(), &0.into(), &0.into()));
    let limited_calls = calls.iter().filter(|call| call["counter"] != "").count();
    let cost: Vec<f64> = std::fs::read_to_string(scratch.path().join("cost"))
        .unwrap()
        .split_whitespace()
        .map(|n| n.parse().unwrap())
        .collect();
    Cost { cpu_seconds: cost[0] + cost[1], wall_seconds: cost[2], megabytes: cost[3] / 1000.0, limited_calls }
}

fn report(name: &str, count: usize, mut costs: Vec<Cost>) {
    costs.sort_by(|one, other| one.cpu_seconds.total_cmp(&other.cpu_seconds));
    let Cost { cpu_seconds, wall_seconds, limited_calls, .. } = costs[ROUNDS / 2];
    let megabytes = costs.iter().map(|cost| cost.megabytes).fold(0.0, f64::max);
    println!(
        "  {name:<12}{count:>7} files: {cpu_seconds:.2} CPU-s, {wall_seconds:.1} s, {megabytes:.0} MB, \
         {limited_calls} limited calls"
    );
}

pub(crate) fn run() {
    let python =
        std::env::var("SLUZA_SDK_PYTHON").expect("SLUZA_SDK_PYTHON names a Python with ksef2; scripts/bench sets it");
    // Beside the build rather than in /tmp, which may be memory and would make syncing free.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    println!("\nReal files of 1.5 kB, median of {ROUNDS} interleaved runs, and their highest peak of memory");
    for count in [10_000, 100_000] {
        let files = folder.path().join(count.to_string());
        std::fs::create_dir(&files).unwrap();
        for serial in 0..count {
            let sample = Sample {
                seller: CONTEXTS[0],
                number: &format!("FV/{serial}"),
                issued_on: jiff::civil::date(2026, 2, 2),
                net: serial as u32,
                corrects: None,
            };
            std::fs::write(files.join(format!("{serial:06}.xml")), sample.to_xml()).unwrap();
        }
        let files = files.to_str().unwrap();
        // Each version has its own sandbox, since today's refuses the tar headers of 0.1.0.
        let sluza = |Version { name, program }| {
            let arguments = |_: &str| [&program, "send", files].map(String::from).to_vec();
            (name, measure(folder.path(), count, sandbox_of(&program, &[]), arguments))
        };
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/with_ksef2.py");
        let arguments =
            |url: &str| [&python, script, url, CONTEXTS[0], "token", "batch", files].map(String::from).to_vec();
        // The SDK sends only one batch.
        let sdk =
            || (count <= 10_000).then(|| ("ksef2", measure(folder.path(), count, sandbox_process(&[]), arguments)));
        let rounds = [(); ROUNDS].map(|()| versions().into_iter().map(sluza).chain(sdk()).collect::<Vec<_>>());
        for (index, (name, _)) in rounds[0].iter().enumerate() {
            report(name, count, rounds.iter().map(|round| round[index].1).collect());
        }
    }
}
