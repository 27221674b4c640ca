//! Choosing a context's next jobs from its stored work, its quotas and the time.

mod jobs;
mod pending_work;
mod planner;

pub use self::jobs::{Job, Plan, Slot, plan};
pub use self::pending_work::{PendingSession, PendingWork, QueueHead, QueueKey, QueueStatus};
pub use self::planner::{Budget, Budgets};
