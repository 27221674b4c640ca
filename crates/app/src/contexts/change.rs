//! What a caller may set on a stored context, and the checks on it.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::Timestamp;
use secrecy::SecretString;
use serde::{Deserialize, Deserializer};
use sluza_domain::tenants::{ContextSettings, ContextSync, is_fit_name};
use sluza_domain::{CredentialMessage, Message, ReasonCode, TenantMessage};
use sluza_invoice::issuing::{SellerAddress, SellerDetails};
use sluza_ksef::{Certificate, CertificateError};
use sluza_stripe::AccountSettings;
use utoipa::ToSchema;

use super::opening::TOKEN_PREFIX;
use crate::error::{AppError, Result};

const MAX_NAME_CHARS: usize = 200;
/// As FA(3) has it for a name and for a line of an address.
const MAX_SELLER_CHARS: usize = 512;
/// Every node holds the settings of all contexts in memory.
const MAX_TEXT_BYTES: usize = 8_000;

/// A field that is left out keeps its value, and null clears it. It has no `Debug`, since it holds secrets.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ContextChange {
    #[serde(default, deserialize_with = "given")]
    pub name: Option<Option<String>>,
    /// `name` and `address`, for invoices from JSON and Stripe.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Object>)]
    pub seller: Option<Option<SellerDetails>>,
    /// A PNG or JPEG in Base64.
    #[serde(default, deserialize_with = "given")]
    pub logo: Option<Option<String>>,
    /// Without one, the context uses `[credentials]` of the settings file.
    #[serde(default, deserialize_with = "given")]
    pub credential: Option<Option<CredentialInput>>,
    #[serde(default, deserialize_with = "given")]
    pub offline_certificate: Option<Option<CredentialInput>>,
    pub auto_offline: Option<bool>,
    /// Whether Sluza gets new certificates before these expire. It does by default.
    pub renew_certificates: Option<bool>,
    /// `api_key`, `webhook_secret` and the settings of `[contexts.stripe]`. A secret that is left out is kept.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Object>)]
    pub stripe: Option<Option<serde_json::Map<String, serde_json::Value>>>,
    /// `scheduled`, and `since` as a day.
    #[schema(value_type = Option<Object>)]
    pub sync: Option<ContextSync>,
}

/// Exactly one of `token`, `certificate` and `same_as`.
#[derive(Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CredentialInput {
    pub token: Option<String>,
    /// PEM, or a DER or PKCS#12 file in Base64.
    pub certificate: Option<String>,
    /// PEM, or a file in Base64. PKCS#12 needs none.
    pub private_key: Option<String>,
    pub password: Option<String>,
    /// Another stored context, whose credential this one shares, also after that is renewed or replaced.
    pub same_as: Option<String>,
}

/// Tells null from a field that is left out.
fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

pub(super) fn invalid(message: impl Into<Message>) -> AppError {
    AppError::new(ReasonCode::InvalidCredential, message)
}

