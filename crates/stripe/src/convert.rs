//! One Stripe object to one FA(3) invoice.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use rust_decimal::Decimal;
use sluza_domain::{Reason, ReasonCode, StripeMessage};
use sluza_invoice::issuing::SellerDetails;
use sluza_invoice::{Nip, model};

use crate::buyer::{Buyer, Identity};
use crate::document::Parts;
use crate::hold::{Hold, Need, blocked};
use crate::lines::{Item, MAX_AMOUNT, Reader, gross};
use crate::objects::{Document, Kind, Line, TaxRate};
use crate::settings::{FileOn, OnProration, OnVoid};
use crate::tax::{Rate, TaxRules, Untaxed};
use crate::{AccountSettings, credit_notes, currency};

/// The answers to earlier [`Need`]s.
#[derive(Default)]
pub struct Facts {
    pub tax_rates: BTreeMap<String, TaxRate>,
    pub products: BTreeMap<String, Option<String>>,
    pub exchange_rates: BTreeMap<Date, Decimal>,
}

/// The invoice that is corrected.
pub struct Original {
    pub invoice: Document,
    /// `None` if it was issued outside KSeF.
    pub ksef_number: Option<String>,
    /// What KSeF holds, if Sluza has a copy.
    pub filed: Option<model::Document>,
    /// Its earlier corrections. Only a credit note that [has a bare amount](Document::has_bare_amount) needs them.
    pub corrections: Vec<model::Document>,
}

/// Which of an object's lines are converted.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Whole,
    /// All but the credits for unused time of earlier invoices.
    WithoutCredits,
    /// The credits for one earlier invoice, as a correction with this number.
    Credits {
        of_invoice: &'a str,
        number: &'a str,
    },
}

pub struct Conversion<'a> {
    pub nip: &'a Nip,
    pub seller: &'a SellerDetails,
    pub settings: &'a AccountSettings,
    pub is_production: bool,
}

fn skipped<T>(code: ReasonCode, message: StripeMessage) -> Result<T, Hold> {
    Err(Hold::Skipped(Reason::new(code, message)))
}

