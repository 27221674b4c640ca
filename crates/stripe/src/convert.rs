//! One Stripe object to one FA(3) invoice.

use std::collections::BTreeMap;

use jiff::civil::Date;
use rust_decimal::Decimal;
use sluza_domain::{Reason, ReasonCode, StripeMessage};
use sluza_invoice::Nip;

use crate::AccountSettings;
use crate::buyer::{Buyer, Identity};
use crate::document::Parts;
use crate::hold::{Hold, Need, blocked};
use crate::lines::{self, Item, MAX_AMOUNT};
use crate::objects::{Document, Kind, TaxRate};
use crate::tax::{Rate, TaxRules, Untaxed};
use sluza_invoice::issuing::SellerDetails;

/// Stripe counts ISK, HUF, TWD and UGX in hundredths, although they have no such coins.
const NO_DECIMALS: [&str; 15] =
    ["BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "MGA", "PYG", "RWF", "VND", "VUV", "XAF", "XOF", "XPF"];
const THREE_DECIMALS: [&str; 5] = ["BHD", "JOD", "KWD", "OMR", "TND"];

/// The answers to earlier [`Need`]s.
#[derive(Default)]
pub struct Facts {
    pub tax_rates: BTreeMap<String, TaxRate>,
    pub exchange_rates: BTreeMap<Date, Decimal>,
}

/// The invoice that a credit note corrects.
pub struct Original {
    pub invoice: Document,
    pub ksef_number: String,
}

pub struct Conversion<'a> {
    pub nip: &'a Nip,
    pub seller: &'a SellerDetails,
    pub settings: &'a AccountSettings,
    pub is_production: bool,
}

impl Conversion<'_> {
    /// Holds back an object, or a credit note's invoice, that is not to be filed at all.
    pub fn screen(&self, document: &Document) -> Result<(), Hold> {
        if self.is_production && !document.livemode {
            return Err(Hold::Skipped(Reason::new(ReasonCode::TestMode, StripeMessage::TestMode)));
        }
        if document.issuer.as_ref().is_some_and(|issuer| issuer.r#type != "self") {
            return blocked(ReasonCode::OtherIssuer, StripeMessage::OtherIssuer);
        }
        let is_left_out = document.kind == Kind::Invoice && !self.settings.include_consumers;
        if is_left_out && matches!(Buyer::of(document)?.identity, Identity::Consumer) {
            return Err(Hold::Skipped(Reason::new(ReasonCode::Consumer, StripeMessage::Consumer)));
        }
        Ok(())
    }

    /// The same object, settings and facts always give the same bytes.
    pub fn convert(&self, document: &Document, original: Option<&Original>, facts: &Facts) -> Result<String, Hold> {
        self.screen(document)?;
        let invoice = match (document.kind, original) {
            (Kind::Invoice, _) => document,
            (Kind::CreditNote, Some(original)) => &original.invoice,
            (Kind::CreditNote, None) => return blocked(ReasonCode::NoOriginal, StripeMessage::NoOriginal),
        };
        let (Some(number), Some(_)) = (&document.number, &invoice.number) else {
            return blocked(ReasonCode::NotFinalized, StripeMessage::NotFinalized);
        };
        let (buyer, currency) = (Buyer::of(invoice)?, document.currency.to_ascii_uppercase());
        if buyer.name.is_none() && !matches!(buyer.identity, Identity::Consumer) {
            return blocked(ReasonCode::InvalidBuyer, StripeMessage::BuyerWithoutName);
        }
        if THREE_DECIMALS.contains(&currency.as_str()) {
            return blocked(ReasonCode::UnsupportedCurrency, StripeMessage::ThreeDecimals { currency });
        }
        if document.kind == Kind::Invoice && document.total < 0 && !self.settings.allow_negative_totals {
            return blocked(ReasonCode::NegativeTotal, StripeMessage::NegativeTotal);
        }

        let known = [&document.known_rates, &invoice.known_rates, &facts.tax_rates];
        let rules = TaxRules {
            buyer: &buyer,
            customer_status: invoice.customer_tax_exempt.as_deref(),
            settings: self.settings,
            find_rate: &|id| known.iter().find_map(|rates| rates.get(id)),
        };
        let mut items = lines::items(document, &rules)?;
        let is_exempt = items.iter().any(|item| item.rate == Some(Rate::Untaxed(Untaxed::Exempt)));
        let exemption_basis =
            self.settings.exemption_basis.as_deref().filter(|basis| is_exempt && !basis.trim().is_empty());
        if is_exempt && exemption_basis.is_none() {
            return blocked(ReasonCode::NoExemptionBasis, StripeMessage::NoExemptionBasis);
        }
        for item in items.iter_mut().filter(|item| currency != "PLN" && item.vat != 0) {
            let before = rate_day(item, invoice);
            let need = || Hold::Needs(Need::ExchangeRate { currency: currency.clone(), before });
            item.exchange_rate = Some(*facts.exchange_rates.get(&before).ok_or_else(need)?);
        }
        let parts = Parts {
            nip: self.nip,
            seller: self.seller,
            buyer: &buyer,
            document,
            number,
            original: original.filter(|_| document.kind == Kind::CreditNote),
            decimals: if NO_DECIMALS.contains(&currency.as_str()) { 0 } else { 2 },
            currency,
            items,
            exemption_basis,
            balance: applied_balance(document),
        };
        Ok(parts.to_invoice().to_xml())
    }
}

/// The earlier of the sale's day and the invoice's. A correction keeps the rate of what it corrects.
fn rate_day(item: &Item, invoice: &Document) -> Date {
    let credited = || {
        let lines = &invoice.lines.data;
        let own = lines.iter().find(|line| line.id.is_some() && line.id == item.credited_line);
        own.map_or(&lines[..], std::slice::from_ref).iter().filter_map(|line| Some(line.period?.days().1)).max()
    };
    item.days.map(|(_, last)| last).or_else(credited).map_or(invoice.issued_on(), |sold| sold.min(invoice.issued_on()))
}

/// What the customer's balance adds to the amount to pay. It changes neither the total nor the tax.
fn applied_balance(document: &Document) -> i64 {
    let applied = match (document.starting_balance, document.ending_balance) {
        (Some(start), Some(end)) => start.saturating_sub(end),
        (Some(start), None) if start != 0 => document.amount_due.map_or(0, |due| due.saturating_sub(document.total)),
        _ => 0,
    };
    applied.clamp(-(MAX_AMOUNT as i64), MAX_AMOUNT as i64)
}
