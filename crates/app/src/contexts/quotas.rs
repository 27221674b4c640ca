//! A context's limits at KSeF, and how much of them is used.

use std::time::Duration;

use sluza_domain::alerts::{Demand, Forecast, GroupTraffic, Outlook};
use sluza_domain::{CallMessage, ContextId, Message, Traffic, WaitCause, WaitStatus};
use sluza_engine::{GroupUsage, Limits, Pacing, quota_report};
use sluza_ksef::Group;
use sluza_limiter::{Claim, Store as _, Window};
use sluza_store::{PacedCaller, PacedQuota, Store};

use crate::app::App;
use crate::caller::Caller;
use crate::error::Result;
use crate::reports::{LimitReport, WindowReport};

const REFRESH_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Quotas {
    pub context: ContextId,
    /// Only an operator gets the groups that all contexts share, since their use tells of the others.
    pub groups: Vec<LimitReport>,
    pub traffic: Traffic,
}

/// The context's last hour in each group that had calls, or that its invoices need.
pub(crate) async fn group_traffic(
    store: &Store,
    pacing: &Pacing,
    context: &ContextId,
    wait: Option<&WaitStatus>,
) -> Result<Vec<GroupTraffic>> {
    let awaited = wait.and_then(|wait| if let WaitCause::Quota(group) = wait.cause { Some(group) } else { None });
    let demand = Demand { awaited, ..store.demand(context).await? };
    let mut traffic = store.traffic(context, 60).await?;
    let usages = quota_report(store, pacing, context, &Limits::cached(store, context).await?).await?;
    let describe = |GroupUsage { group: name, windows, .. }: GroupUsage| {
        let hour = windows.iter().find(|window| window.period.as_secs() == 3600);
        let (used, budget) = (hour.map_or(0, |hour| hour.used), hour.map(|hour| hour.budget));
        let minutes = traffic.remove(&name).or((used > 0).then(Vec::new))?;
        Some(GroupTraffic { context: context.clone(), group: name.parse().ok()?, minutes, used, budget, demand })
    };
    Ok(usages.into_iter().filter_map(describe).collect())
}

impl App {
    /// By the limits that KSeF last reported, with the last `minutes` of traffic.
    pub async fn quotas(&self, caller: &Caller, context: &ContextId, minutes: usize) -> Result<Quotas> {
        caller.check_sees(context)?;
        let limits = Limits::cached(&self.store, context).await?;
        let usages = quota_report(&self.store, self.engine.pacing(), context, &limits).await?;
        let now = self.now();
        let fetched_at = limits.fetched_at.map(|at| now - self.store.now().since(at));
        let is_shared = |usage: &GroupUsage| matches!(usage.group.parse(), Ok(Group::Anonymous | Group::Global));
        let describe = |usage: GroupUsage| {
            let window = |seconds: u64| {
                let window = usage.windows.iter().find(|window| window.period.as_secs() == seconds)?;
                Some(WindowReport { used: window.used, budget: window.budget, limit: window.limit })
            };
            LimitReport {
                context: context.to_string(),
                egress_ip: limits.egress_ip.clone(),
                fetched_at,
                paused_until: now.checked_add(usage.paused_for).ok().filter(|until| *until > now),
                second: window(1),
                minute: window(60),
                hour: window(3600),
                group: usage.group,
            }
        };
        Ok(Quotas {
            context: context.clone(),
            groups: usages
                .into_iter()
                .filter(|usage| caller.is_operator() || !is_shared(usage))
                .map(describe)
                .collect(),
            traffic: self.store.traffic(context, minutes).await?,
        })
    }

    /// How each group with traffic will fare in the next hour.
    pub async fn outlooks(&self, caller: &Caller, context: &ContextId) -> Result<Vec<(Group, Outlook)>> {
        caller.check_sees(context)?;
        let wait = self.store.waits().await?.remove(context);
        let traffic = group_traffic(&self.store, self.engine.pacing(), context, wait.as_ref()).await?;
        Ok(traffic.iter().map(|own| (own.group, own.outlook())).collect())
    }

    /// Asks KSeF for the context's limits, unless the stored ones are fresh. Returns the reason if that fails.
    pub async fn refresh_limits(&self, caller: &Caller, context: &ContextId) -> Result<Option<Box<Message>>> {
        caller.check_sees(context)?;
        if Limits::cached(&self.store, context).await?.is_fresh(self.store.now()) {
            return Ok(None);
        }
        if let Some(obstacle) = self.login_obstacle(context) {
            return Ok(Some(obstacle.into()));
        }
        let fetched = tokio::time::timeout(REFRESH_TIMEOUT, self.engine.limits(context)).await;
        Ok(fetched.map_or_else(|_| Some(CallMessage::TimedOut.into()), |limits| limits.err()))
    }

    /// The group that has used the largest share of its hourly budget, with its use and its budget.
    pub async fn busiest_group(&self, caller: &Caller, context: &ContextId) -> Result<Option<(Group, u32, u32)>> {
        caller.check_sees(context)?;
        let limits = Limits::cached(&self.store, context).await?;
        let traffic = self.store.traffic(context, 60).await?;
        let uses = traffic.iter().filter_map(|(name, minutes)| {
            let group = name.parse().ok().filter(|group| Forecast::applies_to(*group))?;
            let budget = limits.hourly_budget(self.engine.pacing(), group)?;
            Some((group, Forecast::of(minutes, 0, budget).used, budget))
        });
        Ok(uses.max_by_key(|(_, used, budget)| u64::from(*used) * 1_000 / u64::from(*budget).max(1)))
    }

    /// The contexts whose calls to KSeF the pacing proxy has recently seen. They need not be in the settings.
    pub async fn paced_contexts(&self, caller: &Caller) -> Result<Vec<ContextId>> {
        let paced = self.store.paced_callers(usize::MAX).await?.into_iter().filter(|paced| paced.quota.is_none());
        Ok(paced.map(|paced| paced.name.as_str().into()).filter(|context| caller.sees(context)).collect())
    }

    /// A row for each eConnect customer or identity that the proxy has recently seen, with its period as
    /// the minute. They belong to no context, so only an operator gets any.
    pub async fn econnect_quotas(&self, caller: &Caller, limit: usize) -> Result<Vec<LimitReport>> {
        let mut reports = Vec::new();
        for PacedCaller { name, quota } in
            self.store.paced_callers(if caller.is_operator() { limit } else { 0 }).await?
        {
            let Some(PacedQuota { key, limit, budget, period }) = quota else { continue };
            let usage = self.store.usage(Claim { key: &key, windows: &[Window { limit, period }] }).await?;
            reports.push(LimitReport {
                context: name,
                egress_ip: None,
                group: "econnect".into(),
                fetched_at: None,
                paused_until: (!usage.paused_for.is_zero()).then(|| self.now() + usage.paused_for),
                second: None,
                minute: Some(WindowReport { used: usage.used[0], budget, limit }),
                hour: None,
            });
        }
        Ok(reports)
    }
}
