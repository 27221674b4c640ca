//! Why a conversion gave no invoice.

use jiff::civil::Date;
use sluza_domain::{Reason, ReasonCode, StripeMessage};

#[derive(Debug, PartialEq, Eq)]
pub enum Hold {
    /// It is not meant to be filed.
    Skipped(Reason),
    Blocked(Reason),
    Needs(Need),
}

/// A fact to fetch before converting again.
#[derive(Debug, PartialEq, Eq)]
pub enum Need {
    TaxRate(String),
    /// The name of the product with this id.
    Product(String),
    /// NBP's last rate before this day.
    ExchangeRate {
        currency: String,
        before: Date,
    },
}

pub(crate) fn blocked<T>(code: ReasonCode, message: StripeMessage) -> Result<T, Hold> {
    Err(Hold::Blocked(Reason::new(code, message)))
}
