//! A search of the archive, as people type it.

use jiff::civil::Date;
use serde::Deserialize;
use sluza_domain::search::NumberSearch;
use sluza_domain::sync::{ArchiveFilter, ArchivedType, Role};
use sluza_domain::{ContextId, RequestMessage};
use sluza_invoice::Amount;
use strum::VariantArray;
use utoipa::IntoParams;

use crate::reports::choices::{ArchiveRole, ArchiveType};

#[derive(Clone, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ArchiveQuery {
    /// An identifier or a name.
    pub context: Option<String>,
    #[param(inline, value_type = Option<ArchiveRole>)]
    pub role: Option<String>,
    /// Issued in this month, such as 2026-11.
    #[param(pattern = "^[0-9]{4}-(0[1-9]|1[0-2])$")]
    pub month: Option<String>,
    /// Issued on or after this day.
    #[param(format = Date)]
    pub since: Option<String>,
    /// Issued before this day.
    #[param(format = Date)]
    pub before: Option<String>,
    /// Words of the other side's name, or a part of its tax id.
    pub counterparty: Option<String>,
    /// An invoice number or a KSeF number, or a part of one.
    pub number: Option<String>,
    /// Find all that contain `number`, even if some invoices have it as their whole number.
    pub partial: Option<bool>,
    /// Gross, in the invoice's currency.
    pub amount: Option<String>,
    /// Gross, at least this.
    pub min_amount: Option<String>,
    /// Gross, at most this.
    pub max_amount: Option<String>,
    /// Only invoices that have a flaw.
    pub flawed: Option<bool>,
    /// The first due date is on or after this day.
    #[param(format = Date)]
    pub due_since: Option<String>,
    /// The first due date is before this day.
    #[param(format = Date)]
    pub due_before: Option<String>,
    #[param(inline, value_type = Option<ArchiveType>)]
    pub r#type: Option<String>,
    /// For a list, add the sums of all matches.
    pub sums: Option<bool>,
    /// For a ZIP, add PDFs and a workbook. Without `context`, it then has a folder for each context.
    pub pdf: Option<bool>,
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

    pub(super) fn first_of_month(&self) -> Result<Option<Date>, RequestMessage> {
        given(&self.month).map(|month| format!("{month}-01").parse().map_err(|_| RequestMessage::NotAMonth)).transpose()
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
        let month = self.first_of_month()?;
        let next_month = month.and_then(|first| first.last_of_month().tomorrow().ok());
        let role = given(&self.role).map(str::parse::<Role>).transpose();
        Ok(ArchiveFilter {
            contexts,
            role: role.map_err(|_| RequestMessage::NotARole)?,
            since: day("since", &self.since)?.max(month),
            before: day("before", &self.before)?.into_iter().chain(next_month).min(),
            counterparty: given(&self.counterparty).map(str::to_owned),
            number: given(&self.number).map(|typed| NumberSearch::new(typed, self.partial.unwrap_or(false))),
            min_amount: amount(&self.amount)?.or(amount(&self.min_amount)?),
            max_amount: amount(&self.amount)?.or(amount(&self.max_amount)?),
            only_flawed: self.flawed.unwrap_or(false),
            due_since: day("due_since", &self.due_since)?,
            due_before: day("due_before", &self.due_before)?,
            r#type: given(&self.r#type).map(str::parse::<ArchivedType>).transpose().map_err(|_| {
                RequestMessage::NotOneOf {
                    field: "type".into(),
                    choices: Vec::from_iter(ArchivedType::VARIANTS.iter().map(<&str>::from)).join(", "),
                }
            })?,
        })
    }

    /// The first day and the filter of a ZIP, which is for one month, and without PDFs for one client.
    pub(super) fn zip_filter(&self, contexts: Vec<ContextId>) -> Result<(Date, ArchiveFilter), RequestMessage> {
        match (contexts.len() == 1 || self.pdf == Some(true), self.first_of_month()?) {
            (true, Some(month)) => Ok((month, self.filter(Some(contexts))?)),
            (true, None) => Err(RequestMessage::ZipNeedsMonth),
            _ => Err(RequestMessage::ZipNeedsContext),
        }
    }
}
