//! One caller's connection: TLS, HTTP/1.1 or HTTP/2, and closing it when nothing moves any more.

use std::convert::Infallible;
use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{HeaderValue, Request, Response};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::{Connection, headers};

/// Where reading a head is given up. The exact, lower limit is the policy's.
const MAX_HEAD_BUFFER_BYTES: usize = 2 * headers::MAX_BYTES;
const MAX_HTTP2_STREAMS: u32 = 256;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long an idle connection has to take its leave.
const FAREWELL: Duration = Duration::from_secs(1);

/// The other end of a connection.
pub struct Peer {
    pub ip: IpAddr,
    pub address: HeaderValue,
    pub scheme: HeaderValue,
    pub connection: Arc<Connection>,
}

/// What answers at an address: the gateway, or one of Sluza's own servers.
pub trait Site: Send + Sync + 'static {
    type Body: Body<Data = Bytes, Error: Into<Box<dyn Error + Send + Sync>>> + Send + Unpin + 'static;

    /// Whether a new connection may take the place of an old one when all are taken. Otherwise it waits.
    const MAKES_ROOM: bool;

    fn tls(&self) -> Option<TlsAcceptor>;
    /// A connection on which nothing moves for this long is closed, unless a call is waiting for its answer.
    fn idle_timeout(&self) -> Duration;
    /// How long calls may take to finish once the site is asked to stop.
    fn shutdown_grace(&self) -> Duration;
    fn count_connections(&self, _change: i64) {}
    fn answer(
        self: Arc<Self>,
        request: Request<Watched<Incoming>>,
        peer: &Peer,
    ) -> impl Future<Output = Result<Response<Self::Body>, Infallible>> + Send + 'static + use<Self>;
}

/// When something last moved. One timer for each connection reads it, which is cheaper than one for each read.
pub struct Progress {
    began: Instant,
    /// In milliseconds since `began`.
    last: AtomicU64,
    /// Calls that are waiting for their reply's head. They have a timeout of their own.
    waiting: AtomicUsize,
}

impl Progress {
    pub(crate) fn start() -> Arc<Self> {
        Arc::new(Self { began: Instant::now(), last: AtomicU64::new(0), waiting: AtomicUsize::new(0) })
    }

    fn touch(&self) {
        self.excuse(Duration::ZERO);
    }

    /// Nothing needs to move for this long from now.
    fn excuse(&self, wait: Duration) {
        self.last.fetch_max((self.began.elapsed() + wait).as_millis() as u64, Ordering::Relaxed);
    }

    pub fn idle_for(&self) -> Duration {
        self.began.elapsed().saturating_sub(Duration::from_millis(self.last.load(Ordering::Relaxed)))
    }

    async fn stalled(&self, limit: Duration) {
        loop {
            let idle = if self.waiting.load(Ordering::Relaxed) > 0 { Duration::ZERO } else { self.idle_for() };
            let Some(left) = limit.checked_sub(idle) else { return };
            sleep(left).await;
        }
    }
}

struct Waiting(Arc<Progress>);

impl Waiting {
    fn begin(progress: &Arc<Progress>) -> Self {
        progress.waiting.fetch_add(1, Ordering::Relaxed);
        Self(progress.clone())
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.touch();
        self.0.waiting.fetch_sub(1, Ordering::Relaxed);
    }
}

/// A streamed body that notes each piece as progress: for its connection, and for an upload also for itself.
pub struct Watched<B> {
    body: B,
    connection: Arc<Progress>,
    own: Option<Arc<Progress>>,
}

impl<B> Watched<B> {
    pub fn progress(&self) -> Option<Arc<Progress>> {
        self.own.clone()
    }
}

impl<B: Body + Unpin> Body for Watched<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let frame = std::task::ready!(Pin::new(&mut self.body).poll_frame(context));
        self.own.iter().chain([&self.connection]).for_each(|progress| progress.touch());
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

pub(crate) async fn serve(
    site: Arc<impl Site>,
    stream: TcpStream,
    address: SocketAddr,
    connection: Arc<Connection>,
    stopping: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let ip = address.ip().to_canonical();
    let address = ip.to_string().parse().expect("an IP address is a header value");
    let peer = |scheme: &'static str| Peer { ip, address, scheme: HeaderValue::from_static(scheme), connection };
    let Some(acceptor) = site.tls() else {
        return speak_http(site, stream, peer("http"), stopping).await;
    };
    if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream)).await {
        Box::pin(speak_http(site, stream, peer("https"), stopping)).await;
    }
}

fn retry_after<B>(response: &Response<B>) -> Option<Duration> {
    response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse::<u32>().ok().map(u64::from).map(Duration::from_secs)
}

async fn speak_http(
    site: Arc<impl Site>,
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    peer: Peer,
    stopping: CancellationToken,
) {
    let (progress, idle_timeout) = (peer.connection.progress.clone(), site.idle_timeout());
    let service = hyper::service::service_fn(|request: Request<Incoming>| {
        let waiting = Waiting::begin(&progress);
        let request = request.map(|body| Watched {
            own: (!body.is_end_stream()).then(Progress::start),
            connection: progress.clone(),
            body,
        });
        let response = site.clone().answer(request, &peer);
        async move {
            let Ok(response) = response.await;
            // A caller who waits as told must not return just as its connection is closed, since it
            // could not know whether its call had arrived. Before a longer wait it is closed in good time.
            if let Some(wait) = retry_after(&response).filter(|wait| *wait < idle_timeout.saturating_mul(2)) {
                waiting.0.excuse(wait);
            }
            Ok::<_, Infallible>(response.map(|body| Watched { body, connection: waiting.0.clone(), own: None }))
        }
    });

    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().max_buf_size(MAX_HEAD_BUFFER_BYTES).header_read_timeout(None);
    builder.http2().max_header_list_size(MAX_HEAD_BUFFER_BYTES as u32).max_concurrent_streams(MAX_HTTP2_STREAMS);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    let mut stalled = pin!(progress.stalled(idle_timeout));
    let is_stalled = tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        () = stalled.as_mut() => true,
        () = stopping.cancelled() => false,
    };
    connection.as_mut().graceful_shutdown();
    tokio::select! {
        _ = connection => {}
        () = sleep(FAREWELL), if is_stalled => {}
        () = stalled, if !is_stalled => {}
    }
}
