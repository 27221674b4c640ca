//! Errors as RFC 9457 problem details.

use std::fmt::Display;
use std::sync::atomic::{AtomicI64, Ordering};

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, Response, StatusCode};
use http_body_util::Full;
use serde::Serialize;
use serde_json::json;

/// A request that failed for a reason of HTTP's, such as a bad parameter or a body that is too large.
#[derive(Debug)]
pub struct HttpError {
    pub status: StatusCode,
    /// The `reason_code` that programs see.
    pub code: &'static str,
    pub detail: String,
}

impl HttpError {
    pub fn new(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        Self { status, code, detail: detail.into() }
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", detail)
    }

    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", detail)
    }

    pub fn unavailable(code: &'static str, detail: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, code, detail)
    }

    /// The cause is logged, and is not shown to the caller.
    pub fn database_unavailable(error: impl Display) -> Self {
        log_database_error(error);
        Self::unavailable("database_unavailable", "the database is not available; it is safe to repeat this call")
    }

    /// It keeps the code that programs know for a database which cannot be used.
    pub fn disk_full(error: impl Display) -> Self {
        log_database_error(error);
        Self::unavailable(
            "database_unavailable",
            "cannot write to the database: the disk is full; it is safe to repeat this call",
        )
    }

    pub fn database_refused(error: impl Display) -> Self {
        log_database_error(error);
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "database_refused",
            "the database refused this call's data, and a repeat would not help",
        )
    }

    pub fn into_response(self) -> Response<Full<Bytes>> {
        let problem = json!({
            "type": "about:blank",
            "title": self.status.canonical_reason().unwrap_or_default(),
            "status": self.status.as_u16(),
            "detail": self.detail,
            "reason_code": self.code,
        });
        problem_response(self.status, &problem)
    }
}

fn log_database_error(error: impl Display) {
    static LOGGED: OnceAMinute = OnceAMinute::new();
    if LOGGED.is_due() {
        tracing::error!(%error, "requests fail because the database cannot be used");
    }
}

/// A reply with `problem` as its body, and with the headers that its status requires.
pub fn problem_response(status: StatusCode, problem: &impl Serialize) -> Response<Full<Bytes>> {
    let mut response = Response::new(serde_json::to_vec(problem).expect("a problem is plain data").into());
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
    headers.extend(match status {
        StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
        StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, HeaderValue::from_static("2"))),
        _ => None,
    });
    response
}

/// Keeps an error that every request meets from filling the log.
#[derive(Default)]
pub struct OnceAMinute(AtomicI64);

impl OnceAMinute {
    pub const fn new() -> Self {
        Self(AtomicI64::new(0))
    }

    pub fn is_due(&self) -> bool {
        let minute = jiff::Timestamp::now().as_second() / 60;
        self.0.swap(minute, Ordering::Relaxed) != minute
    }
}
