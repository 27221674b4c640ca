//! One context's Stripe account, with its secrets and its clients.

use std::path::Path;
use std::time::Duration;

use secrecy::SecretString;
use sluza_domain::{ContextId, CredentialMessage, Reason, ReasonCode, StripeMessage};
use sluza_invoice::Nip;
use sluza_stripe::{AccountSettings, Api, Conversion};
use url::Url;

use crate::error::SetupError;
use crate::nbp::Nbp;
use crate::outbound::check_is_safe;
use crate::outbound::client_for;
use crate::secrets::read_secret;
use sluza_invoice::issuing::SellerDetails;

const CALL_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Account {
    pub(super) context: ContextId,
    nip: Nip,
    seller: SellerDetails,
    settings: AccountSettings,
    pub(super) is_production: bool,
    pub(super) nbp: Nbp,
    /// This and the next are `None` if the settings name no secret, and an error if it cannot be read.
    pub(super) api: Result<Option<Api>, CredentialMessage>,
    pub(super) webhook_secrets: Result<Option<SecretString>, CredentialMessage>,
}

fn wrong_address(setting: &str, cause: impl ToString) -> SetupError {
    SetupError(format!("[stripe] {setting}: {}", cause.to_string()))
}

fn client(url: &Url) -> Result<reqwest::Client, SetupError> {
    check_is_safe(url).map_err(|cause| wrong_address("base_url", cause))?;
    client_for(url, CALL_TIMEOUT).map_err(|cause| wrong_address("base_url", cause))
}

impl Account {
    /// Relative paths start from `folder`.
    pub fn new(
        context: ContextId,
        seller: SellerDetails,
        settings: AccountSettings,
        (base_url, nbp): (&Url, &Nbp),
        folder: &Path,
        is_production: bool,
    ) -> Result<Self, SetupError> {
        check_is_safe(nbp.base_url()).map_err(|cause| wrong_address("nbp_url", cause))?;
        let api =
            match read_secret("api_key", settings.api_key_env.as_deref(), settings.api_key_file.as_deref(), folder) {
                Ok(Some(key)) => Ok(Some(Api::new(client(base_url)?, base_url.clone(), key.into()))),
                other => other.map(|_| None),
            };
        let secrets = read_secret(
            "webhook_secret",
            settings.webhook_secret_env.as_deref(),
            settings.webhook_secret_file.as_deref(),
            folder,
        );
        Ok(Self {
            nip: context.nip().parse::<Nip>().map_err(|error| SetupError(error.to_string()))?,
            context,
            nbp: nbp.clone(),
            api,
            webhook_secrets: secrets.map(|secrets| secrets.map(SecretString::from)),
            seller,
            settings,
            is_production,
        })
    }

    pub(super) fn api(&self) -> Result<&Api, Reason> {
        let api = self.api.as_ref().map_err(|why| Reason::new(ReasonCode::NoApiKey, why.clone()))?;
        api.as_ref().ok_or_else(|| Reason::new(ReasonCode::NoApiKey, StripeMessage::NeedsApiKey))
    }

    pub(super) fn conversion(&self) -> Conversion<'_> {
        Conversion { nip: &self.nip, seller: &self.seller, settings: &self.settings, is_production: self.is_production }
    }
}
