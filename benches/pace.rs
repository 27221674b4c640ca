//! The pacing proxy: `cargo bench --bench pace [-- latency quota]`.
#![allow(clippy::unwrap_used)]

#[expect(dead_code, reason = "only the process is needed")]
#[path = "../tests/end_to_end/sandbox_process.rs"]
mod sandbox_process;
#[path = "common/versions.rs"]
mod versions;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use sluza_gateway::trial::{self, Authority, Signer};
use tempfile::TempDir;

use crate::sandbox_process::{Running, SLUZA, sandbox_process};
use crate::versions::versions;

const CUSTOMER: &str = "/customers/97809c40-b9af-4f57-a40f-c7172b38236f/info";

/// Starts a command, and returns the address at the end of its first line. The store is beside the build
/// rather than in /tmp, which may be memory.
fn start(program: &str, command: &str, settings: &str) -> (Running, String, TempDir) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    std::fs::write(folder.path().join("sluza.toml"), settings).unwrap();
    let (reader, writer) = std::io::pipe().unwrap();
    let child = Command::new(program)
        .arg(command)
        .current_dir(&folder)
        .stdin(Stdio::null())
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn();
    let line = BufReader::new(reader).lines().next().unwrap().unwrap();
    (
        Running(child.unwrap()),
        format!("http://{}", line.rsplit(' ').next().unwrap().trim_start_matches("http://")),
        folder,
    )
}

/// The same call, straight and through the proxy in turn, slowly enough that a permit is always free.
async fn latency(client: &reqwest::Client) {
    const CALLS: usize = 501;
    let (_sandbox, direct) = sandbox_process(&[]);
    let settings = format!("[ksef]\nenvironment = 'test'\nbase_url = '{direct}'\n[pace]\nlisten = '127.0.0.1:0'");
    let proxies: Vec<_> =
        versions().iter().map(|version| (version.name, start(&version.program, "pace", &settings))).collect();
    let mut ways = vec![("straight", &direct, Vec::new())];
    ways.extend(proxies.iter().map(|(name, (_, paced, _))| (*name, paced, Vec::new())));
    for _ in 0..CALLS {
        for (_, url, times) in &mut ways {
            tokio::time::sleep(Duration::from_millis(25)).await;
            let began = Instant::now();
            let reply =
                client.post(format!("{url}/auth/challenge")).bearer_auth("a token to look up").send().await.unwrap();
            reply.error_for_status().unwrap().bytes().await.unwrap();
            times.push(began.elapsed().as_secs_f64() * 1e3);
        }
    }
    println!("\nMedian of {CALLS} calls, straight and through the proxy");
    for (name, _, mut times) in ways {
        times.sort_by(f64::total_cmp);
        println!("  {name:<12}{:.2} ms, p99 {:.2} ms", times[CALLS / 2], times[CALLS * 99 / 100]);
    }
}

/// Sixteen workers call as fast as they can, and sleep only when they are told to.
async fn quota(client: &reqwest::Client, accounting: &str, is_paced: bool) {
    const MINUTES: u64 = 3;
    let signer = Signer::ec("key");
    let (authority, backend) = (Authority::start(&[&signer]).await.unwrap(), trial::start_backend().await.unwrap());
    let settings = format!(
        "[gateway]\nlisten = '127.0.0.1:0'\nupstream = 'http://{backend}'\naccounting = '{accounting}'\n\
         authorities = [{{ issuer = '{}', audiences = ['api'] }}]",
        authority.issuer
    );
    let (_gateway, direct, _folder) = start(SLUZA, "gateway", &settings);
    let settings = format!(
        "[pace]\nlisten = '127.0.0.1:0'\nprofile = 'econnect'\nupstream = '{direct}'\nheadroom = 0\nmax_wait = '70s'"
    );
    let (_proxy, paced, _folder) = start(SLUZA, "pace", &settings);
    let (url, token) =
        (format!("{}{CUSTOMER}", if is_paced { &paced } else { &direct }), signer.sign(&authority.claims("anna")));
    let (answered, refused) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    let work = async || {
        loop {
            let reply = client.get(&url).bearer_auth(&token).send().await.unwrap();
            let counter = if reply.status() == 429 { &refused } else { &answered };
            counter.set(counter.get() + 1);
            assert!(reply.status() == 200 || reply.status() == 429);
            let wait =
                reply.headers().get("retry-after").map_or(0, |seconds| seconds.to_str().unwrap().parse().unwrap());
            tokio::time::sleep(Duration::from_secs(wait)).await;
        }
    };
    let _ = tokio::time::timeout(Duration::from_secs(MINUTES * 60 - 1), join_all((0..16).map(|_| work()))).await;
    let (way, share) =
        (if is_paced { "through the proxy" } else { "straight" }, f64::from(answered.get()) / (5 * MINUTES) as f64);
    println!("  {accounting:<6}{way:<18}{} calls, {share:.1}% of the quota, {} × 429", answered.get(), refused.get());
}

#[tokio::main]
async fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wants = |name: &str| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name);
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    if wants("latency") {
        latency(&client).await;
    }
    if wants("quota") {
        println!("\nA customer's 500 a minute at the gateway, for three minutes, with no headroom");
        let runs = [("exact", true), ("apim", true), ("exact", false), ("apim", false)];
        join_all(runs.map(|(accounting, is_paced)| quota(&client, accounting, is_paced))).await;
    }
}
