//! The `[gateway]` table. Its defaults are the eConnect policy.

mod authorities;
mod routes;

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use sluza_http::{CustomerFinder, SettingsError, TypedDuration};
use url::Url;

pub(crate) use self::authorities::{AuthoritySettings, ClaimValues, RequiredClaims};
pub(crate) use self::routes::{CorsSettings, LimitBy, LimitHeaders, LimitSettings, OneOrMore, RouteSettings, Statuses};

/// It has no `Debug`, since `redis_url` can hold a password.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub(crate) listen: String,
    pub(crate) upstream: Option<Url>,
    pub(crate) authorities: Vec<AuthoritySettings>,
    pub(crate) named_values: NamedValues,
    /// Limits for single customers, by CustomerId.
    pub(crate) customer_calls: BTreeMap<String, u32>,
    pub(crate) routes: Vec<RouteSettings>,
    /// A route may have its own of each of these four.
    pub(crate) token_header: String,
    pub(crate) claim_headers: BTreeMap<String, String>,
    pub(crate) limit_headers: LimitHeaders,
    pub(crate) cors: Option<CorsSettings>,

    pub(crate) accounting: Accounting,
    pub(crate) observe_only: bool,
    pub(crate) access_log: bool,
    pub(crate) customer_header: String,
    pub(crate) customer_paths: Vec<String>,
    pub(crate) customer_pattern: Option<String>,
    pub(crate) customer_claim: Option<String>,
    pub(crate) allow_preflight: bool,
    pub(crate) max_in_flight: NonZeroU32,
    pub(crate) clock_skew: TypedDuration,
    pub(crate) key_refresh: TypedDuration,

    pub(crate) redis_url: Option<String>,
    pub(crate) redis_prefix: String,
    pub(crate) redis_timeout: TypedDuration,
    pub(crate) on_redis_failure: RedisFailure,

    pub(crate) tls_certificate: Option<PathBuf>,
    pub(crate) tls_private_key: Option<PathBuf>,
    pub(crate) upstream_ca: Option<PathBuf>,
    pub(crate) upstream_http2: bool,
    pub(crate) trust_forwarded: bool,
    pub(crate) trusted_proxies: Vec<String>,
    pub(crate) connect_timeout: TypedDuration,
    pub(crate) upstream_timeout: TypedDuration,
    pub(crate) idle_timeout: TypedDuration,
    pub(crate) shutdown_grace: TypedDuration,

    pub threads: Option<NonZeroUsize>,
    pub(crate) metrics_listen: Option<String>,
    pub(crate) max_connections: NonZeroU32,
    pub(crate) max_keys: NonZeroUsize,

    /// Where relative paths start from.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl Default for Settings {
    fn default() -> Self {
        let seconds = |count: u64| TypedDuration(Duration::from_secs(count));
        Self {
            listen: "127.0.0.1:8080".into(),
            upstream: None,
            authorities: Vec::new(),
            named_values: NamedValues::default(),
            customer_calls: BTreeMap::new(),
            routes: Vec::new(),
            token_header: "authorization".into(),
            claim_headers: BTreeMap::new(),
            limit_headers: LimitHeaders::default(),
            cors: None,
            accounting: Accounting::Exact,
            observe_only: false,
            access_log: false,
            customer_header: CustomerFinder::DEFAULT_HEADER.into(),
            customer_paths: vec![CustomerFinder::DEFAULT_PATH.into()],
            customer_pattern: None,
            customer_claim: None,
            allow_preflight: false,
            max_in_flight: const { NonZeroU32::new(128).unwrap() },
            clock_skew: seconds(0),
            key_refresh: seconds(3600),
            redis_url: None,
            redis_prefix: "sluza:".into(),
            redis_timeout: TypedDuration(Duration::from_millis(250)),
            on_redis_failure: RedisFailure::Local,
            tls_certificate: None,
            tls_private_key: None,
            upstream_ca: None,
            upstream_http2: false,
            trust_forwarded: false,
            trusted_proxies: Vec::new(),
            connect_timeout: seconds(5),
            upstream_timeout: seconds(60),
            idle_timeout: seconds(60),
            shutdown_grace: seconds(30),
            threads: None,
            metrics_listen: None,
            max_connections: const { NonZeroU32::new(10_000).unwrap() },
            max_keys: const { NonZeroUsize::new(2_000_000).unwrap() },
            folder: PathBuf::new(),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct NamedValues {
    pub(crate) customer_calls: u32,
    pub(crate) customer_period: TypedDuration,
    pub(crate) identity_calls: u32,
    pub(crate) identity_period: TypedDuration,
}

impl Default for NamedValues {
    fn default() -> Self {
        let minute = TypedDuration(Duration::from_secs(60));
        Self { customer_calls: 500, customer_period: minute, identity_calls: 20, identity_period: minute }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Accounting {
    Exact,
    /// A customer's count is shown one call late, and one call more passes, as in Azure API Management.
    Apim,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RedisFailure {
    Local,
    Allow,
    Refuse,
}

/// What `import` leaves out when it writes settings.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) fn header_name(key: &str, name: &str) -> Result<http::HeaderName, SettingsError> {
    name.parse().map_err(|_| SettingsError::of(key, format!("{name:?} is not a header's name")))
}

impl Settings {
    /// Checks what belongs to no one part of the gateway.
    pub(crate) fn check(&self) -> Result<(), SettingsError> {
        let lengths = [
            ("customer-period", self.named_values.customer_period),
            ("identity-period", self.named_values.identity_period),
            ("key_refresh", self.key_refresh),
            ("redis_timeout", self.redis_timeout),
            ("connect_timeout", self.connect_timeout),
            ("upstream_timeout", self.upstream_timeout),
            ("idle_timeout", self.idle_timeout),
        ];
        if let Some((key, _)) = lengths.iter().find(|(_, length)| length.0.is_zero()) {
            return Err(SettingsError::of(key, "must be more than 0 seconds"));
        }
        let has_port = |address: &str| {
            address.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok())
        };
        for (key, address) in [("listen", Some(&self.listen)), ("metrics_listen", self.metrics_listen.as_ref())] {
            if address.is_some_and(|address| !has_port(address)) {
                return Err(SettingsError::of(key, "must be an address and a port, such as 127.0.0.1:8080"));
            }
        }
        Ok(())
    }

    /// The keys that differ from `running` but take effect only at a restart.
    pub(crate) fn needing_restart(&self, running: &Settings) -> Vec<&'static str> {
        let differences = [
            ("listen", self.listen != running.listen),
            ("metrics_listen", self.metrics_listen != running.metrics_listen),
            ("threads", self.threads != running.threads),
            ("max_connections", self.max_connections != running.max_connections),
            ("max_keys", self.max_keys != running.max_keys),
            ("redis_url", self.redis_url != running.redis_url),
            ("redis_prefix", self.redis_prefix != running.redis_prefix),
        ];
        differences.into_iter().filter_map(|(key, differs)| differs.then_some(key)).collect()
    }
}
