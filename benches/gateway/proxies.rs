//! The three proxies, each set to 500 a minute for a customer with bursts allowed, before one backend.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::json;
use sluza_gateway::trial::Signer;
use tempfile::TempDir;

use crate::redis_server::{free_port, wait_for_port};

pub(crate) const ISSUER: &str = "https://login.example";
pub(crate) const HEADER: &str = "x-cegid-efacture-customer-identifier";

/// What the proxy, and all that serves it, is started with.
#[derive(Clone, Copy)]
pub(crate) struct Setup {
    pub(crate) name: &'static str,
    pub(crate) proxy: &'static [&'static str],
    pub(crate) others: &'static [&'static str],
}

pub(crate) const PINNED: Setup =
    Setup { name: "on a core of its own", proxy: &["taskset", "-c", "0"], others: &["taskset", "-c", "1"] };
pub(crate) const SHARED: Setup =
    Setup { name: "with all sharing two cores", proxy: &["taskset", "-c", "0,1"], others: &["taskset", "-c", "0,1"] };

pub(crate) struct Proxy {
    pub(crate) process: Child,
    port: u16,
}

impl Proxy {
    /// Writes `config` to a file, and runs `command` through `launcher` with that file as its last argument.
    fn start(folder: &TempDir, launcher: &[&str], command: &[&str], config: impl Fn(u16) -> String) -> Self {
        let port = free_port();
        let file = folder.path().join(format!("{port}.conf"));
        std::fs::write(&file, config(port)).unwrap();
        let mut program = Command::new(launcher[0]);
        program
            .args(&launcher[1..])
            .args(command)
            .arg(file)
            .current_dir(folder)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let proxy = Self { process: program.spawn().unwrap(), port };
        wait_for_port(port);
        proxy
    }

    fn nginx(folder: &TempDir, launcher: &[&str], http: impl Fn(u16) -> String) -> Self {
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|name| format!("{name}_temp_path {name};"))
            .concat();
        Self::start(folder, launcher, &["nginx", "-e", "stderr", "-p", folder.path().to_str().unwrap(), "-c"], |port| {
            format!(
                "daemon off; master_process off; pid {port}.pid; error_log stderr crit; events {{}}
                 http {{ access_log off; keepalive_requests 100000000; {temporary} {} }}",
                http(port)
            )
        })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}/invoices", self.port)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub(crate) struct Bench {
    pub(crate) setup: Setup,
    backend: Proxy,
    folder: TempDir,
}

impl Bench {
    pub(crate) fn start(signer: &Signer, setup: Setup) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let backend = Proxy::nginx(&folder, setup.others, |port| {
            format!("server {{ listen 127.0.0.1:{port}; return 200 '{{\"ok\":true}}'; }}")
        });
        let bench = Self { setup, backend, folder };
        bench.write("key.pem", signer.public_pem());
        bench.write("keys.json", json!({ "keys": [signer.jwk()] }).to_string());
        bench
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: String) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn nginx(&self) -> Proxy {
        Proxy::nginx(&self.folder, self.setup.proxy, |port| {
            format!(
                "limit_req_zone $http_{} zone=customers:32m rate=500r/m; limit_req_status 429;
                 upstream backend {{ server 127.0.0.1:{}; keepalive 64; keepalive_requests 100000000; }}
                 server {{ listen 127.0.0.1:{port}; location / {{
                     limit_req zone=customers burst=499 nodelay;
                     proxy_pass http://backend; proxy_http_version 1.1; proxy_set_header Connection '';
                     proxy_set_header X-Forwarded-For $remote_addr; proxy_set_header X-Forwarded-Proto $scheme;
                     proxy_set_header X-Forwarded-Host $host;
                 }} }}",
                HEADER.replace('-', "_"),
                self.backend.port
            )
        })
    }

    pub(crate) fn haproxy(&self) -> Proxy {
        Proxy::start(&self.folder, self.setup.proxy, &["haproxy", "-db", "-f"], |port| {
            format!(
                "global\n nbthread 1\n maxconn 1000
                 defaults\n mode http\n http-reuse always\n option forwardfor
                  timeout connect 5s\n timeout client 60s\n timeout server 60s
                 frontend api\n bind 127.0.0.1:{port}
                  stick-table type string len 36 size 100k expire 5m store gpc0_rate(60s)
                  http-request set-var(txn.token) http_auth_bearer
                  http-request deny status 401 unless {{ var(txn.token),jwt_verify(RS256,key.pem) 1 }}
                  http-request deny status 401 unless {{ var(txn.token),jwt_payload_query('$.iss') -m str {ISSUER} }}
                  http-request deny status 401 unless {{ var(txn.token),jwt_payload_query('$.aud') -m str api }}
                  http-request set-var(txn.now) date()
                  http-request deny status 401 unless \
                  {{ var(txn.token),jwt_payload_query('$.exp','int'),sub(txn.now) gt 0 }}
                  http-request track-sc0 req.hdr({HEADER})
                  http-request deny status 429 if {{ sc_gpc0_rate(0) ge 500 }}
                  http-request sc-inc-gpc0(0)
                  default_backend backend
                 backend backend\n server only 127.0.0.1:{}\n",
                self.backend.port
            )
        })
    }

    pub(crate) fn sluza(&self, more: &str) -> Proxy {
        self.gateway_of(env!("CARGO_BIN_EXE_sluza"), more)
    }

    pub(crate) fn gateway_of(&self, program: &str, more: &str) -> Proxy {
        Proxy::start(&self.folder, self.setup.proxy, &[program, "gateway", "--config"], |port| {
            format!(
                "[gateway]\nlisten = '127.0.0.1:{port}'\nupstream = 'http://127.0.0.1:{}'\nthreads = 1\n{more}
                 [[gateway.authorities]]\nissuer = '{ISSUER}'\naudiences = ['api']\njwks_file = 'keys.json'",
                self.backend.port
            )
        })
    }
}
