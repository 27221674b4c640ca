//! Invoices as JSON, and previews.

use std::borrow::Cow;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use sluza_app::reports::Report;
use sluza_app::reports::choices::{ConversionTarget, PdfLanguages};
use sluza_app::{Channel, PreviewError, Target};
use sluza_http::read_body;
use sluza_invoice::HIGHEST_SIZE_LIMIT;
use utoipa::openapi::{Object, RefOr, Schema};
use utoipa::{IntoParams, PartialSchema, ToSchema};

use super::files::File;
use super::invoices::xml_reply;
use super::params::{self, Id, Params};
use crate::problem::Problem;
use crate::service::{Identified, Shared};

/// Stands for the invoice model, whose schema [`super::openapi`] adds.
pub(super) struct InvoiceDocument;

impl PartialSchema for InvoiceDocument {
    fn schema() -> RefOr<Schema> {
        Object::new().into()
    }
}

impl ToSchema for InvoiceDocument {
    fn name() -> Cow<'static, str> {
        "InvoiceDocument".into()
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Options {
    #[param(inline, value_type = ConversionTarget)]
    to: String,
    /// For a PDF.
    #[param(inline, value_type = Option<PdfLanguages>)]
    language: Option<String>,
    /// The context whose seller and invoices are used, if the invoice does not tell.
    context: Option<String>,
}

fn json_reply(json: impl Into<Body>) -> Response {
    ([(CONTENT_TYPE, "application/json")], json.into()).into_response()
}

/// Convert an invoice in JSON or XML, without storing or filing it
#[utoipa::path(
    post, path = "/v1/convert", tag = "Invoices", operation_id = "convert_invoice", params(Options),
    request_body(content(
        (InvoiceDocument = "application/json"), (String = "application/xml"), (File = "application/octet-stream"),
    )),
    responses(
        // With a schema for JSON, generated clients would parse a PDF as JSON too.
        (status = 200, description = "The result. As JSON, it is an InvoiceDocument", content(
            ("application/json"), (String = "application/xml"), (File = "application/pdf"),
        )),
        (status = 422, description = "It is not valid, or would have to \
         wait", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn preview(
    service: Shared,
    caller: Identified,
    Params(options): Params<Options>,
    body: Body,
) -> Result<Response, Problem> {
    let target = params::one_of("to", Some(&options.to))?.unwrap_or(Target::Xml);
    let bytes = read_body(body, HIGHEST_SIZE_LIMIT, Some(service.uploads.share_of(caller.name()))).await?;
    let languages = super::pdf::languages(options.language.as_deref())?;
    let _slot = service.pdf_slots.acquire(caller.name()).await;
    match service.app.preview(&caller, options.context.as_deref(), bytes.to_vec(), (target, languages)).await {
        Ok(content) if target == Target::Pdf => {
            Ok(super::pdf::pdf_reply(sluza_app::NamedFile { name: "preview.pdf".into(), content }))
        }
        Ok(converted) if target == Target::Xml => Ok(xml_reply(converted)),
        Ok(converted) => Ok(json_reply(converted)),
        Err(PreviewError::Invalid(findings)) => Err(Problem::refused(Report::invalid(&findings, Channel::Api))),
        Err(PreviewError::Waiting(reason)) => Err(Problem::refused(Report::refused(&reason, Channel::Api))),
        Err(PreviewError::Failed(error)) => Err(error.into()),
    }
}

/// Read the invoice that is filed, as JSON
#[utoipa::path(
    get, path = "/v1/invoices/{id}/json", tag = "Invoices", operation_id = "read_invoice_json",
    params(("id" = String, Path)),
    responses((status = 200, description = "The invoice", body = InvoiceDocument)),
)]
pub(super) async fn filed(service: Shared, caller: Identified, Id(id): Id) -> Result<Response, Problem> {
    Ok(json_reply(service.app.invoice_json(&caller, &id).await?))
}

/// Read an archived invoice as JSON
#[utoipa::path(
    get, path = "/v1/archive/{ksef_number}/json", tag = "Archive", operation_id = "read_archived_json",
    params(("ksef_number" = String, Path)),
    responses((status = 200, description = "The invoice", body = InvoiceDocument)),
)]
pub(super) async fn archived(service: Shared, caller: Identified, Id(number): Id) -> Result<Response, Problem> {
    Ok(json_reply(service.app.archived_json(&caller, &number).await?))
}
