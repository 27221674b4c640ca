//! Showing that a month was filed exactly once. It reads the store and the archive, and never calls KSeF.

use std::collections::BTreeSet;

use jiff::civil::Date;
use sluza_domain::sync::{
    ArchiveFilter, Archived, Completeness, Discrepancy, InvoiceMetadata, Named, OwnInvoice, Role, Verdict, Verification,
};
use sluza_domain::{ContextId, InvoiceRecord, KsefNumber, RefusalFilter, RequestMessage, State};
use sluza_invoice::qr::FilingStatus;
use sluza_invoice::{Hash, in_warsaw};
use sluza_render::{Languages, Sheet};

use super::ArchiveQuery;
use crate::error::{AppError, Result};
use crate::file_names::file_name;
use crate::invoices::in_background;
use crate::messages::{Audience, Channel, Language, Wording, archive, verification};
use crate::pdf::NamedFile;
use crate::upo_files::UpoFiles;
use crate::{App, Caller};

/// With the largest invoices, a page of documents is 150 MB.
const PAGE: usize = 50;

/// The worst of them. No context at all proves nothing.
pub fn overall_verdict(found: &[Verification]) -> Verdict {
    found.iter().map(Verification::verdict).max().unwrap_or(Verdict::Incomplete)
}

impl App {
    /// For the context that is named, or for each of the caller's.
    pub async fn verify(
        &self,
        caller: &Caller,
        context: Option<String>,
        month: Option<String>,
    ) -> Result<Vec<Verification>> {
        let query = ArchiveQuery { context, month, ..ArchiveQuery::default() };
        let month = query.first_of_month().and_then(|month| month.ok_or(RequestMessage::NeedsMonth));
        let month = month.map_err(AppError::bad_request)?;
        if month > in_warsaw(self.now()).date() {
            return Err(AppError::bad_request(RequestMessage::MonthNotBegun));
        }
        let mut found = Vec::new();
        for context in self.scope(caller, query.context()).await?.map_or_else(|| self.contexts(caller, None), Ok)? {
            let filter = query.filter(Some(vec![context.clone()])).map_err(AppError::bad_request)?;
            found.push(self.verify_context(caller, context, month, filter).await?);
        }
        Ok(found)
    }

    async fn verify_context(
        &self,
        caller: &Caller,
        context: ContextId,
        month: Date,
        filter: ArchiveFilter,
    ) -> Result<Verification> {
        // These are read first, so that the invoices are at least as complete as they say.
        let of_sales = self.completeness(caller, &ArchiveFilter { role: Some(Role::Seller), ..filter.clone() }).await?;
        let of_all = self.completeness(caller, &filter).await?;
        let mut found = Verification::new(context, month, of_sales, in_warsaw(self.now()).date());
        let changed = self.verify_own_invoices(&mut found, &of_all).await?;
        self.verify_archive(&mut found, &filter, &changed).await?;

        // A file whose issuer cannot be read has no context, and may be this one's.
        let nobodys = caller.is_operator().then(ContextId::default);
        let contexts = Some(nobodys.into_iter().chain([found.context.clone()]).collect());
        let refused = RefusalFilter { contexts, only_unresolved: true, ..RefusalFilter::default() };
        let mut page = self.store.refusals(&refused, None, true, PAGE).await?;
        while let Some(last) = page.last() {
            let own = page.iter().filter(|own| own.details.context.is_some() || own.details.label.issuer.is_none());
            let files = own.map(|own| Named { number: Some(own.details.file.clone()), ..Named::default() });
            files.for_each(|file| found.note(Discrepancy::FileRefused, file));
            page = self.store.refusals(&refused, Some(&last.details.id), true, PAGE).await?;
        }
        Ok(found)
    }

