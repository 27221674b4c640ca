//! Internal to Sluza. The eConnect policy as a tower layer, and a reverse proxy around it.
//!
//! A request passes `forwarding`, then `layer` (which asks `policy`, `tokens` and `counters`), then
//! `proxy`. Nothing here knows of KSeF.

mod access_log;
mod authority;
mod claims;
mod cors;
mod counters;
mod denial;
mod forwarding;
pub mod import;
mod in_flight;
mod keys;
mod layer;
mod limits;
mod metrics;
mod policy;
mod proxy;
mod route;
mod server;
mod settings;
mod tls;
mod tokens;
pub mod trial;

pub use server::{Gateway, Listening};
pub use settings::Settings;
pub use sluza_http::tls::acceptor;