impl Conversion<'_> {
    /// Holds back an object, or a credit note's invoice, that is not to be filed at all.
    pub fn screen(&self, document: &Document) -> Result<(), Hold> {
        if self.is_production && !document.livemode {
            return skipped(ReasonCode::TestMode, StripeMessage::TestMode);
        }
        if document.issuer.as_ref().is_some_and(|issuer| issuer.r#type != "self") {
            return blocked(ReasonCode::OtherIssuer, StripeMessage::OtherIssuer);
        }
        let is_left_out = document.kind == Kind::Invoice && !self.settings.include_consumers;
        if is_left_out && matches!(Buyer::of(document)?.identity, Identity::Consumer) {
            return skipped(ReasonCode::Consumer, StripeMessage::Consumer);
        }
        Ok(())
    }

    pub fn waits_for_payment(&self, document: &Document) -> bool {
        self.settings.file_on == FileOn::Paid && document.is_checkout()
    }

    /// Dates an invoice that waits for its payment by that payment. `paid_at` is from a later event than `document`.
    pub fn date_by_payment(&self, document: &mut Document, paid_at: Option<Timestamp>) {
        let paid_at = paid_at.or(document.paid_at()).filter(|_| self.waits_for_payment(document));
        document.issued_when_paid = paid_at.map(Timestamp::as_second);
    }

    pub fn is_before_ksef(&self, document: &Document) -> bool {
        self.settings.ksef_since.is_some_and(|since| document.issued_on() < since)
    }

    /// Whether it counts although Sluza does not file it: it is from before KSeF, or has a KSeF number already.
    pub fn is_issued_elsewhere(&self, document: &Document) -> bool {
        document.ksef_number().is_some() || (self.is_before_ksef(document) && self.screen(document).is_ok())
    }

    /// Holds back an object that the settings leave out, now or for good. It needs none of the object's lines.
    pub fn admit(&self, document: &Document) -> Result<(), Hold> {
        self.screen(document)?;
        if self.waits_for_payment(document) && document.issued_when_paid.is_none() {
            return skipped(ReasonCode::Unpaid, StripeMessage::Unpaid);
        }
        match self.settings.ksef_since.filter(|_| self.is_before_ksef(document)) {
            Some(since) => {
                skipped(ReasonCode::BeforeKsef, StripeMessage::BeforeKsef { issued_on: document.issued_on(), since })
            }
            None => Ok(()),
        }
    }

    /// Whether a voided object is corrected without an operator.
    pub fn corrects_void(&self, voided: Option<&Document>) -> bool {
        self.settings.on_void == OnVoid::Correct && !voided.is_some_and(Document::is_bad_debt)
    }

    pub fn files_credits_apart(&self) -> bool {
        self.settings.on_proration == OnProration::Correct
    }

    /// The same object, settings and facts always give the same bytes.
    pub fn convert(
        &self,
        document: &Document,
        scope: Scope<'_>,
        original: Option<&Original>,
        facts: &Facts,
    ) -> Result<String, Hold> {
        let is_correction = document.kind == Kind::CreditNote || matches!(scope, Scope::Credits { .. });
        let original = original.filter(|_| is_correction);
        let invoice = match original {
            Some(original) => &original.invoice,
            None if is_correction => return blocked(ReasonCode::NoOriginal, StripeMessage::NoOriginal),
            None => document,
        };
        let (Some(own_number), Some(_)) = (&document.number, &invoice.number) else {
            return blocked(ReasonCode::NotFinalized, StripeMessage::NotFinalized);
        };
        if !is_correction {
            self.admit_sums(document, scope)?;
        }
        let (buyer, currency) = (Buyer::of(invoice)?, document.currency.to_ascii_uppercase());
        if buyer.name.is_none() && !matches!(buyer.identity, Identity::Consumer) {
            return blocked(ReasonCode::InvalidBuyer, StripeMessage::BuyerWithoutName);
        }
        let decimals = currency::decimals(&currency);
        if decimals > 2 {
            return blocked(ReasonCode::UnsupportedCurrency, StripeMessage::ThreeDecimals { currency });
        }

        let mut items = self.items(document, original.filter(|_| document.kind == Kind::CreditNote), facts)?;
        items.retain(|item| scope.has(item.prorated_invoice.as_deref().filter(|id| *id != document.id)));
        if !is_correction && gross(&items) < 0 && !self.settings.allow_negative_totals {
            return negative_total(document, scope);
        }
        let is_exempt = items.iter().any(|item| item.rate == Some(Rate::Untaxed(Untaxed::Exempt)));
        let exemption_basis =
            self.settings.exemption_basis.as_deref().filter(|basis| is_exempt && !basis.trim().is_empty());
        if is_exempt && exemption_basis.is_none() {
            return blocked(ReasonCode::NoExemptionBasis, StripeMessage::NoExemptionBasis);
        }
        for item in items.iter_mut().filter(|item| currency != "PLN" && item.has_polish_vat()) {
            let before = original.map_or_else(|| rate_day(item.days, document.issued_on()), |own| own.rate_day(item));
            let need = || Hold::Needs(Need::ExchangeRate { currency: currency.clone(), before });
            let rate = original.and_then(|own| own.filed_rate(item)).or(facts.exchange_rates.get(&before).copied());
            item.exchange_rate = Some(rate.ok_or_else(need)?);
        }
        let parts = Parts {
            nip: self.nip,
            seller: self.seller,
            buyer: &buyer,
            document,
            number: if let Scope::Credits { number, .. } = scope { number } else { own_number },
            original,
            decimals,
            currency,
            exemption_basis,
            balance: if is_correction { 0 } else { applied_balance(document) },
            credits: if is_correction { 0 } else { document.total - gross(&items) },
            items,
        };
        Ok(parts.to_invoice().to_xml())
    }

    /// Decides what needs no tax rate, so that such an invoice costs no call and no setting.
    fn admit_sums(&self, document: &Document, scope: Scope<'_>) -> Result<(), Hold> {
        let is_own = |line: &&Line| scope.has(line.prorated_invoice().filter(|id| *id != document.id));
        let lines: Vec<&Line> = document.lines.data.iter().filter(is_own).collect();
        let has_credits_apart = lines.len() < document.lines.data.len();
        let has_shipping = document.shipping_cost.as_ref().is_some_and(|shipping| shipping.amount_total != 0);
        let is_zero = match has_credits_apart {
            true => !has_shipping && lines.iter().all(|line| line.amount == 0),
            // Negative lines may leave a sum at each rate, although the total is zero.
            false => document.total == 0 && lines.iter().all(|line| line.amount >= 0),
        };
        match () {
            () if has_credits_apart && is_zero && lines.is_empty() => {
                skipped(ReasonCode::OnlyCredits, StripeMessage::OnlyCredits)
            }
            () if is_zero && self.settings.skip_zero_totals => skipped(ReasonCode::ZeroTotal, StripeMessage::ZeroTotal),
            () if !has_credits_apart && document.total < 0 && !self.settings.allow_negative_totals => {
                negative_total(document, scope)
            }
            () => Ok(()),
        }
    }

    /// `credited` is the invoice of a credit note, whose buyer also decides the note's rates.
    fn items(&self, document: &Document, credited: Option<&Original>, facts: &Facts) -> Result<Vec<Item>, Hold> {
        let invoice = credited.map_or(document, |original| &original.invoice);
        let groups = match credited.filter(|_| document.has_bare_amount()) {
            Some(original) => {
                let has_rate = |item: &Item| !invoice.currency.eq_ignore_ascii_case("PLN") && item.has_polish_vat();
                let day = |item: &Item| has_rate(item).then(|| rate_day(item.days, original.issued_on()));
                let decimals = currency::decimals(&invoice.currency.to_ascii_uppercase());
                credit_notes::left_of(credit_notes::groups(self.items(invoice, None, facts)?, day), original, decimals)
            }
            None => Vec::new(),
        };
        let known = [&document.known_rates, &invoice.known_rates, &facts.tax_rates];
        let rules = TaxRules {
            buyer: &Buyer::of(invoice)?,
            customer_status: invoice.customer_tax_exempt.as_deref(),
            settings: self.settings,
            find_rate: &|id| known.iter().find_map(|rates| rates.get(id)),
        };
        Reader { rules, products: &facts.products, credited: credited.map(|_| invoice), groups: &groups }
            .items(document)
    }
}

