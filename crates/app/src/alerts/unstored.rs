//! The alerts about the database itself. They cannot be written to it, so each node keeps its own in memory.

use std::time::Duration;

use sluza_domain::alerts::{Alert, AlertCondition, AlertKind};
use sluza_store::StoreError;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::log;
use crate::App;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A restart or a failover of the database takes less.
const FAILING_AFTER: Duration = Duration::from_secs(30);

/// The latest alert, which is firing or has cleared.
#[derive(Default)]
pub(crate) struct UnstoredAlerts(watch::Sender<Option<Alert>>);

impl UnstoredAlerts {
    pub(crate) fn firing(&self) -> Vec<Alert> {
        self.0.borrow().iter().filter(|alert| alert.cleared_at.is_none()).cloned().collect()
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<Option<Alert>> {
        self.0.subscribe()
    }

    fn publish(&self, alert: Alert) {
        log(alert.clone());
        self.0.send_replace(Some(alert));
    }
}

impl App {
    /// Never returns.
    pub(crate) async fn watch_the_store(&self) {
        let mut worked_at = Instant::now();
        loop {
            let wanted = match self.engine.write_obstacle() {
                Some(StoreError::DiskFull) => Some((AlertKind::DiskFull, "store")),
                Some(_) => (worked_at.elapsed() > FAILING_AFTER).then_some((AlertKind::StoreFailing, "")),
                None => {
                    worked_at = Instant::now();
                    None
                }
            };
            match (self.unstored_alerts.firing().pop(), wanted) {
                (Some(firing), wanted) if wanted.is_none_or(|(kind, _)| kind != firing.condition.kind) => {
                    self.unstored_alerts.publish(Alert { cleared_at: Some(self.now()), ..firing });
                }
                (None, Some((kind, cause))) => {
                    let condition = AlertCondition { kind, cause: cause.into(), subjects: Vec::new() };
                    self.unstored_alerts.publish(Alert {
                        id: self.engine.new_id(),
                        condition,
                        fired_at: self.now(),
                        cleared_at: None,
                    });
                }
                _ => {}
            }
            sleep(POLL_INTERVAL).await;
        }
    }
}
