//! Money, as a whole number of hundredths.

use std::fmt;
use std::str::FromStr;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Amount(pub i64);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not an amount with at most two decimals, such as 1230,50 or 1230.50")]
pub struct InvalidAmount(String);

impl Amount {
    /// Halves are rounded away from zero, as the VAT act does it. `None` if it is too large.
    pub fn rounded(value: Decimal) -> Option<Self> {
        crate::money::round(value).checked_mul(Decimal::ONE_HUNDRED)?.to_i64().map(Self)
    }
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.saturating_add(other.0);
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&Decimal::new(self.0, 2).to_string())
    }
}

/// Reads an amount as people write it, such as `1 230,50`.
impl FromStr for Amount {
    type Err = InvalidAmount;

    fn from_str(text: &str) -> Result<Self, InvalidAmount> {
        let plain: String = text.split_whitespace().collect::<String>().replace(',', ".").replace('−', "-");
        let value = Decimal::from_str_exact(&plain).ok().filter(|value| value.scale() <= 2);
        value.and_then(Self::rounded).ok_or_else(|| InvalidAmount(text.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_forms_are_understood_and_ambiguous_ones_refused() {
        for (text, hundredths) in [("1230.5", 123_050), ("1\u{a0}230,50", 123_050), ("−7", -700), ("0,01", 1)] {
            assert_eq!(text.parse(), Ok(Amount(hundredths)));
        }
        for text in ["1,230", "1.230,50", "", "12 zł", "9999999999999999999"] {
            assert!(text.parse::<Amount>().is_err(), "{text}");
        }
        assert_eq!(Amount(-5).to_string(), "-0.05");
    }
}
