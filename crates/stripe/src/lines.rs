//! From Stripe's lines to net amounts that add up to Stripe's total.

use jiff::civil::Date;
use rust_decimal::prelude::ToPrimitive;
use rust_decimal::{Decimal, RoundingStrategy};
use sluza_domain::{Message, Reason, ReasonCode, StripeMessage};

use crate::hold::{Hold, blocked};
use crate::objects::{Document, Line, Period, Tax, day_of};
use crate::tax::{Rate, TaxRules};

const MAX_LINES: usize = 10_000;
/// Stripe's own amounts have twelve digits at most. With these bounds no sum here overflows.
pub(crate) const MAX_AMOUNT: u64 = 999_999_999_999;
const MAX_PARTS_OF_A_LINE: usize = 100;

/// Amounts are in the currency's smallest unit.
pub(crate) struct Item {
    pub(crate) description: String,
    pub(crate) quantity: Decimal,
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
    pub(crate) exchange_rate: Option<Decimal>,
    /// Inclusive tax that was not charged, which Stripe may have taken off the price.
    forgone: i64,
}

/// `amount` times `part` over `whole`, with halves rounded away from zero.
fn share(amount: i64, part: Decimal, whole: Decimal) -> i64 {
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

impl Period {
    /// Its end is the first instant after it.
    pub(crate) fn days(self) -> (Date, Date) {
        (day_of(self.start), day_of(self.end.saturating_sub(1).max(self.start)))
    }
}

impl Item {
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
        let (hundred, percent) = (Decimal::ONE_HUNDRED, Decimal::from(rate.map_or(0, Rate::percent)));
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
            quantity: Decimal::ONE,
            net,
            discount: if inclusive.is_some() { share(discount, hundred, hundred + percent) } else { discount },
            vat,
            rate,
            is_reverse_charged: percent.is_zero() && rules.reason(taxes) == Some("reverse_charge"),
            days: None,
            credited_line: None,
            exchange_rate: None,
            forgone,
        })
    }

    fn of(line: &Line, rules: &TaxRules<'_>) -> Result<Self, Hold> {
        let grants = line.pretax_credit_amounts.iter().flatten();
        let grants = grants.filter(|credit| credit.r#type.as_deref() == Some("credit_balance_transaction"));
        let discount = sum(line.discount_amounts.iter().flatten().chain(grants).map(|reduction| reduction.amount))?;
        let description = line.description.as_deref().filter(|text| text.contains(char::is_alphanumeric));
        let Some(description) = description else {
            return blocked(ReasonCode::NoDescription, StripeMessage::NoDescription);
        };
        let quantity = line.quantity_decimal.or(line.quantity.map(Decimal::from)).map(|quantity| quantity.round_dp(6));
        Ok(Self {
            quantity: quantity.filter(|quantity| *quantity > Decimal::ZERO).unwrap_or(Decimal::ONE),
            days: line.period.map(Period::days),
            credited_line: line.invoice_line_item.clone(),
            ..Self::taxed(description, (sum([line.amount])?, discount), line.taxes(), rules)?
        })
    }
}

/// Says where in the object a problem is.
fn placed(hold: Hold, place: impl FnOnce(Box<Message>) -> StripeMessage) -> Hold {
    match hold {
        Hold::Blocked(Reason { code, message }) => Hold::Blocked(Reason::new(code, place(message))),
        other => other,
    }
}

pub(crate) fn items(document: &Document, rules: &TaxRules<'_>) -> Result<Vec<Item>, Hold> {
    if !document.is_complete() || document.lines.data.len() >= MAX_LINES {
        return blocked(ReasonCode::Incomplete, StripeMessage::Incomplete);
    }
    let lines = document.lines.data.iter().zip(1..);
    let mut items: Vec<Item> = lines
        .map(|(line, number)| {
            Item::of(line, rules)
                .map_err(|hold| placed(hold, |problem| StripeMessage::OnLine { line: number, problem }))
        })
        .collect::<Result<_, _>>()?;
    if let Some(shipping) = document.shipping_cost.as_ref().filter(|shipping| shipping.amount_total != 0) {
        let price = sum([shipping.amount_total])? - sum([shipping.amount_tax])?;
        let item = Item::taxed("Wysyłka", (price, 0), shipping.taxes.as_deref().unwrap_or_default(), rules);
        items.push(item.map_err(|hold| placed(hold, |problem| StripeMessage::OnShipping { problem }))?);
    }

    let excess = |items: &[Item]| items.iter().map(|item| item.net + item.vat).sum::<i64>();
    let total = sum([document.total])?;
    if excess(&items) != total {
        // With a manual inclusive rate, a buyer who pays no tax also pays that much less.
        items.iter_mut().for_each(|item| item.net -= item.forgone);
        let (rounding, count) = (total - excess(&items), items.iter().filter(|item| item.forgone != 0).count());
        match items.iter_mut().find(|item| item.forgone != 0) {
            Some(item) if rounding.unsigned_abs() <= count as u64 => item.net += rounding,
            _ => return blocked(ReasonCode::TotalsDiffer, StripeMessage::TotalsDiffer),
        }
    }
    Ok(items)
}
