//! Internal to Sluza. Serves its use cases over HTTP, to programs and to browsers.
//!
//! A handler parses a request, calls `sluza_app`, and shows the result. It has no rules and no store.

mod api;
mod dashboard;
mod metrics;
mod problem;
mod server;
mod service;

pub use api::openapi;
pub use dashboard::dashboard_routes;
pub use server::{Server, ServerSettings};
