//! Sharing the hour's exports among a context's roles, through the limiter.

use std::time::Duration;

use sluza_domain::sync::Cursor;
use sluza_domain::sync::exports::{SHARE_RECHECK, wants_exports};
use sluza_ksef::Group;
use sluza_limiter::{Ageing, Claim, Store as _, Window};
use sluza_store::StoreError;

use super::SyncStep;
use crate::client::{Limits, Quota};

/// A full window of one second is waited for.
const SHORT_WAIT: Duration = Duration::from_secs(1);

impl SyncStep<'_> {
    fn quota(&self, group: Group, limits: &Limits) -> Quota {
        Quota::of_group(&self.client.process.pacing, self.client.context_id(), group, limits)
    }

    fn share_key(&self, limits: &Limits) -> String {
        format!("{}/{}", self.quota(Group::InvoiceExport, limits).key, <&str>::from(self.cursor.role))
    }

    /// How many of the context's other roles are in a cycle that somebody is working.
    pub(super) async fn competing_roles(&self) -> Result<u32, StoreError> {
        let competes = |other: &&Cursor| other.role != self.cursor.role && wants_exports(other, self.store.now());
        Ok(self.store.cursors(Some(self.client.context_id())).await?.iter().filter(competes).count() as u32)
    }

    /// How long until this role should ask again for an export. Alone, it may have them all.
    pub(super) async fn wait_for_share(&self, competing_roles: u32, limits: &Limits) -> Result<Duration, StoreError> {
        let mut wait = self.store.usage(self.quota(Group::InvoiceExport, limits).claim()).await?.retry_after;
        if let Some(budget) = limits.hourly_budget(&self.client.process.pacing, Group::InvoiceExport) {
            let share = Claim {
                key: &self.share_key(limits),
                windows: &[Window::per_hour(budget.div_ceil(competing_roles + 1))],
            };
            wait = wait.max(self.store.usage(share).await?.retry_after.min(SHARE_RECHECK));
        }
        Ok(wait)
    }

    pub(super) async fn use_share(&self, limits: &Limits) -> Result<(), StoreError> {
        let share = Claim { key: &self.share_key(limits), windows: &[Window::per_hour(u32::MAX)] };
        self.store.acquire(&[share], Ageing::FromAdmission).await.map(drop)
    }

    /// Filing settles duplicates by metadata queries, so sync leaves half of such a group's hour to it.
    pub(super) async fn has_spare(&self, group: Group) -> Result<bool, StoreError> {
        let mut quota = self.quota(group, &Limits::cached(self.store, self.client.context_id()).await?);
        quota.windows.last_mut().into_iter().for_each(|longest| longest.limit /= 2);
        Ok(self.store.usage(quota.claim()).await?.retry_after <= SHORT_WAIT)
    }
}
