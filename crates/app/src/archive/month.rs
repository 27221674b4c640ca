//! One context's month as files: XML, UPOs and CSV, and for people also PDFs and a workbook.

use std::collections::BTreeSet;
use std::io::Seek;

use futures_util::future::try_join_all;
use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use sluza_domain::sync::{ArchiveFilter, Archived, Completeness, InvoiceMetadata, Role};
use sluza_domain::{ContextId, InvoiceRecord, RequestMessage, State};
use sluza_invoice::{Hash, in_warsaw, warsaw_midnight};
use sluza_render::Languages;

use super::csv::ArchiveCsv;
use super::names::InvoiceNames;
use super::package::Package;
use super::workbook::{Row, Workbook, sheet_of};
use crate::error::{AppError, Result};
use crate::invoices::in_background;
use crate::messages::{Audience, Channel, Language, Wording};
use crate::pdf::Printable;
use crate::upo_files::{UpoFiles, xml_name};
use crate::{App, Caller};

const PAGE: usize = 500;
/// So many documents are in memory, and are printed side by side.
const AT_ONCE: usize = 16;
const POLISH: Audience = Audience { language: Language::Polish, channel: Channel::Dashboard };

pub(super) struct Month<'a> {
    pub(super) context: &'a ContextId,
    pub(super) client: String,
    pub(super) first_day: Date,
    pub(super) filter: ArchiveFilter,
    pub(super) is_filtered: bool,
    pub(super) completeness: Completeness,
    pub(super) is_for_people: bool,
    /// Empty, or a name with its slash.
    pub(super) folder: String,
}

#[derive(Default)]
pub(super) struct Written {
    pub(super) count: usize,
    pub(super) changed: usize,
}

/// An invoice with its files. It has no XML if its stored bytes have changed, and no PDF if it cannot be read.
#[derive(Default)]
struct Files {
    xml: Option<Vec<u8>>,
    pdf: Option<Vec<u8>>,
    filing: Option<InvoiceRecord>,
}

struct Writer<'a, 'p> {
    app: &'a App,
    month: &'a Month<'a>,
    package: &'a mut Package<'p>,
    workbook: Option<Workbook>,
    upos: UpoFiles,
    names: InvoiceNames,
    written: Written,
}

impl Files {
    async fn of(printable: Result<Printable>, filing: Option<InvoiceRecord>, with_pdf: bool) -> Result<Self> {
        match printable {
            Err(AppError::Refused(_)) => Ok(Self { filing, ..Self::default() }),
            Err(error) => Err(error),
            Ok(own) if with_pdf => {
                Ok(in_background(move || Self { pdf: own.to_pdf().ok(), xml: Some(own.xml), filing }).await)
            }
            Ok(own) => Ok(Self { xml: Some(own.xml), pdf: None, filing }),
        }
    }
}

impl Writer<'_, '_> {
    fn add(&mut self, name: String, modified: Timestamp, content: impl std::io::Read) -> Result<String> {
        self.package.add(&format!("{}{name}", self.month.folder), modified.min(self.app.now()), content)?;
        Ok(name)
    }

    /// Returns the names of its XML and its UPO. Only the invoices that Sluza filed have a UPO.
    async fn add_invoice(&mut self, row: Row<'_>, files: Files) -> Result<[Option<String>; 2]> {
        // At noon it is the same day wherever the files are opened.
        let (own, issued_at) = (row.invoice, warsaw_midnight(row.invoice.issued_on) + SignedDuration::from_hours(12));
        let name = self.workbook.as_ref().map(|_| self.names.next(self.month.context, own)).unwrap_or_default();
        let folder = ["sales", "purchases", "other"][sheet_of(row.role).0];
        let xml_file = if own.ksef_number.is_empty() { format!("{name}.xml") } else { xml_name(&own.ksef_number) };
        let xml_file =
            files.xml.map(|xml| self.add(format!("{folder}/{xml_file}"), issued_at, &xml[..])).transpose()?;
        let pdf_file = format!("PDF/{}/{name}.pdf", sheet_of(row.role).1);
        let pdf_file = files.pdf.map(|pdf| self.add(pdf_file, issued_at, &pdf[..])).transpose()?;

        let (mut upo_file, mut new) = (None, Vec::new());
        if let Some(filed) = &files.filing {
            upo_file = self.upos.name_for(&self.app.store, filed, &mut new).await?.map(|name| format!("upo/{name}"));
        }
        for (name, xml) in new {
            self.add(format!("upo/{name}"), own.accepted_at.unwrap_or(issued_at), &xml[..])?;
        }
        let has_changed = xml_file.is_none() && files.filing.is_none_or(|filed| !filed.is_draft);
        self.written.count += 1;
        self.written.changed += usize::from(has_changed);
        let remark = has_changed.then_some("Zapisana treść nie zgadza się ze skrótem, więc pominięto XML i PDF.");
        if let Some(workbook) = &mut self.workbook {
            workbook.add(Row { pdf_file: pdf_file.as_deref(), remark: remark.or(row.remark), ..row })?;
        }
        Ok([xml_file, upo_file])
    }

