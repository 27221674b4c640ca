//! Everything that the metrics show. All but the breaker comes from the store, so every node gives the whole fleet's
//! figures.

use std::collections::BTreeSet;

use jiff::Timestamp;
use sluza_domain::alerts::{Alert, BacklogCount, Forecast};
use sluza_domain::{ContextId, Measure, Series, Total};
use strum::VariantArray;

use crate::app::App;
use crate::caller::Caller;
use crate::contexts::Quotas;
use crate::error::Result;
use crate::reports::CursorReport;

pub struct Measurements {
    /// The contexts that get a label of their own.
    pub named: BTreeSet<ContextId>,
    pub totals: Vec<(Series, Total)>,
    pub backlog: Vec<BacklogCount>,
    /// Of the named contexts, and of the others that are busy.
    pub quotas: Vec<Quotas>,
    pub firing: Vec<Alert>,
    pub certificate_expiries: Vec<(ContextId, Timestamp)>,
    pub cursors: Vec<CursorReport>,
    pub is_breaker_open: bool,
}

impl App {
    /// The caller's first `max_named` contexts are named.
    pub async fn measurements(&self, caller: &Caller, max_named: usize) -> Result<Measurements> {
        let named: BTreeSet<ContextId> = self.directory(caller).as_listed().iter().take(max_named).cloned().collect();
        self.store.count_changes().await?;
        let mut totals = Vec::new();
        for measure in Measure::VARIANTS {
            totals.extend(
                self.store.totals(*measure).await?.into_iter().filter(|(series, _)| caller.sees(&series.context)),
            );
        }
        let busy = self.store.busy_contexts(Forecast::FEW_CALLS).await?;
        let mut quotas = Vec::new();
        for context in named.union(&busy).filter(|context| caller.sees(context)) {
            quotas.push(self.quotas(caller, context, 60).await?);
        }
        let certificates = self.engine.certificates().into_iter().filter(|(context, _)| caller.sees(context));
        Ok(Measurements {
            named,
            totals,
            backlog: self.backlog(caller).await?,
            quotas,
            firing: self.firing_alerts(caller, None).await?,
            certificate_expiries: certificates.map(|(context, certificate)| (context, certificate.not_after)).collect(),
            cursors: self.cursors(caller).await?,
            is_breaker_open: self.engine.is_breaker_open(),
        })
    }
}
