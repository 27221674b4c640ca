//! An amount on a credit note that names no line and no tax. It is what the buyer gets back, so it is divided among
//! the rates of the credited invoice as their gross sums are, after earlier corrections.

use std::collections::BTreeMap;

use jiff::civil::Date;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use sluza_invoice::model::{RateSum, SumRate};

use crate::Original;
use crate::lines::{Item, MAX_AMOUNT, share};
use crate::tax::Rate;

/// Lines of the credited invoice that have one VAT rate and one exchange rate.
pub(crate) struct Group {
    first: Item,
    gross: i64,
    vat: i64,
}

/// `rate_day` is the day that decides a line's exchange rate, if it has one.
pub(crate) fn groups(items: Vec<Item>, rate_day: impl Fn(&Item) -> Option<Date>) -> Vec<Group> {
    let mut groups: BTreeMap<(Option<Rate>, Option<Date>), Group> = BTreeMap::new();
    for item in items {
        let (gross, vat) = (item.gross(), item.vat);
        let group = groups.entry((item.rate, rate_day(&item))).or_insert(Group { first: item, gross: 0, vat: 0 });
        group.gross += gross;
        group.vat += vat;
    }
    groups.into_values().filter(|group| group.gross != 0).collect()
}

/// The groups with what KSeF has left of each. They stay as they are if that is not known, or nothing is left.
pub(crate) fn left_of(mut groups: Vec<Group>, original: &Original, decimals: u32) -> Vec<Group> {
    let own_corrections = original.corrections.iter().filter(|correction| correction.corrects.len() == 1);
    let sums: Vec<&RateSum> =
        original.filed.iter().chain(own_corrections).flat_map(|own| &own.totals.by_rate).collect();
    let rate_of = |group: &Group| group.first.rate.map(Rate::sum);
    let units = |rate: Option<SumRate>, part: fn(&RateSum) -> Option<Decimal>| {
        let amount: Decimal = sums.iter().filter(|sum| sum.vat_rate == rate).filter_map(|sum| part(sum)).sum();
        amount
            .saturating_mul(10_i64.pow(decimals).into())
            .to_i64()
            .filter(|units| units.unsigned_abs() <= MAX_AMOUNT)
            .unwrap_or(0)
    };
    let left = |group: &Group| {
        let whole: i64 = groups.iter().filter(|other| rate_of(other) == rate_of(group)).map(|other| other.gross).sum();
        let own = |amount: i64| share(amount, group.gross.into(), whole.into());
        let vat = units(rate_of(group), |sum| sum.vat);
        (own(units(rate_of(group), |sum| sum.net) + vat), own(vat))
    };
    let left: Vec<(i64, i64)> = groups.iter().map(left).collect();
    if left.iter().all(|(gross, _)| *gross >= 0) && left.iter().any(|(gross, _)| *gross > 0) {
        groups.iter_mut().zip(left).for_each(|(group, left)| (group.gross, group.vat) = left);
    }
    groups
}

/// The parts add up to `amount`, and all that is left gives back exactly the groups' sums.
/// `None` if the invoice has no total to divide by.
pub(crate) fn divide(amount: i64, description: &str, groups: &[Group]) -> Option<Vec<Item>> {
    let (mut left, mut whole) = (amount, groups.iter().map(|group| group.gross).sum::<i64>());
    if whole <= 0 {
        return None;
    }
    let part = |group: &Group| {
        let gross = share(left, group.gross.into(), whole.into());
        left -= gross;
        whole -= group.gross;
        let percent = group.first.rate.map_or(Decimal::ZERO, Rate::percent);
        let vat = if gross == group.gross { group.vat } else { share(gross, percent, Decimal::ONE_HUNDRED + percent) };
        Item {
            description: description.to_owned(),
            net: gross - vat,
            vat,
            rate: group.first.rate,
            is_reverse_charged: group.first.is_reverse_charged,
            credited_line: group.first.id.clone(),
            ..Item::default()
        }
    };
    Some(groups.iter().map(part).filter(|item| item.gross() != 0).collect())
}
