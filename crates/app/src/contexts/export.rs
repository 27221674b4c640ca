//! All that Sluza holds of one context, as one ZIP.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use serde::Serialize;
use sluza_domain::sync::ArchiveFilter;
use sluza_domain::tenants::Action;
use sluza_domain::{ContextId, Filter, InvoiceRecord, Page};
use sluza_render::Languages;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::archive::damage_note;
use crate::error::{AppError, Result};
use crate::file_names::file_name;
use crate::pdf::NamedFile;
use crate::reports::{ArchiveReport, InvoiceEvent, Report};
use crate::upo_files::UpoFiles;
use crate::{App, AuditQuery, Caller};

const PAGE: usize = 500;

struct Export<W: Write + Seek> {
    zip: ZipWriter<BufWriter<W>>,
    upos: UpoFiles,
    changed: usize,
}

/// A line of `invoices.jsonl` or `archive.jsonl`.
#[derive(Serialize)]
struct WithFiles<T> {
    #[serde(flatten)]
    report: T,
    xml_file: Option<String>,
    pdf_file: Option<String>,
    upo_file: Option<String>,
}

/// JSON lines that are collected while other files are added to the ZIP.
struct Lines(BufWriter<File>);

impl Lines {
    fn new() -> io::Result<Self> {
        Ok(Self(BufWriter::new(tempfile::tempfile()?)))
    }

    fn add(&mut self, line: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.0, line)?;
        self.0.write_all(b"\n")
    }
}

impl<W: Write + Seek> Export<W> {
    fn add(&mut self, name: String, content: &[u8]) -> io::Result<Option<String>> {
        self.zip.start_file(&name, SimpleFileOptions::default())?;
        self.zip.write_all(content).map(|()| Some(name))
    }

    /// One whose stored bytes have changed is left out, and counted.
    fn add_xml(&mut self, name: String, xml: Result<Vec<u8>>) -> Result<Option<String>> {
        if matches!(xml, Err(AppError::Refused(_))) {
            self.changed += 1;
            return Ok(None);
        }
        Ok(self.add(name, &xml?)?)
    }

    /// A document that cannot be read has no PDF.
    fn add_pdf(&mut self, name: String, pdf: Result<NamedFile>) -> Result<Option<String>> {
        match pdf {
            Err(AppError::Refused(_)) => Ok(None),
            pdf => Ok(self.add(name, &pdf?.content)?),
        }
    }

    fn add_lines(&mut self, name: &str, lines: Lines) -> io::Result<()> {
        let mut file = lines.0.into_inner()?;
        file.rewind()?;
        self.zip.start_file(name, SimpleFileOptions::default().large_file(true))?;
        io::copy(&mut file, &mut self.zip).map(drop)
    }
}

pub struct ContextExport {
    /// For its file.
    pub name: String,
    /// Documents that are left out, since they have changed in the store.
    pub changed: usize,
}

impl App {
    /// Works for a removed context too.
    pub async fn export_context(&self, caller: &Caller, typed: &str, out: impl Write + Seek) -> Result<ContextExport> {
        caller.check_is_admin()?;
        let id = self.context_with_data(typed).await?;
        self.record(caller.did(Action::ContextExported).in_context(&id)).await?;
        let mut export = Export { zip: ZipWriter::new(BufWriter::new(out)), upos: UpoFiles::default(), changed: 0 };
        match self.describe_context(caller, &id, caller.channel().english()).await {
            // It has left the settings file.
            Err(AppError::Refused(_)) => {}
            report => drop(
                export.add("context.json".into(), &serde_json::to_vec_pretty(&report?).map_err(io::Error::from)?)?,
            ),
        }
        self.export_invoices(caller, &id, &mut export).await?;
        self.export_archive(caller, &id, &mut export).await?;
        self.export_history(caller, &id, &mut export).await?;
        if let Some((name, text)) = damage_note(export.changed) {
            export.add(name.into(), text.as_bytes())?;
        }
        export.zip.finish().map_err(io::Error::from)?.flush()?;
        let name = file_name(&format!("{id}{}", if export.changed > 0 { "-damaged" } else { "" }), "zip");
        Ok(ContextExport { name, changed: export.changed })
    }

