//! Gathering what a conversion needs: missing lines, tax rates, exchange rates, and a credit note's invoice.

use jiff::Timestamp;
use serde_json::Value;
use sluza_domain::sync::{ArchiveFilter, Role};
use sluza_domain::{KsefNumber, Message, Reason, ReasonCode, State, StripeMessage};
use sluza_invoice::{Checker, Finding, FindingCode, Invoice, in_warsaw};
use sluza_store::{Store, StoreError};
use sluza_stripe::{Document, Facts, Hold, Kind, Need, Original};

use super::Account;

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
        Self::Waiting(Reason::new(ReasonCode::StripeUnavailable, message))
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

fn read(object: &Value) -> Result<Document, Unconverted> {
    Document::read(object)
        .map_err(|why| Unconverted::Blocked(Reason::new(ReasonCode::File(FindingCode::Unreadable), why)))
}

impl Account {
    fn needed_api(&self) -> Result<&sluza_stripe::Api, Unconverted> {
        self.api().map_err(Unconverted::Blocked)
    }

    /// Without a store, no rate is cached and no earlier object is known.
    pub async fn convert(
        &self,
        object: Value,
        store: Option<&Store>,
        checker: &Checker,
    ) -> Result<Invoice, Unconverted> {
        let (conversion, today) = (self.conversion(), in_warsaw(Timestamp::now()).date());
        conversion.screen(&read(&object)?)?;
        let document = self.whole(object).await?;
        let original = match document.credited_invoice().filter(|_| document.kind == Kind::CreditNote) {
            Some(id) => Some(self.original(&document, id, store).await?),
            None => None,
        };

        let mut facts = Facts::default();
        let xml = loop {
            let has_room = facts.tax_rates.len() + facts.exchange_rates.len() < MAX_NEEDS;
            match conversion.convert(&document, original.as_ref(), &facts) {
                Err(Hold::Needs(Need::TaxRate(id))) if has_room => {
                    let rate = self.needed_api()?.tax_rate(&id).await?;
                    facts.tax_rates.insert(id, rate);
                }
                Err(Hold::Needs(Need::ExchangeRate { currency, before })) if has_room => {
                    let rate = self.nbp.rate_before(&currency, before, store).await?.map_err(Unconverted::Waiting)?;
                    facts.exchange_rates.insert(before, rate);
                }
                converted => break converted?,
            }
        };
        checker.check(xml.into_bytes(), today).map(|checked| checked.invoice).map_err(|findings| {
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

    async fn whole(&self, mut object: Value) -> Result<Document, Unconverted> {
        let document = read(&object)?;
        if document.is_complete() {
            return Ok(document);
        }
        self.needed_api()?.complete(&mut object, &document).await?;
        read(&object)
    }

    /// The credited invoice, once it has a KSeF number: from Sluza's own filing, its metadata or the archive.
    async fn original(&self, note: &Document, id: &str, store: Option<&Store>) -> Result<Original, Unconverted> {
        let source = match store {
            Some(store) => store.source(&self.context, id).await?,
            None => None,
        };
        let waiting = |why: StripeMessage| Unconverted::Waiting(Reason::new(ReasonCode::NoOriginalNumber, why));
        let not_here = || waiting(StripeMessage::OriginalNotHere { source_id: id.into() });
        let object = match (&source, note.invoice.clone().filter(Value::is_object)) {
            (Some(source), _) => serde_json::from_slice(&source.json).unwrap_or_default(),
            (None, Some(embedded)) => embedded,
            (None, None) => self.api().map_err(|_| not_here())?.invoice(id).await?,
        };
        let invoice = read(&object)?;
        let own = source.as_ref().map(|source| &source.invoice);
        let mut ksef_number =
            own.and_then(|own| own.ksef_number.clone()).or(invoice.ksef_number().map(KsefNumber::from));
        if let (None, Some(store)) = (&ksef_number, store) {
            let contexts = Some(vec![self.context.clone()]);
            let filter = ArchiveFilter {
                contexts,
                role: Some(Role::Seller),
                number: invoice.number.clone(),
                ..Default::default()
            };
            let mut found = store.search_archive(&filter, None, 10).await?.into_iter().map(|found| found.metadata);
            ksef_number = found
                .find(|found| found.number == invoice.number && found.issued_on == invoice.issued_on())
                .map(|found| found.ksef_number);
        }
        match (ksef_number, own.map(|own| own.state)) {
            (Some(ksef_number), _) => Ok(Original { invoice: self.whole(object).await?, ksef_number: ksef_number.0 }),
            (None, Some(State::Skipped)) => Err(Unconverted::Skipped(Reason::new(
                ReasonCode::OriginalSkipped,
                StripeMessage::OriginalSkipped { source_id: id.into() },
            ))),
            (None, Some(state)) => Err(waiting(StripeMessage::OriginalUnfiled { source_id: id.into(), state })),
            (None, None) => self.conversion().screen(&invoice).map_err(Unconverted::from).and(Err(not_here())),
        }
    }
}
