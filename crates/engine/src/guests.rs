//! Other programs' calls to KSeF, counted under the same keys as Sluza's own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use secrecy::SecretString;
use sluza_ksef::{CALL_TIMEOUT, Call, Endpoint, Failure, Group, Notices, RateLimits, SessionSizes};
use sluza_limiter::{Ageing, Decision, Moment, Permit, Store as _};
use sluza_store::{PacedCaller, StoreError};

use crate::door::{PERMIT_PATIENCE, Quota, REFRESH_THROTTLE};
use crate::meter::Called;
use crate::process::{Process, lock};
use crate::{Engine, Limits};

/// The context of all calls whose token was not seen being issued.
pub const UNKNOWN_CONTEXT: &str = "unknown";
/// Such calls may belong to a context that others are using too.
const UNKNOWN_HEADROOM: f64 = 0.5;
const REREAD_AFTER: Duration = Duration::from_secs(1);
const MAX_CONTEXTS: usize = 10_000;

pub struct Guests {
    process: Arc<Process>,
    contexts: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<Learnt>>>>,
}

#[derive(Default)]
struct Learnt {
    limits: Limits,
    read_at: Option<Moment>,
    tried_at: Option<Moment>,
    is_doubted: bool,
}

impl Engine {
    pub fn guests(&self) -> Guests {
        Guests { process: self.process.clone(), contexts: Mutex::default() }
    }
}

impl Guests {
    fn learnt(&self, context: &str) -> Arc<tokio::sync::Mutex<Learnt>> {
        let mut contexts = lock(&self.contexts);
        if contexts.len() >= MAX_CONTEXTS {
            contexts.clear();
        }
        contexts.entry(context.to_owned()).or_default().clone()
    }

    /// The call's own counter, then the one for all calls. Limits that are missing or old are first
    /// fetched with the caller's token, while the context's other calls wait.
    pub async fn quotas(
        &self,
        context: &str,
        endpoint: Endpoint,
        token: Option<&SecretString>,
    ) -> Result<[Quota; 2], StoreError> {
        let (store, learnt) = (&self.process.store, self.learnt(context));
        let mut learnt = learnt.lock().await;
        let is_older = |at: Option<Moment>, age: Duration| at.is_none_or(|at| store.now().since(at) >= age);
        if is_older(learnt.read_at, REREAD_AFTER) {
            (learnt.limits, learnt.read_at) = (Limits::cached(store, context).await?, Some(store.now()));
        }
        if endpoint.group != Group::Anonymous && is_older(learnt.tried_at, REFRESH_THROTTLE) {
            store.see_paced_caller(PacedCaller { name: context.to_owned(), quota: None }).await?;
            if context != UNKNOWN_CONTEXT
                && token.is_some()
                && (learnt.is_doubted || !learnt.limits.is_fresh(store.now()))
            {
                let fetched_at = Some(store.now());
                match self.fetch(context, &RateLimits::fetch(), &learnt.limits, token).await? {
                    Ok(rates) => {
                        let mut limits = Limits { rates, fetched_at, ..learnt.limits.clone() };
                        limits.sizes =
                            self.fetch(context, &SessionSizes::fetch(), &limits, token).await?.unwrap_or(limits.sizes);
                        (learnt.limits, learnt.is_doubted) = (limits.share(store, context).await?, false);
                    }
                    // The next caller's token may be good.
                    Err(Some(Failure::Unauthorized)) => return Ok(self.of(context, endpoint, &learnt.limits)),
                    Err(_) => {}
                }
            }
            learnt.tried_at = Some(store.now());
        }
        Ok(self.of(context, endpoint, &learnt.limits))
    }

    fn of(&self, context: &str, endpoint: Endpoint, limits: &Limits) -> [Quota; 2] {
        let mut own = Quota::of_endpoint(&self.process.pacing, context, endpoint, limits);
        if context == UNKNOWN_CONTEXT && own.group != Group::Anonymous {
            own.windows.iter_mut().for_each(|window| *window = window.with_headroom(UNKNOWN_HEADROOM));
        }
        [own, Quota::of_group(&self.process.pacing, context, Group::Global, limits)]
    }

    /// The inner error is `None` if there was no permit.
    async fn fetch<T>(
        &self,
        context: &str,
        call: &Call<T>,
        limits: &Limits,
        token: Option<&SecretString>,
    ) -> Result<Result<T, Option<Failure>>, StoreError> {
        let (Process { store, client, .. }, quotas) =
            (&*self.process, self.of(context, call.operation().into(), limits));
        let give_up_at = store.now() + PERMIT_PATIENCE;
        let permit = loop {
            match store
                .acquire(&quotas.each_ref().map(Quota::claim), Ageing::FromReply { timeout: CALL_TIMEOUT })
                .await?
            {
                Decision::Granted(permit) => break permit,
                Decision::Refused(refusal) if store.now() + refusal.retry_after > give_up_at => return Ok(Err(None)),
                Decision::Refused(refusal) => tokio::time::sleep(refusal.retry_after).await,
            }
        };
        let reply = client.call(call, token).await;
        self.note(context, &quotas, reply.result.as_ref().err(), &reply.notices).await?;
        store.settle(&quotas.each_ref().map(Quota::claim), permit).await?;
        Ok(reply.result.map_err(Some))
    }

    /// Counts a call that has ended. A 429 is shared with everybody before this returns.
    pub async fn note(
        &self,
        context: &str,
        [own, _]: &[Quota; 2],
        failure: Option<&Failure>,
        notices: &Notices,
    ) -> Result<(), StoreError> {
        let Process { store, meter, pauses, .. } = &*self.process;
        meter.add_call(Called { at: store.now(), context, egress_ip: None, group: own.group, failure });
        notices.warnings.iter().for_each(|warning| meter.add_notice(context, warning));
        let Some(Failure::Throttled { retry_after }) = failure else { return Ok(()) };
        pauses.begin(&own.key, *retry_after, self.process.timing());
        if let Ok(mut learnt) = self.learnt(context).try_lock() {
            learnt.is_doubted = true;
        }
        pauses.save(store).await
    }

    /// Starts the permit's ageing, or gives it back if its call never left.
    pub async fn settle(&self, quotas: &[Quota; 2], permit: Permit, has_left: bool) -> Result<(), StoreError> {
        let (store, claims) = (&self.process.store, quotas.each_ref().map(Quota::claim));
        if has_left { store.settle(&claims, permit).await } else { store.refund(&claims, permit).await }
    }

    /// Hands the counts, and any pause that could not be stored, to the store.
    pub async fn flush(&self) {
        let Process { store, meter, pauses, .. } = &*self.process;
        let _ = pauses.save(store).await;
        meter.save(store).await;
    }
}
