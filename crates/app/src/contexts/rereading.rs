//! Reading credentials again when invoices are retried, since a retry usually follows a fix of their files.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use sluza_domain::ContextId;
use sluza_engine::Credential;

use super::credentials::{ContextCredentials, SharedCredentials};
use crate::App;
use crate::error::Result;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Reads the credentials of those of the contexts that are in the settings file, and the shared ones.
pub type CredentialReader =
    Arc<dyn Fn(&BTreeSet<ContextId>) -> (Vec<ContextCredentials>, SharedCredentials) + Send + Sync>;

impl App {
    /// For a server. A command has just read its credentials.
    pub fn set_credential_reader(&self, reader: CredentialReader) {
        self.credential_reader.store(Some(reader));
    }

    /// Takes the contexts' credentials as they are now, and says which contexts have got another one that can be used.
    pub(crate) async fn reread_credentials(&self, contexts: BTreeSet<ContextId>) -> Vec<ContextId> {
        let source = self.credential_reader.load();
        let Some(reader) = Option::clone(&source).filter(|_| !contexts.is_empty()) else { return Vec::new() };
        let Ok((read, shared)) = tokio::task::spawn_blocking(move || reader(&contexts)).await else {
            return Vec::new();
        };
        let before = self.credentials.load();
        let mut sources = self.registry();
        // The settings may have been reloaded meanwhile.
        if !Arc::ptr_eq(&source, &self.credential_reader.load()) {
            return Vec::new();
        }
        // A file that has become unreadable must not stop a context that is logged in.
        let is_new =
            |new: &Credential, old: Option<&Credential>| !matches!(new, Credential::Unusable(_)) && Some(new) != old;
        let mut has_changed = shared.login.as_ref().is_some_and(|new| is_new(new, sources.shared.login.as_ref()));
        if has_changed {
            sources.shared.login = shared.login;
        }
        for new in read.into_iter().filter(|new| is_new(&new.login, before.get(&new.id()).map(|old| &old.login))) {
            let old = sources.file_credentials.iter_mut().find(|old| old.context == new.context);
            has_changed |= old.map(|old| old.login = new.login).is_some();
        }
        if !has_changed {
            return Vec::new();
        }
        self.rebuild(&mut sources);
        self.credentials_changed.notify_one();
        let after = self.credentials.load();
        let renewed = after.iter().filter(|(id, new)| is_new(&new.login, before.get(*id).map(|old| &old.login)));
        renewed
            .map(|(id, _)| id.clone())
            .inspect(|context| tracing::info!(%context, "a new credential is in use"))
            .collect()
    }

    /// Follows the retries that commands and other nodes make. Never returns.
    pub(crate) async fn reread_credentials_after_retries(&self) {
        let mut cursor = None;
        loop {
            // The engine logs database errors.
            cursor = self.follow_retries(cursor).await.ok().or(cursor);
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn follow_retries(&self, cursor: Option<i64>) -> Result<i64> {
        let (contexts, end) = self.store.contexts_resumed_after(cursor.unwrap_or(i64::MAX)).await?;
        // The old credential may have blocked them again by now.
        for context in self.reread_credentials(contexts.into_iter().collect()).await {
            self.store.resume_after_login(&context).await?;
        }
        Ok(end)
    }
}
