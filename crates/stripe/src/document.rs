//! Filling the invoice model. Stripe has worked the sums out, and they are filed as it gives them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rust_decimal::Decimal;
use sluza_invoice::issuing::{SellerDetails, one_line};
use sluza_invoice::model::{self, InvoiceType, RateSum, SumRate, VatRate};
use sluza_invoice::{Nip, money};

use crate::Original;
use crate::buyer::{Buyer, Identity};
use crate::lines::Item;
use crate::objects::{Document, day_of};
use crate::tax::{Rate, Untaxed};

/// 2025-09-01. The schema takes no earlier time of making.
const EARLIEST_MAKING: i64 = 1_756_684_800;

pub(crate) struct Parts<'a> {
    pub(crate) nip: &'a Nip,
    pub(crate) seller: &'a SellerDetails,
    pub(crate) buyer: &'a Buyer,
    pub(crate) document: &'a Document,
    pub(crate) number: &'a str,
    /// Makes it a correction, in which every amount changes its sign.
    pub(crate) original: Option<&'a Original>,
    pub(crate) currency: String,
    pub(crate) decimals: u32,
    pub(crate) items: Vec<Item>,
    pub(crate) exemption_basis: Option<&'a str>,
    pub(crate) balance: i64,
}

impl From<Rate> for VatRate {
    fn from(rate: Rate) -> Self {
        let word = match rate {
            Rate::Untaxed(untaxed) => untaxed.to_string(),
            taxed => taxed.percent().to_string(),
        };
        Self::with_word(&word).expect("each rate has its name from FA(3)")
    }
}

