//! Bringing the archive up to date once, for a command.

use std::time::Duration;

use sluza_domain::sync::{Cursor, Role, SyncPlan};
use sluza_domain::{ReasonCode, RequestMessage};
use tokio::time::{Instant, sleep};

use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const MIN_REPORTED_WAIT: Duration = Duration::from_secs(20);

pub struct SyncRequest {
    pub plan: SyncPlan,
    /// Only these roles, unless it is empty.
    pub roles: Vec<Role>,
    /// First compare this much of KSeF's metadata with the archive.
    pub rescan: Option<Duration>,
}

pub enum SyncUpdate {
    Waiting { cursor: Box<Cursor>, cause: SyncWait },
    KsefNotAnswering,
}

pub enum SyncWait {
    Export,
    Quota,
    Retry,
}

impl App {
    /// Works until each cursor has ended its cycle or has an error, or until `interrupt` ends. Returns the cursors.
    pub async fn sync_once(
        &self,
        caller: &Caller,
        SyncRequest { mut plan, roles, rescan }: SyncRequest,
        interrupt: impl Future<Output = ()>,
        show: impl FnMut(SyncUpdate),
    ) -> Result<Vec<Cursor>> {
        caller.check_may_administer()?;
        if plan.since > Some(self.now()) {
            return Err(AppError::bad_request(RequestMessage::SyncStartsInFuture));
        }
        if !roles.is_empty() {
            plan.nightly_roles.clone_from(&roles);
            plan.roles.retain(|role| roles.contains(role));
        }
        self.engine.prepare_sync(&plan).await?;
        for cursor in self.cursors_of(&plan).await? {
            // The nightly roles keep their schedule, unless they are asked for.
            let is_wanted = plan.roles.contains(&cursor.role) || !roles.is_empty() || rescan.is_some();
            if is_wanted || cursor.schedule.due_at <= self.store.now() {
                let rescan_from =
                    rescan.map(|length| cursor.high_water_mark.checked_sub(length).unwrap_or(cursor.since));
                self.store.request_sync(&cursor, rescan_from).await?;
            }
        }
        let supervise = async {
            let followed = tokio::select! {
                followed = self.follow_sync(&plan, show) => followed,
                () = interrupt => Ok(()),
            };
            self.engine.stop();
            followed
        };
        tokio::join!(self.engine.keep_in_sync(&plan), supervise).1?;
        let mut cursors = self.cursors_of(&plan).await?;
        // Most contexts cannot have every role, which matters only if the role was asked for.
        let is_not_allowed =
            |cursor: &Cursor| cursor.error.as_ref().is_some_and(|error| error.code == ReasonCode::RoleNotAllowed);
        cursors.retain(|cursor| !roles.is_empty() || !is_not_allowed(cursor));
        Ok(cursors)
    }

    async fn cursors_of(&self, plan: &SyncPlan) -> Result<Vec<Cursor>> {
        let mut cursors = self.store.cursors(plan.context.as_ref()).await?;
        cursors.retain(|cursor| self.engine.syncs(plan, &cursor.context, cursor.role));
        Ok(cursors)
    }

    async fn follow_sync(&self, plan: &SyncPlan, mut show: impl FnMut(SyncUpdate)) -> Result<()> {
        loop {
            let began = Instant::now();
            let mut running = self.cursors_of(plan).await?;
            running.retain(|cursor| cursor.wanted_at.is_some() && cursor.error.is_none());
            if running.is_empty() {
                return Ok(());
            }
            for cursor in running {
                let cause = match cursor.export {
                    Some(_) => SyncWait::Export,
                    None if self.time_until(cursor.schedule.due_at) < MIN_REPORTED_WAIT => continue,
                    None if cursor.schedule.waited.is_zero() => SyncWait::Quota,
                    None => SyncWait::Retry,
                };
                show(SyncUpdate::Waiting { cursor: cursor.into(), cause });
            }
            self.engine.persistent_store_error().map_or(Ok(()), Err)?;
            if self.engine.is_breaker_open() {
                show(SyncUpdate::KsefNotAnswering);
            }
            // Thousands of cursors take a while to read.
            sleep(POLL_INTERVAL.max(began.elapsed() * 10)).await;
        }
    }
}
