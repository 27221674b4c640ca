//! An invoice that was submitted to Sluza, described as the archive would describe it.

use sluza_invoice::facts::ContentFacts;
use sluza_invoice::model::{Document, SumRate};
use sluza_invoice::{Amount, Content, with_root};

use super::{InvoiceMetadata, Party};
use crate::InvoiceRecord;

fn add_amounts(described: &mut InvoiceMetadata, document: &Document) {
    let polish = document.totals.by_rate.iter().filter(|sum| sum.vat_rate != Some(SumRate::Oss));
    let in_pln = polish.filter_map(|sum| if document.currency_code() == "PLN" { sum.vat } else { sum.vat_pln });
    described.currency = Some(document.currency_code().to_owned());
    described.net = document.totals.net.and_then(Amount::rounded);
    described.vat = Amount::rounded(in_pln.sum());
    described.gross = document.totals.gross.and_then(Amount::rounded);
}

impl InvoiceMetadata {
    /// The KSeF number is empty while it has none. What `xml` does not tell is left out.
    pub fn of_own(invoice: &InvoiceRecord, xml: &[u8]) -> Self {
        let content = with_root(xml, Content::read).flatten().ok().map(|(content, _)| content);
        let mut described = Self {
            ksef_number: invoice.ksef_number.clone().unwrap_or_default(),
            number: Some(invoice.number.clone()),
            issued_on: invoice.issued_on,
            accepted_at: invoice.accepted_at,
            seller: Party { id: Some(invoice.seller.clone()), name: None },
            hash: invoice.hash,
            is_offline: invoice.filed_offline.or(invoice.is_offline.then_some(true)),
            facts: content.as_ref().map(ContentFacts::of).unwrap_or_default(),
            ..Self::default()
        };
        match content {
            Some(Content::Fa3(document)) => {
                add_amounts(&mut described, &document);
                described.seller.name = document.seller.and_then(|seller| seller.name);
                let buyer = document.buyer.unwrap_or_default().identity;
                described.buyer = Party { id: buyer.nip.or(buyer.eu_vat).or(buyer.tax_id), name: buyer.name };
            }
            Some(Content::Farmer(farmers)) => {
                described.currency = farmers.currency.or(Some("PLN".into()));
                described.net = farmers.totals.net.and_then(Amount::rounded);
                described.gross = farmers.totals.gross.and_then(Amount::rounded);
                described.seller.name = farmers.seller.and_then(|seller| seller.name);
            }
            None => {}
        }
        described
    }
}
