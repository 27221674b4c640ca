//! Everything that the metrics show. All but the breaker comes from the store, so every node gives the whole fleet's
//! figures.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use sluza_domain::alerts::{Alert, BacklogCount};
use sluza_domain::sync::Role;
use sluza_domain::{ContextId, Measure, Series, Total};
use strum::VariantArray;

use crate::app::App;
use crate::caller::Caller;
use crate::contexts::Quotas;
use crate::error::Result;

/// The contexts that share a label show the worst figure among this many of the busiest.
const BUSIEST_CONTEXTS: usize = 30;

pub struct Measurements {
    /// The contexts that get a label of their own.
    pub named: BTreeSet<ContextId>,
    pub totals: Vec<(Series, Total)>,
    pub backlog: Vec<BacklogCount>,
    /// Of the named contexts, and of the others that are busy.
    pub quotas: Vec<Quotas>,
    pub firing: Vec<Alert>,
    pub certificate_expiries: Vec<(ContextId, Timestamp)>,
    /// The contexts without a label share an empty one.
    pub high_water_marks: BTreeMap<(ContextId, Role), Timestamp>,
    pub is_breaker_open: bool,
}

impl App {
    /// Brings the totals up to date. Pages and metrics must work while the database takes no writes.
    pub(crate) async fn count_changes(&self) {
        let _ = self.store.count_changes().await;
    }

    /// The caller's first `max_named` contexts are named.
    pub async fn measurements(&self, caller: &Caller, max_named: usize) -> Result<Measurements> {
        let named: BTreeSet<ContextId> = self.directory(caller).as_listed().iter().take(max_named).cloned().collect();
        self.count_changes().await;
        let mut totals = Vec::new();
        for measure in Measure::VARIANTS {
            totals.extend(match caller.contexts() {
                Some(own) => self.store.totals(*measure, Some(own.to_vec())).await?,
                None => self.store.totals_with_rest(*measure, named.iter().cloned().collect()).await?,
            });
        }
        let busy = self.store.busiest_contexts(BUSIEST_CONTEXTS).await?;
        // Only the oldest mark is shown for each label.
        let mut marks: BTreeMap<(ContextId, Role), Timestamp> = BTreeMap::new();
        for (context, role, mark) in
            self.store.high_water_marks().await?.into_iter().filter(|(own, ..)| caller.sees(own))
        {
            let label = if named.contains(&context) { context } else { ContextId::default() };
            marks.entry((label, role)).and_modify(|oldest| *oldest = mark.min(*oldest)).or_insert(mark);
        }
        let mut quotas = Vec::new();
        for context in named.union(&busy).filter(|context| caller.sees(context)) {
            quotas.push(self.quotas(caller, context, 60).await?);
        }
        let certificates = self.engine.certificates().into_iter().filter(|(context, _)| caller.sees(context));
        Ok(Measurements {
            named,
            totals,
            backlog: self.backlog(caller).await?.by_stage(),
            quotas,
            firing: self.firing_alerts(caller, None).await?,
            certificate_expiries: certificates.map(|(context, certificate)| (context, certificate.not_after)).collect(),
            high_water_marks: marks,
            is_breaker_open: self.engine.is_breaker_open(),
        })
    }
}
