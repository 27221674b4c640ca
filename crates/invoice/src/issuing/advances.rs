//! Advance invoices, and the settlement that subtracts them.

use rust_decimal::Decimal;

use super::state::State;
use super::{Sums, Work};
use crate::json::JsonProblem;
use crate::model::{AdvanceInvoice, InvoiceType, Line, Order, Totals};
use crate::money;

/// A line as an order has it: priced net, with its own VAT and no discount.
pub(super) fn as_ordered(mut line: Line) -> Line {
    let sum = Sums::of_lines([&line]).total();
    if line.price().is_some() && (line.is_priced_gross() || line.discount.is_some()) {
        let price = money::share(sum.net, Decimal::ONE, line.quantity.unwrap_or(Decimal::ONE));
        line.net_price = Some(money::with_decimals(price.round_dp(8), 2));
    }
    let vat = (!line.vat_percent().is_zero()).then(|| money::round(sum.vat));
    Line { net_value: Some(money::round(sum.net)), vat, gross_price: None, gross_value: None, discount: None, ..line }
}

impl Work<'_> {
    pub(super) fn set_order(&mut self, rows: Vec<Line>, gross: Decimal) {
        let lines = rows.into_iter().map(Into::into).collect();
        self.document.order = Some(Order { gross: Some(money::round(gross)), lines });
    }

    pub(super) fn check_is_within_order(&mut self, path: &str, advances: Decimal, order: Decimal) {
        if advances > order && !self.findings.has_any_within("lines") {
            let (advances, order) = (money::round(advances), money::round(order));
            self.findings.add(path, JsonProblem::AdvancesExceedOrder { advances, order });
        }
    }

    pub(super) fn sums_of_advance(&mut self, given: &Totals) -> Option<Sums> {
        let lines: Vec<Line> = self.document.lines.drain(..).map(as_ordered).collect();
        let order = Sums::of_lines(&lines).total().gross();
        let payments = &self.document.advance_payments;
        let in_payments = (!payments.is_empty()).then(|| payments.iter().filter_map(|one| one.amount).sum::<Decimal>());
        let earlier = self.earlier_advances(&lines, false)?.total().gross();
        let stated = self.document.advance_amount.or(given.gross);
        let paid =
            self.compare("advance_amount", stated, in_payments.or(stated).unwrap_or(order - earlier), Decimal::ZERO);
        if paid <= Decimal::ZERO && self.findings.is_empty() {
            let problem = JsonProblem::Invalid { value: paid.to_string(), expected: crate::Expected::PositiveNumber };
            self.findings.add("advance_amount", problem);
        }
        self.check_is_within_order("advance_amount", paid + earlier, order);
        let sums = Sums::of_payment(paid, &lines);
        if !lines.is_empty() {
            self.set_order(lines, order);
        }
        Some(sums)
    }

    pub(super) fn sums_of_settlement(&mut self) -> Option<Sums> {
        let lines = self.document.lines.clone();
        let (order, advances) = (Sums::of_lines(&lines), self.earlier_advances(&lines, true)?);
        self.check_is_within_order("advances", advances.total().gross(), order.total().gross());
        Some(order.minus(&advances))
    }

    /// The advances as they are after their corrections. `None` if one is needed and not known.
    fn earlier_advances(&mut self, lines: &[Line], are_needed: bool) -> Option<Sums> {
        let mut sums = Some(Sums::default());
        for (index, named) in self.document.advances.clone().iter().enumerate() {
            let path = format!("advances[{index}]");
            let own = match (self.facts.advances.get(&index), named.gross) {
                (Some(filed), given) => {
                    let original = &filed.document;
                    let problem = if original.invoice_type() != InvoiceType::Advance {
                        Some(JsonProblem::WrongOriginal {
                            found: original.invoice_type().code().word.into(),
                            needed: None,
                        })
                    } else if self
                        .facts
                        .advances
                        .range(..index)
                        .any(|(_, other)| other.ksef_number == filed.ksef_number)
                    {
                        Some(JsonProblem::Repeated)
                    } else {
                        None
                    };
                    problem.into_iter().for_each(|problem| self.findings.add(&path, problem));
                    self.check_same_sale(original);
                    let state = State::of(filed);
                    self.compare(format_args!("{path}.gross"), given, state.gross, Decimal::ZERO);
                    Some(state.sums)
                }
                (None, Some(gross)) => Some(Sums::of_payment(gross, lines)),
                (None, None) if are_needed => {
                    self.findings.add(path + ".gross", JsonProblem::OriginalNeeded);
                    None
                }
                (None, None) => Some(Sums::default()),
            };
            sums = sums.zip(own).map(|(sums, own)| sums.plus(&own));
        }
        sums
    }

    /// FA(3) names an advance by its KSeF number alone, if it has one.
    pub(super) fn name_advances(&mut self) {
        for (index, named) in self.document.advances.iter_mut().enumerate() {
            let filed = self.facts.advances.get(&index).map(|filed| filed.ksef_number.clone());
            if let Some(ksef_number) = filed.or(named.ksef_number.clone()).filter(|_| !named.outside_ksef) {
                *named = AdvanceInvoice { ksef_number: Some(ksef_number), ..AdvanceInvoice::default() };
            }
        }
    }
}
