//! Reading the audit log.

use axum::Json;
use serde::{Deserialize, Serialize};
use sluza_app::AuditQuery;
use sluza_app::reports::AuditReport;
use sluza_app::reports::choices::AuditAction;
use utoipa::{IntoParams, ToSchema};

use super::params::{self, Params};
use crate::problem::Problem;
use crate::service::{Identified, Shared};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct AuditOptions {
    /// An identifier or a name.
    context: Option<String>,
    /// An invoice's id.
    invoice: Option<String>,
    /// A key's name or a system user.
    actor: Option<String>,
    #[param(inline, value_type = Option<AuditAction>)]
    action: Option<String>,
    /// A day in Warsaw, or a time with its offset.
    since: Option<String>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct AuditPage {
    entries: Vec<AuditReport>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

/// Read who did what, the newest first
///
/// It needs an admin key.
#[utoipa::path(
    get, path = "/v1/audit", tag = "Keys", operation_id = "list_audit_entries", params(AuditOptions),
    responses((status = 200, description = "A page", body = AuditPage)),
)]
pub(super) async fn list(
    service: Shared,
    caller: Identified,
    Params(options): Params<AuditOptions>,
) -> Result<Json<AuditPage>, Problem> {
    let AuditOptions { context, invoice, actor, action, since, cursor, limit } = options;
    let action = params::one_of("action", action.as_deref())?;
    let since = params::instant("since", since.as_deref())?;
    let query = AuditQuery { context, invoice, actor, action, since, cursor, size: params::page_size(limit)? };
    let page = service.app.audit(&caller, &query).await?;
    Ok(Json(AuditPage { entries: page.items, next_cursor: page.next_cursor }))
}
