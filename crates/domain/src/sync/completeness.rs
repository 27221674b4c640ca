//! Whether the archive holds all that a search or an export asks for, and how far it goes.

use jiff::civil::{Date, date};
use jiff::{SignedDuration, Timestamp};
use sluza_invoice::warsaw_midnight;

use super::{ArchiveFilter, Cursor, Role};
use crate::{ContextId, ReasonCode};

/// KSeF 2.0 holds nothing older.
pub const FIRST_DAY: Date = date(2026, 2, 1);
/// Regular cycles and KSeF's own delay stay well within this.
const MAX_LAG: SignedDuration = SignedDuration::from_hours(1);
const MAX_NIGHTLY_LAG: SignedDuration = SignedDuration::from_hours(30);
/// An invoice that was issued offline reaches KSeF within days. After this, a period is not expected to gain more.
const LATE_INVOICES: SignedDuration = SignedDuration::from_hours(14 * 24);

/// The part of a [`Cursor`] that tells how far it has come.
#[derive(Clone, Debug)]
pub struct CursorProgress {
    pub context: ContextId,
    pub role: Role,
    pub since: Timestamp,
    pub mark: Timestamp,
    pub has_ended_a_cycle: bool,
    pub is_in_a_cycle: bool,
    pub is_rescanning: bool,
    pub error: Option<ReasonCode>,
}

/// From the least to the most serious.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// The due dates of invoices that version 0.1.0 stored have not all been read.
    Upgrading,
    Rescanning,
    Behind,
    StartsAt(Timestamp),
    Stalled(ReasonCode),
    NeverSynced,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Completeness {
    /// The archive has what KSeF stored before this. `None` if some part was never synced.
    pub up_to: Option<Timestamp>,
    /// The most serious one. `None` if the archive is complete.
    pub gap: Option<Gap>,
    /// Where that gap is, unless nothing at all was synced.
    pub place: Option<(ContextId, Role)>,
    /// The period that was asked for ends after `up_to`, so more invoices may come.
    pub is_period_open: bool,
}

impl From<&Cursor> for CursorProgress {
    fn from(cursor: &Cursor) -> Self {
        Self {
            context: cursor.context.clone(),
            role: cursor.role,
            since: cursor.since,
            mark: cursor.high_water_mark,
            has_ended_a_cycle: cursor.synced_at.is_some(),
            is_in_a_cycle: cursor.wanted_at.is_some(),
            is_rescanning: cursor.rescan_from.is_some(),
            error: cursor.error.as_ref().map(|error| error.code),
        }
    }
}

impl CursorProgress {
    pub fn is_synced(&self) -> bool {
        self.has_ended_a_cycle && !self.is_in_a_cycle && !self.is_rescanning && self.error.is_none()
    }

    fn gap(&self, filter: &ArchiveFilter, now: Timestamp) -> Option<Gap> {
        let max_lag = if self.role <= Role::Buyer { MAX_LAG } else { MAX_NIGHTLY_LAG };
        let is_past = |day: Date| self.mark.duration_since(warsaw_midnight(day)) >= LATE_INVOICES;
        let is_settled = self.is_synced() && filter.before.is_some_and(is_past);
        let starts_late = filter.since.is_some_and(|day| warsaw_midnight(day.max(FIRST_DAY)) < self.since);
        match self.error {
            _ if !self.has_ended_a_cycle && self.mark == self.since => Some(Gap::NeverSynced),
            Some(code) => Some(Gap::Stalled(code)),
            None if starts_late => Some(Gap::StartsAt(self.since)),
            None if !self.has_ended_a_cycle => Some(Gap::Behind),
            None if now.duration_since(self.mark) > max_lag && !is_settled => Some(Gap::Behind),
            None => self.is_rescanning.then_some(Gap::Rescanning),
        }
    }
}

