//! An invoice's XML, its UPO and its QR codes.

use std::time::Duration;

use sluza_domain::invoice::{ImageFormat, QrCode};
use sluza_domain::{ReasonCode, RequestMessage};
use sluza_engine::UpoError;

use super::FoundUpo;
use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};

impl App {
    /// Exactly the bytes that are filed.
    pub async fn invoice_xml(&self, caller: &Caller, id: &str) -> Result<Vec<u8>> {
        self.filed_xml(&self.invoice(caller, id).await?).await
    }

    pub(crate) async fn filed_xml(&self, invoice: &sluza_domain::InvoiceRecord) -> Result<Vec<u8>> {
        if invoice.is_draft {
            return Err(AppError::new(ReasonCode::NotConverted, RequestMessage::NotConverted));
        }
        Ok(self.store.documents(vec![invoice.key]).await?.concat())
    }

    /// The invoice's own UPO, fetched if necessary. If that fails or takes longer than `time_limit`, its session's.
    pub async fn upo(&self, caller: &Caller, id: &str, time_limit: Duration) -> Result<FoundUpo> {
        let invoice = self.invoice(caller, id).await?;
        self.engine.upo(&invoice, time_limit).await.map_err(|error| match error {
            UpoError::NotAccepted => {
                AppError::new(ReasonCode::NotAccepted, RequestMessage::NoUpoYet { state: invoice.state })
            }
            UpoError::Unavailable(last) => {
                AppError::new(ReasonCode::UpoUnavailable, RequestMessage::UpoUnavailable { last })
            }
            UpoError::Store(error) => error.into(),
        })
    }

    pub async fn qr_image(&self, caller: &Caller, id: &str, code: QrCode, format: ImageFormat) -> Result<Vec<u8>> {
        Ok(code.image(&self.invoice(caller, id).await?, format).ok_or_else(|| code.absence())?)
    }
}
