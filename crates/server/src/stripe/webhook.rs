//! `POST /v1/stripe/{context}`

use axum::body::Body;
use http::{HeaderMap, StatusCode};
use secrecy::ExposeSecret;
use sluza_store::StoreError;
use sluza_stripe::{StripeEvent, is_signed};
use tokio::time::timeout;

use super::IntakeError;
use crate::api::params::Id;
use crate::body::read_body;
use crate::problem::{OnceAMinute, Problem};
use crate::service::{DATABASE_TIMEOUT, Shared};

const MAX_EVENT_BYTES: usize = 2_000_000;
const EVENTS: [&str; 4] = ["invoice.finalized", "invoice.voided", "credit_note.created", "credit_note.voided"];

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
    let (body, stripe) = (read_body(body, MAX_EVENT_BYTES).await?, service.stripe.load_full());
    let signature = headers.get("stripe-signature").and_then(|value| value.to_str().ok()).unwrap_or_default();
    // A stranger learns nothing of which contexts there are.
    let named = service.directory.load().find(&context).and_then(|id| stripe.accounts.get(id));
    let account = named.filter(|account| {
        let secrets = account.webhook_secrets.iter().flatten().flat_map(|all| all.expose_secret().split_whitespace());
        is_signed(signature, &body, secrets, service.store().wall())
    });
    let detail = "the signature is not by this context's webhook secret, or is over five minutes old";
    static LOGGED: OnceAMinute = OnceAMinute::new();
    if account.is_none() && LOGGED.is_due() {
        let cause = named.map_or("its path names no context that has [contexts.seller]", |_| detail);
        tracing::warn!(context = named.map(|named| &named.context), cause, "a webhook from Stripe was refused");
    }
    let account = account.ok_or_else(|| Problem::new(StatusCode::BAD_REQUEST, "bad_signature", detail))?;

    let event: StripeEvent = serde_json::from_slice(&body)
        .map_err(|_| Problem::bad_request("this is not an event with its object in data.object"))?;
    if event.account.is_none() && EVENTS.contains(&event.r#type.as_str()) {
        let taken = timeout(DATABASE_TIMEOUT, account.take(&service.engine, &event.data.object)).await;
        taken.unwrap_or(Err(StoreError::Unanswered.into())).map_err(|error| match error {
            IntakeError::Store(error) => error.into(),
            other => Problem::bad_request(other.to_string()),
        })?;
    }
    Ok(StatusCode::NO_CONTENT)
}
