//! Which QR codes an invoice has, and their labelled images.

use sluza_invoice::qr::{FilingStatus, Image};

use crate::{InvoiceRecord, Reason, ReasonCode, RequestMessage, State};

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum QrCode {
    Invoice,
    Certificate,
}

#[derive(Clone, Copy, strum::EnumString, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum ImageFormat {
    Svg,
    Png,
}

impl QrCode {
    pub fn link(self, invoice: &InvoiceRecord) -> Option<&String> {
        match self {
            Self::Invoice => (invoice.is_offline || invoice.ksef_number.is_some()).then_some(&invoice.qr_invoice),
            Self::Certificate => invoice.qr_certificate.as_ref(),
        }
    }

    pub fn label(self, invoice: &InvoiceRecord) -> &str {
        match self {
            Self::Invoice => invoice.ksef_number.as_deref().unwrap_or("OFFLINE"),
            Self::Certificate => "CERTYFIKAT",
        }
    }

    /// Why an invoice lacks this code.
    pub fn absence(self) -> Reason {
        let message = if self == Self::Invoice { RequestMessage::NoQrCodes } else { RequestMessage::NoCertificateCode };
        Reason::new(ReasonCode::NoQrCode, message)
    }

    /// `None` if the invoice has no such code.
    pub fn image(self, invoice: &InvoiceRecord, format: ImageFormat) -> Option<Vec<u8>> {
        let image = Image::new(self.link(invoice)?, self.label(invoice))?;
        Some(match format {
            ImageFormat::Svg => image.to_svg().into_bytes(),
            ImageFormat::Png => image.to_png(),
        })
    }
}

impl InvoiceRecord {
    /// An offline invoice has both codes only until KSeF accepts or rejects it.
    pub fn filing_status(&self) -> FilingStatus {
        let link = self.qr_invoice.clone();
        match (self.state, &self.ksef_number, &self.qr_certificate) {
            (_, Some(number), _) => FilingStatus::Accepted { ksef_number: number.to_string(), link },
            (State::Rejected, ..) => FilingStatus::Rejected,
            (State::Cancelled, ..) => FilingStatus::Cancelled,
            (.., Some(certificate_link)) => FilingStatus::Offline { link, certificate_link: certificate_link.clone() },
            _ => FilingStatus::Unfiled,
        }
    }
}
