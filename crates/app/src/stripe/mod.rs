//! Stripe's objects on their way through Sluza: stored, converted once, and given their KSeF number.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use secrecy::SecretString;
use serde::Deserialize;
use sluza_domain::tenants::{Lifecycle, SealedSecret, SecretPurpose, StoredContext};
use sluza_domain::{ContextId, CredentialMessage, FilingMessage, Reason, ReasonCode, RequestMessage};
use sluza_invoice::issuing::SellerDetails;
use sluza_stripe::AccountSettings;
use url::Url;

use crate::error::{AppError, Result, SetupError};
use crate::messages::{Audience, Wording};
use crate::{Nbp, read_secret};

mod account;
mod backfill;
mod conversion;
mod intake;
mod originals;
mod voids;
mod worker;
mod write_back;

pub use self::account::Account;
use self::account::Connection;
pub use self::backfill::Backfill;
pub use self::conversion::{Preview, Unconverted};

/// The Stripe accounts of all contexts.
#[derive(Clone, Default)]
pub struct Stripe {
    /// `None` in a process that has no use for Stripe.
    connection: Option<Arc<Connection>>,
    accounts: BTreeMap<ContextId, Arc<Account>>,
}

/// Where the other programs are.
pub struct StripeAddresses {
    pub stripe: Url,
    pub nbp: Nbp,
    /// Where buyers reach this server. Without it, no link to a PDF is written back.
    pub public_url: Option<Url>,
}

impl Stripe {
    /// With the accounts of the settings file. Relative paths start from `folder`.
    pub fn new(
        addresses: StripeAddresses,
        is_production: bool,
        accounts: impl Iterator<Item = (ContextId, SellerDetails, AccountSettings)>,
        folder: &Path,
    ) -> std::result::Result<Self, SetupError> {
        let connection = Connection { addresses, is_production, client: OnceLock::new() };
        let read = |account: (ContextId, SellerDetails, AccountSettings)| {
            let (id, _, own) = &account;
            let secrets = [
                read_secret("api_key", own.api_key_env.as_deref(), own.api_key_file.as_deref(), folder),
                read_secret(
                    "webhook_secret",
                    own.webhook_secret_env.as_deref(),
                    own.webhook_secret_file.as_deref(),
                    folder,
                ),
            ];
            let secrets = secrets.map(|secret| Ok(secret?.map(SecretString::from)));
            Ok((id.clone(), Arc::new(Account::new(&connection, account, secrets)?)))
        };
        let accounts = accounts.map(read).collect::<std::result::Result<_, SetupError>>()?;
        Ok(Self { connection: Some(Arc::new(connection)), accounts })
    }

    /// Follows a change to a context in the store.
    pub(crate) fn follow(
        &mut self,
        context: &StoredContext,
        mut open: impl FnMut(&SealedSecret) -> std::result::Result<SecretString, CredentialMessage>,
    ) {
        let StoredContext { id, lifecycle, settings, .. } = context;
        self.accounts.remove(id);
        let own = settings.stripe.as_ref().and_then(|own| AccountSettings::deserialize(own).ok());
        let (Some(connection), Some(seller), Some(own), Lifecycle::Active) =
            (&self.connection, &settings.seller, own, lifecycle)
        else {
            return;
        };
        let secrets = [SecretPurpose::StripeApiKey, SecretPurpose::StripeWebhook];
        let secrets = secrets.map(|purpose| context.own_secret(purpose).map(&mut open).transpose());
        match Account::new(connection, (id.clone(), seller.clone(), own), secrets) {
            Ok(account) => drop(self.accounts.insert(id.clone(), Arc::new(account))),
            Err(error) => tracing::error!(context = %id, %error, "the context cannot use Stripe"),
        }
    }

    /// Fails if a secret that the settings name cannot be read.
    pub fn check_secrets(&self) -> std::result::Result<(), SetupError> {
        self.accounts.values().map(Arc::as_ref).try_for_each(|Account { context, api, webhook_secrets, .. }| match api
            .as_ref()
            .err()
            .or(webhook_secrets.as_ref().err())
        {
            Some(why) => {
                Err(SetupError(format!("[contexts.stripe] of {context}: {}", why.words(Audience::COMMAND_LINE))))
            }
            None => Ok(()),
        })
    }

    /// The context's account, or else the only one.
    pub fn account(&self, context: Option<&ContextId>) -> Result<&Account> {
        let mut accounts = self.accounts.values().filter(|account| context.is_none_or(|own| *own == account.context));
        match (accounts.next(), accounts.next()) {
            (Some(account), None) => Ok(account),
            (None, _) => Err(AppError::bad_request(RequestMessage::NoStripeAccount)),
            _ => Err(AppError::bad_request(RequestMessage::SeveralStripeAccounts)),
        }
    }
}

impl Unconverted {
    /// The invoice that it corrects is in KSeF, and its stored bytes no longer have their hash.
    fn changed_original() -> Self {
        Self::Blocked(Reason::new(ReasonCode::StoredBytesChanged, FilingMessage::StoredBytesChanged))
    }
}
