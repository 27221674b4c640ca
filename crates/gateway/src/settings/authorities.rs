//! The `[[gateway.authorities]]` tables.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use url::Url;

use super::{OneOrMore, is_default};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AuthoritySettings {
    /// What routes call it. By default, its issuer.
    pub(crate) name: Option<String>,
    /// Without it, the one that `discovery_url` states.
    pub(crate) issuer: Option<String>,
    /// What may stand for `{tenantid}` in the issuer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) tenants: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) audiences: Vec<String>,
    pub(crate) discovery_url: Option<Url>,
    pub(crate) jwks_url: Option<Url>,
    pub(crate) jwks_file: Option<PathBuf>,
    pub(crate) subject_claims: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) required_claims: RequiredClaims,
}

pub(crate) type RequiredClaims = BTreeMap<String, ClaimValues>;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged, deny_unknown_fields, expecting = "write a list of values, or { all = [...] } or { any = [...] }")]
pub(crate) enum ClaimValues {
    Plain(OneOrMore),
    All { all: Vec<String>, separator: Option<String> },
    Any { any: Vec<String>, separator: Option<String> },
}

impl AuthoritySettings {
    pub(crate) fn name(&self) -> &str {
        let url = self.discovery_url.as_ref().map(Url::as_str);
        self.name.as_deref().or(self.issuer.as_deref()).or(url).unwrap_or_default()
    }
}
