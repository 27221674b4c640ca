//! The contexts of the settings file and of the store as one registry, which every node follows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sluza_domain::tenants::{Lifecycle, StoredContext};
use sluza_domain::{ContextId, Directory};
use sluza_engine::{Context, ContextOptions, OfflineIssuer};
use sluza_store::StoreError;

use super::credentials::{ContextCredentials, SharedCredentials};
use super::opening::{CertificateCache, Opener};
use crate::shared_refresh::SharedRefresh;
use crate::{App, Audience, KeySource, Stripe, Wording};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const POLLS_BETWEEN_SWEEPS: u32 = 60;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum ProcessKind {
    /// It never calls KSeF, so it opens no secret.
    #[default]
    StoreOnly,
    /// It leaves a context whose credential it cannot read to other processes.
    Command,
    Server,
}

#[derive(Default)]
pub(crate) struct Registry {
    /// The latest revision that has been applied.
    revision: AtomicI64,
    sources: Mutex<RegistryState>,
    shared_refresh: SharedRefresh,
}

/// What the directory, the engine's contexts and Stripe's accounts are made from.
#[derive(Default)]
pub(super) struct RegistryState {
    pub(super) process_kind: ProcessKind,
    pub(super) file_directory: Directory,
    pub(super) file_credentials: Vec<ContextCredentials>,
    pub(super) shared: SharedCredentials,
    file_stripe: Stripe,
    pub(super) stored: BTreeMap<ContextId, StoredContext>,
    certificates: CertificateCache,
    /// The contexts that have a secret which could not be opened, and the keys that were tried.
    unopened: (BTreeSet<ContextId>, Vec<String>),
}

impl ProcessKind {
    fn works(self, credentials: &ContextCredentials) -> bool {
        self == Self::Server || credentials.login_error().is_none()
    }
}

fn engine_context(one: &ContextCredentials) -> Context {
    Context { id: one.context.clone(), credential: one.login.clone(), former: one.former.clone() }
}

fn issuer(one: &ContextCredentials) -> Option<OfflineIssuer> {
    Some(OfflineIssuer {
        context: one.context.clone(),
        certificate: one.offline.clone()?,
        is_automatic: one.auto_offline,
    })
}

fn options(context: &StoredContext) -> ContextOptions {
    ContextOptions { is_removed: context.lifecycle != Lifecycle::Active, sync: context.settings.sync }
}

impl App {
    pub(super) fn registry(&self) -> MutexGuard<'_, RegistryState> {
        self.registry.sources.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn file_directory(&self) -> Directory {
        self.registry().file_directory.clone()
    }

    /// The contexts of the settings file.
    pub fn set_directory(&self, directory: Directory) {
        let mut sources = self.registry();
        sources.file_directory = directory;
        self.rebuild(&mut sources);
    }

    pub fn set_key_source(&self, source: KeySource) {
        self.key_source.store(source);
    }

    /// The Stripe accounts of the settings file.
    pub fn set_stripe(&self, stripe: Stripe) {
        let mut sources = self.registry();
        sources.file_stripe = stripe;
        self.rebuild(&mut sources);
    }

    /// Adds the accounts of the contexts in the store, for a command that files nothing.
    pub fn with_stored_accounts(&self, mut stripe: Stripe) -> Stripe {
        let RegistryState { file_directory, shared, stored, certificates, .. } = &mut *self.registry();
        let mut opener = Opener::new(&self.key_source.load(), shared, certificates);
        for context in stored.values().filter(|context| !file_directory.contains(&context.id)) {
            stripe.follow(context, |secret| opener.open(secret));
        }
        stripe
    }

    /// Makes everything anew, after the settings file or the encryption keys have changed.
    pub(super) fn rebuild(&self, sources: &mut RegistryState) {
        let RegistryState {
            process_kind,
            file_directory,
            file_credentials,
            shared,
            file_stripe,
            stored,
            certificates,
            unopened,
        } = sources;
        let (mut directory, mut stripe) = (file_directory.clone(), file_stripe.clone());
        let mut credentials: BTreeMap<ContextId, ContextCredentials> =
            file_credentials.iter().map(|one| (one.id(), one.clone())).collect();
        let mut opener = Opener::new(&self.key_source.load(), shared, certificates);
        for (id, context) in stored.iter() {
            if file_directory.contains(id) {
                self.engine.set_options(id, ContextOptions::default());
                continue;
            }
            directory.follow(context);
            self.engine.set_options(id, options(context));
            if *process_kind != ProcessKind::StoreOnly {
                credentials.extend(opener.credentials(context).map(|one| (id.clone(), one)));
                stripe.follow(context, |secret| opener.open(secret));
            }
        }
        *unopened = opener.into_unopened();
        if *process_kind != ProcessKind::StoreOnly {
            self.engine
                .set_contexts(credentials.values().filter(|one| process_kind.works(one)).map(engine_context).collect());
            self.engine.set_offline_issuers(credentials.values().filter_map(issuer).collect());
        }
        self.credentials.store(credentials);
        self.stripe.store(stripe);
        self.directory.store(directory);
    }

