//! From Stripe's lines to net amounts that add up to Stripe's total.

use std::collections::BTreeMap;

use jiff::civil::Date;
use rust_decimal::prelude::ToPrimitive;
use rust_decimal::{Decimal, RoundingStrategy};
use sluza_domain::{Message, Reason, ReasonCode, StripeMessage};

use crate::credit_notes::{self, Group};
use crate::hold::{Hold, Need, blocked};
use crate::objects::{Document, Line, Tax, id_of};
use crate::tax::{Rate, TaxRules};

const MAX_LINES: usize = 10_000;
/// Stripe's own amounts have twelve digits at most. With these bounds no sum here overflows.
pub(crate) const MAX_AMOUNT: u64 = 999_999_999_999;
const MAX_PARTS_OF_A_LINE: usize = 100;
const NEUTRAL_NAME: &str = "Usługa";
const NAME_OF_A_REFUND: &str = "Obniżenie ceny";

/// Amounts are in the currency's smallest unit.
#[derive(Default)]
pub(crate) struct Item {
    pub(crate) id: Option<String>,
    pub(crate) description: String,
    /// `None` is one.
    pub(crate) quantity: Option<Decimal>,
    /// After the discount.
    pub(crate) net: i64,
    pub(crate) discount: i64,
    pub(crate) vat: i64,
    /// `None` only for a line of no value whose rate nothing decides, such as a trial's.
    pub(crate) rate: Option<Rate>,
    pub(crate) is_reverse_charged: bool,
    /// The first and the last day of the supply.
    pub(crate) days: Option<(Date, Date)>,
    pub(crate) credited_line: Option<String>,
    /// The earlier invoice whose unused time it credits.
    pub(crate) prorated_invoice: Option<String>,
    pub(crate) exchange_rate: Option<Decimal>,
    /// Inclusive tax that was not charged, which Stripe may have taken off the price.
    pub(crate) forgone: i64,
}

/// What is needed to read an object's lines.
pub(crate) struct Reader<'a> {
    pub(crate) rules: TaxRules<'a>,
    /// Names by product id. `None` is a product that has none, or cannot be read.
    pub(crate) products: &'a BTreeMap<String, Option<String>>,
    /// Of a credit note: its invoice.
    pub(crate) credited: Option<&'a Document>,
    /// The rates of that invoice, if the credit note has an amount to divide among them.
    pub(crate) groups: &'a [Group],
}

/// `amount` times `part` over `whole`, with halves rounded away from zero.
pub(crate) fn share(amount: i64, part: Decimal, whole: Decimal) -> i64 {
    let exact = Decimal::from(amount).checked_mul(part).and_then(|product| product.checked_div(whole));
    exact
        .and_then(|exact| exact.round_dp_with_strategy(0, RoundingStrategy::MidpointAwayFromZero).to_i64())
        .unwrap_or(0)
}

fn sum(amounts: impl IntoIterator<Item = i64>) -> Result<i64, Hold> {
    let amounts: Vec<i64> = amounts.into_iter().collect();
    if amounts.len() > MAX_PARTS_OF_A_LINE || amounts.iter().any(|amount| amount.unsigned_abs() > MAX_AMOUNT) {
        return blocked(ReasonCode::InvalidAmount, StripeMessage::AmountOutOfRange);
    }
    Ok(amounts.into_iter().sum())
}

impl Item {
    pub(crate) fn gross(&self) -> i64 {
        self.net + self.vat
    }

    /// Only Polish VAT is also given in złoty.
    pub(crate) fn has_polish_vat(&self) -> bool {
        self.vat != 0 && !matches!(self.rate, Some(Rate::Oss(_)))
    }

    fn taxed(
        description: &str,
        (price, discount): (i64, i64),
        taxes: &[Tax],
        rules: &TaxRules<'_>,
    ) -> Result<Self, Hold> {
        let (charged, vat) = (price - discount, sum(taxes.iter().map(|tax| tax.amount))?);
        let rate = match rules.decide(taxes) {
            Err(Hold::Blocked(..)) if (charged, vat) == (0, 0) => None,
            decided => Some(decided?),
        };
        let inclusive = taxes.iter().find(|tax| tax.is_inclusive() && (tax.amount != 0 || vat == 0));
        let net = if inclusive.is_some() { charged - vat } else { charged };
        let (hundred, percent) = (Decimal::ONE_HUNDRED, rate.map_or(Decimal::ZERO, Rate::percent));
        // Stripe may round on the invoice's total, and spread the difference over its lines.
        if (vat - share(net, percent, hundred)).abs() > 2 {
            return blocked(
                ReasonCode::UnsupportedTax,
                StripeMessage::TaxNotProportional { percent: percent.to_string() },
            );
        }
        let is_manual = |tax: &&Tax| tax.taxability_reason.as_deref().is_none_or(|reason| reason == "not_available");
        let forgone = match inclusive.filter(|_| percent.is_zero() && charged != 0) {
            Some(tax) if is_manual(&tax) || rules.stripe_rate(tax).is_ok() => {
                let listed = rules.stripe_rate(tax)?.percentage.clamp(Decimal::ZERO, hundred);
                share(charged, listed, hundred + listed)
            }
            _ => 0,
        };
        Ok(Self {
            description: description.to_owned(),
            net,
            discount: if inclusive.is_some() { share(discount, hundred, hundred + percent) } else { discount },
            vat,
            rate,
            is_reverse_charged: percent.is_zero() && rules.reason(taxes) == Some("reverse_charge"),
            forgone,
            ..Self::default()
        })
    }
}

