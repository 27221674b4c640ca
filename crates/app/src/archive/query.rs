//! A search of the archive, as people type it.

use jiff::civil::Date;
use serde::Deserialize;
use sluza_domain::sync::{ArchiveFilter, Role};
use sluza_domain::{ContextId, RequestMessage};
use sluza_invoice::Amount;
use utoipa::IntoParams;

#[derive(Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ArchiveQuery {
    /// An identifier or a name.
    pub context: Option<String>,
    /// seller, buyer, third or authorized.
    pub role: Option<String>,
    /// Issued in this month, such as 2026-11.
    pub month: Option<String>,
    /// Issued on or after this day.
    pub since: Option<String>,
    /// Issued before this day.
    pub before: Option<String>,
    /// A part of the other side's name or tax id.
    pub counterparty: Option<String>,
    /// A KSeF number, an invoice number, or a part of the latter.
    pub number: Option<String>,
    /// Gross, in the invoice's currency.
    pub amount: Option<String>,
    pub min_amount: Option<String>,
    pub max_amount: Option<String>,
    /// Only invoices that have a flaw.
    pub flawed: Option<bool>,
    /// For a list, the `next_cursor` of the page before.
    pub cursor: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    pub limit: Option<usize>,
}

/// A field that was left empty counts as not given.
fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

impl ArchiveQuery {
    pub fn context(&self) -> Option<&str> {
        given(&self.context)
    }

    /// `contexts` are those that `context` stands for.
    pub(super) fn filter(&self, contexts: Option<Vec<ContextId>>) -> Result<ArchiveFilter, RequestMessage> {
        let day = |name: &str, field: &Option<String>| {
            let read = |text: &str| text.parse::<Date>().map_err(|_| RequestMessage::NotADay { field: name.into() });
            given(field).map(read).transpose()
        };
        let amount = |field: &Option<String>| {
            let read =
                |text: &str| text.parse::<Amount>().map_err(|_| RequestMessage::NotAnAmount { typed: text.into() });
            given(field).map(read).transpose()
        };
        let month = given(&self.month).map(|month| format!("{month}-01").parse::<Date>());
        let month = month.transpose().map_err(|_| RequestMessage::NotAMonth)?;
        let next_month = month.and_then(|first| first.last_of_month().tomorrow().ok());
        let role = given(&self.role).map(str::parse::<Role>).transpose();
        Ok(ArchiveFilter {
            contexts,
            role: role.map_err(|_| RequestMessage::NotARole)?,
            since: day("since", &self.since)?.max(month),
            before: day("before", &self.before)?.into_iter().chain(next_month).min(),
            counterparty: given(&self.counterparty).map(str::to_owned),
            number: given(&self.number).map(str::to_owned),
            min_amount: amount(&self.amount)?.or(amount(&self.min_amount)?),
            max_amount: amount(&self.amount)?.or(amount(&self.max_amount)?),
            only_flawed: self.flawed.unwrap_or(false),
        })
    }

    /// The filter for a ZIP, which is for one client and one month.
    pub(super) fn zip_filter(&self, contexts: Vec<ContextId>) -> Result<ArchiveFilter, RequestMessage> {
        match (&contexts[..], given(&self.month)) {
            ([_], Some(_)) => self.filter(Some(contexts)),
            ([_], None) => Err(RequestMessage::ZipNeedsMonth),
            _ => Err(RequestMessage::ZipNeedsContext),
        }
    }
}
