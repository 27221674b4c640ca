//! Unfinished work by stage, and what it says about a context.

use std::time::Duration;

use jiff::Timestamp;

use crate::{ContextId, Outcome, Phase, ReasonCode, WaitCause};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    /// KSeF does not have it yet.
    Send,
    /// KSeF has it, and its result is awaited.
    Status,
    Export,
    /// A UPO or a part of an export still has to be fetched.
    Download,
    /// Its KSeF number still has to be written to Stripe.
    WriteBack,
    /// It may or may not have arrived.
    Unknown,
    Blocked,
    /// No invoice has taken its number since.
    Rejected,
}

impl Stage {
    pub const QUEUES: [Self; 5] = [Self::Send, Self::Status, Self::Export, Self::Download, Self::WriteBack];
    /// Rejections older than this are not counted.
    pub const MAX_REJECTION_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

    /// The stage of an open attempt. `session_waited` is the back-off that its session has used in this phase.
    pub fn of_attempt(outcome: Outcome, phase: Phase, session_waited: Duration) -> Self {
        match outcome {
            Outcome::Accepted => Self::Download,
            Outcome::Unknown => Self::Unknown,
            Outcome::Packed if phase == Phase::Closing && !session_waited.is_zero() => Self::Unknown,
            Outcome::Packed if phase <= Phase::Closing => Self::Send,
            Outcome::InFlight => Self::Send,
            _ => Self::Status,
        }
    }
}

/// One context may have several counts at one stage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BacklogCount {
    pub context: ContextId,
    pub stage: Stage,
    /// Why they are waiting, blocked or rejected.
    pub reason_code: Option<ReasonCode>,
    pub count: usize,
    pub oldest: Timestamp,
}

/// Whether everything in one or several contexts is filed, and if not, why.
#[derive(Clone, Default)]
pub struct ContextStatus {
    pub backlog: Vec<BacklogCount>,
    /// What its filing waits for, and for how much longer.
    pub waiting: Option<(WaitCause, Duration)>,
    pub filed: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Blocked,
    Rejected,
    Delayed,
    Filing,
    Filed,
}

impl ContextStatus {
    pub fn together<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        all.fold(Self::default(), |mut sum, one| {
            sum.backlog.extend(one.backlog.iter().cloned());
            sum.filed += one.filed;
            if !sum.is_delayed() && one.waiting.is_some() {
                sum.waiting = one.waiting;
            }
            sum
        })
    }

    pub fn count(&self, stages: &[Stage]) -> usize {
        self.backlog.iter().filter(|entry| stages.contains(&entry.stage)).map(|entry| entry.count).sum()
    }

    pub fn under_way(&self) -> usize {
        self.count(&[Stage::Send, Stage::Status, Stage::Unknown])
    }

    pub fn needing_attention(&self) -> usize {
        self.count(&[Stage::Blocked, Stage::Rejected])
    }

    fn is_delayed(&self) -> bool {
        self.waiting.is_some_and(|(cause, _)| cause.is_delay())
    }

    pub fn health(&self) -> Health {
        match () {
            () if self.count(&[Stage::Blocked]) > 0 => Health::Blocked,
            () if self.count(&[Stage::Rejected]) > 0 => Health::Rejected,
            () if self.under_way() == 0 => Health::Filed,
            () if self.is_delayed() => Health::Delayed,
            () => Health::Filing,
        }
    }
}
