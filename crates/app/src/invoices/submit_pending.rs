//! Submitting JSON that needs something to be looked up. It is stored as a draft if that cannot be done now.

use std::time::Duration;

use jiff::civil::Date;
use sluza_domain::{ContextId, InvoiceRecord};
use sluza_invoice::issuing::Request;
use sluza_invoice::{Checked, Checker, Hash, JsonProblem, Nip};

use super::submit::Ready;
use super::submit_result::{FileOutcome, Objection};
use super::{SubmitResult, Submitter};
use crate::conversion::{Conversion, Wait, on_checking_thread};
use crate::error::Result;

impl Submitter<'_> {
    /// The invoice that the same JSON gave before, if it still holds its number or its buyer has its codes.
    /// Converting again could give other bytes, or fail, since the invoices that it names have changed.
    async fn converted_before(&self, request: &Request, context: Option<&ContextId>) -> Result<Option<Checked>> {
        let json_hash = Some(Hash::of(&request.canonical_json()));
        let is_same = |stored: &InvoiceRecord| {
            stored.json_hash == json_hash
                && Some(&stored.context) == context
                && !stored.is_draft
                && (stored.is_offline || !stored.state.frees_number())
        };
        let found = self.app.store.find(request.document().number.as_deref().unwrap_or_default()).await?;
        let Some(stored) = found.into_iter().rfind(is_same).filter(|_| request.is_readable()) else { return Ok(None) };
        let xml = self.app.filed_xml(&stored).await?;
        let checker = Checker { leaves_size_to_caller: true, ..Checker::default() };
        let mut checked = on_checking_thread(move || checker.check(xml, Date::MAX)).await.ok();
        checked.iter_mut().for_each(|checked| checked.invoice.json_hash = json_hash);
        Ok(checked)
    }

    async fn draft_beside_holder(
        &self,
        request: &Request,
        context: Option<&ContextId>,
    ) -> Result<Option<sluza_invoice::Invoice>> {
        let (number, kind) =
            (request.document().number.as_deref().unwrap_or_default(), request.document().invoice_type().code().xml);
        let holds = |stored: &InvoiceRecord| {
            stored.number == number
                && stored.kind == kind
                && Some(&stored.context) == context
                && !stored.state.frees_number()
        };
        let holder = self.app.store.find(number).await?.into_iter().find(holds);
        let is_valid = self.request.replaces.is_none() && self.converter.check_pending(request).is_ok();
        Ok(holder.filter(|_| is_valid).and_then(|holder| request.to_draft(holder.seller.parse().ok()?, Vec::new())))
    }

    /// What to store for the request, and why it waits if it is a draft.
    pub(super) async fn resolve(&self, request: &Request) -> Result<std::result::Result<Ready, Box<Objection>>> {
        let context = self.converter.find_context(request, Some(&self.app.store)).await?;
        let ready = |checked: Checked| Ready { context: context.clone(), ..checked.into() };
        if let Some(checked) = self.converted_before(request, context.as_ref()).await? {
            return Ok(Ok(ready(checked)));
        }
        Ok(match self.converter.convert_new(request, context.as_ref(), self.app.sources()).await? {
            // What follows the invoice that holds the number may be what keeps this one from being worked out. As a
            // draft it gets the conflict, which says more.
            Conversion::Invalid(findings) => match self.draft_beside_holder(request, context.as_ref()).await? {
                Some(invoice) => Ok(ready(Checked { invoice, repair: None, warnings: Vec::new() })),
                None => Err(findings.into()),
            },
            Conversion::Done(document, basis) => {
                let (converter, request) = (self.converter.clone(), request.clone());
                let checked = on_checking_thread(move || converter.finish(&request, &document)).await;
                checked.map(|checked| Ready { basis, ..ready(checked) }).map_err(Into::into)
            }
            // A technical correction is compared with its original at once.
            Conversion::Waiting(wait) if self.request.replaces.is_some() => Err(wait.reason.into()),
            Conversion::Waiting(wait) => {
                let known = wait.seller.as_deref().or(context.as_ref().map(ContextId::nip));
                let seller: Option<Nip> = request.seller_nip().or_else(|| known?.parse().ok());
                match seller.and_then(|seller| request.to_draft(seller, wait.corrects.clone())) {
                    Some(invoice) => {
                        Ok(Ready { wait: Some(wait), ..ready(Checked { invoice, repair: None, warnings: Vec::new() }) })
                    }
                    None => Err(vec![JsonProblem::NoSeller.at("seller")].into()),
                }
            }
        })
    }

    /// Such an invoice goes alone, so that the next one finds it.
    pub(super) async fn submit_with_references(&mut self, name: String, request: &Request) -> Result<SubmitResult> {
        loop {
            let ready = self.resolve(request).await?;
            let keys_given = self.keys_given.clone();
            match self.admit(vec![(name.clone(), ready)]).await?.remove(0) {
                Some(result) => return Ok(result),
                None => self.keys_given = keys_given,
            }
        }
    }

    /// Lets the answer say what a new draft is waiting for.
    pub(super) async fn note_wait(&self, outcome: &mut FileOutcome, wait: Wait) -> Result<()> {
        if let FileOutcome::New(draft) = outcome {
            draft.reason = Some(wait.reason.clone());
            self.app.store.settle_json_draft(draft, self.app.postponed(wait, Duration::ZERO)).await?;
        }
        Ok(())
    }
}
