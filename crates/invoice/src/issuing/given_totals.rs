//! Sums that the caller gives. They are filed as given if rounding each line could explain the difference.

use rust_decimal::Decimal;

use super::sums::Sum;
use super::{Sums, Work};
use crate::json::JsonProblem;
use crate::model::{Line, SumRate, Totals};
use crate::money;

/// What was given of one sum.
#[derive(Clone, Copy)]
struct Given {
    net: Option<Decimal>,
    vat: Option<Decimal>,
    gross: Option<Decimal>,
}

impl Work<'_> {
    fn rows(&self) -> Vec<Line> {
        let order_lines = self.document.order.iter().flat_map(|order| &order.lines).cloned().map(Line::from);
        self.document.lines.iter().cloned().chain(order_lines).collect()
    }

    /// The sum with the given parts. A part that is not given follows, so that the priced amount stays as it is.
    fn adopt(&mut self, path: &str, sum: Sum, given: Given, rows: &[&Line]) -> Sum {
        // A correction or a settlement subtracts sums that were rounded themselves.
        let tolerance = money::rounding_of_lines(rows.len() + 2 * self.document.advances.len());
        let is_taxed = rows.iter().any(|row| !row.vat_percent().is_zero());
        let vat_tolerance = if is_taxed { tolerance } else { Decimal::ZERO };
        let mut check = |name: &str, given: Option<Decimal>, worked_out: Decimal, tolerance: Decimal| {
            given.filter(|value| self.compare(format_args!("{path}.{name}"), given, worked_out, tolerance) == *value)
        };
        let net = check("net", given.net, sum.net, tolerance);
        let vat = check("vat", given.vat, sum.vat, vat_tolerance);
        let gross = match net.zip(vat) {
            Some((net, vat)) => check("gross", given.gross, net + vat, Decimal::ZERO),
            None => check("gross", given.gross, sum.gross(), tolerance),
        };
        let is_priced_gross =
            rows.iter().all(|row| row.is_priced_gross()) || self.document.invoice_type().is_about_advance();
        let gross = gross.or(is_priced_gross.then(|| sum.gross()));
        let vat = match (vat, gross, net) {
            (Some(vat), ..) => vat,
            (None, Some(gross), Some(net)) if is_taxed => gross - net,
            (None, Some(gross), None) if is_taxed && !is_priced_gross => gross - sum.net,
            _ => sum.vat,
        };
        Sum { net: net.or(gross.map(|gross| gross - vat)).unwrap_or(sum.net), vat, ..sum }
    }

    pub(super) fn adopt_given_totals(&mut self, sums: &mut Sums, given: &Totals) {
        let Totals { net, vat, gross, by_rate, .. } = given;
        if by_rate.is_empty() && net.or(*vat).or(*gross).is_none() {
            return;
        }
        let rows = self.rows();
        let mut given_rates = Vec::new();
        for (index, one) in by_rate.iter().enumerate() {
            let path = format!("totals.by_rate[{index}]");
            let Some(rate) = one.vat_rate.map(SumRate::current) else {
                self.findings.add(path + ".vat_rate", JsonProblem::Missing);
                continue;
            };
            if given_rates.contains(&rate) {
                self.findings.add(format_args!("{path}.vat_rate"), JsonProblem::Repeated);
            }
            given_rates.push(rate);
            let own: Vec<&Line> = rows.iter().filter(|row| row.sum_rate().current() == rate).collect();
            let sum = self.adopt(&path, sums.get(rate), Given { net: one.net, vat: one.vat, gross: None }, &own);
            sums.0.entry(rate).and_modify(|known| *known = sum);
        }
        let total = sums.total();
        // If every rate is given, nothing is left that could take a difference.
        let is_open = |rate: SumRate| !given_rates.contains(&rate);
        let open: Vec<&Line> = rows.iter().filter(|row| is_open(row.sum_rate().current())).collect();
        let wanted = self.adopt("totals", total, Given { net: *net, vat: *vat, gross: *gross }, &open);
        if wanted == total {
            return;
        }
        let by_line = rounded_by_line(sums, &open);
        if (by_line.total().net, by_line.total().vat) == (wanted.net, wanted.vat) {
            *sums = by_line;
        } else if let Some((_, largest)) =
            sums.0.iter_mut().filter(|(rate, _)| is_open(**rate)).max_by_key(|(_, sum)| (sum.vat.abs(), sum.net.abs()))
        {
            largest.net += wanted.net - total.net;
            largest.vat += wanted.vat - total.vat;
        } else {
            self.compare("totals.gross", Some(wanted.gross()), total.gross(), Decimal::ZERO);
        }
    }
}

/// The sums as they would be if the VAT of each of these rows were rounded.
fn rounded_by_line(sums: &Sums, rows: &[&Line]) -> Sums {
    [false, true].into_iter().fold(sums.clone(), |sums, is_before| {
        let own = || rows.iter().copied().filter(|row| row.before_correction == is_before);
        let by_line = own().fold(Sums::default(), |sum, row| sum.plus(&Sums::of_lines([row])));
        let difference = by_line.minus(&Sums::of_lines(own()));
        if is_before { sums.minus(&difference) } else { sums.plus(&difference) }
    })
}