impl Parts<'_> {
    fn money(&self, units: i64) -> Decimal {
        money::round(Decimal::new(if self.original.is_some() { -units } else { units }, self.decimals))
    }

    fn has(&self, rate: Untaxed) -> bool {
        self.items.iter().any(|item| item.rate == Some(Rate::Untaxed(rate)))
    }

    pub(crate) fn to_invoice(&self) -> model::Document {
        let Self { document, items, .. } = self;
        let made_at = Timestamp::from_second(document.finalized_at().max(EARLIEST_MAKING)).unwrap_or_default();
        let eu_prefix = (self.has(Untaxed::EuService) || self.has(Untaxed::ZeroIntraEu)).then(|| "PL".into());
        let payment = |due: i64| model::Payment { due_date: Some(day_of(due)), ..Default::default() };
        let mut invoice = model::Document {
            created_at: Some(made_at.to_string()),
            system: Some("Sluza".into()),
            seller: Some(model::Seller { eu_prefix, ..self.seller.with_nip(self.nip) }),
            buyer: Some(self.buyer()),
            currency: Some(one_line(&self.currency, 3)),
            issue_date: Some(document.issued_on()),
            number: Some(one_line(self.number, 256)),
            totals: self.totals(),
            annotations: self.annotations(),
            r#type: Some(InvoiceType::Vat),
            lines: items.iter().zip(1..).map(|(item, number)| self.line(item, number)).collect(),
            adjustments: self.adjustments(),
            payment: document.due_date.map(payment),
            ..Default::default()
        };
        self.add_sale_dates(&mut invoice);
        self.original.iter().for_each(|original| self.make_correction(&mut invoice, original));
        invoice
    }

    fn buyer(&self) -> model::Buyer {
        let Buyer { identity: known, name, country, address, .. } = self.buyer;
        let country = country.as_ref().map(|code| one_line(code, 2));
        let mut identity =
            model::Identity { name: name.as_ref().map(|name| one_line(name, 512)), ..Default::default() };
        match known {
            Identity::Nip(nip) => identity.nip = Some(nip.to_string()),
            Identity::EuVat(prefix, number) => identity.eu_vat = Some(format!("{prefix}{number}")),
            Identity::Other(id) => {
                identity.tax_id = Some(one_line(id, 50));
                identity.tax_id_country = country.clone();
            }
            Identity::Consumer => identity.no_tax_id = true,
        }
        let [line1, line2] = [0, 1].map(|index| address.get(index).map(|line| one_line(line, 512)));
        let address =
            (line1.is_some() && country.is_some()).then_some(model::Address { country, line1, line2, gln: None });
        model::Buyer { identity, address, ..Default::default() }
    }

    /// The date or period that all lines share, or else each line's own date.
    fn add_sale_dates(&self, invoice: &mut model::Document) {
        let days = || self.items.iter().filter_map(|item| item.days);
        let (from, to) = (days().map(|days| days.0).min(), days().map(|days| days.1).max());
        if from == to {
            invoice.sale_date = from.filter(|_| from != invoice.issue_date);
        } else if days().all(|(first, last)| first == last) {
            let dated = invoice.lines.iter_mut().zip(&self.items);
            dated.for_each(|(line, item)| line.sale_date = item.days.map(|(_, last)| last));
        } else {
            invoice.period = Some(model::Period { from, to });
        }
    }

    fn totals(&self) -> model::Totals {
        let mut by_rate: BTreeMap<SumRate, Vec<&Item>> = BTreeMap::new();
        for (rate, item) in self.items.iter().filter_map(|item| Some((VatRate::from(item.rate?), item))) {
            by_rate.entry(rate.into()).or_default().push(item);
        }
        let sum = |(rate, items): (SumRate, Vec<&Item>)| {
            let in_pln = |item: &&Item| self.money(item.vat).saturating_mul(item.exchange_rate.unwrap_or_default());
            let in_pln = money::round(items.iter().map(in_pln).fold(Decimal::ZERO, Decimal::saturating_add));
            let is_taxed = rate.percent().is_some();
            RateSum {
                vat_rate: Some(rate),
                net: Some(self.money(items.iter().map(|item| item.net).sum())),
                vat: is_taxed.then(|| self.money(items.iter().map(|item| item.vat).sum())),
                vat_pln: (is_taxed && self.currency != "PLN").then_some(in_pln),
            }
        };
        let gross = Some(self.money(self.document.total));
        model::Totals { by_rate: by_rate.into_iter().map(sum).collect(), gross, ..Default::default() }
    }

    fn annotations(&self) -> model::Annotations {
        let is_taxed_abroad =
            |item: &Item| item.is_reverse_charged && item.rate == Some(Rate::Untaxed(Untaxed::Abroad));
        let is_reverse_charged = self.has(Untaxed::EuService)
            || self.has(Untaxed::DomesticReverseCharge)
            || self.items.iter().any(is_taxed_abroad);
        let exemption = |basis: &str| model::Exemption { act: Some(one_line(basis, 256)), ..Default::default() };
        model::Annotations {
            reverse_charge: Some(is_reverse_charged),
            exemption: self.exemption_basis.map(exemption),
            ..Default::default()
        }
    }

    fn make_correction(&self, correction: &mut model::Document, Original { invoice, ksef_number }: &Original) {
        let reason = self.document.reason.as_deref().and_then(|reason| match reason {
            "duplicate" => Some("Podwójne obciążenie"),
            "fraudulent" => Some("Transakcja nieautoryzowana"),
            "order_change" => Some("Zmiana zamówienia"),
            "product_unsatisfactory" => Some("Reklamacja"),
            _ => None,
        });
        let memo = self.document.memo.as_deref().map(|memo| one_line(memo, 256)).filter(|memo| !memo.is_empty());
        correction.r#type = Some(InvoiceType::Correction);
        correction.reason = memo.or(reason.map(str::to_owned));
        correction.corrects.push(model::CorrectedInvoice {
            issue_date: Some(invoice.issued_on()),
            number: Some(one_line(invoice.number.as_deref().unwrap_or_default(), 256)),
            ksef_number: Some(one_line(ksef_number, 50)),
            ..Default::default()
        });
    }

    fn line(&self, item: &Item, number: u32) -> model::Line {
        let price = (self.money(item.net + item.discount) / item.quantity).round_dp(8);
        model::Line {
            number: Some(number.into()),
            name: Some(one_line(&item.description, 512)),
            unit: Some("szt.".into()),
            quantity: Some(item.quantity.normalize()),
            net_price: Some(money::with_decimals(price, 2)),
            discount: (item.discount != 0).then(|| self.money(item.discount)),
            net_value: Some(self.money(item.net)),
            vat_rate: item.rate.map(Into::into),
            exchange_rate: item.exchange_rate.map(|rate| rate.round_dp(6).normalize()),
            ..Default::default()
        }
    }

    fn adjustments(&self) -> Option<model::Adjustments> {
        let amount = Some(self.money(self.balance.abs()));
        let entries = vec![model::Adjustment { amount, reason: Some("Saldo klienta".into()) }];
        let result =
            model::Adjustments { to_pay: Some(self.money(self.document.total + self.balance)), ..Default::default() };
        match self.balance {
            0 => None,
            1.. => Some(model::Adjustments { charges: entries, charges_total: amount, ..result }),
            _ => Some(model::Adjustments { deductions: entries, deductions_total: amount, ..result }),
        }
    }
}