    /// Returns the contexts that were known before, and can log in now.
    fn apply(&self, mut changed: Vec<StoredContext>) -> Vec<ContextId> {
        let RegistryState { process_kind, file_directory, shared, stored, certificates, unopened, .. } =
            &mut *self.registry();
        // Another task may have read later changes meanwhile.
        changed.retain(|context| context.revision > self.registry.revision.load(Ordering::Acquire));
        let Some(latest) = changed.last().map(|context| context.revision) else { return Vec::new() };
        let (mut opener, mut usable) = (Opener::new(&self.key_source.load(), shared, certificates), Vec::new());
        for context in changed {
            let id = context.id.clone();
            if !file_directory.contains(&id) {
                self.engine.set_options(&id, options(&context));
                if *process_kind != ProcessKind::StoreOnly {
                    let credentials = opener.credentials(&context);
                    let is_usable = credentials.as_ref().is_some_and(|own| own.login_error().is_none());
                    usable.extend((is_usable && stored.contains_key(&id)).then(|| id.clone()));
                    self.give_to_engine(&id, credentials, *process_kind);
                    self.stripe.update(|stripe| stripe.follow(&context, |secret| opener.open(secret)));
                }
                self.directory.update(|directory| directory.follow(&context));
            }
            stored.insert(id, context);
        }
        let (contexts, tried) = opener.into_unopened();
        if unopened.0.is_empty() {
            *unopened = (contexts, tried);
        }
        self.registry.revision.store(latest, Ordering::Release);
        usable
    }

    fn give_to_engine(&self, id: &ContextId, credentials: Option<ContextCredentials>, process_kind: ProcessKind) {
        if let Some(why) = credentials
            .as_ref()
            .and_then(ContextCredentials::login_error)
            .filter(|_| process_kind == ProcessKind::Server)
        {
            tracing::error!(context = %id, cause = why.words(Audience::COMMAND_LINE), "the context cannot log in");
        }
        self.engine.set_context(id, credentials.as_ref().filter(|own| process_kind.works(own)).map(engine_context));
        self.engine.set_offline_issuer(id, credentials.as_ref().and_then(issuer));
        self.credentials.update(|all| match credentials {
            Some(credentials) => all.insert(id.clone(), credentials),
            None => all.remove(id),
        });
    }

    /// The same as [`Self::refresh_contexts`], but callers who wait together share one read.
    pub(crate) async fn refresh_contexts_together(&self) -> crate::error::Result<()> {
        self.within_timeout(Duration::ZERO, self.registry.shared_refresh.run(self.refresh_contexts())).await
    }

    /// Applies the changes that any process has made to the contexts in the store.
    pub async fn refresh_contexts(&self) -> Result<(), StoreError> {
        let changed = self.store.stored_contexts_after(self.registry.revision.load(Ordering::Acquire)).await?;
        if changed.is_empty() {
            return Ok(());
        }
        let usable = self.apply(changed);
        self.credentials_changed.notify_one();
        self.certificates_changed.notify_one();
        for context in &usable {
            self.store.resume_after_login(context).await?;
        }
        Ok(())
    }

    /// Never returns.
    pub(crate) async fn follow_contexts(&self) {
        loop {
            for _ in 0..POLLS_BETWEEN_SWEEPS {
                tokio::time::sleep(POLL_INTERVAL).await;
                // The engine logs database errors.
                let _ = self.refresh_contexts().await;
                if self.reopen_with_new_keys() {
                    self.resume_after_logins().await;
                }
            }
            let _ = self.store.sweep_erased(|id| self.directory.load().contains(id)).await;
        }
    }

    /// Says whether there were secrets that could not be opened, and other keys to try on them.
    fn reopen_with_new_keys(&self) -> bool {
        let mut sources = self.registry();
        let (contexts, tried) = &sources.unopened;
        let has_new_keys = !contexts.is_empty() && self.keyring().is_ok_and(|keyring| keyring.ids() != *tried);
        if has_new_keys {
            self.rebuild(&mut sources);
        }
        has_new_keys
    }
}
