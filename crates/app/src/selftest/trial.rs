//! What the checks share: the made-up taxpayer, its invoices, and ways to file one and wait for it.

use std::sync::Arc;
use std::time::Duration;

use jiff::civil::Date;
use sluza_domain::{Admission, CallFailure, ContextId, InvoiceRecord, Mode, SessionRef, State, SubmitOptions};
use sluza_engine::{Engine, NewInvoice, form_code};
use sluza_invoice::Form;
use sluza_invoice::sample::{self, Sample};
use sluza_ksef::sessions::{self, Issuance, SessionInvoice};
use sluza_ksef::{Call, Client, SessionKey};
use sluza_store::StoreError;
use tokio::time::sleep;
use url::Url;

use super::Outcome;
use super::network::Network;
use crate::{Audience, CheckResult, Wording};

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Polls of KSeF itself are further apart, for the sake of its quotas.
pub(super) const KSEF_POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Trial {
    pub(super) engine: Engine,
    pub(super) client: Client,
    pub(super) network: Arc<Network>,
    pub(super) context: ContextId,
    pub(super) today: Date,
    pub(super) schema_host: Option<Url>,
}

/// An online session that the engine does not know of, as another program's would be.
pub(super) struct OwnSession {
    pub(super) reference: SessionRef,
    pub(super) key: SessionKey,
}

pub(super) fn words(message: &impl Wording) -> String {
    message.words(Audience::COMMAND_LINE)
}

pub(super) fn explain(failure: CallFailure) -> String {
    let trace = failure.trace_id().map(|id| format!(" (trace id {id})")).unwrap_or_default();
    words(&*failure.message()) + &trace
}

pub(super) fn store_failed(error: StoreError) -> String {
    error.to_string()
}

pub(super) fn ok(detail: impl Into<String>) -> Outcome {
    Ok((CheckResult::Ok, detail.into()))
}

pub(super) fn warning(detail: impl Into<String>) -> Outcome {
    Ok((CheckResult::Warning, detail.into()))
}

pub(super) fn require(holds: bool, otherwise: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

/// The invoice, unless it ended in another state.
pub(super) fn ended_as(state: State, invoice: InvoiceRecord) -> Result<InvoiceRecord, String> {
    let why = invoice.reason.as_ref().map(|reason| format!(": {}", words(reason))).unwrap_or_default();
    require(invoice.state == state, format!("the invoice should be {state}, but is {}{why}", invoice.state))
        .map(|()| invoice)
}

impl Trial {
    pub(super) fn why_late(&self) -> String {
        let last = self.network.seen().last_failure.take().map(|failure| format!("; the last failure was {failure}"));
        format!("there was no result in time{}", last.unwrap_or_default())
    }

    pub(super) fn xml(&self, number: &str) -> String {
        Sample { seller: &self.context, number, issued_on: self.today, net: 100, corrects: None }.to_xml()
    }

    pub(super) fn options(&self, mode: Mode) -> SubmitOptions {
        SubmitOptions { context: self.context.clone(), mode, ..SubmitOptions::default() }
    }

    /// Submits the invoices together, and waits until each has a result.
    pub(super) async fn file_all(
        &self,
        files: Vec<String>,
        options: SubmitOptions,
    ) -> Result<Vec<InvoiceRecord>, String> {
        let new = files.into_iter().map(|xml| NewInvoice { options: options.clone(), invoice: sample::read(xml) });
        let mut keys = Vec::new();
        for admission in self.engine.submit(new.collect()).await.map_err(store_failed)? {
            let Admission::Queued(invoice) = admission else { return Err("Sluza did not queue the invoice".into()) };
            keys.push(invoice.key);
        }
        loop {
            let invoices = self.engine.store().invoices(keys.clone()).await.map_err(store_failed)?;
            if invoices.iter().all(|invoice| invoice.state.is_settled()) {
                return Ok(invoices);
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    pub(super) async fn file(&self, xml: String, options: SubmitOptions) -> Result<InvoiceRecord, String> {
        Ok(self.file_all(vec![xml], options).await?.remove(0))
    }

    /// An invoice that an earlier check has filed.
    pub(super) async fn filed(&self, number: &str) -> Result<InvoiceRecord, String> {
        let found = self.engine.store().find(number).await.map_err(store_failed)?.pop();
        found
            .filter(|invoice| invoice.state == State::Accepted)
            .ok_or_else(|| "not tried, since the invoice that it needs was not filed".into())
    }

    pub(super) async fn call<T>(&self, call: &Call<T>) -> Result<T, String> {
        self.engine.call(&self.context, call).await.map_err(explain)
    }

    pub(super) async fn open_session(&self, form: Form) -> Result<OwnSession, CallFailure> {
        let key = SessionKey::generate();
        let opened =
            self.engine.call_with_key(&self.context, &key, |wrapped| sessions::open_online(form_code(form), wrapped));
        Ok(OwnSession { reference: opened.await?.reference_number, key })
    }

    /// Sends the bytes as they are, and waits for their last status.
    pub(super) async fn send(
        &self,
        session: &OwnSession,
        bytes: &[u8],
        issuance: Issuance,
    ) -> Result<SessionInvoice, CallFailure> {
        let send = sessions::send(&session.reference, &session.key, bytes, issuance);
        let status = sessions::invoice_status(&session.reference, &self.engine.call(&self.context, &send).await?);
        loop {
            sleep(KSEF_POLL_INTERVAL).await;
            let row = self.engine.call(&self.context, &status).await?;
            if !row.status.is_pending() {
                return Ok(row);
            }
        }
    }
}
