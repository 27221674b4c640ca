//! Validating a JWT against the authority that its issuer names, and remembering the ones that passed.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use aws_lc_rs::digest::{SHA256, digest};
use jsonwebtoken::Validation;
use jsonwebtoken::errors::ErrorKind;
use serde_json::Value;
use sluza_http::{CustomerFinder, SettingsError};

use crate::Settings;
use crate::authority::{Key, KeySet, KeySource};
use crate::denial::Denial;
use crate::metrics::Metrics;

const MAX_CACHED: usize = 100_000;

/// Who is calling.
pub(crate) struct Identity {
    /// Its counter. A `#` parts issuer and subject, since a colon may stand in either.
    pub(crate) key: Arc<str>,
    /// The CustomerIds in the token's `customer_claim`.
    pub(crate) customers: Vec<String>,
    /// In Unix seconds, with the allowed skew.
    expires_at: f64,
    signer: Weak<Key>,
}

struct Authority {
    audiences: Vec<String>,
    keys: Arc<KeySet>,
}

pub(crate) struct Tokens {
    authorities: HashMap<String, Authority>,
    skew: Duration,
    customer_claim: Option<String>,
    /// By each token's SHA-256, so that no token is kept.
    verified: quick_cache::sync::Cache<[u8; 32], Arc<Identity>>,
    metrics: Arc<Metrics>,
}

fn unix_now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

impl Tokens {
    /// Keeps the keys that `previous` fetched from the same place, but not its tokens: the rules may have changed.
    pub(crate) fn new(
        settings: &Settings,
        previous: Option<&Tokens>,
        metrics: &Arc<Metrics>,
    ) -> Result<Self, SettingsError> {
        let mut authorities = HashMap::new();
        for authority in &settings.authorities {
            let (issuer, source) = (&authority.issuer, KeySource::of(authority, &settings.folder)?);
            let known = previous.and_then(|previous| previous.authorities.get(issuer)).map(|known| known.keys.clone());
            let keys = match known.filter(|known| known.source == source && !matches!(source, KeySource::File(_))) {
                Some(keys) => keys,
                None => Arc::new(KeySet::new(issuer, source, metrics.clone())?),
            };
            if issuer.contains('#')
                || authorities
                    .insert(issuer.clone(), Authority { audiences: authority.audiences.clone(), keys })
                    .is_some()
            {
                return Err(SettingsError::of(
                    "authorities",
                    format!("the issuer {issuer} is there twice, or has a #"),
                ));
            }
            if authority.audiences.is_empty() {
                tracing::warn!(
                    issuer,
                    "the authority has no audiences, so tokens that it issued for any other API pass too"
                );
            }
        }
        if authorities.is_empty() {
            return Err(SettingsError::of(
                "authorities",
                "add a [[gateway.authorities]] table with the issuer of your tokens",
            ));
        }
        let (skew, customer_claim) = (settings.clock_skew.0, settings.customer_claim.clone());
        Ok(Self {
            authorities,
            skew,
            customer_claim,
            verified: quick_cache::sync::Cache::new(MAX_CACHED),
            metrics: metrics.clone(),
        })
    }

    pub(crate) fn refresh_keys_older_than(&self, age: Duration) {
        self.authorities.values().for_each(|authority| authority.keys.refresh_if_older(age));
    }

    pub(crate) async fn identify(&self, token: &[u8], customers: &CustomerFinder) -> Result<Arc<Identity>, Denial> {
        let fingerprint: [u8; 32] = digest(&SHA256, token).as_ref().try_into().expect("SHA-256 has 32 bytes");
        let is_still_good =
            |identity: &Arc<Identity>| unix_now() < identity.expires_at && identity.signer.strong_count() > 0;
        if let Some(identity) = self.verified.get(&fingerprint).filter(is_still_good) {
            return Ok(identity);
        }
        self.metrics.token_verifications.inc();
        // Boxed, so that the common path's future stays small.
        let identity = Arc::new(Box::pin(self.verify(token, customers)).await?);
        self.verified.insert(fingerprint, identity.clone());
        Ok(identity)
    }

    async fn verify(&self, token: &[u8], customers: &CustomerFinder) -> Result<Identity, Denial> {
        let bad = Denial::BadToken;
        // Unverified, it only chooses the keys that must then verify it.
        let unverified =
            jsonwebtoken::dangerous::insecure_decode::<Value>(token).map_err(|_| bad("it is malformed"))?;
        let (header, claims) = (unverified.header, unverified.claims);
        let (issuer, authority) = claims["iss"]
            .as_str()
            .and_then(|issuer| self.authorities.get_key_value(issuer))
            .ok_or(bad("its issuer is not trusted"))?;

        let named = || -> Vec<Arc<Key>> {
            let is_named =
                |key: &&Arc<Key>| header.kid.is_none() || key.id().is_none() || key.id() == header.kid.as_deref();
            authority.keys.keys.load().iter().filter(is_named).cloned().collect()
        };
        if named().is_empty() {
            authority.keys.refetch().await;
            if authority.keys.is_unknown() {
                return Err(Denial::Unavailable("The token's authority cannot be reached."));
            }
        }

        let mut validation = Validation::new(header.alg);
        (validation.validate_exp, validation.validate_aud) = (false, !authority.audiences.is_empty());
        validation.set_required_spec_claims(if validation.validate_aud { &["aud"] } else { &[] as &[&str] });
        validation.set_audience(&authority.audiences);
        let mut verdict = Err(bad("no key of its issuer has signed it"));
        for key in named().iter().filter(|key| key.allows(header.alg)) {
            match jsonwebtoken::decode::<serde::de::IgnoredAny>(token, &key.decoding, &validation)
                .map_err(|error| error.into_kind())
            {
                Ok(_) => verdict = Ok(Arc::downgrade(key)),
                Err(ErrorKind::InvalidAudience | ErrorKind::MissingRequiredClaim(_)) => {
                    verdict = Err(bad("it is not for this audience"))
                }
                Err(_) => continue,
            }
            break;
        }
        let signer = verdict?;

        let (now, skew) = (unix_now(), self.skew.as_secs_f64());
        let expires_at = claims["exp"].as_f64().ok_or(bad("it has no expiry"))? + skew;
        if now >= expires_at {
            return Err(bad("it has expired"));
        }
        if claims.get("nbf").is_some_and(|start| start.as_f64().is_none_or(|start| now + skew < start)) {
            return Err(bad("it is not valid yet"));
        }
        let subject =
            claims["sub"].as_str().filter(|subject| !subject.trim().is_empty()).ok_or(bad("it has no subject"))?;
        let claimed = self.customer_claim.as_ref().map_or(&Value::Null, |name| &claims[name]);
        let claimed = claimed.as_array().map_or(std::slice::from_ref(claimed), Vec::as_slice);
        let canonical =
            |id: &Value| customers.canonical(&id.as_str().map(str::to_owned).or(id.as_u64().map(|id| id.to_string()))?);
        Ok(Identity {
            key: format!("identity:{issuer}#{subject}").into(),
            customers: claimed.iter().filter_map(canonical).collect(),
            expires_at,
            signer,
        })
    }
}
