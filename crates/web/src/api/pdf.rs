//! PDFs of invoices and UPOs, and links to them that need no key.

use axum::Json;
use axum::http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use sluza_app::reports::choices::PdfLanguages;
use sluza_app::{NamedFile, PdfLink};
use sluza_render::Languages;
use utoipa::{IntoParams, ToSchema};

use super::files::File;
use super::invoices::{UPO_TIMEOUT, upo_reply};
use super::params::{self, Id, Params};
use crate::problem::Problem;
use crate::service::{Identified, Service, Shared};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct PdfOptions {
    /// By default, pl.
    #[param(inline, value_type = Option<PdfLanguages>)]
    language: Option<String>,
}

pub(super) fn languages(typed: Option<&str>) -> Result<Languages, Problem> {
    Ok(params::one_of("language", typed)?.unwrap_or_default())
}

impl PdfOptions {
    pub(crate) fn languages(&self) -> Result<Languages, Problem> {
        languages(self.language.as_deref())
    }
}

pub(crate) fn pdf_reply(NamedFile { name, content }: NamedFile) -> Response {
    let disposition = format!("inline; filename=\"{name}\"");
    let headers =
        [(CONTENT_TYPE, "application/pdf"), (CONTENT_DISPOSITION, &disposition), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    (headers, content).into_response()
}

/// Fetch the invoice as a PDF
#[utoipa::path(
    get, path = "/v1/invoices/{id}/pdf", tag = "Invoices", operation_id = "read_invoice_pdf",
    params(("id" = String, Path), PdfOptions),
    responses((status = 200, description = "The PDF", body = File, content_type = "application/pdf")),
)]
pub(crate) async fn filed(
    service: Shared,
    caller: Identified,
    Id(id): Id,
    Params(options): Params<PdfOptions>,
) -> Result<Response, Problem> {
    let _slot = service.pdf_slots.acquire(caller.name()).await;
    Ok(pdf_reply(service.app.invoice_pdf(&caller, &id, options.languages()?).await?))
}

/// Fetch the UPO as a PDF
///
/// If KSeF does not give the invoice's own, this is its session's, which names other invoices too.
#[utoipa::path(
    get, path = "/v1/invoices/{id}/upo.pdf", tag = "Invoices", operation_id = "read_invoice_upo_pdf",
    params(("id" = String, Path), PdfOptions),
    responses((status = 200, description = "The PDF", body = File, content_type = "application/pdf",
        headers(("Sluza-Upo" = String, description = "invoice or session")))),
)]
pub(super) async fn upo(
    service: Shared,
    caller: Identified,
    Id(id): Id,
    Params(options): Params<PdfOptions>,
) -> Result<Response, Problem> {
    let _slot = service.pdf_slots.acquire(caller.name()).await;
    Ok(upo_reply(service.app.upo_pdf(&caller, &id, UPO_TIMEOUT, options.languages()?).await?, pdf_reply))
}

/// Fetch an archived invoice as a PDF
#[utoipa::path(
    get, path = "/v1/archive/{ksef_number}/pdf", tag = "Archive", operation_id = "read_archived_pdf",
    params(("ksef_number" = String, Path), PdfOptions),
    responses((status = 200, description = "The PDF", body = File, content_type = "application/pdf")),
)]
pub(crate) async fn archived(
    service: Shared,
    caller: Identified,
    Id(number): Id,
    Params(options): Params<PdfOptions>,
) -> Result<Response, Problem> {
    let invoice = service.app.archived(&caller, &number).await?;
    let _slot = service.pdf_slots.acquire(caller.name()).await;
    Ok(pdf_reply(service.app.archived_pdf(&caller, &invoice, options.languages()?).await?))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Link {
    /// It is shown only now. It starts with `public_url` from the settings, or else with the address of this call.
    pub(crate) url: String,
}

impl Link {
    pub(crate) fn new(service: &Service, headers: &HeaderMap, link: PdfLink) -> Self {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let is_secure = service.has_tls || header("x-forwarded-proto") == Some("https");
        let own = || header("host").map(|host| format!("{}://{host}", if is_secure { "https" } else { "http" }));
        let start = service.public_url.as_ref().map(ToString::to_string).or_else(own).unwrap_or_default();
        Self { url: link.url(&start) }
    }
}

/// Make a link to the invoice's PDF that needs no key
#[utoipa::path(
    post, path = "/v1/invoices/{id}/link", tag = "Invoices", operation_id = "create_pdf_link",
    params(("id" = String, Path)),
    responses((status = 201, description = "A new link. Earlier ones go on working", body = Link)),
)]
pub(super) async fn create_link(
    service: Shared,
    caller: Identified,
    Id(id): Id,
    headers: HeaderMap,
) -> Result<(StatusCode, Json<Link>), Problem> {
    Ok((StatusCode::CREATED, Json(Link::new(&service, &headers, service.app.create_pdf_link(&caller, &id).await?))))
}

/// Revoke all links to the invoice's PDF
#[utoipa::path(
    delete, path = "/v1/invoices/{id}/link", tag = "Invoices", operation_id = "revoke_pdf_links",
    params(("id" = String, Path)),
    responses((status = 204, description = "No link works any more")),
)]
pub(super) async fn revoke_links(service: Shared, caller: Identified, Id(id): Id) -> Result<StatusCode, Problem> {
    service.app.revoke_pdf_links(&caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Fetch a PDF by its link
#[utoipa::path(
    get, path = "/shared/{token}", tag = "Invoices", operation_id = "read_shared_pdf", security(()),
    params(("token" = String, Path), PdfOptions),
    responses((status = 200, description = "The PDF", body = File, content_type = "application/pdf")),
)]
pub(super) async fn shared(
    service: Shared,
    Id(token): Id,
    Params(options): Params<PdfOptions>,
) -> Result<Response, Problem> {
    let (reader, invoice) = service.app.linked_invoice(&token).await?;
    let _slot = service.pdf_slots.acquire(reader.name()).await;
    let file = service.app.invoice_pdf(&reader, &invoice.id, options.languages()?).await?;
    let private = [(CACHE_CONTROL, "no-store"), (REFERRER_POLICY, "no-referrer")];
    Ok((private, [("x-robots-tag", "noindex")], pdf_reply(file)).into_response())
}
