//! Two loops that filing never waits for: one converts drafts, the other writes KSeF numbers back.

use crate::conversion::later;
use std::time::Duration;

use sluza_domain::{InvoiceRecord, State};
use sluza_engine::Engine;
use sluza_invoice::Checker;
use sluza_store::{DraftResult, DraftSource, Store, StoreError};
use sluza_stripe::Document;
use tokio::time::sleep;

use super::{Account, Stripe, Unconverted};
use crate::app::App;
use crate::messages::{Audience, Wording};

const POLL_INTERVAL: Duration = Duration::from_millis(300);

impl Stripe {
    async fn claim(&self, store: &Store, state: State) -> Result<Option<(&Account, DraftSource)>, StoreError> {
        if self.accounts.is_empty() {
            return Ok(None);
        }
        let source = store.claim_source(self.accounts.keys().cloned().collect(), state).await?;
        Ok(source.and_then(|source| Some((&**self.accounts.get(&source.invoice.context)?, source))))
    }

    /// Says whether there was a draft to convert.
    async fn convert_next(&self, engine: &Engine, checker: &Checker) -> Result<bool, StoreError> {
        let store = engine.store();
        let Some((account, source)) = self.claim(store, State::Waiting).await? else { return Ok(false) };
        let object = serde_json::from_slice(&source.json).unwrap_or_default();
        let converted = match account.convert(object, Some(store), checker).await {
            Ok(invoice) => {
                let link = engine.qr_invoice(&invoice);
                DraftResult::Converted(invoice, link)
            }
            Err(Unconverted::Waiting(reason)) => DraftResult::Postponed(reason, later(store, source.waited)),
            Err(Unconverted::Skipped(reason)) => DraftResult::Skipped(reason),
            Err(Unconverted::Blocked(reason)) => {
                tracing::warn!(
                    context = %account.context, invoice = %source.invoice.id, reason_code = reason.code.name(),
                    "blocked"
                );
                DraftResult::Blocked(reason)
            }
            Err(Unconverted::Store(error)) => return Err(error),
        };
        store.settle_draft(&source.invoice, converted).await.map(|()| true)
    }

    /// Says whether there was a number to write back.
    async fn write_back_next(&self, store: &Store) -> Result<bool, StoreError> {
        let Some((account, DraftSource { invoice, json, waited })) = self.claim(store, State::Accepted).await? else {
            return Ok(false);
        };
        let document = Document::read(&serde_json::from_slice(&json).unwrap_or_default()).ok();
        // A real customer's invoice must not show a number from a test environment.
        let document = document.filter(|document| account.is_production || !document.livemode);
        // A key that is named but cannot be read now may be fixed later.
        let mut next = account.api.is_err().then(|| later(store, waited));
        if let (Some(document), Some(number), Ok(Some(api))) = (document, &invoice.ksef_number, &account.api)
            && let Err(error) = api.write_back(&document, number, &invoice.qr_invoice).await
        {
            let error = error.words(Audience::COMMAND_LINE);
            let InvoiceRecord { context, id, .. } = &invoice;
            tracing::warn!(%context, invoice = %id, error, "a write-back failed, and will be tried again");
            next = Some(later(store, waited));
        }
        store.settle_write_back(&invoice, next).await.map(|()| true)
    }
}

impl App {
    /// Never returns.
    pub(crate) async fn convert_stripe_drafts(&self) {
        loop {
            // The engine logs database errors.
            if !self.stripe.load().convert_next(&self.engine, &self.checker()).await.unwrap_or(false) {
                sleep(POLL_INTERVAL).await;
            }
        }
    }

    /// Writes back the KSeF numbers that are due now.
    pub async fn write_due_numbers_back(&self) -> crate::error::Result<()> {
        while self.stripe.load().write_back_next(&self.store).await? {}
        Ok(())
    }

    /// Never returns.
    pub(crate) async fn write_numbers_back(&self) {
        loop {
            let _ = self.write_due_numbers_back().await;
            sleep(POLL_INTERVAL).await;
        }
    }
}
