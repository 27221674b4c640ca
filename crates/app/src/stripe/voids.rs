//! Taking back, by a correction, what was filed and then voided in Stripe.

use sluza_domain::invoice::references::Own;
use sluza_domain::invoice::sources::{self, Part};
use sluza_domain::tenants::Action;
use sluza_domain::{ContextId, InvoiceRecord, Reason, ReasonCode, StripeMessage};
use sluza_invoice::issuing::Reference;
use sluza_invoice::{Invoice, JsonProblem};
use sluza_store::DraftSource;
use sluza_stripe::Reversal;

use super::Unconverted;
use super::conversion::Work;
use super::originals::voided;
use crate::app::App;
use crate::caller::Caller;
use crate::conversion::references::{self, Found};
use crate::error::{AppError, Result};

impl Work<'_> {
    pub(super) async fn reverse(&mut self, source: &DraftSource) -> std::result::Result<Invoice, Unconverted> {
        let never_filed = || Unconverted::Skipped(Reason::new(ReasonCode::OriginalVoided, StripeMessage::NeverFiled));
        if let Some(id) = &source.credited
            && self.is_zeroed(id).await?
        {
            return Err(voided(id));
        }
        let parent = self.source(sources::parent_id(&source.source_id)).await?;
        let (store, parent) = self.store.zip(parent).ok_or_else(never_filed)?;
        let InvoiceRecord { key, context, number, .. } = &source.invoice;
        let named = Reference { id: Some(&parent.invoice.id), ..Reference::default() };
        let reversal = Reversal { number, now: self.now };
        let xml = match references::find(store, context, named, Own { number, key: Some(*key) }).await? {
            Found::Filed(filed, _) if source.credited.is_some() => reversal.of_correction(&filed.document),
            Found::Filed(filed, basis) => {
                self.basis = Some(basis);
                reversal.of_invoice(&filed)
            }
            Found::Awaited { invoice, .. } => return Err(Unconverted::Waiting(references::reason_for(&invoice))),
            Found::Unusable(JsonProblem::StoredBytesChanged) => return Err(Unconverted::changed_original()),
            Found::Unusable(_) | Found::Nothing => return Err(never_filed()),
        };
        self.check(xml?)
    }
}

impl App {
    /// Adds a reversal for each part of a voided object that needs one. `caller` is the operator who asks for it.
    pub(super) async fn add_reversals(
        &self,
        context: &ContextId,
        source_id: &str,
        caller: Option<&Caller>,
    ) -> Result<()> {
        for part in self.store.reversible_parts(context, source_id, caller.is_some()).await? {
            let entry = caller.map(|caller| caller.did(Action::VoidCorrected));
            self.store.add_reversal(context, &part, self.engine.new_id().as_str().into(), entry).await?;
        }
        Ok(())
    }

    /// An API caller may choose any source id, so only the stored source tells that an invoice is from Stripe.
    async fn stripe_source(&self, invoice: &InvoiceRecord) -> Result<Option<DraftSource>> {
        let Some(source_id) = &invoice.source_id else { return Ok(None) };
        Ok(self.store.source(&invoice.context, source_id).await?.filter(|source| source.invoice.key == invoice.key))
    }

    /// Files the correction that takes back an invoice which was voided in Stripe, and returns it. Asking again gives
    /// the same correction.
    pub async fn correct_void(&self, caller: &Caller, id: &str) -> Result<InvoiceRecord> {
        caller.check_may_write()?;
        let not_voided = || AppError::new(ReasonCode::NotVoided, StripeMessage::NotVoided);
        let invoice = self.invoice(caller, id).await?;
        let source_id = self.stripe_source(&invoice).await?.ok_or_else(not_voided)?.source_id;
        self.add_reversals(&invoice.context, &source_id, Some(caller)).await?;
        // An invoice that only credits others has no reversal of its own, but each of its credits has.
        let is_reversal = |own: &InvoiceRecord| own.source_id.as_deref().map(Part::of) == Some(Part::Reversal);
        let reversals = self.store.derived_invoices(vec![invoice.key]).await?.into_iter().filter(is_reversal);
        reversals.min_by_key(|own| (own.state.frees_number(), own.key)).ok_or_else(not_voided)
    }

    /// The corrections that Sluza has derived from these invoices from Stripe.
    pub async fn derived_invoices(&self, caller: &Caller, invoices: &[InvoiceRecord]) -> Result<Vec<InvoiceRecord>> {
        let own = invoices.iter().filter(|invoice| invoice.source_id.is_some() && caller.sees(&invoice.context));
        Ok(self.store.derived_invoices(own.map(|invoice| invoice.key).collect()).await?)
    }

    /// Whether it was voided in Stripe, KSeF has it or may get it, and nothing takes it back yet.
    pub async fn needs_reversal(&self, caller: &Caller, invoice: &InvoiceRecord) -> Result<bool> {
        caller.check_sees(&invoice.context)?;
        match self.stripe_source(invoice).await?.filter(|source| source.status.is_void) {
            Some(DraftSource { source_id, .. }) => {
                Ok(self.store.reversible_parts(&invoice.context, &source_id, false).await?.contains(&source_id))
            }
            None => Ok(false),
        }
    }
}
