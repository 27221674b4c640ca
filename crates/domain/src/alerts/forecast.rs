//! When a sliding hour's budget runs out, and whether that delays anybody's invoices.

use std::time::Duration;

use sluza_ksef::Group;

use crate::{ContextId, MinuteTraffic};

/// The pace is the median of this many periods, so that one burst is not taken for a trend.
const PERIODS: usize = 5;
const MINUTES_IN_A_PERIOD: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forecast {
    /// In the last hour.
    pub used: u32,
    /// The calls that an hour at the recent pace would make.
    pub pace: u32,
    /// `None` if the budget lasts for the next hour.
    pub runs_out_in: Option<Duration>,
}

/// What one context's invoices ask of its budgets.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    /// The queued invoices that can go only online.
    pub queued_online: u32,
    /// The invoices that were submitted in each of the last periods.
    pub submitted: [u32; PERIODS],
    /// Those of them that were to go online.
    pub submitted_online: [u32; PERIODS],
    /// The group whose quota its filing is waiting for.
    pub awaited: Option<Group>,
}

/// One context's last hour in one group.
pub struct GroupTraffic {
    pub context: ContextId,
    pub group: Group,
    pub minutes: Vec<MinuteTraffic>,
    /// By the limiter, which is exact. The minutes are saved late, and lose the oldest calls early.
    pub used: u32,
    pub budget: Option<u32>,
    pub demand: Demand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    Lasts,
    /// It is used up, or soon will be, by work that can wait or go another way.
    NobodyWaits,
    /// Invoices will wait if they go on arriving as they do.
    RunsOut {
        pace: u32,
        left: Duration,
    },
    /// Invoices wait for it, or more are queued than it has room for.
    TooSmall,
}

fn hourly_pace(mut periods: [u32; PERIODS]) -> u32 {
    periods.sort_unstable();
    periods[PERIODS / 2] * (60 / MINUTES_IN_A_PERIOD as u32)
}

fn calls(minutes: &[MinuteTraffic]) -> u32 {
    minutes.iter().map(|minute| minute.calls).sum()
}

impl Demand {
    pub const PERIOD: Duration = Duration::from_secs(60 * MINUTES_IN_A_PERIOD as u64);
}

impl Forecast {
    /// How much of the group's default hourly limit `calls` are, in thousandths. It is 0 for so few that a forecast
    /// is not worth its cost, such as those of regular sync.
    pub fn load(group: Group, calls: u32) -> u32 {
        let few = match group {
            Group::InvoiceMetadata | Group::InvoiceExport => 11,
            Group::InvoiceExportStatus => 100,
            _ => 8,
        };
        let limit = group.default_rate().per_hour.unsigned_abs();
        if Self::applies_to(group) && calls >= few { calls.saturating_mul(1_000) / limit } else { 0 }
    }

    /// Whether the group has one hourly counter for each context, so that its traffic predicts its use.
    pub fn applies_to(group: Group) -> bool {
        !matches!(group, Group::Other | Group::Anonymous | Group::Global)
    }

    /// `minutes` end with the present one, and `used` is the limiter's count.
    pub fn of(minutes: &[MinuteTraffic], used: u32, budget: u32) -> Self {
        let mut periods = minutes.rchunks(MINUTES_IN_A_PERIOD).map(calls);
        Self::at_pace(minutes, used, budget, hourly_pace(std::array::from_fn(|_| periods.next().unwrap_or(0))))
    }

    /// Minutes that leave the window give their calls back.
    fn at_pace(minutes: &[MinuteTraffic], used: u32, budget: u32, pace: u32) -> Self {
        let hour = &minutes[minutes.len().saturating_sub(60)..];
        let used = used.max(calls(hour));
        let is_spent = |ahead: &usize| {
            let given_back = calls(&hour[..(hour.len() + ahead).saturating_sub(60)]);
            u64::from(used - given_back) + u64::from(pace) * *ahead as u64 / 60 >= budget.into()
        };
        let runs_out_in = (0..=60).find(is_spent).map(|ahead| Duration::from_secs(60 * ahead as u64));
        Self { used, pace, runs_out_in }
    }
}

