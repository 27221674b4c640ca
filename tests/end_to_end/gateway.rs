//! `sluza gateway` as a process: its settings file, its signals and its access log.

use std::io::{BufRead, BufReader, Read};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};
use sluza_gateway::trial::{self, Authority, Signer};
use tokio::runtime::Runtime;

use crate::office::Office;
use crate::sandbox_process::Running;

struct Lines(Receiver<String>);

impl Lines {
    fn of(pipe: impl Read + Send + 'static) -> Self {
        let (sender, lines) = channel();
        std::thread::spawn(move || BufReader::new(pipe).lines().try_for_each(|line| sender.send(line.unwrap())));
        Self(lines)
    }

    /// What follows `words` on the next line that has them.
    fn after(&self, words: &str) -> String {
        loop {
            let line = self.0.recv_timeout(Duration::from_secs(30)).unwrap_or_else(|_| panic!("no line has {words:?}"));
            if let Some((_, rest)) = line.split_once(words) {
                return rest.to_owned();
            }
        }
    }
}

fn quota(runtime: &Runtime, client: &reqwest::Client, url: &str, token: &str) -> String {
    let reply = runtime.block_on(async { client.get(url).bearer_auth(token).send().await }).unwrap();
    ["x-ratelimit-remaining", "x-ratelimit-limit"].map(|name| reply.headers()[name].to_str().unwrap()).join("/")
}

#[test]
fn edits_and_sighup_apply_and_sigterm_ends_it() {
    let (runtime, signer, office) = (Runtime::new().unwrap(), Signer::ec("key"), Office::empty());
    let (authority, backend) = runtime
        .block_on(async { (Authority::start(&[&signer]).await.unwrap(), trial::start_backend().await.unwrap()) });
    office.write("sluza.toml", format!("[gateway]\nlisten = '127.0.0.1:0'\nupstream = 'http://{backend}'\n"));
    office.run("gateway --check").exits(2).says("[[gateway.authorities]]");
    let authorities = format!("[[gateway.authorities]]\nissuer = '{}'\naudiences = ['api']\n", authority.issuer);
    office.edit_settings(
        "[gateway]\n",
        &format!("{authorities}[gateway.named_values]\nidentity-calls = 20\n[gateway]\naccess_log = true\n"),
    );
    office.run("gateway --check").exits(0);

    let mut gateway = Running(office.command("gateway").spawn().unwrap());
    let (log, notes) = (Lines::of(gateway.0.stdout.take().unwrap()), Lines::of(gateway.0.stderr.take().unwrap()));
    let (url, token) =
        (format!("http://{}/me?secret=1", notes.after("listening on ")), signer.sign(&authority.claims("an\"na\n")));
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let call = || quota(&runtime, &client, &url, &token);
    assert_eq!(call(), "19/20");
    let entry: Value = serde_json::from_str(&log.after("")).unwrap();
    let key = format!("identity:{}#an\"na\n", authority.issuer);
    assert_eq!(
        json!(["path", "key", "decision", "remaining", "status"].map(|name| &entry[name])),
        json!(["/me", key, "admitted", 19, 200])
    );

    office.edit_settings("identity-calls = 20", "identity-calls = 5");
    notes.after("in force");
    assert_eq!(call(), "3/5");
    office.edit_settings("identity-calls", "identity_calls");
    assert!(notes.after("The old policy stays").contains("line 5: unknown field `identity_calls`"));
    assert_eq!(call(), "2/5");
    office.signal(&gateway.0, "HUP");
    notes.after("The old policy stays");
    office.signal(&gateway.0, "TERM");
    assert!(gateway.0.wait().unwrap().success());
}

#[test]
fn the_gateways_demo_needs_nothing() {
    let office = Office::empty();
    let mut demo = Running(office.command("gateway --demo").spawn().unwrap());
    let said = Lines::of(demo.0.stdout.take().unwrap());
    let (token, url) = (said.after("TOKEN="), said.after("$TOKEN\" "));
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    assert_eq!(quota(&Runtime::new().unwrap(), &client, &url, &token), "499/500");
}

#[test]
fn a_policy_is_imported_as_it_is_saved_and_what_is_left_out_fails_the_command() {
    let (runtime, office) = (Runtime::new().unwrap(), Office::empty());
    let issuer = runtime.block_on(Authority::start(&[&Signer::ec("key")])).unwrap().issuer;
    let policy = include_str!("../../samples/apim/by-identity.xml");
    office.write("plain.xml", policy);
    office.write(
        "windows.xml",
        Vec::from_iter(format!("\u{feff}{}", policy.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes)),
    );
    let import = |file: &str, more: &str| {
        let issuers = format!("--named-value first-issuer={issuer} --named-value second-issuer={issuer}/other");
        office.run(&format!("gateway import {file} --upstream http://127.0.0.1:9 {issuers}{more}"))
    };
    import("plain.xml", "")
        .exits(1)
        .says("plain.xml:23: <rate-limit-by-key>: the Named Value identity-calls is not given");
    let settings = import("plain.xml", " --named-value identity-calls=20").exits(0).stdout;
    assert_eq!(import("windows.xml", " --named-value identity-calls=20").exits(0).stdout, settings);
    office.write("sluza.toml", settings);
    office.run("gateway --check").exits(0);
}
