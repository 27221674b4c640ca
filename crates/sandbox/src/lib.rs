//! Internal to Sluza. A local KSeF with fault injection and a ledger.
//!
//! It shares no code with the client or the limiter, so that they cannot be wrong together. It has
//! no background task: whatever has come due is done when the next request arrives.

mod auth;
mod batch;
mod certificates;
mod collective_ids;
mod config;
mod control;
mod credentials;
mod crypto;
mod document;
mod exports;
mod faults;
mod gate;
mod holdings;
mod ledger;
mod limits;
mod online;
mod processing;
mod queries;
mod quotas;
mod replies;
mod routes;
mod sandbox;
mod server;
mod session;
mod statuses;
mod storage;
mod upo;
mod world;
mod xades;

pub use collective_ids::{CollectiveId, Member};
pub use config::{Config, Contract};
pub use faults::{Effect, Fault};
pub use holdings::Holding;
pub use ledger::{CallRecord, Entry, Injected, Ledger, Throttle};
pub use quotas::Rate;
pub use routes::Operation;
pub use sandbox::{Delivery, Sandbox};
