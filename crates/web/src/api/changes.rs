//! `GET /v1/changes`

use axum::Json;
use serde::{Deserialize, Serialize};
use sluza_app::reports::InvoiceEvent;
use sluza_app::{FeedPage, FeedQuery};
use utoipa::{IntoParams, ToSchema};

use super::params;
use super::params::Params;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Options {
    /// An identifier or a name.
    context: Option<String>,
    /// The last `next_cursor`. Without it the feed starts from the beginning.
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

impl Options {
    pub(super) fn query(self) -> Result<FeedQuery, Problem> {
        Ok(FeedQuery {
            context: self.context,
            cursor: self.cursor.unwrap_or_default(),
            size: params::page_size(self.limit)?,
        })
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct ChangePage {
    changes: Vec<InvoiceEvent>,
    /// Where to go on, now or later. It is empty until there has been a change.
    next_cursor: String,
    has_more: bool,
}

/// Follow the changes, oldest first
///
/// None is ever skipped, and none expires.
#[utoipa::path(
    get, path = "/v1/changes", tag = "Invoices", operation_id = "list_changes", params(Options),
    responses((status = 200, description = "A page", body = ChangePage)),
)]
pub(super) async fn list(
    service: Shared,
    caller: Identified,
    Params(options): Params<Options>,
) -> Result<Json<ChangePage>, Problem> {
    let FeedPage { items, next_cursor, has_more } = service.app.changes(&caller, options.query()?).await?;
    Ok(Json(ChangePage { changes: items, next_cursor, has_more }))
}
