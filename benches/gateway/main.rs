//! The gateway beside nginx and HAProxy: `cargo bench --bench gateway [-- cost counts exactness memory]`.
//!
//! Each proxy has one worker.
#![allow(clippy::unwrap_used)]

mod counts;
mod process_cost;
mod proxies;
#[path = "../../crates/gateway/tests/gateway/redis_server.rs"]
mod redis_server;
#[path = "../common/versions.rs"]
mod versions;

use std::process::Command;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rayon::prelude::*;
use serde_json::json;
use sluza_gateway::trial::Signer;

use crate::process_cost::{cpu_seconds, peak_megabytes};
use crate::proxies::{Bench, ISSUER, PINNED, Proxy, SHARED};
use crate::redis_server::{Redis, free_port};
use crate::versions::{Version, versions};

const TOKENS: usize = 2_000;
const FRESH_TOKENS: usize = 120_000;
const ROUNDS: usize = 9;
const MINUTE: Duration = Duration::from_secs(60);

fn tokens(signer: &Signer, count: usize) -> Vec<String> {
    let expiry = jiff::Timestamp::now().as_second() + 86_400;
    (0..count)
        .into_par_iter()
        .map(|serial| {
            signer.sign(&json!({ "iss": ISSUER, "aud": "api", "sub": format!("user-{serial}"), "exp": expiry }))
        })
        .collect()
}

struct Load {
    requests: f64,
    cpu_micros: f64,
    p99_millis: f64,
}

/// Runs wrk with 32 connections, over `customers` ids from `first_customer` on, and demands that every call passed.
fn load(bench: &Bench, proxy: &Proxy, tokens_file: &str, customers: (usize, usize), seconds: u64) -> Load {
    let before = cpu_seconds(&proxy.process);
    let mut wrk = Command::new(bench.setup.others[0]);
    wrk.args(&bench.setup.others[1..]).args([
        "wrk",
        "-t1",
        "-c32",
        "--timeout=30s",
        &format!("-d{seconds}s"),
        "-s",
        concat!(env!("CARGO_MANIFEST_DIR"), "/benches/gateway/load.lua"),
    ]);
    wrk.args([&proxy.url(), "--"])
        .arg(bench.path(tokens_file))
        .args([customers.0, customers.1].map(|number| number.to_string()));
    let output = String::from_utf8(wrk.output().expect("wrk is installed").stdout).unwrap();
    let figures: Vec<f64> = output.lines().last().unwrap().split(' ').map(|figure| figure.parse().unwrap()).collect();
    assert_eq!(figures[1], 0.0, "some calls failed:\n{output}");
    Load {
        requests: figures[0],
        cpu_micros: (cpu_seconds(&proxy.process) - before) * 1e6 / figures[0],
        p99_millis: figures[2] / 1000.0,
    }
}

/// A proxy's name, its file of tokens, and how it is started.
type Contender<'a> = (String, &'a str, Box<dyn Fn() -> Proxy + 'a>);

fn cost(bench: &Bench) {
    const SECONDS: u64 = 4;
    println!(
        "\nCPU for each request, {}; median of {ROUNDS} interleaved runs of {SECONDS} s, \
         32 connections, {TOKENS} tokens and customers",
        bench.setup.name
    );
    let redis = Redis::start(free_port());
    Command::new("taskset")
        .arg("-ap")
        .args(&bench.setup.others[1..])
        .arg(redis.process.id().to_string())
        .output()
        .unwrap();
    let with_redis = format!("redis_url = '{}'\non_redis_failure = 'refuse'", redis.url());
    let mut contenders: Vec<Contender<'_>> = vec![
        ("nginx limit_req, no JWT".into(), "tokens", Box::new(|| bench.nginx())),
        ("HAProxy jwt_verify".into(), "tokens", Box::new(|| bench.haproxy())),
    ];
    let variants = [("", "tokens", ""), (", every token new", "fresh", ""), (" with Redis", "tokens", &with_redis)];
    for (variant, file, settings) in variants {
        for Version { name, program } in versions() {
            contenders.push((format!("{name}{variant}"), file, Box::new(move || bench.gateway_of(&program, settings))));
        }
    }
    let run = |(_, file, start): &Contender<'_>| load(bench, &start(), file, (0, TOKENS), SECONDS);
    let rounds: [Vec<Load>; ROUNDS] = [(); ROUNDS].map(|()| contenders.iter().map(run).collect());
    for (index, (name, file, _)) in contenders.iter().enumerate() {
        let mut runs: Vec<&Load> = rounds.iter().map(|round| &round[index]).collect();
        runs.sort_by(|one, other| one.cpu_micros.total_cmp(&other.cpu_micros));
        assert!(
            *file != "fresh" || runs.iter().all(|run| run.requests < FRESH_TOKENS as f64),
            "this machine needs more fresh tokens"
        );
        let Load { requests, cpu_micros, .. } = runs[ROUNDS / 2];
        let spread = format!("{:.1} to {:.1}", runs[0].cpu_micros, runs[ROUNDS - 1].cpu_micros);
        runs.sort_by(|one, other| one.p99_millis.total_cmp(&other.p99_millis));
        println!(
            "  {name:<30}{cpu_micros:>5.1} µs ({spread}), {:>6.0} a second, p99 {:.1} ms (at most {:.1})",
            requests / SECONDS as f64,
            runs[ROUNDS / 2].p99_millis,
            runs[ROUNDS - 1].p99_millis
        );
    }
}

