//! Stripe's API. Each call here is safe to repeat, and is repeated a few times after a 429 or a failure.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::{Client, Method, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sluza_domain::StripeMessage;
use sluza_invoice::issuing::one_line;
use url::{Url, form_urlencoded};

use crate::WriteBack;
use crate::objects::{Document, Kind, List, TaxRate, id_of};

const TRIES: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Stripe allows an invoice 250 lines.
const MAX_PAGES_OF_LINES: usize = 100;
const MAX_MESSAGE_CHARS: usize = 500;
/// The same call would get these again, until a person changes something.
const REFUSALS: [StatusCode; 4] =
    [StatusCode::BAD_REQUEST, StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN, StatusCode::NOT_FOUND];
/// The first version that has the route.
const VERSION_WITH_INVOICE_PAYMENTS: &str = "2025-03-31.basil";

pub struct Api {
    client: Client,
    base_url: Url,
    key: SecretString,
}

/// Each segment is escaped alone, so an id cannot change the route.
fn below(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    url.path_segments_mut().expect("an http URL has a path").pop_if_empty().extend(segments);
    url
}

async fn refusal(reply: Response) -> StripeMessage {
    let status = reply.status();
    let body: Value = reply.bytes().await.ok().and_then(|body| serde_json::from_slice(&body).ok()).unwrap_or_default();
    let text = body["error"]["message"].as_str().or(status.canonical_reason()).unwrap_or_default();
    StripeMessage::Refused { status: status.as_u16(), text: one_line(text, MAX_MESSAGE_CHARS) }
}

/// Stripe's refusal is no failure here, but `None`.
fn unless_refused<T>(result: Result<T, StripeMessage>) -> Result<Option<T>, StripeMessage> {
    match result {
        Err(StripeMessage::Refused { .. }) => Ok(None),
        other => other.map(Some),
    }
}

impl Kind {
    fn collection(self) -> &'static str {
        if self == Self::Invoice { "invoices" } else { "credit_notes" }
    }
}

impl Api {
    /// `base_url` must be an HTTP one.
    pub fn new(client: Client, base_url: Url, key: SecretString) -> Self {
        Self { client, base_url, key }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        fields: &[(&str, &str)],
    ) -> Result<T, StripeMessage> {
        let (mut url, mut wait) = (below(&self.base_url, &[&["v1"], path].concat()), FIRST_WAIT);
        let mut form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        if method == Method::GET && !form.is_empty() {
            url.set_query(Some(&std::mem::take(&mut form)));
        }
        let mut tried = 0;
        loop {
            tried += 1;
            let mut request = self.client.request(method.clone(), url.clone()).bearer_auth(self.key.expose_secret());
            if path == ["invoice_payments"] {
                request = request.header("stripe-version", VERSION_WITH_INVOICE_PAYMENTS);
            }
            let sent =
                request.header("content-type", "application/x-www-form-urlencoded").body(form.clone()).send().await;
            let (cause, is_temporary) = match sent {
                Err(error) => (StripeMessage::Unreachable { cause: error.without_url().to_string() }, true),
                Ok(reply) if reply.status().is_success() => {
                    match reply.bytes().await.ok().and_then(|body| serde_json::from_slice(&body).ok()) {
                        Some(value) => return Ok(value),
                        None => (StripeMessage::UnreadableReply, true),
                    }
                }
                Ok(reply) => {
                    let (status, header) = (reply.status(), |name: &str| reply.headers().get(name)?.to_str().ok());
                    wait = wait.max(Duration::from_secs(
                        header("retry-after").and_then(|text| text.parse().ok()).unwrap_or(0),
                    ));
                    let is_busy_or_failing = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
                    let is_temporary = header("stripe-should-retry").map_or(is_busy_or_failing, |word| word == "true");
                    if !is_temporary && REFUSALS.contains(&status) {
                        return Err(refusal(reply).await);
                    }
                    (StripeMessage::Answered { status: status.to_string() }, is_temporary)
                }
            };
            if !is_temporary || tried == TRIES || wait > LONGEST_WAIT {
                return Err(cause);
            }
            tokio::time::sleep(wait).await;
            wait *= 2;
        }
    }

