//! All that is not finished, counted in two ways: invoices by their state, and work by its stage.

use std::time::Duration;

use jiff::Timestamp;

use crate::{ContextId, Outcome, Phase, ReasonCode, State};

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
    Rejected,
    Refused,
}

/// What is not filed although it was meant to be. Each invoice or file is in at most one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub enum Unresolved {
    Waiting,
    Queued,
    Submitting,
    Blocked,
    /// And neither replaced nor dismissed.
    Rejected,
    /// A file that was never stored as an invoice, and is neither replaced nor dismissed.
    Refused,
}

/// One context may have several counts in one group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BacklogCount<Group = Stage> {
    /// Empty for refused files that have no context.
    pub context: ContextId,
    pub group: Group,
    /// Why they are waiting, blocked, rejected or refused.
    pub reason_code: Option<ReasonCode>,
    pub count: usize,
    pub oldest: Timestamp,
}

/// It is read at one instant, so an invoice that changes its state meanwhile is counted once.
#[derive(Default)]
pub struct Backlog {
    pub unresolved: Vec<BacklogCount<Unresolved>>,
    /// Open attempts, exports and write-backs.
    pub work: Vec<BacklogCount>,
}

impl Stage {
    pub const QUEUES: [Self; 5] = [Self::Send, Self::Status, Self::Export, Self::Download, Self::WriteBack];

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

impl Unresolved {
    pub const UNDER_WAY: [Self; 3] = [Self::Waiting, Self::Queued, Self::Submitting];

    /// `None` for files, which have no state.
    pub fn state(self) -> Option<State> {
        match self {
            Self::Waiting => Some(State::Waiting),
            Self::Queued => Some(State::Queued),
            Self::Submitting => Some(State::Submitting),
            Self::Blocked => Some(State::Blocked),
            Self::Rejected => Some(State::Rejected),
            Self::Refused => None,
        }
    }

    /// `None` if the stage is that of an open attempt.
    fn stage(self) -> Option<Stage> {
        match self {
            Self::Waiting | Self::Queued => Some(Stage::Send),
            Self::Submitting => None,
            Self::Blocked => Some(Stage::Blocked),
            Self::Rejected => Some(Stage::Rejected),
            Self::Refused => Some(Stage::Refused),
        }
    }
}

impl Backlog {
    pub fn retain(&mut self, is_kept: impl Fn(&ContextId) -> bool) {
        self.unresolved.retain(|entry| is_kept(&entry.context));
        self.work.retain(|entry| is_kept(&entry.context));
    }

    pub fn by_stage(self) -> Vec<BacklogCount> {
        let staged = |BacklogCount { context, group, reason_code, count, oldest }: BacklogCount<Unresolved>| {
            Some(BacklogCount { context, group: group.stage()?, reason_code, count, oldest })
        };
        self.unresolved.into_iter().filter_map(staged).chain(self.work).collect()
    }
}
