//! Internal to Sluza. Paces calls, logs in, files invoices and reconciles unknown outcomes.
//!
//! What to do next is a pure function of stored state and `now`; runners do the I/O. The engine
//! spawns no task: [`Engine::run`] is one future, so dropping it is exactly a crash.

mod alerts;
mod backoff;
mod client;
mod engine;
mod filing;
mod meter;
mod offline;
mod outages;
mod process;
mod proxy_quotas;
mod recovery_counts;
mod settings;
mod sync;
mod waits;
mod worker;

pub use alerts::{AlertEvaluator, Forecast, Thresholds};
pub use client::{GroupUsage, Limits, Quota, WindowUsage, quota_report};
pub use engine::{Engine, FoundUpo, LoginCheck, NewInvoice, UpoError};
pub use offline::OfflineIssuer;
pub use proxy_quotas::{ProxyQuotas, UNKNOWN_CONTEXT};
pub use recovery_counts::Recovery;
pub use settings::{Context, Credential, Execution, Pacing, Settings};
pub use sync::{ROLE_NOT_ALLOWED, SyncPlan};
