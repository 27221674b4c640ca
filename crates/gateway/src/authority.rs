//! One authority's signing keys: where they come from, and when they are fetched again.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arc_swap::{ArcSwap, ArcSwapOption};
use http_body_util::{BodyExt, Limited};
use serde::Deserialize;
use sluza_http::SettingsError;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::Instant;
use url::{Host, Url};

use crate::keys::{Error, Key, json, read_keys};
use crate::metrics::Metrics;
use crate::settings::AuthoritySettings;

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
const USER_AGENT: &str = concat!("sluza/", env!("CARGO_PKG_VERSION"));
/// The least time between fetches that tokens ask for, and between tries while the authority is down.
const REFETCH_INTERVAL: Duration = Duration::from_secs(10);
/// The same while there is no key at all, so that nobody can get in.
const FIRST_FETCH_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum KeySource {
    Discovery(Url),
    Jwks(Url),
    File(PathBuf),
}

/// A key that stays in the set keeps its `Arc`, so a cached token can tell that its key is still trusted.
pub(crate) struct KeySet {
    name: String,
    /// The issuer that its discovery document states.
    pub(crate) stated_issuer: ArcSwapOption<String>,
    pub(crate) source: KeySource,
    pub(crate) keys: ArcSwap<Vec<Arc<Key>>>,
    /// Held during a fetch, so that all who need one share it.
    fetches: Arc<Mutex<Fetches>>,
    has_answered: AtomicBool,
    metrics: Arc<Metrics>,
}

#[derive(Default)]
struct Fetches {
    tried_at: Option<Instant>,
    succeeded_at: Option<Instant>,
    demanded_at: Option<Instant>,
}

impl KeySource {
    /// `issuer` is the authority's, with a tenant filled in.
    pub(crate) fn of(
        authority: &AuthoritySettings,
        issuer: Option<&str>,
        folder: &std::path::Path,
    ) -> Result<Self, SettingsError> {
        let fail = |cause: &str| SettingsError::of(&format!("the authority {}", authority.name()), cause);
        let source = match (&authority.discovery_url, &authority.jwks_url, &authority.jwks_file) {
            (None, ..) if issuer.is_none() => return Err(fail("give an issuer, or a discovery_url that states it")),
            (None, None, None) => {
                let url =
                    format!("{}/.well-known/openid-configuration", issuer.unwrap_or_default().trim_end_matches('/'));
                Self::Discovery(
                    url.parse().map_err(|_| fail("the issuer is not a URL, so give a jwks_url or a jwks_file"))?,
                )
            }
            (Some(url), None, None) => Self::Discovery(url.clone()),
            (None, Some(url), None) => Self::Jwks(url.clone()),
            (None, None, Some(file)) => Self::File(folder.join(file)),
            _ => return Err(fail("give only one of discovery_url, jwks_url and jwks_file")),
        };
        match &source {
            Self::Discovery(url) | Self::Jwks(url) if url.scheme() != "https" && !is_plain_loopback(url) => {
                Err(fail("keys must come over https://, or over http:// from loopback"))
            }
            _ => Ok(source),
        }
    }
}

fn is_plain_loopback(url: &Url) -> bool {
    url.scheme() == "http"
        && url.host().is_some_and(|host| match host {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        })
}

async fn download(url: &Url) -> Result<bytes::Bytes, Error> {
    let builder =
        reqwest::Client::builder().user_agent(USER_AGENT).timeout(FETCH_TIMEOUT).https_only(!is_plain_loopback(url));
    let builder =
        if is_plain_loopback(url) { builder.no_proxy().redirect(reqwest::redirect::Policy::none()) } else { builder };
    let reply = builder.build()?.get(url.clone()).send().await?.error_for_status()?;
    Ok(Limited::new(reqwest::Body::from(reply), MAX_DOCUMENT_BYTES).collect().await?.to_bytes())
}

