//! One context's Stripe account, with its secrets and its clients.

use std::time::Duration;

use secrecy::SecretString;
use sluza_domain::{ContextId, CredentialMessage, Reason, ReasonCode, StripeMessage};
use sluza_invoice::Nip;
use sluza_invoice::issuing::SellerDetails;
use sluza_stripe::{AccountSettings, Api, Conversion};
use url::Url;

use super::StripeAddresses;
use crate::error::SetupError;
use crate::nbp::Nbp;
use crate::outbound::{check_is_safe, client_for};

const CALL_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Account {
    pub(super) context: ContextId,
    nip: Nip,
    seller: SellerDetails,
    pub(super) settings: AccountSettings,
    pub(super) is_production: bool,
    pub(super) nbp: Nbp,
    pub(super) public_url: Option<Url>,
    /// This and the next are `None` if the settings name no secret, and an error if it cannot be read.
    pub(super) api: Result<Option<Api>, CredentialMessage>,
    pub(super) webhook_secrets: Result<Option<SecretString>, CredentialMessage>,
}

/// The reason for a call to Stripe that gave no result.
pub(super) fn failure(message: StripeMessage) -> Reason {
    let is_refusal = matches!(message, StripeMessage::Refused { .. });
    Reason::new(if is_refusal { ReasonCode::StripeRefused } else { ReasonCode::StripeUnavailable }, message)
}

fn wrong_address(setting: &str, cause: impl ToString) -> SetupError {
    SetupError(format!("[stripe] {setting}: {}", cause.to_string()))
}

/// What all accounts share.
pub(super) struct Connection {
    pub(super) addresses: StripeAddresses,
    pub(super) is_production: bool,
    pub(super) client: std::sync::OnceLock<reqwest::Client>,
}

impl Connection {
    fn client(&self) -> Result<reqwest::Client, SetupError> {
        if let Some(client) = self.client.get() {
            return Ok(client.clone());
        }
        check_is_safe(&self.addresses.stripe).map_err(|cause| wrong_address("base_url", cause))?;
        let client =
            client_for(&self.addresses.stripe, CALL_TIMEOUT).map_err(|cause| wrong_address("base_url", cause))?;
        Ok(self.client.get_or_init(|| client).clone())
    }
}

impl Account {
    pub(super) fn new(
        stripe: &Connection,
        (context, seller, settings): (ContextId, SellerDetails, AccountSettings),
        [api_key, webhook_secrets]: [Result<Option<SecretString>, CredentialMessage>; 2],
    ) -> Result<Self, SetupError> {
        check_is_safe(stripe.addresses.nbp.base_url()).map_err(|cause| wrong_address("nbp_url", cause))?;
        let api = match api_key {
            Ok(Some(key)) => Ok(Some(Api::new(stripe.client()?, stripe.addresses.stripe.clone(), key))),
            other => other.map(|_| None),
        };
        Ok(Self {
            nip: context.nip().parse::<Nip>().map_err(|error| SetupError(error.to_string()))?,
            context,
            nbp: stripe.addresses.nbp.clone(),
            public_url: stripe.addresses.public_url.clone(),
            api,
            webhook_secrets,
            seller,
            settings,
            is_production: stripe.is_production,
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
