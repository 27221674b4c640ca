//! A throwaway PostgreSQL on loopback. The end-to-end tests and the benchmark use it too.

use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub(crate) struct Postgres {
    folder: TempDir,
    pub(crate) port: u16,
    databases: AtomicUsize,
}

impl Postgres {
    /// `settings` are lines of postgresql.conf, and `files` go beside it.
    pub(crate) fn start(settings: &str, files: &[(&str, &str)]) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self { folder: tempfile::tempdir().unwrap(), port, databases: AtomicUsize::new(0) };
        server.hand_over(server.folder.path());
        server.run("initdb", &["--no-sync", "--auth=trust", "--username=sluza", "--encoding=UTF8", "--locale=C"]);
        let settings =
            format!("port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n{settings}");
        for (name, content) in files.iter().chain(&[("postgresql.auto.conf", settings.as_str())]) {
            let file = server.folder.path().join(name);
            std::fs::write(&file, content).unwrap();
            std::fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
            server.hand_over(&file);
        }
        server.resume();
        server
    }

    /// The URL of a new, empty database.
    pub(crate) fn new_database(&self) -> String {
        self.new_database_with(&[])
    }

    /// The same, with more options for `createdb`.
    pub(crate) fn new_database_with(&self, options: &[&str]) -> String {
        let name = format!("sluza{}", self.databases.fetch_add(1, Ordering::Relaxed));
        let port = format!("--port={}", self.port);
        self.run("createdb", &[&["--host=127.0.0.1", &port, "--username=sluza"], options, &[&name]].concat());
        format!("postgres://sluza@127.0.0.1:{}/{name}", self.port)
    }

    /// Stops it as a crash would, without a checkpoint.
    pub(crate) fn crash(&self) {
        let _ = self.command("pg_ctl").args(["stop", "--mode=immediate"]).output();
    }

    pub(crate) fn resume(&self) {
        self.run("pg_ctl", &["start", "--wait", "--log=log"]);
    }

    fn hand_over(&self, path: &Path) {
        if path.metadata().unwrap().uid() == 0 {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let (mut command, owner) = (Command::new(program), self.folder.path().metadata().unwrap());
        command.current_dir(&self.folder).env("PGDATA", self.folder.path()).uid(owner.uid()).gid(owner.gid());
        command
    }

    fn run(&self, program: &str, arguments: &[&str]) {
        let output = self.command(program).args(arguments).output();
        let output = output.expect("PostgreSQL's programs are on PATH; scripts/test sees to that");
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}