impl KeySet {
    /// Keys in a file are read at once, so that a wrong file is a mistake in the settings.
    pub(crate) fn new(name: &str, source: KeySource, metrics: Arc<Metrics>) -> Result<Self, SettingsError> {
        let mut keys = Vec::new();
        if let KeySource::File(file) = &source {
            let fail = |cause: Error| SettingsError::of(&format!("jwks_file {}", file.display()), cause);
            keys = std::fs::read(file).map_err(Error::from).and_then(|document| read_keys(&document)).map_err(fail)?;
            if keys.is_empty() {
                return Err(fail("it has no RSA or EC key for signatures".into()));
            }
        }
        let keys = ArcSwap::from_pointee(keys.into_iter().map(Arc::new).collect());
        Ok(Self {
            name: name.to_owned(),
            stated_issuer: ArcSwapOption::empty(),
            source,
            keys,
            fetches: Arc::default(),
            has_answered: AtomicBool::new(false),
            metrics,
        })
    }

    /// Whether no keys have been read yet, as opposed to the authority having none.
    pub(crate) fn is_unknown(&self) -> bool {
        self.keys.load().is_empty() && !self.has_answered.load(Ordering::Relaxed)
    }

    /// Starts a fetch in the background if the keys are older than `age`.
    pub(crate) fn refresh_if_older(self: &Arc<Self>, age: Duration) {
        let Ok(fetches) = self.fetches.clone().try_lock_owned() else { return };
        let is_older = |at: Option<Instant>, age: Duration| at.is_none_or(|at| at.elapsed() >= age);
        if is_older(fetches.succeeded_at, age) && is_older(fetches.tried_at, age.min(REFETCH_INTERVAL)) {
            tokio::spawn(self.clone().fetch(fetches));
        }
    }

    /// Fetches the keys because a token names one that is not here, unless that was done a moment ago.
    pub(crate) async fn refetch(self: &Arc<Self>) {
        let asked_at = Instant::now();
        let mut fetches = self.fetches.clone().lock_owned().await;
        let interval = if self.is_unknown() { FIRST_FETCH_INTERVAL } else { REFETCH_INTERVAL };
        if fetches.tried_at < Some(asked_at) && fetches.demanded_at.is_none_or(|at| at.elapsed() >= interval) {
            fetches.demanded_at = Some(Instant::now());
            // A task of its own, so that a caller who hangs up does not take the fetch from the others.
            let _ = tokio::spawn(self.clone().fetch(fetches)).await;
        }
    }

    async fn fetch(self: Arc<Self>, mut fetches: OwnedMutexGuard<Fetches>) {
        let fetched = self.load().await;
        fetches.tried_at = Some(Instant::now());
        self.metrics.count_key_fetch(&self.name, fetched.is_ok());
        match fetched {
            Ok(keys) => {
                let old = self.keys.load_full();
                let keep_or_add =
                    |key: Key| old.iter().find(|known| known.jwk == key.jwk).cloned().unwrap_or_else(|| Arc::new(key));
                self.keys.store(Arc::new(keys.into_iter().map(keep_or_add).collect()));
                fetches.succeeded_at = fetches.tried_at;
                self.has_answered.store(true, Ordering::Relaxed);
            }
            Err(error) => {
                let cause =
                    std::iter::successors(Some(&*error as &dyn std::error::Error), |error| (*error).source()).last();
                let cause = cause.map(ToString::to_string);
                tracing::warn!(
                    issuer = self.name,
                    cause,
                    "cannot fetch the authority's keys; if there are earlier ones, they stay in use"
                );
            }
        }
    }

    async fn load(&self) -> Result<Vec<Key>, Error> {
        #[derive(Deserialize)]
        struct Discovery {
            jwks_uri: Url,
            issuer: Option<String>,
        }
        match &self.source {
            KeySource::File(file) => read_keys(&tokio::fs::read(file).await?),
            KeySource::Jwks(url) => read_keys(&download(url).await?),
            KeySource::Discovery(url) => {
                let Discovery { jwks_uri, issuer } = json(&download(url).await?)?;
                self.stated_issuer.store(issuer.map(Arc::new));
                if is_plain_loopback(&jwks_uri) && !is_plain_loopback(url) {
                    return Err("its jwks_uri is not https://".into());
                }
                read_keys(&download(&jwks_uri).await?)
            }
        }
    }
}
