//! Holding back conditions that usually end by themselves within a minute.

use std::collections::BTreeMap;
use std::time::Duration;

use sluza_limiter::Moment;

use super::{AlertCondition, AlertKind, Situation, Thresholds, rules};

/// How long such a condition must last: an old invoice that was just resumed, or a breaker that opens once.
const MIN_DURATION: Duration = Duration::from_secs(60);

/// One node's memory of when it first saw each condition.
pub struct AlertEvaluator {
    thresholds: Thresholds,
    first_seen: BTreeMap<(AlertKind, String), Moment>,
}

impl AlertEvaluator {
    pub fn new(thresholds: Thresholds) -> Self {
        Self { thresholds, first_seen: BTreeMap::new() }
    }

    pub fn thresholds(&self) -> Thresholds {
        self.thresholds
    }

    /// The conditions that should be firing now.
    pub fn evaluate(&mut self, situation: &Situation, now: Moment) -> Vec<AlertCondition> {
        let seen_before = std::mem::take(&mut self.first_seen);
        let mut conditions = rules::conditions(situation, self.thresholds);
        conditions.retain(|condition| {
            let key = (condition.kind, condition.cause.clone());
            let since = seen_before.get(&key).copied().unwrap_or(now);
            let is_firing = situation.firing.iter().any(|other| (other.kind, &other.cause) == (key.0, &key.1));
            self.first_seen.insert(key, since);
            is_firing || now.since(since) >= self.min_duration(condition.kind)
        });
        conditions
    }

    fn min_duration(&self, kind: AlertKind) -> Duration {
        match kind {
            AlertKind::QueueAgeing | AlertKind::KsefUnreachable => MIN_DURATION.min(self.thresholds.queue_age),
            // An old invoice that has just been submitted is usually filed within seconds.
            AlertKind::DeadlineNear | AlertKind::DeadlineMissed => MIN_DURATION,
            _ => Duration::ZERO,
        }
    }
}
