//! Logging in and staying logged in. One caller does it while the others wait.

use std::sync::Mutex;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use sluza_domain::{CallFailure, CallMessage, CredentialMessage, Message};
use sluza_ksef::auth::{PendingLogin, Token};
use sluza_ksef::{CALL_TIMEOUT, Call, ErrorCode, Failure, KeyUse, PublicKey, PublicKeys, SessionKey, WrappedKey, auth};
use sluza_limiter::Moment;

use super::Halt;
use crate::client::{CallError, ContextClient};
use crate::process::lock;
use crate::{Credential, Limits};

/// A token is renewed this long before it expires, or at two thirds of a shorter life.
const RENEWAL_MARGIN: Duration = Duration::from_secs(60);
/// How long a refused credential is not offered again.
const DENIAL_MEMORY: Duration = Duration::from_secs(10);
/// How long a process leaves a context to the others after KSeF has denied its login.
const LEFT_TO_OTHERS_FOR: Duration = Duration::from_secs(10 * 60);
/// Half of a challenge's life.
const FRESH_CHALLENGE: Duration = Duration::from_secs(5 * 60);

#[derive(Default)]
pub(super) struct Login {
    turn: tokio::sync::Mutex<()>,
    state: Mutex<LoginState>,
}

#[derive(Default)]
struct LoginState {
    access: Option<CachedToken>,
    refresh: Option<CachedToken>,
    /// Why and when the last login was denied, if it was.
    denial: Option<(Box<Message>, Moment)>,
    /// KSeF's clock at one of our moments. Expiry is counted from it, so our wall clock may be wrong.
    ksef_clock: (Timestamp, Moment),
    egress_ip: Option<String>,
    has_just_succeeded: bool,
}

struct CachedToken {
    token: SecretString,
    issued_at: Moment,
    renew_at: Moment,
}

pub(crate) struct AccessToken {
    pub(crate) token: SecretString,
    pub(super) issued_at: Moment,
}

impl LoginState {
    fn moment_of(&self, instant: Timestamp) -> Moment {
        let (ksef_time, moment) = self.ksef_clock;
        moment + instant.duration_since(ksef_time).try_into().unwrap_or_default()
    }

    fn hold(&self, token: Token, now: Moment) -> Option<CachedToken> {
        let expires_at = self.moment_of(token.valid_until);
        Some(CachedToken {
            token: token.token,
            issued_at: now,
            renew_at: expires_at - RENEWAL_MARGIN.min(expires_at.since(now) / 3),
        })
    }
}

fn usable(cached: Option<&CachedToken>, now: Moment) -> Option<AccessToken> {
    cached
        .filter(|cached| now < cached.renew_at)
        .map(|cached| AccessToken { token: cached.token.clone(), issued_at: cached.issued_at })
}

impl Login {
    /// Drops an access token that KSeF refused, unless another caller has replaced it already.
    pub(super) fn forget(&self, refused: Option<&SecretString>) {
        let refused = refused.map(ExposeSecret::expose_secret);
        lock(&self.state).access.take_if(|cached| Some(cached.token.expose_secret()) == refused);
    }

    /// The same, but the next token comes from a new login.
    pub(super) fn end(&self, refused: Option<&SecretString>) {
        let refused = refused.map(ExposeSecret::expose_secret);
        let mut state = lock(&self.state);
        if state.access.take_if(|cached| Some(cached.token.expose_secret()) == refused).is_some() {
            state.refresh = None;
        }
    }

    pub(super) fn egress_ip(&self) -> Option<String> {
        lock(&self.state).egress_ip.clone()
    }
}

impl ContextClient {
    /// One of KSeF's timestamps in steady time. It is meaningful only after a login.
    pub(crate) fn moment_of(&self, instant: Timestamp) -> Moment {
        lock(&self.login.state).moment_of(instant)
    }

    /// The reverse of [`Self::moment_of`], for a moment in the past.
    pub(crate) fn ksef_time_of(&self, moment: Moment) -> Timestamp {
        let (ksef_time, then) = lock(&self.login.state).ksef_clock;
        if then == Moment::default() {
            return self.process.store.wall() - self.process.store.now().since(moment);
        }
        ksef_time + moment.since(then) - then.since(moment)
    }

