//! An invoice's sums, and what is added to them or taken off.

use rust_decimal::Decimal;

use super::Rule::AtMostOne;
use super::spec::*;
use super::*;

records! {
    /// A correction has differences here, an advance its payment, and a settlement what is left after the advances.
    /// Any part may be given, and is filed as given if it differs from the lines only by rounding.
    Totals {
        net: Option<Decimal> = "", TOTAL;
        vat: Option<Decimal> = "", TOTAL;
        /// P_13_1 to P_13_11, and P_14_1 to P_14_5.
        by_rate: Vec<RateSum> = "", SUMS;
        gross: Option<Decimal> = "P_15", AMOUNT.worked_out();
        /// What is left to pay after charges, deductions and payments.
        due: Option<Decimal> = "", TOTAL;
    }

    RateSum {
        vat_rate: Option<SumRate> = "", CODE.required();
        net: Option<Decimal> = "", AMOUNT.worked_out();
        vat: Option<Decimal> = "", AMOUNT;
        /// The VAT in złoty, if the invoice is in another currency.
        vat_pln: Option<Decimal> = "", AMOUNT;
    }

    /// Amounts that change what is to be paid, but are not part of the sale.
    Adjustments {
        charges: Vec<Adjustment> = "Obciazenia", RECORD.up_to(100);
        charges_total: Option<Decimal> = "SumaObciazen", AMOUNT;
        deductions: Vec<Adjustment> = "Odliczenia", RECORD.up_to(100);
        deductions_total: Option<Decimal> = "SumaOdliczen", AMOUNT;
        to_pay: Option<Decimal> = "DoZaplaty", AMOUNT;
        overpaid: Option<Decimal> = "DoRozliczenia", AMOUNT;
    } + [AtMostOne(&["to_pay", "overpaid"])];

    Adjustment {
        amount: Option<Decimal> = "Kwota", AMOUNT.required();
        reason: Option<String> = "Powod", TEXT.required();
    }
}

impl Adjustments {
    pub(crate) fn sum(entries: &[Adjustment]) -> Option<Decimal> {
        (!entries.is_empty()).then(|| entries.iter().filter_map(|entry| entry.amount).sum())
    }

    /// The charges less the deductions.
    pub(crate) fn balance(&self) -> Decimal {
        Self::sum(&self.charges).or(self.charges_total).unwrap_or_default()
            - Self::sum(&self.deductions).or(self.deductions_total).unwrap_or_default()
    }

    /// The result that the invoice itself gives.
    pub(crate) fn stated(&self) -> Option<Decimal> {
        self.to_pay.or(self.overpaid.map(|overpaid| -overpaid.abs()))
    }

    pub fn applied_to(&self, gross: Decimal) -> Decimal {
        self.stated().unwrap_or(gross + self.balance())
    }
}
