//! What all use cases share: the engine, the store, and the settings that a reload can replace.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use jiff::Timestamp;
use sluza_domain::alerts::DiskSpace;
use sluza_domain::{ApiKey, ContextId, Directory};
use sluza_engine::Engine;
use sluza_invoice::{Checker, Hash};
use sluza_ksef::{Environment, SessionSizes};
use sluza_limiter::Moment;
use sluza_store::{Store, StoreError};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::alerts::UnstoredAlerts;
use crate::contexts::{ContextCredentials, CredentialReader, Registry};
use crate::copy_on_write::CopyOnWrite;
use crate::error::Result;
use crate::inbox::InboxHealth;
use crate::invoices::Waiters;
use crate::recent_reads::RecentReads;
use crate::stripe::Stripe;
use crate::webhooks::WebhookClient;
use crate::{KeySource, Nbp};

pub struct App {
    pub(crate) engine: Arc<Engine>,
    /// The engine's store, with `database_timeout`.
    pub(crate) store: Store,
    database_timeout: Option<Duration>,
    pub(crate) registry: Registry,
    pub(crate) directory: CopyOnWrite<Directory>,
    pub(crate) credentials: CopyOnWrite<BTreeMap<ContextId, ContextCredentials>>,
    pub(crate) credential_reader: CopyOnWrite<Option<CredentialReader>>,
    pub(crate) key_source: CopyOnWrite<KeySource>,
    pub(crate) certificates_changed: Notify,
    pub(crate) webhook_client: CopyOnWrite<WebhookClient>,
    pub(crate) credentials_changed: Notify,
    pub(crate) checker: ArcSwap<Checker>,
    pub(crate) stripe: CopyOnWrite<Stripe>,
    pub(crate) nbp: Nbp,
    pub(crate) keys: RecentReads<Hash, Arc<ApiKey>>,
    pub(crate) sizes: RecentReads<ContextId, SessionSizes>,
    pub(crate) waiters: Waiters,
    pub(crate) unstored_alerts: UnstoredAlerts,
    pub(crate) inbox_health: ArcSwap<InboxHealth>,
    pub(crate) stopping: CancellationToken,
}

impl App {
    /// `database_timeout` is how long a caller waits for a database that does not answer.
    pub fn new(engine: Arc<Engine>, directory: Directory, nbp: Nbp, database_timeout: Option<Duration>) -> Self {
        let app = Self {
            store: database_timeout.map_or_else(|| engine.store().clone(), |limit| engine.store().with_timeout(limit)),
            engine,
            database_timeout,
            registry: Registry::default(),
            directory: CopyOnWrite::default(),
            credential_reader: CopyOnWrite::default(),
            key_source: CopyOnWrite::default(),
            certificates_changed: Notify::new(),
            webhook_client: CopyOnWrite::default(),
            credentials: CopyOnWrite::default(),
            credentials_changed: Notify::new(),
            checker: ArcSwap::default(),
            stripe: CopyOnWrite::default(),
            nbp,
            keys: RecentReads::new(),
            sizes: RecentReads::new(),
            waiters: Waiters::default(),
            unstored_alerts: UnstoredAlerts::default(),
            inbox_health: ArcSwap::default(),
            stopping: CancellationToken::new(),
        };
        app.set_directory(directory);
        app
    }

    pub fn set_checker(&self, checker: Checker) {
        self.checker.store(Arc::new(checker));
    }

    pub fn checker(&self) -> Checker {
        Checker::clone(&self.checker.load())
    }

    pub fn environment(&self) -> Environment {
        self.engine.pacing().environment
    }

    pub fn now(&self) -> Timestamp {
        self.store.wall()
    }

    /// How long it is until a moment of the store's steady time.
    pub fn time_until(&self, moment: Moment) -> Duration {
        moment.since(self.store.now())
    }

    /// Whether the database answers, takes writes, and has a format that this version reads.
    pub async fn check_is_ready(&self) -> Result<()> {
        const TIMEOUT: Duration = Duration::from_secs(2);
        self.store.with_timeout(TIMEOUT).ping().await?;
        Ok(self.engine.write_obstacle().map_or(Ok(()), Err)?)
    }

    /// The free space in the data folder, if the store is in one.
    pub fn disk_space(&self) -> Option<DiskSpace> {
        self.store.disk_space()
    }

    /// Keeps the index for searches up to date. Never returns.
    pub(crate) async fn index_numbers(&self) {
        loop {
            let has_more = self.store.index_numbers().await.unwrap_or(false);
            tokio::time::sleep(Duration::from_millis(if has_more { 10 } else { 2_000 })).await;
        }
    }

    /// Answers the callers who are waiting, and stops the engine and the workers.
    pub fn stop(&self) {
        self.stopping.cancel();
        self.engine.stop();
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    pub async fn stopped(&self) {
        self.stopping.cancelled().await;
    }

    /// Gives `work` the database's timeout, plus `extra`, if there is a timeout.
    pub(crate) async fn within_timeout<T>(
        &self,
        extra: Duration,
        work: impl Future<Output = std::result::Result<T, StoreError>>,
    ) -> Result<T> {
        let Some(limit) = self.database_timeout else { return Ok(work.await?) };
        Ok(tokio::time::timeout(limit + extra, work).await.unwrap_or(Err(StoreError::Unanswered))?)
    }
}
