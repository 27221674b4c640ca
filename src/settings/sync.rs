//! The `[sync]` table.

use std::time::Duration;

use anyhow::{Context as _, ensure};
use jiff::civil::Date;
use serde::Deserialize;
use sluza_domain::sync::{Role, SyncPlan};
use sluza_http::TypedDuration;
use sluza_invoice::warsaw_midnight;
use strum::VariantNames;

#[derive(Default, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub(crate) struct SyncSettings {
    /// Whether `sluza serve` keeps the archive up to date.
    scheduled: Option<bool>,
    roles: Option<Vec<String>>,
    nightly_roles: Option<Vec<String>>,
    interval: Option<TypedDuration>,
    /// Typed with or without quotes.
    since: Option<toml::Value>,
    rescan_days: Option<u16>,
}

pub(crate) fn days(count: u16) -> Duration {
    Duration::from_secs(u64::from(count) * 24 * 3600)
}

impl SyncSettings {
    pub(crate) fn is_scheduled(&self) -> bool {
        self.scheduled.unwrap_or(true)
    }

    pub(crate) fn plan(&self) -> anyhow::Result<SyncPlan> {
        let default = SyncPlan::default();
        let role = |name: &String| {
            name.parse::<Role>()
                .ok()
                .with_context(|| format!("[sync] {name:?} is none of {}", Role::VARIANTS.join(", ")))
        };
        let roles = |names: &Option<Vec<String>>, default: Vec<Role>| {
            names.as_ref().map_or(Ok(default), |names| names.iter().map(role).collect())
        };
        let interval = self.interval.map_or(default.interval, |interval| interval.0);
        ensure!(interval >= SyncPlan::SHORTEST_INTERVAL, "[sync] KSeF's rules allow no interval below 15m");
        let since = self.since.as_ref().map(|day| day.as_str().map_or_else(|| day.to_string(), str::to_owned));
        let since =
            since.map(|day| day.parse::<Date>()).transpose().context("[sync] since is a day such as 2026-02-01")?;
        Ok(SyncPlan {
            context: None,
            roles: roles(&self.roles, default.roles)?,
            nightly_roles: roles(&self.nightly_roles, default.nightly_roles)?,
            interval,
            since: since.map(warsaw_midnight),
            rescan: self.rescan_days.filter(|count| *count > 0).map(days),
        })
    }
}
