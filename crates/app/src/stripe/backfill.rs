//! Listing Stripe's objects, to store those whose events were missed.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use sluza_domain::{ContextId, InvoiceRecord, RequestMessage};
use sluza_invoice::warsaw_midnight;
use sluza_stripe::{Document, Kind};

use super::Account;
use super::account::failure;
use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};

/// Stripe lists by the time of creation, and an invoice can be a draft for long before it is issued.
const LONGEST_DRAFT: SignedDuration = SignedDuration::from_hours(92 * 24);

pub struct Backfill {
    /// It is later than the time that was asked for if `ksef_since` is.
    pub since: Timestamp,
    /// New or not.
    pub invoices: Vec<InvoiceRecord>,
}

impl App {
    /// The context that is named, or else all of the caller's that have a key for Stripe's API.
    pub fn backfill_contexts(&self, caller: &Caller, context: Option<&str>) -> Result<Vec<ContextId>> {
        let stripe = self.stripe.load();
        let mut contexts = self.contexts(caller, context)?;
        contexts.retain(|id| stripe.accounts.get(id).is_some_and(|account| !matches!(account.api, Ok(None))));
        if contexts.is_empty() { Err(AppError::bad_request(RequestMessage::NoStripeApiKey)) } else { Ok(contexts) }
    }

    /// Stores what Stripe has issued since then, and tries again the write-backs that Stripe had refused.
    pub async fn backfill(&self, caller: &Caller, context: &ContextId, since: Timestamp) -> Result<Backfill> {
        caller.check_may_write()?;
        caller.check_sees(context)?;
        let stripe = self.stripe.load();
        let account = stripe.account(Some(context))?;
        let since = account.settings.ksef_since.map_or(since, |first| since.max(warsaw_midnight(first)));
        let mut invoices = Vec::new();
        for (kind, created) in [(Kind::Invoice, since - LONGEST_DRAFT), (Kind::CreditNote, since)] {
            let mut after: Option<String> = None;
            loop {
                let (page, has_more) = account.api()?.list(kind, created, after.as_deref()).await.map_err(failure)?;
                for object in page.iter().filter(|object| object["status"] != "draft") {
                    if self.is_backfilled(account, object, since).await? {
                        invoices.push(self.store_object(account, object).await?);
                    }
                }
                after = page.last().and_then(|last| last["id"].as_str()).map(str::to_owned);
                if !has_more || after.is_none() {
                    break;
                }
            }
        }
        self.store.resume_write_backs(context).await?;
        Ok(Backfill { since, invoices })
    }

    async fn is_backfilled(&self, account: &Account, object: &Value, since: Timestamp) -> Result<bool> {
        let document = Document::read(object).ok();
        let dated_by_payment = document.as_ref().filter(|own| account.conversion().waits_for_payment(own));
        let paid_at = dated_by_payment.and_then(|own| own.paid_at()).map(Timestamp::as_second);
        let issued_at =
            paid_at.or(object["status_transitions"]["finalized_at"].as_i64()).or(object["created"].as_i64());
        let source_id = object["id"].as_str().unwrap_or_default();
        let is_known = self.store.source_status(&account.context, source_id).await?.is_some();
        // A number that is already in its metadata was given through another program or store.
        let was_filed = document.as_ref().is_some_and(Document::was_filed);
        let is_wanted = issued_at >= Some(since.as_second()) && (is_known || !was_filed);
        Ok(is_wanted || (is_known && object["status"] == "void"))
    }
}
