//! Whether an invoice fits the sizes that KSeF allows its context.

use sluza_invoice::{FileProblem, Finding, Invoice};
use sluza_ksef::{InvoiceSizes, SessionSizes};

use crate::Mode;

/// The mode to send it in. It is the one that was asked for, unless the invoice fits only the other kind of session.
pub fn fitting_mode(invoice: &Invoice, mode: Mode, sizes: &SessionSizes) -> Result<Mode, Finding> {
    let bytes = invoice.bytes.len();
    let SessionSizes { online_invoice: online, batch_invoice: batch, .. } = sizes;
    let fits_online = !invoice.has_attachment && bytes <= online.plain;
    let fits_batch = bytes <= if invoice.has_attachment { batch.with_attachment } else { batch.plain };
    match (fits_online, fits_batch) {
        (true, true) => Ok(mode),
        (true, false) => Ok(Mode::Online),
        (false, true) => Ok(Mode::Batch),
        (false, false) => {
            let InvoiceSizes { plain, with_attachment } = *batch;
            Err(Finding::new(FileProblem::TooLarge {
                bytes: Some(bytes),
                max_bytes: plain.max(online.plain),
                max_bytes_with_attachment: with_attachment,
            }))
        }
    }
}
