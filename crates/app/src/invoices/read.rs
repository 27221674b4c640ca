//! Finding and listing invoices.

use jiff::Timestamp;
use sluza_domain::{
    AttemptRecord, ChangeRecord, Filter, Incident, InvoiceRecord, Page, Progress, RequestMessage, State,
};

use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};
use crate::paging::ListPage;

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
    /// Its last technical correction.
    pub correction: Option<InvoiceRecord>,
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
        let scope = self.scope(caller, context)?;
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

    pub async fn list_invoices(&self, caller: &Caller, query: &InvoiceQuery) -> Result<ListPage<InvoiceRecord>> {
        let filter = Filter { contexts: self.scope(caller, query.context.as_deref())?, ..query.filter.clone() };
        let mut page = Page { after: None, is_newest_first: query.is_newest_first, size: query.size.saturating_add(1) };
        if let Some(cursor) = &query.cursor {
            page.after = Some(self.invoice(caller, cursor).await.map_err(AppError::about_cursor)?.position());
        }
        Ok(ListPage::new(self.store.list(&filter, page).await?, query.size, |invoice| invoice.id.to_string()))
    }

    /// Lists the invoices whose id, number, KSeF number or source id is `text`, or else whose number contains it.
    pub async fn search_invoices(
        &self,
        caller: &Caller,
        query: &InvoiceQuery,
        text: &str,
    ) -> Result<ListPage<InvoiceRecord>> {
        let mut page = ListPage { items: Vec::from_iter(self.visible_invoice(caller, text).await?), next_cursor: None };
        let text = || Some(text.to_owned());
        // Whole names have indexes, so they are tried before every number is read.
        for filter in [
            Filter { number: text(), ..query.filter.clone() },
            Filter { ksef_number: text(), ..query.filter.clone() },
            Filter { source_id: text(), ..query.filter.clone() },
            Filter { number_part: text(), ..query.filter.clone() },
        ] {
            if page.items.is_empty() {
                page = self.list_invoices(caller, &InvoiceQuery { filter, ..query.clone() }).await?;
            }
        }
        Ok(page)
    }

    /// The invoices that still have to be filed.
    pub async fn unfiled_invoices(&self, caller: &Caller, context: Option<&str>) -> Result<Vec<InvoiceRecord>> {
        let contexts = self.scope(caller, context)?;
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
        let correction = match &invoice.replaced_by {
            Some(id) => self.visible_invoice(caller, id).await?,
            None => None,
        };
        let submitted_by = self.store.submitter_of(invoice.key, &invoice.context).await?;
        Ok(History {
            submitted_by,
            attempts: self.attempts(caller, &invoice).await?,
            incidents,
            invoice,
            changes,
            correction,
        })
    }
}
