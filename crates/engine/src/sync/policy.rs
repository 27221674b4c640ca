//! How a cursor moves, and when it is due again. Pure.

use std::time::Duration;

use jiff::Timestamp;
use sluza_invoice::{in_warsaw, next_warsaw_midnight};
use sluza_ksef::metadata::{Span, Subject};
use sluza_ksef::{ErrorCode, Failure};
use sluza_store::{Cursor, Reason, Role, Schedule};

use super::SyncPlan;
use crate::backoff::Timing;
use crate::client::CallError;

/// The trouble of a role that this kind of context cannot have. Nobody needs to hear of it.
pub const ROLE_NOT_ALLOWED: &str = "role_not_allowed";
const HOUR: Duration = Duration::from_secs(3600);
/// Each try may cost one of the hour's few exports.
const FIRST_RETRY: Duration = Duration::from_secs(5);
const REPORT_FAILURES_AFTER: Duration = Duration::from_secs(10 * 60);
/// KSeF's mark is usually minutes behind.
const STALLED_MARK: Duration = Duration::from_secs(6 * 3600);

/// How much of a span KSeF has covered.
#[derive(Clone, Copy)]
pub(super) enum Coverage {
    /// All of it, up to KSeF's high-water mark if it named one.
    Whole(Option<Timestamp>),
    /// Up to the last invoice in a full package.
    Truncated(Option<Timestamp>),
    /// It starts after the mark.
    Nothing,
}

pub(super) struct CursorPolicy<'a> {
    pub(super) cursor: &'a mut Cursor,
    pub(super) plan: &'a SyncPlan,
    pub(super) timing: Timing,
    pub(super) wall: Timestamp,
}

impl CursorPolicy<'_> {
    /// Starts a cycle unless one is running, and once a day a re-scan.
    pub(super) fn begin(self) {
        let Self { cursor, plan, wall, .. } = self;
        // A clock that was set back must not leave a cycle chasing the future.
        cursor.wanted_at = Some(cursor.wanted_at.map_or(wall, |wanted| wanted.min(wall)));
        let today = Some(in_warsaw(wall).date());
        if let Some(length) = plan.rescan.filter(|_| cursor.rescanned_on != today && cursor.synced_at.is_some()) {
            cursor.rescanned_on = today;
            cursor.rescan_from.get_or_insert(cursor.mark.checked_sub(length).unwrap_or(cursor.since));
        }
    }

    /// The longest span that starts at `from` and ends by `end`, or by now.
    pub(super) fn span(&self, from: Timestamp, end: Option<Timestamp>) -> Span {
        let subject = match self.cursor.role {
            Role::Seller => Subject::Seller,
            Role::Buyer => Subject::Buyer,
            Role::Third => Subject::Third,
            Role::Authorized => Subject::Authorized,
        };
        let to = end.unwrap_or(self.wall).clamp(from + Duration::from_secs(1), from + Span::LONGEST);
        Span { subject, from, to }
    }

    /// Moves on after all that KSeF gave for the span from `from` to `to` has been taken in.
    pub(super) fn advance(mut self, (from, to): (Timestamp, Timestamp), coverage: Coverage) {
        (self.cursor.export, self.cursor.error) = (None, None);
        self.cursor.schedule = self.timing.at_once(Duration::ZERO);
        // The cursor was taken back meanwhile.
        if self.cursor.mark != from {
            return;
        }
        let reached = match coverage {
            Coverage::Whole(mark) | Coverage::Truncated(mark) => mark.map(|mark| mark.min(to)),
            Coverage::Nothing => None,
        };
        // The store keeps microseconds. Rounding down only lets spans overlap.
        let reached = reached.and_then(|mark| Timestamp::from_microsecond(mark.as_microsecond()).ok());
        self.cursor.mark = reached.map_or(from, |mark| mark.max(from));
        let has_moved = self.cursor.mark > from;
        match coverage {
            Coverage::Truncated(_) if !has_moved => {
                let text =
                    format!("more invoices than a package holds were stored at {from}, so no export gets past them");
                self.stall(Reason::new("cursor_stuck", text), 24 * HOUR);
            }
            Coverage::Truncated(_) => {}
            _ if has_moved && Some(to) < self.cursor.wanted_at => {}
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
        if cursor.mark + STALLED_MARK < wall {
            let text = format!("KSeF's high-water mark has stayed at {:.0}", cursor.mark);
            cursor.error = Some(Reason::new("mark_stalled", text));
        }
    }

    pub(super) fn stall(&mut self, error: Reason, delay: Duration) {
        self.cursor.error = Some(error);
        self.cursor.schedule = self.timing.after(delay, Duration::ZERO);
    }

    /// Tries again later, and reports `cause` once that has gone on for long.
    pub(super) fn retry(self, cause: &str) {
        self.cursor.schedule = self.timing.retry(self.cursor.schedule.waited.max(FIRST_RETRY));
        if self.cursor.schedule.waited >= REPORT_FAILURES_AFTER {
            self.cursor.error = Some(Reason::new("export_failing", format!("exports keep failing; last, {cause}")));
        }
    }

    pub(super) fn fail(mut self, error: &CallError) {
        let is_passing = error.is(&[ErrorCode::TOO_MANY_EXPORTS, ErrorCode::UNKNOWN_PUBLIC_KEY]);
        let (code, text, delay) = match (error, error.failure()) {
            (CallError::Denied(text), _) => (Reason::LOGIN_FAILED, text.clone(), self.plan.interval),
            (_, Some(Failure::Forbidden(_))) => {
                (Reason::FORBIDDEN, format!("give this login the InvoiceRead permission ({error})"), HOUR)
            }
            _ if error.is(&[ErrorCode::SUBJECT_NOT_ALLOWED]) => (ROLE_NOT_ALLOWED, error.to_string(), 24 * HOUR),
            (_, Some(Failure::Refused(_))) if !is_passing => ("refused", error.to_string(), HOUR),
            _ => return self.retry(&error.to_string()),
        };
        self.stall(Reason::new(code, text), delay);
    }
}
