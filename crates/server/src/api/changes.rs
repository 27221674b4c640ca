//! `GET /v1/changes`

use axum::Json;
use serde::{Deserialize, Serialize};
use sluza_store::ApiKey;
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::params::{self, Params};
use crate::access::Caller;
use crate::events::InvoiceEvent;
use crate::problem::Problem;
use crate::service::Service;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Options {
    /// An identifier or a name.
    pub(super) context: Option<String>,
    /// The last `next_cursor`. Without it the feed starts from the beginning.
    pub(super) cursor: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    pub(super) limit: Option<usize>,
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
    key: Caller,
    Params(options): Params<Options>,
) -> Result<Json<ChangePage>, Problem> {
    let (contexts, size) = (service.scope(&key, options.context.as_deref())?, params::page_size(options.limit)?);
    let cursor = options.cursor.unwrap_or_default();
    let place =
        if cursor.is_empty() { 0 } else { place_of(&service, &key, &cursor).await.map_err(Problem::about_cursor)? };
    let found = service.store().feed(contexts, place, size + 1).await?;
    let has_more = found.len() > size;
    let changes: Vec<InvoiceEvent> = found
        .into_iter()
        .take(size)
        .map(|(change, invoice)| InvoiceEvent::new(change, invoice, |context| key.sees(context)))
        .collect();
    let next_cursor = changes.last().map_or(cursor, |event| event.id.clone());
    Ok(Json(ChangePage { changes, next_cursor, has_more }))
}

/// A cursor is an event's id rather than its number, whose gaps would tell how busy other contexts are.
async fn place_of(service: &Service, key: &ApiKey, cursor: &str) -> Result<i64, Problem> {
    let unknown = || Problem::not_found("there is no such event");
    let (id, ordinal) = InvoiceEvent::parse_id(cursor).ok_or_else(unknown)?;
    // Its invoice may have been moved to another context since.
    let invoice = service.store().invoice(id).await?.ok_or_else(unknown)?;
    let changes = service.store().changes_of(invoice.key).await?;
    let change = changes.iter().find(|change| change.ordinal == ordinal && key.sees(&change.context));
    change.map(|change| change.cursor).ok_or_else(unknown)
}
