//! Invoices and UPOs for people to read, and the links by which a buyer gets a PDF.

use std::time::Duration;

use sluza_domain::sync::{Archived, Role};
use sluza_domain::tenants::Action;
use sluza_domain::{ContextId, Directory, InvoiceRecord, LogoSource, Reason, RequestMessage};
use sluza_invoice::Finding;
use sluza_invoice::qr::{self, FilingStatus};
use sluza_ksef::Environment;
use sluza_render::{Circumstances, Languages, Logo, Sheet};
use sluza_store::Store;

use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};
use crate::file_names::file_name;
use crate::invoices::{UpoFile, in_background};
use crate::keys::{digest, new_secret};

pub struct NamedFile {
    /// It has only ASCII letters, digits and a few signs, so it is safe in a path and in a header.
    pub name: String,
    pub content: Vec<u8>,
}

pub struct PdfLink {
    /// It is not stored, so it is known only now.
    pub token: String,
}

impl PdfLink {
    pub(crate) fn random() -> Self {
        Self { token: new_secret().replacen("sluza_", "", 1) }
    }

    /// `server` is the address at which buyers reach Sluza.
    pub fn url(&self, server: &str) -> String {
        format!("{}/shared/{}", server.trim_end_matches('/'), self.token)
    }
}

/// A document with all that its PDF needs.
pub(crate) struct Printable {
    pub(crate) xml: Vec<u8>,
    pub(crate) circumstances: Circumstances,
    pub(crate) logo: Option<Vec<u8>>,
}

impl Printable {
    pub(crate) fn to_pdf(&self) -> std::result::Result<Vec<u8>, Finding> {
        let logo = self.logo.as_deref().and_then(|bytes| Logo::read(bytes).ok());
        Ok(Sheet::of(&self.xml, &self.circumstances)?.to_pdf(&self.xml, logo.as_ref()))
    }

    async fn into_file(self, stem: &str) -> Result<NamedFile> {
        let content = in_background(move || self.to_pdf()).await.map_err(Reason::from)?;
        Ok(NamedFile { name: file_name(stem, "pdf"), content })
    }

    async fn into_sheet(self) -> Result<Sheet> {
        Ok(in_background(move || Sheet::of(&self.xml, &self.circumstances)).await.map_err(Reason::from)?)
    }
}

/// A logo that has gone missing must not keep a buyer from the invoice.
pub(crate) async fn logo_of(directory: &Directory, store: Option<&Store>, context: &ContextId) -> Option<Vec<u8>> {
    let read = match directory.logo(context)? {
        LogoSource::File(file) => tokio::fs::read(file).await.map(Some).map_err(AppError::from),
        LogoSource::Store => store?.logo(context).await.map_err(AppError::from),
    };
    read.inspect_err(|error| tracing::warn!(%context, %error, "the logo cannot be read")).ok()?
}

impl App {
    pub(crate) fn circumstances(&self, filing_status: FilingStatus, languages: Languages) -> Circumstances {
        let environment = Some(self.environment()).filter(|own| *own != Environment::Production);
        Circumstances {
            languages,
            filing_status,
            test_environment: environment.map(|own| own.to_string().to_uppercase()),
        }
    }

    /// Only the seller's own invoices have its logo.
    async fn logo(&self, context: &ContextId, seller: Option<&str>) -> Option<Vec<u8>> {
        if seller == Some(context.nip()) {
            logo_of(&self.directory.load(), Some(&self.store), context).await
        } else {
            None
        }
    }

    pub(crate) async fn printable(&self, invoice: &InvoiceRecord, languages: Languages) -> Result<Printable> {
        let (xml, logo) = (self.filed_xml(invoice).await?, self.logo(&invoice.context, Some(&invoice.seller)).await);
        Ok(Printable { xml, circumstances: self.circumstances(invoice.filing_status(), languages), logo })
    }

    pub(crate) async fn printable_archived(
        &self,
        caller: &Caller,
        invoice: &Archived,
        languages: Languages,
    ) -> Result<Printable> {
        let own = &invoice.metadata;
        let seller = own.ksef_number.split('-').next().unwrap_or_default();
        let link = qr::invoice_link(self.environment().qr_host(), seller, own.issued_on, own.hash);
        let filing_status = FilingStatus::Accepted { ksef_number: own.ksef_number.to_string(), link };
        let logo = self.logo(&invoice.context, invoice.roles.contains(&Role::Seller).then_some(seller)).await;
        Ok(Printable {
            xml: self.archived_xml(caller, invoice).await?,
            circumstances: self.circumstances(filing_status, languages),
            logo,
        })
    }

    pub async fn invoice_pdf(&self, caller: &Caller, id: &str, languages: Languages) -> Result<NamedFile> {
        let invoice = self.invoice(caller, id).await?;
        self.printable(&invoice, languages).await?.into_file(&invoice.number).await
    }

    pub async fn invoice_sheet(&self, caller: &Caller, id: &str, languages: Languages) -> Result<Sheet> {
        self.printable(&self.invoice(caller, id).await?, languages).await?.into_sheet().await
    }

    pub async fn archived_pdf(&self, caller: &Caller, invoice: &Archived, languages: Languages) -> Result<NamedFile> {
        self.printable_archived(caller, invoice, languages).await?.into_file(&invoice.metadata.ksef_number).await
    }

    pub async fn archived_sheet(&self, caller: &Caller, invoice: &Archived, languages: Languages) -> Result<Sheet> {
        self.printable_archived(caller, invoice, languages).await?.into_sheet().await
    }

    pub async fn upo_pdf(
        &self,
        caller: &Caller,
        id: &str,
        time_limit: Duration,
        languages: Languages,
    ) -> Result<UpoFile> {
        let UpoFile { file, why_not_own } = self.upo(caller, id, time_limit).await?;
        let circumstances = self.circumstances(FilingStatus::Preview, languages);
        let printable = Printable { xml: file.content, circumstances, logo: None };
        Ok(UpoFile { file: printable.into_file(file.name.trim_end_matches(".xml")).await?, why_not_own })
    }

    /// Anyone who has the token may fetch this one PDF, as it is at that time.
    pub async fn create_pdf_link(&self, caller: &Caller, id: &str) -> Result<PdfLink> {
        caller.check_may_write()?;
        let invoice = self.invoice(caller, id).await?;
        self.record(caller.did(Action::LinkCreated).about_invoice(&invoice)).await?;
        let link = PdfLink::random();
        self.store.add_pdf_link(digest(&link.token), &invoice).await?;
        Ok(link)
    }

    pub async fn count_pdf_links(&self, caller: &Caller, invoice: &InvoiceRecord) -> Result<usize> {
        caller.check_sees(&invoice.context)?;
        Ok(self.store.count_pdf_links(invoice.key).await?)
    }

    pub async fn revoke_pdf_links(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.check_may_write()?;
        let invoice = self.invoice(caller, id).await?;
        self.store.delete_pdf_links(invoice.key).await?;
        self.record(caller.did(Action::LinksRevoked).about_invoice(&invoice)).await
    }

    /// The token takes the place of a caller.
    pub async fn linked_invoice(&self, token: &str) -> Result<(Caller, InvoiceRecord)> {
        let invoice = self.store.linked_invoice(digest(token)).await?;
        let invoice = invoice.filter(|own| self.directory.load().find(&own.context).is_some());
        let invoice = invoice.ok_or_else(|| AppError::not_found(RequestMessage::NoSuchInvoice))?;
        Ok((Caller::reader(format!("link to {}", invoice.context), Some(vec![invoice.context.clone()])), invoice))
    }
}
