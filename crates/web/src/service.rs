//! What all handlers share.

use std::sync::Arc;

use sluza_app::{App, Caller};
use sluza_http::CallLimit;
use tokio::sync::Semaphore;

pub(crate) type Shared = axum::extract::State<Arc<Service>>;
/// The caller that a guard has identified.
pub(crate) type Identified = axum::Extension<Arc<Caller>>;

pub(crate) struct Service {
    pub(crate) app: Arc<App>,
    pub(crate) call_limit: CallLimit,
    /// Bounds the memory that ZIPs take.
    pub(crate) zip_slots: Semaphore,
    /// Bounds the threads that exports of the archive keep busy.
    pub(crate) export_slots: Semaphore,
    pub(crate) has_tls: bool,
    /// How many contexts have a label of their own in the metrics.
    pub(crate) metrics_contexts: usize,
}
