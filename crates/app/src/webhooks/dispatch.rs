//! Delivering for the webhooks in the store. They share one place in each feed, so that idle ones cost nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use secrecy::ExposeSecret;
use sluza_domain::TenantMessage;
use sluza_domain::tenants::{SecretPurpose, StoredWebhook};
use sluza_store::{Feed, Store};
use strum::VariantArray;
use tokio::time::{Instant, sleep};

use super::endpoint::{CALL_TIMEOUT, Endpoint, read_secrets};
use super::feeds::{Subscription, read_feed};
use super::guard::{self, PublicResolver};
use super::{LONGEST_DELAY, POLL_INTERVAL, Round};
use crate::error::{AppError, Result};
use crate::outbound::builder;
use crate::{App, Caller};

/// Each may wait 15 s for a receiver that does not answer.
const ENDPOINTS_AT_ONCE: usize = 32;
const FIRST_DELAY: Duration = Duration::from_secs(1);

/// One client serves all of these webhooks, since each new one reads the system's certificates.
#[derive(Clone, Default)]
pub(crate) struct WebhookClient {
    pub(crate) allows_private: bool,
    client: OnceLock<reqwest::Client>,
}

impl WebhookClient {
    pub(crate) fn new(allows_private: bool) -> Self {
        Self { allows_private, client: OnceLock::new() }
    }

    fn get(&self) -> std::io::Result<reqwest::Client> {
        if let Some(client) = self.client.get() {
            return Ok(client.clone());
        }
        // A proxy would look the name up itself.
        let builder = builder(CALL_TIMEOUT).no_proxy();
        let builder = if self.allows_private { builder } else { builder.dns_resolver(Arc::new(PublicResolver)) };
        let client = builder.build().map_err(std::io::Error::other)?;
        Ok(self.client.get_or_init(|| client).clone())
    }
}

pub(super) fn subscription(webhook: &StoredWebhook) -> Subscription {
    let reader = Caller::reader(webhook.id.clone(), webhook.contexts.clone());
    Subscription { name: webhook.id.clone(), reader, events: webhook.events.clone() }
}

pub(super) fn start_in(webhook: &StoredWebhook, feed: Feed) -> i64 {
    match feed {
        Feed::Changes => webhook.starts_after.changes,
        Feed::Purchases => webhook.starts_after.purchases,
        Feed::AlertEvents => webhook.starts_after.alert_events,
    }
}

impl App {
    pub(super) async fn stored_endpoint(&self, webhook: &StoredWebhook) -> Result<Endpoint> {
        let gone = || AppError::not_found(TenantMessage::NoSuchWebhook);
        let secret =
            self.open_secret(&self.store.secret(&webhook.id, SecretPurpose::Webhook).await?.ok_or_else(gone)?)?;
        let (url, client) = (webhook.url.parse().map_err(|_| gone())?, self.webhook_client.load());
        Ok(Endpoint {
            subscription: subscription(webhook),
            // The setting may have been on when the webhook was made.
            obstacle: (!client.allows_private && guard::is_plainly_private(&url)).then_some(guard::REFUSAL),
            url,
            secrets: read_secrets(secret.expose_secret()).ok_or_else(gone)?,
            client: client.get()?,
        })
    }

    /// Turns the next page of each feed into deliveries, and says whether there was anything.
    async fn collect_for_stored(&self) -> Result<bool> {
        let (store, mut has_moved) = (&self.store, false);
        for feed in Feed::VARIANTS {
            let from = store.webhook_cursor(Store::STORED_WEBHOOKS, *feed).await?;
            let page = read_feed(store, *feed, None, from).await?;
            let Some((to, _)) = page.last() else { continue };
            // They are read after the page, so each webhook that was made before one of its entries is among them.
            let webhooks =
                store.webhooks_for_contexts(page.iter().flat_map(|(_, entry)| entry.contexts()).collect()).await?;
            let mut deliveries = Vec::new();
            for webhook in webhooks.iter().filter(|own| own.expires_at.is_none_or(|at| at > self.now())) {
                let (subscription, start) = (subscription(webhook), start_in(webhook, *feed));
                let later = page.iter().filter(|(cursor, _)| *cursor > start);
                deliveries.extend(later.filter_map(|(_, entry)| subscription.delivery(entry)));
            }
            store.add_deliveries(Store::STORED_WEBHOOKS, *feed, (from, *to), deliveries).await?;
            has_moved = true;
        }
        Ok(has_moved)
    }

    async fn deliver_for_stored(&self, id: String) -> (String, Round) {
        let deliver = async {
            let Some(webhook) = self.store.webhook(&id).await? else { return Ok(Round::NothingDue) };
            let round = self.stored_endpoint(&webhook).await?.deliver(&self.store).await?;
            Ok::<Round, AppError>(round)
        };
        let result = deliver.await;
        if let Err(error @ (AppError::Refused(_) | AppError::File(_))) = &result {
            tracing::warn!(endpoint = id, %error, "this node cannot deliver for a webhook");
        }
        (id, result.unwrap_or(Round::AllFailed))
    }

    /// Returns after [`App::stop`], once the calls in flight have ended.
    pub(crate) async fn dispatch_webhooks(&self) {
        let (mut calling, mut busy) = (FuturesUnordered::new(), BTreeSet::<String>::new());
        // For each endpoint whose last round failed: when it may be called again, and its delay.
        let mut failing: BTreeMap<String, (Instant, Duration)> = BTreeMap::new();
        let mut delay = Duration::ZERO;
        while !self.stopping.is_cancelled() {
            let mut finding = std::pin::pin!(async move {
                self.stopping.run_until_cancelled(sleep(delay)).await;
                if self.stopping.is_cancelled() || !self.store.has_webhooks().await? {
                    return Ok((false, Vec::new()));
                }
                Ok::<_, AppError>((self.collect_for_stored().await?, self.store.webhooks_with_due_deliveries().await?))
            });
            let (has_more, mut due) = loop {
                tokio::select! {
                    // The engine logs database errors.
                    found = &mut finding => break found.unwrap_or_default(),
                    Some((id, round)) = calling.next() => {
                        busy.remove(&id);
                        let last = failing.remove(&id).map_or(FIRST_DELAY, |(_, last)| (last * 2).min(LONGEST_DELAY));
                        if matches!(round, Round::AllFailed) { failing.insert(id, (Instant::now() + last, last)); }
                    }
                }
            };
            failing.retain(|_, (at, _)| at.elapsed() < Duration::from_secs(3600));
            due.retain(|id| !busy.contains(id) && failing.get(id).is_none_or(|(at, _)| *at <= Instant::now()));
            // Those that fail get only half of the places, so that they cannot hold up the others.
            due.sort_by_key(|id| failing.contains_key(id));
            delay = if has_more || !due.is_empty() || !busy.is_empty() { POLL_INTERVAL / 10 } else { POLL_INTERVAL };
            for id in due {
                if busy.len() < if failing.contains_key(&id) { ENDPOINTS_AT_ONCE / 2 } else { ENDPOINTS_AT_ONCE } {
                    busy.insert(id.clone());
                    calling.push(self.deliver_for_stored(id));
                }
            }
        }
        calling.count().await;
    }
}
