//! The one place that calls are forwarded to. Each is sent once, whatever comes of it.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, EXPECT, HOST};
use http::{Request, Response};
use sluza_http::SettingsError;
use sluza_http::headers::remove_hop_by_hop;
use sluza_ksef::{Client, HttpTransport, Transport, TransportError};
use url::Url;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Upstream {
    base_url: Url,
    transport: HttpTransport,
}

impl Upstream {
    pub(crate) fn new(base_url: Url) -> Result<Self, SettingsError> {
        let is_loopback = Client::is_loopback(&base_url);
        if base_url.scheme() != "https" && !(base_url.scheme() == "http" && is_loopback) {
            return Err(SettingsError("the upstream must be https://, or http:// on loopback".into()));
        }
        let transport = HttpTransport::new(is_loopback).map_err(|error| SettingsError(error.to_string()))?;
        Ok(Self { base_url, transport })
    }

    pub(crate) fn name(&self) -> &str {
        &self.base_url[url::Position::BeforeHost..url::Position::AfterPort]
    }

    /// `path` with its dot segments resolved, so that what is counted is what is sent.
    pub(crate) fn resolve(&self, path: &str) -> String {
        let mut url = self.base_url.clone();
        url.set_path(path);
        url.path().to_owned()
    }

    /// Sends the request to a resolved `path` below the base URL, whatever host it named.
    pub(crate) async fn forward(
        &self,
        mut request: Request<Bytes>,
        path: &str,
    ) -> Result<Response<Bytes>, TransportError> {
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}{path}", self.base_url.path().trim_end_matches('/')));
        url.set_query(request.uri().query());
        *request.uri_mut() =
            url.as_str().parse().map_err(|_| TransportError::NotSent("the path is not valid".into()))?;
        *request.version_mut() = http::Version::HTTP_11;
        let length = (!request.body().is_empty() || !request.method().is_safe()).then(|| request.body().len());
        let headers = request.headers_mut();
        remove_hop_by_hop(headers);
        [HOST, EXPECT].iter().for_each(|name| drop(headers.remove(name)));
        headers.extend(length.map(|length| (CONTENT_LENGTH, length.into())));
        let sent = tokio::time::timeout(TIMEOUT, self.transport.send(request)).await;
        let mut reply = sent.unwrap_or_else(|_| Err(TransportError::MaybeSent("it timed out".into())))?;
        remove_hop_by_hop(reply.headers_mut());
        *reply.version_mut() = http::Version::HTTP_11;
        Ok(reply)
    }
}
