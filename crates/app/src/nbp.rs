//! Average exchange rates from the National Bank of Poland's table A.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use rust_decimal::Decimal;
use serde::Deserialize;
use sluza_domain::{Reason, ReasonCode, RequestMessage};
use sluza_invoice::{business_day_before, in_warsaw};
use sluza_store::{Store, StoreError};
use url::Url;

use crate::outbound::{check_is_safe, client_for};

const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// A failure answers for this long, so that many waiting invoices do not each call NBP and each wait for it.
const FAILURE_MEMORY: Duration = Duration::from_secs(1);

/// Clones share one client, which is made on first use.
#[derive(Clone)]
pub struct Nbp(Arc<Shared>);

struct Shared {
    base_url: Url,
    client: OnceLock<Result<reqwest::Client, String>>,
    /// When a call last failed, the path if only that one failed, and the cause.
    failure: Mutex<Option<(Instant, Option<Url>, String)>>,
}

#[derive(Deserialize)]
struct Table {
    rates: Vec<Quote>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Quote {
    effective_date: Date,
    mid: Decimal,
}

impl Nbp {
    pub fn new(base_url: Url) -> Self {
        Self(Arc::new(Shared { base_url, client: OnceLock::new(), failure: Mutex::default() }))
    }

    pub(crate) fn base_url(&self) -> &Url {
        &self.0.base_url
    }

    /// Złoty for one unit, on the last business day before `day`. A published rate never changes, so it is stored.
    pub(crate) async fn rate_before(
        &self,
        currency: &str,
        day: Date,
        store: Option<&Store>,
    ) -> Result<Result<Decimal, Reason>, StoreError> {
        if let Some(store) = store
            && let Some(rate) = store.exchange_rate(currency, day).await?.and_then(|rate| rate.parse().ok())
        {
            return Ok(Ok(rate));
        }
        let rate = self.published_rate(currency, day).await;
        if let (Some(store), Ok(rate)) = (store, &rate) {
            store.cache_exchange_rate(currency, day, rate.to_string()).await?;
        }
        let missing = |cause: Option<String>| RequestMessage::NoExchangeRate {
            currency: currency.into(),
            day: business_day_before(day),
            cause,
        };
        Ok(rate.map_err(|cause| Reason::new(ReasonCode::NoExchangeRate, missing(cause))))
    }

    /// An older rate serves only if a later table shows that NBP published none on the wanted day.
    async fn published_rate(&self, currency: &str, day: Date) -> Result<Decimal, Option<String>> {
        let wanted = business_day_before(day);
        let from = wanted.saturating_sub(10.days()).to_string();
        let to = day.saturating_add(10.days()).min(in_warsaw(Timestamp::now()).date()).to_string();
        let body = self.get(&["api", "exchangerates", "rates", "a", &currency.to_lowercase(), &from, &to, ""]).await?;
        let Table { rates } = serde_json::from_slice(&body).map_err(|error| error.to_string())?;
        let is_published = rates.iter().any(|quote| quote.effective_date >= wanted);
        let last = rates.iter().filter(|quote| quote.effective_date < day).max_by_key(|quote| quote.effective_date);
        last.map(|quote| quote.mid.round_dp(6)).filter(|mid| is_published && *mid > Decimal::ZERO).ok_or(None)
    }

    async fn get(&self, path: &[&str]) -> Result<bytes::Bytes, String> {
        let Shared { base_url, client, failure } = &*self.0;
        check_is_safe(base_url)?;
        let client =
            client.get_or_init(|| client_for(base_url, CALL_TIMEOUT).map_err(|error| error.to_string())).clone()?;
        let mut url = base_url.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path);
        url.set_query(Some("format=json"));
        let last_failure = || failure.lock().unwrap_or_else(PoisonError::into_inner);
        let applies = |(at, only, _): &(Instant, Option<Url>, String)| {
            at.elapsed() < FAILURE_MEMORY && only.as_ref().is_none_or(|only| *only == url)
        };
        if let Some((.., cause)) = last_failure().clone().filter(applies) {
            return Err(cause);
        }
        let fetch = async { client.get(url.clone()).send().await?.error_for_status()?.bytes().await };
        fetch.await.map_err(|error| {
            let only = error.is_status().then(|| url.clone());
            let cause = error.without_url().to_string();
            *last_failure() = Some((Instant::now(), only, cause.clone()));
            cause
        })
    }
}
