//! Identifying the caller by its API key, and limiting its calls.

use std::sync::Arc;

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use sluza_http::headers::bearer_token;

use crate::problem::Problem;
use crate::service::{Shared, claim_connection};

pub(super) async fn guard(service: Shared, mut request: Request, next: Next) -> Result<Response, Problem> {
    let unauthorized = |detail: &str| Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", detail);
    let key = bearer_token(request.headers())
        .ok_or_else(|| {
            unauthorized("send `Authorization: Bearer KEY`; an operator makes keys with `sluza key create`")
        })?
        .to_owned();
    let identify = async || {
        service
            .app
            .caller_with_key(&key)
            .await?
            .ok_or_else(|| unauthorized("this key is unknown or revoked, or has expired"))
    };
    let caller = identify().await?;
    claim_connection(&request, &caller);
    let verdict = service.call_limit.admit(caller.name()).await;
    let mut response = if let Some(seconds) = verdict.retry_after {
        let detail = format!("this key has used its calls for the minute; try again in {seconds} s");
        Problem::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", detail).into_response()
    } else {
        request.extensions_mut().insert(Arc::new(caller));
        let response = next.run(request).await;
        // The key may have been revoked during a long wait, or by this very call.
        if response.status() != StatusCode::NO_CONTENT {
            identify().await?;
        }
        response
    };
    verdict.show(response.headers_mut());
    Ok(response)
}
