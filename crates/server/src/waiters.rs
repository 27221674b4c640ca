//! Callers who wait for an invoice's result. Any node may file it, so one loop asks the store for all of them.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sluza_store::{InvoiceKey, InvoiceRecord, Store, StoreError};
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout};

use crate::service::Service;

const POLL_INTERVAL: Duration = Duration::from_millis(25);

#[derive(Default)]
pub(crate) struct Waiters {
    waiting: Mutex<Vec<Waiter>>,
    arrived: Notify,
}

struct Waiter {
    invoice: InvoiceKey,
    was_offline: bool,
    /// Where the feed ended when its invoice was last read.
    seen_at: Option<i64>,
    answer: oneshot::Sender<InvoiceRecord>,
}

impl Waiters {
    fn waiting(&self) -> MutexGuard<'_, Vec<Waiter>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) async fn run(&self, store: &Store) {
        let mut taken = Vec::new();
        loop {
            if taken.is_empty() {
                self.arrived.notified().await;
            }
            sleep(POLL_INTERVAL).await;
            taken.append(&mut self.waiting());
            taken.retain(|waiter| !waiter.answer.is_closed());
            // While the database is away, callers run into their own deadlines.
            let _ = answer_settled(store, &mut taken).await;
        }
    }
}

async fn answer_settled(store: &Store, waiters: &mut Vec<Waiter>) -> Result<(), StoreError> {
    let end = Some(store.feed_end().await?);
    let stale = waiters.iter().filter(|waiter| waiter.seen_at != end).map(|waiter| waiter.invoice);
    let invoices = store.invoices(stale.collect()).await?;
    let stale: Vec<Waiter> = waiters.extract_if(.., |waiter| waiter.seen_at != end).collect();
    for (waiter, invoice) in stale.into_iter().zip(invoices) {
        if invoice.state.is_settled() || invoice.is_offline != waiter.was_offline {
            let _ = waiter.answer.send(invoice);
        } else {
            waiters.push(Waiter { seen_at: end, ..waiter });
        }
    }
    Ok(())
}

impl Service {
    /// The invoice once it is settled or gets offline codes, or as it is when the patience ends or the server stops.
    pub(crate) async fn settled(&self, invoice: InvoiceRecord, time_limit: Duration) -> InvoiceRecord {
        if invoice.state.is_settled() || time_limit.is_zero() {
            return invoice;
        }
        let (answer, answered) = oneshot::channel();
        self.waiters.waiting().push(Waiter {
            invoice: invoice.key,
            was_offline: invoice.is_offline,
            seen_at: None,
            answer,
        });
        self.waiters.arrived.notify_one();
        if let Ok(Some(Ok(settled))) = timeout(time_limit, self.stopping.run_until_cancelled(answered)).await {
            return settled;
        }
        self.store().invoices(vec![invoice.key]).await.ok().and_then(|mut found| found.pop()).unwrap_or(invoice)
    }
}
