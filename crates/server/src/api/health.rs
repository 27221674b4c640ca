//! The routes that load balancers and supervisors ask.

use std::time::Duration;

use tokio::time::timeout;

use super::Shared;
use crate::problem::Problem;

const TIMEOUT: Duration = Duration::from_secs(2);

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
/// That depends on the database alone. While KSeF is down, invoices are queued.
#[utoipa::path(
    get, path = "/readyz", tag = "Health", security(()),
    responses((status = 200, description = "It can", body = String)),
)]
pub(super) async fn ready(service: Shared) -> Result<&'static str, Problem> {
    if service.stopping.is_cancelled() {
        return Err(Problem::unavailable("stopping", "this node is stopping"));
    }
    timeout(TIMEOUT, service.store().ping()).await.unwrap_or(Err(sluza_store::StoreError::Unanswered))?;
    Ok("ok\n")
}
