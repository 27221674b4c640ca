//! The HTTP API. Routes and the OpenAPI document come from the same declarations.

mod alerts;
pub(crate) mod archive;
mod audit;
mod body;
mod changes;
pub(crate) mod codes;
mod collective_ids;
mod contexts;
mod convert;
mod document;
mod files;
mod guard;
mod health;
pub(crate) mod invoices;
mod keys;
pub(crate) mod params;
pub(crate) mod pdf;
mod purchases;
mod refusals;
mod stripe;
mod submit;
pub(crate) mod tenants;
pub(crate) mod verification;
mod webhooks;

use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router, middleware};
use http::StatusCode;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::document::Document;
pub use self::document::openapi;
use crate::metrics;
use crate::problem::Problem;
use crate::service::Service;

fn guarded() -> OpenApiRouter<Arc<Service>> {
    OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(submit::submit, invoices::list))
        .routes(routes!(invoices::read))
        .routes(routes!(invoices::xml))
        .routes(routes!(convert::filed))
        .routes(routes!(convert::archived))
        .routes(routes!(convert::preview))
        .routes(routes!(invoices::upo))
        .routes(routes!(pdf::filed))
        .routes(routes!(pdf::upo))
        .routes(routes!(pdf::archived))
        .routes(routes!(pdf::create_link, pdf::revoke_links))
        .routes(routes!(codes::image))
        .routes(routes!(invoices::retry))
        .routes(routes!(invoices::retry_many))
        .routes(routes!(invoices::cancel))
        .routes(routes!(invoices::dismiss))
        .routes(routes!(invoices::correct_void))
        .routes(routes!(refusals::list))
        .routes(routes!(refusals::dismiss))
        .routes(routes!(changes::list))
        .routes(routes!(archive::list))
        .routes(routes!(archive::csv))
        .routes(routes!(archive::zip))
        .routes(routes!(archive::read))
        .routes(routes!(archive::xml))
        .routes(routes!(archive::cursors))
        .routes(routes!(purchases::list))
        .routes(routes!(verification::read))
        .routes(routes!(verification::pdf))
        .routes(routes!(collective_ids::create, collective_ids::list))
        .routes(routes!(collective_ids::read))
        .routes(routes!(contexts::list))
        .routes(routes!(contexts::limits))
        .routes(routes!(tenants::save, tenants::read, tenants::remove))
        .routes(routes!(tenants::export))
        .routes(routes!(tenants::erase))
        .routes(routes!(keys::create, keys::list))
        .routes(routes!(keys::revoke))
        .routes(routes!(webhooks::create, webhooks::list))
        .routes(routes!(webhooks::read, webhooks::delete))
        .routes(routes!(webhooks::test))
        .routes(routes!(webhooks::replay))
        .routes(routes!(audit::list))
        .routes(routes!(alerts::list))
        .routes(routes!(metrics::read))
}

fn open() -> OpenApiRouter<Arc<Service>> {
    OpenApiRouter::new()
        .routes(routes!(health::alive))
        .routes(routes!(health::ready))
        .routes(routes!(stripe::take))
        .routes(routes!(pdf::shared))
}

pub(crate) fn router(service: Arc<Service>) -> Router {
    let wrong_method =
        async || Problem::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", "this route does not take this method");
    Router::from(guarded())
        .route("/v1/openapi.json", get(async || Json(openapi())))
        .route("/v1/invoice.schema.json", get(async || Json(sluza_invoice::json_schema())))
        .method_not_allowed_fallback(wrong_method)
        .route_layer(middleware::from_fn_with_state(service.clone(), guard::guard))
        .merge(Router::from(open()).method_not_allowed_fallback(wrong_method))
        .layer(middleware::from_fn(files::as_bytes_if_asked))
        .with_state(service)
}

/// What a program gets for a path that has no route.
pub(crate) fn not_found(service: Arc<Service>) -> Router {
    Router::new()
        .fallback(async || Problem::not_found("there is no such route; /docs and /v1/openapi.json list them"))
        .layer(middleware::from_fn_with_state(service, guard::guard))
}
