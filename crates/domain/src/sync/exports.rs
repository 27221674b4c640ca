//! When to start an export, how often to poll it, and when to give it up.

use std::time::Duration;

use sluza_limiter::Moment;

use super::Cursor;

pub const STUCK_AFTER: Duration = Duration::from_secs(30 * 60);
/// KSeF forgets an export after some days. A 410 for one that is older than this says nothing about the route.
pub const MAY_EXPIRE_AFTER: Duration = Duration::from_secs(24 * 3600);
/// KSeF cannot cancel an export, and runs ten at once. With one for each role, this leaves two for other programs.
pub const MAX_ABANDONED: usize = 4;
/// A role that waits for its share of the exports checks this often whether the other roles still want theirs.
pub const SHARE_RECHECK: Duration = Duration::from_secs(60);
const NEW_CYCLE: Duration = Duration::from_secs(5);

/// Whether to ask with a metadata query if the span is empty. A query is one call, and an export at least two.
/// `wait` is the time until an export may start.
pub fn should_query_first(cursor: &Cursor, wait: Duration, now: Moment) -> bool {
    !cursor.expects_invoices || (!wait.is_zero() && now.since(cursor.wanted_since) < NEW_CYCLE)
}

/// Whether an export with this many invoices suggests that the next span has some too.
pub fn suggests_more(invoices: usize) -> bool {
    invoices >= 3
}

pub fn poll_delay(age: Duration) -> Duration {
    (age / 2).clamp(Duration::from_millis(400), Duration::from_secs(15) + age / 20)
}

/// Whether this cursor is in a cycle that some process is working, and so wants a share of the exports.
pub fn wants_exports(cursor: &Cursor, now: Moment) -> bool {
    (cursor.wanted_at.is_some() || cursor.synced_at.is_none())
        && cursor.error.is_none()
        && now.since(cursor.schedule.due_at) < 2 * SHARE_RECHECK
}
