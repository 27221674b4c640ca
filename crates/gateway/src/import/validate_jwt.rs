//! `validate-jwt`, as authorities.

use url::Url;

use super::markup::Element;
use super::meaning::Meaning;
use super::scope::{Outcome, Reading, allow_only, unknown_child};
use crate::settings::{AuthoritySettings, ClaimValues, RequiredClaims};

const ATTRIBUTES: [&str; 9] = [
    "header-name",
    "token-value",
    "require-scheme",
    "failed-validation-httpcode",
    "failed-validation-error-message",
    "require-expiration-time",
    "require-signed-tokens",
    "clock-skew",
    "output-token-variable-name",
];

impl Reading<'_> {
    fn token_header(&self, policy: &Element) -> Outcome<String> {
        let named = self.attribute(policy, "header-name")?.map(|name| name.to_lowercase());
        let found = match (named, policy.attribute("token-value")) {
            (Some(name), None) => {
                self.variables.get(&format!("header:{name}")).cloned().unwrap_or(Some(Meaning::Header(name)))
            }
            (None, Some(value)) => Some(self.meaning(value)?),
            _ => None,
        };
        let scheme = self.attribute(policy, "require-scheme")?;
        match found {
            _ if scheme.is_some_and(|own| !own.eq_ignore_ascii_case("bearer")) => {
                Err("its scheme is not Bearer".into())
            }
            Some(Meaning::Header(name)) => Ok(name),
            _ => Err("the token must come from one header".into()),
        }
    }

    fn required_claims(&self, list: &Element) -> Outcome<RequiredClaims> {
        let mut required = RequiredClaims::new();
        for claim in &list.children {
            allow_only(claim, &["name", "match", "separator"])?;
            let (name, values) = (self.needed(claim, "name")?, self.texts(claim, "value")?);
            // Here a scope is split at spaces unless the settings say otherwise, and in APIM it is not.
            let separator = self.attribute(claim, "separator")?;
            let separator = separator.or(matches!(name.as_str(), "scope" | "scp").then(String::new));
            let values = match self.attribute(claim, "match")?.map(|own| own.to_lowercase()).as_deref() {
                Some("any") => ClaimValues::Any { any: values, separator },
                Some("all") | None => ClaimValues::All { all: values, separator },
                Some(_) => return Err("a claim's match is neither all nor any".into()),
            };
            if claim.name != "claim" || required.insert(name, values).is_some() {
                return Err(format!("line {} is not a claim, or names one a second time", claim.line));
            }
        }
        Ok(required)
    }

    pub(super) fn validate_jwt(&mut self, policy: &Element) -> Outcome {
        allow_only(policy, &ATTRIBUTES)?;
        if self.is(policy, "require-expiration-time", "false")? || self.is(policy, "require-signed-tokens", "false")? {
            return Err("the gateway always demands a signature and an expiry".into());
        }
        let (header, mut shared) = (self.token_header(policy)?, AuthoritySettings::default());
        let (mut urls, mut issuers) = (Vec::<Url>::new(), Vec::new());
        for part in &policy.children {
            match part.name.as_str() {
                "openid-config" => {
                    urls.push(self.needed(part, "url")?.parse().map_err(|_| "its openid-config is not a URL")?)
                }
                "issuers" => issuers.extend(self.texts(part, "issuer")?.into_iter().map(Some)),
                "audiences" => shared.audiences.extend(self.texts(part, "audience")?),
                "required-claims" if shared.required_claims.is_empty() => {
                    shared.required_claims = self.required_claims(part)?
                }
                "issuer-signing-keys" => {
                    return Err("the gateway takes public keys from a JWKS, and no shared secret".into());
                }
                _ => return unknown_child(part),
            }
        }
        let is_for_any_tenant =
            |url: &Url| ["/common/", "/organizations/"].iter().any(|part| url.path().starts_with(part));
        if urls.is_empty() || (issuers.is_empty() && urls.iter().any(is_for_any_tenant)) {
            return Err("it needs an openid-config, and with one for all tenants also their issuers".into());
        }
        issuers.extend(issuers.is_empty().then_some(None));
        let pairs = urls.iter().flat_map(|url| issuers.iter().map(move |issuer| (Some(url.clone()), issuer.clone())));
        let authorities = pairs
            .map(|(discovery_url, issuer)| AuthoritySettings { issuer, discovery_url, ..shared.clone() })
            .collect();
        let is_same_header = self.scope.route.token_header.as_deref().unwrap_or("authorization") == header;
        if self.scope.authorities.as_ref().is_some_and(|earlier| *earlier != authorities || !is_same_header) {
            return Err("a token would have to pass two different checks, and a route has one".into());
        }
        if let Some(name) = self.attribute(policy, "output-token-variable-name")? {
            self.variables.insert(name, Some(Meaning::Token(header.clone())));
        }
        self.scope.clock_skew = self.seconds(policy, "clock-skew")?;
        self.scope.route.refusal_status =
            self.number(policy, "failed-validation-httpcode")?.filter(|status| *status != 401);
        self.scope.route.refusal_message = self.attribute(policy, "failed-validation-error-message")?;
        self.scope.route.token_header = Some(header).filter(|name| name != "authorization");
        self.scope.authorities = Some(authorities);
        Ok(())
    }
}
