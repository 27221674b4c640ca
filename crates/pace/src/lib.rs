//! Internal to Sluza. The pacing proxy: other programs' calls wait for a permit, and are then forwarded unchanged.
//!
//! A call is read whole before it waits, so that a caller who hangs up is noticed, and its call dropped.
//! Once it has a permit it goes on in a task of its own, so that its reply is always accounted for.

use http::header::AUTHORIZATION;
use http::{HeaderValue, Response};
use http_body_util::Full;
use sluza_domain::{ContextId, Counts, Directory, Measure};
use sluza_engine::Engine;
use sluza_http::{ByteBudget, Connection, HttpError, Peer, SettingsError, Site, Watched, read_body, serve_site};
use sluza_invoice::Hash;
use sluza_ksef::TransportError;
use sluza_store::Store;

mod econnect;
mod ksef;
mod queues;
mod settings;
mod upstream;

use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, StatusCode};
use hyper::body::Incoming;
use tokio::net::TcpListener;
use tokio::time::Instant;
use url::Url;

use self::queues::{PermitQueues, Stop};
pub use self::settings::{ProfileName, Settings};
use self::upstream::Upstream;

/// How long a call waits for a database that does not answer.
const DATABASE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CONNECTIONS: u32 = 2_048;
const MAX_BODY_BYTES: usize = 16_000_000;
const MAX_HELD_BYTES: usize = 400_000_000;

pub struct Proxy {
    store: Store,
    upstream: Upstream,
    profile: Profile,
    max_wait: Duration,
    queues: PermitQueues,
    held_bytes: ByteBudget,
    counts: Mutex<Counts>,
}

enum Profile {
    Ksef(Arc<ksef::Ksef>),
    Econnect(Arc<econnect::Econnect>),
}

/// A call that has been read whole.
struct HeldCall {
    request: Request<Bytes>,
    /// With its dot segments resolved.
    path: String,
    arrived_at: Instant,
}

type Forwarded = Result<http::Response<Bytes>, TransportError>;

impl Proxy {
    /// Calls share the engine's keys, limits and pauses. `directory` gives the names that a URL may use.
    pub fn for_ksef(
        settings: &Settings,
        engine: &Engine,
        base_url: Url,
        directory: Directory,
    ) -> Result<Self, SettingsError> {
        if settings.upstream.is_some() || settings.headroom.is_some() {
            let advice = "[pace] upstream and headroom are for profile = \"econnect\"; KSeF's are in [ksef]";
            return Err(SettingsError(advice.into()));
        }
        let profile = Profile::Ksef(Arc::new(ksef::Ksef { proxy_quotas: engine.proxy_quotas(), directory }));
        Ok(Self::new(settings, engine.store(), Upstream::new(base_url)?, profile))
    }

    pub fn for_econnect(settings: &Settings, store: &Store) -> Result<Self, SettingsError> {
        let url = settings.upstream.clone().ok_or_else(|| SettingsError("[pace] needs the upstream's URL".into()))?;
        let profile = Profile::Econnect(Arc::new(econnect::Econnect::new(settings)?));
        Ok(Self::new(settings, store, Upstream::new(url)?, profile))
    }

    fn new(settings: &Settings, store: &Store, upstream: Upstream, profile: Profile) -> Self {
        Self {
            store: store.with_timeout(DATABASE_TIMEOUT),
            upstream,
            profile,
            max_wait: settings.max_wait.0,
            queues: PermitQueues::default(),
            held_bytes: ByteBudget::new(MAX_HELD_BYTES),
            counts: Mutex::default(),
        }
    }

