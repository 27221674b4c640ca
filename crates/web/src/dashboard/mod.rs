//! The dashboard: pages that are rendered here, and kept fresh by a small script.

mod alerts;
mod archive;
mod charts;
mod client_form;
mod client_leaving;
mod collective_ids;
mod context;
mod context_status;
mod document;
mod failure;
mod form;
mod invoice;
mod invoices;
mod layout;
mod lists;
mod login;
mod overview;
mod paced;
mod reference;
mod refusals;
mod stripe;
mod timeline;
mod upo;
mod verification;
mod visit;

use std::sync::Arc;

use axum::routing::{MethodRouter, get, post};
use axum::{Router, middleware};
use http::Method;
use http::header::CONTENT_TYPE;

pub(crate) use self::login::is_from_browser;
use crate::api;
use crate::service::Service;

/// The routes that need a login.
fn guarded() -> Vec<(Method, &'static str, MethodRouter<Arc<Service>>)> {
    vec![
        (Method::GET, "/", get(overview::page)),
        (Method::GET, "/alerts", get(alerts::page)),
        (Method::GET, "/archive", get(archive::page)),
        (Method::GET, "/archive.csv", get(api::archive::csv)),
        (Method::GET, "/archive.zip", get(api::archive::zip)),
        (Method::GET, "/archive/{id}", get(archive::invoice)),
        (Method::GET, "/archive/{id}/xml", get(api::archive::xml)),
        (Method::GET, "/archive/{id}/pdf", get(api::pdf::archived)),
        (Method::GET, "/collective-ids", get(collective_ids::list)),
        (Method::POST, "/collective-ids", post(collective_ids::create)),
        (Method::GET, "/collective-ids/{id}", get(collective_ids::page)),
        (Method::POST, "/collective-ids/{id}/again", post(collective_ids::send_again)),
        (Method::GET, "/contexts/{id}", get(context::page)),
        (Method::GET, "/contexts/new", get(client_form::new)),
        (Method::POST, "/contexts/new", post(client_form::add)),
        (Method::GET, "/contexts/removed", get(client_leaving::removed)),
        (Method::GET, "/contexts/{id}/edit", get(client_form::edit)),
        (Method::POST, "/contexts/{id}/edit", post(client_form::update)),
        (Method::GET, "/contexts/{id}/leave", get(client_leaving::page)),
        (Method::GET, "/contexts/{id}/export.zip", get(api::tenants::export)),
        (Method::POST, "/contexts/{id}/remove", post(client_leaving::remove)),
        (Method::POST, "/contexts/{id}/erase", post(client_leaving::erase)),
        (Method::GET, "/invoices", get(invoices::page)),
        (Method::POST, "/invoices/retry", post(invoices::retry_all)),
        (Method::POST, "/invoices/dismiss", post(invoices::dismiss_all)),
        (Method::GET, "/invoices/{id}", get(invoice::page)),
        (Method::POST, "/invoices/{id}/correct-void", post(stripe::correct_void)),
        (Method::POST, "/invoices/{id}/dismiss", post(invoice::dismiss)),
        (Method::GET, "/invoices/{id}/print", get(document::print)),
        (Method::GET, "/invoices/{id}/document", get(document::page)),
        (Method::GET, "/invoices/{id}/pdf", get(api::pdf::filed)),
        (Method::GET, "/invoices/{id}/upo.pdf", get(upo::pdf)),
        (Method::POST, "/invoices/{id}/link", post(document::create_link)),
        (Method::POST, "/invoices/{id}/unlink", post(document::revoke_links)),
        (Method::GET, "/invoices/{id}/qr/{image}", get(api::codes::image)),
        (Method::POST, "/invoices/{id}/retry", post(invoice::retry)),
        (Method::GET, "/invoices/{id}/xml", get(api::invoices::xml)),
        (Method::GET, "/invoices/{id}/upo", get(upo::xml)),
        (Method::GET, "/refusals", get(refusals::page)),
        (Method::POST, "/refusals/dismiss", post(refusals::dismiss_all)),
        (Method::POST, "/refusals/{id}/dismiss", post(refusals::dismiss)),
        (Method::GET, "/verify", get(verification::page)),
        (Method::GET, "/verify.pdf", get(api::verification::pdf)),
        (Method::POST, "/logout", post(login::log_out)),
    ]
}

/// The method and path of each route that needs a login, so that a test can try them all.
pub fn dashboard_routes() -> Vec<(Method, &'static str)> {
    guarded().into_iter().map(|(method, path, _)| (method, path)).collect()
}

pub(crate) fn router(service: Arc<Service>) -> Router {
    let asset = |media_type: &'static str, text: &'static str| get(async move || ([(CONTENT_TYPE, media_type)], text));
    guarded()
        .into_iter()
        .fold(Router::new(), |router, (_, path, handler)| router.route(path, handler))
        .method_not_allowed_fallback(failure::no_such_page)
        .route_layer(middleware::from_fn_with_state(service.clone(), login::guard))
        .route("/login", get(login::page).post(login::log_in))
        .route("/docs", get(reference::page))
        .route("/assets/sluza.css", asset("text/css; charset=utf-8", include_str!("assets/sluza.css")))
        .route("/assets/sluza.js", asset("text/javascript; charset=utf-8", include_str!("assets/sluza.js")))
        .route("/assets/sluza.svg", asset("image/svg+xml", include_str!("assets/sluza.svg")))
        .route_layer(middleware::from_fn_with_state(service.clone(), visit::frame))
        .with_state(service)
}

/// What a person gets for a path that has no page.
pub(crate) fn not_found(service: Arc<Service>) -> Router {
    Router::new()
        .fallback(failure::no_such_page)
        .layer(middleware::from_fn_with_state(service.clone(), visit::frame))
        .with_state(service)
}
