//! Searching and reading the archive. Nothing here calls KSeF.

use sluza_domain::sync::{ArchiveFilter, Archived, Completeness, Gap, Sums};
use sluza_domain::{Filter, InvoiceRecord, Page, RequestMessage};

use super::ArchiveQuery;
use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};
use crate::file_names::file_name;
use crate::invoices::intact;
use crate::paging::{CountedPage, FeedPage, FeedQuery, ListPage, MAX_COUNT, cursor_of_newer};
use crate::pdf::NamedFile;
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

    /// The same, and only in `context` if that is given. It is an identifier or a name.
    pub async fn archived_in(&self, caller: &Caller, context: Option<&str>, name: &str) -> Result<Archived> {
        let context = context.map(|typed| self.context(caller, typed)).transpose()?;
        self.archived(caller, &context.map_or(name.into(), |context| Archived::id_of(&context, name))).await
    }

    /// The bytes as KSeF gave them.
    pub async fn archived_xml(&self, caller: &Caller, invoice: &Archived) -> Result<Vec<u8>> {
        caller.check_sees(&invoice.context)?;
        intact(self.store.archived_xml(invoice).await?, invoice.metadata.hash)
    }

    /// The same, named by its KSeF number, since two sellers can use one invoice number.
    pub async fn archived_file(&self, caller: &Caller, invoice: &Archived) -> Result<NamedFile> {
        let name = file_name(&invoice.metadata.ksef_number, "xml");
        Ok(NamedFile { name, content: self.archived_xml(caller, invoice).await? })
    }

    /// Sluza's own record of it, if Sluza filed it.
    pub async fn filing_of(&self, caller: &Caller, invoice: &Archived) -> Result<Option<InvoiceRecord>> {
        caller.check_sees(&invoice.context)?;
        let (contexts, ksef_number) = (vec![invoice.context.clone()], invoice.metadata.ksef_number.to_string());
        let filter = Filter { contexts: Some(contexts), ksef_number: Some(ksef_number), ..Filter::default() };
        Ok(self.store.list(&filter, Page::first(1)).await?.pop())
    }

    pub(super) async fn archive_filter(&self, caller: &Caller, query: &ArchiveQuery) -> Result<ArchiveFilter> {
        query.filter(self.scope(caller, query.context()).await?).map_err(AppError::bad_request)
    }

    async fn last_listed(&self, caller: &Caller, query: &ArchiveQuery) -> Result<Option<Archived>> {
        let Some(cursor) = query.cursor.as_deref().filter(|cursor| !cursor.is_empty()) else { return Ok(None) };
        Ok(Some(self.archived(caller, cursor).await.map_err(AppError::about_cursor)?))
    }

    /// Newest first.
    pub async fn search_archive(
        &self,
        caller: &Caller,
        query: &ArchiveQuery,
        size: usize,
    ) -> Result<ListPage<Archived>> {
        let (filter, after) = (self.archive_filter(caller, query).await?, self.last_listed(caller, query).await?);
        Ok(ListPage::new(self.store.search_archive(&filter, after.as_ref(), size + 1).await?, size, Archived::id))
    }

    pub async fn browse_archive(
        &self,
        caller: &Caller,
        query: &ArchiveQuery,
        size: usize,
    ) -> Result<CountedPage<Archived>> {
        let (page, mut filter) =
            (self.search_archive(caller, query, size).await?, self.archive_filter(caller, query).await?);
        let mut newer_cursor = None;
        if let Some(last) = self.last_listed(caller, query).await? {
            let newer = self.store.page_of_archive(&filter, Some(&last), false, size).await?;
            newer_cursor = Some(cursor_of_newer(&newer, size, Archived::id));
        }
        let count = self.store.count_archived(&filter, MAX_COUNT + 1).await?;
        let mut partial_count = None;
        if let Some(search) =
            filter.number.as_mut().filter(|search| !search.is_partial && (1..=MAX_COUNT).contains(&count))
        {
            search.is_partial = true;
            partial_count = Some(self.store.count_archived(&filter, MAX_COUNT + 1).await?);
        }
        Ok(CountedPage::new(page, count, partial_count, newer_cursor))
    }

    /// Of all matches, and not of one page.
    pub async fn archive_sums(&self, caller: &Caller, query: &ArchiveQuery) -> Result<Sums> {
        Ok(self.store.sum_archived(&self.archive_filter(caller, query).await?).await?)
    }

    /// Purchase invoices, in the order in which they were copied. None is ever skipped or repeated.
    pub async fn purchases(&self, caller: &Caller, query: FeedQuery) -> Result<FeedPage<Archived>> {
        let contexts = self.scope(caller, query.context.as_deref()).await?;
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

    /// Ask before reading the invoices, so that they are at least as complete as it says.
    pub async fn archive_completeness(&self, caller: &Caller, query: &ArchiveQuery) -> Result<Completeness> {
        self.completeness(caller, &self.archive_filter(caller, query).await?).await
    }

    pub(super) async fn completeness(&self, caller: &Caller, filter: &ArchiveFilter) -> Result<Completeness> {
        let contexts = filter.contexts.clone().map_or_else(|| self.contexts(caller, None), Ok)?;
        let cursors = self.store.sync_progress(contexts.first().filter(|_| contexts.len() == 1)).await?;
        let mut completeness = Completeness::of(filter, &contexts, &cursors, self.now());
        if filter.is_by_due_date() && self.store.is_archive_upgrading().await? {
            completeness.gap.get_or_insert(Gap::Upgrading);
        }
        Ok(completeness)
    }
}
