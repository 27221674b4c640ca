//! The self-test's HTTP transport. It can damage the next call of a kind, on our side, to see what KSeF and Sluza do.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{AUTHORIZATION, HeaderValue};
use http::{Method, Request, Response};
use serde_json::Value;
use sluza_ksef::{Digest, Transport, TransportError};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Damage {
    /// The next send arrives, and its reply is dropped.
    LoseReply,
    LoseRequest,
    /// The next send declares another hash than that of its invoice.
    WrongHash,
    /// The next download from a link carries an `Authorization` header with a made-up token.
    TokenOnLink,
}

pub(super) struct Network {
    transport: Arc<dyn Transport>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
pub(super) struct Seen {
    pub(super) next: Option<Damage>,
    pub(super) has_rev2: bool,
    /// The last call that was not answered with a success.
    pub(super) last_failure: Option<String>,
}

impl Network {
    pub(super) fn new(transport: Arc<dyn Transport>) -> Self {
        Self { transport, seen: Mutex::default() }
    }

    pub(super) fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn exchange(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, TransportError> {
        let path = request.uri().path().to_owned();
        let is_send =
            request.method() == Method::POST && path.contains("/sessions/online/") && path.ends_with("/invoices");
        let is_link = request.method() == Method::GET && !request.headers().contains_key("x-error-format");
        let damage = self.seen().next.take_if(|damage| if *damage == Damage::TokenOnLink { is_link } else { is_send });
        let dropped = || Err(TransportError::MaybeSent("dropped by the self-test".into()));
        match damage {
            Some(Damage::LoseRequest) => return dropped(),
            Some(Damage::TokenOnLink) => {
                drop(request.headers_mut().insert(AUTHORIZATION, HeaderValue::from_static("Bearer none")))
            }
            Some(Damage::WrongHash) => {
                let mut body: Value = serde_json::from_slice(request.body()).unwrap_or_default();
                body["invoiceHash"] = String::from(Digest::of(b"another invoice")).into();
                // Hashes have one length, so Content-Length stays right.
                *request.body_mut() = body.to_string().into();
            }
            Some(Damage::LoseReply) | None => {}
        }
        let reply = self.transport.send(request).await;
        let mut seen = self.seen();
        match &reply {
            Ok(reply) if reply.status().is_success() => seen.has_rev2 |= path.contains("/auth/rev2/"),
            Ok(_) if path.contains("/auth/rev2/") => {}
            Ok(reply) => seen.last_failure = Some(format!("HTTP {} from {path}", reply.status().as_u16())),
            Err(TransportError::NotSent(cause) | TransportError::MaybeSent(cause)) => {
                seen.last_failure = Some(format!("{cause}, on {path}"))
            }
        }
        if damage == Some(Damage::LoseReply) { dropped() } else { reply }
    }
}

impl Transport for Network {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Bytes>, TransportError>> {
        Box::pin(self.exchange(request))
    }
}
