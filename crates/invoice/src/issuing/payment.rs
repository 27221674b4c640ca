//! The sums of charges, deductions and payments.

use rust_decimal::Decimal;

use super::Work;
use crate::model::{Adjustments, PaidPart};
use crate::money;

impl Work<'_> {
    /// Only the sums can tell whether the payments add up to all, so [`Work::fill_adjustments`] may change it.
    pub(super) fn fill_paid_part(&mut self) {
        for payment in self.document.payment.iter_mut().filter(|payment| !payment.partial_payments.is_empty()) {
            payment.paid_part = Some(PaidPart::Partly);
        }
    }

    pub(super) fn fill_adjustments(&mut self) {
        let mut owed = self.document.totals.gross.unwrap_or_default();
        if let Some(mut own) = self.document.adjustments.take() {
            let lists = [
                ("charges", &own.charges, &mut own.charges_total),
                ("deductions", &own.deductions, &mut own.deductions_total),
            ];
            for (name, entries, total) in lists {
                if let Some(sum) = Adjustments::sum(entries) {
                    *total = Some(self.compare(format_args!("adjustments.{name}_total"), *total, sum, Decimal::ZERO));
                }
            }
            owed = money::round(owed + own.balance());
            let name = if own.to_pay.is_some() { "to_pay" } else { "overpaid" };
            self.compare(format_args!("adjustments.{name}"), own.stated(), owed, Decimal::ZERO);
            own.to_pay = (owed >= Decimal::ZERO).then_some(owed);
            own.overpaid = (owed < Decimal::ZERO).then_some(-owed);
            self.document.adjustments = Some(own);
        }
        for payment in self.document.payment.iter_mut().filter(|payment| payment.paid_part.is_some()) {
            payment.paid_part = Some(if payment.paid_in_parts() == owed { PaidPart::Fully } else { PaidPart::Partly });
        }
    }
}
