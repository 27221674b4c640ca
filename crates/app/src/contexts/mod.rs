//! The registry of contexts: which there are, and which of them a caller sees.

use std::sync::Arc;

use sluza_domain::{ContextId, Directory, RequestMessage};

use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};

mod credentials;
mod diagnosis;
mod quotas;
mod sizes;
mod status;
mod tokens;

pub use self::credentials::ContextCredentials;
pub use self::diagnosis::{CheckResult, ContextCheck};
pub use self::quotas::Quotas;
pub(crate) use self::sizes::KnownSizes;

impl App {
    /// The contexts that the caller sees.
    pub fn directory(&self, caller: &Caller) -> Arc<Directory> {
        let all = self.directory.load_full();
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

    /// What a query is limited to. `None` is every context, also those that have left the settings.
    pub(crate) fn scope(&self, caller: &Caller, typed: Option<&str>) -> Result<Option<Vec<ContextId>>> {
        match typed {
            Some(typed) => Ok(Some(vec![self.context(caller, typed)?])),
            None => Ok(caller.contexts().map(<[_]>::to_vec)),
        }
    }
}
