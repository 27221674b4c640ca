//! Stripe's API. Each call here is safe to repeat, and is repeated a few times after a 429 or a failure.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::{Client, Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sluza_domain::StripeMessage;
use url::{Url, form_urlencoded};

use crate::objects::{Document, Kind, List, TaxRate};

const TRIES: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Stripe allows an invoice 250 lines.
const MAX_PAGES_OF_LINES: usize = 100;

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
            let request = self.client.request(method.clone(), url.clone()).bearer_auth(self.key.expose_secret());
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
                    (
                        StripeMessage::Answered { status: status.to_string() },
                        header("stripe-should-retry").map_or(is_busy_or_failing, |word| word == "true"),
                    )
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

    pub async fn write_back(&self, document: &Document, ksef_number: &str, link: &str) -> Result<(), StripeMessage> {
        let fields = [("metadata[ksef_number]", ksef_number), ("metadata[ksef_url]", link)];
        self.call::<Value>(Method::POST, &[document.kind.collection(), &document.id], &fields).await.map(drop)
    }
}
