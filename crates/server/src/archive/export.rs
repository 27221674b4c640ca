//! The archive as files for an accountant: CSV, or a ZIP of XML, UPOs and CSV.

use std::io::{self, BufWriter, Seek, Write};

use sluza_invoice::in_warsaw;
use sluza_store::{ArchiveFilter, Archived, Filter, Page, Role, Store, StoreError};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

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

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    File(#[from] io::Error),
}

fn cells(Archived { context, roles, metadata: own, .. }: &Archived) -> [Cell<'_>; COLUMNS.len()] {
    let accepted_at = own.accepted_at.map(|at| in_warsaw(at).strftime("%Y-%m-%d %H:%M:%S").to_string());
    [
        Cell::Text(Some(&own.ksef_number)),
        Cell::Plain(context.clone()),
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

/// Returns the number of invoices.
pub async fn write_csv(store: &Store, filter: &ArchiveFilter, out: impl Write) -> Result<usize, ExportError> {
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

/// Returns the number of invoices. Only those that Sluza filed have a UPO.
pub async fn write_zip(store: &Store, filter: &ArchiveFilter, out: impl Write + Seek) -> Result<usize, ExportError> {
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
            let filed = Filter { contexts, ksef_number: Some(number.clone()), ..Filter::default() };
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
