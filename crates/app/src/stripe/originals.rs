//! Finding the invoice that a credit note, or a credit for unused time, corrects.

use serde_json::Value;
use sluza_domain::invoice::references::Own;
use sluza_domain::invoice::sources::{Derived, SourceStatus};
use sluza_domain::search::NumberSearch;
use sluza_domain::sync::{ArchiveFilter, Archived, Role};
use sluza_domain::{InvoiceRecord, KsefNumber, Reason, ReasonCode, State, StripeMessage};
use sluza_invoice::issuing::Reference;
use sluza_invoice::{JsonProblem, model};
use sluza_store::{Store, StoreError};
use sluza_stripe::{Document, Hold, Original};

use super::Unconverted;
use super::conversion::{Work, read, stored_object};
use crate::conversion::references::{self, Found};
use crate::invoices::intact;

/// A KSeF number, and the XML if Sluza has a copy.
type InKsef = (KsefNumber, Option<Vec<u8>>);

pub(super) fn voided(source_id: &str) -> Unconverted {
    let message = StripeMessage::OriginalVoided { source_id: source_id.into() };
    Unconverted::Skipped(Reason::new(ReasonCode::OriginalVoided, message))
}

fn waiting(why: StripeMessage) -> Unconverted {
    Unconverted::Waiting(Reason::new(ReasonCode::NoOriginalNumber, why))
}

impl Work<'_> {
    /// Whether a reversal has taken the invoice to zero, so that nothing may correct it again.
    pub(super) async fn is_zeroed(&mut self, id: &str) -> Result<bool, StoreError> {
        let reversal = self.source(&Derived::reversal(id, "").source_id).await?;
        Ok(reversal.is_some_and(|reversal| reversal.status.has_zeroed()))
    }

    /// The invoice, once it has a KSeF number or is known to be from before KSeF. `embedded` is a copy of it.
    pub(super) async fn original(&mut self, id: &str, embedded: Option<Value>) -> Result<Original, Unconverted> {
        let source = self.source(id).await?;
        let status = source.as_ref().map(|source| source.status);
        if status.is_some_and(SourceStatus::was_voided_unfiled) || self.is_zeroed(id).await? {
            return Err(voided(id));
        }
        let not_here = || waiting(StripeMessage::OriginalNotHere { source_id: id.into() });
        let object = match (&source, embedded) {
            (Some(source), _) => stored_object(source),
            (None, Some(embedded)) => embedded,
            (None, None) => self.account.api().map_err(|_| not_here())?.invoice(id).await?,
        };
        let invoice = read(&object)?;
        if let Some((number, xml)) = self.in_ksef(source.as_ref().map(|source| &source.invoice), &invoice).await? {
            let filed = match xml {
                Some(xml) => references::read(xml).await,
                None => None,
            };
            return Ok(Original {
                invoice: self.whole(object).await?,
                ksef_number: Some(number.0),
                filed,
                corrections: Vec::new(),
            });
        }
        let skipped = || {
            let message = StripeMessage::OriginalSkipped { source_id: id.into() };
            Unconverted::Skipped(Reason::new(ReasonCode::OriginalSkipped, message))
        };
        let conversion = self.account.conversion();
        match status {
            Some(own) if own.state == State::Skipped && !own.is_skipped_as(ReasonCode::BeforeKsef) => Err(skipped()),
            Some(SourceStatus { state, .. })
                if State::UNFILED.contains(&state) || !conversion.is_before_ksef(&invoice) =>
            {
                Err(waiting(StripeMessage::OriginalUnfiled { source_id: id.into(), state }))
            }
            _ => match conversion.screen(&invoice) {
                Err(Hold::Skipped(_)) => Err(skipped()),
                Err(hold) => Err(hold.into()),
                Ok(()) if conversion.is_before_ksef(&invoice) => Ok(Original {
                    invoice: self.whole(object).await?,
                    ksef_number: None,
                    filed: None,
                    corrections: Vec::new(),
                }),
                Ok(()) => Err(not_here()),
            },
        }
    }

    /// The invoice's earlier corrections, once each has been accepted. `number` is the new one's.
    pub(super) async fn corrections_of(
        &mut self,
        original: &Original,
        number: &str,
    ) -> Result<Vec<model::Document>, Unconverted> {
        let (Some(store), Some(ksef_number)) = (self.store, original.ksef_number.as_deref()) else {
            return Ok(Vec::new());
        };
        let named = Reference { ksef_number: Some(ksef_number), ..Reference::default() };
        match references::find(store, &self.account.context, named, Own { number, key: self.key }).await? {
            Found::Filed(filed, basis) => {
                self.basis = Some(basis);
                Ok(filed.corrections)
            }
            Found::Awaited { invoice, .. } => Err(Unconverted::Waiting(references::reason_for(&invoice))),
            Found::Unusable(JsonProblem::StoredBytesChanged) => Err(Unconverted::changed_original()),
            Found::Unusable(_) | Found::Nothing => Ok(Vec::new()),
        }
    }

    /// From Sluza's own filing, the invoice's metadata, or the archive.
    async fn in_ksef(&self, own: Option<&InvoiceRecord>, invoice: &Document) -> Result<Option<InKsef>, StoreError> {
        let is_filed_here = own.is_some_and(|own| matches!(own.state, State::Queued | State::Submitting));
        let in_metadata = invoice.ksef_number().filter(|_| !is_filed_here).map(KsefNumber::from);
        let Some(store) = self.store else { return Ok(in_metadata.map(|number| (number, None))) };
        if let Some(InvoiceRecord { key, ksef_number: Some(number), .. }) = own {
            return Ok(Some((
                number.clone(),
                store.intact_documents(vec![*key]).await?.ok().map(|only| only.concat()),
            )));
        }
        match self.archived(store, invoice, in_metadata.as_ref()).await? {
            Some(found) => Ok(Some((
                found.metadata.ksef_number.clone(),
                intact(store.archived_xml(&found).await?, found.metadata.hash).ok(),
            ))),
            None => Ok(in_metadata.map(|number| (number, None))),
        }
    }

    async fn archived(
        &self,
        store: &Store,
        invoice: &Document,
        ksef_number: Option<&KsefNumber>,
    ) -> Result<Option<Archived>, StoreError> {
        let context = &self.account.context;
        if let Some(number) = ksef_number {
            return Ok(store.archived(number).await?.into_iter().find(|found| found.context == *context));
        }
        let filter = ArchiveFilter {
            contexts: Some(vec![context.clone()]),
            role: Some(Role::Seller),
            number: invoice.number.as_deref().map(|number| NumberSearch::new(number, false)),
            ..Default::default()
        };
        let is_same = |found: &Archived| {
            found.metadata.number == invoice.number && found.metadata.issued_on == invoice.issued_on()
        };
        Ok(store.search_archive(&filter, None, 10).await?.into_iter().find(is_same))
    }
}
