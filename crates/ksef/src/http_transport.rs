//! The transport over real HTTP.

use std::error::Error;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::future::BoxFuture;
use http::{Request, Response};

use crate::{Transport, TransportError};

/// A part of an export, the largest reply, has up to 50 MB.
const MAX_REPLY_BYTES: usize = 64 << 20;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A write on a connection that the server has just dropped has an unknown outcome, which costs a
/// session. Idle connections are let go well before common servers drop them.
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);

pub struct HttpTransport(reqwest::Client);

impl HttpTransport {
    /// With `direct`, the proxy named in the environment is ignored, as it must be for loopback.
    pub fn new(direct: bool) -> Result<Self, reqwest::Error> {
        let builder = reqwest::Client::builder()
            .user_agent(concat!("sluza/", env!("CARGO_PKG_VERSION")))
            .retry(reqwest::retry::never())
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT);
        if direct { builder.no_proxy() } else { builder }.build().map(Self)
    }

    async fn exchange(&self, request: Request<Bytes>) -> Result<Response<Bytes>, TransportError> {
        let mut reply = self.0.execute(request.try_into()?).await?;
        let mut body = BytesMut::with_capacity((reply.content_length().unwrap_or(0) as usize).min(MAX_REPLY_BYTES));
        while let Some(chunk) = reply.chunk().await? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(TransportError::MaybeSent(format!("the reply is over {MAX_REPLY_BYTES} bytes")));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Response::from(reply).map(|_| body.freeze()))
    }
}

impl Transport for HttpTransport {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Bytes>, TransportError>> {
        Box::pin(self.exchange(request))
    }
}

impl From<reqwest::Error> for TransportError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let root_cause = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last();
        let cause = root_cause.map(ToString::to_string).unwrap_or_default();
        if error.is_connect() || error.is_builder() { Self::NotSent(cause) } else { Self::MaybeSent(cause) }
    }
}
