//! Passing an admitted request to its backend, once.

mod direct;
mod reply_body;

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use http::header::{CONTENT_LENGTH, HOST};
use http::uri::{Authority, Scheme};
use http::{HeaderValue, Request, Response, Uri, Version};
use hyper::body::{Body, Incoming};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use sluza_http::{SettingsError, Watched, headers};
use tokio::time::timeout;
use url::{Position, Url};

use self::direct::Pool;
pub(crate) use self::reply_body::ReplyBody;
use crate::denial::Denial;
use crate::policy::Policy;
use crate::{Settings, tls};

/// Shorter than the 5 s after which common backends drop an idle connection. A request on a
/// connection that is just being dropped may have arrived, and so would have to fail.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// A request that is aimed at its upstream, with the policy that admitted it.
pub(crate) struct Forward<B> {
    pub(crate) request: Request<B>,
    pub(crate) pool: Option<Arc<Pool>>,
    pub(crate) policy: Arc<Policy>,
}

pub(crate) struct Upstream {
    scheme: Scheme,
    authority: Authority,
    host: HeaderValue,
    /// Goes before each request's path. It has no slash at its end.
    base_path: String,
    /// Only if it speaks HTTP/1.1 without TLS.
    pool: Option<Arc<Pool>>,
}

impl Upstream {
    pub(crate) fn new(url: &Url, backends: &Backends) -> Result<Self, SettingsError> {
        let read = || {
            let is_plain =
                matches!(url.scheme(), "http" | "https") && url.query().is_none() && !url.authority().contains('@');
            let authority = &url[Position::BeforeHost..Position::AfterPort];
            let base_path = url.path().trim_end_matches('/').to_owned();
            Some(Self {
                scheme: url.scheme().parse().ok().filter(|_| is_plain)?,
                authority: authority.parse().ok()?,
                host: authority.parse().ok()?,
                base_path,
                pool: backends.pool_for(url),
            })
        };
        read().ok_or_else(|| {
            SettingsError::of("upstream", "must be an http:// or https:// URL, with no user and no query")
        })
    }

    /// Readdresses a request, whatever host it named, to `path` at this upstream.
    pub(crate) fn aim<B>(&self, request: &mut Request<B>, path: &str) -> Result<Option<Arc<Pool>>, Denial> {
        let path = if path.is_empty() && self.base_path.is_empty() { "/" } else { path };
        let uri = request.uri();
        let target = Uri::builder().scheme(self.scheme.clone()).authority(self.authority.clone());
        let target = match uri.path_and_query() {
            Some(unchanged) if self.base_path.is_empty() && path == uri.path() => {
                target.path_and_query(unchanged.clone())
            }
            _ => target.path_and_query(
                [self.base_path.as_str(), path, uri.query().map_or("", |_| "?"), uri.query().unwrap_or("")].concat(),
            ),
        };
        *request.uri_mut() = target.build().map_err(|_| Denial::BadPath)?;
        *request.version_mut() = Version::HTTP_11;
        request.headers_mut().insert(HOST, self.host.clone());
        Ok(self.pool.clone())
    }
}

/// The connections to all upstreams.
#[derive(Clone)]
pub(crate) struct Backends {
    client: Client<HttpsConnector<HttpConnector>, Watched<Incoming>>,
    tcp: HttpConnector,
    /// By host and port.
    pools: Arc<Mutex<HashMap<Uri, Arc<Pool>>>>,
    /// What it was made from: the extra roots, `upstream_http2` and `connect_timeout`.
    recipe: (sluza_http::tls::Certificates, bool, Duration),
}

impl Backends {
    /// Keeps `previous`, with its connections, if nothing about it has changed.
    pub(crate) fn new(settings: &Settings, previous: Option<&Backends>) -> Result<Self, SettingsError> {
        let roots = settings
            .upstream_ca
            .as_ref()
            .map(|file| sluza_http::tls::certificates("upstream_ca", &settings.folder.join(file)))
            .transpose()?;
        let recipe = (roots.unwrap_or_default(), settings.upstream_http2, settings.connect_timeout.0);
        if let Some(previous) = previous.filter(|previous| previous.recipe == recipe) {
            return Ok(previous.clone());
        }
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(settings.connect_timeout.0));
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls::client(recipe.0.clone())?)
            .https_or_http()
            .enable_all_versions();
        // The pool repeats a request only if not one byte of it was written.
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(POOL_IDLE_TIMEOUT)
            .http2_only(settings.upstream_http2)
            .build(connector.wrap_connector(tcp.clone()));
        Ok(Self { client, tcp, pools: Arc::default(), recipe })
    }

    fn pool_for(&self, url: &Url) -> Option<Arc<Pool>> {
        let (_, needs_http2, _) = self.recipe;
        let address: Uri = url[..Position::AfterPort].parse().ok()?;
        let mut pools = self.pools.lock().unwrap_or_else(PoisonError::into_inner);
        let pool = || pools.entry(address.clone()).or_insert_with(|| Pool::new(address, self.tcp.clone())).clone();
        (url.scheme() == "http" && !needs_http2).then(pool)
    }

    pub(crate) fn close_idle_connections(&self) {
        self.pools.lock().unwrap_or_else(PoisonError::into_inner).values().for_each(|pool| pool.close_idle());
    }
}

pub(crate) async fn forward(
    Forward { request, pool, policy }: Forward<Watched<Incoming>>,
) -> Result<Response<ReplyBody>, Denial> {
    let has_no_body =
        request.body().is_end_stream() && request.headers().get(CONTENT_LENGTH).is_none_or(|own| own == "0");
    let Some(pool) = pool.filter(|_| has_no_body) else { return Box::pin(forward_any(request, &policy)).await };
    match timeout(policy.settings.upstream_timeout.0, pool.exchange(&request)).await {
        Ok(answer) => answer.map_err(|error| no_answer(request.uri().authority(), &error)),
        Err(_) => Err(Denial::GatewayTimeout),
    }
}

async fn forward_any(request: Request<Watched<Incoming>>, policy: &Policy) -> Result<Response<ReplyBody>, Denial> {
    let (upload, upstream) = (request.body().progress(), request.uri().authority().cloned());
    let mut reply = policy.backends.client.request(request);
    // An upload that is still moving is not the backend's fault, so it restarts the clock.
    let answer = loop {
        let left = policy.settings.upstream_timeout.0;
        let left = upload.as_ref().map_or(left, |upload| left.saturating_sub(upload.idle_for()));
        match timeout(left, &mut reply).await {
            Ok(answer) => break answer,
            Err(_) if upload.is_some() && !left.is_zero() => {}
            Err(_) => return Err(Denial::GatewayTimeout),
        }
    };
    let mut response = answer.map_err(|error| no_answer(upstream.as_ref(), &error))?;
    headers::remove_hop_by_hop(response.headers_mut());
    *response.version_mut() = Version::HTTP_11;
    Ok(response.map(ReplyBody::Any))
}

fn no_answer(upstream: Option<&Authority>, error: &(dyn Error + 'static)) -> Denial {
    let cause = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    tracing::info!(upstream = upstream.map(Authority::as_str), %cause, "the backend gave no answer");
    let timed_out = cause.is::<tokio::time::error::Elapsed>()
        || cause.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::TimedOut);
    if timed_out { Denial::GatewayTimeout } else { Denial::BadGateway }
}
