//! An invoice's two QR codes: their links, and their images.

mod image;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

pub use self::image::Image;
use crate::Hash;

/// Code I, by which anybody can check that KSeF holds these very bytes.
pub fn invoice_link(host: &str, seller: &str, issued_on: jiff::civil::Date, hash: Hash) -> String {
    let (day, hash) = (issued_on.strftime("%d-%m-%Y"), BASE64_URL_SAFE_NO_PAD.encode(hash.0));
    format!("https://{host}/invoice/{seller}/{day}/{hash}")
}

/// What can be proved about an invoice, and so which codes or warnings its PDF has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum FilingStatus {
    /// A file that Sluza knows nothing about.
    #[default]
    Preview,
    Unfiled,
    Offline {
        link: String,
        certificate_link: String,
    },
    Accepted {
        ksef_number: String,
        link: String,
    },
    Rejected,
    Cancelled,
}

/// Who signs for an offline invoice.
pub struct Signatory<'a> {
    /// As KSeF spells it, such as `Nip`.
    pub context_type: &'a str,
    pub context: &'a str,
    pub certificate_serial: &'a str,
}

/// Code II, by which a buyer can check who issued an invoice that KSeF does not hold yet.
pub fn certificate_link(
    host: &str,
    Signatory { context_type, context, certificate_serial }: &Signatory<'_>,
    (seller, hash): (&str, Hash),
    sign: impl FnOnce(&[u8]) -> Vec<u8>,
) -> String {
    let hash = BASE64_URL_SAFE_NO_PAD.encode(hash.0);
    let signed = format!("{host}/certificate/{context_type}/{context}/{seller}/{certificate_serial}/{hash}");
    format!("https://{signed}/{}", BASE64_URL_SAFE_NO_PAD.encode(sign(signed.as_bytes())))
}
