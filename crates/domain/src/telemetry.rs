//! What Sluza counts for metrics and charts.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use sluza_limiter::Moment;

use crate::ContextId;

/// What is counted. Each says what its labels are.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::IntoStaticStr, strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Measure {
    /// Egress IP, group and result.
    Calls,
    /// Group, and what held the call back.
    HeldBackCalls,
    /// Group.
    RetryAfter,
    /// KSeF's status.
    Statuses,
    /// The kind of recovery.
    Events,
    /// Final state.
    TimeToFinal,
    /// Final state.
    Attempts,
    /// Whether the proxy forwarded it. The value is how long it was held.
    PacedCalls,
}

impl Measure {
    /// The upper bounds of its buckets, if it is a histogram. Times are in milliseconds.
    pub fn bounds(self) -> &'static [i64] {
        match self {
            Self::RetryAfter => &[1_000, 10_000, 60_000, 300_000, 900_000, 3_600_000],
            Self::TimeToFinal => &[1_000, 3_000, 10_000, 30_000, 90_000, 300_000, 900_000, 3_600_000, 86_400_000],
            Self::PacedCalls => &[10, 100, 1_000, 5_000, 25_000],
            Self::Attempts => &[0, 1, 2, 3, 4, 5],
            _ => &[],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series {
    pub measure: Measure,
    pub context: ContextId,
    /// Separated by spaces.
    pub labels: String,
    /// The least of the measure's bounds that holds the values, or else `i64::MAX`.
    pub bound: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Total {
    pub count: i64,
    pub sum: i64,
}

impl std::ops::AddAssign for Total {
    fn add_assign(&mut self, other: Self) {
        *self = Self { count: self.count + other.count, sum: self.sum.saturating_add(other.sum) };
    }
}

/// One minute of one context's calls in one group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MinuteTraffic {
    /// Those that KSeF has counted, or may have.
    pub calls: u32,
    pub throttled: u32,
    /// The 429s that asked for a long wait.
    pub long_pauses: u32,
}

/// For each group, its minutes from the oldest to the present one.
pub type Traffic = BTreeMap<String, Vec<MinuteTraffic>>;

impl std::ops::AddAssign for MinuteTraffic {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.throttled += other.throttled;
        self.long_pauses += other.long_pauses;
    }
}

pub fn minute_of(moment: Moment) -> i64 {
    moment.0.div_euclid(60_000_000)
}

/// Something that one of KSeF's replies has told about the API itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Notice {
    /// A header, as `name: value`.
    Warning(String),
    /// The operation with this name was answered with 410.
    Gone(String),
}

impl Notice {
    /// No header's name looks like this.
    const GONE_PREFIX: &str = "410 ";

    pub fn to_stored(&self) -> String {
        match self {
            Self::Warning(text) => text.clone(),
            Self::Gone(operation) => format!("{}{operation}", Self::GONE_PREFIX),
        }
    }

    pub fn from_stored(text: &str) -> Self {
        text.strip_prefix(Self::GONE_PREFIX).map_or_else(|| Self::Warning(text.into()), |name| Self::Gone(name.into()))
    }
}

/// A call that KSeF's security service has blocked. The ministry's support asks for the id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Incident {
    pub id: String,
    pub at: Timestamp,
}

/// What a process has counted and not stored yet.
#[derive(Clone, Default)]
pub struct Counts {
    pub totals: BTreeMap<Series, Total>,
    /// By minute, context and group.
    pub minutes: BTreeMap<(i64, ContextId, String), MinuteTraffic>,
    /// Contexts, and what KSeF has warned them of.
    pub notices: BTreeSet<(ContextId, Notice)>,
    pub incidents: Vec<(ContextId, Incident)>,
}

impl Counts {
    pub fn add(&mut self, measure: Measure, context: &ContextId, labels: &[&str]) {
        self.observe(measure, context, labels, 0);
    }

    pub fn observe(&mut self, measure: Measure, context: &ContextId, labels: &[&str], value: i64) {
        let bound = measure.bounds().iter().copied().find(|bound| value <= *bound).unwrap_or(i64::MAX);
        let series = Series { measure, context: context.clone(), labels: labels.join(" "), bound };
        *self.totals.entry(series).or_default() += Total { count: 1, sum: value };
    }

    pub fn add_traffic(&mut self, at: Moment, context: &ContextId, group: &str, traffic: MinuteTraffic) {
        *self.minutes.entry((minute_of(at), context.clone(), group.to_owned())).or_default() += traffic;
    }

    pub fn add_notice(&mut self, context: &ContextId, notice: Notice) {
        self.notices.insert((context.clone(), notice));
    }

    pub fn is_empty(&self) -> bool {
        self.totals.is_empty() && self.notices.is_empty()
    }

    pub fn merge(&mut self, other: Self) {
        other.totals.into_iter().for_each(|(series, total)| *self.totals.entry(series).or_default() += total);
        other.minutes.into_iter().for_each(|(key, minute)| *self.minutes.entry(key).or_default() += minute);
        self.notices.extend(other.notices);
        self.incidents.extend(other.incidents);
    }
}

/// Something that the engine did to recover from a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Recovery {
    /// A 429 paused a key for every worker.
    Paused,
    BreakerOpened,
    /// A send had an unknown outcome, and the session's listing showed that it had arrived.
    SendFound,
    /// A send had an unknown outcome, and its session was closed to make sure.
    SessionFenced,
    /// A batch's close had an unknown outcome, so its status was read.
    CloseChecked,
    ClosedAgain,
    UploadedAgain,
    /// An invoice that was provably not filed got a new attempt.
    Replayed,
    /// A status 440 was settled by comparing hashes.
    DuplicateCompared,
    /// A part of an export was damaged, or its link had expired.
    DownloadedAgain,
    ExportAbandoned,
    /// A re-scan found an invoice behind the high-water mark.
    MarkTakenBack,
    /// An invoice in a session that cannot be read was found by a metadata query.
    FoundByMetadata,
    /// An archived invoice got the data that its export had lacked.
    ArchiveRepaired,
}
