//! Two loops that filing never waits for: one converts drafts, the other writes KSeF numbers back.

use std::sync::Arc;
use std::time::Duration;

use sluza_engine::Engine;
use sluza_invoice::Checker;
use sluza_store::{DraftResult, DraftSource, Schedule, State, Store, StoreError};
use sluza_stripe::Document;

use super::{Account, Stripe, Unconverted};
use crate::service::Service;

const POLL_INTERVAL: Duration = Duration::from_millis(300);
const LONGEST_WAIT: Duration = Duration::from_secs(5 * 60);

/// Each wait is half of those before it together.
fn later(store: &Store, waited: Duration) -> Schedule {
    let delay = (waited / 2).clamp(Duration::from_secs(1), LONGEST_WAIT);
    Schedule { due_at: store.now() + delay, waited: waited + delay }
}

impl Stripe {
    async fn claim(&self, store: &Store, state: State) -> Result<Option<(&Account, DraftSource)>, StoreError> {
        if self.accounts.is_empty() {
            return Ok(None);
        }
        let source = store.claim_source(self.accounts.keys().cloned().collect(), state).await?;
        Ok(source.and_then(|source| Some((self.accounts.get(&source.invoice.context)?, source))))
    }

    /// Says whether there was a draft to convert.
    async fn convert_next(&self, engine: &Engine, checker: &Checker) -> Result<bool, StoreError> {
        let store = engine.store();
        let Some((account, source)) = self.claim(store, State::Waiting).await? else { return Ok(false) };
        let object = serde_json::from_slice(&source.json).unwrap_or_default();
        let converted = match account.convert(object, Some(store), checker).await {
            Ok(invoice) => {
                let link = engine.qr_invoice(&invoice);
                DraftResult::Queued(invoice, link)
            }
            Err(Unconverted::Waiting(reason)) => DraftResult::Waiting(reason, later(store, source.waited)),
            Err(Unconverted::Skipped(reason)) => DraftResult::Skipped(reason),
            Err(Unconverted::Blocked(reason)) => {
                tracing::warn!(
                    context = account.context,
                    invoice = source.invoice.id,
                    reason_code = reason.code,
                    "blocked"
                );
                DraftResult::Blocked(reason)
            }
            Err(Unconverted::Store(error)) => return Err(error),
        };
        store.settle_draft(&source.invoice, converted).await.map(|()| true)
    }

    /// Says whether there was a number to write back.
    pub async fn write_back_next(&self, store: &Store) -> Result<bool, StoreError> {
        let Some((account, DraftSource { invoice, json, waited })) = self.claim(store, State::Accepted).await? else {
            return Ok(false);
        };
        let document = Document::read(&serde_json::from_slice(&json).unwrap_or_default()).ok();
        // A real customer's invoice must not show a number from a test environment.
        let document = document.filter(|document| account.is_production || !document.livemode);
        // A key that is named but cannot be read now may be mended.
        let mut next = account.api.is_err().then(|| later(store, waited));
        if let (Some(document), Some(number), Ok(Some(api))) = (document, &invoice.ksef_number, &account.api)
            && let Err(error) = api.write_back(&document, number, &invoice.qr_invoice).await
        {
            let (context, invoice) = (&invoice.context, &invoice.id);
            tracing::warn!(context, invoice, %error, "a write-back failed, and will be tried again");
            next = Some(later(store, waited));
        }
        store.settle_write_back(&invoice, next).await.map(|()| true)
    }

    /// Never returns. `current` gives the accounts and the checks, which a reload may replace.
    pub async fn convert_drafts(engine: &Engine, current: impl Fn() -> (Arc<Self>, Arc<Checker>)) {
        loop {
            let (stripe, checker) = current();
            // The engine logs the database's trouble.
            if !stripe.convert_next(engine, &checker).await.unwrap_or(false) {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
    }

    /// Never returns.
    pub(crate) async fn work(service: &Service) {
        let writing_back = async {
            loop {
                if !service.stripe.load_full().write_back_next(service.store()).await.unwrap_or(false) {
                    tokio::time::sleep(POLL_INTERVAL).await;
                }
            }
        };
        let current = || (service.stripe.load_full(), service.checker.load_full());
        tokio::join!(Self::convert_drafts(&service.engine, current), writing_back);
    }
}
