//! Made-up FA(3) invoices, for the demo, the tests and the benchmarks.

use jiff::civil::Date;

use crate::issuing::{Facts, Request};
use crate::model::{Address, Buyer, CorrectedInvoice, Document, Identity, InvoiceType, Line, Seller, VatRate};
use crate::{Checker, Invoice, money};

/// What varies between samples. The rest is fixed, and valid against the FA(3) schema.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    pub seller: &'a str,
    pub number: &'a str,
    pub issued_on: Date,
    /// The net price of the only line, in whole złoty.
    pub net: u32,
    /// Makes this a correction of the invoice with that number, which adds the line.
    pub corrects: Option<&'a str>,
}

/// Reads a sample, or an edited one, whatever its date.
pub fn read(xml: impl Into<Vec<u8>>) -> Invoice {
    Checker::default().check(xml.into(), Date::MAX).map(|checked| checked.invoice).expect("a sample is an invoice")
}

fn address(line: &str) -> Option<Address> {
    Some(Address { line1: Some(line.into()), ..Address::default() })
}

impl Sample<'_> {
    /// What a caller would give for an ordinary invoice.
    pub fn request(self) -> Document {
        let seller = Seller {
            nip: Some(self.seller.into()),
            name: Some("Żegluga Przykładowa sp. z o.o.".into()),
            address: address("ul. Śluzowa 4, 85-001 Bydgoszcz"),
            ..Seller::default()
        };
        let buyer = Buyer {
            identity: Identity {
                nip: Some("7010002139".into()),
                name: Some("Młyn Testowy S.A.".into()),
                ..Identity::default()
            },
            address: address("ul. Rzeczna 12, 87-100 Toruń"),
            ..Buyer::default()
        };
        let line = Line {
            name: Some("Przewóz zboża barką".into()),
            unit: Some("kurs".into()),
            net_price: Some(money::round(self.net.into())),
            vat_rate: Some(VatRate::Vat23),
            ..Line::default()
        };
        Document {
            created_at: Some(format!("{}T06:00:00Z", self.issued_on)),
            seller: Some(seller),
            buyer: Some(buyer),
            issue_date: Some(self.issued_on),
            number: Some(self.number.into()),
            lines: vec![line],
            ..Document::default()
        }
    }

    pub fn to_xml(self) -> String {
        let mut document = Request::from(self.request()).complete(&Facts::default()).ok().expect("a sample is valid");
        if let Some(original) = self.corrects {
            document.r#type = Some(InvoiceType::Correction);
            document.corrects.push(CorrectedInvoice {
                issue_date: Some(self.issued_on),
                number: Some(original.into()),
                outside_ksef: true,
                ..CorrectedInvoice::default()
            });
        }
        document.to_xml()
    }
}
