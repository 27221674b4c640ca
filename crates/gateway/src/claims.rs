//! Reading a token's claims, and the values that an authority or a route demands of them.

use std::borrow::Cow;

use serde_json::Value;
use sluza_http::SettingsError;

use crate::settings::{ClaimValues, RequiredClaims};

pub(crate) struct Requirement {
    pub(crate) claim: String,
    /// With none, the claim only has to be there.
    values: Vec<String>,
    needs_all: bool,
    separator: Option<String>,
}

/// A name with dots may also be a path into objects, such as Keycloak's `realm_access.roles`.
pub(crate) fn find<'a>(claims: &'a Value, name: &str) -> &'a Value {
    claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |inner, part| &inner[part]))
}

/// A claim's one value or its list, as text.
pub(crate) fn values(claim: &Value) -> impl Iterator<Item = Cow<'_, str>> {
    let all = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
    all.iter().filter(|one| !one.is_null()).map(|one| one.as_str().map_or_else(|| one.to_string().into(), Cow::from))
}

/// With commas between its values, as APIM gives a claim.
pub(crate) fn joined(claim: &Value) -> String {
    Vec::from_iter(values(claim)).join(",")
}

impl Requirement {
    pub(crate) fn all(settings: &RequiredClaims) -> Result<Vec<Self>, SettingsError> {
        let one = |(claim, wanted): (&String, &ClaimValues)| {
            let (values, needs_all, separator) = match wanted.clone() {
                ClaimValues::Plain(all) => (all.as_slice().to_vec(), true, None),
                ClaimValues::All { all, separator } => (all, true, separator),
                ClaimValues::Any { any, .. } if any.is_empty() => {
                    return Err(SettingsError::of("required_claims", format!("`any` of {claim} needs a value")));
                }
                ClaimValues::Any { any, separator } => (any, false, separator),
            };
            // OAuth lists scopes in one text.
            let separator = separator.or(matches!(claim.as_str(), "scope" | "scp").then(|| " ".into()));
            Ok(Self { claim: claim.clone(), values, needs_all, separator: separator.filter(|own| !own.is_empty()) })
        };
        settings.iter().map(one).collect()
    }

    pub(crate) fn is_met(&self, claims: &Value) -> bool {
        let claim = find(claims, &self.claim);
        let has = |wanted: &String| {
            values(claim).any(|own| match &self.separator {
                Some(separator) => own.split(separator).any(|part| part == wanted),
                None => own == **wanted,
            })
        };
        values(claim).next().is_some()
            && if self.needs_all { self.values.iter().all(has) } else { self.values.iter().any(has) }
    }
}
