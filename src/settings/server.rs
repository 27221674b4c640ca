//! The `[server]` table.

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::Deserialize;
use sluza_app::{WebhookSettings, WorkerSettings};
use sluza_domain::alerts::Thresholds;
use sluza_http::TypedDuration;
use sluza_render::Languages;
use sluza_web::ServerSettings;

#[derive(Clone, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ServerTable {
    pub(crate) listen: String,
    calls_per_minute: NonZeroU32,
    tls_certificate: Option<PathBuf>,
    tls_private_key: Option<PathBuf>,
    inbox: Option<PathBuf>,
    /// How long a file in the inbox must stay unchanged.
    inbox_quiet_time: TypedDuration,
    inbox_pdf: InboxPdf,
    webhooks: Vec<WebhookSettings>,
    allow_private_webhooks: bool,
    pub(crate) public_url: Option<url::Url>,
    metrics_contexts: usize,
    alerts: AlertTable,
    /// Relative paths start here.
    #[serde(skip)]
    pub(crate) folder: PathBuf,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct AlertTable {
    queue_age: Option<TypedDuration>,
    unknown_age: Option<TypedDuration>,
    #[serde(default)]
    foreign_sales: bool,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(untagged, expecting = "write true, false, \"pl\", \"en\" or \"both\"")]
enum InboxPdf {
    Switch(bool),
    In(Languages),
}

impl InboxPdf {
    fn languages(self) -> Option<Languages> {
        match self {
            Self::Switch(is_on) => is_on.then_some(Languages::Polish),
            Self::In(languages) => Some(languages),
        }
    }
}

impl AlertTable {
    fn thresholds(&self) -> Thresholds {
        let default = Thresholds::default();
        Thresholds {
            queue_age: self.queue_age.map_or(default.queue_age, |age| age.0),
            unknown_age: self.unknown_age.map_or(default.unknown_age, |age| age.0),
            foreign_sales: self.foreign_sales.then_some(Thresholds::FOREIGN_SALES_FOR),
        }
    }
}

impl ServerTable {
    pub(crate) fn for_web(&self) -> ServerSettings {
        let Self { folder, calls_per_minute, tls_certificate, tls_private_key, metrics_contexts, public_url, .. } =
            self.clone();
        ServerSettings { folder, calls_per_minute, tls_certificate, tls_private_key, metrics_contexts, public_url }
    }

    pub(crate) fn for_workers(&self) -> WorkerSettings {
        let Self { folder, inbox, inbox_quiet_time, webhooks, alerts, .. } = self.clone();
        WorkerSettings {
            folder,
            inbox,
            inbox_quiet_time: inbox_quiet_time.0,
            inbox_pdf: self.inbox_pdf.languages(),
            webhooks,
            allows_private_webhooks: self.allow_private_webhooks,
            thresholds: alerts.thresholds(),
            unused_folder: None,
        }
    }
}

impl Default for ServerTable {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:8400".into(),
            calls_per_minute: NonZeroU32::new(60_000).expect("it is not zero"),
            tls_certificate: None,
            tls_private_key: None,
            inbox: None,
            inbox_quiet_time: TypedDuration(std::time::Duration::from_secs(3)),
            inbox_pdf: InboxPdf::Switch(false),
            public_url: None,
            allow_private_webhooks: false,
            webhooks: Vec::new(),
            metrics_contexts: 20,
            alerts: AlertTable::default(),
            folder: PathBuf::new(),
        }
    }
}