/// The most calls that were surely admitted within one minute: all sent and answered inside it.
async fn most_in_a_minute(nodes: &[Proxy], token: &str) -> usize {
    let (client, began, mut admitted) =
        (reqwest::Client::builder().no_proxy().build().unwrap(), Instant::now(), Vec::new());
    // One call starts any fixed window. The burst comes just before its end, and goes on through the next.
    let schedule =
        [Duration::ZERO].into_iter().chain((0..15_000).map(|serial| Duration::from_millis(55_000 + 5 * serial)));
    for (at, node) in schedule.zip(nodes.iter().cycle()) {
        tokio::time::sleep_until((began + at).into()).await;
        let sent = Instant::now();
        let request =
            client.get(node.url()).bearer_auth(token).header(proxies::HEADER, "97809c40-b9af-4f57-a40f-c7172b38236f");
        let reply = request.send().await.unwrap();
        assert!([200, 429].contains(&reply.status().as_u16()), "{}", reply.status());
        admitted.extend(reply.status().is_success().then(|| (sent, Instant::now())));
        reply.bytes().await.unwrap();
    }
    (0..admitted.len())
        .map(|first| {
            admitted[first..].iter().take_while(|(_, answered)| *answered - admitted[first].0 < MINUTE).count()
        })
        .max()
        .unwrap()
}

fn exactness(bench: &Bench, token: &str) {
    println!("\nMost calls admitted in any 60 s, limit 500, bursts allowed");
    let redis = Redis::start(free_port());
    let node = || bench.sluza(&format!("redis_url = '{}'", redis.url()));
    let contenders = [
        ("nginx", vec![bench.nginx()]),
        ("HAProxy", vec![bench.haproxy()]),
        ("Sluza", vec![bench.sluza("")]),
        ("Sluza, two nodes", vec![node(), node()]),
    ];
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let counts = runtime.block_on(join_all(contenders.iter().map(|(_, nodes)| most_in_a_minute(nodes, token))));
    contenders.iter().zip(counts).for_each(|((name, _), count)| println!("  {name:<26}{count:>5}"));
}

fn memory(bench: &Bench, version: &Version) {
    const KEYS: usize = 1_000_000;
    /// Long enough for a slow machine to have all keys alive at once.
    const PERIOD: Duration = Duration::from_secs(120);
    println!("\nPeak memory of {} with one call for each of a million customers", version.name);
    let sluza = bench.gateway_of(&version.program, &format!("named_values.customer-period = {}", PERIOD.as_secs()));
    for (round, name) in ["the first million", "another, once it has expired"].into_iter().enumerate() {
        std::thread::sleep(PERIOD * round as u32);
        let (began, mut sent) = (Instant::now(), 0);
        while sent < KEYS {
            sent += load(bench, &sluza, "tokens", (round * 2 * KEYS + sent, KEYS), 1).requests as usize;
        }
        assert!(began.elapsed() < PERIOD, "this machine is too slow to have all keys alive at once");
        println!("  {name:<30}{:>5.0} MB after {sent} calls", peak_megabytes(&sluza.process));
    }
}

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wants = |name: &str| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name);
    let signer = Signer::rsa("bench");
    let known = tokens(&signer, TOKENS);
    let start = |setup| {
        let bench = Bench::start(&signer, setup);
        bench.write("tokens", known.join("\n"));
        bench
    };
    if wants("cost") {
        let fresh = tokens(&signer, FRESH_TOKENS).join("\n");
        for bench in [PINNED, SHARED].into_iter().map(start) {
            bench.write("fresh", fresh.clone());
            cost(&bench);
        }
    }
    if wants("counts") {
        counts::run(&start(PINNED), &start(counts::UNDER_CALLGRIND), &known);
    }
    if wants("exactness") {
        exactness(&start(PINNED), &known[0]);
    }
    if wants("memory") {
        versions().iter().for_each(|version| memory(&start(PINNED), version));
    }
}
