//! Removing a context, and erasing its data.

use sluza_domain::tenants::{Action, Lifecycle, StoredContext};
use sluza_domain::{ContextId, RequestMessage, TenantMessage};

use crate::error::{AppError, Result};
use crate::{App, Caller};

pub struct Removal {
    pub id: ContextId,
    /// Invoices that had not left for KSeF.
    pub cancelled: usize,
    /// Invoices that KSeF or a buyer may have, and that are still being filed.
    pub unfinished: usize,
}

impl App {
    /// A context that is known now, or that has left the settings file and still has data.
    pub(super) async fn context_with_data(&self, typed: &str) -> Result<ContextId> {
        let (id, stored) = self.any_context(typed).await?;
        let is_known = self.directory.load().contains(&id) || stored.as_ref().is_some_and(StoredContext::has_data);
        if is_known || (stored.is_none() && self.store.has_data_of(&id).await?) {
            return Ok(id);
        }
        Err(AppError::not_found(RequestMessage::NoSuchContext { name: typed.into() }))
    }

    /// Stops new work, ends its keys and webhooks, and cancels what has not left. Its data stays.
    pub async fn remove_context(&self, caller: &Caller, typed: &str) -> Result<Removal> {
        caller.check_may_manage()?;
        let id = self.context_with_data(typed).await?;
        self.check_is_not_in_file(&id)?;
        self.store.remove_context(&id, caller.did(Action::ContextRemoved).in_context(&id)).await?;
        self.keys.forget_all();
        self.refresh_contexts().await?;
        let mut cancelled = 0;
        for invoice in self.store.unfiled(&id).await?.iter().filter(|invoice| !invoice.is_offline) {
            cancelled += usize::from(self.cancel_and_record(caller, invoice).await?.1.is_none());
        }
        Ok(Removal { unfinished: self.store.count_unfiled(&id).await?, cancelled, id })
    }

    /// `confirmation` must be the context's id. Repeating it does no harm.
    pub async fn erase_context(&self, caller: &Caller, typed: &str, confirmation: &str) -> Result<ContextId> {
        caller.check_may_manage()?;
        let id = match self.any_context(typed).await? {
            (id, Some(own)) if own.lifecycle > Lifecycle::Removed => id,
            _ => self.context_with_data(typed).await?,
        };
        self.check_is_not_in_file(&id)?;
        if confirmation.trim() != id.as_str() {
            return Err(AppError::bad_request(TenantMessage::NotConfirmed { context: id }));
        }
        if let Some(refusal) = self.store.erase_context(&id, caller.did(Action::ContextErased).in_context(&id)).await? {
            return Err(refusal.into());
        }
        self.refresh_contexts().await?;
        Ok(id)
    }
}
