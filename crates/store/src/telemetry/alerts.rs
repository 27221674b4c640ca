//! Alerts, from firing to clearing. Every node reports what it sees, and each event is written once.

use sluza_domain::alerts::{Alert, AlertCondition, AlertSubject, CLEARS_AFTER};
use sluza_limiter::Moment;

use crate::Store;
use crate::db::locks::Lock;
use crate::db::sql::{Db, Row};
use crate::error::Result;
use crate::store::Now;

const SELECT_ALERT: &str = "SELECT id, kind, cause, subjects, fired_at, cleared_at";

fn write_subjects(subjects: &[AlertSubject]) -> String {
    let line = |AlertSubject { context, count, at }: &AlertSubject| {
        format!("{context} {count} {}\n", at.map(|at| at.to_string()).unwrap_or_default())
    };
    subjects.iter().map(line).collect()
}

fn read_alert(row: &Row<'_>) -> Result<Alert> {
    let subject = |line: &str| {
        let mut words = line.split(' ');
        let (context, count) = (words.next()?.into(), words.next()?.parse().ok()?);
        Some(AlertSubject { context, count, at: words.next()?.parse().ok() })
    };

    let subjects = row.get::<String>("subjects")?.lines().filter_map(subject).collect();
    Ok(Alert {
        id: row.get("id")?,
        condition: AlertCondition { kind: row.get("kind")?, cause: row.get("cause")?, subjects },
        fired_at: row.get("fired_at")?,
        cleared_at: row.get("cleared_at")?,
    })
}

/// Fires the alert, unless one with its cause is firing already.
fn see(db: &Db<'_>, now: Now, id: String, condition: AlertCondition) -> Result<Option<Alert>> {
    let (AlertCondition { kind, cause, .. }, subjects) = (&condition, write_subjects(&condition.subjects));
    let sql = "UPDATE alerts SET subjects = ?3, seen_at = ?4 WHERE kind = ?1 AND cause = ?2 AND cleared_at IS NULL";
    if db.execute(sql, &[kind, cause, &subjects, &now.steady])? == 1 {
        return Ok(None);
    }
    db.queue(
        "INSERT INTO alerts (id, kind, cause, subjects, seen_at, fired_at) VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
        &[&id, kind, cause, &subjects, &now.steady, &now.wall],
    )?;
    Ok(Some(Alert { id, condition, fired_at: now.wall, cleared_at: None }))
}

fn clear_unseen(db: &Db<'_>, now: Now, since: Moment) -> Result<Vec<Alert>> {
    let returning = SELECT_ALERT.replace("SELECT", "RETURNING");
    let sql = format!("UPDATE alerts SET cleared_at = ?2 WHERE cleared_at IS NULL AND seen_at < ?1 {returning}");
    db.all(&sql, &[&since, &now.wall], read_alert)
}

impl Store {
    /// Takes all the conditions that a node sees, each with an id in case it is new. Returns the alerts
    /// that this has fired or cleared.
    pub async fn report_conditions(&self, conditions: Vec<(String, AlertCondition)>) -> Result<Vec<Alert>> {
        self.write([Lock::HOUSEKEEPING], move |db, now| {
            let mut changed = Vec::new();
            for (id, condition) in conditions {
                changed.extend(see(db, now, id, condition)?);
            }
            changed.extend(clear_unseen(db, now, now.steady - CLEARS_AFTER)?);
            for alert in &changed {
                let sql = "INSERT INTO alert_events (alert, is_clearing) VALUES (?1, ?2)";
                db.queue(sql, &[&alert.id, &alert.cleared_at.is_some()])?;
            }
            Ok(changed)
        })
        .await
    }

    /// The most severe kinds first.
    pub async fn firing_alerts(&self) -> Result<Vec<Alert>> {
        let sql = format!("{SELECT_ALERT} FROM alerts WHERE cleared_at IS NULL");
        let mut alerts = self.read(move |db, _| db.all(&sql, &[], read_alert)).await?;
        alerts.sort_by_key(|alert| (alert.condition.kind, alert.fired_at));
        Ok(alerts)
    }

    /// The last to clear first.
    pub async fn cleared_alerts(&self, limit: usize) -> Result<Vec<Alert>> {
        let sql = format!("{SELECT_ALERT} FROM alerts WHERE cleared_at IS NOT NULL ORDER BY cleared_at DESC LIMIT ?1");
        self.read(move |db, _| db.all(&sql, &[&limit], read_alert)).await
    }

    /// The firings and clearings after `cursor`, each with its own cursor. A firing has no `cleared_at`.
    pub async fn alert_feed(&self, cursor: i64, limit: usize) -> Result<Vec<(i64, Alert)>> {
        let sql = "SELECT e.seq, id, kind, cause, subjects, fired_at, CASE WHEN e.is_clearing = 1 THEN cleared_at END
            AS cleared_at
                   FROM alert_events e JOIN alerts ON id = e.alert WHERE e.seq > ?1 ORDER BY e.seq LIMIT ?2";
        self.read(move |db, _| db.all(sql, &[&cursor, &limit], |row| Ok((row.get("seq")?, read_alert(row)?)))).await
    }
}
