//! `GET /v1/alerts`

use axum::Json;
use serde::Serialize;
use sluza_app::reports::AlertReport;
use utoipa::ToSchema;

use crate::problem::Problem;
use crate::service::{Identified, Shared};

#[derive(Serialize, ToSchema)]
pub(super) struct Alerts {
    alerts: Vec<AlertReport>,
}

/// List the alerts that are firing
#[utoipa::path(
    get, path = "/v1/alerts", tag = "Health", operation_id = "list_alerts",
    responses((status = 200, description = "The most severe first", body = Alerts)),
)]
pub(super) async fn list(service: Shared, caller: Identified) -> Result<Json<Alerts>, Problem> {
    let firing = service.app.firing_alerts(&caller, None).await?;
    Ok(Json(Alerts { alerts: firing.into_iter().map(AlertReport::from).collect() }))
}
