//! `POST /v1/stripe/{context}`

use axum::body::Body;
use http::{HeaderMap, StatusCode};
use sluza_app::{AppError, Audience, Wording};
use sluza_domain::ReasonCode;
use sluza_http::{OnceAMinute, read_body};

use super::params::Id;
use crate::problem::Problem;
use crate::service::Shared;

const MAX_EVENT_BYTES: usize = 2_000_000;

/// Take one of Stripe's webhooks
///
/// It needs Stripe's signature instead of a key.
#[utoipa::path(
    post, path = "/v1/stripe/{context}", tag = "Stripe", operation_id = "take_stripe_event", security(()),
    params(("context" = String, Path, description = "An identifier or a name"), ("Stripe-Signature" = String, Header)),
    request_body(content = Object, content_type = "application/json"),
    responses((status = 204, description = "It is on disk, or is of no concern")),
)]
pub(crate) async fn take(
    service: Shared,
    Id(context): Id,
    headers: HeaderMap,
    body: Body,
) -> Result<StatusCode, Problem> {
    static LOGGED: OnceAMinute = OnceAMinute::new();
    let body = read_body(body, MAX_EVENT_BYTES).await?;
    let signature = headers.get("stripe-signature").and_then(|value| value.to_str().ok()).unwrap_or_default();
    let received = service.app.receive_stripe_event(&context, signature, &body).await;
    if let Err(AppError::Refused(reason)) = &received
        && reason.code == ReasonCode::BadSignature
        && LOGGED.is_due()
    {
        let context = service.app.stripe_context(&context);
        let cause = match context {
            Some(_) => reason.words(Audience::COMMAND_LINE),
            None => "its path names no context that has [contexts.seller]".into(),
        };
        tracing::warn!(context = context.as_deref(), cause, "a webhook from Stripe was refused");
    }
    received?;
    Ok(StatusCode::NO_CONTENT)
}
