//! From the sealed secrets of a stored context to credentials that the engine can use.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use sluza_domain::tenants::{SealedSecret, SecretPurpose, StoredContext, identifier};
use sluza_domain::{ContextId, CredentialMessage};
use sluza_engine::Credential;
use sluza_invoice::Hash;
use sluza_ksef::Certificate;

use super::credentials::{ContextCredentials, SharedCredentials};
use crate::KeySource;
use crate::encryption::Keyring;

/// A secret is a token after this prefix, or else a certificate with its key as PEM.
pub(crate) const TOKEN_PREFIX: &str = "token ";

/// Reading an RSA key takes milliseconds, so one that is in use is not read again.
pub(super) type CertificateCache = BTreeMap<Hash, Weak<Certificate>>;
type ReadKeyring = Result<Keyring, CredentialMessage>;

pub(super) struct Opener<'a> {
    keyring: LazyCell<ReadKeyring, Box<dyn FnOnce() -> ReadKeyring>>,
    shared: &'a SharedCredentials,
    certificates: &'a mut CertificateCache,
    unopened: BTreeSet<ContextId>,
}

impl<'a> Opener<'a> {
    pub(super) fn new(keys: &KeySource, shared: &'a SharedCredentials, certificates: &'a mut CertificateCache) -> Self {
        let keys = keys.clone();
        Self { keyring: LazyCell::new(Box::new(move || keys.read())), shared, certificates, unopened: BTreeSet::new() }
    }

    pub(super) fn open(&mut self, secret: &SealedSecret) -> Result<SecretString, CredentialMessage> {
        let opened = self.keyring.as_ref().map_err(Clone::clone).and_then(|keyring| keyring.open(secret));
        self.unopened.extend(opened.is_err().then(|| secret.owner.as_str().into()));
        opened
    }

    /// The owners of the secrets that could not be opened, and the keys that were tried on them.
    pub(super) fn into_unopened(self) -> (BTreeSet<ContextId>, Vec<String>) {
        let tried = if self.unopened.is_empty() { None } else { self.keyring.as_ref().ok().map(Keyring::ids) };
        (self.unopened, tried.unwrap_or_default())
    }

    fn read(&mut self, secret: &SealedSecret) -> Result<Credential, CredentialMessage> {
        let text = self.open(secret)?;
        if let Some(token) = text.expose_secret().strip_prefix(TOKEN_PREFIX) {
            return Ok(Credential::Token(token.into()));
        }
        let pem = text.expose_secret().as_bytes();
        let unusable = |error| CredentialMessage::Certificate { files: None, error };
        let cached = self.certificates.entry(Hash::of(pem)).or_default();
        let certificate = match cached.upgrade() {
            Some(certificate) => certificate,
            None => Arc::new(Certificate::read(pem, None, None).map_err(unusable)?),
        };
        *cached = Arc::downgrade(&certificate);
        // One that KSeF has just issued may not be valid yet by this host's clock.
        if Timestamp::now() > certificate.not_after {
            return Err(unusable(sluza_ksef::CertificateError::Expired(certificate.not_after)));
        }
        Ok(Credential::Certificate(certificate))
    }

    fn credential(&mut self, secret: &SealedSecret) -> Credential {
        self.read(secret).unwrap_or_else(|why| Credential::Unusable(why.into()))
    }

    /// `None` for a context that is erased.
    pub(super) fn credentials(&mut self, context: &StoredContext) -> Option<ContextCredentials> {
        let identifier = identifier::parse(&context.id).filter(|_| context.has_data())?;
        let lent = |purpose: SecretPurpose| context.secret_of(context.credential_of.as_ref()?, purpose);
        let login = match &context.credential_of {
            Some(_) => lent(SecretPurpose::Login).map(|secret| self.credential(secret)),
            None => self.shared.login.clone(),
        };
        let offline = context.own_secret(SecretPurpose::Offline).or_else(|| lent(SecretPurpose::Offline));
        let offline = offline.map(|secret| self.credential(secret)).or_else(|| self.shared.offline.clone());
        let logins = context.secrets.iter().filter(|secret| secret.purpose == SecretPurpose::Login);
        Some(ContextCredentials {
            context: identifier,
            login: login.unwrap_or_else(|| Credential::Unusable(CredentialMessage::NotConfigured.into())),
            former: logins.filter_map(|secret| self.read(secret).ok()).collect(),
            offline: offline.and_then(ContextCredentials::as_offline),
            auto_offline: context.settings.auto_offline,
        })
    }
}