    pub async fn run(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let proxy = Arc::new(self);
        let flushing = async {
            loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                proxy.flush().await;
            }
        };
        tokio::select! {
            () = serve_site(proxy.clone(), listener, MAX_CONNECTIONS, stop) => {}
            () = flushing => {}
        }
        proxy.flush().await;
    }

    async fn flush(&self) {
        let _ = self.store.check_clock().await;
        let counts = std::mem::take(&mut *self.counts.lock().unwrap_or_else(PoisonError::into_inner));
        if !counts.is_empty() {
            let _ = self.store.add_counts(counts).await;
        }
        if let Profile::Ksef(ksef) = &self.profile {
            ksef.proxy_quotas.flush().await;
        }
    }

    /// Counts how long a call was held, and whether it then went on.
    fn count<T>(&self, context: &ContextId, call: &HeldCall, admitted: &Result<T, Stop>) {
        let result = if admitted.is_ok() { "forwarded" } else { "turned_away" };
        let held = call.arrived_at.elapsed().as_millis() as i64;
        self.counts.lock().unwrap_or_else(PoisonError::into_inner).observe(
            Measure::PacedCalls,
            context,
            &[result],
            held,
        );
    }

    async fn pace(
        self: Arc<Self>,
        request: Request<Watched<Incoming>>,
        connection: Arc<Connection>,
    ) -> Result<Response<Full<Bytes>>, HttpError> {
        let (head, body) = request.into_parts();
        // The proxy has no keys, so a caller is known by its token.
        let owner = Hash::of(head.headers.get(AUTHORIZATION).map_or(&[], HeaderValue::as_bytes)).to_string();
        connection.set_owner(&owner);
        let body = read_body(body, MAX_BODY_BYTES, Some(self.held_bytes.share_of(&owner))).await?;
        let _protection = connection.protect();
        let path = self.upstream.resolve(head.uri.path());
        let call = HeldCall { request: Request::from_parts(head, body), path, arrived_at: Instant::now() };
        let forwarded = match &self.profile {
            Profile::Ksef(ksef) => ksef.clone().pace(self.clone(), call).await?,
            Profile::Econnect(econnect) => econnect.clone().pace(self.clone(), call).await?,
        };
        match forwarded {
            Ok(reply) => Ok(reply.map(Full::new)),
            Err(TransportError::NotSent(cause)) => {
                Err(HttpError::unavailable("not_sent", format!("the call was not sent: {cause}")))
            }
            Err(TransportError::MaybeSent(cause)) => Err(HttpError::new(
                StatusCode::BAD_GATEWAY,
                "outcome_unknown",
                format!("the call may have arrived: {cause}"),
            )),
        }
    }
}

/// The proxy's own 429. Its header tells it from the upstream's.
fn too_many(seconds: u64, media_type: &str, body: &serde_json::Value) -> Forwarded {
    let reply = http::Response::builder().status(StatusCode::TOO_MANY_REQUESTS).header("content-type", media_type);
    let reply = reply.header("retry-after", seconds).header("sluza-paced", "not-sent").body(body.to_string().into());
    Ok(reply.expect("the headers are valid"))
}

/// The caller gets its reply even if this fails. A permit that is not settled only counts for longer.
fn log_if_failed(result: Result<(), sluza_store::StoreError>) {
    if let Err(error) = result {
        tracing::warn!(%error, "could not update the limiter");
    }
}

impl Site for Proxy {
    type Body = Full<Bytes>;
    const MAKES_ROOM: bool = true;

    fn tls(&self) -> Option<tokio_rustls::TlsAcceptor> {
        None
    }

    fn idle_timeout(&self) -> Duration {
        Duration::from_secs(120)
    }

    fn shutdown_grace(&self) -> Duration {
        self.max_wait + upstream::TIMEOUT
    }

    fn answer(
        self: Arc<Self>,
        request: Request<Watched<Incoming>>,
        peer: &Peer,
    ) -> impl Future<Output = Result<Response<Self::Body>, Infallible>> + Send + 'static + use<> {
        let connection = peer.connection.clone();
        async move { Ok(self.pace(request, connection).await.unwrap_or_else(HttpError::into_response)) }
    }
}
