//! Waiting for KSeF's verdict on a login, through whichever status route the environment has.

use std::time::Duration;

use sluza_domain::{CallFailure, CallMessage, CredentialMessage, Wait, WaitCause};
use sluza_ksef::auth::{self, LoginStatus, PendingLogin, StatusRoute};
use sluza_limiter::Moment;

use super::{CallError, ContextClient};
use crate::process::lock;

/// An environment that lacks rev2 is asked again after this long, since it may have been upgraded.
const RECHECK_AFTER: Duration = Duration::from_secs(3600);
/// A token's check takes about a second. A qualified certificate's waits for its issuer.
const SHOWN_AFTER: Duration = Duration::from_secs(5);
const LONGEST_DELAY: Duration = Duration::from_secs(10);

/// What this process knows of the routes that came with contract 2.10.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Rev2 {
    #[default]
    Unknown,
    Present,
    AbsentAt(Moment),
}

impl Rev2 {
    pub(super) fn was_just_absent(self, now: Moment) -> bool {
        matches!(self, Self::AbsentAt(at) if now.since(at) < RECHECK_AFTER)
    }
}

impl ContextClient {
    /// Polls for as long as the login's own token lasts.
    pub(super) async fn await_login(&self, login: &PendingLogin) -> Result<(), CallError> {
        let store = &self.process.store;
        let began = store.now();
        while store.now() < self.moment_of(login.authentication_token.valid_until) {
            match self.login_status(login).await {
                Ok(LoginStatus::Succeeded) => return Ok(()),
                Ok(LoginStatus::Denied { code, text }) => {
                    return Err(CallError::login_denied(CredentialMessage::LoginDenied { status: code, text }));
                }
                Ok(LoginStatus::Interrupted) => break,
                Ok(LoginStatus::Pending) => {}
                // A new login would start the issuer's check all over again.
                Err(CallError::Failed(failure)) if failure.is_transient() && store.now().since(began) > SHOWN_AFTER => {
                }
                Err(error) => return Err(error),
            }
            let waited = store.now().since(began);
            let delay = (waited / 2).clamp(Duration::from_millis(100), LONGEST_DELAY);
            if waited < SHOWN_AFTER {
                self.sleep(delay).await?;
            } else {
                self.wait(Wait { cause: WaitCause::Login, until: store.now() + delay }).await?;
            }
        }
        Err(CallError::transient(CallMessage::LoginNotConfirmed))
    }

    /// Nobody knows what an older contract answers to a rev2 path, so any failure leads to the original route.
    async fn login_status(&self, login: &PendingLogin) -> Result<LoginStatus, CallError> {
        let now = self.process.store.now();
        let known = *lock(&self.process.rev2);
        let token = Some(&login.authentication_token.token);
        if known.was_just_absent(now) {
            match self.call_anonymous(&auth::status(login, StatusRoute::Original).may_be_gone(true), token).await {
                Err(error) if error.is_refusal() => {}
                status => return status,
            }
        }
        let failure = match self.call_anonymous(&auth::status(login, StatusRoute::Rev2), token).await {
            Ok(status) => {
                *lock(&self.process.rev2) = Rev2::Present;
                return Ok(status);
            }
            Err(error) => error.unless_halt()?,
        };
        let is_outage = |failure: &CallFailure| failure.reply().is_some_and(|reply| reply.suggests_outage());
        if known == Rev2::Present && is_outage(&failure) {
            return Err(failure.into());
        }
        let original = auth::status(login, StatusRoute::Original).may_be_gone(is_outage(&failure));
        let status = self.call_anonymous(&original, token).await?;
        if !is_outage(&failure) {
            *lock(&self.process.rev2) = Rev2::AbsentAt(now);
        }
        Ok(status)
    }
}
