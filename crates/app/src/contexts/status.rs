//! Whether each context has filed everything, and what it is waiting for.

use std::collections::BTreeMap;

use sluza_domain::alerts::{Backlog, ContextStatus, Overview, OverviewFacts, Presence};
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

    pub(crate) async fn backlog(&self, caller: &Caller) -> Result<Backlog> {
        let mut backlog = self.store.backlog().await?;
        backlog.retain(|context| caller.sees(context));
        Ok(backlog)
    }

    pub(crate) fn presence(&self, id: &ContextId) -> Presence {
        match () {
            () if self.directory.load().contains(id) => Presence::Active,
            () if self.engine.is_removed(id) => Presence::Removed,
            () => Presence::Missing,
        }
    }

    /// The contexts that only the pacing proxy knows have rows too.
    pub async fn overview(&self, caller: &Caller) -> Result<Overview> {
        let facts = self.overview_facts(caller, caller.contexts().map(<[_]>::to_vec)).await?;
        let contexts = [self.contexts(caller, None)?, self.paced_contexts(caller).await?].concat();
        Ok(Overview::new(OverviewFacts { contexts, ..facts }, |id| self.presence(id)))
    }

    /// Also of a former context, or of one that only the pacing proxy knows.
    pub async fn context_status(&self, caller: &Caller, typed: &str) -> Result<(ContextId, ContextStatus)> {
        let id = match self.context_to_read(caller, typed).await {
            Err(_) if self.paced_contexts(caller).await?.contains(&typed.into()) => typed.into(),
            found => found?,
        };
        let facts = self.overview_facts(caller, Some(vec![id.clone()])).await?;
        let mut overview = Overview::new(OverviewFacts { contexts: vec![id.clone()], ..facts }, |id| self.presence(id));
        let status = overview.contexts.remove(&id).unwrap_or_default();
        Ok((id, status))
    }

    /// Accepted invoices are counted in the contexts `counted`, or in all.
    async fn overview_facts(&self, caller: &Caller, counted: Option<Vec<ContextId>>) -> Result<OverviewFacts> {
        let backlog = self.backlog(caller).await?;
        let waits = self.waits(caller).await?.into_iter();
        self.count_changes().await;
        let totals = self.store.totals(Measure::Attempts, counted).await?.into_iter();
        let accepted = totals.filter(|(series, _)| series.labels == <&str>::from(State::Accepted));
        // A failing disk or inbox puts every caller's overview in doubt, although only operators see the alert.
        let alerts = self.unstored_alerts.firing().into_iter().chain(self.store.firing_alerts().await?);
        Ok(OverviewFacts {
            contexts: Vec::new(),
            backlog,
            waits: waits.map(|(context, wait)| (context, (wait.cause, self.time_until(wait.until)))).collect(),
            filed: accepted.map(|(series, total)| (series.context, total.count as usize)).collect(),
            firing: alerts.map(|alert| alert.condition.kind).collect(),
        })
    }
}