    /// Returns the KSeF numbers of those whose bytes have changed.
    async fn verify_own_invoices(
        &self,
        found: &mut Verification,
        of_all_roles: &Completeness,
    ) -> Result<BTreeSet<KsefNumber>> {
        let (mut changed, mut upos, mut last) = (BTreeSet::new(), UpoFiles::default(), None::<InvoiceRecord>);
        let period = (found.month, found.month.last_of_month().tomorrow().unwrap_or(Date::MAX));
        loop {
            let page = self.store.issued_invoices(&found.context, period, last.as_ref(), PAGE).await?;
            let Some((record, _)) = page.last() else { return Ok(changed) };
            last = Some(record.clone());
            let documents = self.store.documents(page.iter().map(|(record, _)| record.key).collect()).await?;
            let read = |((record, archived), xml): ((InvoiceRecord, Option<Archived>), Vec<u8>)| {
                let filed = (record.state == State::Accepted).then(|| InvoiceMetadata::of_own(&record, &xml));
                let is_intact = record.is_draft || record.state == State::Cancelled || Hash::of(&xml) == record.hash;
                (OwnInvoice { record, is_intact, has_stored_upo: false, archived }, filed)
            };
            for (mut own, filed) in
                in_background(move || Vec::from_iter(page.into_iter().zip(documents).map(read))).await
            {
                own.has_stored_upo = upos.name_for(&self.store, &own.record, &mut Vec::new()).await?.is_some();
                changed.extend(own.record.ksef_number.clone().filter(|_| !own.is_intact));
                found.add_own(&own, filed.as_ref(), of_all_roles);
            }
        }
    }

    async fn verify_archive(
        &self,
        found: &mut Verification,
        filter: &ArchiveFilter,
        noted: &BTreeSet<KsefNumber>,
    ) -> Result<()> {
        let mut page = self.store.page_of_archive(filter, None, false, PAGE).await?;
        while !page.is_empty() {
            let (documents, are_own) =
                (self.store.archived_documents(&page).await?, self.store.are_filed_here(&page).await?);
            for ((entry, xml), is_own) in page.iter().zip(documents).zip(are_own) {
                let is_intact = Hash::of(&xml) == entry.metadata.hash || noted.contains(&entry.metadata.ksef_number);
                found.add_archived(entry, is_own, is_intact);
            }
            page = self.store.page_of_archive(filter, page.last(), false, PAGE).await?;
        }
        Ok(())
    }

    pub async fn verification_pdf(&self, caller: &Caller, found: &[Verification], language: Language) -> NamedFile {
        let (to, directory) = (Audience { language, channel: Channel::Dashboard }, self.directory(caller));
        let month = found.first().map(|first| first.month.strftime("%Y-%m").to_string()).unwrap_or_default();
        let facts = [
            (language.pick("Result", "Wynik"), overall_verdict(found).words(to)),
            (language.pick("Made at", "Sporządzono"), in_warsaw(self.now()).strftime("%Y-%m-%d %H:%M").to_string()),
            ("Sluza", env!("CARGO_PKG_VERSION").to_owned()),
        ];
        let circumstances =
            self.circumstances(FilingStatus::Preview, language.pick(Languages::English, Languages::Polish));
        let mut sheet = Sheet::report(verification::title(language), &month, &facts, &circumstances);
        for one in found {
            let client = format!("{} {}", one.context, directory.name(&one.context).unwrap_or_default());
            sheet.add_section(&client, &one.verdict().words(to), &verification::facts(one, to));
            let sums = verification::sum_rows(one, language).into_iter();
            let headings = [&[language.pick("According to", "Według")], &archive::sum_headings(language)[..]].concat();
            sheet.add_rows(&headings, 2, sums.map(|(side, cells)| [&[side.to_owned()], &cells[..]].concat()));
            for (kind, findings) in &one.findings {
                let advice = [("", verification::advice(*kind, language).to_owned())];
                sheet.add_section("", &verification::heading(*kind, findings, to), &advice);
                let rows = findings.named.iter().map(|named| verification::named_cells(named, to).into());
                sheet.add_rows(&verification::named_headings(language), usize::MAX, rows);
            }
        }
        let client = if let [only] = found { format!("-{}", only.context) } else { String::new() };
        let name = file_name(&format!("{}{client}-{month}", language.pick("verification", "weryfikacja")), "pdf");
        NamedFile { name, content: in_background(move || sheet.to_pdf(&[], None)).await }
    }
}
