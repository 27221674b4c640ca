//! The eConnect profile: a counter for each customer or identity, whose limit the replies tell.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use futures_util::future::try_join_all;
use http::{Response, StatusCode};
use serde_json::{Value, json};
use sluza_http::headers::{bearer_token, retry_after_seconds};
use sluza_http::{CustomerFinder, HttpError, SettingsError};
use sluza_invoice::Hash;
use sluza_ksef::TransportError;
use sluza_limiter::{Ageing, Claim, Moment, Permit, Store as _, Window};
use sluza_store::{PacedCaller, PacedQuota, Store, StoreError};
use tokio::sync::oneshot;

use crate::queues::Stop;
use crate::settings::Settings;
use crate::{Forwarded, HeldCall, Proxy, log_if_failed, too_many, upstream};

/// The policy's limits, which serve where replies carry none.
const CUSTOMER_CALLS: u32 = 500;
const IDENTITY_CALLS: u32 = 20;
const DEFAULT_HEADROOM: f64 = 0.1;
const MAX_CALLERS: usize = 100_000;
/// The most permits that one reply can show to be used by others.
const MAX_EXTERNAL_CALLS: u32 = 10_000;
const SEEN_INTERVAL: Duration = Duration::from_secs(600);
/// Its label in the metrics, which name no customer.
const LABEL: &str = "econnect";

pub(crate) struct Econnect {
    customers: CustomerFinder,
    headroom: f64,
    period: Duration,
    /// Each caller's limit, and when the store last heard of it.
    limits: Mutex<HashMap<String, (u32, Moment)>>,
    /// Replies are compared with the log one at a time, or each would count the same external calls.
    comparing: tokio::sync::Mutex<()>,
}

struct Counter {
    name: String,
    key: String,
    is_customer: bool,
}

impl Econnect {
    pub(crate) fn new(settings: &Settings) -> Result<Self, SettingsError> {
        let customers = CustomerFinder::new(
            &settings.customer_header,
            &settings.customer_paths,
            settings.customer_pattern.as_deref(),
        );
        let (headroom, period) = (settings.headroom.unwrap_or(DEFAULT_HEADROOM), settings.period.0);
        if !(0.0..1.0).contains(&headroom) || period.is_zero() {
            return Err(SettingsError("[pace] headroom is a share below 1, such as 0.1, and period is above 0".into()));
        }
        Ok(Self {
            customers: customers.map_err(|error| SettingsError(error.to_string()))?,
            headroom,
            period,
            limits: Mutex::default(),
            comparing: tokio::sync::Mutex::default(),
        })
    }

    /// The token is read but not verified: a false one only spends a counter of its own.
    fn counter(&self, call: &HeldCall, upstream: &str) -> Counter {
        let identity = || {
            let claims =
                BASE64_URL_SAFE_NO_PAD.decode(bearer_token(call.request.headers())?.split('.').nth(1)?).ok()?;
            let claims: Value = serde_json::from_slice(&claims).ok()?;
            Some(format!("identity:{}:{}", claims["iss"].as_str()?, claims["sub"].as_str()?))
        };
        let customer = sluza_http::path::Path::read(&call.path)
            .ok()
            .and_then(|path| self.customers.find(call.request.headers(), &path).ok()?);
        let customer = customer.map(|id| format!("customer:{id}"));
        let (is_customer, name) =
            (customer.is_some(), customer.or_else(identity).unwrap_or_else(|| "identity:unknown".into()));
        let key = format!("econnect/{upstream}/{}", Hash::of(name.as_bytes()));
        Counter { name: name.chars().filter(|c| !c.is_control()).take(200).collect(), key, is_customer }
    }

    fn limit(&self, counter: &Counter) -> Option<(u32, Moment)> {
        self.limits.lock().unwrap_or_else(PoisonError::into_inner).get(&counter.key).copied()
    }

    /// The second window limits nothing. It keeps permits in the log for as long as a slow reply may speak of them.
    fn windows(&self, counter: &Counter) -> [Window; 2] {
        let default = if counter.is_customer { CUSTOMER_CALLS } else { IDENTITY_CALLS };
        let limit = self.limit(counter).map_or(default, |(limit, _)| limit);
        [
            Window { limit, period: self.period }.with_headroom(self.headroom),
            Window { limit: u32::MAX, period: self.period + upstream::TIMEOUT },
        ]
    }

