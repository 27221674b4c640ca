//! Adding a context to the store, and changing it.

use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};
use sluza_domain::tenants::{Action, Lifecycle, SecretPurpose, StoredContext, identifier};
use sluza_domain::{ContextId, ReasonCode, RequestMessage, TenantMessage};
use sluza_store::ContextWrite;

use super::change::{CheckedFiles, ContextChange};
use crate::error::{AppError, Result};
use crate::{App, Caller};

/// How often a change is applied anew because another came first.
const TRIES: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Add,
    Update,
    AddOrUpdate,
}

pub struct Saved {
    pub id: ContextId,
    pub is_new: bool,
}

pub(super) fn conflict(message: TenantMessage) -> AppError {
    AppError::new(ReasonCode::Conflict, message)
}

impl App {
    /// The context with this id or name, in whatever state, and its row if it is in the store.
    pub(crate) async fn any_context(&self, typed: &str) -> Result<(ContextId, Option<StoredContext>)> {
        self.refresh_contexts().await?;
        let by_id = identifier::parse(typed).map(|identifier| ContextId::from(&identifier));
        let id = by_id.or_else(|| self.directory.load().find(typed).cloned());
        let id = id.ok_or_else(|| AppError::not_found(RequestMessage::NoSuchContext { name: typed.into() }))?;
        let stored = self.registry().stored.get(&id).cloned();
        Ok((id, stored))
    }

    pub(crate) fn check_is_not_in_file(&self, id: &ContextId) -> Result<()> {
        match self.registry().file_directory.contains(id) {
            true => {
                Err(AppError::new(ReasonCode::InSettingsFile, TenantMessage::InSettingsFile { context: id.clone() }))
            }
            false => Ok(()),
        }
    }

    /// A removed context becomes active again, with its data but without its keys and webhooks.
    pub async fn save_context(
        &self,
        caller: &Caller,
        typed: &str,
        intent: Intent,
        change: ContextChange,
    ) -> Result<Saved> {
        caller.check_may_manage()?;
        let id = match self.any_context(typed).await {
            Err(AppError::Refused(_)) if intent != Intent::Update => {
                return Err(AppError::bad_request(TenantMessage::NotAnIdentifier { typed: typed.into() }));
            }
            found => found?.0,
        };
        self.check_is_not_in_file(&id)?;
        let change = Arc::new(change);
        let own = change.clone();
        // A key's password may take a second to try.
        let files = tokio::task::spawn_blocking(move || own.check_files()).await.expect("checking does not panic")?;
        for _ in 0..TRIES {
            let context = self.store.stored_context(&id).await?;
            let is_new = context.as_ref().is_none_or(|own| own.lifecycle != Lifecycle::Active);
            let context = context.unwrap_or(StoredContext { id: id.clone(), ..StoredContext::default() });
            match (intent, is_new) {
                _ if context.lifecycle == Lifecycle::Erasing => return Err(conflict(TenantMessage::BeingErased)),
                (Intent::Add, false) => return Err(conflict(TenantMessage::ExistsAlready { context: id })),
                (Intent::Update, true) => {
                    return Err(AppError::not_found(RequestMessage::NoSuchContext { name: typed.into() }));
                }
                _ => {}
            }
            let action = if is_new { Action::ContextCreated } else { Action::ContextUpdated };
            let audit = caller.did(action).in_context(&id).with_detail(&change.field_names());
            let mut write =
                ContextWrite { context, logo: files.logo.clone(), added: Vec::new(), dropped: Vec::new(), audit };
            change.apply_to(&mut write.context.settings).map_err(AppError::bad_request)?;
            self.choose_login(&mut write.context, &change).await?;
            self.seal_secrets(&mut write, &change, &files)?;
            self.check_can_issue_offline(&write)?;
            if self.store.save_context(write).await? {
                self.refresh_contexts().await?;
                return Ok(Saved { id, is_new });
            }
        }
        Err(conflict(TenantMessage::ChangedMeanwhile))
    }

    async fn choose_login(&self, context: &mut StoredContext, change: &ContextChange) -> Result<()> {
        let had_own = context.has_own_login();
        match change.credential.as_ref().map(|given| given.as_ref().map(|input| input.same_as.as_deref())) {
            None => {}
            Some(None) => context.credential_of = None,
            Some(Some(None)) => context.credential_of = Some(context.id.clone()),
            Some(Some(Some(typed))) => {
                let credential_owner = self.any_context(typed).await?.1;
                let credential_owner =
                    credential_owner.filter(|own| own.lifecycle == Lifecycle::Active && own.has_own_login());
                let credential_owner = credential_owner
                    .ok_or_else(|| AppError::bad_request(TenantMessage::NoOwnCredential { context: typed.into() }))?;
                context.secrets.extend(credential_owner.secrets);
                context.credential_of = Some(credential_owner.id);
            }
        }
        if context.credential_of.is_none() && self.registry().shared.login.is_none() {
            return Err(AppError::bad_request(TenantMessage::NeedsCredential));
        }
        if had_own && !context.has_own_login() {
            let count = self.store.count_sharing_contexts(&context.id).await?;
            return if count > 0 { Err(conflict(TenantMessage::CredentialInUse { count })) } else { Ok(()) };
        }
        Ok(())
    }

    fn seal_secrets(&self, write: &mut ContextWrite, change: &ContextChange, files: &CheckedFiles) -> Result<()> {
        let [api_key, webhook_secret] = ContextChange::STRIPE_SECRETS.map(|name| match &change.stripe {
            Some(Some(given)) => {
                given.get(name).map(|secret| secret.as_str().map(|text| SecretString::from(text.trim())))
            }
            Some(None) => Some(None),
            None => None,
        });
        let secrets = [
            (SecretPurpose::Login, files.login.clone().map(Some)),
            (SecretPurpose::Offline, files.offline.clone()),
            (SecretPurpose::StripeApiKey, api_key),
            (SecretPurpose::StripeWebhook, webhook_secret),
        ];
        for (purpose, text) in secrets.into_iter().filter_map(|(purpose, text)| Some((purpose, text?))) {
            let Some(text) = text else {
                write.dropped.push(purpose);
                continue;
            };
            let (keyring, old) = (self.keyring()?, write.context.own_secret(purpose));
            // Repeating a call must not push out the credential before, which may have sessions to finish.
            if old.and_then(|old| keyring.open(old).ok()).is_none_or(|old| old.expose_secret() != text.expose_secret())
            {
                write.added.push(keyring.seal(&write.context.id, purpose, old.map_or(1, |old| old.version + 1), &text));
            }
        }
        Ok(())
    }

    fn check_can_issue_offline(&self, ContextWrite { context, added, dropped, .. }: &ContextWrite) -> Result<()> {
        let is_kept = |owner: &str| owner != context.id.as_str() || !dropped.contains(&SecretPurpose::Offline);
        let mut secrets = context.secrets.iter().filter(|secret| is_kept(&secret.owner)).chain(added);
        let has_certificate =
            secrets.any(|secret| secret.purpose == SecretPurpose::Offline) || self.registry().shared.offline.is_some();
        match context.settings.auto_offline && !has_certificate {
            true => Err(AppError::bad_request(TenantMessage::AutoOfflineNeedsCertificate)),
            false => Ok(()),
        }
    }
}
