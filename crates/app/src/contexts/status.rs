//! Whether each context has filed everything, and what it is waiting for.

use std::collections::BTreeMap;

use sluza_domain::alerts::{BacklogCount, ContextStatus};
use sluza_domain::{ContextId, Measure, State, WaitStatus};

use crate::app::App;
use crate::caller::Caller;
use crate::error::Result;

impl App {
    /// What each of the caller's contexts is waiting for.
    pub async fn waits(&self, caller: &Caller) -> Result<BTreeMap<ContextId, WaitStatus>> {
        let mut waits = self.store.waits().await?;
        waits.retain(|context, _| caller.sees(context));
        Ok(waits)
    }

    pub(crate) async fn backlog(&self, caller: &Caller) -> Result<Vec<BacklogCount>> {
        let mut backlog = self.store.backlog().await?;
        backlog.retain(|entry| caller.sees(&entry.context));
        Ok(backlog)
    }

    /// It includes contexts that have left the settings with unfinished work, and those that only the pacing proxy
    /// knows.
    pub async fn context_statuses(&self, caller: &Caller) -> Result<BTreeMap<ContextId, ContextStatus>> {
        let known = self.contexts(caller, None)?.into_iter().chain(self.paced_contexts(caller).await?);
        let mut all: BTreeMap<ContextId, ContextStatus> = known.map(|id| (id, ContextStatus::default())).collect();
        for entry in self.backlog(caller).await? {
            all.entry(entry.context.clone()).or_default().backlog.push(entry);
        }
        for (context, wait) in self.waits(caller).await? {
            all.entry(context).and_modify(|own| own.waiting = Some((wait.cause, self.time_until(wait.until))));
        }
        self.count_changes().await;
        let totals = self.store.totals(Measure::Attempts, caller.contexts().map(<[_]>::to_vec)).await?.into_iter();
        for (series, total) in totals.filter(|(series, _)| series.labels == <&str>::from(State::Accepted)) {
            all.entry(series.context).and_modify(|own| own.filed += total.count as usize);
        }
        Ok(all)
    }
}
