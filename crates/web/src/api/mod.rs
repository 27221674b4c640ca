//! The HTTP API. Routes and the OpenAPI document come from the same declarations.

use crate::metrics;
use crate::problem::Problem;
use crate::service::Service;

mod alerts;
pub(crate) mod archive;
mod audit;
mod body;
mod changes;
pub(crate) mod codes;
mod contexts;
mod convert;
mod guard;
mod health;
pub(crate) mod invoices;
mod keys;
pub(crate) mod params;
pub(crate) mod pdf;
mod purchases;
mod stripe;
mod submit;
pub(crate) mod tenants;
mod webhooks;

use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router, middleware};
use http::StatusCode;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

#[derive(OpenApi)]
#[openapi(
    info(title = "Sluza", description = "Files invoices with KSeF exactly once. Every call about an invoice is safe \
     to repeat."),
    security(("key" = [])),
    components(schemas(Problem)),
)]
struct Document;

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
        .routes(routes!(invoices::cancel))
        .routes(routes!(changes::list))
        .routes(routes!(archive::list))
        .routes(routes!(archive::csv))
        .routes(routes!(archive::zip))
        .routes(routes!(archive::read))
        .routes(routes!(archive::xml))
        .routes(routes!(archive::cursors))
        .routes(routes!(purchases::list))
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

pub fn openapi() -> serde_json::Value {
    let mut document = guarded().merge(open()).into_openapi();
    let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("key", scheme);
    let problem = ResponseBuilder::new()
        .description(
            "A problem. 401: no valid key. 403: the key lacks the right. 429 and 503: repeat after Retry-After.",
        )
        .content("application/problem+json", Content::new(Some(Ref::from_schema_name("Problem"))))
        .build();
    for operation in document
        .paths
        .paths
        .values_mut()
        .flat_map(|path| [&mut path.get, &mut path.post, &mut path.put, &mut path.delete].into_iter().flatten())
    {
        operation.responses.responses.insert("default".into(), problem.clone().into());
    }
    let mut document = serde_json::to_value(document).expect("the document is plain data");
    for (name, schema) in sluza_invoice::schema_definitions("#/components/schemas/") {
        document["components"]["schemas"][name] = schema;
    }
    document
}

pub(crate) fn router(service: Arc<Service>) -> Router {
    let wrong_method =
        async || Problem::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", "this route does not take this method");
    Router::from(guarded())
        .route("/v1/openapi.json", get(async || Json(openapi())))
        .route("/v1/invoice.schema.json", get(async || Json(sluza_invoice::json_schema())))
        .method_not_allowed_fallback(wrong_method)
        .fallback(async || Problem::not_found("there is no such route; /v1/openapi.json lists them"))
        .layer(middleware::from_fn_with_state(service.clone(), guard::guard))
        .merge(Router::from(open()).method_not_allowed_fallback(wrong_method))
        .with_state(service)
}
