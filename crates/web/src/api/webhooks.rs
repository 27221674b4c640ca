//! Webhooks. An admin key manages all of them, and a key with `manage_webhooks` those that it has made.

use axum::Json;
use axum::body::Body;
use http::StatusCode;
use serde::Serialize;
use sluza_app::reports::WebhookReport;
use sluza_app::{NewWebhook, Replay};
use utoipa::ToSchema;

use super::body;
use super::params::Id;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

#[derive(Serialize, ToSchema)]
pub(super) struct Webhooks {
    webhooks: Vec<WebhookReport>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct WebhookTest {
    delivered: bool,
    error: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Replayed {
    queued: usize,
}

/// Make a webhook
#[utoipa::path(
    post, path = "/v1/webhooks", tag = "Webhooks", operation_id = "create_webhook", request_body = NewWebhook,
    responses((status = 201, description = "With its secret, which is not shown again", body = WebhookReport)),
)]
pub(super) async fn create(
    service: Shared,
    caller: Identified,
    body: Body,
) -> Result<(StatusCode, Json<WebhookReport>), Problem> {
    caller.webhook_owner(true)?;
    Ok((StatusCode::CREATED, Json(service.app.create_webhook(&caller, body::json(body).await?).await?)))
}

/// List webhooks
#[utoipa::path(
    get, path = "/v1/webhooks", tag = "Webhooks", operation_id = "list_webhooks",
    responses((status = 200, description = "All that the key manages", body = Webhooks)),
)]
pub(super) async fn list(service: Shared, caller: Identified) -> Result<Json<Webhooks>, Problem> {
    Ok(Json(Webhooks { webhooks: service.app.webhooks(&caller).await? }))
}

/// Read a webhook, with its failures
#[utoipa::path(
    get, path = "/v1/webhooks/{id}", tag = "Webhooks", operation_id = "read_webhook", params(("id" = String, Path)),
    responses((status = 200, description = "The webhook", body = WebhookReport)),
)]
pub(super) async fn read(service: Shared, caller: Identified, Id(id): Id) -> Result<Json<WebhookReport>, Problem> {
    Ok(Json(service.app.webhook(&caller, &id).await?))
}

/// Delete a webhook
#[utoipa::path(
    delete, path = "/v1/webhooks/{id}", tag = "Webhooks", operation_id = "delete_webhook",
    params(("id" = String, Path)), responses((status = 204, description = "It is deleted")),
)]
pub(super) async fn delete(service: Shared, caller: Identified, Id(id): Id) -> Result<StatusCode, Problem> {
    service.app.delete_webhook(&caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Send the event `webhook.test`, and wait for the answer
#[utoipa::path(
    post, path = "/v1/webhooks/{id}/test", tag = "Webhooks", operation_id = "test_webhook",
    params(("id" = String, Path)), responses((status = 200, description = "How it went", body = WebhookTest)),
)]
pub(super) async fn test(service: Shared, caller: Identified, Id(id): Id) -> Result<Json<WebhookTest>, Problem> {
    let _slot = service.webhook_test_slots.acquire(caller.name()).await;
    let error = service.app.test_webhook(&caller, &id).await?;
    Ok(Json(WebhookTest { delivered: error.is_none(), error }))
}

/// Send past events again
#[utoipa::path(
    post, path = "/v1/webhooks/{id}/replay", tag = "Webhooks", operation_id = "replay_webhook",
    params(("id" = String, Path)), request_body = Replay,
    responses((status = 202, description = "They are queued", body = Replayed)),
)]
pub(super) async fn replay(
    service: Shared,
    caller: Identified,
    Id(id): Id,
    body: Body,
) -> Result<(StatusCode, Json<Replayed>), Problem> {
    caller.webhook_owner(true)?;
    let replay = body::json(body).await?;
    let _slot = service.export_slots.acquire(caller.name()).await;
    Ok((StatusCode::ACCEPTED, Json(Replayed { queued: service.app.replay_webhook(&caller, &id, replay).await? })))
}
