//! Signals from the terminal or a service manager. Each is caught from the moment that it is asked for.

pub(crate) use self::system::{ReloadRequests, reload_requests, stop_requested};

#[cfg(unix)]
mod system {
    use std::io;

    use tokio::signal::unix::{SignalKind, signal};

    pub(crate) type ReloadRequests = tokio::signal::unix::Signal;

    pub(crate) fn stop_requested() -> io::Result<impl Future<Output = ()>> {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        })
    }

    pub(crate) fn reload_requests() -> io::Result<ReloadRequests> {
        signal(SignalKind::hangup())
    }
}

#[cfg(windows)]
mod system {
    use std::io;

    use tokio::signal::windows::{CtrlBreak, ctrl_break, ctrl_c, ctrl_close};

    use crate::windows::{RELOAD, STOP};

    pub(crate) struct ReloadRequests(CtrlBreak);

    impl ReloadRequests {
        pub(crate) async fn recv(&mut self) -> Option<()> {
            tokio::select! {
                pressed = self.0.recv() => pressed,
                () = RELOAD.notified() => Some(()),
            }
        }
    }

    pub(crate) fn stop_requested() -> io::Result<impl Future<Output = ()>> {
        let (mut interrupt, mut close) = (ctrl_c()?, ctrl_close()?);
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = close.recv() => {}
                () = STOP.notified() => {}
            }
        })
    }

    pub(crate) fn reload_requests() -> io::Result<ReloadRequests> {
        ctrl_break().map(ReloadRequests)
    }
}
