//! Making, testing and replaying webhooks through the API.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use sluza_domain::tenants::{Action, FeedPlaces, SecretPurpose, StoredWebhook};
use sluza_domain::{ReasonCode, TenantMessage};
use sluza_store::{Delivery, Feed};
use strum::VariantArray;
use url::Url;
use utoipa::ToSchema;

use super::dispatch::{start_in, subscription};
use super::endpoint::chosen_events;
use super::feeds::read_feed;
use super::guard;
use crate::error::{AppError, Result};
use crate::reports::WebhookReport;
use crate::{App, Caller};

const MAX_URL_BYTES: usize = 2_000;
const MAX_FOR_A_KEY: usize = 20;
const MAX_REPLAYED: usize = 10_000;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    url: String,
    /// Identifiers or names. By default, all that the key sees.
    contexts: Option<Vec<String>>,
    /// By default, those that a webhook in the settings file receives.
    events: Option<Vec<String>>,
}

/// Without either field, all events since the webhook was made.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    #[schema(value_type = Option<String>, format = DateTime)]
    since: Option<Timestamp>,
    event_id: Option<String>,
}

impl App {
    async fn check_webhook_url(&self, typed: &str) -> Result<Url> {
        let url = Url::parse(typed).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.filter(|url| url.as_str().len() <= MAX_URL_BYTES);
        let url = url.ok_or_else(|| AppError::bad_request(TenantMessage::InvalidWebhookUrl))?;
        // A name that cannot be looked up now is checked again before each call, as every name is.
        let resolves_privately = async |name: &str| {
            matches!(tokio::time::timeout(LOOKUP_TIMEOUT, guard::public_addresses(name)).await, Ok(Ok(None)))
        };
        let is_refused = !self.webhook_client.load().allows_private
            && match url.domain() {
                _ if guard::is_plainly_private(&url) => true,
                Some(name) => resolves_privately(name).await,
                None => false,
            };
        if is_refused { Err(AppError::bad_request(TenantMessage::PrivateWebhookUrl)) } else { Ok(url) }
    }

    /// It receives only what happens after this call.
    pub async fn create_webhook(&self, caller: &Caller, new: NewWebhook) -> Result<WebhookReport> {
        let owner = caller.webhook_owner(true)?;
        let contexts = match &new.contexts {
            Some(typed) => Some(self.named_contexts(caller, typed).await?),
            None => caller.contexts().map(<[_]>::to_vec),
        };
        if contexts.as_ref().is_some_and(Vec::is_empty) {
            return Err(AppError::bad_request(TenantMessage::NoContexts));
        }
        if owner.is_some() && self.store.webhooks(owner).await?.len() >= MAX_FOR_A_KEY {
            return Err(AppError::new(ReasonCode::Conflict, TenantMessage::TooManyWebhooks { max: MAX_FOR_A_KEY }));
        }
        let events = BTreeSet::from_iter(chosen_events(new.events).map_err(AppError::bad_request)?);
        let url = self.check_webhook_url(new.url.trim()).await?;
        let webhook = StoredWebhook {
            id: format!("wh_{}", self.engine.new_id()),
            url: url.to_string(),
            contexts,
            events: events.into_iter().collect(),
            owner,
            expires_at: owner.and(caller.expires_at()),
            created_at: self.now(),
            starts_after: FeedPlaces::default(),
        };
        let secret = format!("whsec_{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()));
        let sealed = self.keyring()?.seal(&webhook.id, SecretPurpose::Webhook, 1, &secret.as_str().into());
        let entry =
            caller.did(Action::WebhookCreated).about(&webhook.id).with_detail(url.host_str().unwrap_or_default());
        let (entry, stored) =
            (entry.in_only_context(webhook.contexts.as_deref()), self.those_stored(webhook.contexts.as_deref()));
        match self.store.add_webhook(webhook.clone(), stored, sealed, entry).await? {
            true => Ok(WebhookReport { secret: Some(secret), ..webhook.into() }),
            false => Err(AppError::new(ReasonCode::Conflict, TenantMessage::ChangedMeanwhile)),
        }
    }

    pub async fn webhooks(&self, caller: &Caller) -> Result<Vec<WebhookReport>> {
        Ok(self.store.webhooks(caller.webhook_owner(false)?).await?.into_iter().map(Into::into).collect())
    }

    /// Another key's webhook gets the same answer as one that does not exist.
    async fn own_webhook(&self, caller: &Caller, id: &str, is_change: bool) -> Result<StoredWebhook> {
        let owner = caller.webhook_owner(is_change)?;
        let found = self.store.webhook(id).await?.filter(|own| owner.is_none() || own.owner == owner);
        found.ok_or_else(|| AppError::not_found(TenantMessage::NoSuchWebhook))
    }

    /// With its failures.
    pub async fn webhook(&self, caller: &Caller, id: &str) -> Result<WebhookReport> {
        let webhook = self.own_webhook(caller, id, false).await?;
        let (pending, failures) = self.store.delivery_state(id).await?;
        let failures = failures.into_iter().map(Into::into).collect();
        Ok(WebhookReport { pending: Some(pending), failures: Some(failures), ..webhook.into() })
    }

    pub async fn delete_webhook(&self, caller: &Caller, id: &str) -> Result<()> {
        let webhook = self.own_webhook(caller, id, true).await?;
        let entry = caller.did(Action::WebhookDeleted).about(id).in_only_context(webhook.contexts.as_deref());
        Ok(self.store.delete_webhook(webhook.id, entry).await?)
    }

    /// Sends the event `webhook.test` once, and returns why it failed if it did.
    pub async fn test_webhook(&self, caller: &Caller, id: &str) -> Result<Option<String>> {
        let endpoint = self.stored_endpoint(&self.own_webhook(caller, id, true).await?).await?;
        let event_id = format!("test_{}", self.engine.new_id());
        let event = json!({ "id": event_id, "type": "webhook.test", "timestamp": self.now(), "data": { "id": id } });
        let delivery = Delivery { event_id, body: event.to_string(), tries: 1 };
        Ok(endpoint.call(&delivery).await.err().map(|failure| failure.cause))
    }

    /// Queues past events again under their own ids, and says how many.
    pub async fn replay_webhook(&self, caller: &Caller, id: &str, replay: Replay) -> Result<usize> {
        let mut webhook = self.own_webhook(caller, id, true).await?;
        // Its key no longer sees a context that has left the settings file.
        webhook.contexts.iter_mut().for_each(|contexts| contexts.retain(|context| caller.sees(context)));
        let (subscription, mut found) = (subscription(&webhook), Vec::new());
        for feed in Feed::VARIANTS {
            let mut page = read_feed(&self.store, *feed, webhook.contexts.clone(), start_in(&webhook, *feed)).await?;
            while let Some((last, _)) = page.last() {
                let recent = page.iter().filter(|(_, entry)| Some(entry.at()) >= replay.since);
                let wanted = recent.filter_map(|(_, entry)| subscription.delivery(entry));
                found.extend(wanted.filter(|own| replay.event_id.as_ref().is_none_or(|id| *id == own.event_id)));
                if found.len() > MAX_REPLAYED {
                    return Err(AppError::bad_request(TenantMessage::TooManyToReplay { max: MAX_REPLAYED }));
                }
                page = read_feed(&self.store, *feed, webhook.contexts.clone(), *last).await?;
            }
        }
        let count = found.len();
        self.store.deliver_again(found).await?;
        self.record(caller.did(Action::WebhookReplayed).about(id).in_only_context(webhook.contexts.as_deref())).await?;
        Ok(count)
    }
}
