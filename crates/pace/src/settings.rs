//! The `[pace]` table.

use std::time::Duration;

use serde::Deserialize;
use sluza_http::{CustomerFinder, TypedDuration};
use url::Url;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProfileName {
    #[default]
    Ksef,
    Econnect,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub listen: String,
    pub profile: ProfileName,
    pub(crate) max_wait: TypedDuration,
    /// This and the rest are for eConnect. KSeF's address and headroom are in `[ksef]`.
    pub(crate) upstream: Option<Url>,
    pub(crate) headroom: Option<f64>,
    pub(crate) period: TypedDuration,
    pub(crate) customer_header: String,
    pub(crate) customer_paths: Vec<String>,
    pub(crate) customer_pattern: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:8401".into(),
            profile: ProfileName::default(),
            max_wait: TypedDuration(Duration::from_secs(25)),
            upstream: None,
            headroom: None,
            period: TypedDuration(Duration::from_secs(60)),
            customer_header: CustomerFinder::DEFAULT_HEADER.into(),
            customer_paths: vec![CustomerFinder::DEFAULT_PATH.into()],
            customer_pattern: None,
        }
    }
}
