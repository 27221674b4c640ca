//! An invoice's XML, its UPO and its QR codes.

use std::time::Duration;

use sluza_domain::invoice::{ImageFormat, QrCode};
use sluza_domain::{FilingMessage, Message, ReasonCode, RequestMessage};
use sluza_engine::{FoundUpo, UpoError};
use sluza_invoice::Hash;

use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};
use crate::file_names::file_name;
use crate::pdf::NamedFile;

pub struct UpoFile {
    pub file: NamedFile,
    /// Set if this is the UPO of the invoice's whole session, which names other invoices too.
    pub why_not_own: Option<Box<Message>>,
}

/// A document that has changed in the store is never served.
pub(crate) fn intact(bytes: Vec<u8>, hash: Hash) -> Result<Vec<u8>> {
    match Hash::of(&bytes) == hash {
        true => Ok(bytes),
        false => Err(AppError::new(ReasonCode::StoredBytesChanged, FilingMessage::StoredBytesChanged)),
    }
}

impl App {
    /// Exactly the bytes that are filed.
    pub async fn invoice_file(&self, caller: &Caller, id: &str) -> Result<NamedFile> {
        let invoice = self.invoice(caller, id).await?;
        Ok(NamedFile { name: file_name(&invoice.number, "xml"), content: self.filed_xml(&invoice).await? })
    }

    pub(crate) async fn filed_xml(&self, invoice: &sluza_domain::InvoiceRecord) -> Result<Vec<u8>> {
        if invoice.is_draft {
            return Err(AppError::new(ReasonCode::NotConverted, RequestMessage::NotConverted));
        }
        intact(self.store.documents(vec![invoice.key]).await?.concat(), invoice.hash)
    }

    /// The invoice's own UPO, fetched if necessary. If that fails or takes longer than `time_limit`, its session's.
    pub async fn upo(&self, caller: &Caller, id: &str, time_limit: Duration) -> Result<UpoFile> {
        let invoice = self.invoice(caller, id).await?;
        let found = self.engine.upo(&invoice, time_limit).await.map_err(|error| match error {
            UpoError::NotAccepted => {
                AppError::new(ReasonCode::NotAccepted, RequestMessage::NoUpoYet { state: invoice.state })
            }
            UpoError::Unavailable(last) => {
                AppError::new(ReasonCode::UpoUnavailable, RequestMessage::UpoUnavailable { last })
            }
            UpoError::Store(error) => error.into(),
        })?;
        let (stem, content, why_not_own) = match found {
            FoundUpo::Own(xml) => ("UPO", xml, None),
            FoundUpo::Session(xml, cause) => ("UPO-whole-session-with", xml, Some(cause)),
        };
        let name = file_name(&format!("{stem}-{}", invoice.number), "xml");
        Ok(UpoFile { file: NamedFile { name, content }, why_not_own })
    }

    pub async fn qr_image(&self, caller: &Caller, id: &str, code: QrCode, format: ImageFormat) -> Result<Vec<u8>> {
        Ok(code.image(&self.invoice(caller, id).await?, format).ok_or_else(|| code.absence())?)
    }
}
