//! Validating a JWT against the authorities that its issuer names, and remembering the ones that passed.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::future::join_all;
use serde_json::Value;
use sluza_http::{CustomerFinder, SettingsError};

use crate::Settings;
use crate::authority::{KeySet, KeySource};
use crate::claims::{self, Requirement};
use crate::denial::Denial;
use crate::keys::{ALGORITHMS, Key};
use crate::metrics::Metrics;
use crate::settings::AuthoritySettings;

const MAX_CACHED: usize = 100_000;
const TENANT: &str = "{tenantid}";
const UNREACHABLE: Denial = Denial::Unavailable("The token's authority cannot be reached.");

/// Who is calling.
pub(crate) struct Identity {
    /// Its counter, if it has a subject. A `#` parts issuer and subject, since a colon may stand in either.
    pub(crate) key: Option<Arc<str>>,
    /// The CustomerIds in the token's `customer_claim`.
    pub(crate) customers: Vec<String>,
    /// Only those that some route reads.
    pub(crate) claims: Value,
    /// The places in the settings of the authorities that accept it.
    pub(crate) authorities: Vec<usize>,
    /// In Unix seconds, with the allowed skew.
    expires_at: f64,
    signers: Vec<Weak<Key>>,
}

/// One with several tenants is here once for each.
struct Authority {
    place: usize,
    tenant: Option<String>,
    audiences: Vec<String>,
    subject_claims: Vec<String>,
    requirements: Vec<Requirement>,
    keys: Arc<KeySet>,
}

pub(crate) struct Tokens {
    by_issuer: HashMap<String, Vec<Authority>>,
    /// Those whose issuer is the one that their discovery document states.
    discovered: Vec<Authority>,
    skew: Duration,
    customer_claim: Option<String>,
    kept_claims: BTreeSet<String>,
    /// By each token's SHA-256, so that no token is kept.
    verified: quick_cache::sync::Cache<[u8; 32], Arc<Identity>>,
    metrics: Arc<Metrics>,
}

/// Nothing in it is verified.
struct Parts<'a> {
    header: Value,
    claims: Value,
    message: &'a str,
    signature: &'a str,
}

fn unix_now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

fn with_tenant(issuer: &str, tenant: Option<&str>) -> String {
    issuer.replace(TENANT, tenant.unwrap_or(TENANT))
}

fn with_other_ending(issuer: &str) -> String {
    issuer.strip_suffix('/').map_or_else(|| format!("{issuer}/"), str::to_owned)
}

impl<'a> Parts<'a> {
    fn read(token: &'a [u8]) -> Option<Self> {
        let (message, signature) = str::from_utf8(token).ok()?.rsplit_once('.')?;
        let (header, claims) = message.split_once('.')?;
        let json = |part: &str| {
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(part).ok()?).ok().filter(Value::is_object)
        };
        Some(Self { header: json(header)?, claims: json(claims)?, message, signature })
    }
}

fn check(authority: &AuthoritySettings) -> Result<(), &'static str> {
    let issuer = authority.issuer.as_deref().unwrap_or_default();
    let is_for_any_tenant =
        ["/common/", "/organizations/"].iter().any(|part| issuer.contains(&format!("microsoftonline.com{part}")));
    match (issuer.contains(TENANT), authority.tenants.is_empty()) {
        _ if issuer.contains('#') => Err("an issuer has no #"),
        _ if issuer.ends_with(".auth0.com") => {
            Err("Auth0's issuers end with a slash, so this one would refuse every token")
        }
        _ if is_for_any_tenant => Err("no token has this issuer; write {tenantid} in its place, and list the tenants"),
        (true, true) => Err("its issuer has {tenantid}, so list the ids of the allowed tenants as `tenants`"),
        (false, false) if authority.issuer.is_some() => Err("`tenants` needs {tenantid} in the issuer"),
        _ if authority.subject_claims.as_ref().is_some_and(Vec::is_empty) => Err("subject_claims needs a claim"),
        _ => Ok(()),
    }
}

impl Authority {
    /// Returns the key that has signed the token.
    async fn verify(&self, token: &Parts<'_>, algorithm: &str) -> Result<Weak<Key>, Denial> {
        let (id, claims, bad) = (token.header["kid"].as_str(), &token.claims, Denial::BadToken);
        let named = || -> Vec<Arc<Key>> {
            let is_named = |key: &&Arc<Key>| id.is_none() || key.id().is_none() || key.id() == id;
            self.keys.keys.load().iter().filter(is_named).cloned().collect()
        };
        if named().is_empty() {
            self.keys.refetch().await;
            if self.keys.is_unknown() {
                return Err(UNREACHABLE);
            }
        }
        let signer =
            named().into_iter().find(|key| key.has_signed(algorithm, token.message.as_bytes(), token.signature));
        let signer = signer.ok_or(bad("no key of its issuer has signed it"))?;
        if !self.audiences.is_empty()
            && !claims::values(&claims["aud"]).any(|own| self.audiences.iter().any(|wanted| *wanted == own))
        {
            return Err(bad("it is not for this audience"));
        }
        if self.tenant.as_ref().zip(claims.get("tid")).is_some_and(|(tenant, own)| own != tenant) {
            return Err(bad("its tenant is not its issuer's"));
        }
        let has_claims = self.requirements.iter().all(|own| own.is_met(claims));
        if has_claims { Ok(Arc::downgrade(&signer)) } else { Err(Denial::LACKS_CLAIM) }
    }

