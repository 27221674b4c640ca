//! Callers of a server who wait for an invoice's result. One loop watches the store for all of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sluza_domain::{InvoiceKey, InvoiceRecord};
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout};

use crate::app::App;
use crate::caller::Caller;
use crate::error::Result;

const POLL_INTERVAL: Duration = Duration::from_millis(25);

#[derive(Default)]
pub(crate) struct Waiters {
    new: Mutex<Vec<Waiter>>,
    arrived: Notify,
}

struct Waiter {
    invoice: InvoiceKey,
    was_offline: bool,
    answer: oneshot::Sender<InvoiceRecord>,
}

impl Waiters {
    fn new_ones(&self) -> MutexGuard<'_, Vec<Waiter>> {
        self.new.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl App {
    /// The invoice once it is settled or gets offline codes, or as it is after `time_limit` or when the server stops.
    pub async fn wait_for_result(
        &self,
        caller: &Caller,
        invoice: InvoiceRecord,
        time_limit: Duration,
    ) -> InvoiceRecord {
        if invoice.state.is_settled() || time_limit.is_zero() {
            return invoice;
        }
        let (answer, answered) = oneshot::channel();
        self.waiters.new_ones().push(Waiter { invoice: invoice.key, was_offline: invoice.is_offline, answer });
        self.waiters.arrived.notify_one();
        let latest = match timeout(time_limit, self.stopping.run_until_cancelled(answered)).await {
            Ok(Some(Ok(settled))) => Some(settled),
            _ => self.store.invoices(vec![invoice.key]).await.ok().and_then(|mut found| found.pop()),
        };
        latest.filter(|latest| caller.sees(&latest.context)).unwrap_or(invoice)
    }

    /// Never returns.
    pub(crate) async fn answer_waiters(&self) {
        let mut waiting = Vec::new();
        loop {
            if waiting.is_empty() {
                self.waiters.arrived.notified().await;
            }
            // While the database is down, callers run into their own time limits.
            if self.answer_until_idle(&mut waiting).await.is_err() {
                sleep(POLL_INTERVAL).await;
                waiting.append(&mut self.waiters.new_ones());
                waiting.retain(|waiter| !waiter.answer.is_closed());
            }
        }
    }

    async fn answer_until_idle(&self, waiting: &mut Vec<Waiter>) -> Result<()> {
        let mut watch = self.watch().await?;
        let mut to_read: BTreeSet<InvoiceKey> = waiting.iter().map(|waiter| waiter.invoice).collect();
        loop {
            sleep(POLL_INTERVAL).await;
            let new = std::mem::take(&mut *self.waiters.new_ones());
            to_read.extend(new.iter().map(|waiter| waiter.invoice));
            waiting.extend(new);
            waiting.retain(|waiter| !waiter.answer.is_closed());
            if waiting.is_empty() {
                return Ok(());
            }
            to_read.extend(watch.catch_up(&self.store).await?.iter().map(|change| change.invoice));
            if to_read.is_empty() {
                continue;
            }
            let read = self.store.invoices(std::mem::take(&mut to_read).into_iter().collect()).await?;
            read.iter().for_each(|invoice| watch.add(invoice));
            let read: BTreeMap<InvoiceKey, InvoiceRecord> = read.into_iter().map(|one| (one.key, one)).collect();
            let has_news = |waiter: &mut Waiter| {
                read.get(&waiter.invoice)
                    .is_some_and(|now| now.state.is_settled() || now.is_offline != waiter.was_offline)
            };
            for Waiter { invoice, answer, .. } in waiting.extract_if(.., has_news) {
                let _ = answer.send(read[&invoice].clone());
            }
            let wanted: BTreeSet<InvoiceKey> = waiting.iter().map(|waiter| waiter.invoice).collect();
            watch.retain(|key| wanted.contains(&key));
        }
    }
}
