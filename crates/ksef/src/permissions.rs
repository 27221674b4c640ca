//! What a login may do in its context.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Call, Operation};

/// The permissions that Sluza uses.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::Display, strum::VariantArray,
)]
pub enum Permission {
    InvoiceWrite,
    InvoiceRead,
    Introspection,
}

/// The active permissions of the subject that has logged in.
pub fn granted() -> Call<BTreeSet<Permission>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Wire {
        permissions: Vec<Grant>,
        owner_permissions: Option<Vec<String>>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Grant {
        permission_scope: String,
        permission_state: String,
    }
    let request = Call::post(Operation::OwnGrants, &["permissions", "query", "personal", "grants"]);
    request.query("pageSize=100").json(&json!({})).reading_json(|wire: Wire| {
        let active = wire.permissions.into_iter().filter(|grant| grant.permission_state == "Active");
        let names = active.map(|grant| grant.permission_scope).chain(wire.owner_permissions.unwrap_or_default());
        Some(names.filter_map(|name| name.parse().ok()).collect())
    })
}

/// What an access token says of itself. A KSeF token can have fewer permissions than the person who made it.
///
/// The claim is not part of the contract, so `None` only means that it cannot be read or does not list them.
pub fn of_access_token(token: &SecretString) -> Option<BTreeSet<Permission>> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.expose_secret().split('.').nth(1)?).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    let names: Vec<String> = serde_json::from_str(claims["per"].as_str()?).ok()?;
    (!names.iter().any(|name| name == "Owner")).then(|| names.iter().filter_map(|name| name.parse().ok()).collect())
}
