//! Reading credentials from their files or the environment.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use secrecy::SecretString;
use serde::Deserialize;
use sluza_app::{AppError, ContextCredentials, CredentialReader, read_secret, read_variable};
use sluza_domain::alerts::expires_soon;
use sluza_domain::{ContextId, CredentialMessage};
use sluza_engine::Credential;
use sluza_invoice::in_warsaw;
use sluza_ksef::Certificate;

use super::{ContextSettings, Settings};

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
    const RULE: &str =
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
pub(crate) struct Credentials(BTreeMap<CredentialSource, Credential>);

impl Credentials {
    pub(crate) fn read(settings: &Settings) -> Self {
        Self::read_some(settings, &Vec::from_iter(&settings.contexts))
    }

    fn read_some(settings: &Settings, contexts: &[&ContextSettings]) -> Self {
        let mut all = BTreeMap::new();
        for source in contexts.iter().map(|context| &context.sources).chain([&settings.shared]).flat_map(Sources::all) {
            all.entry(source.clone())
                .or_insert_with(|| source.read(settings).unwrap_or_else(|why| Credential::Unusable(why.into())));
        }
        Self(all)
    }

    pub(crate) fn of_contexts(&self, settings: &Settings) -> Vec<ContextCredentials> {
        settings.contexts.iter().map(|context| self.of_context(context)).collect()
    }

    fn of_context(&self, ContextSettings { id, sources, auto_offline, .. }: &ContextSettings) -> ContextCredentials {
        let certificate = |source: &CredentialSource| ContextCredentials::as_offline(self.0[source].clone());
        let missing = || Credential::Unusable(CredentialMessage::NotConfigured.into());
        ContextCredentials {
            context: id.clone(),
            login: sources.login.as_ref().map_or_else(missing, |source| self.0[source].clone()),
            offline: sources.offline.as_ref().and_then(certificate),
            auto_offline: *auto_offline,
            former: Vec::new(),
        }
    }

    pub(crate) fn shared(&self, settings: &Settings) -> sluza_app::SharedCredentials {
        let [login, offline] =
            [&settings.shared.login, &settings.shared.offline].map(|source| Some(self.0[source.as_ref()?].clone()));
        sluza_app::SharedCredentials { login, offline }
    }

    /// One for each certificate that expires within 30 days.
    pub(crate) fn expiry_warnings(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(|entry| {
            let (CredentialSource::Certificate { file, .. }, Credential::Certificate(certificate)) = entry else {
                return None;
            };
            let (left, day) =
                (certificate.not_after.duration_since(Timestamp::now()), in_warsaw(certificate.not_after).date());
            let warning = format!(
                "the certificate {} expires on {day}, in {} days; get a new one from the ministry's portal",
                file.display(),
                left.as_hours() / 24
            );
            expires_soon(certificate.not_after, Timestamp::now()).then_some(warning)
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

    fn read(&self, settings: &Settings) -> Result<Credential, CredentialMessage> {
        let token = |variable: Option<&str>, file: Option<&Path>| {
            let token =
                read_secret("token", variable, file, &settings.path(""))?.ok_or(CredentialMessage::NotConfigured)?;
            Ok(Credential::Token(token.into()))
        };
        let read = |file: &Path| {
            let path = settings.path(file);
            std::fs::read(&path).map_err(|error| CredentialMessage::FileUnreadable {
                file: path.display().to_string(),
                cause: error.to_string(),
            })
        };
        match self {
            Self::TokenEnv(variable) => token(Some(variable), None),
            Self::TokenFile(file) => token(None, Some(file)),
            Self::Certificate { file, private_key, password_env } => {
                let key = private_key.as_deref().map(read).transpose()?;
                let password = password_env.as_ref().map(|name| read_variable("password_env", name)).transpose()?;
                let certificate =
                    Certificate::read(&read(file)?, key.as_deref(), password.map(SecretString::from).as_ref())
                        .and_then(|certificate| certificate.check_validity(Timestamp::now()).map(|()| certificate));
                let names: Vec<String> = self.files().into_iter().map(|file| file.display().to_string()).collect();
                let unusable = |error| CredentialMessage::Certificate { files: Some(names.join(", ")), error };
                Ok(Credential::Certificate(Arc::new(certificate.map_err(unusable)?)))
            }
        }
    }
}

pub(crate) fn credential_reader(settings: Arc<Settings>) -> CredentialReader {
    Arc::new(move |wanted| {
        let is_wanted = |context: &&ContextSettings| wanted.contains(&ContextId::from(&context.id));
        let contexts: Vec<&ContextSettings> = settings.contexts.iter().filter(is_wanted).collect();
        let read = Credentials::read_some(&settings, &contexts);
        (contexts.into_iter().map(|context| read.of_context(context)).collect(), read.shared(&settings))
    })
}

pub(crate) fn variable_of(key: &str, name: &str) -> anyhow::Result<String> {
    Ok(read_variable(key, name).map_err(AppError::bad_request)?)
}
