//! From KSeF's limits to the limiter's keys and windows.

use std::time::Duration;

use sluza_domain::ContextId;
use sluza_ksef::{Endpoint, Group, Rate};
use sluza_limiter::{Claim, Usage, Window};
use sluza_store::{Store, StoreError};

use crate::{Limits, Pacing};

/// One of KSeF's counters, as the limiter keeps it.
#[derive(Clone, Debug)]
pub(crate) struct Quota {
    pub(crate) group: Group,
    pub(crate) key: String,
    pub(crate) windows: Vec<Window>,
}

impl Quota {
    /// The counter that `group`'s calls are charged to.
    pub(crate) fn of_group(pacing: &Pacing, context: &ContextId, group: Group, limits: &Limits) -> Self {
        let group = limits.rates.charged_group(group);
        Self {
            group,
            key: key(pacing, context, group),
            windows: windows(limits.rates.rate(group)).map(|window| window.with_headroom(pacing.headroom)).collect(),
        }
    }

    pub(crate) fn of_endpoint(pacing: &Pacing, context: &ContextId, endpoint: Endpoint, limits: &Limits) -> Self {
        let mut quota = Self::of_group(pacing, context, endpoint.group, limits);
        if quota.group == Group::Other {
            quota.key = format!("{}/{}", quota.key, endpoint.path);
        }
        quota
    }

    pub(crate) fn claim(&self) -> Claim<'_> {
        Claim { key: &self.key, windows: &self.windows }
    }
}

/// The counters that one call is charged to.
#[derive(Debug)]
pub struct CallQuotas {
    pub(crate) own: Quota,
    pub(crate) global: Quota,
    /// A close that counts as an open is also charged under its own name, so that its calls and its pause still hold
    /// once KSeF reports its limits.
    close: Option<Quota>,
}

impl CallQuotas {
    pub(crate) fn new(pacing: &Pacing, context: &ContextId, endpoint: Endpoint, limits: &Limits) -> Self {
        let own = Quota::of_endpoint(pacing, context, endpoint, limits);
        let close =
            (own.group != endpoint.group).then(|| Quota { key: key(pacing, context, endpoint.group), ..own.clone() });
        Self { own, global: Quota::of_group(pacing, context, Group::Global, limits), close }
    }

    /// The keys that a 429 pauses.
    pub(super) fn keys_to_pause(&self) -> impl Iterator<Item = &str> {
        [&self.own].into_iter().chain(&self.close).map(|quota| quota.key.as_str())
    }

    pub fn own_claim(&self) -> Claim<'_> {
        self.own.claim()
    }

    pub fn claims(&self) -> Vec<Claim<'_>> {
        [&self.own, &self.global].into_iter().chain(&self.close).map(Quota::claim).collect()
    }
}

fn key(pacing: &Pacing, context: &ContextId, group: Group) -> String {
    let owner = if matches!(group, Group::Anonymous | Group::Global) { "-" } else { context.as_str() };
    format!("{}/{owner}/{}/{}", pacing.environment, pacing.office, group.name())
}

fn windows(rate: Rate) -> impl Iterator<Item = Window> {
    let limited = |limit: i32, window: fn(u32) -> Window| u32::try_from(limit).ok().map(window);
    [
        limited(rate.per_second, Window::per_second),
        limited(rate.per_minute, Window::per_minute),
        limited(rate.per_hour, Window::per_hour),
    ]
    .into_iter()
    .flatten()
}

#[derive(Debug)]
pub struct GroupUsage {
    pub group: String,
    /// Only the windows that have a limit.
    pub windows: Vec<WindowUsage>,
    pub paused_for: Duration,
}

#[derive(Debug)]
pub struct WindowUsage {
    pub period: Duration,
    /// KSeF's limit.
    pub limit: u32,
    /// What Sluza lets itself use of it.
    pub budget: u32,
    pub used: u32,
}

/// Limits, use and pauses for each of a context's groups. `other` shows the busier of the two
/// endpoints that Sluza calls.
pub async fn quota_report(
    store: &Store,
    pacing: &Pacing,
    context: &ContextId,
    limits: &Limits,
) -> Result<Vec<GroupUsage>, StoreError> {
    let quotas_of = |name: &str| match name.parse() {
        Ok(Group::Other) => [Endpoint::RATE_LIMITS, Endpoint::CONTEXT_LIMITS]
            .map(|endpoint| Quota::of_endpoint(pacing, context, endpoint, limits))
            .to_vec(),
        Ok(group) => vec![Quota::of_group(pacing, context, group, limits)],
        Err(_) => Vec::new(),
    };
    let groups: Vec<(&str, Rate, Vec<Quota>)> =
        limits.rates.all().map(|(name, rate)| (name, rate, quotas_of(name))).collect();
    let claims: Vec<Claim<'_>> = groups.iter().flat_map(|(_, _, quotas)| quotas).map(Quota::claim).collect();
    let mut all_usages = store.usages(&claims).await?.into_iter();
    let mut report = Vec::new();
    for (name, rate, quotas) in &groups {
        let usages: Vec<Usage> = all_usages.by_ref().take(quotas.len()).collect();
        let describe = |(index, window): (usize, Window)| WindowUsage {
            period: window.period,
            limit: window.limit,
            budget: window.with_headroom(pacing.headroom).limit,
            used: usages.iter().map(|usage| usage.used[index]).max().unwrap_or(0),
        };
        report.push(GroupUsage {
            group: (*name).to_owned(),
            windows: windows(*rate).enumerate().map(describe).collect(),
            paused_for: usages.iter().map(|usage| usage.paused_for).max().unwrap_or_default(),
        });
    }
    Ok(report)
}
