//! The archive as files for an accountant: CSV, or a month as a ZIP or a folder.

use std::io::Write;
use std::path::Path;

use sluza_domain::RequestMessage;
use sluza_domain::sync::{ArchiveFilter, Completeness};
use sluza_domain::tenants::Action;

use super::csv::ArchiveCsv;
use super::month::Month;
use super::package::Package;
use super::{ArchiveQuery, names};
use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};
use crate::messages::{Audience, Channel, Language, Wording};

const PAGE: usize = 1_000;

/// What an export has written.
pub struct Export {
    pub count: usize,
    /// The documents that are left out because their stored bytes have changed.
    pub changed: usize,
    pub completeness: Completeness,
    /// It holds only some of its period's invoices, because of a filter.
    pub is_filtered: bool,
    /// A name that says what the file holds.
    pub name: String,
}

impl Export {
    fn new(
        [count, changed]: [usize; 2],
        completeness: Completeness,
        is_filtered: bool,
        [stem, extension]: [&str; 2],
    ) -> Self {
        let marks =
            [(is_filtered, "-filtered"), (completeness.gap.is_some(), "-incomplete"), (changed > 0, "-damaged")];
        let marks: String = marks.iter().filter(|(applies, _)| *applies).map(|(_, mark)| *mark).collect();
        Self { count, changed, completeness, is_filtered, name: format!("{stem}{marks}.{extension}") }
    }
}

impl App {
    /// Writes every match as CSV.
    pub async fn export_csv(&self, caller: &Caller, query: &ArchiveQuery, out: impl Write) -> Result<Export> {
        let filter = self.archive_filter(caller, query).await?;
        let completeness = self.completeness(caller, &filter).await?;
        self.record_export(caller, &filter, "CSV").await?;
        let (mut csv, mut count) = (ArchiveCsv::start(out, &[])?, 0);
        let mut page = self.store.search_archive(&filter, None, PAGE).await?;
        while !page.is_empty() {
            page.iter().try_for_each(|invoice| csv.write(invoice, &[]))?;
            count += page.len();
            page = self.store.search_archive(&filter, page.last(), PAGE).await?;
        }
        csv.finish()?;
        Ok(Export::new([count, 0], completeness, false, ["invoices", "csv"]))
    }

    /// Writes a month as a ZIP. Several contexts get a folder each.
    pub async fn export_zip(&self, caller: &Caller, query: &ArchiveQuery, out: impl Write + Send) -> Result<Export> {
        self.export_month(caller, query, Package::zip(out)).await
    }

    /// Writes a month into an empty folder, with a folder for each context.
    pub async fn export_folder(&self, caller: &Caller, query: &ArchiveQuery, folder: &Path) -> Result<Export> {
        self.export_month(caller, query, Package::Folder(folder)).await
    }

    async fn export_month(&self, caller: &Caller, query: &ArchiveQuery, mut package: Package<'_>) -> Result<Export> {
        let contexts = self.scope(caller, query.context()).await?.map_or_else(|| self.contexts(caller, None), Ok)?;
        let (month, filter) = query.zip_filter(contexts.clone()).map_err(AppError::bad_request)?;
        let is_whole_month = (filter.since, filter.before) == (Some(month), month.last_of_month().tomorrow().ok());
        let is_filtered = filter.is_selective() || !is_whole_month;
        let completeness = self.completeness(caller, &filter).await?;
        let is_folder = matches!(package, Package::Folder(_));
        self.record_export(caller, &filter, if is_folder { "folder" } else { "ZIP" }).await?;

        let (directory, mut count, mut changed) = (self.directory(caller), 0, 0);
        for context in &contexts {
            let filter = ArchiveFilter { contexts: Some(vec![context.clone()]), ..filter.clone() };
            let client = names::of_client(context, directory.name(context));
            let own = Month {
                folder: if is_folder || contexts.len() > 1 { format!("{client}/") } else { String::new() },
                completeness: self.completeness(caller, &filter).await?,
                is_for_people: query.pdf == Some(true),
                first_day: month,
                context,
                client,
                filter,
                is_filtered,
            };
            let written = self.write_month(caller, &own, &mut package).await?;
            let incomplete = own.completeness.gap.map(|_| ("INCOMPLETE.txt", in_both_languages(&own.completeness)));
            let filtered = is_filtered.then(|| ("FILTERED.txt", in_both_languages(&RequestMessage::ExportIsFiltered)));
            for (name, text) in [incomplete, filtered, damage_note(written.changed)].into_iter().flatten() {
                package.add(&format!("{}{name}", own.folder), self.now(), text.as_bytes())?;
            }
            (count, changed) = (count + written.count, changed + written.changed);
        }
        package.finish()?;
        let client = if let [only] = &contexts[..] { only.as_str() } else { "clients" };
        Ok(Export::new(
            [count, changed],
            completeness,
            is_filtered,
            [&format!("{client}-{}", month.strftime("%Y-%m")), "zip"],
        ))
    }

    async fn record_export(&self, caller: &Caller, filter: &ArchiveFilter, format: &str) -> Result<()> {
        let since = filter.since.map(|day| format!(", since {day}")).unwrap_or_default();
        let before = filter.before.map(|day| format!(", before {day}")).unwrap_or_default();
        let entry = caller.did(Action::ArchiveExported).with_detail(&format!("{format}{since}{before}"));
        self.record(entry.in_only_context(filter.contexts.as_deref())).await
    }
}

fn in_both_languages(words: &dyn Wording) -> String {
    let line = |language: Language| words.words(Audience { language, channel: Channel::Dashboard }) + "\r\n";
    format!("\u{feff}{}{}", line(Language::English), line(Language::Polish))
}

/// The name and text of the file that says how many documents are left out.
pub(crate) fn damage_note(count: usize) -> Option<(&'static str, String)> {
    (count > 0).then(|| ("DAMAGED.txt", in_both_languages(&RequestMessage::ExportLacksChanged { count })))
}
