//! By when an invoice that did not reach KSeF on its day of issue must be filed.
//!
//! Where the facts leave a doubt, the earlier day is given.

use jiff::Timestamp;
use jiff::civil::Date;

use crate::calendar::business_days_after;
use crate::{in_warsaw, next_warsaw_midnight, warsaw_midnight};

const DAYS_AFTER_A_FAILURE: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum OutageKind {
    Maintenance,
    Failure,
    TotalFailure,
}

/// An outage that the ministry has announced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outage {
    pub kind: OutageKind,
    pub starts_at: Timestamp,
    /// While it goes on, the last time at which that was known.
    pub ends_at: Timestamp,
}

/// The last day for filing, or `None` if there is no duty to file. `outages` are in the order of their starts.
pub fn deadline(issued_on: Date, handed_at: Timestamp, outages: &[Outage]) -> Option<Date> {
    let mut deadline = business_days_after(issued_on, 1);
    let day_start = warsaw_midnight(issued_on);
    let day_end = next_warsaw_midnight(day_start);
    // An invoice that is submitted on a later day may have been issued at any hour of its own.
    let (earliest, latest) = if handed_at < day_end { (handed_at, handed_at) } else { (day_start, day_end) };
    for outage in outages.iter().filter(|outage| outage.ends_at >= latest) {
        let was_issued_during = outage.starts_at <= earliest;
        let after_its_end = |days: usize| business_days_after(in_warsaw(outage.ends_at).date(), days);
        let began_in_time = in_warsaw(outage.starts_at).date() <= deadline;
        deadline = deadline.max(match outage.kind {
            OutageKind::TotalFailure if began_in_time => return None,
            OutageKind::Maintenance if was_issued_during => after_its_end(1),
            OutageKind::Failure if began_in_time => after_its_end(DAYS_AFTER_A_FAILURE),
            _ => continue,
        });
    }
    Some(deadline)
}

#[cfg(test)]
mod tests {
    use super::OutageKind::{Failure, Maintenance, TotalFailure};
    use super::*;
    use crate::parse_warsaw_time;

    #[test]
    fn each_kind_of_outage_moves_the_deadline_by_its_own_rule() {
        let at = |time: &str| parse_warsaw_time(&format!("2026-{time}")).unwrap();
        for (issued_on, handed_at, outages, expected) in [
            ("12-22", "12-22 23:59", vec![], "2026-12-23"),
            ("12-23", "12-23 00:00", vec![], "2026-12-28"),
            ("04-03", "04-03 12:00", vec![], "2026-04-07"),
            ("06-03", "06-09 12:00", vec![], "2026-06-05"),
            ("03-02", "03-02 23:00", vec![(Maintenance, "03-02 22:00", "03-03 04:00")], "2026-03-04"),
            ("03-02", "03-02 21:00", vec![(Maintenance, "03-02 22:00", "03-03 04:00")], "2026-03-03"),
            ("03-02", "03-03 01:00", vec![(Maintenance, "03-02 22:00", "03-03 04:00")], "2026-03-03"),
            ("03-02", "03-02 12:00", vec![(Failure, "03-02 08:00", "03-02 11:00")], "2026-03-03"),
            ("03-02", "03-02 10:00", vec![(Failure, "03-02 08:00", "03-02 11:00")], "2026-03-11"),
            ("03-02", "03-02 10:00", vec![(Failure, "03-03 23:00", "03-04 01:00")], "2026-03-13"),
            ("03-02", "03-02 10:00", vec![(Failure, "03-04 00:30", "03-04 01:00")], "2026-03-03"),
            (
                "03-02",
                "03-02 10:00",
                vec![(Failure, "03-02 08:00", "03-02 11:00"), (Failure, "03-11 08:00", "03-12 11:00")],
                "2026-03-23",
            ),
            ("03-02", "03-03 10:00", vec![(Failure, "03-02 08:00", "03-02 11:00")], "2026-03-03"),
            ("12-23", "12-23 10:00", vec![(Failure, "12-23 08:00", "12-26 08:00")], "2027-01-07"),
            ("03-02", "03-02 10:00", vec![(TotalFailure, "03-02 08:00", "03-02 11:00")], "none"),
            ("03-02", "03-02 07:00", vec![(TotalFailure, "03-02 08:00", "03-02 11:00")], "none"),
            ("03-02", "03-02 07:00", vec![(TotalFailure, "03-03 23:00", "03-04 11:00")], "none"),
            ("03-02", "03-02 07:00", vec![(TotalFailure, "03-04 08:00", "03-04 11:00")], "2026-03-03"),
            ("03-02", "03-02 12:00", vec![(TotalFailure, "03-02 08:00", "03-02 11:00")], "2026-03-03"),
        ] {
            let outages: Vec<Outage> = outages
                .iter()
                .map(|(kind, from, to)| Outage { kind: *kind, starts_at: at(from), ends_at: at(to) })
                .collect();
            let found = deadline(format!("2026-{issued_on}").parse().unwrap(), at(handed_at), &outages);
            assert_eq!(found.map_or("none".into(), |day| day.to_string()), expected, "{handed_at} {outages:?}");
        }
    }
}
