//! What all parts of a running server share.

use std::sync::Arc;

use arc_swap::ArcSwap;
use sluza_engine::Engine;
use sluza_http::CallLimit;
use sluza_invoice::Checker;
use sluza_store::{ApiKey, InvoiceRecord, Store};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::Directory;
use crate::access::KeyCache;
use crate::problem::Problem;
use crate::waiters::Waiters;

/// How long a caller waits for a silent database before it is told to try again.
pub(crate) const DATABASE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);

pub(crate) type Shared = axum::extract::State<Arc<Service>>;

pub(crate) struct Service {
    pub(crate) engine: Arc<Engine>,
    /// The engine's, with [`DATABASE_PATIENCE`].
    pub(crate) store: Store,
    pub(crate) directory: ArcSwap<Directory>,
    pub(crate) checker: ArcSwap<Checker>,
    pub(crate) stripe: ArcSwap<crate::stripe::Stripe>,
    pub(crate) keys: KeyCache,
    pub(crate) call_limit: CallLimit,
    pub(crate) waiters: Waiters,
    /// Bounds the memory that ZIPs take.
    pub(crate) zip_slots: Semaphore,
    /// Bounds the threads that exports of the archive keep busy.
    pub(crate) export_slots: Semaphore,
    pub(crate) stopping: CancellationToken,
    pub(crate) has_tls: bool,
    /// How many contexts have a label of their own.
    pub(crate) metrics_contexts: usize,
}

impl Service {
    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    /// Another key's invoice gets the same answer as one that does not exist.
    pub(crate) async fn invoice(&self, key: &ApiKey, id: &str) -> Result<InvoiceRecord, Problem> {
        let found = self.store().invoice(id).await?.filter(|invoice| key.sees(&invoice.context));
        found.ok_or_else(|| Problem::not_found("there is no invoice with this id"))
    }

    /// The identifier of the context that the caller has named. Another key's is as good as unknown.
    pub(crate) fn context(&self, key: &ApiKey, typed: &str) -> Result<String, Problem> {
        let found = self.directory.load().find(typed).filter(|id| key.sees(id)).map(str::to_owned);
        found.ok_or_else(|| Problem::not_found("this key has no such context"))
    }

    /// The context that the caller has named, or else all that the key sees.
    pub(crate) fn scope(&self, key: &ApiKey, typed: Option<&str>) -> Result<Option<Vec<String>>, Problem> {
        typed.map_or_else(|| Ok(key.contexts.clone()), |typed| Ok(Some(vec![self.context(key, typed)?])))
    }

    /// The identifiers, in ascending order, of the contexts in the settings that the key sees.
    pub(crate) fn contexts_of(&self, key: &ApiKey) -> Vec<String> {
        self.directory.load().ids().filter(|id| key.sees(id)).map(str::to_owned).collect()
    }
}
