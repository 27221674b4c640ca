//! The HTTP server: its routes, its TLS and its shutdown.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use http::{Request, Response};
use hyper::body::Incoming;
use sluza_app::App;
use sluza_http::{ByteBudget, CallLimit, Peer, SettingsError, Site, Slots, Watched, serve_site};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

use crate::service::Service;
use crate::{api, dashboard};

const MAX_CONNECTIONS: u32 = 2_048;
const UPLOAD_BYTES: usize = 400_000_000;
const UNSIGNED_BYTES: usize = 60_000_000;
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(20);

pub struct ServerSettings {
    /// Relative paths start here.
    pub folder: PathBuf,
    pub calls_per_minute: NonZeroU32,
    pub tls_certificate: Option<PathBuf>,
    pub tls_private_key: Option<PathBuf>,
    pub metrics_contexts: usize,
    /// The address by which buyers reach this server.
    pub public_url: Option<url::Url>,
}

pub struct Server {
    app: Arc<App>,
    router: Router,
    tls: Option<TlsAcceptor>,
}

fn router(service: Arc<Service>) -> Router {
    let (for_people, for_programs) = (dashboard::not_found(service.clone()), api::not_found(service.clone()));
    let not_found = move |request: axum::extract::Request| {
        if dashboard::is_from_browser(request.headers()) { for_people } else { for_programs }.oneshot(request)
    };
    api::router(service.clone()).merge(dashboard::router(service)).fallback(not_found)
}

impl Server {
    /// Reads the files that the settings name.
    pub fn new(app: Arc<App>, settings: &ServerSettings) -> Result<Self, SettingsError> {
        let ServerSettings { folder, tls_certificate, tls_private_key, .. } = settings;
        let tls = sluza_http::tls::acceptor(folder, tls_certificate.as_deref(), tls_private_key.as_deref())?;
        let service = Arc::new(Service {
            app: app.clone(),
            call_limit: CallLimit::per_minute(settings.calls_per_minute.get()),
            uploads: ByteBudget::new(UPLOAD_BYTES),
            unsigned_uploads: ByteBudget::new(UNSIGNED_BYTES),
            zip_upload_slots: Slots::new(2, MAX_CONNECTIONS as usize),
            zip_slots: Slots::new(1, 4),
            export_slots: Slots::new(1, 2),
            pdf_slots: Slots::new(2, 4),
            webhook_test_slots: Slots::new(1, 32),
            public_url: settings.public_url.clone(),
            has_tls: tls.is_some(),
            metrics_contexts: settings.metrics_contexts,
        });
        Ok(Self { app, router: router(service), tls })
    }

    pub fn url(&self, address: SocketAddr) -> String {
        format!("{}://{address}", if self.tls.is_some() { "https" } else { "http" })
    }

    /// Returns after [`App::stop`], once the requests in progress are answered.
    pub async fn run(self, listener: TcpListener) {
        let app = self.app.clone();
        serve_site(Arc::new(self), listener, MAX_CONNECTIONS, app.stopped()).await;
    }
}

impl Site for Server {
    type Body = axum::body::Body;
    /// Every call is safe to repeat.
    const MAKES_ROOM: bool = true;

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
        mut request: Request<Watched<Incoming>>,
        peer: &Peer,
    ) -> impl Future<Output = Result<Response<Self::Body>, Infallible>> + Send + 'static + use<> {
        request.extensions_mut().insert(peer.connection.clone());
        self.router.clone().oneshot(request)
    }
}
