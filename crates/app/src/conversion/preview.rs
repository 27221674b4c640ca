//! Converting a file without storing or filing it.

use futures_util::future::OptionFuture;
use sluza_domain::Reason;
use sluza_invoice::issuing::{Facts, Request};
use sluza_invoice::{Content, FileProblem, Finding, HIGHEST_SIZE_LIMIT, is_json};
use sluza_render::{Circumstances, Languages};
use sluza_store::StoreError;

use super::{Conversion, Converter, Sources, on_checking_thread};
use crate::app::App;
use crate::caller::Caller;
use crate::error::AppError;
use crate::invoices::in_background;
use crate::pdf::{Printable, logo_of};

#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Target {
    Xml,
    Json,
    Pdf,
}

pub enum PreviewError {
    Invalid(Vec<Finding>),
    /// A submitted invoice would wait for this.
    Waiting(Reason),
    Failed(AppError),
}

impl From<StoreError> for PreviewError {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.into())
    }
}

impl From<Finding> for PreviewError {
    fn from(finding: Finding) -> Self {
        Self::Invalid(vec![finding])
    }
}

impl Converter {
    /// The XML that would be filed. A date in the future is no obstacle to a preview.
    async fn to_xml(&self, bytes: Vec<u8>, sources: Sources<'_>) -> Result<Vec<u8>, PreviewError> {
        if bytes.len() > HIGHEST_SIZE_LIMIT {
            return Err(Finding::new(FileProblem::InputTooLarge { max_bytes: HIGHEST_SIZE_LIMIT as u64 }).into());
        }
        if !is_json(&bytes) {
            return Ok(bytes);
        }
        let request = on_checking_thread(move || Request::read(&bytes)).await?;
        let context = self.find_context(&request, sources.store).await?;
        let facts = Facts { today: None, ..self.facts(&request, context.as_ref()) };
        match self.convert(&request, (context.as_ref(), None), facts, sources).await? {
            Conversion::Done(document, _) => Ok(document.to_xml().into_bytes()),
            Conversion::Invalid(findings) => Err(PreviewError::Invalid(findings)),
            Conversion::Waiting(wait) => Err(PreviewError::Waiting(wait.reason)),
        }
    }

    /// The context whose logo fits the invoice.
    fn sellers_context(&self, xml: &[u8]) -> Option<sluza_domain::ContextId> {
        let seller = self.directory.has_logos().then(|| sluza_invoice::seller_of(xml))??;
        let context = self.directory.context_for(&seller, self.named.as_ref(), self.allowed.as_deref()).ok();
        context.filter(|context| context.nip() == seller.as_str())
    }

    pub async fn preview(
        &self,
        bytes: Vec<u8>,
        (target, languages): (Target, Languages),
        sources: Sources<'_>,
    ) -> Result<Vec<u8>, PreviewError> {
        let (xml, checker) = (self.to_xml(bytes, sources).await?, self.checker.clone());
        if target == Target::Pdf {
            let logo = OptionFuture::from(
                self.sellers_context(&xml).map(async |context| logo_of(&self.directory, sources.store, &context).await),
            )
            .await
            .flatten();
            let printable =
                Printable { xml, circumstances: Circumstances { languages, ..Circumstances::default() }, logo };
            return Ok(in_background(move || printable.to_pdf()).await?);
        }
        let write = move || {
            checker.check_schema(&xml).map_err(PreviewError::Invalid)?;
            let content = Content::read_whole(&xml)?;
            Ok(if target == Target::Json { content.to_json().into_bytes() } else { xml })
        };
        on_checking_thread(write).await
    }
}

impl App {
    pub async fn preview(
        &self,
        caller: &Caller,
        context: Option<&str>,
        bytes: Vec<u8>,
        format: (Target, Languages),
    ) -> Result<Vec<u8>, PreviewError> {
        let named = context.map(|typed| self.context(caller, typed)).transpose().map_err(PreviewError::Failed)?;
        self.converter(caller, named).preview(bytes, format, self.sources()).await
    }

    pub async fn invoice_json(&self, caller: &Caller, id: &str) -> Result<String, AppError> {
        to_json(self.invoice_file(caller, id).await?.content).await
    }

    pub async fn archived_json(&self, caller: &Caller, ksef_number: &str) -> Result<String, AppError> {
        to_json(self.archived_xml(caller, &self.archived(caller, ksef_number).await?).await?).await
    }
}

async fn to_json(xml: Vec<u8>) -> Result<String, AppError> {
    let json = on_checking_thread(move || Content::read_whole(&xml).map(|content| content.to_json())).await;
    Ok(json.map_err(Reason::from)?)
}
