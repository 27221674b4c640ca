//! The running gateway: its listeners, its reloads and its shutdown.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Request, Response};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use sluza_http::{Peer, SettingsError, Site, Watched, accept, serve_site};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tower::{Layer, Service};

use crate::access_log::AccessLog;
use crate::counters::Counters;
use crate::in_flight::InFlight;
use crate::layer::{Guard, PolicyLayer};
use crate::metrics::{self, Metrics};
use crate::policy::Policy;
use crate::{Settings, forwarding, proxy};

/// How often the ages of the authorities' keys and of idle connections are looked at.
const KEY_TICK: Duration = Duration::from_millis(500);
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_SCRAPES: usize = 16;

#[derive(Clone)]
pub struct Gateway {
    guard: Arc<Guard>,
    started_with: Arc<Settings>,
}

pub struct Listening {
    gateway: Gateway,
    listener: TcpListener,
    metrics_listener: Option<TcpListener>,
}

impl Gateway {
    /// Checks the settings and reads the files that they name. It opens no socket.
    pub fn new(settings: Settings) -> Result<Self, SettingsError> {
        let metrics = Arc::new(Metrics::new());
        let guard = Guard {
            policy: ArcSwap::from_pointee(Policy::new(settings.clone(), None, &metrics)?),
            counters: Counters::new(&settings, metrics.clone())?,
            in_flight: InFlight::default(),
            access_log: AccessLog::start(metrics.dropped_log_lines.clone()),
            metrics,
        };
        warn_if_observing(&settings);
        Ok(Self { guard: Arc::new(guard), started_with: Arc::new(settings) })
    }

    /// Applies new settings, with counters and connections kept. Settings that could not be read,
    /// or are wrong, leave the old policy in force. Returns the changed keys that need a restart.
    pub fn reload(&self, settings: Result<Settings, String>) -> Result<Vec<&'static str>, SettingsError> {
        let Guard { policy: current, metrics, .. } = &*self.guard;
        let policy =
            settings.map_err(SettingsError).and_then(|settings| Policy::new(settings, Some(&current.load()), metrics));
        metrics.count_reload(policy.is_ok());
        let policy = policy?;
        warn_if_observing(&policy.settings);
        let needing_restart = policy.settings.needing_restart(&self.started_with);
        current.store(Arc::new(policy));
        Ok(needing_restart)
    }

    /// Fetches the authorities' keys, and fails if that shows that one of them would refuse every token. One that
    /// cannot be reached is only logged.
    pub async fn check_issuers(&self) -> Result<(), SettingsError> {
        self.guard.policy.load_full().tokens.check_issuers().await
    }

    pub async fn listen(&self) -> Result<Listening, SettingsError> {
        let bind = async |address: &String| {
            TcpListener::bind(address)
                .await
                .map_err(|error| SettingsError::of(&format!("cannot listen on {address}"), error))
        };
        let metrics_listener = match &self.started_with.metrics_listen {
            Some(address) => Some(bind(address).await?),
            None => None,
        };
        Ok(Listening { gateway: self.clone(), listener: bind(&self.started_with.listen).await?, metrics_listener })
    }

    async fn keep_up(&self) {
        loop {
            let policy = self.guard.policy.load_full();
            policy.tokens.refresh_keys_older_than(policy.settings.key_refresh.0);
            policy.backends.close_idle_connections();
            drop(policy);
            sleep(KEY_TICK).await;
        }
    }

    async fn serve_metrics(&self, listener: Option<&TcpListener>) {
        let Some(listener) = listener else { return std::future::pending().await };
        let slots = Arc::new(Semaphore::new(MAX_SCRAPES));
        while let Ok(slot) = slots.clone().acquire_owned().await {
            let ((stream, _), guard) = (accept(listener).await, self.guard.clone());
            let service = hyper::service::service_fn(move |_| {
                guard.metrics.tracked_keys.set(guard.counters.tracked_keys() as i64);
                std::future::ready(
                    Response::builder()
                        .header(CONTENT_TYPE, metrics::CONTENT_TYPE)
                        .body(Full::<Bytes>::from(guard.metrics.render())),
                )
            });
            let scrape = hyper::server::conn::http1::Builder::new()
                .keep_alive(false)
                .serve_connection(TokioIo::new(stream), service);
            tokio::spawn(async move { (timeout(SCRAPE_TIMEOUT, scrape).await, drop(slot)) });
        }
    }
}

fn warn_if_observing(settings: &Settings) {
    if settings.observe_only {
        tracing::warn!("observe_only is set: every call reaches the backend, also one with no valid token");
    }
}

impl Site for Guard {
    type Body = Either<proxy::ReplyBody, Full<Bytes>>;
    const MAKES_ROOM: bool = false;

    fn tls(&self) -> Option<TlsAcceptor> {
        self.policy.load().tls.clone()
    }

    fn idle_timeout(&self) -> Duration {
        self.policy.load().settings.idle_timeout.0
    }

    fn shutdown_grace(&self) -> Duration {
        self.policy.load().settings.shutdown_grace.0
    }

    fn count_connections(&self, change: i64) {
        self.metrics.connections.inc_by(change);
    }

    fn answer(
        self: Arc<Self>,
        mut request: Request<Watched<Incoming>>,
        peer: &Peer,
    ) -> impl Future<Output = Result<Response<Self::Body>, Infallible>> + Send + 'static + use<> {
        let client = forwarding::prepare(&mut request, peer, &self.policy.load().proxies);
        PolicyLayer(self).layer(tower::service_fn(proxy::forward)).call((request, client))
    }
}

impl Listening {
    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    pub fn metrics_address(&self) -> Option<SocketAddr> {
        self.metrics_listener.as_ref()?.local_addr().ok()
    }

    /// Serves until `stop`. Then it takes no more connections, and lets calls finish within `shutdown_grace`.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let Self { gateway, listener, metrics_listener } = self;
        let max_connections = gateway.started_with.max_connections.get();
        tokio::select! {
            () = serve_site(gateway.guard.clone(), listener, max_connections, stop) => {}
            () = gateway.keep_up() => {}
            () = gateway.guard.counters.watch_redis(|| gateway.guard.policy.load().settings.redis_timeout.0) => {}
            () = gateway.serve_metrics(metrics_listener.as_ref()) => {}
        }
    }
}
