//! Trying a context's credential for an operator: whether it logs in, what it may do, and when it ends.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use sluza_domain::{CallFailure, CallMessage, ContextId, CredentialMessage, Message};
use sluza_ksef::permissions::{self, Permission};
use sluza_ksef::{Call, ForbiddenReason, sessions};
use sluza_store::StoreError;
use tokio::time::timeout;

use crate::client::{CallError, ContextClient, Limits, TokenExpiry};
use crate::process::lock;
use crate::{Credential, Engine};

/// What trying a context's credential showed.
pub struct LoginCheck {
    /// How far our clock is ahead of KSeF's; `None` if KSeF was not reached.
    pub clock_error: Option<SignedDuration>,
    pub egress_ip: Option<String>,
    /// It can be true although `result` is an error, if the login may not file.
    pub has_logged_in: bool,
    pub result: Result<(), Box<Message>>,
}

/// Makes calls with one credential, within its context's quotas.
pub struct Login(Arc<ContextClient>);

impl Login {
    pub async fn check(&self, time_limit: Duration) -> LoginCheck {
        let client = &self.0;
        let result = timeout(time_limit, client.call(&sessions::probe_permission())).await;
        let lacks_permission = matches!(&result, Ok(Err(CallError::Failed(failure)))
            if failure.reply().is_some_and(|reply| reply.is_forbidden(ForbiddenReason::MissingPermissions)));
        let result = match result {
            Err(_) => Err(CallMessage::TimedOut.into()),
            Ok(Err(error)) if lacks_permission => Err(CredentialMessage::MayNotFile { last: error.message() }.into()),
            Ok(result) => result.map_err(|error| error.message()),
        };
        let (clock_error, egress_ip) = client.as_ksef_sees_us();
        LoginCheck { clock_error, egress_ip, has_logged_in: lacks_permission || result.is_ok(), result }
    }

    /// Logs in and waits for the quota, so that a call which follows at once is not held up. It sends nothing itself.
    pub async fn wait_for_turn(&self, operation: sluza_ksef::Operation) -> Result<(), CallFailure> {
        self.0.admit(operation).await.map_err(CallError::into_failure)?.refund().await;
        Ok(())
    }

    /// A write is not reconciled if its reply is lost.
    pub async fn call<T>(&self, call: &Call<T>) -> Result<T, CallFailure> {
        self.0.call(call).await.map_err(CallError::into_failure)
    }
}

impl Engine {
    /// With the context's own credential.
    pub fn login(&self, context: &ContextId) -> Result<Login, Box<Message>> {
        self.client(context).map(Login)
    }

    /// With a credential that the context does not file with.
    pub fn login_with(&self, id: sluza_ksef::ContextIdentifier, credential: Credential) -> Login {
        let context = crate::Context { id, credential, former: Vec::new() };
        Login(Arc::new(ContextClient::new(self.process.clone(), context)))
    }

    /// Logs in and makes one harmless call that needs the permission to work with sessions.
    pub async fn try_login(&self, context: &ContextId, time_limit: Duration) -> LoginCheck {
        let client = match self.client(context) {
            Ok(client) => client,
            Err(cause) => {
                return LoginCheck { clock_error: None, egress_ip: None, has_logged_in: false, result: Err(cause) };
            }
        };
        Login(client).check(time_limit).await
    }

    /// What the context's login may do.
    pub async fn permissions(&self, context: &ContextId) -> Result<BTreeSet<Permission>, Box<Message>> {
        let client = self.client(context)?;
        let mut granted = client.call(&permissions::granted()).await.map_err(|error| error.message())?;
        if matches!(client.context.credential, Credential::Token(_)) {
            let access = client.access_token().await.map_err(|error| error.message())?;
            let own = permissions::of_access_token(&access.token);
            granted.retain(|permission| own.as_ref().is_none_or(|own| own.contains(permission)));
        }
        Ok(granted)
    }

    /// Makes one call with the context's login and within its quotas. A write is not reconciled if its reply is lost.
    pub async fn call<T>(&self, context: &ContextId, call: &Call<T>) -> Result<T, CallFailure> {
        let client = self.client(context).map_err(CallFailure::LoginDenied)?;
        client.call(call).await.map_err(CallError::into_failure)
    }

    /// The same, for a call that hands KSeF a session's key.
    pub async fn call_with_key<T>(
        &self,
        context: &ContextId,
        key: &sluza_ksef::SessionKey,
        call: impl FnOnce(&sluza_ksef::WrappedKey) -> Call<T>,
    ) -> Result<T, CallFailure> {
        let client = self.client(context).map_err(CallFailure::LoginDenied)?;
        client.call_with_key(key, call).await.map_err(CallError::into_failure)
    }

    /// Each context that logs in with a token, and when that ends if it is known.
    pub fn token_expiries(&self) -> Vec<(ContextId, Option<Timestamp>)> {
        let clients = self.worker.clients().into_iter();
        let with_token = clients.filter(|client| matches!(client.context.credential, Credential::Token(_)));
        with_token.map(|client| (client.context_id().clone(), lock(&client.token_expiry).at)).collect()
    }

    /// One context for each token whose expiry is not known.
    pub fn contexts_with_unknown_token_expiry(&self) -> Vec<ContextId> {
        let mut seen = BTreeSet::new();
        let mut clients = self.worker.clients();
        clients.retain(|client| {
            let is_unknown =
                matches!(client.context.credential, Credential::Token(_)) && lock(&client.token_expiry).at.is_none();
            is_unknown && seen.insert(client.credential_id.clone())
        });
        clients.iter().map(|client| client.context_id().clone()).collect()
    }

    /// Takes over what KSeF has told any process about the contexts' tokens.
    pub async fn load_token_expiries(&self) -> Result<(), StoreError> {
        let stored = self.store().token_expiries().await?;
        for client in self.worker.clients() {
            if let Some(at) = stored.get(&client.credential_id) {
                *lock(&client.token_expiry) = TokenExpiry::reported(*at);
            }
        }
        Ok(())
    }

    /// When the context's token ends, after asking KSeF if that can help.
    pub async fn token_expiry(&self, context: &ContextId) -> Result<Option<Timestamp>, Box<Message>> {
        let client = self.client(context)?;
        let learn = async { client.learn_token_expiry(&Limits::cached(self.store(), context).await?).await };
        learn.await.map_err(|error| error.message())?;
        Ok(lock(&client.token_expiry).at)
    }
}
