//! Writing and reading the audit log.

use jiff::Timestamp;
use sluza_domain::RequestMessage;
use sluza_domain::tenants::{Action, AuditEntry};
use sluza_store::AuditFilter;

use crate::error::{AppError, Result};
use crate::reports::AuditReport;
use crate::{App, Caller, ListPage};

#[derive(Clone, Default)]
pub struct AuditQuery {
    /// An identifier or a name.
    pub context: Option<String>,
    /// An invoice's id.
    pub invoice: Option<String>,
    pub actor: Option<String>,
    pub action: Option<Action>,
    pub since: Option<Timestamp>,
    pub cursor: Option<String>,
    pub size: usize,
}

impl App {
    pub(crate) async fn record(&self, entry: AuditEntry) -> Result<()> {
        Ok(self.store.add_to_audit(vec![entry]).await?)
    }

    /// The newest first.
    pub async fn audit(&self, caller: &Caller, query: &AuditQuery) -> Result<ListPage<AuditReport>> {
        caller.check_is_admin()?;
        let cursor = query.cursor.as_deref().map(str::parse).transpose();
        let mut filter = AuditFilter {
            actor: query.actor.clone(),
            action: query.action,
            since: query.since,
            before_cursor: cursor.map_err(|_| AppError::bad_request(RequestMessage::UnknownCursor))?,
            ..AuditFilter::default()
        };
        if let Some(typed) = &query.context {
            filter.context = Some(self.any_context(typed).await?.0);
        }
        if let Some(id) = &query.invoice {
            filter.invoice = Some(self.invoice(caller, id).await?.key);
        }
        let found = self.store.audit(filter, query.size + 1).await?.into_iter().map(AuditReport::from);
        Ok(ListPage::new(found.collect(), query.size, |entry: &AuditReport| entry.id.clone()))
    }
}
