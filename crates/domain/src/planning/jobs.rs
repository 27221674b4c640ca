//! Which jobs are due now, and when to plan again.

use std::collections::BTreeSet;

use sluza_invoice::Form;
use sluza_limiter::Moment;

use super::planner::Planner;
use super::{Budgets, PendingSession, PendingWork, QueueHead, QueueKey};
use crate::session::machine;
use crate::{Outcome, Phase, Session, SessionId, SessionKind, Wait, WaitCause};

pub enum Job {
    /// Sends one invoice online, or first opens a session for it.
    Send {
        form: Form,
        invoice: QueueHead,
    },
    /// Moves queued invoices into a new batch.
    Pack {
        queue: QueueKey,
        size: usize,
        pace: Moment,
    },
    /// Takes a session towards its next phase. `open` are the outcomes of its open attempts.
    Advance {
        session: Session,
        open: Vec<Outcome>,
    },
    Poll(Session),
    CompareDuplicates(SessionId),
    FetchUpos(Session),
    ReviewCorrections,
    /// Lets awaited invoices go in a batch after all.
    StopAwaiting,
}

/// Each slot runs one job at a time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Send,
    Pack,
    Session(SessionId),
    Attempts(SessionId, Outcome),
    Corrections,
}

impl Job {
    pub fn slot(&self) -> Slot {
        match self {
            Self::Send { .. } | Self::StopAwaiting => Slot::Send,
            Self::Pack { .. } => Slot::Pack,
            Self::Advance { session, .. } => Slot::Session(session.id),
            Self::Poll(session) => Slot::Attempts(session.id, Outcome::Pending),
            Self::CompareDuplicates(session) => Slot::Attempts(*session, Outcome::Duplicate),
            Self::FetchUpos(session) => Slot::Attempts(session.id, Outcome::Accepted),
            Self::ReviewCorrections => Slot::Corrections,
        }
    }
}

#[derive(Default)]
pub struct Plan {
    pub jobs: Vec<Job>,
    pub wake_at: Option<Moment>,
    /// The most important of the things that are waited for.
    pub waiting: Option<Wait>,
}

impl Plan {
    pub(super) fn wait_for(&mut self, wait: Wait) {
        self.wake_at = Some(self.wake_at.map_or(wait.until, |at| at.min(wait.until)));
        self.waiting =
            self.waiting.into_iter().chain([wait]).max_by_key(|wait| (wait.cause, std::cmp::Reverse(wait.until)));
    }
}

pub fn plan(pending_work: &PendingWork, budgets: &Budgets, busy: &BTreeSet<Slot>, now: Moment) -> Plan {
    let mut plan = Plan::default();
    let mut consider = |due_at: Option<Moment>, job: &dyn Fn() -> Job| {
        let Some((until, job)) = due_at.map(|at| (at, job())).filter(|(_, job)| !busy.contains(&job.slot())) else {
            return;
        };
        if until <= now { plan.jobs.push(job) } else { plan.wait_for(Wait { cause: WaitCause::Processing, until }) }
    };
    for entry in &pending_work.sessions {
        let PendingSession { session, due } = entry;
        consider(machine::due_at(entry, now), &|| Job::Advance {
            session: session.clone(),
            open: due.keys().copied().collect(),
        });
        consider(due.get(&Outcome::Pending).copied(), &|| Job::Poll(session.clone()));
        consider(due.get(&Outcome::Duplicate).copied(), &|| Job::CompareDuplicates(session.id));
        consider(due.get(&Outcome::Accepted).copied(), &|| Job::FetchUpos(session.clone()));
    }
    consider(pending_work.has_corrections_to_review.then_some(now), &|| Job::ReviewCorrections);

    // Only one batch at a time is held in memory, from packing until its first close.
    let is_underway = |session: &Session| {
        session.phase < Phase::Closing || (session.phase == Phase::Closing && session.schedule.waited.is_zero())
    };
    let is_packing = busy.contains(&Slot::Pack)
        || pending_work
            .sessions
            .iter()
            .any(|entry| entry.session.kind == SessionKind::Batch && is_underway(&entry.session));
    Planner { now, budgets, batch_pace: pending_work.batch_pace, is_sending: busy.contains(&Slot::Send), is_packing }
        .plan(&pending_work.queues, &mut plan);
    plan
}
