//! How a cursor's high-water mark moves, and when the cursor is due again.

use std::time::Duration;

use jiff::Timestamp;
use sluza_invoice::{in_warsaw, next_warsaw_midnight};
use sluza_ksef::metadata::{Span, Subject};
use sluza_ksef::{ErrorCode, Failure, ForbiddenReason};
use sluza_limiter::Moment;

use super::{Cursor, Role, SyncPlan};
use crate::{CallFailure, Message, Reason, ReasonCode, Schedule, SyncMessage, Timing};

const HOUR: Duration = Duration::from_secs(3600);
/// Each try may cost one of the hour's few exports.
const FIRST_RETRY: Duration = Duration::from_secs(5);
const REPORT_FAILURES_AFTER: Duration = Duration::from_secs(10 * 60);
/// KSeF's high-water mark is usually minutes behind.
const STALLED_MARK: Duration = Duration::from_secs(6 * 3600);

/// How much of a span KSeF has covered.
#[derive(Clone, Copy)]
pub enum Coverage {
    /// All of it, up to KSeF's high-water mark if it named one.
    Whole(Option<Timestamp>),
    /// Up to the last invoice in a full package.
    Truncated(Option<Timestamp>),
    /// None of it: the span starts after the high-water mark.
    Nothing,
}

pub struct CursorPolicy<'a> {
    pub cursor: &'a mut Cursor,
    pub plan: &'a SyncPlan,
    pub timing: Timing,
    /// By KSeF's clock, since ours may be wrong.
    pub wall: Timestamp,
}

impl CursorPolicy<'_> {
    /// Starts a cycle unless one is running, and once a day a re-scan.
    pub fn begin(self) {
        let Self { cursor, plan, wall, timing } = self;
        if cursor.wanted_at.is_none() {
            (cursor.wanted_at, cursor.wanted_since) = (Some(wall), timing.now);
        }
        let today = Some(in_warsaw(wall).date());
        if let Some(length) = plan.rescan.filter(|_| cursor.rescanned_on != today && cursor.synced_at.is_some()) {
            cursor.rescanned_on = today;
            cursor.rescan_from.get_or_insert(cursor.high_water_mark.checked_sub(length).unwrap_or(cursor.since));
        }
    }

    /// The longest span that starts at `from` and ends by `end`, or by now.
    pub fn span(&self, from: Timestamp, end: Option<Timestamp>) -> Span {
        let subject = match self.cursor.role {
            Role::Seller => Subject::Seller,
            Role::Buyer => Subject::Buyer,
            Role::Third => Subject::Third,
            Role::Authorized => Subject::Authorized,
        };
        let to = end.unwrap_or(self.wall).clamp(from + Duration::from_secs(1), from + Span::LONGEST);
        Span { subject, from, to }
    }

    /// Moves on after all that KSeF gave for the span from `from` to `to` has been imported. It was asked
    /// for at `asked_at`.
    pub fn advance(mut self, (from, to): (Timestamp, Timestamp), asked_at: Moment, coverage: Coverage) {
        (self.cursor.export, self.cursor.error) = (None, None);
        self.cursor.schedule = self.timing.at_once(Duration::ZERO);
        // The cursor was moved back in the meantime.
        if self.cursor.high_water_mark != from {
            return;
        }
        let reached = match coverage {
            Coverage::Whole(mark) | Coverage::Truncated(mark) => mark.map(|mark| mark.min(to)),
            Coverage::Nothing => None,
        };
        // The store keeps microseconds. Rounding down only lets spans overlap.
        let reached = reached.and_then(|mark| Timestamp::from_microsecond(mark.as_microsecond()).ok());
        self.cursor.high_water_mark = reached.map_or(from, |mark| mark.max(from));
        let has_moved = self.cursor.high_water_mark > from;
        match coverage {
            Coverage::Truncated(_) if !has_moved => {
                self.stall(Reason::new(ReasonCode::CursorStuck, SyncMessage::CursorStuck { at: from }), 24 * HOUR);
            }
            Coverage::Truncated(_) => {}
            _ if asked_at < self.cursor.wanted_since => {}
            _ if has_moved && to.duration_since(from) >= Span::LONGEST => {}
            _ => self.finish(),
        }
    }

    fn finish(self) {
        let Self { cursor, plan, timing, wall } = self;
        let delay = if plan.roles.contains(&cursor.role) {
            plan.interval
        } else {
            next_warsaw_midnight(wall).duration_since(wall).unsigned_abs() + HOUR.mul_f64(1.0 + 3.0 * timing.jitter)
        };
        (cursor.wanted_at, cursor.synced_at) = (None, Some(wall));
        cursor.schedule = Schedule { due_at: timing.now + delay, waited: Duration::ZERO };
        if cursor.high_water_mark + STALLED_MARK < wall {
            let message = SyncMessage::MarkStalled { at: cursor.high_water_mark };
            cursor.error = Some(Reason::new(ReasonCode::MarkStalled, message));
        }
    }

    /// A cycle that leaves invoices without their data has not made the archive complete.
    pub fn note_damaged(self, invoices: usize) {
        if invoices > 0 {
            self.cursor
                .error
                .get_or_insert(Reason::new(ReasonCode::DataMissing, SyncMessage::DataMissing { invoices }));
        }
    }

    pub fn stall(&mut self, error: Reason, delay: Duration) {
        self.cursor.error = Some(error);
        self.cursor.schedule = self.timing.after(delay, Duration::ZERO);
    }

    /// Tries again later, and reports `last` once the failures have gone on for long.
    pub fn retry(self, last: Box<Message>) {
        self.cursor.schedule = self.timing.retry(self.cursor.schedule.waited.max(FIRST_RETRY));
        if self.cursor.schedule.waited >= REPORT_FAILURES_AFTER {
            self.cursor.error = Some(Reason::new(ReasonCode::ExportFailing, SyncMessage::ExportsFailing { last }));
        }
    }

    pub fn fail(mut self, failure: &CallFailure) {
        let is_temporary = failure.is(&[ErrorCode::TOO_MANY_EXPORTS, ErrorCode::UNKNOWN_PUBLIC_KEY]);
        let last = failure.message();
        let (code, message, delay) = match (failure, failure.reply()) {
            (CallFailure::LoginDenied(_), _) => (ReasonCode::LoginFailed, last, self.plan.interval),
            (_, Some(Failure::Forbidden { reason: ForbiddenReason::MissingPermissions, .. })) => {
                (ReasonCode::Forbidden, SyncMessage::MayNotRead { last }.into(), HOUR)
            }
            (_, Some(Failure::Forbidden { .. })) => (ReasonCode::Forbidden, last, HOUR),
            _ if failure.is(&[ErrorCode::SUBJECT_NOT_ALLOWED]) => (ReasonCode::RoleNotAllowed, last, 24 * HOUR),
            (_, Some(Failure::Refused(_))) if !is_temporary => (ReasonCode::Refused, last, HOUR),
            _ => return self.retry(last),
        };
        self.stall(Reason { code, message }, delay);
    }
}