impl Line {
    /// Of a credit note's line.
    fn is_bare_amount(&self) -> bool {
        self.invoice_line_item.is_none() && self.taxes().is_empty()
    }
}

impl Document {
    /// Of a credit note: whether some of it names neither a line nor a tax.
    pub fn has_bare_amount(&self) -> bool {
        self.lines.data.is_empty() || self.lines.data.iter().any(Line::is_bare_amount)
    }

    pub(crate) fn line(&self, id: Option<&str>) -> Option<&Line> {
        self.lines.data.iter().find(|line| id.is_some() && line.id.as_deref() == id)
    }
}

/// Says where in the object a problem is.
fn placed(hold: Hold, place: impl FnOnce(Box<Message>) -> StripeMessage) -> Hold {
    match hold {
        Hold::Blocked(Reason { code, message }) => Hold::Blocked(Reason::new(code, place(message))),
        other => other,
    }
}

impl Reader<'_> {
    /// Its description, or else that of the line that it credits, its product's name, or a neutral one.
    fn name<'a>(&'a self, line: &'a Line) -> Result<&'a str, Hold> {
        let line = match (line.text(), self.credited.and_then(|invoice| invoice.line(line.credited_line()))) {
            (None, Some(credited)) => credited,
            _ => line,
        };
        let product = line.product();
        let name = match (line.text().or(product.and_then(|own| own["name"].as_str())), product.and_then(id_of)) {
            (None, Some(id)) => self.products.get(id).ok_or_else(|| Hold::Needs(Need::Product(id.into())))?.as_deref(),
            (name, _) => name,
        };
        Ok(name.filter(|name| name.contains(char::is_alphanumeric)).unwrap_or(NEUTRAL_NAME))
    }

    fn of_line(&self, line: &Line) -> Result<Vec<Item>, Hold> {
        let grants = line.pretax_credit_amounts.iter().flatten();
        let grants = grants.filter(|credit| credit.r#type.as_deref() == Some("credit_balance_transaction"));
        let discount = sum(line.discount_amounts.iter().flatten().chain(grants).map(|reduction| reduction.amount))?;
        let price = sum([line.amount])?;
        if line.is_bare_amount()
            && let Some(parts) =
                credit_notes::divide(price - discount, line.text().unwrap_or(NAME_OF_A_REFUND), self.groups)
        {
            return Ok(parts);
        }
        let quantity = line.quantity_decimal.or(line.quantity.map(Decimal::from)).map(|quantity| quantity.round_dp(6));
        Ok(vec![Item {
            id: line.id.clone(),
            quantity: quantity.filter(|quantity| *quantity > Decimal::ZERO),
            days: line.days(),
            credited_line: line.credited_line().map(str::to_owned),
            prorated_invoice: line.prorated_invoice().map(str::to_owned),
            ..Item::taxed(self.name(line)?, (price, discount), line.taxes(), &self.rules)?
        }])
    }

    pub(crate) fn items(&self, document: &Document) -> Result<Vec<Item>, Hold> {
        if !document.is_complete() || document.lines.data.len() >= MAX_LINES {
            return blocked(ReasonCode::Incomplete, StripeMessage::Incomplete);
        }
        let mut items = Vec::new();
        for (line, number) in document.lines.data.iter().zip(1..) {
            let on_line = |problem: Box<Message>| StripeMessage::OnLine { line: number, problem };
            items.extend(self.of_line(line).map_err(|hold| placed(hold, on_line))?);
        }
        if let Some(shipping) = document.shipping_cost.as_ref().filter(|shipping| shipping.amount_total != 0) {
            let price = sum([shipping.amount_total])? - sum([shipping.amount_tax])?;
            let item = Item::taxed("Wysyłka", (price, 0), shipping.taxes.as_deref().unwrap_or_default(), &self.rules);
            items.push(item.map_err(|hold| placed(hold, |problem| StripeMessage::OnShipping { problem }))?);
        }

        let total = sum([document.total])?;
        if document.lines.data.is_empty() {
            items.extend(
                credit_notes::divide(total - gross(&items), NAME_OF_A_REFUND, self.groups).into_iter().flatten(),
            );
        }
        if gross(&items) != total {
            // With a manual inclusive rate, a buyer who pays no tax also pays that much less.
            items.iter_mut().for_each(|item| item.net -= item.forgone);
            let (rounding, count) = (total - gross(&items), items.iter().filter(|item| item.forgone != 0).count());
            match items.iter_mut().find(|item| item.forgone != 0) {
                Some(item) if rounding.unsigned_abs() <= count as u64 => item.net += rounding,
                _ => return blocked(ReasonCode::TotalsDiffer, StripeMessage::TotalsDiffer),
            }
        }
        Ok(items)
    }
}

pub(crate) fn gross(items: &[Item]) -> i64 {
    items.iter().map(Item::gross).sum()
}
