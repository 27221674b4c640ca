//! Counting calls and results in memory, and handing the counts to the store about once a second.

use std::net::IpAddr;
use std::sync::Mutex;
use std::time::Duration;

use sluza_domain::{ContextId, Counts, Incident, Measure, MinuteTraffic, Notice};
use sluza_ksef::{Failure, Group, Operation};
use sluza_limiter::Moment;
use sluza_store::Store;

use crate::process::lock;

const SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// No window but the hour's can ask for a wait longer than this.
const LONG_PAUSE: Duration = Duration::from_secs(60);
const MAX_NOTICE_CHARS: usize = 300;

#[derive(Default)]
pub(crate) struct Meter {
    counts: Mutex<Counts>,
    saved_at: Mutex<Moment>,
}

/// One call to KSeF that has ended.
pub(crate) struct Called<'a> {
    pub(crate) at: Moment,
    pub(crate) context: &'a ContextId,
    pub(crate) egress_ip: Option<String>,
    pub(crate) group: Group,
    pub(crate) failure: Option<&'a Failure>,
}

impl Meter {
    pub(crate) fn add(&self, measure: Measure, context: &ContextId, labels: &[&str]) {
        lock(&self.counts).add(measure, context, labels);
    }

    pub(crate) fn add_call(&self, Called { at, context, egress_ip, group, failure }: Called<'_>) {
        let (mut counts, group) = (lock(&self.counts), group.name());
        let mut minute = MinuteTraffic { calls: 1, ..MinuteTraffic::default() };
        let result = match failure {
            None => "ok",
            Some(Failure::Throttled { retry_after }) => {
                let wait = retry_after.unwrap_or_default();
                counts.observe(Measure::RetryAfter, context, &[group], wait.as_millis() as i64);
                minute = MinuteTraffic { calls: 0, throttled: 1, long_pauses: (wait > LONG_PAUSE).into() };
                "throttled"
            }
            Some(Failure::NotSent(_)) => {
                minute.calls = 0;
                "not_sent"
            }
            Some(Failure::MaybeSent(_) | Failure::Foreign(_)) => "unanswered",
            Some(
                Failure::Unauthorized
                | Failure::Forbidden { .. }
                | Failure::AddressChanged
                | Failure::SecurityBlock { .. }
                | Failure::Refused(_),
            ) => "refused",
        };
        let egress_ip = egress_ip.filter(|ip| ip.parse::<IpAddr>().is_ok());
        counts.add(Measure::Calls, context, &[egress_ip.as_deref().unwrap_or("unknown"), group, result]);
        counts.add_traffic(at, context, group, minute);
    }

    pub(crate) fn add_warning(&self, context: &ContextId, warning: &str) {
        lock(&self.counts).add_notice(context, Notice::Warning(warning.chars().take(MAX_NOTICE_CHARS).collect()));
    }

    pub(crate) fn add_gone(&self, context: &ContextId, operation: Operation) {
        lock(&self.counts).add_notice(context, Notice::Gone(operation.to_string()));
    }

    pub(crate) fn add_incident(&self, context: &ContextId, incident: Incident) {
        lock(&self.counts).incidents.push((context.clone(), incident));
    }

    pub(crate) async fn save_if_due(&self, store: &Store) {
        if store.now().since(*lock(&self.saved_at)) >= SAVE_INTERVAL {
            self.save(store).await;
        }
    }

    /// What cannot be stored now is kept for the next time.
    pub(crate) async fn save(&self, store: &Store) {
        let counts = std::mem::take(&mut *lock(&self.counts));
        if counts.is_empty() {
            return;
        }
        *lock(&self.saved_at) = store.now();
        if store.add_counts(counts.clone()).await.is_err() {
            lock(&self.counts).merge(counts);
        }
    }
}
