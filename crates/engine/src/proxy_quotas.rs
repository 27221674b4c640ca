//! Other programs' calls to KSeF, counted under the same keys as Sluza's own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use secrecy::SecretString;
use sluza_domain::ContextId;
use sluza_ksef::{CALL_TIMEOUT, Call, Endpoint, Failure, Group, Notices, RateLimits, SessionSizes};
use sluza_limiter::{Ageing, Decision, Moment, Permit, Store as _};
use sluza_store::{PacedCaller, StoreError};

use crate::client::{MAX_PERMIT_WAIT, REFRESH_THROTTLE};
use crate::meter::Called;
use crate::process::{Process, lock};
use crate::{CallQuotas, Engine, Limits};

/// The context of all calls whose token was not seen being issued.
pub const UNKNOWN_CONTEXT: &str = "unknown";
/// Such calls may belong to a context that others are using too.
const UNKNOWN_HEADROOM: f64 = 0.5;
const REREAD_AFTER: Duration = Duration::from_secs(1);
const MAX_CONTEXTS: usize = 10_000;

pub struct ProxyQuotas {
    process: Arc<Process>,
    contexts: Mutex<BTreeMap<ContextId, Arc<tokio::sync::Mutex<KnownLimits>>>>,
}

#[derive(Default)]
struct KnownLimits {
    limits: Limits,
    read_at: Option<Moment>,
    tried_at: Option<Moment>,
    is_outdated: bool,
}

impl Engine {
    pub fn proxy_quotas(&self) -> ProxyQuotas {
        ProxyQuotas { process: self.process.clone(), contexts: Mutex::default() }
    }
}

impl ProxyQuotas {
    fn known(&self, context: &ContextId) -> Arc<tokio::sync::Mutex<KnownLimits>> {
        let mut contexts = lock(&self.contexts);
        if contexts.len() >= MAX_CONTEXTS {
            contexts.clear();
        }
        contexts.entry(context.clone()).or_default().clone()
    }

    /// The counters that the call is charged to. Limits that are missing or old are first
    /// fetched with the caller's token, while the context's other calls wait.
    pub async fn quotas(
        &self,
        context: &ContextId,
        endpoint: Endpoint,
        token: Option<&SecretString>,
    ) -> Result<CallQuotas, StoreError> {
        let (store, known) = (&self.process.store, self.known(context));
        let mut known = known.lock().await;
        let is_older = |at: Option<Moment>, age: Duration| at.is_none_or(|at| store.now().since(at) >= age);
        if is_older(known.read_at, REREAD_AFTER) {
            (known.limits, known.read_at) = (Limits::cached(store, context).await?, Some(store.now()));
        }
        if endpoint.group != Group::Anonymous && is_older(known.tried_at, REFRESH_THROTTLE) {
            store.see_paced_caller(PacedCaller { name: context.to_string(), quota: None }).await?;
            if context.as_str() != UNKNOWN_CONTEXT
                && token.is_some()
                && (known.is_outdated || !known.limits.is_fresh(store.now()))
            {
                let asked_at = store.now();
                match self.fetch(context, &RateLimits::fetch(), &known.limits, token).await? {
                    Ok(rates) => {
                        let mut limits = known.limits.clone().with_rates(rates, asked_at);
                        // The rates are stored at once, since the caller may hang up during the next call.
                        known.limits = limits.clone().share(store, context).await?;
                        limits.sizes =
                            self.fetch(context, &SessionSizes::fetch(), &limits, token).await?.unwrap_or(limits.sizes);
                        limits.has_old_sizes = false;
                        (known.limits, known.is_outdated) = (limits.share(store, context).await?, false);
                    }
                    // The next caller's token may be good.
                    Err(Some(Failure::Unauthorized)) => return Ok(self.of(context, endpoint, &known.limits)),
                    Err(_) => {}
                }
            }
            known.tried_at = Some(store.now());
        }
        Ok(self.of(context, endpoint, &known.limits))
    }

    fn of(&self, context: &ContextId, endpoint: Endpoint, limits: &Limits) -> CallQuotas {
        let mut quotas = CallQuotas::new(&self.process.pacing, context, endpoint, limits);
        let own = &mut quotas.own;
        if context.as_str() == UNKNOWN_CONTEXT && own.group != Group::Anonymous {
            own.windows.iter_mut().for_each(|window| *window = window.with_headroom(UNKNOWN_HEADROOM));
        }
        quotas
    }

    /// The inner error is `None` if there was no permit.
    async fn fetch<T>(
        &self,
        context: &ContextId,
        call: &Call<T>,
        limits: &Limits,
        token: Option<&SecretString>,
    ) -> Result<Result<T, Option<Failure>>, StoreError> {
        let (Process { store, ksef, .. }, quotas) = (&*self.process, self.of(context, call.operation().into(), limits));
        let give_up_at = store.now() + MAX_PERMIT_WAIT;
        let permit = loop {
            match store.acquire(&quotas.claims(), Ageing::FromReply { timeout: CALL_TIMEOUT }).await? {
                Decision::Granted(permit) => break permit,
                Decision::Refused(refusal) if store.now() + refusal.retry_after > give_up_at => return Ok(Err(None)),
                Decision::Refused(refusal) => tokio::time::sleep(refusal.retry_after).await,
            }
        };
        let reply = ksef.call(call, token).await;
        self.note(context, &quotas, reply.result.as_ref().err(), &reply.notices).await?;
        store.settle(&quotas.claims(), permit).await?;
        Ok(reply.result.map_err(Some))
    }

    /// Counts a call that has ended. A 429 is shared with everybody before this returns.
    pub async fn note(
        &self,
        context: &ContextId,
        quotas: &CallQuotas,
        failure: Option<&Failure>,
        notices: &Notices,
    ) -> Result<(), StoreError> {
        let Process { store, meter, pauses, .. } = &*self.process;
        meter.add_call(Called { at: store.now(), context, egress_ip: None, group: quotas.own.group, failure });
        notices.warnings.iter().for_each(|warning| meter.add_warning(context, warning));
        let Some(Failure::Throttled { retry_after }) = failure else { return Ok(()) };
        pauses.begin_for(quotas, *retry_after, self.process.timing());
        if let Ok(mut known) = self.known(context).try_lock() {
            known.is_outdated = true;
        }
        pauses.save(store).await
    }

    /// Starts the permit's ageing, or gives it back if its call never left.
    pub async fn settle(&self, quotas: &CallQuotas, permit: Permit, has_left: bool) -> Result<(), StoreError> {
        let (store, claims) = (&self.process.store, quotas.claims());
        if has_left { store.settle(&claims, permit).await } else { store.refund(&claims, permit).await }
    }

    /// Hands the counts, and any pause that could not be stored, to the store.
    pub async fn flush(&self) {
        let Process { store, meter, pauses, .. } = &*self.process;
        let _ = pauses.save(store).await;
        meter.save(store).await;
    }
}
