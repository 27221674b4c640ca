//! The sliding log of one key. This is the whole algorithm; it has no clock and no I/O.

use std::collections::VecDeque;
use std::time::Duration;

use crate::{Moment, Refusal, Usage, Window};

/// One key's permits and pause: the building block for a [`Store`](crate::Store).
///
/// A permit in flight has a stamp in the future, so it counts in every window until it is settled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Log {
    /// In ascending order.
    stamps: VecDeque<Moment>,
    paused_until: Moment,
    expires_at: Moment,
}

impl Log {
    /// Rebuilds a log from [`Log::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (words, []) = bytes.as_chunks::<8>() else { return None };
        let mut moments = words.iter().map(|word| Moment(i64::from_le_bytes(*word)));
        Some(Self { paused_until: moments.next()?, expires_at: moments.next()?, stamps: moments.collect() })
    }

    /// The log as little-endian 64-bit moments: the pause's end, the expiry, then each stamp.
    pub fn to_bytes(&self) -> Vec<u8> {
        let moments = [&self.paused_until, &self.expires_at].into_iter().chain(&self.stamps);
        moments.flat_map(|moment| moment.0.to_le_bytes()).collect()
    }

    /// From this moment on the log holds nothing that matters, and may be forgotten.
    pub fn expires_at(&self) -> Moment {
        self.expires_at
    }

    /// Why a permit cannot be granted at `now`, if it cannot.
    pub fn refusal(&self, windows: &[Window], now: Moment) -> Option<Refusal> {
        let room_at = windows.iter().map(|window| self.room_at(window, now)).fold(self.paused_until, Moment::max);
        (room_at > now).then(|| Refusal { retry_after: room_at.since(now), paused: self.paused_until > now })
    }

    /// Counts a permit, and returns how many remain in the tightest window.
    pub fn record(&mut self, windows: &[Window], stamp: Moment, now: Moment) -> u32 {
        let Some(longest) = windows.iter().map(|window| window.period).max() else { return u32::MAX };
        self.stamps.drain(..self.first_after(now - longest));
        if self.stamps.capacity() == 0 {
            // Most keys of a public API see one call; the default growth would reserve four.
            self.stamps.reserve_exact(1);
        }
        self.stamps.insert(self.first_after(stamp), stamp);
        self.expires_at = self.expires_at.max(stamp + longest);
        windows.iter().map(|window| window.limit.saturating_sub(self.used(window, now))).fold(u32::MAX, u32::min)
    }

    /// Forgets one permit with this stamp, if the log still has one.
    pub fn remove(&mut self, stamp: Moment) {
        if let Ok(index) = self.stamps.binary_search(&stamp) {
            self.stamps.remove(index);
        }
        if self.stamps.is_empty() {
            self.expires_at = self.paused_until;
        }
    }

    /// Moves the permit with this stamp to `now`.
    pub fn settle(&mut self, windows: &[Window], stamp: Moment, now: Moment) {
        self.remove(stamp);
        self.record(windows, now, now);
    }

    /// Extends the pause to `until`.
    pub fn pause(&mut self, until: Moment) {
        self.paused_until = self.paused_until.max(until);
        self.expires_at = self.expires_at.max(until);
    }

    /// The state of the key at `now`.
    pub fn usage(&self, windows: &[Window], now: Moment) -> Usage {
        Usage {
            used: windows.iter().map(|window| self.used(window, now)).collect(),
            paused_for: self.paused_until.since(now),
            retry_after: self.refusal(windows, now).map_or(Duration::ZERO, |refusal| refusal.retry_after),
        }
    }

    fn first_after(&self, moment: Moment) -> usize {
        // The answer is usually at one end, and a search would read memory that is not in the cache.
        match (self.stamps.front(), self.stamps.back()) {
            (Some(first), _) if *first > moment => 0,
            (_, Some(last)) if *last <= moment => self.stamps.len(),
            _ => self.stamps.partition_point(|stamp| *stamp <= moment),
        }
    }

    fn used(&self, window: &Window, now: Moment) -> u32 {
        (self.stamps.len() - self.first_after(now - window.period)).try_into().unwrap_or(u32::MAX)
    }

    /// A window has room once the `limit`-th newest permit has left it.
    fn room_at(&self, window: &Window, now: Moment) -> Moment {
        let Some(index) = self.stamps.len().checked_sub(window.limit as usize) else { return now };
        // A permit in flight could be settled at once. A limit of zero has no permit to wait for.
        self.stamps.get(index).map_or(now, |stamp| now.min(*stamp)) + window.period
    }
}
