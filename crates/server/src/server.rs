//! The running server: its listener, its background work and its shutdown.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use axum::Router;
use futures_util::future::{OptionFuture, join_all};
use http::{Request, Response};
use hyper::body::Incoming;
use sluza_engine::{Engine, Thresholds};
use sluza_http::{CallLimit, Peer, Site, Watched, serve_site};
use sluza_invoice::Checker;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::inbox::Inbox;
use crate::service::{DATABASE_TIMEOUT, Service};
use crate::stripe::Stripe;
use crate::webhooks::Endpoint;
use crate::{Directory, Settings, SettingsError, alerts, api, dashboard};

const MAX_CONNECTIONS: u32 = 2_048;
const ZIPS_AT_ONCE: usize = 4;
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Server(Arc<Parts>);

struct Parts {
    service: Arc<Service>,
    router: Router,
    tls: Option<TlsAcceptor>,
    endpoints: Vec<Endpoint>,
    inbox: Option<Inbox>,
    thresholds: Thresholds,
}

impl Server {
    /// Checks the settings, and reads the files that they name. Whoever calls it also runs the engine.
    pub async fn new(
        settings: &Settings,
        engine: Arc<Engine>,
        directory: Directory,
        checker: Checker,
    ) -> Result<Self, SettingsError> {
        let endpoints = Endpoint::all(settings, &directory)?;
        // An endpoint must have its place in the feed before the first invoice is filed.
        for endpoint in &endpoints {
            endpoint.register(engine.store()).await.map_err(|error| SettingsError(error.to_string()))?;
        }
        let (chain, key) = (settings.tls_certificate.as_deref(), settings.tls_private_key.as_deref());
        let tls = sluza_http::tls::acceptor(&settings.folder, chain, key)
            .map_err(|error| SettingsError(error.to_string()))?;
        let service = Arc::new(Service {
            store: engine.store().with_timeout(DATABASE_TIMEOUT),
            engine,
            directory: ArcSwap::from_pointee(directory),
            checker: ArcSwap::from_pointee(checker),
            stripe: ArcSwap::default(),
            keys: Default::default(),
            call_limit: CallLimit::per_minute(settings.calls_per_minute.get()),
            waiters: Default::default(),
            zip_slots: Semaphore::new(ZIPS_AT_ONCE),
            export_slots: Semaphore::new(1),
            stopping: CancellationToken::new(),
            has_tls: tls.is_some(),
            metrics_contexts: settings.metrics_contexts,
        });
        let router = api::router(service.clone()).merge(dashboard::router(service.clone()));
        let (inbox, thresholds) = (Inbox::prepare(settings)?, settings.alerts.thresholds());
        Ok(Self(Arc::new(Parts { service, router, tls, endpoints, inbox, thresholds })))
    }

    pub fn reload(&self, directory: Directory, checker: Checker) {
        self.0.service.directory.store(Arc::new(directory));
        self.0.service.checker.store(Arc::new(checker));
    }

    pub fn set_stripe(&self, stripe: Stripe) {
        self.0.service.stripe.store(Arc::new(stripe));
    }

    pub fn url(&self, address: SocketAddr) -> String {
        format!("{}://{address}", if self.0.tls.is_some() { "https" } else { "http" })
    }

    /// Takes no more calls, answers those who wait, and makes [`Server::run`] return once all is finished.
    pub fn stop(&self) {
        self.0.service.stopping.cancel();
    }

    pub async fn run(self, listener: TcpListener) {
        let Parts { service, endpoints, inbox, thresholds, .. } = &*self.0;
        tokio::join!(
            serve_site(self.0.clone(), listener, MAX_CONNECTIONS, service.stopping.cancelled()),
            service.stopping.run_until_cancelled(service.waiters.run(service.store())),
            service.stopping.run_until_cancelled(alerts::watch(service, *thresholds)),
            service.stopping.run_until_cancelled(Stripe::work(service)),
            join_all(endpoints.iter().map(|endpoint| endpoint.run(service))),
            OptionFuture::from(inbox.as_ref().map(|inbox| inbox.run(service))),
        );
    }
}

impl Site for Parts {
    type Body = axum::body::Body;

    fn tls(&self) -> Option<TlsAcceptor> {
        self.tls.clone()
    }

    fn idle_timeout(&self) -> Duration {
        IDLE_TIMEOUT
    }

    fn shutdown_grace(&self) -> Duration {
        SHUTDOWN_GRACE
    }

    fn answer(
        self: Arc<Self>,
        request: Request<Watched<Incoming>>,
        _: &Peer,
    ) -> impl Future<Output = Result<Response<Self::Body>, Infallible>> + Send + 'static + use<> {
        self.router.clone().oneshot(request)
    }
}
