//! Stripe's objects on their way through Sluza: stored, converted once, and given their KSeF number.

use std::collections::BTreeMap;

use sluza_domain::{ContextId, RequestMessage};

use crate::error::{AppError, Result, SetupError};
use crate::messages::{Audience, Wording};

mod account;
mod conversion;
mod intake;
mod worker;

pub use self::account::Account;
pub use self::conversion::Unconverted;

/// The Stripe accounts of all contexts.
#[derive(Default)]
pub struct Stripe {
    accounts: BTreeMap<ContextId, Account>,
}

impl FromIterator<Account> for Stripe {
    fn from_iter<T: IntoIterator<Item = Account>>(accounts: T) -> Self {
        Self { accounts: accounts.into_iter().map(|account| (account.context.clone(), account)).collect() }
    }
}

impl Stripe {
    /// Fails if a secret that the settings name cannot be read.
    pub fn check_secrets(&self) -> std::result::Result<(), SetupError> {
        self.accounts.values().try_for_each(|Account { context, api, webhook_secrets, .. }| {
            match api.as_ref().err().or(webhook_secrets.as_ref().err()) {
                Some(why) => {
                    Err(SetupError(format!("[contexts.stripe] of {context}: {}", why.words(Audience::COMMAND_LINE))))
                }
                None => Ok(()),
            }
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
