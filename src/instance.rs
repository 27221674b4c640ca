//! Wiring: from the settings to a store, an engine and the use cases.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use sluza_app::{App, Caller, UnusedStore};
use sluza_domain::{ContextId, InvoiceRecord};
use sluza_engine::{Engine, Execution, Pacing};
use sluza_invoice::in_warsaw;
use sluza_ksef::{Client, Environment, Transport, TransportError};
use sluza_store::{Store, SystemClock};

use crate::output::english;
use crate::settings::{Credentials, KsefSettings, Settings};
use crate::terminal::say;

/// How long a server's callers wait for a database that does not answer.
const DATABASE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A command that never calls KSeF, and so sets up no HTTP client.
    StoreOnly,
    Command,
    Server,
}

pub(crate) struct Instance {
    pub(crate) settings: Arc<Settings>,
    pub(crate) engine: Arc<Engine>,
    pub(crate) app: Arc<App>,
    pub(crate) caller: Caller,
}

struct NoNetwork;

impl Transport for NoNetwork {
    fn send(&self, _: Request<Bytes>) -> BoxFuture<'_, Result<Response<Bytes>, TransportError>> {
        Box::pin(async { Err(TransportError::NotSent("this command does not call KSeF".into())) })
    }
}

impl Instance {
    pub(crate) async fn for_store(file: &Path) -> anyhow::Result<Self> {
        let settings = Settings::load(file)?;
        settings.ksef()?;
        Self::open(settings, Purpose::StoreOnly).await
    }

    /// For a command that can do without a store, and so must not create one.
    pub(crate) async fn if_store_exists(settings: Settings) -> anyhow::Result<Option<Self>> {
        Ok(if settings.has_store()? { Some(Self::open(settings, Purpose::StoreOnly).await?) } else { None })
    }

    /// All contexts, for a command that works without the store too.
    pub(crate) async fn directory(settings: &Settings) -> Arc<sluza_domain::Directory> {
        let open = async || Self::if_store_exists(Settings::load(&settings.file)?).await;
        let opened = if settings.may_have_stored_contexts() { open().await } else { Ok(None) };
        let opened =
            opened.inspect_err(|error| say(format!("warning: the contexts in the store are left out: {error:#}")));
        opened.ok().flatten().map_or_else(|| Arc::new(settings.directory.clone()), |own| own.app.directory(&own.caller))
    }

    /// With the credentials that can be read.
    pub(crate) async fn for_ksef(file: &Path) -> anyhow::Result<Self> {
        let instance = Self::open(Settings::load(file)?, Purpose::Command).await?;
        instance.read_credentials();
        for (context, at) in instance.app.expiring_tokens(&instance.caller).await? {
            say(format!(
                "warning: the token of {context} expires on {}; make a new one, or get a certificate",
                in_warsaw(at).date()
            ));
        }
        Ok(instance)
    }

    /// The engine has no contexts yet. Only [`Purpose::StoreOnly`] can do without a `[ksef]` table.
    pub(crate) async fn open(settings: Settings, purpose: Purpose) -> anyhow::Result<Self> {
        let ksef = settings.ksef().ok();
        let pacing = ksef.map_or_else(|| Pacing::new(Environment::Test), KsefSettings::pacing);
        let client = match purpose {
            Purpose::StoreOnly => Client::new(pacing.environment.base_url(), Arc::new(NoNetwork))?,
            Purpose::Command | Purpose::Server => settings.ksef()?.client()?,
        };
        let announcements_url = ksef.and_then(KsefSettings::announcements_url);
        let engine_settings =
            sluza_engine::Settings { pacing, contexts: Vec::new(), execution: Execution::Real, announcements_url };
        let engine = Arc::new(Engine::new(open_store(&settings).await?, client, engine_settings));
        let app = App::new(
            engine.clone(),
            settings.directory.clone(),
            settings.nbp(),
            (purpose == Purpose::Server).then_some(DATABASE_TIMEOUT),
        );
        app.set_key_source(settings.key_source());
        app.refresh_contexts().await?;
        if let Some(unused) = UnusedStore::find(settings.unused_folder().as_deref()).await {
            let problem = english(&unused.message);
            match (purpose, unused.may_have_work) {
                (Purpose::Server, true) => tracing::error!("{problem}"),
                (Purpose::Server, false) => tracing::warn!("{problem}"),
                (_, true) => say(format!("warning: {problem}")),
                (_, false) => {}
            }
        }
        Ok(Self { settings: Arc::new(settings), engine, app: Arc::new(app), caller: Caller::command_line() })
    }

    pub(crate) fn read_credentials(&self) {
        let credentials = Credentials::read(&self.settings);
        credentials.expiry_warnings().for_each(|warning| say(format!("warning: {warning}")));
        self.app.set_credentials(credentials.of_contexts(&self.settings), credentials.shared(&self.settings));
    }

    /// Why this process cannot call KSeF for the context, if it cannot.
    pub(crate) fn obstacle(&self, context: &ContextId) -> Option<String> {
        self.app.login_obstacle(context).map(|why| english(&why))
    }

    /// The invoices that the names stand for, one for each.
    pub(crate) async fn invoices_named(
        &self,
        names: &[String],
        context: Option<&str>,
    ) -> anyhow::Result<Vec<InvoiceRecord>> {
        let mut invoices = Vec::new();
        for name in names {
            invoices.push(self.app.invoice_named(&self.caller, name, context).await?);
        }
        Ok(invoices)
    }
}

async fn open_store(settings: &Settings) -> anyhow::Result<Store> {
    let environment = settings.ksef().map(|ksef| ksef.environment.to_string()).unwrap_or_default();
    let folder = settings.data_dir();
    settings.sentry.iter().try_for_each(|sentry| sentry.start(&environment))?;
    let clock = Arc::new(SystemClock::default());
    match settings.database()? {
        Some(url) => Store::connect(&url, &environment, clock).await.context("cannot use database_url"),
        None => Store::open(&folder, &environment, clock)
            .await
            .with_context(|| format!("cannot use the data folder {}", folder.display())),
    }
}
