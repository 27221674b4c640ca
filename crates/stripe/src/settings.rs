//! The tables `[stripe]` and `[contexts.stripe]`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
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
}
