//! Collective identifiers.

use axum::Json;
use axum::body::Body;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use sluza_app::reports::CollectiveIdReport;
use sluza_app::{CollectiveIdQuery, CollectiveIdRequest, ListPage, RequestedCollectiveId};
use utoipa::{IntoParams, ToSchema};

use super::body;
use super::params::{self, Id, Params};
use crate::problem::Problem;
use crate::service::{Identified, Shared};

#[derive(Serialize, ToSchema)]
pub(super) struct CollectiveIdPage {
    collective_ids: Vec<CollectiveIdReport>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct LookupOptions {
    /// The context that asks KSeF: an identifier or a name.
    context: Option<String>,
}

/// Make one identifier for a transfer that pays several invoices. It is safe to repeat
#[utoipa::path(
    post, path = "/v1/collective-ids", tag = "Collective identifiers", operation_id = "create_collective_id",
    request_body = CollectiveIdRequest,
    responses(
        (status = 200, description = "These invoices have one already", body = CollectiveIdReport),
        (status = 201, description = "The new identifier", body = CollectiveIdReport),
        (status = 202, description = "The outcome is unknown; repeat the call later", body = CollectiveIdReport),
    ),
)]
pub(super) async fn create(
    service: Shared,
    caller: Identified,
    body: Body,
) -> Result<(StatusCode, Json<CollectiveIdReport>), Problem> {
    caller.check_may_write()?;
    let RequestedCollectiveId { report, is_new } =
        service.app.create_collective_id(&caller, &body::json(body).await?).await?;
    let status = match report.identifier {
        None => StatusCode::ACCEPTED,
        Some(_) if is_new => StatusCode::CREATED,
        Some(_) => StatusCode::OK,
    };
    Ok((status, Json(report)))
}

/// List collective identifiers, newest first
#[utoipa::path(
    get, path = "/v1/collective-ids", tag = "Collective identifiers", operation_id = "list_collective_ids",
    params(CollectiveIdQuery),
    responses((status = 200, description = "A page", body = CollectiveIdPage)),
)]
pub(super) async fn list(
    service: Shared,
    caller: Identified,
    Params(query): Params<CollectiveIdQuery>,
) -> Result<Json<CollectiveIdPage>, Problem> {
    let ListPage { items, next_cursor } =
        service.app.collective_ids(&caller, &query, params::page_size(query.limit)?).await?;
    Ok(Json(CollectiveIdPage { collective_ids: items, next_cursor }))
}

/// Look up a collective identifier, also one that a buyer or another program has made
#[utoipa::path(
    get, path = "/v1/collective-ids/{id}", tag = "Collective identifiers", operation_id = "read_collective_id",
    params(("id" = String, Path, description = "The identifier, or Sluza's id of the request"), LookupOptions),
    responses((status = 200, description = "The identifier with its invoices", body = CollectiveIdReport)),
)]
pub(super) async fn read(
    service: Shared,
    caller: Identified,
    Id(name): Id,
    Params(options): Params<LookupOptions>,
) -> Result<Json<CollectiveIdReport>, Problem> {
    Ok(Json(service.app.collective_id(&caller, &name, options.context.as_deref()).await?))
}
