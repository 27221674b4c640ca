//! A gateway with its authority and a backend that can be told what to do.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use sluza_gateway::trial::{self, Authority, Signer};
use sluza_gateway::{Gateway, Settings};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub(crate) const HEADER: &str = "x-cegid-efacture-customer-identifier";
pub(crate) const CUSTOMER: &str = "97809c40-b9af-4f57-a40f-c7172b38236f";
pub(crate) const OTHER_CUSTOMER: &str = "11111111-2222-3333-4444-555555555555";
pub(crate) static SIGNER: LazyLock<Signer> = LazyLock::new(|| Signer::rsa("first"));

pub(crate) async fn eventually(what: &str, is_so: impl AsyncFn() -> bool) {
    for _ in 0..2_000 {
        if is_so().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("gave up waiting until {what}");
}

/// Answers with `?status=`, after the gate opens if the query has `hold`, and echoes the body of a POST.
#[derive(Clone)]
pub(crate) struct Backend {
    pub(crate) address: SocketAddr,
    pub(crate) seen: Arc<Mutex<Vec<Request<()>>>>,
    gate: Arc<Semaphore>,
}

impl Backend {
    pub(crate) async fn start() -> Self {
        let backend = Self { address: ([0; 4], 0).into(), seen: Arc::default(), gate: Arc::new(Semaphore::new(0)) };
        let served = backend.clone();
        Self { address: trial::serve(move |request| served.clone().answer(request)).await.unwrap(), ..backend }
    }

    async fn answer(self, request: Request<Incoming>) -> Response<Either<Incoming, Full<Bytes>>> {
        let (head, body) = request.into_parts();
        let query = head.uri.query().unwrap_or_default().to_owned();
        let body = if head.method == "POST" { Either::Left(body) } else { Either::Right("hello".into()) };
        self.seen.lock().unwrap().push(Request::from_parts(head, ()));
        if query.contains("hold") {
            let _ = self.gate.acquire().await;
        }
        let status = query.split('&').find_map(|pair| pair.strip_prefix("status=")).unwrap_or("200");
        let reply = Response::builder().status(status).header("x-ratelimit-limit", "the backend's");
        let reply = reply.header("x-ratelimit-reset", "1").header("access-control-allow-origin", "*");
        reply.header("connection", "x-internal").header("x-internal", "1").body(body).unwrap()
    }

    pub(crate) fn calls(&self) -> usize {
        self.seen.lock().unwrap().len()
    }

    pub(crate) fn last(&self) -> Request<()> {
        self.seen.lock().unwrap().last().unwrap().clone()
    }

    pub(crate) fn open_gate(&self) {
        self.gate.close();
    }
}

pub(crate) struct Rig {
    pub(crate) authority: Authority,
    pub(crate) backend: Backend,
    pub(crate) gateway: Gateway,
    pub(crate) address: SocketAddr,
    pub(crate) metrics_address: SocketAddr,
    pub(crate) token: String,
    pub(crate) stop: CancellationToken,
    pub(crate) serving: tokio::task::JoinHandle<()>,
    pub(crate) client: reqwest::Client,
}

/// `more` comes after the top-level keys and before the authority.
pub(crate) fn settings(authority: &Authority, backend: &Backend, more: &str) -> Settings {
    let upstream =
        if more.starts_with("upstream =") { String::new() } else { format!("upstream = 'http://{}'", backend.address) };
    let authority = format!("[[authorities]]\nissuer = '{}'\naudiences = ['api']", authority.issuer);
    toml::from_str(&format!("listen = '127.0.0.1:0'\nmetrics_listen = '127.0.0.1:0'\n{upstream}\n{more}\n{authority}"))
        .unwrap()
}

impl Rig {
    pub(crate) async fn start(more: &str) -> Self {
        Self::beside(Authority::start(&[&SIGNER]).await.unwrap(), Backend::start().await, more).await
    }

    pub(crate) async fn beside(authority: Authority, backend: Backend, more: &str) -> Self {
        Self::with(settings(&authority, &backend, more), authority, backend).await
    }

    pub(crate) async fn with(settings: Settings, authority: Authority, backend: Backend) -> Self {
        let gateway = Gateway::new(settings).unwrap();
        let (listening, stop) = (gateway.listen().await.unwrap(), CancellationToken::new());
        Self {
            token: SIGNER.sign(&authority.claims("anna")),
            address: listening.address().unwrap(),
            metrics_address: listening.metrics_address().unwrap(),
            serving: tokio::spawn(listening.serve(stop.clone().cancelled_owned())),
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
            authority,
            backend,
            gateway,
            stop,
        }
    }

    pub(crate) fn reload(&self, more: &str) -> Result<Vec<&'static str>, String> {
        self.gateway.reload(Ok(settings(&self.authority, &self.backend, more))).map_err(|error| error.to_string())
    }

    pub(crate) fn request(&self, token: &str, path: &str) -> reqwest::RequestBuilder {
        self.client.get(format!("http://{}{path}", self.address)).bearer_auth(token)
    }

    pub(crate) async fn get(&self, path: &str) -> String {
        self.get_with(&self.token, path).await
    }

    pub(crate) async fn get_with(&self, token: &str, path: &str) -> String {
        summary(self.request(token, path)).await
    }

    pub(crate) async fn get_for(&self, customer: &str, path: &str) -> String {
        summary(self.request(&self.token, path).header(HEADER, customer)).await
    }

    /// Sends a request line and headers exactly as given, and returns the whole reply in lower case.
    pub(crate) async fn raw(&self, target: &str, headers: &str) -> String {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream
            .write_all(
                format!("{target} HTTP/1.1\r\nHost: api.example\r\nConnection: close\r\n{headers}\r\n").as_bytes(),
            )
            .await
            .unwrap();
        let mut reply = Vec::new();
        let _ = stream.read_to_end(&mut reply).await;
        String::from_utf8(reply).unwrap().to_lowercase()
    }

    pub(crate) fn bearer(&self) -> String {
        format!("Authorization: Bearer {}\r\n", self.token)
    }

    pub(crate) async fn metrics(&self) -> String {
        self.client.get(format!("http://{}/metrics", self.metrics_address)).send().await.unwrap().text().await.unwrap()
    }
}

/// The status, then `remaining/limit` if the gateway set them. It checks that neither header is there twice.
pub(crate) async fn summary(request: reqwest::RequestBuilder) -> String {
    let reply = request.send().await.unwrap();
    let number = |name: &str| {
        assert!(reply.headers().get_all(name).iter().count() <= 1);
        reply.headers().get(name)?.to_str().unwrap().parse::<u32>().ok()
    };
    let quota = number("x-ratelimit-remaining").zip(number("x-ratelimit-limit"));
    format!(
        "{}{}",
        reply.status().as_u16(),
        quota.map(|(remaining, limit)| format!(" {remaining}/{limit}")).unwrap_or_default()
    )
}

pub(crate) fn count(summaries: &[String], status: &str) -> usize {
    summaries.iter().filter(|summary| summary.starts_with(status)).count()
}
