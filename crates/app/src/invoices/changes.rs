//! The feed of changes to invoices.

use sluza_domain::RequestMessage;

use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};
use crate::paging::{FeedPage, FeedQuery};
use crate::reports::InvoiceEvent;

impl App {
    /// Oldest first. None is ever skipped.
    pub async fn changes(&self, caller: &Caller, query: FeedQuery) -> Result<FeedPage<InvoiceEvent>> {
        let contexts = self.scope(caller, query.context.as_deref()).await?;
        let place = if query.cursor.is_empty() { 0 } else { self.place_of_event(caller, &query.cursor).await? };
        let found = self.store.feed(contexts, place, query.size + 1).await?.into_iter();
        let events = found.map(|(change, invoice)| InvoiceEvent::new(change, invoice, caller));
        Ok(FeedPage::new(events.collect(), query, |event| event.id.clone()))
    }

    async fn place_of_event(&self, caller: &Caller, event_id: &str) -> Result<i64> {
        let unknown = || AppError::bad_request(RequestMessage::UnknownCursor);
        let (id, ordinal) = InvoiceEvent::parse_id(event_id).ok_or_else(unknown)?;
        // The invoice may have been moved to another context since, so the change is what is authorised.
        let invoice = self.store.invoice(id).await?.ok_or_else(unknown)?;
        let changes = self.store.changes_of(invoice.key).await?;
        let change = changes.iter().find(|change| change.ordinal == ordinal && caller.sees(&change.context));
        change.map(|change| change.cursor).ok_or_else(unknown)
    }
}
