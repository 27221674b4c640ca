//! Reading credentials from their files or the environment.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use jiff::{SignedDuration, Timestamp};
use secrecy::SecretString;
use serde::Deserialize;
use sluza_engine::{Credential, OfflineIssuer};
use sluza_invoice::in_warsaw;
use sluza_ksef::Certificate;

use super::{ContextSettings, Settings};

const EXPIRY_WARNING: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CredentialSource {
    TokenEnv(String),
    TokenFile(PathBuf),
    Certificate { file: PathBuf, private_key: Option<PathBuf>, password_env: Option<String> },
}

#[derive(Default)]
pub(super) struct Sources {
    pub(super) login: Option<CredentialSource>,
    pub(super) offline: Option<CredentialSource>,
}

impl Sources {
    pub(super) fn all(&self) -> impl Iterator<Item = &CredentialSource> {
        self.login.iter().chain(&self.offline)
    }
}

/// The keys that name a credential, in a context's table or in `[credentials]`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SourceTable {
    pub(super) token_env: Option<String>,
    pub(super) token_file: Option<PathBuf>,
    pub(super) certificate: Option<PathBuf>,
    pub(super) private_key: Option<PathBuf>,
    pub(super) password_env: Option<String>,
    pub(super) offline_certificate: Option<PathBuf>,
    pub(super) offline_private_key: Option<PathBuf>,
    pub(super) offline_password_env: Option<String>,
}

impl SourceTable {
    pub(super) const RULE: &str =
        "needs exactly one of token_env, token_file and certificate; private_key and password_env go with the last";

    pub(super) fn choose(mut self) -> Result<Sources, &'static str> {
        let offline = match (self.offline_certificate, self.offline_private_key, self.offline_password_env) {
            (None, None, None) => None,
            (None, ..) => return Err("needs offline_certificate beside offline_private_key or offline_password_env"),
            (Some(file), private_key, own_password) => {
                // Beside a token, password_env can only be meant for this key.
                let shared =
                    if self.certificate.is_some() { self.password_env.clone() } else { self.password_env.take() };
                Some(CredentialSource::Certificate { file, private_key, password_env: own_password.or(shared) })
            }
        };
        let login = match (self.token_env, self.token_file, self.certificate, (self.private_key, self.password_env)) {
            (None, None, None, (None, None)) => None,
            (Some(variable), None, None, (None, None)) => Some(CredentialSource::TokenEnv(variable)),
            (None, Some(file), None, (None, None)) => Some(CredentialSource::TokenFile(file)),
            (None, None, Some(file), (private_key, password_env)) => {
                Some(CredentialSource::Certificate { file, private_key, password_env })
            }
            _ => return Err(Self::RULE),
        };
        Ok(Sources { login, offline })
    }
}

/// Every context's credential, or why it cannot be used. One that many contexts share is read once.
pub(crate) struct Credentials(BTreeMap<CredentialSource, Result<Credential, String>>);

impl Credentials {
    pub(crate) fn read(settings: &Settings) -> Self {
        let mut all = BTreeMap::new();
        for source in settings.contexts.iter().flat_map(|context| context.sources.all()) {
            all.entry(source.clone()).or_insert_with(|| source.read(settings).map_err(|error| format!("{error:#}")));
        }
        Self(all)
    }

    pub(crate) fn of(&self, context: &ContextSettings) -> Result<Credential, String> {
        let missing = || Err(format!("it, or else [credentials], {}", SourceTable::RULE));
        context.sources.login.as_ref().map_or_else(missing, |source| self.0[source].clone())
    }

    /// One for each context that names an offline certificate.
    pub(crate) fn offline_issuers(&self, settings: &Settings) -> Vec<OfflineIssuer> {
        let issuer = |context: &ContextSettings| {
            let certificate = match self.0[context.sources.offline.as_ref()?].clone() {
                Ok(Credential::Certificate(certificate)) => Ok(certificate),
                other => Err(other.err()?),
            };
            Some(OfflineIssuer { context: context.id.clone(), certificate, is_automatic: context.auto_offline })
        };
        settings.contexts.iter().filter_map(issuer).collect()
    }

    /// One for each certificate that expires within 30 days.
    pub(crate) fn expiry_warnings(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(|entry| {
            let (CredentialSource::Certificate { file, .. }, Ok(Credential::Certificate(certificate))) = entry else {
                return None;
            };
            let (left, day) =
                (certificate.not_after.duration_since(Timestamp::now()), in_warsaw(certificate.not_after).date());
            let warning = format!(
                "the certificate {} expires on {day}, in {} days; get a new one from the ministry's portal",
                file.display(),
                left.as_hours() / 24
            );
            (left <= EXPIRY_WARNING).then_some(warning)
        })
    }
}

impl CredentialSource {
    pub(super) fn files(&self) -> Vec<&PathBuf> {
        match self {
            Self::TokenEnv(_) => Vec::new(),
            Self::TokenFile(file) => vec![file],
            Self::Certificate { file, private_key, .. } => [file].into_iter().chain(private_key).collect(),
        }
    }

    fn read(&self, settings: &Settings) -> anyhow::Result<Credential> {
        let read = |file: &Path| {
            std::fs::read(settings.path(file)).with_context(|| format!("cannot read {}", settings.path(file).display()))
        };
        match self {
            Self::TokenEnv(variable) => {
                token(&variable_of("token_env", variable)?, "the variable that token_env names")
            }
            Self::TokenFile(file) => token(
                &String::from_utf8(read(file)?).with_context(|| format!("{} is not UTF-8", file.display()))?,
                &file.display().to_string(),
            ),
            Self::Certificate { file, private_key, password_env } => {
                let password = |name: &String| variable_of("password_env", name).map(SecretString::from);
                let (key, password) =
                    (private_key.as_deref().map(read).transpose()?, password_env.as_ref().map(password).transpose()?);
                let certificate = Certificate::read(&read(file)?, key.as_deref(), password.as_ref())
                    .and_then(|certificate| certificate.check_validity(Timestamp::now()).map(|()| certificate));
                let names =
                    self.files().into_iter().map(|file| file.display().to_string()).collect::<Vec<_>>().join(" and ");
                Ok(Credential::Certificate(Arc::new(certificate.context(names)?)))
            }
        }
    }
}

pub(crate) fn variable_of(key: &str, name: &str) -> anyhow::Result<String> {
    sluza_server::read_variable(key, name).map_err(anyhow::Error::msg)
}

fn token(text: &str, place: &str) -> anyhow::Result<Credential> {
    let token = text.trim_start_matches('\u{feff}').trim();
    ensure!(!token.is_empty(), "{place} should hold its KSeF token, but is empty");
    Ok(Credential::Token(token.into()))
}
