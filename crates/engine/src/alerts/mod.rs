//! Looking for trouble: reading the situation, applying the rules, and telling the store.

mod forecast;
mod rules;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use sluza_ksef::Certificate;
use sluza_limiter::Moment;
use sluza_store::{Alert, AlertCondition, AlertKind, StoreError};

pub use self::forecast::Forecast;
use self::rules::{Situation, Usage};
use crate::client::ContextClient;
use crate::waits::Cause;
use crate::{Credential, Engine, Limits};

/// How long a passing state must last: an old invoice that was just resumed, or a breaker that opens once.
const PERSISTENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thresholds {
    pub queue_age: Duration,
    pub unknown_age: Duration,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { queue_age: Duration::from_secs(15 * 60), unknown_age: Duration::from_secs(5 * 60) }
    }
}

/// One node's watch for trouble.
pub struct AlertEvaluator {
    thresholds: Thresholds,
    first_seen: BTreeMap<(AlertKind, String), Moment>,
}

impl AlertEvaluator {
    pub fn new(thresholds: Thresholds) -> Self {
        Self { thresholds, first_seen: BTreeMap::new() }
    }

    /// Looks once, and returns the alerts that this has fired or cleared.
    pub async fn look(&mut self, engine: &Engine) -> Result<Vec<Alert>, StoreError> {
        let situation = engine.situation().await?;
        let (now, before) = (engine.store().now(), std::mem::take(&mut self.first_seen));
        let mut conditions = Vec::new();
        for condition in rules::conditions(&situation, self.thresholds) {
            let key = (condition.kind, condition.cause.clone());
            let since = before.get(&key).copied().unwrap_or(now);
            let is_firing = situation.firing.iter().any(|other| (other.kind, &other.cause) == (key.0, &key.1));
            if is_firing || now.since(since) >= self.persistence(&condition) {
                conditions.push((engine.process.new_id(), condition));
            }
            self.first_seen.insert(key, since);
        }
        if conditions.is_empty() && situation.firing.is_empty() {
            return Ok(Vec::new());
        }
        engine.store().report_conditions(conditions).await
    }

    fn persistence(&self, condition: &AlertCondition) -> Duration {
        match condition.kind {
            AlertKind::QueueAgeing | AlertKind::KsefUnreachable => PERSISTENCE.min(self.thresholds.queue_age),
            // An old invoice that has just been handed in is usually filed within seconds.
            AlertKind::DeadlineNear | AlertKind::DeadlineMissed => PERSISTENCE,
            _ => Duration::ZERO,
        }
    }
}

impl Engine {
    async fn situation(&self) -> Result<Situation, StoreError> {
        let store = self.store();
        let waits = store.waits().await?.into_iter();
        let mut situation = Situation {
            now: store.wall(),
            backlog: store.backlog().await?,
            owed: store.owed().await?,
            notices: store.notices().await?,
            stalled_cursors: store.stalled_cursors().await?,
            voided: store.voided_but_filed().await?,
            behind_breaker: waits.filter(|(_, wait)| wait.code == Cause::Breaker.code()).map(|(id, _)| id).collect(),
            firing: store.firing_alerts().await?.into_iter().map(|alert| alert.condition).collect(),
            ..Situation::default()
        };
        situation.stalled_cursors.retain(|(context, _)| self.has_context(context));
        for context in store.busy_contexts(Forecast::FEW_CALLS).await? {
            let limits = Limits::cached(store, &context).await?;
            for (name, minutes) in store.traffic(&context, 60).await? {
                let Ok(group) = name.parse() else { continue };
                let budget = limits.hourly_budget(self.pacing(), group);
                situation.usages.push(Usage { context: context.clone(), group, minutes, budget });
            }
        }
        for (context, certificate) in self.certificates() {
            situation.certificates.push((context, certificate.serial.clone(), certificate.not_after));
        }
        let unusable = self
            .worker
            .clients()
            .into_iter()
            .filter(|client| matches!(client.context.credential, Credential::Unusable(_)));
        situation.without_credential = unusable.map(|client| client.context_id().to_owned()).collect();
        let unusable = self.offline_certificates().into_iter().filter(|(_, certificate)| certificate.is_err());
        situation.without_offline_certificate = unusable.map(|(context, _)| context).collect();
        Ok(situation)
    }

    /// Each certificate, for logging in or for issuing offline, with its context.
    pub fn certificates(&self) -> Vec<(String, Arc<Certificate>)> {
        let certificate = |client: Arc<ContextClient>| match &client.context.credential {
            Credential::Certificate(certificate) => Some((client.context_id().to_owned(), certificate.clone())),
            _ => None,
        };
        let offline = self.offline_certificates().into_iter().filter_map(|(context, read)| Some((context, read.ok()?)));
        self.worker.clients().into_iter().filter_map(certificate).chain(offline).collect()
    }
}
