//! Arithmetic on amounts.

use rust_decimal::{Decimal, RoundingStrategy};

pub(crate) const GROSZ: Decimal = Decimal::from_parts(1, 0, 0, false, 2);
/// Far above any valid amount, and low enough that no sum over a file's lines can overflow.
const LARGEST: i128 = 100_000_000_000_000_000_000;

/// To the grosz, with halves rounded away from zero, as the VAT act does it.
pub fn round(value: Decimal) -> Decimal {
    with_decimals(value.round_dp_with_strategy(2, RoundingStrategy::MidpointAwayFromZero), 2)
}

/// The same value with no trailing zeros beyond `decimals`, and with no minus before zero.
pub fn with_decimals(value: Decimal, decimals: u32) -> Decimal {
    let mut value = value.normalize();
    value.rescale(value.scale().max(decimals));
    value
}

pub(crate) fn product(one: Decimal, other: Decimal) -> Decimal {
    let largest = Decimal::from_i128_with_scale(LARGEST, 0);
    one.saturating_mul(other).clamp(-largest, largest)
}

/// `amount` times `part` over `whole`, not rounded. It is zero if `whole` is.
pub(crate) fn share(amount: Decimal, part: Decimal, whole: Decimal) -> Decimal {
    product(amount.saturating_mul(part).checked_div(whole).unwrap_or_default(), Decimal::ONE)
}

/// The VAT on a net amount, or within a gross one. It is not rounded.
pub(crate) fn vat_of(amount: Decimal, percent: Decimal, is_gross: bool) -> Decimal {
    share(amount, percent, if is_gross { Decimal::ONE_HUNDRED + percent } else { Decimal::ONE_HUNDRED })
}

/// How far rounding each of so many lines can take a sum from the one that is rounded once.
pub(crate) fn rounding_of_lines(lines: usize) -> Decimal {
    GROSZ * Decimal::from(lines / 2)
}

/// How far a line's value can be from its quantity times a price that was itself rounded.
pub(crate) fn rounding_of_price(quantity: Decimal, price: Decimal) -> Decimal {
    GROSZ.max(product(quantity.abs(), Decimal::new(5, price.scale().clamp(2, 8) + 1)))
}
