//! A throwaway Redis on loopback. The benchmark uses it too.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub(crate) fn wait_for_port(port: u16) {
    let is_open = |_| {
        TcpStream::connect(("127.0.0.1", port)).inspect_err(|_| std::thread::sleep(Duration::from_millis(10))).is_ok()
    };
    assert!((0..1_000).any(is_open), "nothing listens on port {port}");
}

pub(crate) struct Redis {
    pub(crate) process: Child,
    pub(crate) port: u16,
    _folder: tempfile::TempDir,
}

impl Redis {
    pub(crate) fn start(port: u16) -> Self {
        Self::with("redis-server", port, "save ''", &[])
    }

    /// `settings` are the lines of its file.
    pub(crate) fn with(program: &str, port: u16, settings: &str, flags: &[&str]) -> Self {
        let (mut command, folder) = (Command::new(program), tempfile::tempdir().unwrap());
        std::fs::write(folder.path().join("own.conf"), format!("bind 127.0.0.1\nport {port}\n{settings}")).unwrap();
        command.arg("own.conf").args(flags).current_dir(&folder).stdout(Stdio::null());
        let redis = Self {
            process: command.spawn().expect("it is installed; scripts/test sees to that"),
            port,
            _folder: folder,
        };
        wait_for_port(port);
        redis
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