    async fn export_invoices(
        &self,
        caller: &Caller,
        id: &ContextId,
        export: &mut Export<impl Write + Seek>,
    ) -> Result<()> {
        let filter = Filter { contexts: Some(vec![id.clone()]), ..Filter::default() };
        let (mut lines, mut after) = (Lines::new()?, None);
        loop {
            let page = self.store.list(&filter, Page { after, ..Page::first(PAGE) }).await?;
            let Some(last) = page.last() else { return Ok(export.add_lines("invoices.jsonl", lines)?) };
            after = Some(last.position());
            for invoice in &page {
                lines.add(&self.export_invoice(caller, invoice, export).await?)?;
            }
        }
    }

    async fn export_invoice(
        &self,
        caller: &Caller,
        invoice: &InvoiceRecord,
        export: &mut Export<impl Write + Seek>,
    ) -> Result<WithFiles<Report>> {
        let report = Report::with_history(self.history(caller, &invoice.id).await?, caller.channel());
        let mut line = WithFiles { report, xml_file: None, pdf_file: None, upo_file: None };
        if invoice.is_draft {
            return Ok(line);
        }
        let stem = format!("{}_{}", invoice.number.chars().take(60).collect::<String>(), invoice.id);
        let name = |extension: &str| format!("invoices/{}", file_name(&stem, extension));
        line.xml_file = export.add_xml(name("xml"), self.filed_xml(invoice).await)?;
        line.pdf_file = export.add_pdf(name("pdf"), self.invoice_pdf(caller, &invoice.id, Languages::Polish).await)?;
        let mut new = Vec::new();
        line.upo_file = export.upos.name_for(&self.store, invoice, &mut new).await?.map(|name| format!("upo/{name}"));
        new.iter().try_for_each(|(name, xml)| export.add(format!("upo/{name}"), xml).map(drop))?;
        Ok(line)
    }

    async fn export_archive(
        &self,
        caller: &Caller,
        id: &ContextId,
        export: &mut Export<impl Write + Seek>,
    ) -> Result<()> {
        let filter = ArchiveFilter { contexts: Some(vec![id.clone()]), ..ArchiveFilter::default() };
        let (mut lines, mut page) = (Lines::new()?, self.store.search_archive(&filter, None, PAGE).await?);
        while !page.is_empty() {
            for invoice in &page {
                let name = |extension: &str| format!("archive/{}", file_name(&invoice.metadata.ksef_number, extension));
                let xml_file = export.add_xml(name("xml"), self.archived_xml(caller, invoice).await)?;
                let pdf_file =
                    export.add_pdf(name("pdf"), self.archived_pdf(caller, invoice, Languages::Polish).await)?;
                lines.add(&WithFiles {
                    report: ArchiveReport::from(invoice.clone()),
                    xml_file,
                    pdf_file,
                    upo_file: None,
                })?;
            }
            page = self.store.search_archive(&filter, page.last(), PAGE).await?;
        }
        Ok(export.add_lines("archive.jsonl", lines)?)
    }

    async fn export_history(
        &self,
        caller: &Caller,
        id: &ContextId,
        export: &mut Export<impl Write + Seek>,
    ) -> Result<()> {
        let (mut events, mut cursor) = (Lines::new()?, 0);
        loop {
            let page = self.store.feed(Some(vec![id.clone()]), cursor, PAGE).await?;
            let Some((last, _)) = page.last() else { break };
            cursor = last.cursor;
            let reader = Caller::reader(String::new(), Some(vec![id.clone()]));
            page.into_iter()
                .try_for_each(|(change, invoice)| events.add(&InvoiceEvent::new(change, invoice, &reader)))?;
        }
        export.add_lines("history.jsonl", events)?;
        let (mut entries, mut query) =
            (Lines::new()?, AuditQuery { context: Some(id.to_string()), size: PAGE, ..AuditQuery::default() });
        loop {
            let page = self.audit(caller, &query).await?;
            page.items.iter().try_for_each(|entry| entries.add(entry))?;
            query.cursor = page.next_cursor;
            if query.cursor.is_none() {
                return Ok(export.add_lines("audit.jsonl", entries)?);
            }
        }
    }
}
