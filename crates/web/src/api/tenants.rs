//! Adding, changing, removing, exporting and erasing contexts.

use axum::Json;
use axum::body::Body;
use axum::response::Response;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use sluza_app::reports::ContextReport;
use sluza_app::{AppError, Channel, ContextChange, Intent, Removal, Wording};
use sluza_domain::TenantMessage;
use utoipa::{IntoParams, ToSchema};

use super::archive::download;
use super::body;
use super::params::{self, Id, Params};
use crate::problem::Problem;
use crate::service::{Identified, Shared};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct SaveOptions {
    /// Try the login afterwards, and report as `sluza doctor` does. The context is saved whatever that shows.
    #[param(value_type = Option<bool>)]
    check: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Removed {
    id: String,
    status: &'static str,
    /// Invoices that had not left for KSeF.
    cancelled: usize,
    /// Invoices that KSeF or a buyer may have, and that are still being filed.
    unfinished: usize,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Confirmation {
    /// The context's id.
    confirm: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Erased {
    id: String,
    status: &'static str,
    /// What is gone, and what backups still hold.
    note: String,
}

/// Add or change a context
///
/// It needs an admin key. Any node files for the context as soon as this is answered.
#[utoipa::path(
    put, path = "/v1/contexts/{id}", tag = "Contexts", operation_id = "save_context",
    params(("id" = String, Path), SaveOptions), request_body = ContextChange,
    responses(
        (status = 201, description = "It is added", body = ContextReport),
        (status = 200, description = "It is changed", body = ContextReport),
    ),
)]
pub(super) async fn save(
    service: Shared,
    caller: Identified,
    Id(id): Id,
    Params(options): Params<SaveOptions>,
    body: Body,
) -> Result<(StatusCode, Json<ContextReport>), Problem> {
    caller.check_may_manage()?;
    let (app, should_check) = (&service.app, params::switch("check", options.check.as_deref())?);
    let saved = app.save_context(&caller, &id, Intent::AddOrUpdate, body::json(body).await?).await?;
    let report = match should_check {
        true => app.check_context(&caller, &saved.id, Channel::Api.english()).await?,
        false => app.describe_context(&caller, &saved.id, Channel::Api.english()).await?,
    };
    Ok((if saved.is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(report)))
}

/// Read a context
///
/// Only an admin key sees which credentials it has. No key sees the credentials themselves.
#[utoipa::path(
    get, path = "/v1/contexts/{id}", tag = "Contexts", operation_id = "read_context", params(("id" = String, Path)),
    responses((status = 200, description = "The context", body = ContextReport)),
)]
pub(super) async fn read(service: Shared, caller: Identified, Id(id): Id) -> Result<Json<ContextReport>, Problem> {
    Ok(Json(service.app.describe_context(&caller, &id, Channel::Api.english()).await?))
}

/// Remove a context, and keep its data
///
/// Its keys and webhooks end, and invoices that have not left are cancelled. It needs an admin key.
#[utoipa::path(
    delete, path = "/v1/contexts/{id}", tag = "Contexts", operation_id = "remove_context",
    params(("id" = String, Path)), responses((status = 200, description = "It is removed", body = Removed)),
)]
pub(super) async fn remove(service: Shared, caller: Identified, Id(id): Id) -> Result<Json<Removed>, Problem> {
    let Removal { id, cancelled, unfinished } = service.app.remove_context(&caller, &id).await?;
    Ok(Json(Removed { id: id.to_string(), status: "removed", cancelled, unfinished }))
}

/// Export all of a context's XML, UPOs, PDFs and history
///
/// It needs an admin key, and works after removal too.
#[utoipa::path(
    get, path = "/v1/contexts/{id}/export.zip", tag = "Contexts", operation_id = "export_context",
    params(("id" = String, Path)),
    responses((status = 200, description = "The ZIP", body = super::files::File, content_type = "application/zip")),
)]
pub(crate) async fn export(service: Shared, caller: Identified, Id(id): Id) -> Result<Response, Problem> {
    caller.check_is_admin()?;
    let _slot = service.export_slots.acquire(caller.name()).await;
    let file = tempfile::tempfile().map_err(AppError::File)?;
    let export = service.app.export_context(&caller, &id, &file).await?;
    download(file, "application/zip", &export.name)
}

/// Erase a removed context's data
///
/// It needs an admin key, and is refused while any of the context's invoices has no result.
#[utoipa::path(
    post, path = "/v1/contexts/{id}/erase", tag = "Contexts", operation_id = "erase_context",
    params(("id" = String, Path)), request_body = Confirmation,
    responses((status = 200, description = "It is erased", body = Erased)),
)]
pub(super) async fn erase(
    service: Shared,
    caller: Identified,
    Id(id): Id,
    body: Body,
) -> Result<Json<Erased>, Problem> {
    caller.check_may_manage()?;
    let Confirmation { confirm } = body::json(body).await?;
    let id = service.app.erase_context(&caller, &id, &confirm).await?;
    Ok(Json(Erased { id: id.to_string(), status: "erased", note: TenantMessage::Erased.words(Channel::Api.english()) }))
}
