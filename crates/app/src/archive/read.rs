//! Searching and reading the archive. Nothing here calls KSeF.

use jiff::Timestamp;
use sluza_domain::RequestMessage;
use sluza_domain::sync::{ArchiveFilter, Archived, Role};

use super::ArchiveQuery;
use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};
use crate::paging::{FeedPage, FeedQuery, ListPage};
use crate::reports::CursorReport;

impl App {
    /// The invoice that a KSeF number names in one of the caller's contexts, or that [`Archived::id`] names.
    pub async fn archived(&self, caller: &Caller, name: &str) -> Result<Archived> {
        let (context, number) = name.split_once('_').map_or((None, name), |(context, number)| (Some(context), number));
        let is_wanted =
            |found: &Archived| caller.sees(&found.context) && context.is_none_or(|own| own == found.context.as_str());
        let found = self.store.archived(number).await?.into_iter().find(is_wanted);
        found.ok_or_else(|| AppError::not_found(RequestMessage::NotInArchive))
    }

    /// The bytes as KSeF gave them.
    pub async fn archived_xml(&self, caller: &Caller, invoice: &Archived) -> Result<Vec<u8>> {
        caller.check_sees(&invoice.context)?;
        Ok(self.store.archived_xml(invoice).await?)
    }

    pub(super) fn archive_filter(&self, caller: &Caller, query: &ArchiveQuery) -> Result<ArchiveFilter> {
        query.filter(self.scope(caller, query.context())?).map_err(AppError::bad_request)
    }

    /// Newest first.
    pub async fn search_archive(
        &self,
        caller: &Caller,
        query: &ArchiveQuery,
        size: usize,
    ) -> Result<ListPage<Archived>> {
        let filter = self.archive_filter(caller, query)?;
        let after = match &query.cursor {
            Some(cursor) => Some(self.archived(caller, cursor).await.map_err(AppError::about_cursor)?),
            None => None,
        };
        Ok(ListPage::new(self.store.search_archive(&filter, after.as_ref(), size + 1).await?, size, Archived::id))
    }

    /// Purchase invoices, in the order in which they were copied. None is ever skipped or repeated.
    pub async fn purchases(&self, caller: &Caller, query: FeedQuery) -> Result<FeedPage<Archived>> {
        let contexts = self.scope(caller, query.context.as_deref())?;
        let mut place = 0;
        if !query.cursor.is_empty() {
            let last = self.archived(caller, &query.cursor).await.map_err(AppError::about_cursor)?;
            place = self
                .store
                .purchase_cursor(&last)
                .await?
                .ok_or_else(|| AppError::bad_request(RequestMessage::UnknownCursor))?;
        }
        let found = self.store.purchases(contexts, place, query.size + 1).await?;
        Ok(FeedPage::new(found.into_iter().map(|(_, invoice)| invoice).collect(), query, Archived::id))
    }

    /// How far the archive has come, for each of the caller's contexts and roles.
    pub async fn cursors(&self, caller: &Caller) -> Result<Vec<CursorReport>> {
        let own = self.store.cursors(None).await?.into_iter().filter(|cursor| caller.sees(&cursor.context));
        Ok(own.map(|cursor| CursorReport::new(cursor, caller.channel())).collect())
    }

    /// The earliest high-water mark of sales and purchases in these contexts.
    pub async fn archive_complete_until(&self, caller: &Caller, context: Option<&str>) -> Result<Option<Timestamp>> {
        let contexts = self.contexts(caller, context)?;
        let marks = self.store.high_water_marks().await?.into_iter();
        let own = marks.filter(|(context, role, _)| *role <= Role::Buyer && contexts.binary_search(context).is_ok());
        Ok(own.map(|(.., mark)| mark).min())
    }
}
