//! API keys and dashboard logins: making them, and turning them into a [`Caller`].

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use base64::prelude::*;
use sluza_domain::{ApiKey, ContextId, RequestMessage};
use sluza_invoice::Hash;

use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};
use crate::messages::Channel;

/// A revoked key works for at most this long.
const CACHE_TIME: Duration = Duration::from_secs(1);
const MAX_NAME_CHARS: usize = 64;
pub const LOGIN_LIFE: Duration = Duration::from_secs(12 * 3600);

/// Only keys that exist are cached, so wrong keys cannot fill it.
#[derive(Default)]
pub(crate) struct KeyCache(Mutex<BTreeMap<Hash, (Arc<ApiKey>, Instant)>>);

/// The prefix lets secret scanners find it.
pub(crate) fn new_secret() -> String {
    format!("sluza_{}", BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
}

pub(crate) fn digest(secret: &str) -> Hash {
    Hash::of(secret.as_bytes())
}

impl App {
    async fn key(&self, digest: Hash) -> Result<Option<Arc<ApiKey>>> {
        let cache = || self.keys.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((key, _)) = cache().get(&digest).filter(|(_, read_at)| read_at.elapsed() < CACHE_TIME) {
            return Ok(Some(key.clone()));
        }
        let read_at = Instant::now();
        let key = self.store.key(digest).await?.map(Arc::new);
        cache().extend(key.clone().map(|key| (digest, (key, read_at))));
        Ok(key)
    }

    /// `None` if the key is unknown or revoked.
    pub async fn caller_with_key(&self, secret: &str) -> Result<Option<Caller>> {
        Ok(self.key(digest(secret)).await?.map(|key| Caller::of_key(&key, Channel::Api)))
    }

    /// `None` if the login has ended, or its key is revoked.
    pub async fn caller_with_login(&self, token: &str) -> Result<Option<Caller>> {
        let Some(key_digest) = self.store.login(digest(token)).await? else { return Ok(None) };
        Ok(self.key(key_digest).await?.map(|key| Caller::of_key(&key, Channel::Dashboard)))
    }

    /// Returns the token that a browser holds in place of the key. It works only while the key does.
    pub async fn log_in(&self, secret: &str) -> Result<String> {
        let token = new_secret();
        self.store.log_in(digest(&token), digest(secret), LOGIN_LIFE).await?;
        Ok(token)
    }

    pub async fn log_out(&self, token: &str) -> Result<()> {
        Ok(self.store.log_out(digest(token)).await?)
    }

    /// Returns the key's secret, which is not stored. A key with no contexts is an operator's.
    pub async fn create_key(
        &self,
        caller: &Caller,
        name: &str,
        contexts: &[String],
        is_read_only: bool,
    ) -> Result<String> {
        caller.check_may_administer()?;
        let name = name.trim();
        if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) || name.contains(char::is_control) {
            return Err(AppError::bad_request(RequestMessage::InvalidKeyName { max_chars: MAX_NAME_CHARS }));
        }
        let ids: BTreeSet<ContextId> =
            contexts.iter().map(|typed| self.context(caller, typed)).collect::<Result<_>>()?;
        let secret = new_secret();
        let key = ApiKey {
            name: name.to_owned(),
            digest: digest(&secret),
            contexts: (!ids.is_empty()).then(|| ids.into_iter().collect()),
            is_read_only,
            created_at: self.now(),
            revoked_at: None,
        };
        let is_new = self.store.add_key(key).await?;
        is_new
            .then_some(secret)
            .ok_or_else(|| AppError::bad_request(RequestMessage::KeyNameTaken { name: name.into() }))
    }

    /// Revoked ones too, oldest first.
    pub async fn keys(&self, caller: &Caller) -> Result<Vec<ApiKey>> {
        caller.check_is_operator()?;
        Ok(self.store.keys().await?)
    }

    pub async fn revoke_key(&self, caller: &Caller, name: &str) -> Result<()> {
        caller.check_may_administer()?;
        let was_in_use = self.store.revoke_key(name.trim()).await?;
        was_in_use.then_some(()).ok_or_else(|| AppError::not_found(RequestMessage::NoSuchKey { name: name.into() }))
    }
}
