//! Files that the inbox refused: recording, listing and dismissing them.

use sluza_domain::{InvoiceRecord, NewRefusal, Refusal, RefusalFilter, RequestMessage};
use sluza_invoice::FileLabel;

use crate::error::{AppError, Result};
use crate::paging::{CountedPage, ListPage, MAX_COUNT, cursor_of_newer};
use crate::{App, Caller, SubmitResult};

/// A ZIP's entry can have a longer name than an index takes.
const MAX_NAME_CHARS: usize = 500;

#[derive(Clone, Default)]
pub struct RefusalQuery {
    /// An identifier or a name. It decides `filter.contexts`, together with the caller.
    pub context: Option<String>,
    pub filter: RefusalFilter,
    pub cursor: Option<String>,
    pub size: usize,
}

fn id_of(refusal: &Refusal) -> String {
    refusal.details.id.clone()
}

impl App {
    /// Takes each file's name and label with its result, and records those that were refused.
    pub(crate) async fn record_refusals(
        &self,
        files: impl Iterator<Item = ((String, FileLabel), &SubmitResult)>,
    ) -> Result<()> {
        let directory = self.directory.load();
        let describe = |((file, label), result): ((String, FileLabel), &SubmitResult)| {
            let (reason, holder) = result.refusal()?;
            let of_issuer = || directory.context_for(label.issuer.as_ref()?, None, None).ok();
            Some(NewRefusal {
                id: self.engine.new_id(),
                context: holder.map(|holder: &InvoiceRecord| holder.context.clone()).or_else(of_issuer),
                holder: holder.map(|holder| holder.id.clone()),
                file: file.chars().filter(|letter| *letter != '\0').take(MAX_NAME_CHARS).collect(),
                label,
                reason,
            })
        };
        let refusals: Vec<NewRefusal> = files.filter_map(describe).collect();
        for NewRefusal { context, reason, .. } in &refusals {
            let context = context.as_deref().unwrap_or_default();
            tracing::warn!(context, reason_code = reason.code.name(), "the inbox refused a file");
        }
        if refusals.is_empty() { Ok(()) } else { Ok(self.store.add_refusals(refusals).await?) }
    }

    async fn refusal_filter(&self, caller: &Caller, query: &RefusalQuery) -> Result<RefusalFilter> {
        Ok(RefusalFilter { contexts: self.scope(caller, query.context.as_deref()).await?, ..query.filter.clone() })
    }

    /// Another caller's refusal gets the same answer as one that does not exist.
    pub async fn refusal(&self, caller: &Caller, id: &str) -> Result<Refusal> {
        let contexts = self.scope(caller, None).await?;
        let filter = RefusalFilter { contexts, id: Some(id.into()), ..RefusalFilter::default() };
        let found = self.store.refusals(&filter, None, true, 1).await?.pop();
        found.ok_or_else(|| AppError::not_found(RequestMessage::NoSuchRefusal))
    }

    /// Newest first.
    pub async fn list_refusals(&self, caller: &Caller, query: &RefusalQuery) -> Result<ListPage<Refusal>> {
        if let Some(cursor) = &query.cursor {
            self.refusal(caller, cursor).await.map_err(AppError::about_cursor)?;
        }
        let filter = self.refusal_filter(caller, query).await?;
        let found = self.store.refusals(&filter, query.cursor.as_deref(), true, query.size.saturating_add(1)).await?;
        Ok(ListPage::new(found, query.size, id_of))
    }

    pub async fn browse_refusals(&self, caller: &Caller, query: &RefusalQuery) -> Result<CountedPage<Refusal>> {
        let (page, filter) = (self.list_refusals(caller, query).await?, self.refusal_filter(caller, query).await?);
        let mut newer_cursor = None;
        if let Some(cursor) = &query.cursor {
            let newer = self.store.refusals(&filter, Some(cursor), false, query.size).await?;
            newer_cursor = Some(cursor_of_newer(&newer, query.size, id_of));
        }
        Ok(CountedPage::new(page, self.store.count_refusals(&filter, MAX_COUNT + 1).await?, None, newer_cursor))
    }

    /// Dismisses the unresolved refusals that match, and says how many they were.
    pub async fn dismiss_refusals(&self, caller: &Caller, query: &RefusalQuery) -> Result<usize> {
        caller.check_may_write()?;
        let filter = RefusalFilter { only_unresolved: true, ..self.refusal_filter(caller, query).await? };
        let refusals = self.store.refusals(&filter, None, false, usize::MAX).await?;
        Ok(self.store.dismiss_refusals(&refusals, caller.actor(), caller.name()).await?)
    }

    /// Returns the refusal as it is afterwards. Repeating it changes nothing.
    pub async fn dismiss_refusal(&self, caller: &Caller, id: &str) -> Result<Refusal> {
        caller.check_may_write()?;
        self.store.dismiss_refusals(&[self.refusal(caller, id).await?], caller.actor(), caller.name()).await?;
        self.refusal(caller, id).await
    }
}
