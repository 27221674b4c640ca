//! The files that the inbox refused.

use axum::Json;
use serde::{Deserialize, Serialize};
use sluza_app::reports::RefusalReport;
use sluza_app::{Channel, ListPage, RefusalQuery};
use sluza_domain::RefusalFilter;
use utoipa::{IntoParams, ToSchema};

use super::params::{self, Id, Params};
use crate::problem::Problem;
use crate::service::{Identified, Shared};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct RefusalOptions {
    /// An identifier or a name.
    context: Option<String>,
    /// Only those that are neither replaced nor dismissed.
    unresolved: Option<bool>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct RefusalPage {
    refusals: Vec<RefusalReport>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

/// List the files that the inbox refused, newest first
#[utoipa::path(
    get, path = "/v1/refusals", tag = "Invoices", operation_id = "list_refusals", params(RefusalOptions),
    responses((status = 200, description = "A page", body = RefusalPage)),
)]
pub(super) async fn list(
    service: Shared,
    caller: Identified,
    Params(RefusalOptions { context, unresolved, cursor, limit }): Params<RefusalOptions>,
) -> Result<Json<RefusalPage>, Problem> {
    let filter = RefusalFilter { only_unresolved: unresolved.unwrap_or(false), ..RefusalFilter::default() };
    let query = RefusalQuery { context, filter, cursor, size: params::page_size(limit)? };
    let ListPage { items, next_cursor } = service.app.list_refusals(&caller, &query).await?;
    let refusals = items.into_iter().map(|refusal| RefusalReport::new(refusal, Channel::Api)).collect();
    Ok(Json(RefusalPage { refusals, next_cursor }))
}

/// Note that a refused file needs nothing more
#[utoipa::path(
    post, path = "/v1/refusals/{id}/dismiss", tag = "Invoices", operation_id = "dismiss_refusal",
    params(("id" = String, Path)),
    responses((status = 200, description = "The refusal", body = RefusalReport)),
)]
pub(super) async fn dismiss(service: Shared, caller: Identified, Id(id): Id) -> Result<Json<RefusalReport>, Problem> {
    Ok(Json(RefusalReport::new(service.app.dismiss_refusal(&caller, &id).await?, Channel::Api)))
}
