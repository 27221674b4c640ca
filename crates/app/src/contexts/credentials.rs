//! Giving the engine the contexts' credentials, and knowing which contexts have none that works.

use crate::StoreError;
use std::collections::BTreeSet;
use std::sync::Arc;

use sluza_domain::{ContextId, CredentialMessage, Message};
use sluza_engine::{Context, Credential, OfflineIssuer};
use sluza_ksef::{Certificate, ContextIdentifier};

use crate::app::App;
use crate::messages::{Audience, Wording};

#[derive(Clone)]
pub struct ContextCredentials {
    pub context: ContextIdentifier,
    pub login: Credential,
    /// `None` if the context names no offline certificate.
    pub offline: Option<std::result::Result<Arc<Certificate>, Box<Message>>>,
    /// Whether it issues offline by itself while KSeF is down.
    pub auto_offline: bool,
}

impl ContextCredentials {
    pub(crate) fn id(&self) -> ContextId {
        (&self.context).into()
    }

    fn login_error(&self) -> Option<&Message> {
        if let Credential::Unusable(why) = &self.login { Some(why) } else { None }
    }
}

impl App {
    /// For a command. A context whose credential cannot be read is left to other processes, which may have it.
    pub fn set_credentials(&self, credentials: Vec<ContextCredentials>) {
        self.give_to_engine(credentials, |one| one.login_error().is_none());
    }

    /// For a server. A credential that cannot be read blocks its own context's invoices if no other process can
    /// file them, and nothing else.
    pub async fn adopt_credentials(&self, credentials: Vec<ContextCredentials>) {
        let mut usable = BTreeSet::new();
        for one in &credentials {
            let context = one.context.value();
            match one.login_error() {
                Some(why) => {
                    tracing::error!(context, cause = why.words(Audience::COMMAND_LINE), "the context cannot log in")
                }
                None => _ = usable.insert(one.id()),
            }
        }
        self.give_to_engine(credentials, |_| true);
        for (context, why) in
            self.engine.offline_certificates().into_iter().filter_map(|(id, read)| Some((id, read.err()?)))
        {
            tracing::error!(%context, cause = why.words(Audience::COMMAND_LINE), "the context cannot issue offline");
        }
        self.credentials_changed.notify_one();
        // A server is often started or reloaded because a credential has just been fixed.
        let resume = async {
            let store = self.engine.store();
            for (context, _) in store.blocked_by_login().await?.iter().filter(|(context, _)| usable.contains(context)) {
                store.resume_after_login(context).await?;
            }
            Ok::<(), StoreError>(())
        };
        if let Err(error) = resume.await {
            tracing::warn!(%error, "the invoices that a failed login has blocked could not be resumed");
        }
    }

    fn give_to_engine(&self, credentials: Vec<ContextCredentials>, is_worked: impl Fn(&ContextCredentials) -> bool) {
        let context = |one: &ContextCredentials| Context {
            id: one.context.clone(),
            credential: one.login.clone(),
            former: Vec::new(),
        };
        self.engine.set_contexts(credentials.iter().filter(|one| is_worked(one)).map(context).collect());
        let issuer = |one: &ContextCredentials| {
            Some(OfflineIssuer {
                context: one.context.clone(),
                certificate: one.offline.clone()?,
                is_automatic: one.auto_offline,
            })
        };
        self.engine.set_offline_issuers(credentials.iter().filter_map(issuer).collect());
        self.credentials.store(Arc::new(credentials));
    }

    /// Why this process cannot call KSeF for the context, if it cannot.
    pub fn login_obstacle(&self, context: &ContextId) -> Option<CredentialMessage> {
        if self.engine.has_context(context) {
            return None;
        }
        let credentials = self.credentials.load();
        let why =
            credentials.iter().find(|one| one.context.value() == context.as_str()).and_then(|one| one.login_error());
        Some(match why {
            Some(why) => CredentialMessage::CannotLogIn { context: context.clone(), why: why.clone().into() },
            None => CredentialMessage::UnknownContext { context: context.clone() },
        })
    }
}
