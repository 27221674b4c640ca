//! `GET /v1/purchases`

use axum::Json;
use serde::Serialize;
use sluza_app::FeedPage;
use sluza_app::reports::ArchiveReport;
use utoipa::ToSchema;

use super::changes::Options;
use super::params::Params;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

#[derive(Serialize, ToSchema)]
pub(super) struct PurchasePage {
    purchases: Vec<ArchiveReport>,
    /// Where to go on, now or later. It is empty until there has been a purchase.
    next_cursor: String,
    has_more: bool,
}

/// Follow purchase invoices, in the order in which they were copied
///
/// None is ever skipped or repeated.
#[utoipa::path(
    get, path = "/v1/purchases", tag = "Archive", operation_id = "list_purchases", params(Options),
    responses((status = 200, description = "A page", body = PurchasePage)),
)]
pub(super) async fn list(
    service: Shared,
    caller: Identified,
    Params(options): Params<Options>,
) -> Result<Json<PurchasePage>, Problem> {
    let FeedPage { items, next_cursor, has_more } = service.app.purchases(&caller, options.query()?).await?;
    Ok(Json(PurchasePage { purchases: items.into_iter().map(Into::into).collect(), next_cursor, has_more }))
}