impl GroupTraffic {
    pub fn outlook(&self) -> Outlook {
        let Self { group, minutes, used, demand, .. } = self;
        let Some(budget) = self.budget.filter(|_| Forecast::applies_to(*group)) else { return Outlook::Lasts };
        let of_calls = Forecast::of(minutes, *used, budget);
        let is_export = matches!(group, Group::InvoiceExport | Group::InvoiceExportStatus);
        let is_awaited = demand.awaited == Some(*group) && !is_export && *used >= budget;
        if is_awaited || (*group == Group::InvoiceSend && demand.queued_online > budget.saturating_sub(*used)) {
            return Outlook::TooSmall;
        }
        let of_invoices = match group {
            // Other invoices go in batches once the budget is low.
            Group::InvoiceSend => Some(Forecast::at_pace(
                minutes,
                *used + demand.queued_online,
                budget,
                hourly_pace(demand.submitted_online),
            )),
            // Sync is meant to use all that it can get.
            Group::InvoiceExport | Group::InvoiceExportStatus | Group::InvoiceMetadata | Group::InvoiceDownload => None,
            // The planner spaces batches to fit the budget exactly.
            Group::BatchSession | Group::BatchSessionClose if of_calls.pace <= budget + budget / 2 => None,
            _ => Some(of_calls).filter(|_| hourly_pace(demand.submitted) > 0),
        };
        match of_invoices {
            Some(Forecast { pace: pace @ 1.., runs_out_in: Some(left), .. }) => Outlook::RunsOut { pace, left },
            _ if of_calls.runs_out_in.is_some() => Outlook::NobodyWaits,
            _ => Outlook::Lasts,
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Runs of so many minutes with so many calls each, ending now.
    fn minutes(runs: &[(usize, u32)]) -> Vec<MinuteTraffic> {
        runs.iter()
            .flat_map(|(length, calls)| vec![MinuteTraffic { calls: *calls, ..MinuteTraffic::default() }; *length])
            .collect()
    }

    pub(crate) fn traffic(group: Group, budget: u32, runs: &[(usize, u32)], demand: Demand) -> GroupTraffic {
        let minutes = minutes(runs);
        GroupTraffic { context: "a".into(), group, used: calls(&minutes), minutes, budget: Some(budget), demand }
    }

    /// So many invoices a minute, all of them for online sends.
    pub(crate) fn steady(invoices: u32) -> Demand {
        let periods = [invoices * MINUTES_IN_A_PERIOD as u32; PERIODS];
        Demand { submitted: periods, submitted_online: periods, ..Demand::default() }
    }

    #[test]
    fn the_forecast_follows_the_recent_pace_and_the_calls_that_expire() {
        for (runs, expected) in [
            (&[(60, 0)][..], None),
            (&[(60, 2)], None),
            (&[(59, 0), (1, 100)], None),
            (&[(50, 0), (10, 6)], Some(17)),
            (&[(10, 6)], Some(17)),
            (&[(10, 15), (50, 0)], None),
            (&[(5, 20), (45, 0), (10, 3)], Some(44)),
            (&[(30, 0), (6, 27), (24, 0)], Some(0)),
            (&[(100, 50), (60, 1)], None),
        ] {
            let forecast = Forecast::of(&minutes(runs), 0, 162);
            assert_eq!(forecast.runs_out_in.map(|left| left.as_secs() / 60), expected, "{runs:?}");
        }
        assert_eq!(Forecast::of(&minutes(&[(5, 27), (55, 0)]), 162, 162).runs_out_in, Some(Duration::ZERO));
    }

    #[test]
    fn only_a_budget_that_holds_invoices_back_is_a_problem() {
        use Outlook::*;
        let (none, queued) = (Demand::default(), |queued_online| Demand { queued_online, ..Demand::default() });
        let awaited = |group| Demand { awaited: Some(group), ..Demand::default() };
        let burst = Demand { submitted: [100, 0, 0, 0, 0], submitted_online: [100, 0, 0, 0, 0], ..none };
        let runs_out = |pace, minutes: u64| RunsOut { pace, left: Duration::from_secs(60 * minutes) };
        for (group, budget, runs, demand, expected) in [
            (Group::InvoiceSend, 162, &[(6, 27), (24, 0)][..], queued(191), TooSmall),
            (Group::InvoiceSend, 162, &[(1, 27)], queued(136), TooSmall),
            (Group::InvoiceSend, 162, &[(1, 27)], queued(135), Lasts),
            (Group::InvoiceSend, 162, &[(6, 27), (24, 0)], none, NobodyWaits),
            (Group::InvoiceSend, 162, &[(2, 27)], burst, Lasts),
            (Group::InvoiceSend, 162, &[(10, 6)], steady(6), runs_out(360, 17)),
            (Group::InvoiceSend, 162, &[(10, 6)], Demand { submitted_online: [0; 5], ..steady(6) }, NobodyWaits),
            (Group::BatchSession, 54, &[(6, 0), (54, 1)], steady(9), NobodyWaits),
            (Group::BatchSession, 54, &[(3, 18)], awaited(Group::BatchSession), TooSmall),
            (Group::BatchSession, 54, &[(1, 18)], awaited(Group::BatchSession), Lasts),
            (Group::InvoiceStatus, 1_080, &[(10, 60)], steady(1), runs_out(3_600, 8)),
            (Group::InvoiceStatus, 1_080, &[(10, 60)], none, NobodyWaits),
            (Group::InvoiceMetadata, 18, &[(9, 2)], steady(1), NobodyWaits),
            (Group::InvoiceExport, 18, &[(2, 9)], awaited(Group::InvoiceExport), NobodyWaits),
        ] {
            assert_eq!(traffic(group, budget, runs, demand).outlook(), expected, "{group:?} {runs:?} {demand:?}");
        }
    }
}