/// A file's bytes in the form that the fields take.
pub fn encode_file(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn decode_file(field: &str, text: &str) -> Result<Vec<u8>> {
    if text.contains("-----BEGIN") {
        return Ok(text.trim_start().into());
    }
    let decoded = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
    decoded.map_err(|_| AppError::bad_request(TenantMessage::NotPemOrBase64 { field: field.into() }))
}

impl CredentialInput {
    pub fn read_certificate(&self) -> Result<Certificate> {
        let Self { token: None, certificate: Some(certificate), private_key, password, same_as: None } = self else {
            return Err(AppError::bad_request(TenantMessage::AmbiguousCredential));
        };
        let key = private_key.as_deref().map(|key| decode_file("private_key", key)).transpose()?;
        let password = password.as_deref().filter(|password| !password.is_empty()).map(SecretString::from);
        let read = Certificate::read(&decode_file("certificate", certificate)?, key.as_deref(), password.as_ref());
        read.and_then(|own| own.check_validity(Timestamp::now()).map(|()| own)).map_err(unusable)
    }

    /// The text to seal. It is `None` for the credential of another context.
    fn login_secret(&self) -> Result<Option<SecretString>> {
        match self {
            Self { token: None, certificate: None, private_key: None, password: None, same_as: Some(_) } => Ok(None),
            Self { token: Some(token), certificate: None, private_key: None, password: None, same_as: None } => {
                let token = token.trim_start_matches('\u{feff}').trim();
                let secret = is_fit_name(token, MAX_TEXT_BYTES).then(|| Some(format!("{TOKEN_PREFIX}{token}").into()));
                secret.ok_or_else(|| invalid(TenantMessage::InvalidToken))
            }
            _ => Ok(Some(self.read_certificate()?.to_pem_with_key())),
        }
    }

    fn offline_secret(&self) -> Result<SecretString> {
        let certificate = self.read_certificate()?;
        sluza_domain::invoice::offline::check_certificate_type(&certificate).map_err(invalid)?;
        Ok(certificate.to_pem_with_key())
    }
}

fn unusable(error: CertificateError) -> AppError {
    invalid(CredentialMessage::Certificate { files: None, error })
}

/// The parts of a change that take time to check. `None` keeps a part, and `Some(None)` clears it.
pub(super) struct CheckedFiles {
    pub(super) login: Option<SecretString>,
    pub(super) offline: Option<Option<SecretString>>,
    pub(super) logo: Option<Option<Vec<u8>>>,
}

fn is_fit_seller(SellerDetails { name, address }: &SellerDetails) -> bool {
    let is_fit = |text: &String| (1..=MAX_SELLER_CHARS).contains(&text.trim().chars().count());
    is_fit(name)
        && match address {
            SellerAddress::Line(line) => is_fit(line),
            SellerAddress::Parts { line1, line2, country } => {
                is_fit(line1) && line2.iter().chain(country).all(|text| text.chars().count() <= MAX_SELLER_CHARS)
            }
        }
}

impl ContextChange {
    pub(super) const STRIPE_SECRETS: [&str; 2] = ["api_key", "webhook_secret"];

    pub(super) fn check_files(&self) -> Result<CheckedFiles> {
        let logo = |text: &String| {
            let bytes = decode_file("logo", text).ok().filter(|bytes| sluza_render::Logo::read(bytes).is_ok());
            bytes.ok_or_else(|| AppError::bad_request(TenantMessage::InvalidLogo))
        };
        let offline = |given: &Option<CredentialInput>| given.as_ref().map(CredentialInput::offline_secret).transpose();
        Ok(CheckedFiles {
            login: self.credential.iter().flatten().next().map(CredentialInput::login_secret).transpose()?.flatten(),
            offline: self.offline_certificate.as_ref().map(offline).transpose()?,
            logo: self.logo.as_ref().map(|given| given.as_ref().map(logo).transpose()).transpose()?,
        })
    }

    pub(super) fn apply_to(&self, settings: &mut ContextSettings) -> std::result::Result<(), TenantMessage> {
        if let Some(name) = &self.name {
            settings.name = name.as_deref().map(|name| name.trim().to_owned());
        }
        self.seller.iter().for_each(|seller| settings.seller.clone_from(seller));
        settings.auto_offline = self.auto_offline.unwrap_or(settings.auto_offline);
        settings.is_renewal_off = self.renew_certificates.map_or(settings.is_renewal_off, |renews| !renews);
        settings.sync = self.sync.unwrap_or(settings.sync);
        if let Some(stripe) = &self.stripe {
            settings.stripe = stripe.as_ref().map(stripe_settings).transpose()?;
        }
        match settings {
            ContextSettings { name: Some(name), .. } if !is_fit_name(name, MAX_NAME_CHARS) => {
                Err(TenantMessage::InvalidName { max_chars: MAX_NAME_CHARS })
            }
            ContextSettings { seller: Some(seller), .. } if !is_fit_seller(seller) => Err(TenantMessage::InvalidSeller),
            ContextSettings { seller: None, stripe: Some(_), .. } => Err(TenantMessage::StripeNeedsSeller),
            _ => Ok(()),
        }
    }

    /// For the audit log.
    pub(super) fn field_names(&self) -> String {
        let fields = [
            ("name", self.name.is_some()),
            ("seller", self.seller.is_some()),
            ("logo", self.logo.is_some()),
            ("credential", self.credential.is_some()),
            ("offline_certificate", self.offline_certificate.is_some()),
            ("auto_offline", self.auto_offline.is_some()),
            ("renew_certificates", self.renew_certificates.is_some()),
            ("stripe", self.stripe.is_some()),
            ("sync", self.sync.is_some()),
        ];
        fields.iter().filter(|(_, is_given)| *is_given).map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
    }
}

/// The fields that are no secret. None may name a file or a variable of the server.
fn stripe_settings(
    given: &serde_json::Map<String, serde_json::Value>,
) -> std::result::Result<serde_json::Value, TenantMessage> {
    let wrong = |cause: String| TenantMessage::InvalidStripeSettings { cause };
    let is_fit = |secret: serde_json::Value| {
        secret.is_null() || secret.as_str().is_some_and(|text| is_fit_name(text.trim(), MAX_TEXT_BYTES))
    };
    let mut open = given.clone();
    if let Some(name) = ContextChange::STRIPE_SECRETS.iter().find(|name| !open.remove(**name).is_none_or(is_fit)) {
        return Err(wrong(format!("{name} must be a line of text")));
    }
    if let Some(name) = open.keys().find(|name| name.ends_with("_env") || name.ends_with("_file")) {
        return Err(wrong(format!("{name} is only for the settings file")));
    }
    let open = serde_json::Value::Object(open);
    AccountSettings::deserialize(&open).map_err(|error| wrong(error.to_string()))?;
    if open.to_string().len() > MAX_TEXT_BYTES { Err(wrong(format!("over {MAX_TEXT_BYTES} bytes"))) } else { Ok(open) }
}
