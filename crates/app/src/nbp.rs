//! Average exchange rates from the National Bank of Poland: table A on each business day, and table B each week.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use jiff::civil::Date;
use jiff::civil::Weekday::Wednesday;
use jiff::{Timestamp, ToSpan};
use reqwest::StatusCode;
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
    failure: Mutex<Option<Failure>>,
}

#[derive(Clone)]
struct Failure {
    at: Instant,
    /// The currency and the day, if NBP answered and only that rate is missing.
    only: Option<(String, Date)>,
    cause: String,
}

#[derive(Clone, Copy)]
enum Series {
    Daily,
    Weekly,
}

impl Series {
    /// The day of its last table before `day`. Table B comes on Wednesdays, or earlier if that is a holiday.
    fn last_before(self, day: Date) -> Date {
        let wednesdays =
            day.saturating_sub(14.days()).series(1.day()).take(21).filter(|own| own.weekday() == Wednesday);
        let weekly = wednesdays.map(|wednesday| business_day_before(wednesday.saturating_add(1.day())));
        match self {
            Self::Daily => business_day_before(day),
            Self::Weekly => weekly.filter(|published| *published < day).max().unwrap_or(day),
        }
    }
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

    /// Złoty for one unit, in the last table before `day`. A published rate never changes, so it is stored.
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
        let (series, body) = self.tables_around(currency, day).await?;
        let Table { rates } = serde_json::from_slice(&body).map_err(|error| error.to_string())?;
        let is_published = rates.iter().any(|quote| quote.effective_date >= series.last_before(day));
        let last = rates.iter().filter(|quote| quote.effective_date < day).max_by_key(|quote| quote.effective_date);
        last.map(|quote| quote.mid.round_dp(6)).filter(|mid| is_published && *mid > Decimal::ZERO).ok_or(None)
    }

    async fn tables_around(&self, currency: &str, day: Date) -> Result<(Series, bytes::Bytes), String> {
        let Shared { base_url, client, failure } = &*self.0;
        check_is_safe(base_url)?;
        let client =
            client.get_or_init(|| client_for(base_url, CALL_TIMEOUT).map_err(|error| error.to_string())).clone()?;
        let wanted = (currency.to_owned(), day);
        let last_failure = || failure.lock().unwrap_or_else(PoisonError::into_inner);
        let applies = |Failure { at, only, .. }: &Failure| {
            at.elapsed() < FAILURE_MEMORY && only.as_ref().is_none_or(|only| *only == wanted)
        };
        if let Some(Failure { cause, .. }) = last_failure().clone().filter(applies) {
            return Err(cause);
        }
        let fetch = async |series: Series| -> reqwest::Result<(Series, bytes::Bytes)> {
            let url = self.url(series, currency, day);
            Ok((series, client.get(url).send().await?.error_for_status()?.bytes().await?))
        };
        let fetched = match fetch(Series::Daily).await {
            // Each currency is in one table only.
            Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => fetch(Series::Weekly).await,
            fetched => fetched,
        };
        fetched.map_err(|error| {
            let only = error.is_status().then_some(wanted);
            let cause = error.without_url().to_string();
            *last_failure() = Some(Failure { at: Instant::now(), only, cause: cause.clone() });
            cause
        })
    }

    fn url(&self, series: Series, currency: &str, day: Date) -> Url {
        let table = if matches!(series, Series::Daily) { "a" } else { "b" };
        let from = series.last_before(day).saturating_sub(10.days()).to_string();
        let to = day.saturating_add(10.days()).min(in_warsaw(Timestamp::now()).date()).to_string();
        let path = ["api", "exchangerates", "rates", table, &currency.to_lowercase(), &from, &to, ""];
        let mut url = self.0.base_url.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path);
        url.set_query(Some("format=json"));
        url
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn table_b_is_from_the_last_wednesday_or_the_day_before_a_holiday() {
        // 11 November 2026 is a Wednesday and a holiday.
        for (day, table) in [(5, 4), (10, 4), (11, 10), (12, 10), (18, 10), (19, 18)] {
            assert_eq!(Series::Weekly.last_before(date(2026, 11, day)), date(2026, 11, table), "{day}");
        }
    }
}