    /// How far our wall clock is ahead of KSeF's, and our address, once KSeF has sent a challenge.
    pub(crate) fn as_ksef_sees_us(&self) -> (Option<SignedDuration>, Option<String>) {
        let (state, store) = (lock(&self.login.state), &self.process.store);
        let (ksef_time, moment) = state.ksef_clock;
        let clock_error =
            (moment != Moment::default()).then(|| (store.wall() - store.now().since(moment)).duration_since(ksef_time));
        (clock_error, state.egress_ip.clone())
    }

    /// Whether a login has succeeded since this was last asked.
    pub(crate) fn has_just_logged_in(&self) -> bool {
        std::mem::take(&mut lock(&self.login.state).has_just_succeeded)
    }

    /// False if the credential cannot be read, or KSeF has denied it lately.
    pub(crate) fn may_log_in(&self) -> bool {
        let denied_at = lock(&self.login.state).denial.as_ref().map(|(_, at)| *at);
        !matches!(self.context.credential, Credential::Unusable(_))
            && denied_at.is_none_or(|at| self.process.store.now().since(at) >= LEFT_TO_OTHERS_FOR)
    }

    pub(crate) fn was_last_login_denied(&self) -> bool {
        lock(&self.login.state).denial.is_some()
    }

    /// Another process may have a better credential, so it gets its chance before anything is blocked.
    fn denied(&self, why: Box<Message>) -> CallError {
        match self.tenure() {
            Some(tenure) if !tenure.is_last_resort => Halt::GiveWay { until: self.process.store.now() }.into(),
            _ => CallError::login_denied(why),
        }
    }

    pub(crate) async fn access_token(&self) -> Result<AccessToken, CallError> {
        let _turn = self.login.turn.lock().await;
        let now = self.process.store.now();
        let refresh_token = {
            let state = lock(&self.login.state);
            if let Some(token) = usable(state.access.as_ref(), now) {
                return Ok(token);
            }
            if let Some((denial, _)) = state.denial.as_ref().filter(|(_, at)| now.since(*at) < DENIAL_MEMORY) {
                return Err(self.denied(denial.clone()));
            }
            usable(state.refresh.as_ref(), now).map(|refresh| refresh.token)
        };

        let renewed = self.renew(refresh_token).await;
        let (mut state, now) = (lock(&self.login.state), self.process.store.now());
        match renewed {
            Ok(access) => {
                state.access = state.hold(access.clone(), now);
                state.denial = None;
                Ok(AccessToken { token: access.token, issued_at: now })
            }
            Err(CallError::Failed(CallFailure::LoginDenied(denial))) => {
                state.denial = Some((denial.clone(), now));
                Err(self.denied(denial))
            }
            // Whatever happened to the login's own calls, the call that needed the token never left.
            Err(CallError::Failed(failure)) => {
                let message = CallMessage::LoginUnfinished { last: failure.message() }.into();
                Err(CallFailure::Transient { message, trace_id: failure.trace_id().cloned() }.into())
            }
            Err(halt) => Err(halt),
        }
    }

    async fn renew(&self, refresh_token: Option<SecretString>) -> Result<Token, CallError> {
        if let Some(token) = refresh_token {
            match self.call_anonymous(&auth::refresh(), Some(&token)).await {
                Err(CallError::Failed(CallFailure::Reply { failure, .. })) if !failure.is_transient() => {
                    lock(&self.login.state).refresh = None;
                }
                refreshed => return refreshed,
            }
        }
        let began = self.process.store.now();
        let login = self.start_login().await?;
        let was_delayed = self.process.store.now().since(began) > FRESH_CHALLENGE;
        match self.await_login(&login).await {
            // KSeF reports a challenge that expired during a wait with the status of a bad token.
            Err(CallError::Failed(CallFailure::LoginDenied(_))) if was_delayed => {
                return Err(CallError::transient(CallMessage::ChallengeMayHaveExpired));
            }
            confirmed => confirmed?,
        }
        let tokens = self.call_anonymous(&auth::redeem(), Some(&login.authentication_token.token)).await?;
        let mut state = lock(&self.login.state);
        state.refresh = state.hold(tokens.refresh_token, self.process.store.now());
        state.has_just_succeeded = true;
        Ok(tokens.access_token)
    }

