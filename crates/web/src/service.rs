//! What all handlers share.

use std::sync::Arc;

use sluza_app::{App, Caller};
use sluza_http::{ByteBudget, CallLimit, Connection, Slots};

pub(crate) type Shared = axum::extract::State<Arc<Service>>;
/// The caller that a guard has identified.
pub(crate) type Identified = axum::Extension<Arc<Caller>>;

pub(crate) struct Service {
    pub(crate) app: Arc<App>,
    pub(crate) call_limit: CallLimit,
    pub(crate) uploads: ByteBudget,
    /// Stripe's bodies are read before their sender is known, so they have a budget of their own.
    pub(crate) unsigned_uploads: ByteBudget,
    /// A key's further ZIPs wait unread, instead of being refused for the memory that they would take.
    pub(crate) zip_upload_slots: Slots,
    /// These three bound the threads and the memory that checking ZIPs, exports and PDFs take.
    pub(crate) zip_slots: Slots,
    pub(crate) export_slots: Slots,
    pub(crate) pdf_slots: Slots,
    pub(crate) webhook_test_slots: Slots,
    pub(crate) public_url: Option<url::Url>,
    pub(crate) has_tls: bool,
    /// How many contexts have a label of their own in the metrics.
    pub(crate) metrics_contexts: usize,
}

/// Counts the request's connection as the caller's.
pub(crate) fn claim_connection(request: &axum::extract::Request, caller: &Caller) {
    request.extensions().get::<Arc<Connection>>().inspect(|connection| connection.set_owner(caller.name()));
}
