//! Moving one request and its reply. The simulation replaces this, and nothing above it.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};

/// Why there is no reply. The text never holds a URL, since links are secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TransportError {
    /// No connection was made, so no byte of the request left.
    NotSent(String),
    MaybeSent(String),
}

/// Sends a request exactly once: no retry, no redirect. The caller applies the timeout.
pub trait Transport: Send + Sync {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Bytes>, TransportError>>;
}
