//! How far the archive has come for one context and role, and what is to be synced.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use sluza_limiter::Moment;

use super::Role;
use crate::{ContextId, Reason, Schedule};

#[derive(Clone)]
pub struct Cursor {
    pub context: ContextId,
    pub role: Role,
    /// The archive has all that KSeF stored from `since` until `high_water_mark`.
    pub since: Timestamp,
    pub high_water_mark: Timestamp,
    /// Set during a cycle, which ends once the archive is as new as KSeF could make it at this time.
    pub wanted_at: Option<Timestamp>,
    /// The same instant in steady time. Only what KSeF was asked after it can end the cycle.
    pub wanted_since: Moment,
    /// The next span probably has invoices, so a query before its export would be a wasted call.
    pub expects_invoices: bool,
    /// When the last cycle ended.
    pub synced_at: Option<Timestamp>,
    pub export: Option<RunningExport>,
    /// Where an unfinished re-scan goes on.
    pub rescan_from: Option<Timestamp>,
    /// How far an unfinished search for the data of damaged invoices has come.
    pub repair_from: Option<Timestamp>,
    pub rescanned_on: Option<Date>,
    pub schedule: Schedule,
    pub error: Option<Reason>,
    /// It grows with each claim, so that only the last claim can save the cursor.
    pub epoch: i64,
}

pub struct DueCursor {
    pub context: ContextId,
    pub role: Role,
    pub due_at: Moment,
    pub is_exporting: bool,
}

/// It has no `Debug`, since it holds a key.
#[derive(Clone)]
pub struct RunningExport {
    pub reference: String,
    pub secret: [u8; 48],
    pub from: Timestamp,
    pub to: Timestamp,
    pub started_at: Moment,
    /// KSeF has finished it, and it still has to be downloaded.
    pub is_ready: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyncPlan {
    /// `None` stands for all contexts.
    pub context: Option<ContextId>,
    /// Synced every `interval`.
    pub roles: Vec<Role>,
    pub nightly_roles: Vec<Role>,
    pub interval: Duration,
    /// Where the archive should start. Only one that was asked for takes an existing cursor back.
    pub since: Option<Timestamp>,
    /// How far back metadata is compared with the archive, once a day.
    pub rescan: Option<Duration>,
}

impl Default for SyncPlan {
    fn default() -> Self {
        Self {
            context: None,
            roles: vec![Role::Seller, Role::Buyer],
            nightly_roles: vec![Role::Third, Role::Authorized],
            interval: Self::SHORTEST_INTERVAL,
            since: None,
            rescan: None,
        }
    }
}

impl SyncPlan {
    /// The ministry's rule for scheduled cycles.
    pub const SHORTEST_INTERVAL: Duration = Duration::from_secs(15 * 60);

    /// The order in which due cursors are worked. Exports that have begun go first, and nightly roles last, unless
    /// they are hours overdue.
    pub fn rank(&self, due: &DueCursor) -> (bool, Moment) {
        const NIGHTLY_DELAY: Duration = Duration::from_secs(6 * 3600);
        (!due.is_exporting, if self.is_nightly(due.role) { due.due_at + NIGHTLY_DELAY } else { due.due_at })
    }

    pub fn is_nightly(&self, role: Role) -> bool {
        !self.roles.contains(&role)
    }

    pub fn covers(&self, context: &ContextId, role: Role) -> bool {
        self.context.as_ref().is_none_or(|own| own == context)
            && (self.roles.contains(&role) || self.nightly_roles.contains(&role))
    }
}
