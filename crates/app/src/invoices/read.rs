//! Finding and listing invoices.

use jiff::Timestamp;
use sluza_domain::alerts::Presence;
use sluza_domain::{
    AttemptRecord, ChangeRecord, Filter, Incident, InvoiceRecord, InvoiceWait, Page, Position, Progress,
    RequestMessage, State,
};

use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};
use crate::paging::{CountedPage, ListPage, MAX_COUNT, cursor_of_newer};

/// A long block has an incident for each call, and support needs only one.
const INCIDENTS_SHOWN: usize = 5;

#[derive(Clone, Default)]
pub struct InvoiceQuery {
    /// An identifier or a name. It decides `filter.contexts`, together with the caller.
    pub context: Option<String>,
    pub filter: Filter,
    pub cursor: Option<String>,
    pub size: usize,
    pub is_newest_first: bool,
}

/// What has happened to an invoice in the contexts that the caller sees.
pub struct History {
    pub invoice: InvoiceRecord,
    pub attempts: Vec<AttemptRecord>,
    pub changes: Vec<ChangeRecord>,
    pub incidents: Vec<Incident>,
    pub submitted_by: Option<sluza_domain::tenants::Actor>,
    /// Its last technical correction, or the invoice that took its number.
    pub successor: Option<InvoiceRecord>,
    pub wait: Option<InvoiceWait>,
    pub waits_until: Option<Timestamp>,
}

fn id_of(invoice: &InvoiceRecord) -> String {
    invoice.id.to_string()
}

impl App {
    async fn visible_invoice(&self, caller: &Caller, id: &str) -> Result<Option<InvoiceRecord>> {
        Ok(self.store.invoice(id).await?.filter(|invoice| caller.sees(&invoice.context)))
    }

    /// Another caller's invoice gets the same answer as one that does not exist.
    pub async fn invoice(&self, caller: &Caller, id: &str) -> Result<InvoiceRecord> {
        self.visible_invoice(caller, id).await?.ok_or_else(|| AppError::not_found(RequestMessage::NoSuchInvoice))
    }

    /// The invoices as they are now, in the same order.
    pub async fn reread(&self, caller: &Caller, invoices: &[InvoiceRecord]) -> Result<Vec<InvoiceRecord>> {
        let mut found = self.store.invoices(invoices.iter().map(|invoice| invoice.key).collect()).await?;
        found.retain(|invoice| caller.sees(&invoice.context));
        Ok(found)
    }

    /// The invoices with this id, number, KSeF number or source id. It is an error if there is none.
    pub async fn invoices_named(
        &self,
        caller: &Caller,
        name: &str,
        context: Option<&str>,
    ) -> Result<Vec<InvoiceRecord>> {
        let scope = self.scope(caller, context).await?;
        let mut found = self.store.find(name.trim()).await?;
        found.retain(|invoice| scope.as_ref().is_none_or(|scope| scope.contains(&invoice.context)));
        if found.is_empty() {
            Err(AppError::not_found(RequestMessage::NoInvoiceWithName { name: name.into() }))
        } else {
            Ok(found)
        }
    }

