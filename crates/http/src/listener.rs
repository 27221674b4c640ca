//! Taking connections, up to a bound, and letting them finish at shutdown.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::open_connections::OpenConnections;
use crate::{Connection, OnceAMinute, Site, connection};

/// Accepting fails when file descriptors run out, and works again once some connections end.
const ACCEPT_PAUSE: Duration = Duration::from_millis(5);

pub async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    accept_or(listener, || {}).await
}

async fn accept_or(listener: &TcpListener, make_room: impl Fn()) -> (TcpStream, SocketAddr) {
    static LOGGED: OnceAMinute = OnceAMinute::new();
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
            Err(error) if LOGGED.is_due() => tracing::warn!(%error, "cannot accept a connection"),
            Err(_) => {}
        }
        make_room();
        sleep(ACCEPT_PAUSE).await;
    }
}

/// Serves until `stop`. Then it takes no more connections, and lets calls finish within the site's grace.
pub async fn serve_site<S: Site>(
    site: Arc<S>,
    listener: TcpListener,
    max_connections: u32,
    stop: impl Future<Output = ()>,
) {
    let (slots, stopping) = (Arc::new(Semaphore::new(max_connections as usize)), CancellationToken::new());
    let open_connections = OpenConnections::default();
    let accepting = async {
        loop {
            if !S::MAKES_ROOM {
                // With every slot taken, further callers wait in the kernel's backlog.
                drop(slots.acquire().await);
            }
            let (stream, address) = accept_or(&listener, || open_connections.evict_one()).await;
            if slots.available_permits() == 0 {
                open_connections.evict_one();
            }
            let Ok(slot) = slots.clone().acquire_owned().await else { return };
            let (site, stopping, open) = (site.clone(), stopping.child_token(), Connection::new());
            if S::MAKES_ROOM {
                open_connections.add(&open);
            }
            tokio::spawn(async move {
                site.count_connections(1);
                open.evicted
                    .run_until_cancelled(connection::serve(site.clone(), stream, address, open.clone(), stopping))
                    .await;
                site.count_connections(-1);
                drop(slot);
            });
        }
    };
    tokio::select! {
        () = accepting => {}
        () = stop => {}
    }
    drop(listener);
    stopping.cancel();
    if timeout(site.shutdown_grace(), slots.acquire_many(max_connections)).await.is_err() {
        tracing::warn!("some calls did not finish before the shutdown");
    }
}
