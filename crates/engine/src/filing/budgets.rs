//! Reading from the limiter how much room the planner has.

use std::time::Duration;

use sluza_domain::planning::{Budget, Budgets, PendingWork};
use sluza_domain::{Phase, SessionKind, Wait, WaitCause};
use sluza_invoice::next_warsaw_midnight;
use sluza_ksef::Group;
use sluza_limiter::{Store as _, Window};
use sluza_store::StoreError;

use crate::client::{Limits, Quota};
use crate::filing::Filing;

const HOUR: Duration = Window::per_hour(0).period;

impl Filing<'_> {
    pub(super) async fn budgets(self, pending_work: &PendingWork, limits: &Limits) -> Result<Budgets, StoreError> {
        if pending_work.queues.is_empty() {
            return Ok(Budgets::default());
        }
        let mut online = self.budget(Group::InvoiceSend, 1, limits).await?;
        if !pending_work
            .sessions
            .iter()
            .any(|entry| entry.session.kind == SessionKind::Online && entry.session.phase == Phase::Open)
        {
            online.wait = online.wait.max(self.budget(Group::OnlineSession, 1, limits).await?.wait);
        }

        // A batch that could be opened but not closed would only time out.
        let batch = if limits.rates.charged_group(Group::BatchSessionClose) == Group::BatchSession {
            self.budget(Group::BatchSession, 2, limits).await?
        } else {
            let (open, close) = (
                self.budget(Group::BatchSession, 1, limits).await?,
                self.budget(Group::BatchSessionClose, 1, limits).await?,
            );
            Budget {
                wait: open.wait.max(close.wait),
                per_hour: open.per_hour.min(close.per_hour),
                left: open.left.min(close.left),
            }
        };

        let wall = self.store.wall();
        let until_midnight = next_warsaw_midnight(wall).duration_since(wall).unsigned_abs();
        Ok(Budgets { online, batch, batch_size: limits.batch_size(), midnight: self.store.now() + until_midnight })
    }

    /// The room in `group` for work that costs `cost` permits.
    async fn budget(self, group: Group, cost: u32, limits: &Limits) -> Result<Budget, StoreError> {
        let mut quota = Quota::of_group(&self.client.process.pacing, self.lease.context(), group, limits);
        let hourly = quota.windows.iter().position(|window| window.period == HOUR);
        let per_hour = hourly.map_or(u32::MAX, |index| quota.windows[index].limit);
        if let Some(index) = hourly {
            quota.windows[index].limit = per_hour.saturating_sub(cost - 1).max(1);
        }
        let usage = self.store.usage(quota.claim()).await?;
        let cause =
            if usage.paused_for.is_zero() { WaitCause::Quota(quota.group) } else { WaitCause::Pause(quota.group) };
        Ok(Budget {
            wait: (!usage.retry_after.is_zero()).then(|| Wait { cause, until: self.store.now() + usage.retry_after }),
            per_hour: per_hour / cost,
            left: per_hour.saturating_sub(hourly.map_or(0, |index| usage.used[index])) / cost,
        })
    }
}
