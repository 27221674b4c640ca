//! A working folder with settings, a KSeF for it, and ways to run `sluza` there.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use sluza_invoice::sample::Sample;
use sluza_sandbox::{Config, Operation, Sandbox};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::sandbox_process::SLUZA;

pub(crate) const NIP: &str = "5265877635";

pub(crate) const OTHER_NIP: &str = "7010002139";

pub(crate) fn sample(number: &str) -> String {
    sample_of(NIP, number)
}

pub(crate) fn sample_of(seller: &str, number: &str) -> String {
    Sample { seller, number, issued_on: jiff::civil::date(2026, 2, 2), net: 100, corrects: None }.to_xml()
}

pub(crate) fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(90), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A sandbox within the test's process, so that the test can reach into it.
pub(crate) struct Ksef {
    pub(crate) sandbox: Sandbox,
    pub(crate) url: String,
    _runtime: Runtime,
}

impl Ksef {
    pub(crate) fn start(faults: &[&str]) -> Self {
        Self::with(Config { processing_time: Duration::from_millis(100), ..Config::default() }, faults)
    }

    pub(crate) fn with(config: Config, faults: &[&str]) -> Self {
        let sandbox = Sandbox::new(config);
        faults.iter().for_each(|fault| sandbox.add_fault(fault.parse().unwrap()));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/v2", listener.local_addr().unwrap());
        runtime.spawn(sandbox.clone().serve(listener));
        Self { sandbox, url, _runtime: runtime }
    }

    pub(crate) fn has_seen(&self, operation: Operation, count: usize) -> bool {
        self.sandbox.calls().iter().filter(|call| call.operation == operation).count() >= count
    }

    /// Filed invoices and duplicates, by the ledger.
    pub(crate) fn counts(&self) -> (usize, usize) {
        let ledger = self.sandbox.ledger();
        (ledger.filed, ledger.duplicates)
    }

    /// Checks that each reported invoice is in the ledger under its number, with the file's very bytes.
    pub(crate) fn assert_holds(&self, office: &Office, rows: &[Value]) {
        for row in rows {
            let held = self.sandbox.document(row["ksef_number"].as_str().unwrap_or_else(|| panic!("{row}"))).unwrap();
            assert!(held == std::fs::read(office.path(row["file"].as_str().unwrap())).unwrap(), "{row}");
            assert_eq!(row["upo_stored"], true, "{row}");
        }
    }
}

pub(crate) struct Office(TempDir);

pub(crate) struct Ran {
    pub(crate) exit: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        Self { exit: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, exit: i32) -> Self {
        assert_eq!(self.exit, exit, "{:.2000}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "no {words:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub(crate) fn rows(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Each row's reason code or, if it has none, its state.
    pub(crate) fn results(&self) -> Vec<String> {
        self.rows()
            .iter()
            .map(|row| row["reason_code"].as_str().or(row["state"].as_str()).unwrap().to_owned())
            .collect()
    }
}

impl Office {
    pub(crate) fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn at(base_url: &str) -> Self {
        let office = Self::empty();
        let contexts = format!("[[contexts]]\nnip = '{NIP}'\nname = 'Żegluga'\ntoken_env = 'KSEF_TOKEN'\n");
        office.write(
            "sluza.toml",
            format!("[ksef]\nenvironment = 'test'\nbase_url = '{base_url}'\n\n[sync]\nscheduled = false\n\n{contexts}"),
        );
        office
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Changes the SQLite store as another program would.
    pub(crate) fn change_the_store(&self, sql: &str) {
        rusqlite::Connection::open(self.path("data/sluza.db")).unwrap().execute_batch(sql).unwrap();
    }

    pub(crate) fn edit_settings(&self, from: &str, to: &str) {
        let text = std::fs::read_to_string(self.path("sluza.toml")).unwrap();
        assert!(text.contains(from));
        self.write("sluza.toml", text.replacen(from, to, 1));
    }

    pub(crate) fn write_invoices(&self, folder: &str, count: usize) {
        (0..count)
            .for_each(|serial| self.write(&format!("{folder}/{serial:05}.xml"), sample(&format!("{folder}/{serial}"))));
    }

    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("KSEF_TOKEN", "a|token").env_remove("RUST_LOG");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn signal(&self, child: &std::process::Child, name: &str) {
        assert!(self.program("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap().success());
    }

    /// `sluza` with the given arguments, which are split at spaces.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(SLUZA);
        command.args(arguments.split(' '));
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }
}
