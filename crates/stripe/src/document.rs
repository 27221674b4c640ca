//! Filling the invoice model. Stripe has worked the sums out, and they are filed as it gives them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use rust_decimal::Decimal;
use sluza_invoice::issuing::{SellerDetails, one_line};
use sluza_invoice::model::{self, InvoiceType, RateSum, SumRate, VatRate};
use sluza_invoice::{Nip, money};

use crate::Original;
use crate::buyer::{Buyer, Identity, without_prefix};
use crate::lines::{Item, gross};
use crate::objects::{Document, Kind};
use crate::tax::{Rate, Untaxed};

/// 2025-09-01. The schema takes no earlier time of making.
const EARLIEST_MAKING: i64 = 1_756_684_800;

pub(crate) struct Parts<'a> {
    pub(crate) nip: &'a Nip,
    pub(crate) seller: &'a SellerDetails,
    pub(crate) buyer: &'a Buyer,
    pub(crate) document: &'a Document,
    pub(crate) number: &'a str,
    /// Makes it a correction.
    pub(crate) original: Option<&'a Original>,
    pub(crate) currency: String,
    pub(crate) decimals: u32,
    pub(crate) items: Vec<Item>,
    pub(crate) exemption_basis: Option<&'a str>,
    pub(crate) balance: i64,
    /// The negative sum of the lines that are filed as corrections of earlier invoices.
    pub(crate) credits: i64,
}

pub(crate) fn making_time(seconds: i64) -> String {
    Timestamp::from_second(seconds.max(EARLIEST_MAKING)).unwrap_or_default().to_string()
}

impl Rate {
    /// Another country's VAT has a field of its own.
    pub(crate) fn in_p_12(self) -> Option<VatRate> {
        match self {
            Self::Oss(_) => None,
            Self::Untaxed(untaxed) => VatRate::with_word(&untaxed.to_string()),
            taxed => VatRate::with_word(&taxed.percent().to_string()),
        }
    }

    pub(crate) fn sum(self) -> SumRate {
        self.in_p_12().map_or(SumRate::Oss, Into::into)
    }
}

impl Parts<'_> {
    /// A credit note gives as positive amounts what a correction takes off.
    fn money(&self, units: i64) -> Decimal {
        money::round(Decimal::new(if self.document.kind == Kind::CreditNote { -units } else { units }, self.decimals))
    }

    fn has(&self, rate: Untaxed) -> bool {
        self.items.iter().any(|item| item.rate == Some(Rate::Untaxed(rate)))
    }

    pub(crate) fn to_invoice(&self) -> model::Document {
        let Self { document, items, .. } = self;
        let eu_prefix = (self.has(Untaxed::EuService) || self.has(Untaxed::ZeroIntraEu)).then(|| "PL".into());
        let payment = |due: Date| model::Payment { due_date: Some(due), ..Default::default() };
        let mut invoice = model::Document {
            created_at: Some(making_time(document.made_at())),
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
            payment: document.due_on().filter(|_| self.original.is_none()).map(payment),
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
            Identity::Other(id, from) => {
                identity.tax_id_country = from.clone().or(country.clone());
                identity.tax_id = Some(one_line(without_prefix(id, identity.tax_id_country.as_deref()), 50));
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
        for (rate, item) in self.items.iter().filter_map(|item| Some((item.rate?, item))) {
            by_rate.entry(rate.sum()).or_default().push(item);
        }
        let sum = |(rate, items): (SumRate, Vec<&Item>)| {
            let in_pln = |item: &&Item| self.money(item.vat).saturating_mul(item.exchange_rate.unwrap_or_default());
            let in_pln = money::round(items.iter().map(in_pln).fold(Decimal::ZERO, Decimal::saturating_add));
            let is_taxed = rate.percent().is_some();
            RateSum {
                vat_rate: Some(rate),
                net: Some(self.money(items.iter().map(|item| item.net).sum())),
                vat: (is_taxed || rate == SumRate::Oss).then(|| self.money(items.iter().map(|item| item.vat).sum())),
                vat_pln: (is_taxed && self.currency != "PLN").then_some(in_pln),
            }
        };
        let gross = Some(self.money(gross(&self.items)));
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

    fn make_correction(&self, correction: &mut model::Document, original: &Original) {
        let reason = self.document.reason.as_deref().and_then(|reason| match reason {
            "duplicate" => Some("Podwójne obciążenie"),
            "fraudulent" => Some("Transakcja nieautoryzowana"),
            "order_change" => Some("Zmiana zamówienia"),
            "product_unsatisfactory" => Some("Reklamacja"),
            _ => None,
        });
        let memo = self.document.memo.as_deref().map(|memo| one_line(memo, 256)).filter(|memo| !memo.is_empty());
        correction.r#type = Some(InvoiceType::Correction);
        correction.reason = match self.document.kind {
            Kind::CreditNote => memo.or(reason.map(str::to_owned)),
            Kind::Invoice => Some("Niewykorzystany okres po zmianie abonamentu".into()),
        };
        // An invoice that is issued when it is paid can be younger than its credit note.
        correction.issue_date = correction.issue_date.max(Some(original.issued_on()));
        correction.corrects.push(model::CorrectedInvoice {
            issue_date: Some(original.issued_on()),
            number: Some(one_line(original.invoice.number.as_deref().unwrap_or_default(), 256)),
            ksef_number: original.ksef_number.as_deref().map(|number| one_line(number, 50)),
            outside_ksef: original.ksef_number.is_none(),
            ..Default::default()
        });
    }

    fn line(&self, item: &Item, number: u32) -> model::Line {
        let quantity = item.quantity.unwrap_or(Decimal::ONE);
        let price = (self.money(item.net + item.discount) / quantity).round_dp(8);
        model::Line {
            number: Some(number.into()),
            name: Some(one_line(&item.description, 512)),
            unit: Some("szt.".into()),
            quantity: Some(quantity.normalize()),
            net_price: Some(money::with_decimals(price, 2)),
            discount: (item.discount != 0).then(|| self.money(item.discount)),
            net_value: Some(self.money(item.net)),
            vat_rate: item.rate.and_then(Rate::in_p_12),
            oss_rate: item.rate.filter(|rate| matches!(rate, Rate::Oss(_))).map(|rate| rate.percent().round_dp(6)),
            exchange_rate: item.exchange_rate.map(|rate| rate.round_dp(6).normalize()),
            ..Default::default()
        }
    }

    /// They make the amount to pay what Stripe asks for.
    fn adjustments(&self) -> Option<model::Adjustments> {
        let all = [(self.credits, "Korekta za niewykorzystany okres"), (self.balance, "Saldo klienta")];
        let entries = |sign: i64| {
            let own = all.iter().filter(|(units, _)| units.signum() == sign);
            let entry = |(units, reason): &(i64, &str)| model::Adjustment {
                amount: Some(self.money(units.abs())),
                reason: Some((*reason).into()),
            };
            let entries: Vec<model::Adjustment> = own.map(entry).collect();
            let total = entries.iter().filter_map(|entry| entry.amount).reduce(|sum, amount| sum + amount);
            (entries, total)
        };
        let (charges, charges_total) = entries(1);
        let (deductions, deductions_total) = entries(-1);
        let to_pay = Some(self.money(gross(&self.items) + self.credits + self.balance));
        let adjustments =
            model::Adjustments { charges, charges_total, deductions, deductions_total, to_pay, overpaid: None };
        charges_total.or(deductions_total).map(|_| adjustments)
    }
}