    pub(crate) async fn pace(self: Arc<Self>, proxy: Arc<Proxy>, call: HeldCall) -> Result<Forwarded, HttpError> {
        let (store, counter) = (&proxy.store, self.counter(&call, proxy.upstream.name()));
        let admitted = async {
            let claim = Claim { key: &counter.key, windows: &self.windows(&counter) };
            let turn = proxy.queues.turn(store, claim, call.arrived_at + proxy.max_wait).await?;
            let permit = turn.permit(store, &[Claim { windows: &self.windows(&counter), ..claim }]).await?;
            // Until a reply has told the limit, and how much of it is left, calls go one at a time.
            Ok((permit, self.limit(&counter).is_none().then_some(turn)))
        };
        let admitted = admitted.await;
        proxy.count(&LABEL.into(), &call, &admitted);
        let (permit, turn) = match admitted {
            Ok(admitted) => admitted,
            Err(Stop::Store(error)) => return Err(HttpError::database_unavailable(error)),
            Err(Stop::Later(wait)) => {
                let message = format!("Rate limit is exceeded. Try again in {} seconds.", retry_after_seconds(wait));
                return Ok(too_many(
                    retry_after_seconds(wait),
                    "application/json",
                    &json!({ "statusCode": 429, "message": message }),
                ));
            }
        };

        let (answer, answered) = oneshot::channel();
        tokio::spawn(async move {
            let (store, sent_at) = (&proxy.store, proxy.store.now());
            let forwarded = proxy.upstream.forward(call.request, &call.path).await;
            let is_counted = match &forwarded {
                Ok(reply) => {
                    log_if_failed(self.learn(store, &counter, reply, sent_at).await);
                    !matches!((reply.status().as_u16(), counter.is_customer), (429, _) | (401 | 403, true))
                }
                Err(error) => matches!(error, TransportError::MaybeSent(_)),
            };
            let _ = answer.send(forwarded);
            log_if_failed(self.settle(store, &counter, permit, is_counted).await);
            drop(turn);
        });
        Ok(answered.await.expect("forwarding does not panic"))
    }

    async fn settle(
        &self,
        store: &Store,
        counter: &Counter,
        permit: Permit,
        is_counted: bool,
    ) -> Result<(), StoreError> {
        let claims = [Claim { key: &counter.key, windows: &self.windows(counter) }];
        if is_counted { store.settle(&claims, permit).await } else { store.refund(&claims, permit).await }
    }

    async fn learn(
        &self,
        store: &Store,
        counter: &Counter,
        reply: &Response<Bytes>,
        sent_at: Moment,
    ) -> Result<(), StoreError> {
        let header = |name: &str| reply.headers().get(name)?.to_str().ok()?.trim().parse::<u32>().ok();
        let is_refused = reply.status() == StatusCode::TOO_MANY_REQUESTS;
        if is_refused {
            let pause = header("retry-after").map_or(self.period, |seconds| Duration::from_secs(seconds.into()));
            tracing::warn!(seconds = pause.as_secs(), "the upstream answered 429; every worker pauses this key");
            store.pause(&counter.key, pause).await?;
        }
        let (known, told) = (self.limit(counter), header("x-ratelimit-limit").filter(|limit| *limit > 0));
        let default =
            reply.status().is_success().then_some(if counter.is_customer { CUSTOMER_CALLS } else { IDENTITY_CALLS });
        let Some(limit) = told.or(known.map(|(limit, _)| limit)).or(default) else { return Ok(()) };
        if known.is_none_or(|(known, seen_at)| known != limit || store.now().since(seen_at) > SEEN_INTERVAL) {
            {
                let mut limits = self.limits.lock().unwrap_or_else(PoisonError::into_inner);
                if limits.len() >= MAX_CALLERS {
                    limits.clear();
                }
                limits.insert(counter.key.clone(), (limit, store.now()));
            }
            let quota = PacedQuota {
                key: counter.key.clone(),
                limit,
                budget: self.windows(counter)[0].limit,
                period: self.period,
            };
            store.see_paced_caller(PacedCaller { name: counter.name.clone(), quota: Some(quota) }).await?;
        }
        match header("x-ratelimit-remaining").filter(|_| told.is_some() && !is_refused) {
            Some(remaining) => {
                self.count_external_calls(store, counter, limit.saturating_sub(remaining), sent_at).await
            }
            None => Ok(()),
        }
    }

    /// If the upstream has counted more calls than our log holds, others share the quota, and their calls are added.
    async fn count_external_calls(
        &self,
        store: &Store,
        counter: &Counter,
        counted: u32,
        sent_at: Moment,
    ) -> Result<(), StoreError> {
        let external_calls = async || {
            let since_counted = Window {
                limit: u32::MAX,
                period: self.period + store.now().since(sent_at) + Duration::from_millis(100),
            };
            let usage = store.usage(Claim { key: &counter.key, windows: &[since_counted] }).await?;
            Ok::<_, StoreError>(counted.saturating_sub(usage.used[0]))
        };
        if external_calls().await? == 0 {
            return Ok(());
        }
        let _turn = self.comparing.lock().await;
        // A customer's count may be one call late.
        let count = Some(external_calls().await?)
            .filter(|count| *count > 0)
            .map_or(0, |count| count + u32::from(counter.is_customer));
        let claims = [Claim { key: &counter.key, windows: &self.windows(counter)[1..] }];
        try_join_all((0..count.min(MAX_EXTERNAL_CALLS)).map(|_| store.acquire(&claims, Ageing::FromAdmission)))
            .await
            .map(drop)
    }
}
