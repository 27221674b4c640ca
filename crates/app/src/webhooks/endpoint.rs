//! One receiver of webhooks, and one signed call to it, as Standard Webhooks describes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use serde::Deserialize;
use sluza_domain::{Directory, TenantMessage};
use sluza_invoice::Hash;
use sluza_store::Delivery;
use standardwebhooks::Webhook;
use url::Url;

use super::feeds::Subscription;
use crate::caller::Caller;
use crate::error::SetupError;
use crate::messages::{Audience, Wording};
use crate::outbound::client_for;
use crate::secrets::read_secret;
use crate::workers::WorkerSettings;

pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_NAME_BYTES: usize = 1_000;
const MIN_SECRET_BYTES: usize = 24;
const DEFAULT_EVENTS: &[&str] = &[
    "invoice.issued_offline",
    "invoice.accepted",
    "invoice.rejected",
    "invoice.blocked",
    "purchase.received",
    "alert.fired",
    "alert.cleared",
];
const OTHER_EVENTS: &[&str] = &["invoice.cancelled", "invoice.skipped", "invoice.resumed", "invoice.upo_stored"];

#[derive(Clone, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct WebhookSettings {
    url: Url,
    /// Lets an endpoint keep its place in the feed when its URL changes.
    name: Option<String>,
    secret_env: Option<String>,
    secret_file: Option<PathBuf>,
    contexts: Option<Vec<String>>,
    events: Option<Vec<String>>,
}

/// Reads the webhooks' secrets, as a server does when it starts.
pub fn check_webhooks(settings: &WorkerSettings, directory: &Directory) -> Result<(), SetupError> {
    Endpoint::all(settings, directory).map(drop)
}

pub(crate) struct Endpoint {
    pub(super) subscription: Subscription,
    pub(super) url: Url,
    /// Several, while one is being replaced.
    pub(super) secrets: Vec<Webhook>,
    pub(super) client: reqwest::Client,
    /// Why it must not be called.
    pub(super) obstacle: Option<&'static str>,
}

pub(super) fn chosen_events(typed: Option<Vec<String>>) -> Result<Vec<String>, TenantMessage> {
    let events = typed.unwrap_or_else(|| DEFAULT_EVENTS.iter().map(|&event| event.into()).collect());
    let known = [DEFAULT_EVENTS, OTHER_EVENTS].concat();
    match events.iter().find(|event| !known.contains(&event.as_str())) {
        Some(unknown) => Err(TenantMessage::UnknownEvent { event: unknown.clone(), known: known.join(", ") }),
        None => Ok(events),
    }
}

pub(super) fn read_secrets(text: &str) -> Option<Vec<Webhook>> {
    let read = |secret: &str| {
        let bytes = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok()?;
        (bytes.len() >= MIN_SECRET_BYTES).then(|| Webhook::from_bytes(bytes).ok())?
    };
    text.split_whitespace().map(read).collect()
}

pub(super) struct Failure {
    pub(super) cause: String,
    pub(super) retry_after: Duration,
}

impl Endpoint {
    pub(crate) fn all(settings: &WorkerSettings, directory: &Directory) -> Result<Vec<Self>, SetupError> {
        let mut names = BTreeSet::new();
        let read = |(webhook, number): (&WebhookSettings, usize)| {
            let fail = |cause: String| SetupError(format!("webhook {number}: {cause}"));
            let endpoint = Self::new(webhook, &settings.folder, directory).map_err(fail)?;
            let is_new = names.insert(endpoint.subscription.name.clone());
            if is_new { Ok(endpoint) } else { Err(fail("give it a name of its own".into())) }
        };
        settings.webhooks.iter().zip(1..).map(read).collect()
    }

    fn new(settings: &WebhookSettings, folder: &Path, directory: &Directory) -> Result<Self, String> {
        let url = settings.url.clone();
        if !matches!(url.scheme(), "http" | "https") {
            return Err("url must start with https:// or http://".into());
        }
        let events = chosen_events(settings.events.clone()).map_err(|why| why.words(Audience::COMMAND_LINE))?;
        let find = |typed: &String| directory.find(typed).cloned().ok_or(format!("there is no context {typed:?}"));
        let contexts = settings.contexts.as_ref().map(|all| all.iter().map(find).collect::<Result<BTreeSet<_>, _>>());

        if settings.name.as_ref().is_some_and(|name| name.len() > MAX_NAME_BYTES) {
            return Err(format!("its name is longer than {MAX_NAME_BYTES} bytes"));
        }
        let digest = Hash::of(url.as_str().as_bytes()).to_string();
        let name =
            settings.name.clone().unwrap_or_else(|| format!("{}#{digest:.8}", url.host_str().unwrap_or_default()));
        Ok(Self {
            subscription: Subscription {
                reader: Caller::reader(name.clone(), contexts.transpose()?.map(Vec::from_iter)),
                name,
                events,
            },
            obstacle: None,
            secrets: secrets(settings, folder)?,
            client: client_for(&url, CALL_TIMEOUT).map_err(|error| error.to_string())?,
            url,
        })
    }

    pub(super) async fn call(&self, delivery: &Delivery) -> Result<(), Failure> {
        if let Some(obstacle) = self.obstacle {
            return Err(Failure { cause: obstacle.into(), retry_after: Duration::ZERO });
        }
        let Delivery { event_id, body, .. } = delivery;
        let now = Timestamp::now().as_second();
        let sign = |secret: &Webhook| secret.sign(event_id, now, body.as_bytes()).expect("the body is UTF-8");
        let request = self
            .client
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", event_id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", self.secrets.iter().map(sign).collect::<Vec<_>>().join(" "));
        match request.body(body.clone()).send().await {
            Ok(reply) if reply.status().is_success() => Ok(()),
            Ok(reply) => {
                let seconds =
                    reply.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u16>().ok());
                let retry_after = Duration::from_secs(seconds.unwrap_or(0).into());
                Err(Failure { cause: format!("it answered {}", reply.status().as_u16()), retry_after })
            }
            Err(error) => {
                let error: &dyn std::error::Error = &error.without_url();
                let cause = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
                Err(Failure { cause: cause.to_string(), retry_after: Duration::ZERO })
            }
        }
    }
}

fn secrets(settings: &WebhookSettings, folder: &Path) -> Result<Vec<Webhook>, String> {
    let text = read_secret("secret", settings.secret_env.as_deref(), settings.secret_file.as_deref(), folder);
    let text = text.map_err(|why| why.words(Audience::COMMAND_LINE))?;
    let text = text.ok_or("it needs secret_env or secret_file")?;
    read_secrets(&text).ok_or_else(|| {
        format!(
            "its secret must be {MIN_SECRET_BYTES} bytes or more in Base64, such as `openssl rand -base64 32` prints"
        )
    })
}
