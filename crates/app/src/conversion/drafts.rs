//! Converting the invoices in JSON that had to wait. Filing never waits for this.

use std::time::Duration;

use sluza_domain::invoice::size;
use sluza_domain::{InvoiceKey, Mode, Reason, Schedule, SubmitOptions};
use sluza_engine::NewInvoice;
use sluza_invoice::issuing::Request;
use sluza_invoice::{Checked, Finding};
use sluza_store::{JsonDraft, JsonDraftResult};

use super::{Conversion, Wait, on_checking_thread};
use crate::app::App;
use crate::caller::Caller;
use crate::error::Result;

const POLL_INTERVAL: Duration = Duration::from_millis(300);
const DRAFTS_AT_ONCE: usize = 100;

impl App {
    /// Converts drafts from JSON and from Stripe. Never returns.
    pub(crate) async fn convert_drafts(&self) {
        let from_json = async {
            loop {
                // The engine logs database errors.
                if !self.convert_due_json().await.unwrap_or(false) {
                    tokio::time::sleep(POLL_INTERVAL).await;
                }
            }
        };
        tokio::join!(from_json, self.convert_stripe_drafts());
    }

    /// Says whether there may be more.
    async fn convert_due_json(&self) -> Result<bool> {
        let due = self.store.due_json_drafts(DRAFTS_AT_ONCE).await?;
        for key in &due {
            self.convert_draft(*key).await?;
        }
        Ok(due.len() == DRAFTS_AT_ONCE)
    }

    async fn convert_draft(&self, key: InvoiceKey) -> Result<()> {
        let Some(draft) = self.store.json_draft(key).await? else { return Ok(()) };
        // A node that does not know the context has neither its seller nor its certificate.
        let is_known = self.directory.load().find(&draft.invoice.context).is_some();
        let result = if is_known {
            self.result_of(&draft).await?
        } else {
            let context = draft.invoice.context.clone();
            let reason = Reason::new(
                sluza_domain::ReasonCode::NoContext,
                sluza_domain::CredentialMessage::UnknownContext { context },
            );
            let schedule = Schedule::for_draft(self.store.now(), draft.waited);
            JsonDraftResult::Postponed { reason, schedule, waits_for: None }
        };
        Ok(self.store.settle_json_draft(&draft.invoice, result).await?)
    }

    async fn result_of(
        &self,
        JsonDraft { invoice: draft, json, wants_offline, waited }: &JsonDraft,
    ) -> Result<JsonDraftResult> {
        let rejected = |mut findings: Vec<Finding>| Ok(JsonDraftResult::Rejected(findings.remove(0).into()));
        let request = match Request::read(json) {
            Ok(request) => request,
            Err(finding) => return rejected(vec![finding]),
        };
        let caller = Caller::reader(String::new(), Some(vec![draft.context.clone()]));
        let converter = self.converter(&caller, Some(draft.context.clone()));
        let facts = converter.facts(&request, Some(&draft.context));
        let (document, basis) =
            match converter.convert(&request, (Some(&draft.context), Some(draft.key)), facts, self.sources()).await? {
                Conversion::Done(document, basis) => (document, basis),
                Conversion::Invalid(findings) => return rejected(findings),
                Conversion::Waiting(wait) => return Ok(self.postponed(wait, *waited)),
            };
        let invoice = match on_checking_thread(move || converter.finish(&request, &document)).await {
            Ok(Checked { invoice, .. }) => invoice,
            Err(findings) => return rejected(findings),
        };
        let mode = match size::fitting_mode(&invoice, Mode::Auto, &self.session_sizes(&caller, &draft.context).await?) {
            Ok(mode) => mode,
            Err(finding) => return rejected(vec![finding]),
        };
        let options = SubmitOptions {
            context: draft.context.clone(),
            is_offline: *wants_offline,
            mode,
            basis,
            ..Default::default()
        };
        let prepared = self.engine.prepare(vec![NewInvoice { options, invoice }]).await.remove(0);
        Ok(prepared
            .map_or_else(JsonDraftResult::Blocked, |submission| JsonDraftResult::Converted(Box::new(submission))))
    }

    pub(crate) fn postponed(&self, Wait { reason, invoice, .. }: Wait, waited: Duration) -> JsonDraftResult {
        let schedule = match invoice {
            Some(_) => Schedule::for_dependent_draft(self.store.now(), waited),
            None => Schedule::for_draft(self.store.now(), waited),
        };
        JsonDraftResult::Postponed { reason, schedule, waits_for: invoice }
    }
}
