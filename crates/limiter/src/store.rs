//! What a store is asked, and what it answers.

use std::time::Duration;

use crate::{Moment, Window};

/// A request for room under one key.
#[derive(Clone, Copy, Debug)]
pub struct Claim<'a> {
    /// The counter's name. Keys within one request must differ.
    pub key: &'a str,
    /// The limits that apply at once. They travel with each request, so they can change at any time.
    pub windows: &'a [Window],
}

/// When a permit starts to grow old.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ageing {
    /// From the moment it is granted: right for a server that enforces a limit.
    FromAdmission,
    /// From the moment of [`Store::settle`]: right for a client that obeys someone else's limit.
    ///
    /// The other side counts a call at some instant between send and reply. A permit that counts as
    /// "now" until the reply covers all of those instants, so no delay can bunch calls together.
    FromReply {
        /// If the permit is never settled, it ages from this long after it was granted.
        timeout: Duration,
    },
}

impl Ageing {
    /// The stamp of a permit granted at `now`.
    pub fn stamp(self, now: Moment) -> Moment {
        match self {
            Self::FromAdmission => now,
            Self::FromReply { timeout } => now + timeout,
        }
    }
}

/// The answer to a request for a permit.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub enum Decision {
    /// Every key had room, and each has counted the permit.
    Granted(Permit),
    /// Some key had no room. Nothing was counted.
    Refused(Refusal),
}

/// The right to make one call. It is not `Clone`, so that it is settled or refunded at most once.
#[derive(Debug, PartialEq, Eq)]
pub struct Permit {
    /// Where the permit stands in its keys' logs. Permits with equal stamps are interchangeable.
    pub stamp: Moment,
    /// The permits left in the tightest window after this one; `u32::MAX` if there is no window.
    pub remaining: u32,
}

/// Why there is no permit, and when to ask again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The earliest that room can appear without a refund. It is exact unless permits are in flight.
    pub retry_after: Duration,
    /// Whether a pause, rather than only a full window, stands in the way.
    pub paused: bool,
}

impl Refusal {
    /// The refusal of a request that needs both keys.
    pub fn and(self, other: Refusal) -> Refusal {
        Refusal { retry_after: self.retry_after.max(other.retry_after), paused: self.paused || other.paused }
    }
}

/// The state of one key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The permits in each of the claim's windows, in the claim's order.
    pub used: Vec<u32>,
    /// How much longer the key is paused; zero if it is not.
    pub paused_for: Duration,
    /// How long until a permit could be granted; zero if one is free.
    pub retry_after: Duration,
}

/// Where logs and pauses are kept. Each method is atomic, and reads the store's own clock.
pub trait Store: Send + Sync {
    /// Why the store could not answer.
    type Error: std::error::Error + Send + Sync + 'static;

    /// Takes one permit under every claim, or under none.
    fn acquire(
        &self,
        claims: &[Claim<'_>],
        ageing: Ageing,
    ) -> impl Future<Output = Result<Decision, Self::Error>> + Send;

    /// Starts a permit's ageing now, because the reply to its call has arrived.
    fn settle(&self, claims: &[Claim<'_>], permit: Permit) -> impl Future<Output = Result<(), Self::Error>> + Send;

    /// Gives a permit back, as if it had never been granted.
    fn refund(&self, claims: &[Claim<'_>], permit: Permit) -> impl Future<Output = Result<(), Self::Error>> + Send;

    /// Refuses every request for `key` during `duration`. A pause is only ever extended.
    fn pause(&self, key: &str, duration: Duration) -> impl Future<Output = Result<(), Self::Error>> + Send;

    /// Reads a key without changing it.
    fn usage(&self, claim: Claim<'_>) -> impl Future<Output = Result<Usage, Self::Error>> + Send;
}