    /// The key names the claim unless that is `sub`, so that values of different claims never share a counter.
    fn counter(&self, issuer: &str, claims: &Value) -> Option<Arc<str>> {
        self.subject_claims.iter().find_map(|name| {
            let subject = claims::find(claims, name).as_str().filter(|subject| !subject.trim().is_empty())?;
            let kind = if name == "sub" { String::new() } else { format!("({name})") };
            Some(format!("identity{kind}:{issuer}#{subject}").into())
        })
    }
}

impl Tokens {
    /// Keeps the keys that `previous` fetched from the same place, but not its tokens: the rules may have changed.
    pub(crate) fn new(
        settings: &Settings,
        kept_claims: BTreeSet<String>,
        previous: Option<&Tokens>,
        metrics: &Arc<Metrics>,
    ) -> Result<Self, SettingsError> {
        let mut tokens = Self {
            by_issuer: HashMap::new(),
            discovered: Vec::new(),
            skew: settings.clock_skew.0,
            customer_claim: settings.customer_claim.clone(),
            kept_claims,
            verified: quick_cache::sync::Cache::new(MAX_CACHED),
            metrics: metrics.clone(),
        };
        let fetched =
            previous.into_iter().flat_map(Self::key_sets).filter(|own| !matches!(own.source, KeySource::File(_)));
        let mut key_sets: Vec<Arc<KeySet>> = fetched.cloned().collect();
        for (place, own) in settings.authorities.iter().enumerate() {
            let fail = |cause: &str| SettingsError::of(&format!("the authority {}", own.name()), cause);
            check(own).map_err(fail)?;
            if settings.authorities[..place].iter().any(|other| other.name() == own.name()) {
                return Err(fail("it is there twice; if that is meant, give each a name"));
            }
            if own.audiences.is_empty() {
                let issuer = own.name();
                tracing::warn!(
                    issuer,
                    "the authority has no audiences, so tokens that it issued for any other API pass too"
                );
            }
            let tenants = own.tenants.iter().map(|tenant| Some(tenant.to_lowercase()));
            for tenant in tenants.chain(own.tenants.is_empty().then_some(None)) {
                let issuer = own.issuer.as_ref().map(|issuer| with_tenant(issuer, tenant.as_deref()));
                let source = KeySource::of(own, issuer.as_deref(), &settings.folder)?;
                let known = key_sets.iter().find(|known| known.source == source).cloned();
                let keys = known.map_or_else(|| KeySet::new(own.name(), source, metrics.clone()).map(Arc::new), Ok)?;
                key_sets.push(keys.clone());
                issuer.map_or(&mut tokens.discovered, |issuer| tokens.by_issuer.entry(issuer).or_default()).push(
                    Authority {
                        place,
                        tenant,
                        audiences: own.audiences.clone(),
                        subject_claims: own.subject_claims.clone().unwrap_or_else(|| vec!["sub".into()]),
                        requirements: Requirement::all(&own.required_claims)?,
                        keys,
                    },
                );
            }
        }
        Ok(tokens)
    }

    fn key_sets(&self) -> impl Iterator<Item = &Arc<KeySet>> {
        self.by_issuer.values().flatten().chain(&self.discovered).map(|authority| &authority.keys)
    }

    pub(crate) fn refresh_keys_older_than(&self, age: Duration) {
        self.key_sets().for_each(|keys| keys.refresh_if_older(age));
    }

    /// Fetches the keys, and says what would make an authority refuse every token.
    pub(crate) async fn check_issuers(&self) -> Result<(), SettingsError> {
        join_all(self.key_sets().map(KeySet::refetch)).await;
        let is_stated =
            |issuer: &str, own: &Authority| own.keys.stated_issuer.load().as_deref().is_some_and(|own| own == issuer);
        for (issuer, authorities) in &self.by_issuer {
            let stated = with_other_ending(issuer);
            if !self.by_issuer.contains_key(&stated) && authorities.iter().any(|own| is_stated(&stated, own)) {
                let cause = format!("it calls itself {stated}, so every token would be refused; mind the last slash");
                return Err(SettingsError::of(&format!("the authority {issuer}"), cause));
            }
        }
        let lacks_tenants = |own: &Authority| {
            own.tenant.is_none() && own.keys.stated_issuer.load().as_deref().is_some_and(|own| own.contains(TENANT))
        };
        match self.discovered.iter().any(lacks_tenants) {
            true => {
                Err(SettingsError::of("authorities", "one states an issuer with {tenantid}, so list its `tenants`"))
            }
            false => Ok(()),
        }
    }

