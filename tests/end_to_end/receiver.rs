//! A receiver of webhooks that checks them with the Standard Webhooks library.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::routing::post;
use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use serde_json::Value;

use crate::node::RUNTIME;
use crate::office::{Office, wait_until};

const SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSwMfKQ9r8GKYo=";

/// Serves the routes on loopback for as long as the tests run, and returns their base URL.
pub(crate) fn stand_in(routes: Router) -> String {
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    RUNTIME.spawn(axum::serve(listener, routes).into_future());
    url
}

#[derive(Clone, Default)]
pub(crate) struct Receiver {
    events: Arc<Mutex<Vec<Value>>>,
    pub(crate) is_down: Arc<AtomicBool>,
    secret: Arc<std::sync::OnceLock<String>>,
}

impl Receiver {
    /// Returns its URL too.
    pub(crate) fn start() -> (Self, String) {
        let receiver = Self::default();
        let own = receiver.clone();
        (receiver, stand_in(Router::new().route("/", post(async move |headers, body| own.take(&headers, &body)))))
    }

    pub(crate) fn expect_secret(&self, secret: &str) {
        self.secret.set(secret.into()).unwrap();
    }

    /// Starts one, and names it in the office's settings with the lines in `more`.
    pub(crate) fn of(office: &Office, more: &str) -> Self {
        let (receiver, url) = Self::start();
        receiver.expect_secret(SECRET);
        office.write("secret", SECRET);
        office.add_settings(&format!("[[server.webhooks]]\nurl = '{url}'\nsecret_file = 'secret'\n{more}"));
        receiver
    }

    fn take(&self, headers: &HeaderMap, body: &Bytes) -> StatusCode {
        standardwebhooks::Webhook::new(self.secret.get().unwrap()).unwrap().verify(body, headers).unwrap();
        if self.is_down.load(Ordering::SeqCst) {
            return StatusCode::BAD_GATEWAY;
        }
        self.events.lock().unwrap().push(serde_json::from_slice(body).unwrap());
        StatusCode::NO_CONTENT
    }

    pub(crate) fn events(&self) -> Vec<Value> {
        self.events.lock().unwrap().clone()
    }

    pub(crate) fn wait_for(&self, kind: &str) -> Value {
        let find = || self.events().into_iter().find(|event| event["type"] == kind);
        wait_until(&format!("a webhook says {kind}"), || find().is_some());
        find().unwrap()
    }
}
