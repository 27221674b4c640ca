//! The `[ksef]` table.

use std::sync::Arc;

use anyhow::Context as _;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use sluza_engine::Pacing;
use sluza_ksef::{Client, Environment, HttpTransport};
use url::Url;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KsefSettings {
    pub(crate) environment: Environment,
    pub(crate) base_url: Option<Url>,
    announcements_url: Option<Url>,
    #[serde(default, deserialize_with = "share")]
    headroom: Option<f64>,
    office: Option<String>,
    pub(super) schema_dir: Option<std::path::PathBuf>,
    pub(super) xsd_check: Option<bool>,
    #[serde(default)]
    pub(crate) strict: bool,
    #[serde(default)]
    pub(crate) refuse_warnings: bool,
}

fn share<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let share = f64::deserialize(deserializer)?;
    if (0.0..1.0).contains(&share) {
        Ok(Some(share))
    } else {
        Err(D::Error::custom("headroom is a share below 1, such as 0.1 for 10%"))
    }
}

impl KsefSettings {
    pub(crate) fn pacing(&self) -> Pacing {
        let default = Pacing::new(self.environment);
        Pacing {
            headroom: self.headroom.unwrap_or(default.headroom),
            office: self.office.clone().unwrap_or(default.office),
            ..default
        }
    }

    /// All that an engine keeps from its start.
    pub(super) fn connection(&self) -> impl PartialEq + use<> {
        (self.base_url.clone(), self.announcements_url.clone(), self.headroom, self.office.clone())
    }

    /// With `base_url` set, no host of the ministry's is contacted unless a setting names it.
    pub(crate) fn announcements_url(&self) -> Option<Url> {
        self.announcements_url.clone().or(self.environment.announcements_url().filter(|_| self.base_url.is_none()))
    }

    pub(crate) fn url(&self) -> Url {
        self.base_url.clone().unwrap_or_else(|| self.environment.base_url())
    }

    pub(crate) fn client(&self) -> anyhow::Result<Client> {
        let url = self.url();
        let transport = HttpTransport::new(Client::is_loopback(&url)).context("cannot set up HTTP")?;
        Client::new(url, Arc::new(transport)).context("base_url")
    }
}
