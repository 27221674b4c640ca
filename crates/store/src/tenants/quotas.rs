//! The limiter's store on the database, so that all processes spend one budget.

use std::collections::BTreeMap;
use std::time::Duration;

use sluza_limiter::{Ageing, Claim, Decision, Log, Moment, Permit, Refusal, Usage, Window};

use crate::db::conditions::{Conditions, Order};
use crate::db::locks::Lock;
use crate::db::sql::{Column, Db, Param, Row, Value};
use crate::error::Result;
use crate::{Store, StoreError};

impl Column for Log {
    fn read(value: Value<'_>) -> Option<Self> {
        match value {
            Value::Blob(bytes) => Log::from_bytes(bytes),
            Value::Null => Some(Log::default()),
            _ => None,
        }
    }
}

fn load(db: &Db<'_>, key: &str) -> Result<Log> {
    db.scalar("SELECT log FROM quotas WHERE name = ?1", &[&key])
}

fn save(db: &Db<'_>, key: &str, log: &Log) -> Result<()> {
    db.queue(
        "INSERT INTO quotas (name, log) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET log = excluded.log",
        &[&key, &log.to_bytes()],
    )
}

fn owned(claims: &[Claim<'_>]) -> Vec<(String, Vec<Window>)> {
    claims.iter().map(|claim| (claim.key.to_owned(), claim.windows.to_vec())).collect()
}

impl Store {
    /// The use of each claim, in the same order and with one query.
    pub async fn usages(&self, claims: &[Claim<'_>]) -> Result<Vec<Usage>> {
        let claims = owned(claims);
        self.read(move |db, now| {
            let keys: Vec<&dyn Param> = claims.iter().map(|(key, _)| key as &dyn Param).collect();
            let mut conditions = Conditions::default();
            conditions.add(&format!("name IN (NULL{})", ", ?".repeat(keys.len())), &keys);
            let read = |row: &Row<'_>| Ok((row.get("name")?, row.get("log")?));
            let logs =
                conditions.select(db, "SELECT name, log FROM quotas", Order::Rising(&["name"]), keys.len(), read)?;
            let logs: BTreeMap<String, Log> = logs.into_iter().collect();
            let empty = Log::default();
            Ok(claims.iter().map(|(key, windows)| logs.get(key).unwrap_or(&empty).usage(windows, now.steady)).collect())
        })
        .await
    }

    async fn change_logs(
        &self,
        claims: &[Claim<'_>],
        change: impl Fn(&mut Log, &[Window], Moment) + Send + 'static,
    ) -> Result<()> {
        let claims = owned(claims);
        self.write([Lock::QUOTAS], move |db, now| {
            for (key, windows) in &claims {
                let mut log = load(db, key)?;
                change(&mut log, windows, now.steady);
                save(db, key, &log)?;
            }
            Ok(())
        })
        .await
    }
}

impl sluza_limiter::Store for Store {
    type Error = StoreError;

    async fn acquire(&self, claims: &[Claim<'_>], ageing: Ageing) -> Result<Decision> {
        let claims = owned(claims);
        self.write([Lock::QUOTAS], move |db, now| {
            let logs: Vec<Log> = claims.iter().map(|(key, _)| load(db, key)).collect::<Result<_>>()?;
            let refusals = claims.iter().zip(&logs).filter_map(|((_, windows), log)| log.refusal(windows, now.steady));
            if let Some(refusal) = refusals.reduce(Refusal::and) {
                return Ok(Decision::Refused(refusal));
            }
            let mut permit = Permit { stamp: ageing.stamp(now.steady), remaining: u32::MAX };
            for ((key, windows), mut log) in claims.iter().zip(logs) {
                permit.remaining = permit.remaining.min(log.record(windows, permit.stamp, now.steady));
                save(db, key, &log)?;
            }
            Ok(Decision::Granted(permit))
        })
        .await
    }

    async fn settle(&self, claims: &[Claim<'_>], permit: Permit) -> Result<()> {
        self.change_logs(claims, move |log, windows, now| log.settle(windows, permit.stamp, now)).await
    }

    async fn refund(&self, claims: &[Claim<'_>], permit: Permit) -> Result<()> {
        self.change_logs(claims, move |log, _, _| log.remove(permit.stamp)).await
    }

    async fn pause(&self, key: &str, duration: Duration) -> Result<()> {
        self.change_logs(&[Claim { key, windows: &[] }], move |log, _, now| log.pause(now + duration)).await
    }

    async fn usage(&self, claim: Claim<'_>) -> Result<Usage> {
        let (key, windows) = (claim.key.to_owned(), claim.windows.to_vec());
        self.read(move |db, now| Ok(load(db, &key)?.usage(&windows, now.steady))).await
    }
}
