//! Finding out when a context's KSeF token ends.

use jiff::Timestamp;
use sluza_ksef::tokens;

use super::login_status::Rev2;
use super::{CallError, ContextClient, Limits};
use crate::Credential;
use crate::process::lock;

#[derive(Clone, Copy, Default)]
pub(crate) struct TokenExpiry {
    pub(crate) at: Option<Timestamp>,
    /// KSeF has answered, or has no route that could.
    is_settled: bool,
}

impl TokenExpiry {
    /// What the token itself says. It is known without a call, but only to the day.
    pub(super) fn stated_in(credential: &Credential) -> Self {
        let Credential::Token(token) = credential else { return Self { at: None, is_settled: true } };
        Self {
            at: tokens::stated_expiry(token).map(sluza_invoice::warsaw_midnight),
            is_settled: tokens::reference(token).is_none(),
        }
    }

    pub(crate) fn reported(at: Timestamp) -> Self {
        Self { at: Some(at), is_settled: true }
    }
}

impl ContextClient {
    /// Asks KSeF, unless that has been done or cannot help.
    pub(crate) async fn learn_token_expiry(&self, limits: &Limits) -> Result<(), CallError> {
        let Credential::Token(token) = &self.context.credential else { return Ok(()) };
        let is_settled = lock(&self.token_expiry).is_settled;
        let Some(reference) = tokens::reference(token).filter(|_| !is_settled) else { return Ok(()) };
        if lock(&self.process.rev2).was_just_absent(self.process.store.now()) {
            return Ok(());
        }
        // A login shows which contract KSeF follows.
        self.access_token().await?;
        if *lock(&self.process.rev2) != Rev2::Present {
            return Ok(());
        }
        match self.call_once(&tokens::expiry(reference), limits).await? {
            Some((Some(at), _)) => {
                self.process.store.save_token_expiry(&self.credential_id, at).await?;
                *lock(&self.token_expiry) = TokenExpiry::reported(at);
            }
            Some((None, _)) => lock(&self.token_expiry).is_settled = true,
            None => {}
        }
        Ok(())
    }
}
