//! Average exchange rates from the National Bank of Poland's table A.

use jiff::ToSpan;
use jiff::civil::Date;
use rust_decimal::Decimal;
use serde::Deserialize;
use sluza_domain::StripeMessage;
use sluza_invoice::business_day_before;
use url::Url;

pub(super) struct Nbp {
    client: reqwest::Client,
    base_url: Url,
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
    /// `base_url` must be an HTTP one.
    pub(super) fn new(client: reqwest::Client, base_url: Url) -> Self {
        Self { client, base_url }
    }

    /// Złoty for one unit, on the last business day before `day`. An older rate serves only if a later
    /// table shows that NBP published none on that day.
    pub(super) async fn rate_before(&self, currency: &str, day: Date, today: Date) -> Result<Decimal, StripeMessage> {
        let wanted = business_day_before(day);
        let (from, to) =
            (wanted.saturating_sub(10.days()).to_string(), day.saturating_add(10.days()).min(today).to_string());
        let mut url = self.base_url.clone();
        let path = ["api", "exchangerates", "rates", "a", &currency.to_lowercase(), &from, &to, ""];
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path);
        url.set_query(Some("format=json"));
        let fetch = async { self.client.get(url).send().await?.error_for_status()?.bytes().await };
        let missing =
            |cause: Option<String>| StripeMessage::NoExchangeRate { currency: currency.into(), day: wanted, cause };
        let body = fetch.await.map_err(|error| missing(Some(error.without_url().to_string())))?;
        let Table { rates } = serde_json::from_slice(&body).map_err(|error| missing(Some(error.to_string())))?;
        let is_published = rates.iter().any(|quote| quote.effective_date >= wanted);
        let last = rates.iter().filter(|quote| quote.effective_date < day).max_by_key(|quote| quote.effective_date);
        last.map(|quote| quote.mid).filter(|mid| is_published && *mid > Decimal::ZERO).ok_or_else(|| missing(None))
    }
}
