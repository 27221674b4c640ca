//! How Stripe counts each currency.

use rust_decimal::Decimal;

/// Stripe counts ISK, HUF, TWD and UGX in hundredths, although they have no such coins.
const NO_DECIMALS: [&str; 15] =
    ["BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "MGA", "PYG", "RWF", "VND", "VUV", "XAF", "XOF", "XPF"];
const THREE_DECIMALS: [&str; 5] = ["BHD", "JOD", "KWD", "OMR", "TND"];

/// `currency` is in upper case.
pub(crate) fn decimals(currency: &str) -> u32 {
    match () {
        () if NO_DECIMALS.contains(&currency) => 0,
        () if THREE_DECIMALS.contains(&currency) => 3,
        () => 2,
    }
}

/// An amount in the currency's smallest unit, as in "123.00 PLN".
pub fn display_amount(units: i64, currency: &str) -> String {
    let currency = currency.to_ascii_uppercase();
    format!("{} {currency}", Decimal::new(units, decimals(&currency)))
}
