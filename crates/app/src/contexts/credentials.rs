//! Giving the engine the contexts' credentials, and knowing which contexts have none that works.

use std::sync::Arc;

use sluza_domain::{ContextId, CredentialMessage, Message};
use sluza_engine::Credential;
use sluza_ksef::{Certificate, ContextIdentifier};

use super::registry::ProcessKind;
use crate::StoreError;
use crate::app::App;
use crate::messages::{Audience, Wording};

#[derive(Clone)]
pub struct ContextCredentials {
    pub context: ContextIdentifier,
    pub login: Credential,
    /// Those that may still have sessions to finish.
    pub former: Vec<Credential>,
    /// `None` if the context names no offline certificate.
    pub offline: Option<std::result::Result<Arc<Certificate>, Box<Message>>>,
    /// Whether it issues offline by itself while KSeF is down.
    pub auto_offline: bool,
}

/// `[credentials]` of the settings file, for the contexts that have none of their own.
#[derive(Clone, Default)]
pub struct SharedCredentials {
    pub login: Option<Credential>,
    pub offline: Option<Credential>,
}

impl ContextCredentials {
    pub fn as_offline(credential: Credential) -> Option<std::result::Result<Arc<Certificate>, Box<Message>>> {
        match credential {
            Credential::Certificate(certificate) => Some(Ok(certificate)),
            Credential::Unusable(why) => Some(Err(why)),
            Credential::Token(_) => None,
        }
    }

    pub(crate) fn id(&self) -> ContextId {
        (&self.context).into()
    }

    pub(super) fn login_error(&self) -> Option<&Message> {
        if let Credential::Unusable(why) = &self.login { Some(why) } else { None }
    }
}

impl App {
    /// For a command. A context whose credential cannot be read is left to other processes, which may have it.
    pub fn set_credentials(&self, credentials: Vec<ContextCredentials>, shared: SharedCredentials) {
        self.take_credentials(credentials, shared, ProcessKind::Command);
    }

    /// For a server. A credential that cannot be read blocks its own context's invoices if no other process can
    /// file them, and nothing else.
    pub async fn adopt_credentials(&self, credentials: Vec<ContextCredentials>, shared: SharedCredentials) {
        self.take_credentials(credentials, shared, ProcessKind::Server);
        for (context, why) in self.credentials.load().iter().filter_map(|(id, one)| Some((id, one.login_error()?))) {
            tracing::error!(%context, cause = why.words(Audience::COMMAND_LINE), "the context cannot log in");
        }
        for (context, why) in
            self.engine.offline_certificates().into_iter().filter_map(|(id, read)| Some((id, read.err()?)))
        {
            tracing::error!(%context, cause = why.words(Audience::COMMAND_LINE), "the context cannot issue offline");
        }
        self.credentials_changed.notify_one();
        self.resume_after_logins().await;
    }

    /// A server is often started or reloaded because a credential has just been fixed.
    pub(super) async fn resume_after_logins(&self) {
        let is_usable = |id: &ContextId| self.credentials.load().get(id).is_some_and(|one| one.login_error().is_none());
        let resume = async {
            let store = self.engine.store();
            for (context, _) in store.blocked_by_login().await? {
                if is_usable(&context) {
                    store.resume_after_login(&context).await?;
                }
            }
            Ok::<(), StoreError>(())
        };
        if let Err(error) = resume.await {
            tracing::warn!(%error, "the invoices that a failed login has blocked could not be resumed");
        }
    }

    fn take_credentials(&self, credentials: Vec<ContextCredentials>, shared: SharedCredentials, duty: ProcessKind) {
        let mut sources = self.registry();
        (sources.file_credentials, sources.shared, sources.process_kind) = (credentials, shared, duty);
        self.rebuild(&mut sources);
    }

    /// Why this process cannot call KSeF for the context, if it cannot.
    pub fn login_obstacle(&self, context: &ContextId) -> Option<CredentialMessage> {
        if self.engine.has_context(context) {
            return None;
        }
        let credentials = self.credentials.load();
        let why = credentials.get(context).and_then(|one| one.login_error());
        Some(match why {
            Some(why) => CredentialMessage::CannotLogIn { context: context.clone(), why: why.clone().into() },
            None => CredentialMessage::UnknownContext { context: context.clone() },
        })
    }
}
