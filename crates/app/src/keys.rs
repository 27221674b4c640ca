//! API keys and dashboard logins: making them, and turning them into a [`Caller`].

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::*;
use sluza_domain::tenants::{Action, is_fit_name};
use sluza_domain::{ApiKey, KeyRights, ReasonCode, RequestMessage, TenantMessage};
use sluza_invoice::Hash;
use sluza_store::KeyAddition;
use tokio::time::Instant;

use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};
use crate::messages::Channel;
use crate::reports::KeyReport;

const MAX_NAME_CHARS: usize = 64;
pub const LOGIN_LIFE: Duration = Duration::from_secs(12 * 3600);

pub struct NewKey {
    pub name: String,
    /// Identifiers or names. `None` makes an operator's key, which sees all contexts.
    pub contexts: Option<Vec<String>>,
    pub rights: KeyRights,
}

/// The prefix lets secret scanners find it.
pub(crate) fn new_secret() -> String {
    format!("sluza_{}", BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
}

pub(crate) fn digest(secret: &str) -> Hash {
    Hash::of(secret.as_bytes())
}

impl App {
    async fn key(&self, digest: Hash) -> Result<Option<Arc<ApiKey>>> {
        if let Some(key) = self.keys.get(&digest) {
            return Ok(Some(key));
        }
        let read_at = Instant::now();
        let key = self.store.key(digest).await?.map(Arc::new);
        if let Some(key) = &key {
            self.keys.insert(digest, key.clone(), read_at);
        }
        Ok(key)
    }

    async fn caller(&self, digest: Hash, channel: Channel) -> Result<Option<Caller>> {
        let Some(key) = self.key(digest).await?.filter(|key| !key.rights.has_expired(self.now())) else {
            return Ok(None);
        };
        // Another node may have added its context a moment ago.
        if key.contexts.iter().flatten().any(|id| !self.directory.load().contains(id)) {
            self.refresh_contexts().await?;
        }
        Ok(Some(Caller::of_key(&key, &self.directory.load(), channel)))
    }

    /// `None` if the key is unknown, revoked or expired.
    pub async fn caller_with_key(&self, secret: &str) -> Result<Option<Caller>> {
        self.caller(digest(secret), Channel::Api).await
    }

    /// `None` if the login has ended, or its key is revoked.
    pub async fn caller_with_login(&self, token: &str) -> Result<Option<Caller>> {
        let Some(key_digest) = self.store.login(digest(token)).await? else { return Ok(None) };
        self.caller(key_digest, Channel::Dashboard).await
    }

    /// Returns the token that a browser holds in place of the key. It works only while the key does.
    pub async fn log_in(&self, caller: &Caller) -> Result<String> {
        let key = caller.key().ok_or_else(|| AppError::new(ReasonCode::OperatorOnly, RequestMessage::OperatorOnly))?;
        let token = new_secret();
        self.store.log_in(digest(&token), key, LOGIN_LIFE).await?;
        Ok(token)
    }

    pub async fn log_out(&self, token: &str) -> Result<()> {
        Ok(self.store.log_out(digest(token)).await?)
    }

    /// The answer has the key's secret, which is not stored.
    pub async fn create_key(&self, caller: &Caller, NewKey { name, contexts, rights }: NewKey) -> Result<KeyReport> {
        caller.check_may_manage()?;
        // Only the command line makes an admin key.
        let rights = KeyRights { is_admin: rights.is_admin && caller.channel() == Channel::CommandLine, ..rights };
        let name = name.trim();
        if !is_fit_name(name, MAX_NAME_CHARS) {
            return Err(AppError::bad_request(RequestMessage::InvalidKeyName { max_chars: MAX_NAME_CHARS }));
        }
        if let Some(refusal) = rights.refusal(contexts.is_none(), caller.expires_at(), self.now()) {
            return Err(AppError::bad_request(refusal));
        }
        let contexts = match contexts {
            Some(typed) => Some(self.named_contexts(caller, &typed).await?),
            None => None,
        };
        let (secret, stored) = (new_secret(), self.those_stored(contexts.as_deref()));
        let powers = [
            ("admin", rights.is_admin),
            ("read_only", rights.is_read_only),
            ("manage_webhooks", rights.manages_webhooks),
        ];
        let scope = contexts.as_ref().map_or("all contexts".into(), |ids| format!("{} of the contexts", ids.len()));
        let detail =
            powers.iter().filter(|(_, is_given)| *is_given).fold(scope, |text, (power, _)| format!("{text}, {power}"));
        let entry =
            caller.did(Action::KeyCreated).about(name).with_detail(&detail).in_only_context(contexts.as_deref());
        let key = ApiKey {
            name: name.into(),
            digest: digest(&secret),
            contexts,
            rights,
            created_at: self.now(),
            revoked_at: None,
        };
        match self.store.add_key(key.clone(), stored, entry).await? {
            KeyAddition::Added => Ok(KeyReport { key: Some(secret), ..key.into() }),
            KeyAddition::NameTaken => {
                Err(AppError::new(ReasonCode::Conflict, RequestMessage::KeyNameTaken { name: name.into() }))
            }
            KeyAddition::ContextRemoved(context) => Err(AppError::not_found(TenantMessage::Removed { context })),
        }
    }

    /// Revoked ones too, oldest first.
    pub async fn keys(&self, caller: &Caller) -> Result<Vec<KeyReport>> {
        caller.check_is_admin()?;
        Ok(self.store.keys().await?.into_iter().map(KeyReport::from).collect())
    }

    pub async fn revoke_key(&self, caller: &Caller, name: &str) -> Result<()> {
        caller.check_may_manage()?;
        let was_in_use = self.store.revoke_key(name.trim(), caller.did(Action::KeyRevoked).about(name.trim())).await?;
        self.keys.forget_all();
        was_in_use.then_some(()).ok_or_else(|| AppError::not_found(RequestMessage::NoSuchKey { name: name.into() }))
    }
}
