//! The `[[gateway.routes]]` tables, with their limits and CORS.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sluza_http::TypedDuration;
use url::Url;

use super::{RequiredClaims, is_default};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RouteSettings {
    pub(crate) path: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) methods: Vec<String>,
    pub(crate) upstream: Option<Url>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) strip_prefix: bool,
    /// Needs no token.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) public: bool,
    /// By name. Without this, all of them.
    pub(crate) authorities: Option<Vec<String>>,
    pub(crate) token_header: Option<String>,
    /// These two replace those of the answer to a missing or bad token.
    pub(crate) refusal_status: Option<u16>,
    pub(crate) refusal_message: Option<String>,
    pub(crate) limit_by: Option<LimitBy>,
    /// They replace the eConnect counter, unless `limit_by` asks for it too.
    pub(crate) limits: Option<Vec<LimitSettings>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) limit_headers: LimitHeaders,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) required_claims: RequiredClaims,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) claim_headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) set_request_headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) remove_request_headers: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) set_response_headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) remove_response_headers: Vec<String>,
    pub(crate) cors: Option<CorsSettings>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LimitBy {
    Auto,
    Customer,
    Identity,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LimitSettings {
    pub(crate) calls: u32,
    pub(crate) period: TypedDuration,
    /// Each is `identity`, `address`, `claim:NAME` or `header:NAME`. With none, all callers share one counter.
    pub(crate) by: OneOrMore,
    /// Limits with the same name, period and `by` share their counters.
    pub(crate) counter: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) not_counted: Vec<Statuses>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) limit_headers: LimitHeaders,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged, expecting = "write a text or a list of texts")]
pub(crate) enum OneOrMore {
    One(String),
    More(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged, expecting = "write a status such as 401, or a range such as \"500-599\"")]
pub(crate) enum Statuses {
    One(u16),
    Range(String),
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LimitHeaders {
    pub(crate) limit: Option<String>,
    pub(crate) remaining: Option<String>,
    pub(crate) retry_after: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CorsSettings {
    pub(crate) origins: Vec<String>,
    /// Without these two, whatever a preflight asks for is allowed.
    pub(crate) methods: Option<Vec<String>>,
    pub(crate) headers: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) expose_headers: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) credentials: bool,
    pub(crate) max_age: Option<TypedDuration>,
}

impl OneOrMore {
    pub(crate) fn as_slice(&self) -> &[String] {
        match self {
            Self::One(only) => std::slice::from_ref(only),
            Self::More(all) => all,
        }
    }
}

impl LimitHeaders {
    /// With `outer`'s names where it has none.
    pub(crate) fn within(&self, outer: &Self) -> Self {
        let (own, outer) = (self.clone(), outer.clone());
        Self {
            limit: own.limit.or(outer.limit),
            remaining: own.remaining.or(outer.remaining),
            retry_after: own.retry_after.or(outer.retry_after),
        }
    }
}
