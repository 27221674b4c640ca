//! The registry of contexts: which there are, and which of them a caller sees.

use std::sync::Arc;

use sluza_domain::{ContextId, Directory, RequestMessage};

use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};

mod change;
mod credentials;
mod details;
mod diagnosis;
mod export;
mod leaving;
mod opening;
mod quotas;
mod registry;
mod rereading;
mod saving;
mod sizes;
mod status;
mod tokens;

pub use self::change::{ContextChange, CredentialInput, encode_file};
pub use self::credentials::{ContextCredentials, SharedCredentials};
pub use self::diagnosis::{CheckResult, ContextCheck};
pub use self::export::ContextExport;
pub use self::leaving::Removal;
pub use self::quotas::Quotas;
pub(crate) use self::quotas::group_traffic;
pub(crate) use self::registry::Registry;
pub use self::rereading::CredentialReader;
pub use self::saving::{Intent, Saved};
pub(crate) use self::sizes::KnownSizes;

impl App {
    /// The contexts that the caller sees.
    pub fn directory(&self, caller: &Caller) -> Arc<Directory> {
        let all = self.directory.load();
        caller.contexts().map(|own| Arc::new(all.only(own))).unwrap_or(all)
    }

    /// The context with this id or name. Another caller's gets the same answer as one that does not exist.
    pub fn context(&self, caller: &Caller, typed: &str) -> Result<ContextId> {
        let found = self.directory.load().find(typed).filter(|id| caller.sees(id)).cloned();
        found.ok_or_else(|| AppError::not_found(RequestMessage::NoSuchContext { name: typed.into() }))
    }

    /// The context that is named, or else all the known ones that the caller sees, in ascending order.
    pub fn contexts(&self, caller: &Caller, typed: Option<&str>) -> Result<Vec<ContextId>> {
        match typed {
            Some(typed) => Ok(vec![self.context(caller, typed)?]),
            None => Ok(self.directory(caller).ids().cloned().collect()),
        }
    }

    /// For a new key or webhook, in ascending order. Another node may have added one of them a moment ago.
    pub(crate) async fn named_contexts(&self, caller: &Caller, typed: &[String]) -> Result<Vec<ContextId>> {
        self.refresh_contexts().await?;
        let ids: std::collections::BTreeSet<ContextId> =
            typed.iter().map(|typed| self.context(caller, typed)).collect::<Result<_>>()?;
        if ids.is_empty() {
            Err(AppError::bad_request(sluza_domain::TenantMessage::NoContexts))
        } else {
            Ok(ids.into_iter().collect())
        }
    }

    pub(crate) fn those_stored(&self, contexts: Option<&[ContextId]>) -> Vec<ContextId> {
        let directory = self.directory.load();
        contexts.unwrap_or_default().iter().filter(|id| !directory.is_in_file(id)).cloned().collect()
    }

    /// The same, or for an operator a former context whose data is still here.
    pub(crate) async fn context_to_read(&self, caller: &Caller, typed: &str) -> Result<ContextId> {
        match self.context(caller, typed) {
            Err(_) if caller.is_operator() => self.context_with_data(typed).await,
            found => found,
        }
    }

    /// What a query is limited to. `None` is every context, also those that have left the settings.
    pub(crate) async fn scope(&self, caller: &Caller, typed: Option<&str>) -> Result<Option<Vec<ContextId>>> {
        match typed {
            Some(typed) => Ok(Some(vec![self.context_to_read(caller, typed).await?])),
            None => Ok(caller.contexts().map(<[_]>::to_vec)),
        }
    }
}
