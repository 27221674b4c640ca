//! Gathering what a conversion needs: missing lines, tax rates, products' names and exchange rates.

use jiff::Timestamp;
use serde_json::Value;
use sluza_domain::invoice::references::Basis;
use sluza_domain::invoice::sources::{self, Derived, Part, SourceStatus};
use sluza_domain::{InvoiceKey, Message, Reason, ReasonCode, StripeMessage};
use sluza_invoice::{Checker, Finding, FindingCode, Invoice, in_warsaw};
use sluza_store::{DraftSource, Store, StoreError};
use sluza_stripe::{Api, Document, Facts, Hold, Kind, Need, Original, Scope};

use super::Account;
use super::account::failure;

/// An object can name any number of tax rates, and each costs a call.
const MAX_NEEDS: usize = 300;

pub enum Unconverted {
    /// It is tried again by itself.
    Waiting(Reason),
    Skipped(Reason),
    Blocked(Reason),
    Store(StoreError),
}

impl From<StoreError> for Unconverted {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

/// The message is from Stripe's API.
impl From<StripeMessage> for Unconverted {
    fn from(message: StripeMessage) -> Self {
        let reason = failure(message);
        if reason.code == ReasonCode::StripeRefused { Self::Blocked(reason) } else { Self::Waiting(reason) }
    }
}

impl From<Hold> for Unconverted {
    fn from(hold: Hold) -> Self {
        match hold {
            Hold::Skipped(reason) => Self::Skipped(reason),
            Hold::Blocked(reason) => Self::Blocked(reason),
            Hold::Needs(_) => Self::Blocked(Reason::new(ReasonCode::UnsupportedTax, StripeMessage::TooManyLookups)),
        }
    }
}

pub(super) fn read(object: &Value) -> Result<Document, Unconverted> {
    Document::read(object)
        .map_err(|why| Unconverted::Blocked(Reason::new(ReasonCode::File(FindingCode::Unreadable), why)))
}

pub(super) fn stored_object(source: &DraftSource) -> Value {
    serde_json::from_slice(&source.json).unwrap_or_default()
}

/// One conversion, and what it has found out on the way.
pub(super) struct Work<'a> {
    pub(super) account: &'a Account,
    /// Without it, no rate is cached and no earlier object is known.
    pub(super) store: Option<&'a Store>,
    checker: &'a Checker,
    pub(super) now: Timestamp,
    /// The draft's, if it is stored.
    pub(super) key: Option<InvoiceKey>,
    /// The stored sources that the result depends on.
    pub(super) seen: Vec<(String, Option<SourceStatus>)>,
    pub(super) basis: Option<Basis>,
    /// The corrections that take its credits for unused time, each with the id of the credited invoice.
    pub(super) credits: Vec<(Derived, String)>,
}

pub struct Preview {
    pub result: Result<Invoice, Unconverted>,
    /// The numbers of the corrections that would be filed beside it.
    pub credits: Vec<String>,
}

impl Account {
    /// Converts an object as it would be converted now, and stores nothing but exchange rates.
    pub async fn preview(&self, object: Value, store: Option<&Store>, checker: &Checker) -> Preview {
        let mut work = Work::new(self, store, checker);
        let result = work.convert_object(object, None).await;
        Preview { result, credits: work.credits.into_iter().map(|(credit, _)| credit.number).collect() }
    }
}

impl<'a> Work<'a> {
    pub(super) fn new(account: &'a Account, store: Option<&'a Store>, checker: &'a Checker) -> Self {
        let now = store.map_or_else(Timestamp::now, Store::wall);
        Self { account, store, checker, now, key: None, seen: Vec::new(), basis: None, credits: Vec::new() }
    }

