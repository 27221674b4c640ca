//! Taking connections, up to a bound, and letting them finish at shutdown.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::{Site, connection};

/// Accepting fails when file descriptors run out, and works again once some connections end.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => tracing::warn!(%error, "cannot accept a connection"),
        }
        sleep(ACCEPT_PAUSE).await;
    }
}

/// Serves until `stop`. Then it takes no more connections, and lets calls finish within the site's grace.
pub async fn serve_site(
    site: Arc<impl Site>,
    listener: TcpListener,
    max_connections: u32,
    stop: impl Future<Output = ()>,
) {
    let (slots, stopping) = (Arc::new(Semaphore::new(max_connections as usize)), CancellationToken::new());
    // With every slot taken, further callers wait in the kernel's backlog.
    let accepting = async {
        while let Ok(slot) = slots.clone().acquire_owned().await {
            let ((stream, address), site, stopping) = (accept(&listener).await, site.clone(), stopping.child_token());
            tokio::spawn(async move {
                site.count_connections(1);
                connection::serve(site.clone(), stream, address, stopping).await;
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
