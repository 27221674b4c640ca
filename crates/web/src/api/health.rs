//! The routes that load balancers and supervisors ask.

use crate::problem::Problem;
use crate::service::Shared;

/// Whether the process answers
#[utoipa::path(
    get, path = "/healthz", tag = "Health", security(()),
    responses((status = 200, description = "It does", body = String)),
)]
pub(super) async fn alive() -> &'static str {
    "ok\n"
}

/// Whether this node can take invoices
///
/// That depends on the database and its disk alone. While KSeF is down, invoices are queued.
#[utoipa::path(
    get, path = "/readyz", tag = "Health", security(()),
    responses((status = 200, description = "It can", body = String)),
)]
pub(super) async fn ready(service: Shared) -> Result<&'static str, Problem> {
    if service.app.is_stopping() {
        return Err(Problem::unavailable("stopping", "this node is stopping"));
    }
    service.app.check_is_ready().await?;
    Ok("ok\n")
}
