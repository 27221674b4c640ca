//! Internal to Sluza. Makes the calls to KSeF that filing and sync need.
//!
//! The engine reads stored state, asks `sluza_domain` what to do, does it, and stores the result. It
//! spawns no task: [`Engine::run`] is one future, so dropping it has exactly the effect of a crash.

mod checks;
mod client;
mod engine;
mod filing;
mod lease;
mod memory;
mod meter;
mod node;
mod offline;
mod outages;
mod process;
mod proxy_quotas;
mod settings;
mod sync;
mod waits;
mod worker;

pub use checks::{Login, LoginCheck};
pub use client::{CallQuotas, GroupUsage, Limits, WindowUsage, quota_report};
pub use engine::{Engine, FoundUpo, NewInvoice, UpoError};
pub use filing::form_code;
pub use offline::OfflineIssuer;
pub use proxy_quotas::{ProxyQuotas, UNKNOWN_CONTEXT};
pub use settings::{Context, ContextOptions, Credential, Execution, Pacing, Settings};
