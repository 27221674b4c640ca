//! `POST /v1/stripe/{context}`

use axum::body::{Body, HttpBody};
use http::{HeaderMap, StatusCode};
use sluza_app::{AppError, Audience, Wording};
use sluza_domain::ReasonCode;
use sluza_http::{OnceAMinute, read_body};

use super::params::Id;
use crate::problem::Problem;
use crate::service::Shared;

const MAX_EVENT_BYTES: usize = 2_000_000;
const USUAL_EVENT_BYTES: u64 = 100_000;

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
    // Large bodies have a share of their own, so that they cannot crowd out events of the usual size.
    let is_usual = body.size_hint().exact().is_some_and(|size| size <= USUAL_EVENT_BYTES);
    let owner = format!("{} {is_usual}", service.app.stripe_context(&context).unwrap_or_default());
    let body = read_body(body, MAX_EVENT_BYTES, Some(service.unsigned_uploads.share_of(&owner))).await?;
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
