//! The background work of a server, apart from filing and sync. Filing never waits for any of it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};
use sluza_domain::alerts::Thresholds;

use crate::app::App;
use crate::error::SetupError;
use crate::inbox::Inbox;
use crate::webhooks::{Endpoint, WebhookSettings};

pub struct WorkerSettings {
    /// Relative paths start here.
    pub folder: PathBuf,
    pub inbox: Option<PathBuf>,
    /// How long a file in the inbox must stay unchanged.
    pub inbox_quiet_time: Duration,
    /// The language of the PDFs that the inbox writes, if it writes any.
    pub inbox_pdf: Option<sluza_render::Languages>,
    pub webhooks: Vec<WebhookSettings>,
    pub allows_private_webhooks: bool,
    pub thresholds: Thresholds,
    /// The data folder, if the store is in PostgreSQL instead.
    pub unused_folder: Option<PathBuf>,
}

pub struct Workers {
    app: Arc<App>,
    endpoints: Vec<Endpoint>,
    inbox: Option<Inbox>,
    thresholds: Thresholds,
    unused_folder: Option<PathBuf>,
}

impl Workers {
    /// Checks the settings, and reads the files that they name.
    pub async fn new(app: Arc<App>, settings: &WorkerSettings) -> Result<Self, SetupError> {
        let endpoints = Endpoint::all(settings, &app.file_directory())?;
        app.webhook_client.store(crate::webhooks::WebhookClient::new(settings.allows_private_webhooks));
        // An endpoint must have its place in the feed before the first invoice is filed.
        for endpoint in &endpoints {
            endpoint.register(app.engine.store()).await.map_err(|error| SetupError(error.to_string()))?;
        }
        Ok(Self {
            app,
            endpoints,
            inbox: Inbox::prepare(settings)?,
            thresholds: settings.thresholds,
            unused_folder: settings.unused_folder.clone(),
        })
    }

    /// Returns after [`App::stop`].
    pub async fn run(self) {
        let Self { app, endpoints, inbox, thresholds, unused_folder } = &self;
        let loops = async {
            tokio::join!(
                app.answer_waiters(),
                app.watch_for_alerts(*thresholds, unused_folder.as_deref()),
                app.watch_the_store(),
                app.watch_tokens(),
                app.follow_contexts(),
                app.reread_credentials_after_retries(),
                app.renew_certificates(),
                app.index_numbers(),
                app.keep_the_store_tidy(),
                join_all(endpoints.iter().map(|endpoint| endpoint.deliver_unstored_alerts(app))),
                app.convert_drafts(),
                app.write_numbers_back(),
                OptionFuture::from(inbox.as_ref().map(|inbox| inbox.run(app))),
            )
        };
        // A webhook that is being delivered is finished first.
        tokio::join!(
            app.stopping.run_until_cancelled(loops),
            app.dispatch_webhooks(),
            join_all(endpoints.iter().map(|endpoint| endpoint.run(app)))
        );
    }
}
