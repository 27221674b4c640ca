//! VAT in złoty on an invoice in another currency (art. 31a and 106e ust. 11 of the VAT act).

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::state::State;
use super::{Sums, Work};
use crate::json::{Expected, JsonProblem};
use crate::model::{Line, SumRate, Totals};
use crate::money;

/// An amount in złoty, from rates that each have a weight.
pub(crate) fn converted(amount: Decimal, rates: impl Iterator<Item = (Decimal, Decimal)> + Clone) -> Decimal {
    let first = rates.clone().next().map(|(rate, _)| rate).unwrap_or_default();
    if rates.clone().all(|(rate, _)| rate == first) {
        return money::round(money::product(amount, first));
    }
    let weighted: Decimal = rates.clone().map(|(rate, weight)| money::product(rate, weight)).sum();
    let weights: Decimal = rates.map(|(_, weight)| weight).sum();
    money::round(if weights.is_zero() { weighted } else { money::share(amount, weighted, weights) })
}

/// The exchange rates of the rows that count in this sum, each weighted by its VAT.
pub(crate) fn rates_of_rows(rows: &[Line], rate: SumRate) -> impl Iterator<Item = (Decimal, Decimal)> + Clone {
    rows.iter().filter(move |row| row.sum_rate().current() == rate).filter_map(|row| {
        let vat = money::vat_of(row.value()?, row.vat_percent(), row.is_priced_gross());
        Some((row.exchange_rate?, if row.before_correction { -vat } else { vat }))
    })
}

impl Work<'_> {
    /// NBP's rate for a sale on this day. An invoice that is issued before its sale goes by its own day.
    fn nbp_rate(&mut self, sold_on: Option<Date>) -> Decimal {
        let original = self.document.corrects.first().and_then(|original| original.issue_date);
        let issued_on = original.or(self.document.issue_date).unwrap_or_default();
        let day = sold_on.map_or(issued_on, |sold_on| sold_on.min(issued_on));
        self.facts.rates.get(&day).copied().unwrap_or_else(|| {
            self.missing_rates.insert(day);
            Decimal::ONE
        })
    }

    fn check_given_rates(&mut self) {
        let document = &self.document;
        let is_pln = document.currency_code() == "PLN";
        let of_lines = document.lines.iter().enumerate().map(|(index, line)| (Some(index), line.exchange_rate));
        for (index, rate) in [(None, document.exchange_rate)].into_iter().chain(of_lines) {
            let problem = match rate {
                Some(rate) if rate <= Decimal::ZERO => {
                    JsonProblem::Invalid { value: rate.to_string(), expected: Expected::PositiveNumber }
                }
                Some(rate) if is_pln && rate != Decimal::ONE => JsonProblem::OnlyForeignCurrency,
                _ => continue,
            };
            let line = index.map(|index| format!("lines[{index}].")).unwrap_or_default();
            self.findings.add(line + "exchange_rate", problem);
        }
    }

    pub(super) fn convert_vat(&mut self, sums: &mut Sums, state: Option<&State>, given: &Totals) {
        self.check_given_rates();
        if self.document.currency_code() == "PLN" {
            return;
        }
        let document = &self.document;
        let sold_on = document.sale_date.or(document.period.as_ref().and_then(|period| period.to));
        let common = document.exchange_rate.or(document.advance_exchange_rate).or(state.and_then(State::exchange_rate));
        let mut lines = std::mem::take(&mut self.document.lines);
        for line in lines.iter_mut().filter(|line| line.exchange_rate.is_none()) {
            let is_taxed = line.sum_rate().percent().is_some();
            line.exchange_rate = common.or_else(|| is_taxed.then(|| self.nbp_rate(line.sale_date.or(sold_on))));
        }
        for (rate, sum) in sums.0.iter_mut().filter(|(rate, _)| rate.percent().is_some()) {
            let before = state.map(|state| state.sums.get(*rate)).unwrap_or_default();
            sum.vat_pln = if !before.vat_pln.is_zero() && sum.vat == -before.vat {
                // Rounding must leave nothing behind when all of a rate is taken back.
                -before.vat_pln
            } else if rates_of_rows(&lines, *rate).next().is_some() {
                converted(sum.vat, rates_of_rows(&lines, *rate))
            } else {
                converted(sum.vat, self.rates_without_rows(common, sold_on).into_iter())
            };
        }
        self.document.lines = lines;
        self.adopt_given_vat_in_pln(sums, given);
    }

    /// An advance has one rate, or one for each of its payments.
    fn rates_without_rows(&mut self, common: Option<Decimal>, sold_on: Option<Date>) -> Vec<(Decimal, Decimal)> {
        let mut payments = std::mem::take(&mut self.document.advance_payments);
        let mut rates = Vec::new();
        for payment in &mut payments {
            let rate = payment.exchange_rate.or(common).unwrap_or_else(|| self.nbp_rate(payment.date));
            payment.exchange_rate = Some(rate);
            rates.push((rate, payment.amount.unwrap_or_default()));
        }
        self.document.advance_payments = payments;
        if rates.is_empty() {
            let is_advance = self.document.invoice_type().is_about_advance();
            let paid_on = self.document.payment.as_ref().and_then(|payment| payment.paid_on).filter(|_| is_advance);
            let rate = common.unwrap_or_else(|| self.nbp_rate(sold_on.or(paid_on)));
            self.document.advance_exchange_rate = is_advance.then_some(rate);
            rates.push((rate, Decimal::ONE));
        }
        rates
    }

    fn adopt_given_vat_in_pln(&mut self, sums: &mut Sums, given: &Totals) {
        let rates = self.document.lines.iter().filter_map(|line| line.exchange_rate);
        // Each line's VAT may have been rounded before it was converted.
        let scale = rates.max().unwrap_or_default().ceil() + Decimal::ONE;
        let tolerance = money::product(money::rounding_of_lines(self.document.lines.len() + 1), scale);
        for (index, one) in given.by_rate.iter().enumerate() {
            if let Some(sum) = one.vat_rate.and_then(|rate| sums.0.get_mut(&rate.current()))
                && self.missing_rates.is_empty()
            {
                let path = format_args!("totals.by_rate[{index}].vat_pln");
                sum.vat_pln = self.compare(path, one.vat_pln, sum.vat_pln, tolerance);
            }
        }
    }
}
