//! Making, listing and revoking keys. Each route needs an admin key.

use axum::Json;
use axum::body::Body;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use sluza_app::NewKey;
use sluza_app::reports::KeyReport;
use sluza_domain::KeyRights;
use utoipa::ToSchema;

use super::body;
use super::params::{self, Id};
use crate::problem::Problem;
use crate::service::{Identified, Shared};

/// Only the command line makes an admin key.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct KeyRequest {
    /// What the audit log and timelines call it. No key that is in force may have it already.
    name: String,
    /// Identifiers or names. Without this field it is an operator's key, which sees all contexts.
    contexts: Option<Vec<String>>,
    #[serde(default)]
    read_only: bool,
    #[serde(default)]
    manage_webhooks: bool,
    /// A time with its offset, or a day, at whose start in Warsaw the key ends.
    expires_at: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Keys {
    keys: Vec<KeyReport>,
}

/// Make a key
#[utoipa::path(
    post, path = "/v1/keys", tag = "Keys", operation_id = "create_key", request_body = KeyRequest,
    responses((status = 201, description = "The key, which is not shown again", body = KeyReport)),
)]
pub(super) async fn create(
    service: Shared,
    caller: Identified,
    body: Body,
) -> Result<(StatusCode, Json<KeyReport>), Problem> {
    caller.check_may_manage()?;
    let KeyRequest { name, contexts, read_only, manage_webhooks, expires_at } = body::json(body).await?;
    let expires_at = params::instant("expires_at", expires_at.as_deref())?;
    let rights = KeyRights { is_read_only: read_only, is_admin: false, manages_webhooks: manage_webhooks, expires_at };
    Ok((StatusCode::CREATED, Json(service.app.create_key(&caller, NewKey { name, contexts, rights }).await?)))
}

/// List keys, revoked ones too
#[utoipa::path(
    get, path = "/v1/keys", tag = "Keys", operation_id = "list_keys",
    responses((status = 200, description = "All of them, the oldest first", body = Keys)),
)]
pub(super) async fn list(service: Shared, caller: Identified) -> Result<Json<Keys>, Problem> {
    Ok(Json(Keys { keys: service.app.keys(&caller).await? }))
}

/// Revoke a key, and delete the webhooks that it owns
#[utoipa::path(
    delete, path = "/v1/keys/{name}", tag = "Keys", operation_id = "revoke_key", params(("name" = String, Path)),
    responses((status = 204, description = "It stops working on every node within a second")),
)]
pub(super) async fn revoke(service: Shared, caller: Identified, Id(name): Id) -> Result<StatusCode, Problem> {
    service.app.revoke_key(&caller, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}