    pub(crate) async fn identify(&self, token: &[u8], customers: &CustomerFinder) -> Result<Arc<Identity>, Denial> {
        let fingerprint: [u8; 32] = digest(&SHA256, token).as_ref().try_into().expect("SHA-256 has 32 bytes");
        let is_still_good = |identity: &Arc<Identity>| {
            unix_now() < identity.expires_at && identity.signers.iter().all(|key| key.strong_count() > 0)
        };
        if let Some(identity) = self.verified.get(&fingerprint).filter(is_still_good) {
            return Ok(identity);
        }
        self.metrics.token_verifications.inc();
        // Boxed, so that the common path's future stays small.
        let (identity, is_final) = Box::pin(self.verify(token, customers)).await?;
        let identity = Arc::new(identity);
        if is_final {
            self.verified.insert(fingerprint, identity.clone());
        }
        Ok(identity)
    }

    async fn authorities_of(&self, issuer: &str) -> Result<Vec<&Authority>, Denial> {
        let unknown = || self.discovered.iter().filter(|own| own.keys.is_unknown());
        let mut found = Vec::from_iter(self.by_issuer.get(issuer).into_iter().flatten());
        if found.is_empty() {
            join_all(unknown().map(|own| own.keys.refetch())).await;
        }
        found.extend(self.discovered.iter().filter(|own| {
            let stated =
                own.keys.stated_issuer.load().as_deref().map(|stated| with_tenant(stated, own.tenant.as_deref()));
            stated.is_some_and(|stated| stated == issuer && !stated.contains('#'))
        }));
        match found.is_empty() {
            false => Ok(found),
            true if self.by_issuer.contains_key(&with_other_ending(issuer)) => {
                Err(Denial::BadToken("its issuer differs from the trusted one by the last slash"))
            }
            true if unknown().next().is_some() => Err(UNREACHABLE),
            true => Err(Denial::BadToken("its issuer is not trusted")),
        }
    }

    /// Also says whether each authority has had its say.
    async fn verify(&self, token: &[u8], customers: &CustomerFinder) -> Result<(Identity, bool), Denial> {
        let bad = Denial::BadToken;
        let token = Parts::read(token).ok_or(bad("it is malformed"))?;
        let algorithm = token.header["alg"].as_str().filter(|name| ALGORITHMS.contains(name));
        let algorithm = algorithm.ok_or(bad("its algorithm is not supported"))?;
        if token.header.get("crit").is_some() {
            return Err(bad("it has a critical header that is not supported"));
        }
        // Unverified, the issuer only chooses the keys that must then verify it.
        let (claims, issuer) = (&token.claims, token.claims["iss"].as_str().unwrap_or_default());
        let (mut accepting, mut signers, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
        for authority in self.authorities_of(issuer).await? {
            match authority.verify(&token, algorithm).await {
                Ok(signer) => {
                    accepting.push(authority);
                    signers.push(signer);
                }
                Err(refusal) => refusals.push(refusal),
            }
        }
        if let Some(refusal) = refusals.first().filter(|_| accepting.is_empty()) {
            return Err(*refusal);
        }

        let (now, skew) = (unix_now(), self.skew.as_secs_f64());
        let expires_at = claims["exp"].as_f64().ok_or(bad("it has no expiry"))? + skew;
        if now >= expires_at {
            return Err(bad("it has expired"));
        }
        if claims.get("nbf").is_some_and(|start| start.as_f64().is_none_or(|start| now + skew < start)) {
            return Err(bad("it is not valid yet"));
        }
        let claimed = self.customer_claim.as_ref().map_or(&Value::Null, |name| claims::find(claims, name));
        let identity = Identity {
            key: accepting.iter().find_map(|authority| authority.counter(issuer, claims)),
            customers: claims::values(claimed).filter_map(|id| customers.canonical(&id)).collect(),
            claims: self.kept_claims.iter().map(|name| (name.clone(), claims::find(claims, name).clone())).collect(),
            authorities: accepting.iter().map(|authority| authority.place).collect(),
            expires_at,
            signers,
        };
        Ok((identity, !refusals.contains(&UNREACHABLE) && !self.discovered.iter().any(|own| own.keys.is_unknown())))
    }
}

impl Identity {
    pub(crate) fn key(&self) -> Result<&Arc<str>, Denial> {
        self.key.as_ref().ok_or(Denial::BadToken("it has no subject"))
    }
}
