//! The dashboard: pages that are rendered here, and kept fresh by a small script.

mod alerts;
mod archive;
mod charts;
mod context;
mod context_status;
mod document;
mod invoice;
mod invoices;
mod layout;
mod login;
mod overview;
mod paced;
mod printout;
mod timeline;
mod visit;

use std::sync::Arc;

use axum::routing::{get, post};
use axum::{Router, middleware};
use http::header::CONTENT_TYPE;

use crate::api;
use crate::service::Service;

pub(crate) fn router(service: Arc<Service>) -> Router {
    let asset = |media_type: &'static str, text: &'static str| get(async move || ([(CONTENT_TYPE, media_type)], text));
    Router::new()
        .route("/", get(overview::page))
        .route("/alerts", get(alerts::page))
        .route("/archive", get(archive::page))
        .route("/archive.csv", get(api::archive::csv))
        .route("/archive.zip", get(api::archive::zip))
        .route("/archive/{id}", get(archive::invoice))
        .route("/archive/{id}/xml", get(api::archive::xml))
        .route("/contexts/{id}", get(context::page))
        .route("/invoices", get(invoices::page))
        .route("/invoices/{id}", get(invoice::page))
        .route("/invoices/{id}/print", get(printout::page))
        .route("/invoices/{id}/qr/{image}", get(api::codes::image))
        .route("/invoices/{id}/retry", post(invoice::retry))
        .route("/invoices/{id}/xml", get(api::invoices::xml))
        .route("/invoices/{id}/upo", get(api::invoices::upo))
        .route("/logout", post(login::log_out))
        .route_layer(middleware::from_fn_with_state(service.clone(), login::guard))
        .route("/login", get(login::page).post(login::log_in))
        .route("/assets/sluza.css", asset("text/css; charset=utf-8", include_str!("assets/sluza.css")))
        .route("/assets/sluza.js", asset("text/javascript; charset=utf-8", include_str!("assets/sluza.js")))
        .route("/assets/sluza.svg", asset("image/svg+xml", include_str!("assets/sluza.svg")))
        .route_layer(middleware::from_fn_with_state(service.clone(), visit::frame))
        .with_state(service)
}
