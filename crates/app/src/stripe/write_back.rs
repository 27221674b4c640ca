//! Telling Stripe an invoice's KSeF number, and where its buyer gets the PDF.

use sluza_domain::tenants::Action;
use sluza_domain::{InvoiceRecord, Schedule, StripeMessage};
use sluza_store::DraftSource;
use sluza_stripe::{Api, Document, WriteBack};

use super::Account;
use super::conversion::stored_object;
use crate::app::App;
use crate::caller::Caller;
use crate::error::Result;
use crate::keys::digest;
use crate::messages::{Audience, Wording};
use crate::pdf::PdfLink;

async fn send(api: &Api, news: &WriteBack<'_>, writes_footer: bool) -> std::result::Result<(), StripeMessage> {
    api.write_metadata(news).await?;
    if writes_footer { api.write_footer(news).await } else { Ok(()) }
}

impl App {
    /// The link works before Stripe has it.
    async fn link_for_stripe(&self, invoice: &InvoiceRecord) -> Result<PdfLink> {
        let new = PdfLink::random().token;
        let token = self.store.keep_pdf_token(invoice, new.clone()).await?;
        if token == new {
            self.record(Caller::stripe().did(Action::LinkCreated).about_invoice(invoice)).await?;
        }
        self.store.add_pdf_link(digest(&token), invoice).await?;
        Ok(PdfLink { token })
    }

    pub(super) async fn write_back(&self, account: &Account, source: &DraftSource) -> Result<()> {
        let (store, invoice) = (self.engine.store(), &source.invoice);
        let InvoiceRecord { context, id, ksef_number, qr_invoice, .. } = invoice;
        // A real customer's invoice must not show a number from a test environment.
        let document = Document::read(&stored_object(source)).ok().filter(|own| account.is_production || !own.livemode);
        let (Some(document), Some(ksef_number), Ok(Some(api))) = (&document, ksef_number, &account.api) else {
            // A key that is named but cannot be read now may be fixed later.
            let next = account.api.is_err().then(|| Schedule::for_draft(store.now(), source.waited));
            return Ok(store.reschedule_source(invoice, next).await?);
        };
        let pdf_url = match &account.public_url {
            Some(server) => Some(self.link_for_stripe(invoice).await?.url(server.as_str())),
            None => None,
        };
        let source_id = &source.source_id;
        let news =
            WriteBack { document, source_id, ksef_number, verification_url: qr_invoice, pdf_url: pdf_url.as_deref() };
        let settled = match send(api, &news, !account.settings.keep_footer).await {
            Ok(()) => store.finish_write_back(invoice).await,
            Err(StripeMessage::Refused { status, text }) => {
                tracing::warn!(%context, invoice = %id, status, text, "Stripe refused a write-back");
                store.stop_write_back(invoice, format!("{status}: {text}")).await
            }
            Err(error) => {
                let error = error.words(Audience::COMMAND_LINE);
                tracing::warn!(%context, invoice = %id, error, "a write-back failed, and will be tried again");
                store.reschedule_source(invoice, Some(Schedule::for_draft(store.now(), source.waited))).await
            }
        };
        Ok(settled?)
    }
}
