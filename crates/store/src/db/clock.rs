//! The two clocks.
//!
//! Permits, pauses, leases and back-off run on steady time, which all processes on a host share and
//! which setting the wall clock does not move. A fleet takes it from the database. Only dates that
//! people read use the wall clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use sluza_limiter::Moment;

use super::sql::{Db, Row};
use crate::error::Result;

const SKEW_BETWEEN_NODES: Duration = Duration::from_secs(1);

pub trait HostClock: Send + Sync {
    fn wall(&self) -> Timestamp;
    /// The time since the host started.
    fn uptime(&self) -> Duration;
    /// Names the start that `uptime` counts from.
    fn boot_id(&self) -> &str;
    /// Whether every node reads this very clock, as in a test, so that the database's is not needed.
    fn is_shared(&self) -> bool {
        false
    }
}

/// The host's uptime, counted from an origin that the store agrees on.
pub(crate) struct SteadyClock {
    pub(crate) host: Arc<dyn HostClock>,
    origin: AtomicI64,
    /// Makes up for the times that the origin has gone back with a wall clock.
    correction: AtomicI64,
}

impl SteadyClock {
    pub(crate) fn new(host: Arc<dyn HostClock>) -> Arc<Self> {
        Arc::new(Self { host, origin: AtomicI64::new(0), correction: AtomicI64::new(0) })
    }

    pub(crate) fn now(&self) -> Moment {
        Moment(self.uncorrected().0 + self.correction.load(Ordering::Relaxed))
    }

    fn uncorrected(&self) -> Moment {
        Moment(self.origin.load(Ordering::Relaxed)) + self.host.uptime()
    }

    /// Records how far steady time has come. If it is behind an earlier record, as after a reboot with a wrong wall
    /// clock, all processes go on from that record.
    pub(crate) fn keep_from_going_back(&self, db: &Db<'_>) -> Result<()> {
        let read = |row: &Row<'_>| Ok((row.get("clock_correction")?, row.get("last_steady")?));
        let stored = db.first("SELECT clock_correction, last_steady FROM installation", &[], read)?;
        let (mut correction, last): (i64, Moment) = stored.unwrap_or_default();
        let now = Moment(self.uncorrected().0 + correction);
        if last.since(now) > SKEW_BETWEEN_NODES {
            correction += last.0 - now.0;
        }
        db.execute("UPDATE installation SET clock_correction = ?1, last_steady = ?2", &[&correction, &last.max(now)])?;
        self.correction.store(correction, Ordering::Relaxed);
        Ok(())
    }

    pub(crate) fn set_origin(&self, origin: Moment) {
        self.origin.store(origin.0, Ordering::Relaxed);
    }

    /// The database read its clock at some instant of the round trip. The origin moves no further
    /// than it must to agree with that, so a slow reply, or a freeze before it is read, does no harm.
    pub(crate) fn follow(&self, read: impl FnOnce() -> Result<Moment>) -> Result<()> {
        let (asked, reading, answered) = (self.host.uptime(), read()?, self.host.uptime());
        if !self.host.is_shared() {
            self.origin.fetch_max((reading - answered).0, Ordering::Relaxed);
            self.origin.fetch_min((reading - asked).0, Ordering::Relaxed);
        }
        Ok(())
    }
}

/// On Linux, the boot clock. Elsewhere the wall clock has to serve for both.
pub struct SystemClock {
    boot_id: Option<String>,
}

impl Default for SystemClock {
    fn default() -> Self {
        Self { boot_id: std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok() }
    }
}

impl HostClock for SystemClock {
    fn wall(&self) -> Timestamp {
        Timestamp::now()
    }

    fn uptime(&self) -> Duration {
        #[cfg(target_os = "linux")]
        if self.boot_id.is_some() {
            return rustix::time::clock_gettime(rustix::time::ClockId::Boottime).try_into().unwrap_or_default();
        }
        self.wall().as_duration().unsigned_abs()
    }

    fn boot_id(&self) -> &str {
        self.boot_id.as_deref().map_or("none", str::trim)
    }
}