fn negative_total<T>(document: &Document, scope: Scope<'_>) -> Result<T, Hold> {
    let can_be_split = matches!(scope, Scope::Whole) && !document.prorated_invoices().is_empty();
    let message = if can_be_split { StripeMessage::NegativeProration } else { StripeMessage::NegativeTotal };
    blocked(ReasonCode::NegativeTotal, message)
}

impl Scope<'_> {
    /// Whether it takes a line that credits this earlier invoice, or none.
    fn has(self, credited: Option<&str>) -> bool {
        match self {
            Self::Whole => true,
            Self::WithoutCredits => credited.is_none(),
            Self::Credits { of_invoice, .. } => credited == Some(of_invoice),
        }
    }
}

/// The earlier of the sale's last day and the invoice's day.
fn rate_day(days: Option<(Date, Date)>, issued_on: Date) -> Date {
    days.map_or(issued_on, |(_, last)| last.min(issued_on))
}

/// A correction keeps the exchange rate of what it corrects.
impl Original {
    pub(crate) fn issued_on(&self) -> Date {
        self.filed.as_ref().and_then(|filed| filed.issue_date).unwrap_or_else(|| self.invoice.issued_on())
    }

    fn rate_day(&self, item: &Item) -> Date {
        let credited = self.invoice.line(item.credited_line.as_deref());
        let lines = credited.map_or(&self.invoice.lines.data[..], std::slice::from_ref);
        lines.iter().map(|line| rate_day(line.days(), self.issued_on())).max().unwrap_or_else(|| self.issued_on())
    }

    /// The rate that was filed, if the lines with this VAT rate all have the same one.
    fn filed_rate(&self, item: &Item) -> Option<Decimal> {
        let lines = self.filed.iter().flat_map(|filed| &filed.lines);
        let alike = lines.filter(|line| line.vat_rate == item.rate.and_then(Rate::in_p_12));
        let mut rates = alike.filter_map(|line| line.exchange_rate);
        rates.next().filter(|first| rates.all(|rate| rate == *first))
    }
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
