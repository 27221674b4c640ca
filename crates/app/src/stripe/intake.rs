//! Storing Stripe's objects as drafts, from its webhooks or by listing them.

use jiff::{SignedDuration, Timestamp};
use secrecy::ExposeSecret;
use serde_json::Value;
use sluza_domain::{ContextId, InvoiceRecord, ReasonCode, RequestMessage, StripeMessage, TenantMessage};
use sluza_invoice::MAX_NUMBER_CHARS;
use sluza_invoice::in_warsaw;
use sluza_store::NewDraft;
use sluza_stripe::{Document, Kind, StripeEvent, is_signed};

use super::Account;
use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};

const EVENTS: [&str; 4] = ["invoice.finalized", "invoice.voided", "credit_note.created", "credit_note.voided"];
/// Stripe lists by the time of creation, and an invoice can be a draft for long before it is issued.
const LONGEST_DRAFT: SignedDuration = SignedDuration::from_hours(92 * 24);

impl App {
    /// Stripe's signature takes the place of a caller. An unknown context gets the same answer as a wrong signature.
    pub async fn receive_stripe_event(&self, context: &str, signature: &str, body: &[u8]) -> Result<()> {
        let stripe = self.stripe.load();
        let named = self.directory.load().find(context).and_then(|id| stripe.accounts.get(id));
        let account = named.filter(|account| {
            let secrets =
                account.webhook_secrets.iter().flatten().flat_map(|all| all.expose_secret().split_whitespace());
            is_signed(signature, body, secrets, self.now())
        });
        let account = account.ok_or_else(|| AppError::new(ReasonCode::BadSignature, StripeMessage::BadSignature))?;
        let event: StripeEvent =
            serde_json::from_slice(body).map_err(|_| AppError::bad_request(StripeMessage::NotAnEvent))?;
        if event.account.is_none() && EVENTS.contains(&event.r#type.as_str()) {
            self.store_draft(account, &event.data.object).await?;
        }
        Ok(())
    }

    /// The context with this id or name, if it has a Stripe account. It is for the log, and not for the sender.
    pub fn stripe_context(&self, typed: &str) -> Option<ContextId> {
        self.directory.load().find(typed).filter(|id| self.stripe.load().accounts.contains_key(*id)).cloned()
    }

    /// Stores an object as it is. One that cannot be read is stored too, and blocked when it is converted.
    async fn store_draft(&self, account: &Account, object: &Value) -> Result<InvoiceRecord> {
        let is_short = |text: &&str| text.chars().count() <= MAX_NUMBER_CHARS;
        let source_id =
            object["id"].as_str().filter(is_short).ok_or_else(|| AppError::bad_request(StripeMessage::NoId))?;
        let draft = NewDraft {
            id: self.engine.new_id().as_str().into(),
            context: account.context.clone(),
            source_id: source_id.to_owned(),
            number: object["number"].as_str().filter(is_short).unwrap_or(source_id).to_owned(),
            issued_on: Document::read(object).map_or(in_warsaw(self.now()).date(), |document| document.issued_on()),
            json: object.to_string().into_bytes(),
            is_void: object["status"] == "void",
        };
        let is_stored = !self.directory.load().is_in_file(&account.context);
        let removed =
            || AppError::new(ReasonCode::NoContext, TenantMessage::Removed { context: account.context.clone() });
        self.store.add_source(draft, is_stored).await?.ok_or_else(removed)
    }

    /// The context that is named, or else all of the caller's that have a key for Stripe's API.
    pub fn backfill_contexts(&self, caller: &Caller, context: Option<&str>) -> Result<Vec<ContextId>> {
        let stripe = self.stripe.load();
        let mut contexts = self.contexts(caller, context)?;
        contexts.retain(|id| stripe.accounts.get(id).is_some_and(|account| !matches!(account.api, Ok(None))));
        if contexts.is_empty() { Err(AppError::bad_request(RequestMessage::NoStripeApiKey)) } else { Ok(contexts) }
    }

    /// Stores what Stripe has issued since then, and returns all of it, new or not.
    pub async fn backfill(&self, caller: &Caller, context: &ContextId, since: Timestamp) -> Result<Vec<InvoiceRecord>> {
        caller.check_may_write()?;
        caller.check_sees(context)?;
        let stripe = self.stripe.load();
        let account = stripe.account(Some(context))?;
        let mut stored = Vec::new();
        for (kind, created) in [(Kind::Invoice, since - LONGEST_DRAFT), (Kind::CreditNote, since)] {
            let mut after: Option<String> = None;
            loop {
                let listed = account.api()?.list(kind, created, after.as_deref()).await;
                let (page, has_more) = listed.map_err(|why| AppError::new(ReasonCode::StripeUnavailable, why))?;
                for object in page.iter().filter(|object| object["status"] != "draft") {
                    if self.is_backfilled(context, object, since).await? {
                        stored.push(self.store_draft(account, object).await?);
                    }
                }
                after = page.last().and_then(|last| last["id"].as_str()).map(str::to_owned);
                if !has_more || after.is_none() {
                    break;
                }
            }
        }
        Ok(stored)
    }

    async fn is_backfilled(&self, context: &ContextId, object: &Value, since: Timestamp) -> Result<bool> {
        let issued_at = object["status_transitions"]["finalized_at"].as_i64().or(object["created"].as_i64());
        let is_known = self.store.source(context, object["id"].as_str().unwrap_or_default()).await?.is_some();
        // A number that is already in its metadata was given through another program or store.
        let is_wanted =
            issued_at >= Some(since.as_second()) && (is_known || object["metadata"]["ksef_number"].is_null());
        Ok(is_wanted || (is_known && object["status"] == "void"))
    }
}
