//! Running the engine for a command, until the invoices that it watches are settled.

use std::time::{Duration, Instant};

use sluza_domain::{ChangeKind, ContextId, Progress, WaitStatus};
use tokio::time::sleep;

use super::Watch;
use crate::app::App;
use crate::caller::Caller;
use crate::error::Result;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Once every invoice has its number, how long to wait for the next UPO.
const UPO_TIMEOUT: Duration = Duration::from_secs(30);

pub struct FilingUpdate {
    /// How many of the watched invoices have no result yet.
    pub under_way: usize,
    /// How many have been issued offline since the last update.
    pub issued_offline: usize,
    pub longest_wait: Option<(ContextId, WaitStatus)>,
}

impl App {
    /// Files, and converts Stripe's drafts. If `interrupt` ends first, its value is returned.
    pub async fn file_until_settled<T>(
        &self,
        watch: &mut Watch,
        interrupt: impl Future<Output = T>,
        show: impl FnMut(FilingUpdate),
    ) -> Result<Option<T>> {
        let supervise = async {
            let ended = tokio::select! {
                followed = self.follow(watch, show) => followed.map(|()| None),
                value = interrupt => Ok(Some(value)),
                () = self.convert_drafts() => Ok(None),
            };
            self.engine.stop();
            ended
        };
        tokio::join!(self.engine.run(), supervise).1
    }

    async fn follow(&self, watch: &mut Watch, mut show: impl FnMut(FilingUpdate)) -> Result<()> {
        let watched = watch.drafts();
        self.follow_watched(watch, &mut show).await?;
        // Converting an invoice from Stripe can give corrections, which belong to its result.
        let derived = self.store.derived_invoices(watched).await?;
        derived.iter().filter(|invoice| !invoice.state.is_settled()).for_each(|invoice| watch.add(invoice));
        self.follow_watched(watch, &mut show).await
    }

    async fn follow_watched(&self, watch: &mut Watch, show: &mut impl FnMut(FilingUpdate)) -> Result<()> {
        let mut last_change = Instant::now();
        while watch.count(Progress::UnderWay) > 0
            || (watch.count(Progress::AwaitingUpo) > 0 && last_change.elapsed() < UPO_TIMEOUT)
        {
            sleep(POLL_INTERVAL).await;
            self.engine.persistent_store_error().map_or(Ok(()), Err)?;
            let changes = watch.catch_up(&self.store).await?;
            if !changes.is_empty() {
                last_change = Instant::now();
            }
            show(FilingUpdate {
                under_way: watch.count(Progress::UnderWay),
                issued_offline: changes.iter().filter(|change| change.kind == ChangeKind::IssuedOffline).count(),
                longest_wait: self.store.waits().await?.into_iter().max_by_key(|(_, wait)| wait.until),
            });
        }
        Ok(())
    }

    /// Whether invoices are queued in a context that no process is working on.
    pub async fn has_unattended_queue(&self, caller: &Caller) -> Result<bool> {
        caller.check_is_operator()?;
        Ok(self.store.has_unattended_queue().await?)
    }
}
