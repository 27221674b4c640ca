//! Deleting operational rows that have served their purpose. docs/tables.md states the rules.

use std::time::Duration;

use crate::Store;
use crate::db::locks::Lock;
use crate::error::Result;

const DAY: Duration = Duration::from_secs(24 * 3600);
const CLEARED_ALERTS_KEPT: Duration = DAY.saturating_mul(90);
/// A delivery that is this far overdue belongs to an endpoint that has left the settings.
const DELIVERIES_KEPT: Duration = DAY.saturating_mul(30);
const ROWS_AT_ONCE: usize = 2_000;

impl Store {
    /// Says whether there may be more.
    pub async fn prune(&self) -> Result<bool> {
        // The last event stays, since SQLite would give its number to the next one, which readers would then skip.
        let alerts = format!(
            "(SELECT id FROM alerts WHERE cleared_at IS NOT NULL AND cleared_at < ?1
              AND id <> coalesce((SELECT alert FROM alert_events ORDER BY seq DESC LIMIT 1), '')
              ORDER BY cleared_at, id LIMIT {ROWS_AT_ONCE})"
        );
        let some = |table: &str, time: &str| {
            format!("DELETE FROM {table} WHERE seq IN (SELECT seq FROM {table} WHERE {time} < ?1 LIMIT {ROWS_AT_ONCE})")
        };
        let (deliveries, failures) = (some("deliveries", "due_at"), some("delivery_failures", "at"));
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            let cleared_before = now.wall - CLEARED_ALERTS_KEPT;
            db.execute(&format!("DELETE FROM alert_events WHERE alert IN {alerts}"), &[&cleared_before])?;
            let deleted = [
                db.execute(&format!("DELETE FROM alerts WHERE id IN {alerts}"), &[&cleared_before])?,
                db.execute(&deliveries, &[&(now.steady - DELIVERIES_KEPT)])?,
                db.execute(&failures, &[&(now.wall - DELIVERIES_KEPT)])?,
            ];
            Ok(deleted.contains(&ROWS_AT_ONCE))
        })
        .await
    }
}
