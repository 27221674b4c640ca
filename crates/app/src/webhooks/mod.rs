//! Delivering webhooks, at least once. Each endpoint of the settings file has a loop of its own.

mod dispatch;
mod endpoint;
mod feeds;
mod guard;
mod stored;

use std::time::Duration;

use futures_util::{StreamExt, stream};
use sluza_domain::Timing;
use sluza_limiter::Moment;
use sluza_store::{Delivery, Feed, Store, StoreError};
use strum::VariantArray;
use tokio::time::{sleep, timeout};

pub(crate) use self::dispatch::WebhookClient;
pub(crate) use self::endpoint::Endpoint;
use self::endpoint::{CALL_TIMEOUT, Failure};
pub use self::endpoint::{WebhookSettings, check_webhooks};
use self::feeds::{Entry, read_feed};
pub use self::stored::{NewWebhook, Replay};
use crate::app::App;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

const PARALLEL_CALLS: usize = 16;
/// The longest delay after rounds in which every call failed. It keeps a backlog from hammering a receiver that is
/// down.
const LONGEST_DELAY: Duration = Duration::from_secs(10);

impl Endpoint {
    pub(crate) async fn register(&self, store: &Store) -> Result<(), StoreError> {
        for feed in Feed::VARIANTS {
            store.webhook_cursor(&self.subscription.name, *feed).await?;
        }
        Ok(())
    }

    pub(crate) async fn run(&self, app: &App) {
        let mut delay = Duration::ZERO;
        while app.stopping.run_until_cancelled(sleep(delay)).await.is_some() && !app.stopping.is_cancelled() {
            let has_more = self.collect(&app.store).await.unwrap_or(false);
            delay = match self.deliver(&app.store).await {
                Ok(Round::Delivered) => Duration::ZERO,
                Ok(Round::NothingDue) if has_more => Duration::ZERO,
                Ok(Round::AllFailed) => (delay * 2).clamp(POLL_INTERVAL, LONGEST_DELAY),
                // The engine logs database errors.
                Ok(Round::NothingDue) | Err(_) => POLL_INTERVAL,
            };
        }
    }

    /// Calls the endpoint straight from memory, until it answers or there is a newer event. Never returns.
    pub(crate) async fn deliver_unstored_alerts(&self, app: &App) {
        let mut latest = app.unstored_alerts.subscribe();
        loop {
            let event =
                latest.borrow_and_update().clone().and_then(|alert| self.subscription.delivery(&Entry::Alert(alert)));
            let has_failed = match event {
                Some(sluza_store::NewDelivery { event_id, body, .. }) => {
                    self.call(&Delivery { event_id, body, tries: 1 }).await.is_err()
                }
                None => false,
            };
            let _ = timeout(if has_failed { LONGEST_DELAY } else { Duration::MAX }, latest.changed()).await;
        }
    }

    /// Turns the next page of each feed into deliveries, and says whether there was anything.
    async fn collect(&self, store: &Store) -> Result<bool, StoreError> {
        let mut has_moved = false;
        for feed in Feed::VARIANTS {
            let from = store.webhook_cursor(&self.subscription.name, *feed).await?;
            let entries = read_feed(store, *feed, None, from).await?;
            if let Some((to, _)) = entries.last() {
                let (to, events) =
                    (*to, entries.iter().filter_map(|(_, entry)| self.subscription.delivery(entry)).collect());
                store.add_deliveries(&self.subscription.name, *feed, (from, to), events).await?;
                has_moved = true;
            }
        }
        Ok(has_moved)
    }

    async fn deliver(&self, store: &Store) -> Result<Round, StoreError> {
        let claimed = store.claim_deliveries(&self.subscription.name, PARALLEL_CALLS, 2 * CALL_TIMEOUT).await?;
        if claimed.is_empty() {
            return Ok(Round::NothingDue);
        }
        let call = |delivery: Delivery| async move { (self.call(&delivery).await, delivery) };
        let called: Vec<_> = stream::iter(claimed).map(call).buffer_unordered(PARALLEL_CALLS).collect().await;
        let round = if called.iter().any(|(result, _)| result.is_ok()) { Round::Delivered } else { Round::AllFailed };
        let (mut results, mut failures) = (Vec::new(), Vec::new());
        for (result, delivery) in called {
            let next = result.as_ref().err().and_then(|failure| self.next_try(&delivery, failure, store.now()));
            failures.extend(result.err().map(|Failure { cause, .. }| sluza_domain::tenants::DeliveryFailure {
                event_id: delivery.event_id.clone(),
                at: store.wall(),
                tries: delivery.tries,
                cause,
                is_given_up: next.is_none(),
            }));
            results.push((delivery.event_id, next));
        }
        store.settle_deliveries(&self.subscription.name, results).await?;
        if !failures.is_empty() {
            store.add_delivery_failures(&self.subscription.name, failures).await?;
        }
        Ok(round)
    }

    fn next_try(&self, delivery: &Delivery, failure: &Failure, now: Moment) -> Option<Moment> {
        let (endpoint, event, tries, cause) =
            (&self.subscription.name, &delivery.event_id, delivery.tries, &failure.cause);
        let next = Timing { now, jitter: rand::random() }.next_delivery(tries, failure.retry_after);
        if next.is_some() {
            tracing::warn!(endpoint, event, tries, cause, "a webhook failed, and will be tried again");
        } else {
            tracing::error!(endpoint, event, tries, cause, "a webhook was given up; the feed still has its event");
        }
        next
    }
}

enum Round {
    NothingDue,
    Delivered,
    AllFailed,
}
