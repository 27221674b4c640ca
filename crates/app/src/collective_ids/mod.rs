//! Collective identifiers: one number for a transfer that pays several invoices of one seller.

mod creating;
mod ksef;

use jiff::SignedDuration;
use serde::Deserialize;
use sluza_domain::sync::Role;
use sluza_domain::{CollectiveMessage, ContextId, KsefNumber, ReasonCode, RequestMessage, collective_id};
use sluza_engine::Login;
use sluza_ksef::collective_ids::{self, Listed};
use utoipa::IntoParams;

pub use self::creating::{CollectiveIdRequest, RequestedCollectiveId};
use crate::error::{AppError, Result};
use crate::paging::ListPage;
use crate::reports::CollectiveIdReport;
use crate::{App, Caller};

/// KSeF takes at most 100 days.
const LISTED_SPAN: SignedDuration = SignedDuration::from_hours(99 * 24);

#[derive(Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct CollectiveIdQuery {
    /// An identifier or a name.
    pub context: Option<String>,
    /// Ask KSeF for one context's identifiers of the last 99 days, also those of other programs and of its buyers.
    pub from_ksef: Option<bool>,
    /// Ask KSeF for the identifiers that this invoice is in.
    pub ksef_number: Option<String>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
    /// A list from KSeF has no pages.
    #[param(minimum = 1, maximum = 1000, default = 100)]
    pub limit: Option<usize>,
}

impl App {
    fn collective_login(&self, context: &ContextId) -> Result<Login> {
        let login = self.login_obstacle(context).map_or_else(|| self.engine.login(context), |why| Err(why.into()));
        login.map_err(|why| AppError::new(ReasonCode::LoginFailed, *why))
    }

    /// The one that is named, the caller's only one, or the only one that has bought, or else has, this invoice.
    async fn context_of_purchase(
        &self,
        caller: &Caller,
        typed: Option<&str>,
        invoice: Option<&KsefNumber>,
    ) -> Result<ContextId> {
        let candidates = self.contexts(caller, typed)?;
        if let [only] = &candidates[..] {
            return Ok(only.clone());
        }
        let mut entries = self.store.archived(invoice.map_or("", |number| number)).await?;
        entries.retain(|entry| candidates.contains(&entry.context));
        if entries.len() > 1 {
            entries.retain(|entry| entry.roles.contains(&Role::Buyer));
        }
        match &entries[..] {
            [only] => Ok(only.context.clone()),
            _ => Err(AppError::bad_request(CollectiveMessage::WhichContext)),
        }
    }

    /// The newest first. Unless the query asks KSeF, these are Sluza's own requests.
    pub async fn collective_ids(
        &self,
        caller: &Caller,
        query: &CollectiveIdQuery,
        size: usize,
    ) -> Result<ListPage<CollectiveIdReport>> {
        if query.from_ksef == Some(true) || query.ksef_number.is_some() {
            return Ok(ListPage { items: self.collective_ids_in_ksef(caller, query).await?, next_cursor: None });
        }
        let contexts = self.scope(caller, query.context.as_deref()).await?;
        let cursor = query.cursor.clone().filter(|cursor| !cursor.is_empty());
        if let Some(id) = &cursor {
            let named = self.store.collective_ids_named(id).await?;
            let is_known = named.iter().any(|own| own.id == *id && caller.sees(&own.context));
            is_known.then_some(()).ok_or_else(|| AppError::bad_request(RequestMessage::UnknownCursor))?;
        }
        let found = self.store.collective_ids(contexts, cursor, size + 1).await?;
        let reports = found.into_iter().map(|request| CollectiveIdReport::new(request, caller.channel())).collect();
        Ok(ListPage::new(reports, size, |report| report.id.clone().unwrap_or_default()))
    }

    async fn collective_ids_in_ksef(
        &self,
        caller: &Caller,
        query: &CollectiveIdQuery,
    ) -> Result<Vec<CollectiveIdReport>> {
        let invoice = query.ksef_number.as_deref().map(collective_id::ksef_number).transpose();
        let invoice = invoice.map_err(AppError::bad_request)?;
        let context = self.context_of_purchase(caller, query.context.as_deref(), invoice.as_ref()).await?;
        let (login, now) = (self.collective_login(&context)?, self.now());
        let call = |token: Option<&str>| match &invoice {
            Some(number) => collective_ids::with_invoice(number, token),
            None => collective_ids::created_within(now - LISTED_SPAN, now + SignedDuration::from_hours(1), token),
        };
        let describe = |Listed { identifier, date_created, invoice_count, .. }: Listed| CollectiveIdReport {
            created_at: Some(date_created),
            invoice_count,
            ..CollectiveIdReport::of_identifier(&context, Some(identifier))
        };
        Ok(ksef::all_pages(&login, call).await?.into_iter().map(describe).collect())
    }

    /// By Sluza's id or by the identifier. KSeF is asked for one that Sluza has not made, or whose outcome is unknown.
    pub async fn collective_id(
        &self,
        caller: &Caller,
        name: &str,
        context: Option<&str>,
    ) -> Result<CollectiveIdReport> {
        let (scope, identifier) = (self.scope(caller, context).await?, collective_id::normalised(name));
        let mut stored = self.store.collective_ids_named(name.trim()).await?.into_iter();
        if let Some(request) = stored.find(|own| scope.as_ref().is_none_or(|scope| scope.contains(&own.context))) {
            return Ok(CollectiveIdReport::new(self.reconciled_if_possible(request).await?, caller.channel()));
        }
        let not_found = || AppError::not_found(CollectiveMessage::NoSuchIdentifier);
        if !collective_id::is_identifier(&identifier) {
            return Err(not_found());
        }
        // A seller looks up what a transfer has paid for.
        let seller = self.context(caller, collective_id::seller_of(&identifier)).ok().filter(|_| context.is_none());
        let context = self.context_of_purchase(caller, seller.as_deref().or(context), None).await?;
        let mut found = ksef::members(&self.collective_login(&context)?, std::slice::from_ref(&identifier)).await?;
        let numbers = found.remove(&identifier).ok_or_else(not_found)?.into_iter().map(|number| number.0);
        Ok(CollectiveIdReport::of_identifier(&context, Some(identifier)).with_invoices(numbers.collect()))
    }
}