    fn api(&self) -> Result<&'a Api, Unconverted> {
        self.account.api().map_err(Unconverted::Blocked)
    }

    /// Reads a stored source, and notes that the result depends on it.
    pub(super) async fn source(&mut self, source_id: &str) -> Result<Option<DraftSource>, StoreError> {
        let Some(store) = self.store else { return Ok(None) };
        let source = store.source(&self.account.context, source_id).await?;
        self.seen.push((source_id.to_owned(), source.as_ref().map(|source| source.status)));
        Ok(source)
    }

    pub(super) async fn convert(&mut self, source: &DraftSource) -> Result<Invoice, Unconverted> {
        self.seen.push((source.source_id.clone(), Some(source.status)));
        self.key = Some(source.invoice.key);
        match Part::of(&source.source_id) {
            Part::Object => self.convert_object(stored_object(source), source.status.paid_at).await,
            Part::Credit => self.convert_credit(source).await,
            Part::Reversal => self.reverse(source).await,
        }
    }

    async fn convert_object(&mut self, object: Value, paid_at: Option<Timestamp>) -> Result<Invoice, Unconverted> {
        self.account.conversion().admit(&self.dated(read(&object)?, paid_at))?;
        let document = self.dated(self.whole(object).await?, paid_at);
        if let Some(id) = document.credited_invoice().filter(|_| document.kind == Kind::CreditNote) {
            let mut original = self.original(id, document.invoice.clone().filter(Value::is_object)).await?;
            if let Some(number) = document.number.as_deref().filter(|_| document.has_bare_amount()) {
                original.corrections = self.corrections_of(&original, number).await?;
            }
            return self.finish(&document, Scope::Whole, Some(&original)).await;
        }
        let number = document.number.as_deref().unwrap_or_default();
        let credit = |(index, id): (usize, &str)| (Derived::credit(&document.id, number, index), id.to_owned());
        let credits: Vec<(Derived, String)> =
            document.prorated_invoices().into_iter().enumerate().map(credit).collect();
        // Once its credits are stored they stay apart, whatever the setting says by now.
        let has_credits_apart = match credits.first() {
            Some((first, _)) => {
                self.account.conversion().files_credits_apart() || self.source(&first.source_id).await?.is_some()
            }
            None => false,
        };
        if !has_credits_apart {
            return self.finish(&document, Scope::Whole, None).await;
        }
        self.credits = credits;
        self.finish(&document, Scope::WithoutCredits, None).await
    }

    /// Stripe has taken the amount off a later bill, so a credit that cannot be filed is shown to an operator.
    async fn convert_credit(&mut self, source: &DraftSource) -> Result<Invoice, Unconverted> {
        let paid_at = self.source(sources::object_id(&source.source_id)).await?.and_then(|own| own.status.paid_at);
        let document = self.dated(self.whole(stored_object(source)).await?, paid_at);
        let of_invoice = source.credited.as_deref().unwrap_or_default();
        let original = self.original(of_invoice, None).await.map_err(|held| match held {
            Unconverted::Skipped(Reason { code, .. }) => {
                let amount = sluza_stripe::display_amount(document.credit_for(of_invoice), &document.currency);
                let message = StripeMessage::CreditWithoutInvoice { source_id: of_invoice.into(), amount };
                Unconverted::Blocked(Reason::new(code, message))
            }
            other => other,
        })?;
        self.finish(&document, Scope::Credits { of_invoice, number: &source.invoice.number }, Some(&original)).await
    }

    fn dated(&self, mut document: Document, paid_at: Option<Timestamp>) -> Document {
        self.account.conversion().date_by_payment(&mut document, paid_at);
        document
    }

    pub(super) async fn whole(&self, mut object: Value) -> Result<Document, Unconverted> {
        let document = read(&object)?;
        if document.is_complete() {
            return Ok(document);
        }
        self.api()?.complete(&mut object, &document).await?;
        read(&object)
    }

    async fn finish(
        &self,
        document: &Document,
        scope: Scope<'_>,
        original: Option<&Original>,
    ) -> Result<Invoice, Unconverted> {
        let mut facts = Facts::default();
        for _ in 0..MAX_NEEDS {
            match self.account.conversion().convert(document, scope, original, &facts) {
                Err(Hold::Needs(need)) => self.fetch(need, &mut facts).await?,
                converted => return self.check(converted?),
            }
        }
        self.check(self.account.conversion().convert(document, scope, original, &facts)?)
    }

    async fn fetch(&self, need: Need, facts: &mut Facts) -> Result<(), Unconverted> {
        match need {
            Need::TaxRate(id) => {
                let rate = self.api()?.tax_rate(&id).await?;
                facts.tax_rates.insert(id, rate);
            }
            Need::Product(id) => {
                let name = match self.account.api() {
                    Ok(api) => api.product_name(&id).await?,
                    Err(_) => None,
                };
                facts.products.insert(id, name);
            }
            Need::ExchangeRate { currency, before } => {
                let rate = self.account.nbp.rate_before(&currency, before, self.store).await?;
                facts.exchange_rates.insert(before, rate.map_err(Unconverted::Waiting)?);
            }
        }
        Ok(())
    }

    pub(super) fn check(&self, xml: String) -> Result<Invoice, Unconverted> {
        let checked = self.checker.check(xml.into_bytes(), in_warsaw(self.now).date());
        checked.map(|checked| checked.invoice).map_err(|findings| {
            // The user never sees the generated file, so a line number would not help.
            let problem = Box::new(Message::File(Finding { line: None, ..findings[0].clone() }));
            let reason = Reason::new(ReasonCode::File(findings[0].code), StripeMessage::InvalidResult { problem });
            if findings[0].code == FindingCode::FutureDate {
                Unconverted::Waiting(reason)
            } else {
                Unconverted::Blocked(reason)
            }
        })
    }
}
