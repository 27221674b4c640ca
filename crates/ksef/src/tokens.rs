//! When a KSeF token ends. A token reads `REFERENCE|CONTEXT|SECRET`, and a newer one has `exp-YYYYMMDD` before its
//! secret.

use jiff::Timestamp;
use jiff::civil::Date;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::{Call, Operation};

/// The part that names the token and is no secret. `None` if the text does not have a token's shape.
pub fn reference(token: &SecretString) -> Option<&str> {
    let parts: Vec<&str> = token.expose_secret().split('|').collect();
    matches!(parts.len(), 3 | 4).then(|| parts[0]).filter(|reference| !reference.is_empty())
}

/// The last day that the token itself names, if it names one.
pub fn stated_expiry(token: &SecretString) -> Option<Date> {
    Date::strptime("exp-%Y%m%d", token.expose_secret().split('|').nth(2)?).ok()
}

/// Only contract 2.10 and later have this route.
pub fn expiry(reference: &str) -> Call<Option<Timestamp>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Wire {
        valid_to: Option<Timestamp>,
    }
    Call::get(Operation::TokenStatus, &["tokens", "rev2", reference]).reading_json(|wire: Wire| Some(wire.valid_to))
}
