//! `sluza sandbox` as a process of its own. The benchmarks use it too.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

pub(crate) const SLUZA: &str = env!("CARGO_BIN_EXE_sluza");

/// A child process that ends with the test.
pub(crate) struct Running(pub(crate) Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// `sluza sandbox`, and its base URL.
pub(crate) fn sandbox_process(arguments: &[&str]) -> (Running, String) {
    sandbox_of(SLUZA, arguments)
}

pub(crate) fn sandbox_of(program: &str, arguments: &[&str]) -> (Running, String) {
    let mut command = Command::new(program);
    command.args(["sandbox", "--listen", "127.0.0.1:0"]).args(arguments).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut running = Running(command.spawn().unwrap());
    let url = BufReader::new(running.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    (running, url)
}

/// Calls one of the sandbox's own routes.
pub(crate) fn control(base_url: &str, method: &str, path: &str, body: &str) -> (u16, Vec<u8>) {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let request = client.request(method.parse().unwrap(), base_url.replace("/v2", &format!("/sandbox/{path}")));
        let reply = request.body(body.to_owned()).send().await.unwrap();
        (reply.status().as_u16(), reply.bytes().await.unwrap().to_vec())
    })
}

pub(crate) fn ledger(url: &str) -> serde_json::Value {
    serde_json::from_slice(&control(url, "GET", "ledger", "").1).unwrap()
}
