//! The `[server]` table.

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::Deserialize;
use sluza_engine::Thresholds;
use sluza_http::TypedDuration;
use url::Url;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(pub(crate) String);

#[derive(Clone, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub listen: String,
    pub(crate) calls_per_minute: NonZeroU32,
    pub(crate) tls_certificate: Option<PathBuf>,
    pub(crate) tls_private_key: Option<PathBuf>,
    pub(crate) inbox: Option<PathBuf>,
    /// How long a file in the inbox must stay unchanged.
    pub(crate) inbox_quiet_time: TypedDuration,
    pub(crate) webhooks: Vec<WebhookSettings>,
    pub(crate) metrics_contexts: usize,
    pub(crate) alerts: AlertSettings,
    /// Relative paths start here.
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Clone, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub(crate) struct WebhookSettings {
    pub(crate) url: Url,
    /// Lets an endpoint keep its place in the feed when its URL changes.
    pub(crate) name: Option<String>,
    pub(crate) secret_env: Option<String>,
    pub(crate) secret_file: Option<PathBuf>,
    pub(crate) contexts: Option<Vec<String>>,
    pub(crate) events: Option<Vec<String>>,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub(crate) struct AlertSettings {
    queue_age: Option<TypedDuration>,
    unknown_age: Option<TypedDuration>,
}

impl AlertSettings {
    pub(crate) fn thresholds(&self) -> Thresholds {
        let default = Thresholds::default();
        Thresholds {
            queue_age: self.queue_age.map_or(default.queue_age, |age| age.0),
            unknown_age: self.unknown_age.map_or(default.unknown_age, |age| age.0),
        }
    }
}

impl Settings {
    /// Reads the webhooks' secrets, as a server that starts would.
    pub fn check_webhooks(&self, directory: &crate::Directory) -> Result<(), SettingsError> {
        crate::webhooks::Endpoint::all(self, directory).map(drop)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:8400".into(),
            calls_per_minute: NonZeroU32::new(60_000).expect("it is not zero"),
            tls_certificate: None,
            tls_private_key: None,
            inbox: None,
            inbox_quiet_time: TypedDuration(std::time::Duration::from_secs(3)),
            webhooks: Vec::new(),
            metrics_contexts: 20,
            alerts: AlertSettings::default(),
            folder: PathBuf::new(),
        }
    }
}