    /// The one invoice that a name stands for. One that holds the number wins over those that gave it up.
    pub async fn invoice_named(&self, caller: &Caller, name: &str, context: Option<&str>) -> Result<InvoiceRecord> {
        let found = self.invoices_named(caller, name, context).await?;
        let (mut freed, mut holders): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|invoice| invoice.state.frees_number());
        if holders.len() > 1 {
            let ids = holders.into_iter().map(|invoice| invoice.id).collect();
            return Err(AppError::bad_request(RequestMessage::SeveralInvoicesWithName { name: name.into(), ids }));
        }
        Ok(holders.pop().or(freed.pop()).expect("at least one was found"))
    }

    pub(super) async fn invoice_filter(&self, caller: &Caller, query: &InvoiceQuery) -> Result<Filter> {
        Ok(Filter { contexts: self.scope(caller, query.context.as_deref()).await?, ..query.filter.clone() })
    }

    async fn position_of(&self, caller: &Caller, cursor: Option<&str>) -> Result<Option<Position>> {
        let Some(cursor) = cursor else { return Ok(None) };
        Ok(Some(self.invoice(caller, cursor).await.map_err(AppError::about_cursor)?.position()))
    }

    pub async fn list_invoices(&self, caller: &Caller, query: &InvoiceQuery) -> Result<ListPage<InvoiceRecord>> {
        let filter = self.invoice_filter(caller, query).await?;
        let after = self.position_of(caller, query.cursor.as_deref()).await?;
        let page = Page { after, is_newest_first: query.is_newest_first, size: query.size.saturating_add(1) };
        Ok(ListPage::new(self.store.list(&filter, page).await?, query.size, id_of))
    }

    pub async fn browse_invoices(&self, caller: &Caller, query: &InvoiceQuery) -> Result<CountedPage<InvoiceRecord>> {
        let (page, mut filter) = (self.list_invoices(caller, query).await?, self.invoice_filter(caller, query).await?);
        let mut newer_cursor = None;
        if let after @ Some(_) = self.position_of(caller, query.cursor.as_deref()).await? {
            let back = Page { after, is_newest_first: !query.is_newest_first, size: query.size };
            newer_cursor = Some(cursor_of_newer(&self.store.list(&filter, back).await?, query.size, id_of));
        }
        let count = self.store.count(&filter, MAX_COUNT + 1).await?;
        let mut partial_count = None;
        if let Some(search) =
            filter.search.as_mut().filter(|search| !search.is_partial && (1..=MAX_COUNT).contains(&count))
        {
            search.is_partial = true;
            partial_count = Some(self.store.count(&filter, MAX_COUNT + 1).await?);
        }
        Ok(CountedPage::new(page, count, partial_count, newer_cursor))
    }

    /// The invoices that still have to be filed.
    pub async fn unfiled_invoices(&self, caller: &Caller, context: Option<&str>) -> Result<Vec<InvoiceRecord>> {
        let contexts = self.scope(caller, context).await?;
        let mut found = Vec::new();
        for state in State::UNFILED {
            let filter = Filter { contexts: contexts.clone(), state: Some(state), ..Filter::default() };
            found.extend(self.store.list(&filter, Page::ALL).await?);
        }
        Ok(found)
    }

    /// The attempts that were made in the caller's contexts.
    async fn attempts(&self, caller: &Caller, invoice: &InvoiceRecord) -> Result<Vec<AttemptRecord>> {
        let mut attempts = self.store.attempts(invoice.key).await?;
        attempts.retain(|attempt| caller.sees(&attempt.context));
        Ok(attempts)
    }

    pub async fn history(&self, caller: &Caller, id: &str) -> Result<History> {
        let invoice = self.invoice(caller, id).await?;
        let mut changes = self.store.changes_of(invoice.key).await?;
        changes.retain(|change| caller.sees(&change.context));
        let finished_at = changes.last().filter(|_| invoice.progress() == Progress::Finished).map(|change| change.at);
        let waited = (invoice.created_at, finished_at.unwrap_or(Timestamp::MAX));
        let incidents = self.store.incidents(&invoice.context, waited, INCIDENTS_SHOWN).await?;
        let successor = match &invoice.replaced_by {
            Some(id) => self.visible_invoice(caller, id).await?,
            None => None,
        };
        let submitted_by = self.store.submitter_of(invoice.key, &invoice.context).await?;
        let wait = self.wait_of(&invoice).await?;
        Ok(History {
            submitted_by,
            attempts: self.attempts(caller, &invoice).await?,
            incidents,
            invoice,
            changes,
            successor,
            waits_until: wait.as_ref().and_then(InvoiceWait::until).map(|until| self.now() + self.time_until(until)),
            wait,
        })
    }

    async fn wait_of(&self, invoice: &InvoiceRecord) -> Result<Option<InvoiceWait>> {
        if invoice.state.is_settled() {
            return Ok(None);
        }
        let is_context_missing = self.presence(&invoice.context) == Presence::Missing;
        let place = self.store.queue_place(invoice).await?;
        Ok(place.and_then(|place| InvoiceWait::of(invoice.state, place, is_context_missing, self.store.now())))
    }
}
