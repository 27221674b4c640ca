//! Sums by rate. VAT is taken from each rate's sum, not from the lines (art. 106e of the VAT act).

use std::collections::BTreeMap;

use rust_decimal::Decimal;

use crate::model::{Line, RateSum, SumRate, Totals};
use crate::money;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Sum {
    pub(crate) net: Decimal,
    pub(crate) vat: Decimal,
    pub(crate) vat_pln: Decimal,
}

impl Sum {
    pub(crate) fn gross(self) -> Decimal {
        self.net + self.vat
    }

    fn add(&mut self, other: Self, sign: Decimal) {
        self.net += other.net * sign;
        self.vat += other.vat * sign;
        self.vat_pln += other.vat_pln * sign;
    }

    fn of(value: Decimal, vat: Decimal, is_gross: bool) -> Self {
        Self { net: if is_gross { value - vat } else { value }, vat, vat_pln: Decimal::ZERO }
    }
}

/// By today's rates, as FA(3) has them.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Sums(pub(crate) BTreeMap<SumRate, Sum>);

/// Lines whose VAT is worked out together: their sum, their percentage, and whether they are priced gross.
type Group = (SumRate, Decimal, bool);

fn groups<'a>(lines: impl IntoIterator<Item = &'a Line>) -> BTreeMap<Group, Sum> {
    let mut groups: BTreeMap<Group, (Decimal, Option<Decimal>)> = BTreeMap::new();
    for line in lines {
        let key = (line.sum_rate().current(), line.vat_percent(), line.is_priced_gross());
        let (value, given_vat) = groups.entry(key).or_insert((Decimal::ZERO, Some(Decimal::ZERO)));
        *value += line.value().unwrap_or_default();
        *given_vat = given_vat.zip(line.vat).map(|(sum, vat)| sum + vat);
    }
    let sum = |(key @ (_, percent, is_gross), (value, given_vat)): (Group, (Decimal, Option<Decimal>))| {
        let vat = given_vat.filter(|_| !percent.is_zero());
        (key, Sum::of(value, vat.unwrap_or_else(|| money::round(money::vat_of(value, percent, is_gross))), is_gross))
    };
    groups.into_iter().map(sum).collect()
}

impl Sums {
    pub(crate) fn of_lines<'a>(lines: impl IntoIterator<Item = &'a Line>) -> Self {
        groups(lines).into_iter().map(|((rate, ..), sum)| (rate, sum)).collect()
    }

    /// A payment for these lines, divided among their rates as their gross values are (art. 106f).
    pub(super) fn of_payment(paid: Decimal, lines: &[Line]) -> Self {
        let groups = groups(lines);
        let mut whole: Decimal = groups.values().map(|sum| sum.gross()).sum();
        if paid == whole {
            return Self::of_lines(lines);
        }
        let mut left = paid;
        let part = |((rate, percent, _), sum): (Group, Sum)| {
            let gross = money::round(money::share(left, sum.gross(), whole));
            left -= gross;
            whole -= sum.gross();
            (rate, Sum::of(gross, money::round(money::vat_of(gross, percent, true)), true))
        };
        groups.into_iter().map(part).collect()
    }

    pub(crate) fn of_totals(totals: &Totals) -> Self {
        let sum = |given: &RateSum| {
            let [net, vat, vat_pln] = [given.net, given.vat, given.vat_pln].map(Option::unwrap_or_default);
            Some((given.vat_rate?.current(), Sum { net, vat, vat_pln }))
        };
        totals.by_rate.iter().filter_map(sum).collect()
    }

    pub(crate) fn get(&self, rate: SumRate) -> Sum {
        self.0.get(&rate.current()).copied().unwrap_or_default()
    }

    pub(crate) fn total(&self) -> Sum {
        let mut total = Sum::default();
        self.0.values().for_each(|sum| total.add(*sum, Decimal::ONE));
        total
    }

    pub(super) fn plus(mut self, other: &Self) -> Self {
        other.0.iter().for_each(|(rate, sum)| self.0.entry(*rate).or_default().add(*sum, Decimal::ONE));
        self
    }

    pub(crate) fn minus(mut self, other: &Self) -> Self {
        other.0.iter().for_each(|(rate, sum)| self.0.entry(*rate).or_default().add(*sum, Decimal::NEGATIVE_ONE));
        self
    }

    pub(super) fn to_totals(&self, has_vat_in_pln: bool) -> Totals {
        let entry = |(rate, sum): (&SumRate, &Sum)| RateSum {
            vat_rate: Some(*rate),
            net: Some(money::round(sum.net)),
            vat: (rate.percent().is_some() || *rate == SumRate::Oss).then(|| money::round(sum.vat)),
            vat_pln: (rate.percent().is_some() && has_vat_in_pln).then(|| money::round(sum.vat_pln)),
        };
        let gross = Some(money::round(self.total().gross()));
        Totals { by_rate: self.0.iter().map(entry).collect(), gross, ..Totals::default() }
    }
}

impl FromIterator<(SumRate, Sum)> for Sums {
    fn from_iter<T: IntoIterator<Item = (SumRate, Sum)>>(parts: T) -> Self {
        let mut sums = Self::default();
        parts.into_iter().for_each(|(rate, sum)| sums.0.entry(rate).or_default().add(sum, Decimal::ONE));
        sums
    }
}