impl Completeness {
    /// `contexts` and `cursors` are in ascending order. Sales and purchases always count, and other roles if they
    /// are synced.
    pub fn of(filter: &ArchiveFilter, contexts: &[ContextId], cursors: &[CursorProgress], now: Timestamp) -> Self {
        let needed = filter.role.map_or(vec![Role::Seller, Role::Buyer], |role| vec![role]);
        let has_cursor = |context: &ContextId, role: Role| {
            cursors.binary_search_by(|one| (&one.context, one.role).cmp(&(context, role))).is_ok()
        };
        let wanted = contexts.iter().flat_map(|context| needed.iter().map(move |role| (context, *role)));
        let missing = wanted.filter(|(context, role)| !has_cursor(context, *role));
        let is_relevant = |cursor: &&CursorProgress| {
            contexts.binary_search(&cursor.context).is_ok()
                && filter.role.is_none_or(|role| role == cursor.role)
                && cursor.error != Some(ReasonCode::RoleNotAllowed)
        };
        let relevant: Vec<&CursorProgress> = cursors.iter().filter(is_relevant).collect();
        let gaps = relevant.iter().filter_map(|one| Some((one.gap(filter, now)?, &one.context, one.role)));
        let worst = missing
            .map(|(context, role)| (Gap::NeverSynced, context, role))
            .chain(gaps)
            .min_by_key(|(gap, context, role)| (std::cmp::Reverse(*gap), *role, *context));
        let gap = worst.map(|(gap, ..)| gap).or(contexts.is_empty().then_some(Gap::NeverSynced));
        // The nightly roles are hours behind by design, and count only when they have a gap.
        let marks = relevant.iter().filter(|one| needed.contains(&one.role) || one.gap(filter, now).is_some());
        let up_to = marks.map(|one| one.mark).min().filter(|_| gap != Some(Gap::NeverSynced));
        let has_begun = relevant.iter().any(|one| one.gap(filter, now) != Some(Gap::NeverSynced));
        Self {
            up_to,
            gap,
            place: worst.filter(|_| has_begun).map(|(_, context, role)| (context.clone(), role)),
            is_period_open: filter.before.zip(up_to).is_some_and(|(day, up_to)| up_to < warsaw_midnight(day)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_serious_gap_of_the_roles_that_are_asked_for_is_reported() {
        let now = warsaw_midnight(date(2026, 12, 20));
        let synced = |role: Role, minutes_ago: i64| CursorProgress {
            context: "a".into(),
            role,
            since: warsaw_midnight(FIRST_DAY),
            mark: now - SignedDuration::from_mins(minutes_ago),
            has_ended_a_cycle: true,
            is_in_a_cycle: false,
            is_rescanning: false,
            error: None,
        };
        let bought = |minutes_ago: i64| synced(Role::Buyer, minutes_ago);
        let (late, day) = (warsaw_midnight(date(2026, 11, 15)), 24 * 60);
        let first_cycle = CursorProgress { has_ended_a_cycle: false, is_in_a_cycle: true, ..bought(20) };
        let refused = |role: Role, code: ReasonCode| CursorProgress { error: Some(code), ..synced(role, 20) };
        for (index, (others, expected)) in [
            (vec![bought(20)], None),
            (vec![CursorProgress { is_in_a_cycle: true, ..bought(20) }], None),
            (vec![bought(3 * day)], None),
            (vec![bought(6 * day)], Some(Gap::Behind)),
            (vec![CursorProgress { is_in_a_cycle: true, ..bought(3 * day) }], Some(Gap::Behind)),
            (vec![first_cycle.clone()], Some(Gap::Behind)),
            (vec![CursorProgress { mark: first_cycle.since, ..first_cycle }], Some(Gap::NeverSynced)),
            (vec![], Some(Gap::NeverSynced)),
            (vec![CursorProgress { is_rescanning: true, ..bought(20) }], Some(Gap::Rescanning)),
            (vec![CursorProgress { since: late, ..bought(20) }], Some(Gap::StartsAt(late))),
            (vec![refused(Role::Buyer, ReasonCode::Forbidden)], Some(Gap::Stalled(ReasonCode::Forbidden))),
            (vec![bought(20), refused(Role::Third, ReasonCode::RoleNotAllowed)], None),
            (vec![bought(20), synced(Role::Third, 6 * day)], Some(Gap::Behind)),
        ]
        .into_iter()
        .enumerate()
        {
            let cursors = [vec![synced(Role::Seller, 10)], others].concat();
            let (since, before) = (Some(date(2026, 11, 1)), Some(date(2026, 12, 1)));
            let november = ArchiveFilter { since, before, ..ArchiveFilter::default() };
            assert_eq!(Completeness::of(&november, &["a".into()], &cursors, now).gap, expected, "case {index}");
            let sales = ArchiveFilter { role: Some(Role::Seller), ..november };
            let of_sales = Completeness::of(&sales, &["a".into()], &cursors, now);
            assert_eq!((of_sales.gap, of_sales.up_to), (None, Some(cursors[0].mark)), "case {index}");
        }
    }
}
