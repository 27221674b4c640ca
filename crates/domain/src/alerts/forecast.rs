//! When a sliding hour's budget runs out, if calls go on at their recent pace.

use std::time::Duration;

use sluza_ksef::Group;

use crate::MinuteTraffic;

const PACE_MINUTES: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forecast {
    /// In the last hour.
    pub used: u32,
    /// The calls that an hour at the recent pace would make.
    pub pace: u32,
    /// `None` if the budget lasts for the next hour.
    pub runs_out_in: Option<Duration>,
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

    /// `minutes` end with the present one. Those that leave the window give their calls back.
    pub fn of(minutes: &[MinuteTraffic], budget: u32) -> Self {
        let hour = &minutes[minutes.len().saturating_sub(60)..];
        let calls = |minutes: &[MinuteTraffic]| minutes.iter().map(|minute| minute.calls).sum::<u32>();
        let pace = calls(&hour[hour.len().saturating_sub(PACE_MINUTES)..]) * (60 / PACE_MINUTES as u32);
        let is_spent = |ahead: &usize| {
            let staying = &hour[(hour.len() + ahead).saturating_sub(60)..];
            u64::from(calls(staying)) + u64::from(pace) * *ahead as u64 / 60 >= budget.into()
        };
        let runs_out_in = (0..=60).find(is_spent).map(|ahead| Duration::from_secs(60 * ahead as u64));
        Self { used: calls(hour), pace, runs_out_in }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Runs of so many minutes with so many calls each, ending now.
    pub(crate) fn minutes(runs: &[(usize, u32)]) -> Vec<MinuteTraffic> {
        runs.iter()
            .flat_map(|(length, calls)| vec![MinuteTraffic { calls: *calls, ..MinuteTraffic::default() }; *length])
            .collect()
    }

    #[test]
    fn the_forecast_follows_the_recent_pace_and_the_calls_that_expire() {
        for (runs, expected) in [
            (&[(60, 0)][..], None),
            (&[(60, 2)], None),
            (&[(59, 0), (1, 16)], None),
            (&[(50, 0), (10, 6)], Some(17)),
            (&[(10, 6)], Some(17)),
            (&[(10, 15), (50, 0)], None),
            (&[(5, 20), (45, 0), (10, 3)], Some(44)),
            (&[(30, 0), (6, 27), (24, 0)], Some(0)),
            (&[(100, 50), (60, 1)], None),
        ] {
            let forecast = Forecast::of(&minutes(runs), 162);
            assert_eq!(forecast.runs_out_in.map(|left| left.as_secs() / 60), expected, "{runs:?}");
        }
    }
}