    pub async fn invoice(&self, id: &str) -> Result<Value, StripeMessage> {
        self.call(Method::GET, &["invoices", id], &[]).await
    }

    pub async fn tax_rate(&self, id: &str) -> Result<TaxRate, StripeMessage> {
        self.call(Method::GET, &["tax_rates", id], &[]).await
    }

    /// `None` also if the key may not read products, which an invoice can do without.
    pub async fn product_name(&self, id: &str) -> Result<Option<String>, StripeMessage> {
        let product = unless_refused(self.call::<Value>(Method::GET, &["products", id], &[]).await)?;
        Ok(product.and_then(|product| product["name"].as_str().map(str::to_owned)))
    }

    /// The id of the invoice that a payment intent has paid, if it has paid one.
    pub async fn invoice_paid_by(&self, payment_intent: &str) -> Result<Option<String>, StripeMessage> {
        let fields = [("payment[type]", "payment_intent"), ("payment[payment_intent]", payment_intent)];
        let payments: List<Value> = self.call(Method::GET, &["invoice_payments"], &fields).await?;
        Ok(payments.data.iter().find_map(|payment| id_of(&payment["invoice"])).map(str::to_owned))
    }

    /// Adds the lines and the tax on shipping that `object`, read as `document`, leaves out.
    pub async fn complete(&self, object: &mut Value, document: &Document) -> Result<(), StripeMessage> {
        let path = [document.kind.collection(), &document.id];
        let mut lines = object["lines"]["data"].as_array().cloned().unwrap_or_default();
        let mut has_more = document.lines.has_more;
        // The embedded lines need not be the first of the list, so it is read from its start.
        lines.retain(|_| !has_more);
        for _ in 0..MAX_PAGES_OF_LINES {
            if !has_more {
                break;
            }
            let after = lines.last().and_then(|last| last["id"].as_str()).map(|id| ("starting_after", id));
            let fields = [&[("limit", "100")], after.as_slice()].concat();
            let page: List<Value> = self.call(Method::GET, &[&path[..], &["lines"]].concat(), &fields).await?;
            lines.extend(page.data);
            has_more = page.has_more;
        }
        object["lines"] = serde_json::json!({ "data": lines, "has_more": has_more });
        if document.lacks_shipping_tax() {
            let expanded: Value = self.call(Method::GET, &path, &[("expand[]", "shipping_cost.taxes")]).await?;
            object["shipping_cost"] = expanded["shipping_cost"].clone();
        }
        Ok(())
    }

    /// Up to 100 objects that were created since then, newest first, and whether there are more.
    pub async fn list(
        &self,
        kind: Kind,
        since: Timestamp,
        after: Option<&str>,
    ) -> Result<(Vec<Value>, bool), StripeMessage> {
        let since = since.as_second().to_string();
        let fields =
            [&[("limit", "100"), ("created[gte]", &since)], after.map(|id| ("starting_after", id)).as_slice()].concat();
        let page: List<Value> = self.call(Method::GET, &[kind.collection()], &fields).await?;
        Ok((page.data, page.has_more))
    }

    pub async fn write_metadata(&self, news: &WriteBack<'_>) -> Result<(), StripeMessage> {
        let metadata = news.metadata();
        let fields: Vec<(&str, &str)> = metadata.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        self.call::<Value>(Method::POST, &[news.document.kind.collection(), &news.document.id], &fields).await.map(drop)
    }

    /// Stripe refuses this for most finalised invoices, so it is a call of its own.
    pub async fn write_footer(&self, news: &WriteBack<'_>) -> Result<(), StripeMessage> {
        let Some(footer) = news.footer() else { return Ok(()) };
        let written = self.call::<Value>(Method::POST, &["invoices", &news.document.id], &[("footer", &footer)]).await;
        unless_refused(written).map(drop)
    }
}
