//! Reading the archive. No route here calls KSeF.

use std::io::Seek;

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use serde::Serialize;
use sluza_app::reports::{ArchiveReport, CursorReport, SumReport};
use sluza_app::{AppError, ArchiveQuery, Channel, Wording};
use sluza_domain::sync::Completeness;
use tokio_util::io::ReaderStream;
use utoipa::ToSchema;

use super::invoices::xml_download;
use super::params;
use super::params::{Id, Params};
use crate::problem::Problem;
use crate::service::{Identified, Shared};

#[derive(Serialize, ToSchema)]
pub(super) struct ArchivePage {
    invoices: Vec<ArchiveReport>,
    /// Null on the last page.
    next_cursor: Option<String>,
    /// Of all matches, by role and currency, if `sums` asks for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    sums: Option<Vec<SumReport>>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Cursors {
    cursors: Vec<CursorReport>,
}

fn with_completeness(completeness: &Completeness, reply: impl IntoResponse) -> Response {
    let up_to = completeness.up_to.map(|at| [("sluza-archive-up-to", at.to_string())]);
    (up_to, [("sluza-archive", completeness.words(Channel::Api.english()))], reply).into_response()
}

/// Search the archive of what KSeF holds, newest first
#[utoipa::path(
    get, path = "/v1/archive", tag = "Archive", operation_id = "search_archive", params(ArchiveQuery),
    responses((status = 200, description = "A page", body = ArchivePage,
        headers(
            ("Sluza-Archive" = String, description = "`complete` or `incomplete`, and then how far it goes"),
            ("Sluza-Archive-Up-To" = String, description = "It has what KSeF stored before this time"),
        )
    )),
)]
pub(super) async fn list(
    service: Shared,
    caller: Identified,
    Params(query): Params<ArchiveQuery>,
) -> Result<Response, Problem> {
    let completeness = service.app.archive_completeness(&caller, &query).await?;
    let page = service.app.search_archive(&caller, &query, params::page_size(query.limit)?).await?;
    let invoices = page.items.into_iter().map(Into::into).collect();
    let mut sums = None;
    if query.sums == Some(true) {
        let _slot = service.export_slots.acquire(caller.name()).await;
        sums = Some(SumReport::all(&service.app.archive_sums(&caller, &query).await?));
    }
    Ok(with_completeness(&completeness, Json(ArchivePage { invoices, next_cursor: page.next_cursor, sums })))
}

/// Read an archived invoice
#[utoipa::path(
    get, path = "/v1/archive/{ksef_number}", tag = "Archive", operation_id = "read_archived",
    params(("ksef_number" = String, Path)),
    responses((status = 200, description = "The invoice", body = ArchiveReport)),
)]
pub(super) async fn read(service: Shared, caller: Identified, Id(number): Id) -> Result<Json<ArchiveReport>, Problem> {
    Ok(Json(service.app.archived(&caller, &number).await?.into()))
}

/// Fetch an archived invoice's bytes, as KSeF gave them
#[utoipa::path(
    get, path = "/v1/archive/{ksef_number}/xml", tag = "Archive", operation_id = "read_archived_xml",
    params(("ksef_number" = String, Path)),
    responses((status = 200, description = "The invoice", body = String, content_type = "application/xml")),
)]
pub(crate) async fn xml(service: Shared, caller: Identified, Id(number): Id) -> Result<Response, Problem> {
    let invoice = service.app.archived(&caller, &number).await?;
    Ok(xml_download(service.app.archived_file(&caller, &invoice).await?))
}

/// The file is complete before its first byte is sent, so that a failure cannot look like its end.
pub(super) fn download(mut file: std::fs::File, media_type: &str, name: &str) -> Result<Response, Problem> {
    file.rewind().map_err(AppError::File)?;
    let headers = [(CONTENT_TYPE, media_type), (CONTENT_DISPOSITION, &format!("attachment; filename=\"{name}\""))];
    Ok((headers, Body::from_stream(ReaderStream::new(tokio::fs::File::from_std(file)))).into_response())
}

/// Export a search as CSV for Polish Excel
#[utoipa::path(
    get, path = "/v1/archive.csv", tag = "Archive", operation_id = "export_archive_csv", params(ArchiveQuery),
    responses((status = 200, description = "Every match", body = String, content_type = "text/csv",
        headers(
            ("Sluza-Archive" = String, description = "`complete` or `incomplete`, and then how far it goes"),
            ("Sluza-Archive-Up-To" = String, description = "It has what KSeF stored before this time"),
        )
    )),
)]
pub(crate) async fn csv(
    service: Shared,
    caller: Identified,
    Params(query): Params<ArchiveQuery>,
) -> Result<Response, Problem> {
    let _slot = service.export_slots.acquire(caller.name()).await;
    let file = tempfile::tempfile().map_err(AppError::File)?;
    let export = service.app.export_csv(&caller, &query, &file).await?;
    Ok(with_completeness(&export.completeness, download(file, "text/csv; charset=utf-8", &export.name)?))
}

/// Export a month as a ZIP of XML, UPOs and CSV, and with `pdf` also of PDFs and a workbook
#[utoipa::path(
    get, path = "/v1/archive.zip", tag = "Archive", operation_id = "export_archive_zip", params(ArchiveQuery),
    responses((status = 200, description = "The ZIP", body = super::files::File, content_type = "application/zip",
        headers(
            ("Sluza-Archive" = String, description = "`complete` or `incomplete`, and then how far it goes"),
            ("Sluza-Archive-Up-To" = String, description = "It has what KSeF stored before this time"),
        )
    )),
)]
pub(crate) async fn zip(
    service: Shared,
    caller: Identified,
    Params(query): Params<ArchiveQuery>,
) -> Result<Response, Problem> {
    let _slot = service.export_slots.acquire(caller.name()).await;
    let file = tempfile::tempfile().map_err(AppError::File)?;
    let export = service.app.export_zip(&caller, &query, &file).await?;
    Ok(with_completeness(&export.completeness, download(file, "application/zip", &export.name)?))
}

/// Read how far the archive has come
#[utoipa::path(
    get, path = "/v1/sync", tag = "Archive", operation_id = "list_cursors",
    responses((status = 200, description = "A row for each context and role", body = Cursors)),
)]
pub(super) async fn cursors(service: Shared, caller: Identified) -> Result<Json<Cursors>, Problem> {
    Ok(Json(Cursors { cursors: service.app.cursors(&caller).await? }))
}
