//! `sluza serve` and its store: `cargo bench --bench service [-- submissions contexts sign-ups neighbours memory scale
//! scale-postgres]`.

#![allow(clippy::unwrap_used)]

mod client;
mod contexts;
mod neighbours;
#[path = "../../crates/store/tests/store/postgres_server.rs"]
mod postgres_server;
#[path = "../gateway/process_cost.rs"]
mod process_cost;
#[path = "../../tests/end_to_end/sandbox_process.rs"]
mod sandbox_process;
mod scale;
mod sign_ups;
#[path = "../common/versions.rs"]
mod versions;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use sluza_invoice::sample::Sample;
use tempfile::TempDir;

use crate::postgres_server::Postgres;
use crate::sandbox_process::{Running, SLUZA, sandbox_of};
use crate::versions::{Version, versions};

const ROUNDS: usize = 5;

fn nip(serial: usize) -> String {
    (5_265_000_000 + serial).to_string()
}

fn sample(seller: &str, number: &str) -> String {
    Sample { seller, number, issued_on: jiff::civil::date(2026, 2, 2), net: 100, corrects: None }.to_xml()
}

/// Beside the build rather than in /tmp, which may be memory and would make syncing free.
fn scratch() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

fn office(ksef: &str, store: &str, contexts: usize) -> TempDir {
    let contexts: String = (0..contexts).map(|serial| format!("[[contexts]]\nnip = {}\n", nip(serial))).collect();
    let settings = format!(
        "{store}\n[ksef]\nenvironment = 'test'\nxsd_check = false\nbase_url = '{ksef}'\n\
         [sync]\nscheduled = false\n[server]\ncalls_per_minute = 10000000\n\
         [credentials]\ntoken_env = 'TOKEN'\n{contexts}"
    );
    let folder = scratch();
    std::fs::write(folder.path().join("sluza.toml"), settings).unwrap();
    folder
}

fn sluza(folder: &Path, arguments: &[&str]) -> Command {
    command_of(SLUZA, folder, arguments)
}

fn command_of(program: &str, folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).env("TOKEN", "any").stdout(Stdio::piped()).stderr(Stdio::null());
    command
}

fn printed(mut command: Command) -> String {
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

fn serve(folder: &Path) -> (Running, String) {
    server_of(SLUZA, folder)
}

fn server_of(program: &str, folder: &Path) -> (Running, String) {
    let mut server = Running(command_of(program, folder, &["serve", "--listen", "127.0.0.1:0"]).spawn().unwrap());
    let url = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    (server, url)
}

/// Submissions a second, and their p99 in milliseconds. Each must be in the store after a `kill -9`.
fn submit(program: &str, store: &str, connections: usize) -> (f64, f64) {
    const SECONDS: usize = 8;
    let (_sandbox, ksef) = sandbox_of(program, &[]);
    let folder = office(&ksef, store, 1);
    std::fs::write(folder.path().join("invoice"), sample(&nip(0), "NUMBER")).unwrap();
    let key = printed(command_of(program, folder.path(), &["key", "create", "bench"]));
    let (server, url) = server_of(program, folder.path());
    let mut wrk = Command::new("wrk");
    wrk.args(["-t1", &format!("-c{connections}"), &format!("-d{SECONDS}s"), "--timeout", "10s", "-s"]);
    wrk.args([concat!(env!("CARGO_MANIFEST_DIR"), "/benches/service/submit.lua"), &url, "--", "invoice", key.trim()]);
    wrk.current_dir(&folder);
    let output = printed(wrk);
    drop(server);
    let figures: Vec<f64> = output.lines().last().unwrap().split(' ').map(|figure| figure.parse().unwrap()).collect();
    assert_eq!(figures[1], 0.0, "some calls failed:\n{output}");
    assert!(printed(command_of(program, folder.path(), &["status"])).lines().count() >= figures[0] as usize);
    (figures[0] / SECONDS as f64, figures[2] / 1000.0)
}

fn submissions() {
    println!("\nDurable submissions a second, while filing; median of {ROUNDS} interleaved runs");
    let postgres = Postgres::start("", &[]);
    for (name, connections) in [("SQLite", 64), ("SQLite", 1), ("PostgreSQL", 64)] {
        let store =
            || if name == "SQLite" { String::new() } else { format!("database_url = '{}'", postgres.new_database()) };
        let round = |()| versions().iter().map(|version| submit(&version.program, &store(), connections)).collect();
        let rounds: [Vec<(f64, f64)>; ROUNDS] = [(); ROUNDS].map(round);
        for (index, Version { name: version, .. }) in versions().iter().enumerate() {
            let mut runs = rounds.each_ref().map(|round| round[index]);
            runs.sort_by(|one, other| one.0.total_cmp(&other.0));
            let ((least, _), (rate, p99), (most, _)) = (runs[0], runs[ROUNDS / 2], runs[ROUNDS - 1]);
            println!(
                "  {version:<12}{name:<11}{connections:>3} connections: {rate:.0} ({least:.0} to {most:.0}), \
                 p99 {p99:.0} ms"
            );
        }
    }
}

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts: [(&str, fn()); 7] = [
        ("submissions", submissions),
        ("contexts", contexts::run),
        ("sign-ups", sign_ups::run),
        ("neighbours", neighbours::latency),
        ("memory", neighbours::memory),
        ("scale", scale::sqlite),
        ("scale-postgres", scale::postgres),
    ];
    for (name, run) in parts {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            run();
        }
    }
}
