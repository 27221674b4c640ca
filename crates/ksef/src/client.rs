//! Makes one call and says what came of it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{Request, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use url::{Host, Url};

use crate::exports::ExportPart;
use crate::failure::ErrorBody;
use crate::sessions::{Link, PartUpload};
use crate::upo::Upo;
use crate::{Call, Failure, ForbiddenReason, Transport};

/// How long an API call may take, from its first byte to the last byte of its reply.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(90);
/// A part gets the time of a call, and the time that its bytes take on a line this slow.
const SLOWEST_BYTES_PER_SECOND: u64 = 30_000;

#[derive(Debug, thiserror::Error)]
#[error("the address must be https://, or http:// on loopback")]
pub struct InsecureUrl;

pub struct Reply<T> {
    pub result: Result<T, Failure>,
    pub notices: Notices,
}

/// What a reply says beside its result, success or not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notices {
    /// The identifier that the ministry's support asks for.
    pub trace_id: Option<String>,
    /// The `X-System-Warning`, `Deprecation` and `Sunset` headers, as `name: value`.
    pub warnings: Vec<String>,
    /// The status was 410, so the route may have been withdrawn.
    pub is_gone: bool,
}

#[derive(Clone)]
pub struct Client {
    base_url: Url,
    transport: Arc<dyn Transport>,
}

impl Client {
    pub fn new(base_url: Url, transport: Arc<dyn Transport>) -> Result<Self, InsecureUrl> {
        if is_secure(&base_url) { Ok(Self { base_url, transport }) } else { Err(InsecureUrl) }
    }

    /// Whether `url` points at this machine.
    pub fn is_loopback(url: &Url) -> bool {
        match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
    }

    pub async fn call<T>(&self, call: &Call<T>, token: Option<&SecretString>) -> Reply<T> {
        let mut url = self.base_url.clone();
        url.path_segments_mut().expect("an http URL has a path").pop_if_empty().extend(&call.request.path);
        url.set_query(call.request.query.as_deref());
        let mut request = Request::builder()
            .method(&call.request.method)
            .uri(url.as_str())
            .header("x-error-format", "problem-details");
        for (name, value) in &call.request.headers {
            request = request.header(*name, value);
        }
        if call.request.method == http::Method::POST {
            // Some gateways answer 411 to a POST that has no length.
            request = request.header(http::header::CONTENT_LENGTH, call.request.body.len());
        }
        if let Some(token) = token {
            request = request.header(AUTHORIZATION, format!("Bearer {}", token.expose_secret()));
        }
        match self.exchange(request, call.request.body.clone(), CALL_TIMEOUT).await {
            Err(failure) => Reply { result: Err(failure), notices: Notices::default() },
            Ok(reply) => {
                let value = if reply.status().is_success() { (call.read)(&reply) } else { None };
                let mut notices = Notices::of(&reply);
                if call.may_be_gone {
                    notices = Notices { trace_id: notices.trace_id, ..Notices::default() };
                }
                Reply { notices, result: value.ok_or_else(|| Failure::from_reply(&reply)) }
            }
        }
    }

    /// Uploads one part of a batch. Links are outside the quotas and never carry the access token.
    pub async fn upload(&self, upload: &PartUpload, part: Bytes) -> Result<(), Failure> {
        let mut request = Request::builder().method(upload.method.as_str()).uri(self.permitted(&upload.url)?);
        for (name, value) in &upload.headers {
            if let Some(value) = value {
                request = request.header(name, value);
            }
        }
        let timeout = CALL_TIMEOUT + Duration::from_secs(part.len() as u64 / SLOWEST_BYTES_PER_SECOND);
        match self.exchange(request, part, timeout).await?.status() {
            StatusCode::CREATED => Ok(()),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(Failure::Forbidden { reason: ForbiddenReason::Unknown, text: "the upload link was refused".into() })
            }
            status => Err(Failure::MaybeSent(format!("HTTP {} instead of 201", status.as_u16()))),
        }
    }

    pub async fn download_upo(&self, link: &Link) -> Result<Upo, Failure> {
        let reply = self.exchange(Request::get(self.permitted(link)?), Bytes::new(), DOWNLOAD_TIMEOUT).await?;
        Upo::from_reply(&reply).ok_or(Failure::Foreign(reply.status().as_u16()))
    }

    /// One encrypted part of an export. Only [`ExportPart::open`] tells whether these are its bytes.
    pub async fn download_part(&self, part: &ExportPart) -> Result<Bytes, Failure> {
        let timeout = CALL_TIMEOUT + Duration::from_secs(part.encrypted_part_size / SLOWEST_BYTES_PER_SECOND);
        let reply = self.exchange(Request::get(self.permitted(&part.url)?), Bytes::new(), timeout).await?;
        if reply.status().is_success() { Ok(reply.into_body()) } else { Err(Failure::from_reply(&reply)) }
    }

    /// A public file, such as a schema.
    pub async fn download(&self, url: &Url) -> Result<Bytes, Failure> {
        let reply =
            self.exchange(Request::get(self.permitted(&Link(url.clone()))?), Bytes::new(), CALL_TIMEOUT).await?;
        let status = reply.status();
        if status == StatusCode::OK {
            Ok(reply.into_body())
        } else {
            Err(Failure::MaybeSent(format!("HTTP {}", status.as_u16())))
        }
    }

    /// A KSeF on loopback gives links on loopback; any other, links over TLS.
    fn permitted<'a>(&self, link: &'a Link) -> Result<&'a str, Failure> {
        let url = &link.0;
        let permitted = url.scheme() == "https" || (is_secure(url) && Self::is_loopback(&self.base_url));
        if permitted { Ok(url.as_str()) } else { Err(Failure::NotSent("KSeF gave a link that is not https://".into())) }
    }

    async fn exchange(
        &self,
        request: http::request::Builder,
        body: Bytes,
        timeout: Duration,
    ) -> Result<Response<Bytes>, Failure> {
        let request = request.body(body).map_err(|error| Failure::NotSent(error.to_string()))?;
        match tokio::time::timeout(timeout, self.transport.send(request)).await {
            Ok(reply) => Ok(reply?),
            Err(_) => Err(Failure::MaybeSent(format!("timed out after {} s", timeout.as_secs()))),
        }
    }
}

fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && Client::is_loopback(url))
}

impl Notices {
    pub fn of(reply: &Response<Bytes>) -> Self {
        let header =
            |name: &str| Some(format!("{name}: {}", String::from_utf8_lossy(reply.headers().get(name)?.as_bytes())));
        let error = (!reply.status().is_success()).then(|| serde_json::from_slice::<ErrorBody>(reply.body()).ok());
        Self {
            trace_id: error.flatten().and_then(ErrorBody::trace_id),
            warnings: ["X-System-Warning", "Deprecation", "Sunset"].into_iter().filter_map(header).collect(),
            is_gone: reply.status() == StatusCode::GONE,
        }
    }
}
