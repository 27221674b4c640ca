//! Reading the local copy. No route here calls KSeF.

use std::fs::File;
use std::io::Seek;

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use serde::Serialize;
use sluza_store::{ApiKey, Archived};
use tokio_util::io::ReaderStream;
use utoipa::ToSchema;

use super::Shared;
use super::invoices::xml_reply;
use super::params::{self, Id, Params};
use crate::access::Caller;
use crate::archive::{ArchiveQuery, ArchiveReport, CursorReport, ExportError, id_of, write_csv, write_zip};
use crate::problem::Problem;
use crate::service::Service;

#[derive(Serialize, ToSchema)]
pub(super) struct ArchivePage {
    invoices: Vec<ArchiveReport>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Cursors {
    cursors: Vec<CursorReport>,
}

impl Service {
    /// The invoice that a KSeF number names in one of the key's contexts, or that an id names in its own.
    pub(crate) async fn archived(&self, key: &ApiKey, name: &str) -> Result<Archived, Problem> {
        let (context, number) = name.split_once('_').map_or((None, name), |(context, number)| (Some(context), number));
        let is_wanted = |found: &Archived| key.sees(&found.context) && context.is_none_or(|own| own == found.context);
        let found = self.store().archived(number).await?.into_iter().find(is_wanted);
        found.ok_or_else(|| Problem::not_found("the archive has no invoice with this KSeF number"))
    }

    /// A page, and the cursor of the next if there is one.
    pub(crate) async fn search_archive(
        &self,
        key: &ApiKey,
        query: &ArchiveQuery,
        size: usize,
    ) -> Result<(Vec<Archived>, Option<String>), Problem> {
        let filter = query.filter(self.scope(key, query.context())?).map_err(Problem::bad_request)?;
        let after = match &query.cursor {
            Some(cursor) => Some(self.archived(key, cursor).await.map_err(Problem::about_cursor)?),
            None => None,
        };
        let mut found = self.store().search_archive(&filter, after.as_ref(), size + 1).await?;
        let next_cursor = (found.len() > size).then(|| id_of(&found[size - 1]));
        found.truncate(size);
        Ok((found, next_cursor))
    }
}

/// Search the local copy of what KSeF holds, newest first
#[utoipa::path(
    get, path = "/v1/archive", tag = "Archive", operation_id = "search_archive", params(ArchiveQuery),
    responses((status = 200, description = "A page", body = ArchivePage)),
)]
pub(super) async fn list(
    service: Shared,
    key: Caller,
    Params(query): Params<ArchiveQuery>,
) -> Result<Json<ArchivePage>, Problem> {
    let (found, next_cursor) = service.search_archive(&key, &query, params::page_size(query.limit)?).await?;
    Ok(Json(ArchivePage { invoices: found.into_iter().map(Into::into).collect(), next_cursor }))
}

/// Read an archived invoice
#[utoipa::path(
    get, path = "/v1/archive/{ksef_number}", tag = "Archive", operation_id = "read_archived",
    params(("ksef_number" = String, Path)),
    responses((status = 200, description = "The invoice", body = ArchiveReport)),
)]
pub(super) async fn read(service: Shared, key: Caller, Id(number): Id) -> Result<Json<ArchiveReport>, Problem> {
    Ok(Json(service.archived(&key, &number).await?.into()))
}

/// Fetch an archived invoice's bytes, as KSeF gave them
#[utoipa::path(
    get, path = "/v1/archive/{ksef_number}/xml", tag = "Archive", operation_id = "read_archived_xml",
    params(("ksef_number" = String, Path)),
    responses((status = 200, description = "The invoice", body = String, content_type = "application/xml")),
)]
pub(crate) async fn xml(service: Shared, key: Caller, Id(number): Id) -> Result<Response, Problem> {
    Ok(xml_reply(service.store().archived_xml(&service.archived(&key, &number).await?).await?))
}

impl From<ExportError> for Problem {
    fn from(error: ExportError) -> Self {
        match error {
            ExportError::Store(error) => error.into(),
            ExportError::File(error) => Self::unavailable("no_room", format!("the file cannot be made: {error}")),
        }
    }
}

/// The file is made whole before its first byte leaves, so that a failure cannot pass for its end.
fn download(mut file: File, media_type: &str, name: &str) -> Result<Response, Problem> {
    file.rewind().map_err(ExportError::File)?;
    let headers = [(CONTENT_TYPE, media_type), (CONTENT_DISPOSITION, &format!("attachment; filename=\"{name}\""))];
    Ok((headers, Body::from_stream(ReaderStream::new(tokio::fs::File::from_std(file)))).into_response())
}

/// Export a search as CSV for Polish Excel
#[utoipa::path(
    get, path = "/v1/archive.csv", tag = "Archive", operation_id = "export_archive_csv", params(ArchiveQuery),
    responses((status = 200, description = "Every match", body = String, content_type = "text/csv")),
)]
pub(crate) async fn csv(
    service: Shared,
    key: Caller,
    Params(query): Params<ArchiveQuery>,
) -> Result<Response, Problem> {
    let filter = query.filter(service.scope(&key, query.context())?).map_err(Problem::bad_request)?;
    let (_slot, file) = (service.export_slots.acquire().await, tempfile::tempfile().map_err(ExportError::File)?);
    write_csv(service.store(), &filter, &file).await?;
    download(file, "text/csv; charset=utf-8", "invoices.csv")
}

/// Export one context's month as a ZIP of XML, UPOs and CSV
#[utoipa::path(
    get, path = "/v1/archive.zip", tag = "Archive", operation_id = "export_archive_zip", params(ArchiveQuery),
    responses((status = 200, description = "The ZIP", content_type = "application/zip")),
)]
pub(crate) async fn zip(
    service: Shared,
    key: Caller,
    Params(query): Params<ArchiveQuery>,
) -> Result<Response, Problem> {
    let contexts = service.scope(&key, query.context())?.unwrap_or_else(|| service.contexts_of(&key));
    let filter = query.zip_filter(contexts.clone()).map_err(Problem::bad_request)?;
    let (_slot, file) = (service.export_slots.acquire().await, tempfile::tempfile().map_err(ExportError::File)?);
    write_zip(service.store(), &filter, &file).await?;
    let month = filter.since.unwrap_or_default().strftime("%Y-%m");
    download(file, "application/zip", &format!("{}-{month}.zip", contexts.concat()))
}

/// Read how far the copy has come
#[utoipa::path(
    get, path = "/v1/sync", tag = "Archive", operation_id = "list_cursors",
    responses((status = 200, description = "A row for each context and role", body = Cursors)),
)]
pub(super) async fn cursors(service: Shared, key: Caller) -> Result<Json<Cursors>, Problem> {
    let own = service.store().cursors(None).await?.into_iter().filter(|cursor| key.sees(&cursor.context));
    Ok(Json(Cursors { cursors: own.map(Into::into).collect() }))
}