    async fn start_login(&self) -> Result<PendingLogin, CallError> {
        let challenge = loop {
            let (challenge, took) = self.call_anonymous_timed(&auth::challenge(), None).await?;
            // After a stall the time in a challenge is old, and sync would lag by that much.
            if took <= CALL_TIMEOUT {
                break challenge;
            }
        };
        {
            let mut state = lock(&self.login.state);
            state.ksef_clock = (challenge.timestamp, self.process.store.now());
            state.egress_ip.clone_from(&challenge.client_ip);
        }
        let proof = match &self.context.credential {
            Credential::Certificate(certificate) => {
                certificate
                    .check_validity(challenge.timestamp)
                    .map_err(|error| CallError::login_denied(CredentialMessage::Certificate { files: None, error }))?;
                auth::with_certificate(&self.context.id, certificate, &challenge)
            }
            Credential::Unusable(cause) => return Err(CallError::login_denied(cause.clone())),
            Credential::Token(token) => {
                let key = self.public_key(KeyUse::KsefTokenEncryption).await?;
                auth::with_token(&self.context.id, token, &challenge, &key)
                    .ok_or_else(|| CallError::login_denied(CredentialMessage::TokenTooLong))?
            }
        };
        match self.call_anonymous(&proof, None).await {
            Err(error) if error.is(&[ErrorCode::UNKNOWN_PUBLIC_KEY, ErrorCode::STALE_CHALLENGE]) => {
                self.forget_public_keys().await;
                Err(error)
            }
            Err(error) if error.is_refusal() => {
                Err(CallError::login_denied(CredentialMessage::LoginRefused { last: error.message() }))
            }
            started => started,
        }
    }

    /// A call that hands KSeF `key`. If KSeF has rotated its own keys, the next try fetches them.
    pub(crate) async fn call_with_key<T>(
        &self,
        key: &SessionKey,
        call: impl FnOnce(&WrappedKey) -> Call<T>,
    ) -> Result<T, CallError> {
        let public_key = self.public_key(KeyUse::SymmetricKeyEncryption).await?;
        let result = self.call(&call(&key.wrap(&public_key))).await;
        if result.as_ref().is_err_and(|error| error.is(&[ErrorCode::UNKNOWN_PUBLIC_KEY])) {
            self.forget_public_keys().await;
        }
        result
    }

    async fn public_key(&self, purpose: KeyUse) -> Result<PublicKey, CallError> {
        let mut cached = self.process.public_keys.lock().await;
        let keys = match cached.take() {
            Some(keys) => keys,
            None => self.call_anonymous(&PublicKeys::fetch(), None).await?,
        };
        let key = keys.newest(purpose, self.process.store.wall()).cloned();
        *cached = key.is_some().then_some(keys);
        key.ok_or_else(|| CallError::transient(CallMessage::NoPublicKey))
    }

    /// Makes the next [`Self::public_key`] fetch the keys again, as KSeF has rotated them.
    async fn forget_public_keys(&self) {
        *self.process.public_keys.lock().await = None;
    }

    /// A call that needs no access token, repeated only after a 429.
    pub(super) async fn call_anonymous<T>(&self, call: &Call<T>, token: Option<&SecretString>) -> Result<T, CallError> {
        Ok(self.call_anonymous_timed(call, token).await?.0)
    }

    /// The same, with the time that the call took once it had its permit.
    async fn call_anonymous_timed<T>(
        &self,
        call: &Call<T>,
        token: Option<&SecretString>,
    ) -> Result<(T, Duration), CallError> {
        loop {
            self.pass_breaker(call.operation().group()).await?;
            let limits = Limits::cached(&self.process.store, self.context_id()).await?;
            let permit = self.try_permit(call.operation(), &limits, token.cloned()).await?;
            let asked_at = self.process.store.now();
            match permit {
                Err(wait) => self.wait(wait).await?,
                Ok(permit) => match permit.spend(call).await {
                    None | Some(Err(CallFailure::Reply { failure: Failure::Throttled { .. }, .. })) => {}
                    Some(result) => return Ok((result?, self.process.store.now().since(asked_at))),
                },
            }
        }
    }
}
