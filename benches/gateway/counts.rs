//! Instructions and system calls for each request. Unlike times, they hardly depend on the machine.

use std::process::{Command, Stdio};

use crate::proxies::{Bench, PINNED, Proxy, Setup};
use crate::{TOKENS, load};

pub(crate) const UNDER_CALLGRIND: Setup =
    Setup { proxy: &["valgrind", "--tool=callgrind", "--callgrind-out-file=counts.%p"], ..PINNED };
const SECONDS: u64 = 6;
/// Verifying more would take most of a run under callgrind.
const FEW_TOKENS: usize = 50;

fn requests(bench: &Bench, proxy: &Proxy) -> f64 {
    load(bench, proxy, "few", (0, TOKENS), SECONDS).requests
}

fn instructions(bench: &Bench, proxy: &Proxy) -> f64 {
    let id = proxy.process.id().to_string();
    let control = |order: &str| Command::new("callgrind_control").args([order, &id]).output().unwrap();
    requests(bench, proxy);
    control("--zero");
    let made = requests(bench, proxy);
    control("--dump");
    let dump = std::fs::read_to_string(bench.path(&format!("counts.{id}.1"))).unwrap();
    dump.lines().find_map(|line| line.strip_prefix("summary: ")).unwrap().parse::<f64>().unwrap() / made
}

fn system_calls(bench: &Bench, proxy: &Proxy) -> f64 {
    let (id, report) = (proxy.process.id().to_string(), bench.path("calls"));
    let mut strace = Command::new("strace");
    strace.args(["-f", "-c", "-U", "calls,name", "-p", &id, "-o"]).arg(&report).stderr(Stdio::null());
    let mut strace = strace.spawn().unwrap();
    let made = requests(bench, proxy);
    Command::new("kill").args(["-INT", &strace.id().to_string()]).status().unwrap();
    strace.wait().unwrap();
    let report = std::fs::read_to_string(report).unwrap();
    report.lines().find_map(|line| line.strip_suffix(" total")).unwrap().trim().parse::<f64>().unwrap() / made
}

pub(crate) fn run(native: &Bench, counted: &Bench, tokens: &[String]) {
    println!("\nInstructions outside the kernel, and system calls, for each request");
    [native, counted].iter().for_each(|bench| bench.write("few", tokens[..FEW_TOKENS].join("\n")));
    let sluza = |bench: &Bench| bench.sluza("");
    for (name, start) in [("nginx limit_req, no JWT", Bench::nginx as fn(&Bench) -> Proxy), ("Sluza", sluza)] {
        let instructions = instructions(counted, &start(counted));
        println!("  {name:<26}{instructions:>7.0}{:>7.2}", system_calls(native, &start(native)));
    }
}