    /// Returns the hashes of what it has written for people.
    async fn add_archive(&mut self, caller: &Caller) -> Result<BTreeSet<Hash>> {
        let (app, Month { filter, is_for_people, .. }) = (self.app, self.month);
        let (mut index, mut hashes) = (tempfile::tempfile()?, BTreeSet::new());
        let mut csv = ArchiveCsv::start(&index, &["xml_file", "upo_file"])?;
        let mut page = app.store.page_of_archive(filter, None, !is_for_people, PAGE).await?;
        while let Some(last) = page.last().cloned() {
            let with_files = |entry: Archived| async move {
                let (printable, filing) = (
                    app.printable_archived(caller, &entry, Languages::Polish).await,
                    app.filing_of(caller, &entry).await?,
                );
                Files::of(printable, filing, *is_for_people).await.map(|files| (entry, files))
            };
            for some in page.chunks(AT_ONCE) {
                let ready: Vec<(Archived, Files)> = try_join_all(some.iter().cloned().map(with_files)).await?;
                for (entry, files) in ready {
                    let (role, invoice) = (entry.main_role(), &entry.metadata);
                    hashes.extend(is_for_people.then_some(invoice.hash));
                    let remark = invoice.flaw.as_ref().map(|_| "Plik ma wadę; sprawdź fakturę w archiwum.");
                    let names = self
                        .add_invoice(Row { role, invoice, jpk_marker: None, pdf_file: None, remark }, files)
                        .await?;
                    csv.write(&entry, &names.each_ref().map(Option::as_deref))?;
                }
            }
            page = app.store.page_of_archive(filter, Some(&last), !is_for_people, PAGE).await?;
        }
        csv.finish()?;
        index.rewind()?;
        self.add("invoices.csv".into(), app.now(), index).map(|_| hashes)
    }

    /// What the context has issued through Sluza, and the archive did not have when it was read.
    async fn add_unarchived(&mut self, in_archive: &BTreeSet<Hash>) -> Result<()> {
        let (app, month, mut last) = (self.app, self.month, None::<InvoiceRecord>);
        let (period, today) =
            ((month.first_day, month.filter.before.unwrap_or(Date::MAX)), in_warsaw(app.now()).date());
        loop {
            let page = app.store.issued_invoices(month.context, period, last.as_ref(), PAGE).await?;
            let Some((record, _)) = page.last() else { return Ok(()) };
            last = Some(record.clone());
            for (record, _) in page.into_iter().filter(|(own, _)| !in_archive.contains(&own.hash)) {
                let jpk_marker = record.jpk_marker(today).map(<&str>::from);
                let remark = match record.state {
                    State::Accepted => "Przyjęta przez KSeF, ale jeszcze niezsynchronizowana.",
                    _ if jpk_marker.is_none() => continue,
                    _ if record.is_draft => "Nie ma pliku XML; kwoty trzeba wziąć z programu, który ją wystawił.",
                    _ => "Nie ma numeru KSeF.",
                };
                let files =
                    Files::of(app.printable(&record, Languages::Polish).await, Some(record.clone()), true).await?;
                let invoice = &InvoiceMetadata::of_own(&record, files.xml.as_deref().unwrap_or_default());
                let role = if record.seller == month.context.nip() { Role::Seller } else { Role::Buyer };
                self.add_invoice(Row { role, invoice, jpk_marker, pdf_file: None, remark: Some(remark) }, files)
                    .await?;
            }
        }
    }

    fn add_workbook(&mut self) -> Result<()> {
        let Some(workbook) = self.workbook.take() else { return Ok(()) };
        let (month, now) = (self.month, self.app.now());
        let name = month.first_day.strftime("%Y-%m").to_string();
        let mut facts = vec![
            ("Klient", month.client.clone()),
            ("Miesiąc", name.clone()),
            ("Sporządzono", in_warsaw(now).strftime("%Y-%m-%d %H:%M").to_string()),
            ("Środowisko KSeF", self.app.environment().to_string().to_uppercase()),
            ("Archiwum", month.completeness.words(POLISH)),
        ];
        facts.extend(month.is_filtered.then(|| ("Zakres", RequestMessage::ExportIsFiltered.words(POLISH))));
        // The workbook is often sent on alone, so its name says what it lacks.
        let incomplete = if month.completeness.gap.is_some() { " (niekompletne)" } else { "" };
        let filtered = if month.is_filtered { " (wybrane)" } else { "" };
        let name = format!("Faktury {} {name}{filtered}{incomplete}.xlsx", month.context.nip());
        self.add(name, now, workbook.finish(&facts)?).map(drop)
    }
}

impl App {
    pub(super) async fn write_month(
        &self,
        caller: &Caller,
        month: &Month<'_>,
        package: &mut Package<'_>,
    ) -> Result<Written> {
        let workbook = month.is_for_people.then(Workbook::new).transpose()?;
        let (upos, names, written) = Default::default();
        let mut writer = Writer { app: self, month, package, workbook, upos, names, written };
        let in_archive = writer.add_archive(caller).await?;
        if month.is_for_people && !month.is_filtered {
            writer.add_unarchived(&in_archive).await?;
        }
        writer.add_workbook().map(|()| writer.written)
    }
}
