//! `sluza sync` under GNU time, beside the ksef2 SDK. The sandbox runs in this process, on the same cores.

use std::process::{Command, Stdio};
use std::time::Duration;

use sluza_sandbox::{Config, Sandbox};

use crate::versions::{Version, versions};
use crate::{BUYER, plant};

const COUNT: u32 = 100_000;
const ROUNDS: usize = 3;

/// CPU seconds, seconds and megabytes.
fn measure(arguments: impl Fn(&str) -> Vec<String>, check: impl Fn(&std::path::Path)) -> [f64; 3] {
    let sandbox =
        Sandbox::new(Config { storage_delay: Duration::ZERO, processing_time: Duration::ZERO, ..Config::default() });
    let runtime = tokio::runtime::Runtime::new().unwrap();
    plant(&sandbox, COUNT);
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/v2", listener.local_addr().unwrap());
    runtime.spawn(sandbox.serve(listener));
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let today = jiff::Timestamp::now().strftime("%Y-%m-01");
    let settings = format!(
        "[ksef]\nenvironment = 'test'\nbase_url = '{url}'\n[sync]\nsince = {today}\n\
         [[contexts]]\nnip = {BUYER}\ntoken_env = 'TOKEN'"
    );
    std::fs::write(folder.path().join("sluza.toml"), settings).unwrap();
    std::thread::sleep(Duration::from_secs(1));

    let mut command = Command::new("time");
    command.args(["-o", "cost", "-f", "%U %S %e %M"]).args(arguments(&url)).current_dir(&folder).env("TOKEN", "any");
    let output = command.stdout(Stdio::null()).output().expect("GNU time is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    check(folder.path());
    let cost = std::fs::read_to_string(folder.path().join("cost")).unwrap();
    let cost: Vec<f64> = cost.split_whitespace().map(|figure| figure.parse().unwrap()).collect();
    [cost[0] + cost[1], cost[2], cost[3] / 1000.0]
}

pub(crate) fn run() {
    println!(
        "\nImporting {COUNT} invoices of 1.5 kB, median of {ROUNDS} interleaved runs; the sandbox packs meanwhile"
    );
    let sluza = |Version { name, program }| {
        let stored = |folder: &std::path::Path| {
            let listed = Command::new(&program).arg("archive").current_dir(folder).output().unwrap().stdout;
            assert_eq!(String::from_utf8(listed).unwrap().lines().count(), COUNT as usize);
        };
        (name, measure(|_| [&program, "sync", "--role", "buyer"].map(String::from).to_vec(), stored))
    };
    let python =
        std::env::var("SLUZA_SDK_PYTHON").expect("SLUZA_SDK_PYTHON names a Python with ksef2; scripts/bench sets it");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/with_ksef2.py");
    let saved =
        |folder: &std::path::Path| assert!(std::fs::read_dir(folder.join("out")).unwrap().count() >= COUNT as usize);
    let arguments = |url: &str| [&python, script, url, BUYER, "token", "export", "out"].map(String::from).to_vec();
    let sdk = || ("ksef2", measure(arguments, saved));

    let rounds = [(); ROUNDS].map(|()| versions().into_iter().map(sluza).chain([sdk()]).collect::<Vec<_>>());
    for (index, (name, _)) in rounds[0].iter().enumerate() {
        let mut costs = rounds.each_ref().map(|round| round[index].1);
        costs.sort_by(|one, other| one[0].total_cmp(&other[0]));
        let [cpu, wall, megabytes] = costs[ROUNDS / 2];
        println!("  {name:<12}{:.0} a second; {cpu:.1} CPU-s, {wall:.1} s, {megabytes:.0} MB", f64::from(COUNT) / wall);
    }
}
