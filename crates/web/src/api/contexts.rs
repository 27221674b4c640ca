//! A key's contexts, and their limits.

use axum::Json;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluza_app::reports::LimitReport;
use sluza_app::{Channel, Wording};
use sluza_domain::ContextId;
use utoipa::{IntoParams, ToSchema};

use super::params::Params;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

const CONTEXTS_ON_A_PAGE: usize = 20;

#[derive(Serialize, ToSchema)]
pub(super) struct Contexts {
    contexts: Vec<Context>,
}

#[derive(Serialize, ToSchema)]
struct Context {
    id: String,
    name: Option<String>,
    /// `store`, or `file` for one in the settings file.
    source: &'static str,
    /// What its filing is waiting for, in words.
    waiting_for: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    waiting_until: Option<Timestamp>,
}

/// List this key's contexts
#[utoipa::path(
    get, path = "/v1/contexts", tag = "Contexts", operation_id = "list_contexts",
    responses((status = 200, description = "All of them", body = Contexts)),
)]
pub(super) async fn list(service: Shared, caller: Identified) -> Result<Json<Contexts>, Problem> {
    let app = &service.app;
    app.refresh_contexts().await.map_err(sluza_app::AppError::from)?;
    let directory = app.directory(&caller);
    let waits = app.waits(&caller).await?;
    let describe = |id: &ContextId| Context {
        id: id.to_string(),
        name: directory.name(id).map(str::to_owned),
        source: if directory.is_stored(id) { "store" } else { "file" },
        waiting_for: waits.get(id).map(|wait| wait.words(Channel::Api.english())),
        waiting_until: waits.get(id).and_then(|wait| app.now().checked_add(app.time_until(wait.until)).ok()),
    };
    Ok(Json(Contexts { contexts: directory.ids().map(describe).collect() }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct LimitOptions {
    /// An identifier or a name.
    context: Option<String>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct LimitPage {
    limits: Vec<LimitReport>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

/// Read limits, use and pauses
///
/// A page covers 20 contexts. Only an operator's key sees the groups that all contexts share.
#[utoipa::path(
    get, path = "/v1/limits", tag = "Contexts", operation_id = "list_limits", params(LimitOptions),
    responses((status = 200, description = "A row for each context and group", body = LimitPage)),
)]
pub(super) async fn limits(
    service: Shared,
    caller: Identified,
    Params(options): Params<LimitOptions>,
) -> Result<Json<LimitPage>, Problem> {
    let mut contexts = service.app.contexts(&caller, options.context.as_deref())?;
    contexts.retain(|id| Some(id.as_str()) > options.cursor.as_deref());
    let mut limits = Vec::new();
    for context in contexts.iter().take(CONTEXTS_ON_A_PAGE) {
        limits.extend(service.app.quotas(&caller, context, 1).await?.groups);
    }
    let next_cursor = (contexts.len() > CONTEXTS_ON_A_PAGE).then(|| contexts[CONTEXTS_ON_A_PAGE - 1].to_string());
    Ok(Json(LimitPage { limits, next_cursor }))
}
