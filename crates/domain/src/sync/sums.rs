//! The sums of some invoices. Sales are not added to purchases, nor one currency to another.

use std::collections::BTreeMap;

use sluza_invoice::Amount;

use super::{InvoiceMetadata, Role};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    pub count: usize,
    pub net: Amount,
    pub vat_pln: Amount,
    pub gross: Amount,
    pub due: Amount,
}

/// By role and currency. The currency is empty for invoices that KSeF gave none for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sums(pub BTreeMap<(Role, String), Sum>);

impl Sums {
    pub fn add(&mut self, role: Role, currency: Option<&str>, more: Sum) {
        let sum = self.0.entry((role, currency.unwrap_or_default().to_owned())).or_default();
        sum.count += more.count;
        sum.net += more.net;
        sum.vat_pln += more.vat_pln;
        sum.gross += more.gross;
        sum.due += more.due;
    }

    pub fn add_invoice(&mut self, role: Role, invoice: &InvoiceMetadata) {
        let amounts = [invoice.net, invoice.vat, invoice.gross, invoice.facts.amount_due];
        let [net, vat_pln, gross, due] = amounts.map(Option::unwrap_or_default);
        self.add(role, invoice.currency.as_deref(), Sum { count: 1, net, vat_pln, gross, due });
    }

    pub fn count(&self) -> usize {
        self.0.values().map(|sum| sum.count).sum()
    }
}
