//! What a write must have to itself.
//!
//! SQLite has one writer at a time. PostgreSQL gets the same effect, for each taxpayer apart, from
//! advisory locks. A transaction takes them in ascending order, so two never wait for each other.

use std::collections::BTreeSet;

use super::executor::Lane;

/// Taxpayers share this many locks, which bounds what one transaction holds.
const TAXPAYER_LOCKS: u64 = 256;
const NIP_DIGITS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Lock(pub(crate) i32);

impl Lock {
    pub(crate) const QUOTAS: Self = Self(-1);
    /// Migrations, keys, webhooks and all else that filing never waits for.
    pub(crate) const HOUSEKEEPING: Self = Self(-2);
    /// The archive and its cursors. It also keeps the feed of purchases in order.
    pub(crate) const ARCHIVE: Self = Self(-3);
    /// Taken last, by a write that adds to a feed, so that entries are committed in the order of their numbers.
    pub(crate) const FEEDS: Self = Self(TAXPAYER_LOCKS as i32);

    /// Guards a context's rows, or a seller's invoice numbers. Both identifiers start with a NIP.
    pub(crate) fn of(taxpayer: &str) -> Self {
        // Nodes of different versions must agree, which rules out the standard library's hasher.
        let hash = taxpayer.bytes().take(NIP_DIGITS).fold(0, |hash, byte| hash * 31 + u64::from(byte));
        Self((hash % TAXPAYER_LOCKS) as i32)
    }
}

#[derive(Clone)]
pub(crate) enum Access {
    Read(Lane),
    Write(BTreeSet<Lock>),
}
