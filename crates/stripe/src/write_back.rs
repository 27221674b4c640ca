//! What Stripe is told once KSeF has accepted an invoice.

use sluza_domain::invoice::sources::{self, Part};

use crate::buyer::{Buyer, Place};
use crate::objects::{Document, Kind};

pub struct WriteBack<'a> {
    pub document: &'a Document,
    pub source_id: &'a str,
    pub ksef_number: &'a str,
    /// The link in its QR code.
    pub verification_url: &'a str,
    pub pdf_url: Option<&'a str>,
}

impl WriteBack<'_> {
    /// A buyer who is not known to be in Poland gets the PDF in Polish and English.
    fn buyers_pdf_url(&self) -> Option<String> {
        let is_polish = Buyer::of(self.document).is_ok_and(|buyer| buyer.place == Place::Poland);
        self.pdf_url.map(|url| if is_polish { url.to_owned() } else { format!("{url}?language=both") })
    }

    /// A derived correction has keys of its own, such as `ksef_void_number`.
    pub(crate) fn metadata(&self) -> Vec<(String, String)> {
        let part = self.source_id[sources::object_id(self.source_id).len()..].replace(sources::SEPARATOR, "_");
        let values = [
            ("number", Some(self.ksef_number.to_owned())),
            ("url", Some(self.verification_url.to_owned())),
            ("pdf_url", self.buyers_pdf_url()),
        ];
        values.into_iter().filter_map(|(name, value)| Some((format!("metadata[ksef{part}_{name}]"), value?))).collect()
    }

    /// The seller's own footer and then the number. Only an invoice has a footer.
    pub(crate) fn footer(&self) -> Option<String> {
        // A revision may have a copy of its original's footer, with that one's number.
        let footer = self.document.footer.as_deref().unwrap_or_default();
        let is_copied = |rest: &str| rest.get(..10) == self.ksef_number.get(..10);
        let own =
            footer.rsplit_once("KSeF: ").filter(|(_, rest)| is_copied(rest)).map_or(footer, |(own, _)| own).trim_end();
        let is_invoice = self.document.kind == Kind::Invoice && Part::of(self.source_id) == Part::Object;
        let new = format!("{own}\nKSeF: {}\n{}", self.ksef_number, self.buyers_pdf_url().unwrap_or_default());
        (is_invoice && !footer.contains(self.ksef_number)).then(|| new.trim().to_owned())
    }
}
