//! The archive as files for an accountant: CSV, or a ZIP of XML, UPOs and CSV.

use sluza_domain::tenants::Action;
use std::io::{self, BufWriter, Seek, Write};

use sluza_domain::sync::{ArchiveFilter, Archived, Role};
use sluza_domain::{Filter, Page};
use sluza_invoice::in_warsaw;
use sluza_store::Store;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::ArchiveQuery;
use crate::app::App;
use crate::caller::Caller;
use crate::error::{AppError, Result};
use crate::spreadsheet::{Cell, Spreadsheet};
use crate::upo_files::{UpoFiles, xml_name};

const PAGE: usize = 1_000;
const COLUMNS: [&str; 16] = [
    "ksef_number",
    "context",
    "roles",
    "number",
    "kind",
    "issued_on",
    "accepted_at",
    "seller_id",
    "seller_name",
    "buyer_id",
    "buyer_name",
    "currency",
    "net",
    "vat_pln",
    "gross",
    "flaw",
];

impl App {
    /// Writes every match as CSV, and returns their number.
    pub async fn export_csv(&self, caller: &Caller, query: &ArchiveQuery, out: impl Write) -> Result<usize> {
        let filter = self.archive_filter(caller, query)?;
        self.record_export(caller, &filter, "CSV").await?;
        write_csv(&self.store, &filter, out).await
    }

    fn zip_filter(&self, caller: &Caller, query: &ArchiveQuery) -> Result<ArchiveFilter> {
        let contexts = self.scope(caller, query.context())?.map_or_else(|| self.contexts(caller, None), Ok)?;
        query.zip_filter(contexts).map_err(AppError::bad_request)
    }

    /// The file name for the query's ZIP. It is an error unless the query is for one context and one month.
    pub fn zip_name(&self, caller: &Caller, query: &ArchiveQuery) -> Result<String> {
        let ArchiveFilter { contexts, since, .. } = self.zip_filter(caller, query)?;
        Ok(format!("{}-{}.zip", contexts.unwrap_or_default().concat(), since.unwrap_or_default().strftime("%Y-%m")))
    }

    /// Writes one context's month as a ZIP, and returns the number of invoices.
    pub async fn export_zip(&self, caller: &Caller, query: &ArchiveQuery, out: impl Write + Seek) -> Result<usize> {
        let filter = self.zip_filter(caller, query)?;
        self.record_export(caller, &filter, "ZIP").await?;
        write_zip(&self.store, &filter, out).await
    }

    async fn record_export(&self, caller: &Caller, filter: &ArchiveFilter, format: &str) -> Result<()> {
        let since = filter.since.map(|day| format!(", since {day}")).unwrap_or_default();
        let before = filter.before.map(|day| format!(", before {day}")).unwrap_or_default();
        let entry = caller.did(Action::ArchiveExported).with_detail(&format!("{format}{since}{before}"));
        self.record(entry.in_only_context(filter.contexts.as_deref())).await
    }
}

fn cells(Archived { context, roles, metadata: own, .. }: &Archived) -> [Cell<'_>; COLUMNS.len()] {
    let accepted_at = own.accepted_at.map(|at| in_warsaw(at).strftime("%Y-%m-%d %H:%M:%S").to_string());
    [
        Cell::Text(Some(&own.ksef_number)),
        Cell::Plain(context.to_string()),
        Cell::Plain(roles.iter().map(<&str>::from).collect::<Vec<_>>().join(" ")),
        Cell::Text(own.number.as_deref()),
        Cell::Text(own.kind.as_deref()),
        Cell::Plain(own.issued_on.to_string()),
        Cell::Plain(accepted_at.unwrap_or_default()),
        Cell::Text(own.seller.id.as_deref()),
        Cell::Text(own.seller.name.as_deref()),
        Cell::Text(own.buyer.id.as_deref()),
        Cell::Text(own.buyer.name.as_deref()),
        Cell::Text(own.currency.as_deref()),
        Cell::Amount(own.net),
        Cell::Amount(own.vat),
        Cell::Amount(own.gross),
        Cell::Text(own.flaw.as_deref()),
    ]
}

async fn write_csv(store: &Store, filter: &ArchiveFilter, out: impl Write) -> Result<usize> {
    let (mut sheet, mut count) = (Spreadsheet::start(out, &COLUMNS)?, 0);
    let mut page = store.search_archive(filter, None, PAGE).await?;
    while !page.is_empty() {
        page.iter().try_for_each(|invoice| sheet.write(cells(invoice)))?;
        count += page.len();
        page = store.search_archive(filter, page.last(), PAGE).await?;
    }
    sheet.flush()?;
    Ok(count)
}

/// Only the invoices that Sluza filed have a UPO.
async fn write_zip(store: &Store, filter: &ArchiveFilter, out: impl Write + Seek) -> Result<usize> {
    let (mut zip, mut index) = (ZipWriter::new(BufWriter::new(out)), tempfile::tempfile()?);
    let mut add = |name: &str, mut content: &mut dyn io::Read| {
        zip.start_file(name, SimpleFileOptions::default())?;
        io::copy(&mut content, &mut zip)
    };
    let mut sheet = Spreadsheet::start(&index, &[&COLUMNS[..], &["xml_file", "upo_file"]].concat())?;
    let (mut page, mut upos, mut count) = (store.search_archive(filter, None, PAGE).await?, UpoFiles::default(), 0);
    while !page.is_empty() {
        for invoice in &page {
            let folder = match invoice.roles.first() {
                Some(Role::Seller) => "sales",
                Some(Role::Buyer) => "purchases",
                _ => "other",
            };
            let number = &invoice.metadata.ksef_number;
            let xml_file = format!("{folder}/{}", xml_name(number));
            let xml = store.archived_xml(invoice).await?;
            add(&xml_file, &mut &xml[..])?;

            let contexts = Some(vec![invoice.context.clone()]);
            let filed = Filter { contexts, ksef_number: Some(number.to_string()), ..Filter::default() };
            let (mut upo_file, mut new) = (None, Vec::new());
            if let Some(filed) = store.list(&filed, Page::first(1)).await?.first() {
                upo_file = upos.name_for(store, filed, &mut new).await?.map(|name| format!("upo/{name}"));
            }
            new.iter().try_for_each(|(name, xml)| add(&format!("upo/{name}"), &mut &xml[..]).map(drop))?;
            sheet.write(cells(invoice).into_iter().chain([xml_file, upo_file.unwrap_or_default()].map(Cell::Plain)))?;
        }
        count += page.len();
        page = store.search_archive(filter, page.last(), PAGE).await?;
    }
    sheet.flush()?;
    drop(sheet);
    index.rewind()?;
    add("invoices.csv", &mut index)?;
    zip.finish().map_err(io::Error::from)?.flush()?;
    Ok(count)
}
