//! An invoice's states, and the one table of the transitions between them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluza_ksef::{KsefNumber, SessionRef};

use crate::{ChangeKind, Reason, Schedule};

/// How many times an invoice may reach KSeF before an operator has to look at it.
pub const MAX_ATTEMPTS: u32 = 5;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    /// A draft, such as an object from Stripe, that is not converted to XML yet.
    Waiting,
    /// Stored, and in no session. KSeF does not have it.
    #[default]
    Queued,
    /// An attempt is open, so KSeF may have it.
    Submitting,
    /// KSeF has given it a number.
    Accepted,
    /// KSeF has refused these bytes, or its JSON could not be converted. Its number is free again.
    Rejected,
    /// It needs an operator. An attempt that is still open is still followed.
    Blocked,
    /// It will not be filed. Its number is free again.
    Cancelled,
    /// A draft that is not meant to be filed.
    Skipped,
}

impl State {
    /// The states of an invoice that still has to be filed.
    pub const UNFILED: [Self; 4] = [Self::Waiting, Self::Queued, Self::Submitting, Self::Blocked];

    /// Whether the invoice is not filed and never will be, so that another may take its number.
    pub fn frees_number(self) -> bool {
        matches!(self, Self::Rejected | Self::Cancelled)
    }

    /// Whether there is a result to tell a caller who waits.
    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Waiting | Self::Queued | Self::Submitting)
    }
}

/// What KSeF has said of an invoice that it has accepted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Acceptance {
    pub ksef_number: KsefNumber,
    pub session: Option<SessionRef>,
    pub accepted_at: Option<Timestamp>,
    pub is_offline: Option<bool>,
    pub has_upo: bool,
}

/// Something that happens to a stored invoice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InvoiceChange {
    /// A draft gets its XML and its number.
    Convert,
    /// A draft cannot be converted yet.
    Postpone(Reason),
    Skip(Reason),
    StartAttempt,
    /// It is provably not filed, and is sent again at `schedule`. `throttled` counts the 429s on this send.
    Requeue {
        schedule: Schedule,
        throttled: u32,
    },
    /// Its batch is dissolved before KSeF has heard of it.
    Unpack,
    Accept(Acceptance),
    StoreUpo,
    Reject(Reason),
    Block(Reason),
    /// A retry converts a draft again.
    ResumeDraft,
    /// A retry sends the invoice again.
    ResumeSending,
    /// A retry goes on following the open attempt, and sends nothing.
    ResumeFollowing,
    /// The bytes of a rejected or cancelled invoice are submitted again.
    Resubmit,
    Cancel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transition {
    pub from: &'static [State],
    pub to: State,
    /// What the feed of changes records.
    pub event: Option<ChangeKind>,
}

impl InvoiceChange {
    /// The table of transitions. The store refuses a change to an invoice whose state is not in `from`.
    pub fn transition(&self) -> Transition {
        use State::{Accepted, Blocked, Cancelled, Queued, Rejected, Skipped, Submitting, Waiting};
        let (from, to, event): (&[State], State, Option<ChangeKind>) = match self {
            Self::Convert => (&[Waiting], Queued, None),
            Self::Postpone(_) => (&[Waiting], Waiting, None),
            Self::Skip(_) => (&[Waiting], Skipped, Some(ChangeKind::Skipped)),
            Self::StartAttempt => (&[Queued], Submitting, None),
            Self::Requeue { .. } => (&[Queued, Submitting, Blocked], Queued, None),
            Self::Unpack => (&[Submitting], Queued, None),
            Self::Accept(_) => (&[Submitting, Blocked], Accepted, Some(ChangeKind::Accepted)),
            Self::StoreUpo => (&[Accepted], Accepted, Some(ChangeKind::UpoStored)),
            Self::Reject(_) => (&[Waiting, Submitting, Blocked], Rejected, Some(ChangeKind::Rejected)),
            Self::Block(_) => (&State::UNFILED, Blocked, Some(ChangeKind::Blocked)),
            Self::ResumeDraft => (&[Blocked, Skipped], Waiting, Some(ChangeKind::Resumed)),
            Self::ResumeSending => (&[Blocked], Queued, Some(ChangeKind::Resumed)),
            Self::ResumeFollowing => (&[Blocked], Submitting, Some(ChangeKind::Resumed)),
            Self::Resubmit => (&[Rejected, Cancelled], Queued, Some(ChangeKind::Resumed)),
            Self::Cancel => (&[Waiting, Queued, Blocked, Skipped, Rejected], Cancelled, Some(ChangeKind::Cancelled)),
        };
        Transition { from, to, event }
    }

    /// The reason that the invoice has after the change.
    pub fn reason(&self) -> Option<&Reason> {
        match self {
            Self::Postpone(reason) | Self::Skip(reason) | Self::Reject(reason) | Self::Block(reason) => Some(reason),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::{FilingMessage, ReasonCode};

    fn every_change() -> Vec<InvoiceChange> {
        use InvoiceChange::*;
        let reason = || Reason::new(ReasonCode::NoResult, FilingMessage::NoResult);
        let schedule = Schedule { due_at: Default::default(), waited: Default::default() };
        vec![
            Convert,
            Postpone(reason()),
            Skip(reason()),
            StartAttempt,
            Requeue { schedule, throttled: 0 },
            Unpack,
            Accept(Acceptance::default()),
            StoreUpo,
            Reject(reason()),
            Block(reason()),
            ResumeDraft,
            ResumeSending,
            ResumeFollowing,
            Resubmit,
            Cancel,
        ]
    }

    #[test]
    fn each_state_leads_only_to_these() {
        for (from, expected) in [
            (State::Waiting, "waiting queued rejected blocked cancelled skipped"),
            (State::Queued, "queued submitting blocked cancelled"),
            (State::Submitting, "queued accepted rejected blocked"),
            (State::Accepted, "accepted"),
            (State::Rejected, "queued cancelled"),
            (State::Blocked, "waiting queued submitting accepted rejected blocked cancelled"),
            (State::Cancelled, "queued"),
            (State::Skipped, "waiting cancelled"),
        ] {
            let leads_to = |to: &&State| {
                every_change()
                    .iter()
                    .map(InvoiceChange::transition)
                    .any(|one| one.from.contains(&from) && one.to == **to)
            };
            let reached: Vec<&str> = State::VARIANTS.iter().filter(leads_to).map(Into::into).collect();
            assert_eq!(reached.join(" "), expected, "{from}");
        }
    }

    #[test]
    fn the_feed_records_every_result() {
        for transition in every_change().iter().map(InvoiceChange::transition) {
            assert!(!transition.to.is_settled() || transition.event.is_some(), "{transition:?}");
        }
    }
}
