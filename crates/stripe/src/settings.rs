//! The tables `[stripe]` and `[contexts.stripe]`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::civil::Date;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use url::Url;

use crate::tax::Untaxed;

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub base_url: Url,
    pub nbp_url: Url,
}

impl Default for Settings {
    fn default() -> Self {
        let url = |text: &str| text.parse().expect("it is a URL");
        Self { base_url: url("https://api.stripe.com"), nbp_url: url("https://api.nbp.pl") }
    }
}

/// One context's Stripe account, and its answers where Stripe's data does not decide the tax.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AccountSettings {
    pub webhook_secret_env: Option<String>,
    pub webhook_secret_file: Option<PathBuf>,
    pub api_key_env: Option<String>,
    pub api_key_file: Option<PathBuf>,
    pub(crate) include_consumers: bool,
    pub(crate) allow_negative_totals: bool,
    pub(crate) exemption_basis: Option<String>,
    pub(crate) untaxed_domestic: Option<Untaxed>,
    pub(crate) untaxed_eu: Option<Untaxed>,
    pub(crate) untaxed_outside_eu: Option<Untaxed>,
    /// By the id of a Stripe tax rate that charges nothing.
    pub(crate) tax_rates: BTreeMap<String, Untaxed>,
    pub(crate) oss: bool,
    pub(crate) skip_zero_totals: bool,
    pub(crate) file_on: FileOn,
    pub(crate) on_void: OnVoid,
    pub(crate) on_proration: OnProration,
    #[serde(deserialize_with = "day")]
    pub ksef_since: Option<Date>,
    /// Whether Stripe's footer is left as it is.
    pub keep_footer: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FileOn {
    #[default]
    #[serde(alias = "finalised")]
    Finalized,
    Paid,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OnVoid {
    #[default]
    Alert,
    Correct,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OnProration {
    #[default]
    Lines,
    Correct,
}

/// TOML gives a date without quotes as a table that holds its text.
fn day<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    let read = |value: Value| {
        let text = value.as_object().and_then(|table| table.values().next()).unwrap_or(&value).as_str();
        text.and_then(|text| text.trim().parse().ok()).ok_or_else(|| D::Error::custom("write a day such as 2026-04-01"))
    };
    Option::<Value>::deserialize(deserializer)?.map(read).transpose()
}
