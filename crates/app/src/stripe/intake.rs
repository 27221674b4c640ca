//! Storing what Stripe's webhooks tell. Events come late, twice and in any order, so each only adds a fact.

use secrecy::ExposeSecret;
use serde_json::Value;
use sluza_domain::invoice::sources::SEPARATOR;
use sluza_domain::{ContextId, InvoiceRecord, ReasonCode, StripeMessage, TenantMessage};
use sluza_invoice::{MAX_NUMBER_CHARS, in_warsaw};
use sluza_store::{NewDraft, NewRefund, SourceUpdate};
use sluza_stripe::{Document, Kind, PaidInvoice, RefundedCharge, StripeEvent, is_signed};

use super::Account;
use super::account::failure;
use crate::app::App;
use crate::error::{AppError, Result};
use crate::messages::{Audience, Wording};

/// Stripe's own amounts have twelve digits at most. With this bound no sum of them overflows.
const MAX_AMOUNT: i64 = 999_999_999_999;

fn is_storable_number(text: &str) -> bool {
    text.chars().count() <= MAX_NUMBER_CHARS && !text.contains('\0')
}

fn is_fit_id(id: &str) -> bool {
    is_storable_number(id) && !id.contains([SEPARATOR, ' '])
}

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
        let object = &event.data.object;
        match event.r#type.as_str() {
            _ if event.account.is_some() => Ok(()),
            "invoice.finalized" | "invoice.voided" | "credit_note.created" | "credit_note.voided" => {
                self.store_object(account, object).await.map(drop)
            }
            "invoice.paid" => self.note_payment(account, object).await,
            "charge.refunded" => self.note_refund(account, object).await,
            _ => Ok(()),
        }
    }

    /// The context with this id or name, if it has a Stripe account. It is for the log, and not for the sender.
    pub fn stripe_context(&self, typed: &str) -> Option<ContextId> {
        self.directory.load().find(typed).filter(|id| self.stripe.load().accounts.contains_key(*id)).cloned()
    }

    fn is_stored_context(&self, account: &Account) -> bool {
        !self.directory.load().is_in_file(&account.context)
    }

    /// Stores an object as it is. One that cannot be read is stored too, and blocked when it is converted.
    pub(super) async fn store_object(&self, account: &Account, object: &Value) -> Result<InvoiceRecord> {
        let source_id = object["id"].as_str().filter(|id| is_fit_id(id));
        let source_id = source_id.ok_or_else(|| AppError::bad_request(StripeMessage::NoId))?;
        let (context, conversion) = (&account.context, account.conversion());
        let mut document = Document::read(object).ok();
        document.iter_mut().for_each(|document| conversion.date_by_payment(document, None));
        let document = document.as_ref();
        let credit_note = document.filter(|document| document.kind == Kind::CreditNote);
        let draft = NewDraft {
            id: self.engine.new_id().as_str().into(),
            context: context.clone(),
            source_id: source_id.to_owned(),
            number: object["number"]
                .as_str()
                .filter(|number| is_storable_number(number))
                .unwrap_or(source_id)
                .to_owned(),
            issued_on: document.map_or(in_warsaw(self.now()).date(), Document::issued_on),
            json: object.to_string().into_bytes(),
            credited: credit_note.and_then(Document::credited_invoice).filter(|id| is_fit_id(id)).map(str::to_owned),
            covered: credit_note.map_or(0, |note| note.paid_back().clamp(0, MAX_AMOUNT)),
        };
        let news = SourceUpdate {
            is_void: object["status"] == "void",
            is_issued_elsewhere: document.is_some_and(|own| conversion.is_issued_elsewhere(own)),
            paid_at: document.and_then(Document::paid_at),
        };
        let removed = || AppError::new(ReasonCode::NoContext, TenantMessage::Removed { context: context.clone() });
        let stored = self.store.add_source(draft, news, self.is_stored_context(account)).await?.ok_or_else(removed)?;

        // If the process ends before these steps, Stripe gets no answer and sends the event again.
        if news.is_void && conversion.corrects_void(document) {
            self.add_reversals(context, source_id, None).await?;
        }
        let is_issued =
            |document: &&Document| document.number.is_some() && (document.livemode || !account.is_production);
        if let Some(revised) = document.filter(is_issued).and_then(Document::revised_invoice).filter(|id| is_fit_id(id))
        {
            self.store.void_source(context, revised).await?;
            if conversion.corrects_void(None) {
                self.add_reversals(context, revised, None).await?;
            }
        }
        Ok(stored)
    }

    /// A payment matters only to an invoice that waits for it, or that did when it was skipped.
    async fn note_payment(&self, account: &Account, object: &Value) -> Result<()> {
        let Some(invoice) = Document::read(object).ok().filter(|invoice| is_fit_id(&invoice.id)) else { return Ok(()) };
        let status = self.store.source_status(&account.context, &invoice.id).await?;
        if account.conversion().waits_for_payment(&invoice) || status.is_some_and(|status| status.is_draft) {
            self.store_object(account, object).await?;
        }
        Ok(())
    }

    /// If Stripe's API cannot be reached, the event is refused, and Stripe sends it again.
    async fn note_refund(&self, account: &Account, object: &Value) -> Result<()> {
        let charge = RefundedCharge::read(object).filter(|own| is_fit_id(&own.id) && is_fit_id(&own.currency));
        let RefundedCharge { id, livemode, currency, amount_refunded, paid } =
            charge.ok_or_else(|| AppError::bad_request(StripeMessage::NotAnEvent))?;
        let source_id = match paid {
            _ if account.is_production && !livemode => None,
            PaidInvoice::None => None,
            PaidInvoice::Named(id) => Some(id),
            PaidInvoice::OfPaymentIntent(intent) => {
                match async { account.api()?.invoice_paid_by(&intent).await.map_err(failure) }.await {
                    Err(reason) if reason.code != ReasonCode::StripeUnavailable => {
                        let (context, cause) = (&account.context, reason.words(Audience::COMMAND_LINE));
                        tracing::warn!(%context, charge = id, cause, "a refund cannot be checked for a credit note");
                        None
                    }
                    found => found?,
                }
            }
        };
        let Some(source_id) = source_id.filter(|id| is_fit_id(id)) else { return Ok(()) };
        let amount = amount_refunded.clamp(0, MAX_AMOUNT);
        let refund = NewRefund { context: account.context.clone(), charge: id, source_id, currency, amount };
        Ok(self.store.note_refund(refund, self.is_stored_context(account)).await?)
    }
}
