//! Whether everything is filed. It is said only if nothing is unresolved and nothing can be out of sight.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{AlertKind, Backlog, BacklogCount, Stage, Unresolved};
use crate::{ContextId, WaitCause};

/// What is known of one context, or of several together.
#[derive(Clone, Default)]
pub struct ContextStatus {
    pub unresolved: Vec<BacklogCount<Unresolved>>,
    /// The stages that its open attempts are at.
    pub stages: Vec<Stage>,
    /// What its filing waits for, and for how much longer.
    pub waiting: Option<(WaitCause, Duration)>,
    pub filed: usize,
    pub presence: Presence,
    /// The invoices that would be on their way if their context were not missing.
    pub stranded: usize,
    /// An alert that says that some invoices may not have reached the store.
    pub doubt: Option<AlertKind>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Presence {
    #[default]
    Active,
    /// It was removed from the store, and only finishes its work.
    Removed,
    /// It is in no settings, so nothing works it.
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Blocked,
    Rejected,
    Delayed,
    Filing,
    InDoubt,
    Filed,
}

pub struct Overview {
    /// It also covers former contexts that have no row, and refused files that have no context.
    pub total: ContextStatus,
    /// The active contexts, and the former ones in which something is unresolved.
    pub contexts: BTreeMap<ContextId, ContextStatus>,
}

/// What an overview is made from.
#[derive(Default)]
pub struct OverviewFacts {
    /// Those that get a row in any case.
    pub contexts: Vec<ContextId>,
    pub backlog: Backlog,
    pub waits: BTreeMap<ContextId, (WaitCause, Duration)>,
    pub filed: Vec<(ContextId, usize)>,
    pub firing: Vec<AlertKind>,
}

impl Overview {
    pub fn new(facts: OverviewFacts, presence: impl Fn(&ContextId) -> Presence) -> Self {
        let OverviewFacts { contexts, backlog, waits, filed, firing } = facts;
        let doubt = firing.into_iter().find(|kind| kind.may_hide_invoices());
        let mut total = ContextStatus { unresolved: backlog.unresolved.clone(), doubt, ..ContextStatus::default() };
        let mut contexts: BTreeMap<ContextId, ContextStatus> =
            contexts.into_iter().map(|id| (id, ContextStatus::default())).collect();
        for entry in backlog.unresolved.into_iter().filter(|entry| !entry.context.is_empty()) {
            contexts.entry(entry.context.clone()).or_default().unresolved.push(entry);
        }
        for BacklogCount { context, group, .. } in backlog.work {
            contexts.entry(context).and_modify(|own| own.stages.push(group));
            total.stages.push(group);
        }
        for (context, count) in filed {
            contexts.entry(context).and_modify(|own| own.filed += count);
            total.filed += count;
        }
        for (id, own) in &mut contexts {
            (own.waiting, own.presence, own.doubt) = (waits.get(id).copied(), presence(id), doubt);
            // A context that waits for something is worked by a node whose settings have it.
            if own.presence == Presence::Missing && own.waiting.is_none() {
                own.stranded = own.under_way();
            }
            total.stranded += own.stranded;
            if !total.is_delayed() && own.waiting.is_some() && own.under_way() > 0 {
                total.waiting = own.waiting;
            }
        }
        Self { total, contexts }
    }
}

impl ContextStatus {
    pub fn count(&self, groups: &[Unresolved]) -> usize {
        self.unresolved.iter().filter(|entry| groups.contains(&entry.group)).map(|entry| entry.count).sum()
    }

    pub fn under_way(&self) -> usize {
        self.count(&Unresolved::UNDER_WAY) - self.stranded
    }

    pub fn needing_attention(&self) -> usize {
        self.count(&[Unresolved::Blocked, Unresolved::Rejected, Unresolved::Refused]) + self.stranded
    }

    fn is_delayed(&self) -> bool {
        self.waiting.is_some_and(|(cause, _)| cause.is_delay())
    }

    pub fn health(&self) -> Health {
        match () {
            () if self.count(&[Unresolved::Blocked]) + self.stranded > 0 => Health::Blocked,
            () if self.needing_attention() > 0 => Health::Rejected,
            () if self.under_way() > 0 && self.is_delayed() => Health::Delayed,
            () if self.under_way() > 0 => Health::Filing,
            () if self.doubt.is_some() => Health::InDoubt,
            () => Health::Filed,
        }
    }
}
