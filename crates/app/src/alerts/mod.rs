//! Alerts: gathering the facts for `sluza_domain::alerts`, and reading the alerts that have fired.

mod unstored;

use std::path::Path;
use std::time::Duration;

use sluza_domain::alerts::{Alert, AlertEvaluator, Forecast, Situation, Thresholds};
use sluza_domain::{ContextId, WaitCause, WaitStatus};
use sluza_engine::Engine;
use tokio::time::{Instant, sleep};

pub(crate) use self::unstored::UnstoredAlerts;
use crate::app::App;
use crate::caller::Caller;
use crate::contexts::group_traffic;
use crate::error::Result;
use crate::messages;
use crate::messages::Language;
use crate::unused_store::UnusedStore;

/// Only this many contexts get a forecast.
const BUSIEST_CONTEXTS: usize = 100;
const POLL_INTERVAL: Duration = Duration::from_secs(3);
/// A log line names no more contexts than this.
const LOGGED_CONTEXTS: usize = 10;
/// A caller with few contexts has to look further back for its own cleared alerts.
const CLEARED_READ: usize = 500;

/// The alert with only the contexts that the caller sees, if any is left. One about the whole installation is for
/// operators.
pub(crate) fn narrowed(mut alert: Alert, caller: &Caller, context: Option<&ContextId>) -> Option<Alert> {
    let subjects = &mut alert.condition.subjects;
    if subjects.is_empty() {
        return caller.is_operator().then_some(alert);
    }
    subjects.retain(|subject| caller.sees(&subject.context) && context.is_none_or(|wanted| *wanted == subject.context));
    (!subjects.is_empty()).then_some(alert)
}

impl App {
    /// The most severe first. With `context`, only what is about that one.
    pub async fn firing_alerts(&self, caller: &Caller, context: Option<&ContextId>) -> Result<Vec<Alert>> {
        let mut firing = self.unstored_alerts.firing();
        firing.extend(self.store.firing_alerts().await?);
        Ok(firing.into_iter().filter_map(|alert| narrowed(alert, caller, context)).collect())
    }

    /// The last to clear first.
    pub async fn cleared_alerts(&self, caller: &Caller, limit: usize) -> Result<Vec<Alert>> {
        let cleared = self.store.cleared_alerts(CLEARED_READ).await?.into_iter();
        Ok(cleared.filter_map(|alert| narrowed(alert, caller, None)).take(limit).collect())
    }

    /// Never returns.
    pub(crate) async fn watch_for_alerts(&self, thresholds: Thresholds, unused_folder: Option<&Path>) {
        let mut evaluator = AlertEvaluator::new(thresholds);
        loop {
            let began = Instant::now();
            self.count_changes().await;
            let inbox = **self.inbox_health.load();
            let local = Situation {
                inbox_space: inbox.space,
                is_inbox_failing: inbox.is_failing,
                has_unused_store: UnusedStore::find(unused_folder).await.is_some_and(|found| found.may_have_work),
                ..Situation::default()
            };
            // The engine logs database errors.
            check(&mut evaluator, &self.engine, local).await.into_iter().flatten().for_each(log);
            // A huge backlog takes a while to count. The delay stays below the time in which an alert clears.
            sleep((began.elapsed() * 20).clamp(POLL_INTERVAL, 2 * POLL_INTERVAL)).await;
        }
    }
}

/// Evaluates the rules once, and returns the alerts that this has fired or cleared.
pub async fn check_alerts(evaluator: &mut AlertEvaluator, engine: &Engine) -> Result<Vec<Alert>> {
    check(evaluator, engine, Situation::default()).await
}

/// `local` is what this node knows without the engine.
async fn check(evaluator: &mut AlertEvaluator, engine: &Engine, local: Situation) -> Result<Vec<Alert>> {
    let mut situation = situation(engine, local).await?;
    if let Some(period) = evaluator.thresholds().foreign_sales {
        situation.foreign_sales = engine.store().foreign_sales(period).await?;
    }
    let conditions = evaluator.evaluate(&situation, engine.store().now());
    if conditions.is_empty() && situation.firing.is_empty() {
        return Ok(Vec::new());
    }
    let with_ids = conditions.into_iter().map(|condition| (engine.new_id(), condition)).collect();
    Ok(engine.store().report_conditions(with_ids).await?)
}

async fn situation(engine: &Engine, local: Situation) -> Result<Situation> {
    let store = engine.store();
    let waits = store.waits().await?;
    let offline_certificates = engine.offline_certificates().into_iter();
    let mut situation = Situation {
        now: store.wall(),
        backlog: store.backlog().await?.by_stage(),
        deadlines: store.deadline_counts().await?,
        notices: store.notices().await?,
        stalled_cursors: store.stalled_cursors().await?,
        tokens: engine.token_expiries().into_iter().filter_map(|(context, at)| Some((context, at?))).collect(),
        stripe: store.stripe_problems(sluza_stripe::display_amount).await?,
        behind_breaker: waits
            .iter()
            .filter(|(_, wait)| wait.cause == WaitCause::Breaker)
            .map(|(id, _)| id.clone())
            .collect(),
        firing: store.firing_alerts().await?.into_iter().map(|alert| alert.condition).collect(),
        store_space: store.disk_space().filter(|_| !store.is_disk_full()),
        denied_here: engine.contexts_denied_here().await?,
        without_credential: engine.contexts_without_credential(),
        without_offline_certificate: offline_certificates.filter(|(_, read)| read.is_err()).map(|(id, _)| id).collect(),
        ..local
    };
    situation.stalled_cursors.retain(|(context, _)| engine.has_context(context) && !engine.is_removed(context));
    let is_quota = |wait: &WaitStatus| matches!(wait.cause, WaitCause::Quota(group) if Forecast::applies_to(group));
    let mut busy = store.busiest_contexts(BUSIEST_CONTEXTS).await?;
    busy.extend(waits.iter().filter(|(_, wait)| is_quota(wait)).map(|(id, _)| id.clone()).take(BUSIEST_CONTEXTS));
    for context in &busy {
        situation.traffic.extend(group_traffic(store, engine.pacing(), context, waits.get(context)).await?);
    }
    for (context, certificate) in engine.certificates() {
        situation.certificates.push((context, certificate.serial.clone(), certificate.not_after));
    }
    Ok(situation)
}

fn log(Alert { id: alert, condition, cleared_at, .. }: Alert) {
    let kind = <&str>::from(condition.kind);
    let contexts: Vec<&str> =
        condition.subjects.iter().take(LOGGED_CONTEXTS).map(|subject| subject.context.as_str()).collect();
    let contexts = contexts.join(" ");
    let summary = messages::alerts::summary(&condition, Language::English);
    let action = messages::alerts::action(condition.kind, Language::English);
    match cleared_at {
        None => tracing::warn!(alert, kind, contexts, summary, action, "an alert fired"),
        Some(_) => tracing::info!(alert, kind, contexts, "an alert cleared"),
    }
}
