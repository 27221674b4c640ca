//! `POST /v1/invoices`

use axum::Json;
use axum::body::{Body, Bytes, HttpBody};
use axum::response::{IntoResponse, Response};
use futures_util::future::join_all;
use http::header::{CONTENT_TYPE, LOCATION};
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use sluza_app::reports::Report;
use sluza_app::reports::choices::SendMode;
use sluza_app::{Caller, SubmitRequest, SubmitResult, Submitter};
use sluza_domain::InvoiceId;
use sluza_http::read_body;
use sluza_invoice::{HIGHEST_SIZE_LIMIT, MAX_BYTES_WITH_ATTACHMENT};
use utoipa::{IntoParams, ToSchema};

use super::convert::InvoiceDocument;
use super::files::{BYTES, File};
use super::params;
use super::params::Params;
use crate::problem::Problem;
use crate::service::{Identified, Service, Shared};

const MAX_ZIP_BYTES: usize = 100_000_000;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Options {
    /// An identifier or a name. By default, the context with the issuer's NIP.
    context: Option<String>,
    /// Your own id for the invoice, to find it by.
    #[param(min_length = 1, max_length = 255)]
    source_id: Option<String>,
    /// The kind of session.
    #[param(inline, value_type = Option<SendMode>)]
    mode: Option<String>,
    /// Issue it offline: the reply has both QR links and the deadline.
    #[param(value_type = Option<bool>)]
    offline: Option<String>,
    /// File it as the technical correction of the rejected offline invoice with this id.
    #[param(min_length = 1, max_length = 255)]
    replaces: Option<String>,
    /// The body is a ZIP, although its type is `application/octet-stream`.
    zip: Option<bool>,
    /// Hold the reply until there is a result, for at most this long: 10, 30s, up to 5m.
    wait: Option<String>,
}

/// For a ZIP, a row for each file in it.
#[derive(Serialize, ToSchema)]
struct Submitted {
    invoices: Vec<Report>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Reply {
    Invoice(Box<Report>),
    Zip(Submitted),
}

/// Submit an invoice in JSON or XML, or a ZIP of invoices
///
/// A ZIP is answered with a row for each file, and a file that is refused does not stop the others.
/// `application/octet-stream` stands for one invoice in either form, or for a ZIP if `zip` is true.
#[utoipa::path(
    post, path = "/v1/invoices", tag = "Invoices", operation_id = "submit_invoice",
    params(Options, ("Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 255,
        description = "With the same key and invoice number, the first invoice is returned whatever the bytes")),
    request_body(content(
        (String = "application/xml"), (InvoiceDocument = "application/json"), (File = "application/zip"),
        (File = "application/octet-stream"),
    )),
    responses(
        (status = 202, description = "It is on disk, and will be filed", body = Reply),
        (status = 200, description = "Nothing was new", body = Reply),
        (status = 409, description = "Other bytes hold the number",
            body = Problem, content_type = "application/problem+json"),
        (status = 422, description = "It is not a valid invoice",
            body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn submit(
    service: Shared,
    caller: Identified,
    Params(options): Params<Options>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    let header = |name: &str| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    let request = SubmitRequest {
        context: options.context,
        source_id: params::label("source_id", options.source_id)?,
        idempotency_key: params::label("Idempotency-Key", header("idempotency-key"))?,
        mode: params::one_of("mode", options.mode.as_deref())?.unwrap_or_default(),
        is_offline: params::switch("offline", options.offline.as_deref())?,
        replaces: params::label("replaces", options.replaces)?.as_deref().map(InvoiceId::from),
        wait: params::wait(options.wait.as_deref())?,
    };
    let context = request.context.clone();
    let submitter = service.app.submitter(&caller, request).await?;
    let media_type = header(CONTENT_TYPE.as_str()).unwrap_or_default().to_ascii_lowercase();
    match media_type.split(';').next().unwrap_or_default().trim() {
        BYTES if options.zip == Some(true) => submit_zip(&service, &caller, submitter, body).await,
        "application/xml" | "text/xml" | BYTES => {
            let limit = match body.size_hint().exact() {
                Some(size) if size > MAX_BYTES_WITH_ATTACHMENT as u64 => {
                    service.app.largest_invoice(&caller, context.as_deref()).await?
                }
                _ => HIGHEST_SIZE_LIMIT,
            };
            submit_one(submitter, read_body(body, limit, Some(service.uploads.share_of(caller.name()))).await?).await
        }
        "application/json" => {
            submit_one(
                submitter,
                read_body(body, HIGHEST_SIZE_LIMIT, Some(service.uploads.share_of(caller.name()))).await?,
            )
            .await
        }
        "application/zip" | "application/x-zip-compressed" => submit_zip(&service, &caller, submitter, body).await,
        _ => Err(Problem::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "unsupported_media_type",
            "send the file as the body, with Content-Type application/xml, application/json or application/zip",
        )),
    }
}

fn status(has_new: bool) -> StatusCode {
    if has_new { StatusCode::ACCEPTED } else { StatusCode::OK }
}

async fn submit_one(mut submitter: Submitter<'_>, bytes: Bytes) -> Result<Response, Problem> {
    let result = submitter.submit_file(bytes.to_vec()).await?;
    drop(bytes);
    let status = status(result.is_new());
    let report = submitter.report(result).await;
    let Some(id) = report.id.clone() else { return Err(Problem::refused(report)) };
    Ok((status, [(LOCATION, format!("/v1/invoices/{id}"))], Json(Reply::Invoice(Box::new(report)))).into_response())
}

async fn submit_zip(
    service: &Service,
    caller: &Caller,
    mut submitter: Submitter<'_>,
    body: Body,
) -> Result<Response, Problem> {
    let results = {
        let _upload_slot = service.zip_upload_slots.acquire(caller.name()).await;
        let bytes = read_body(body, MAX_ZIP_BYTES, Some(service.uploads.share_of(caller.name()))).await?;
        let _slot = service.zip_slots.acquire(caller.name()).await;
        submitter.submit_zip(bytes).await?
    };
    let status = status(results.iter().any(SubmitResult::is_new));
    let invoices = join_all(results.into_iter().map(|result| submitter.report(result))).await;
    Ok((status, Json(Reply::Zip(Submitted { invoices }))).into_response())
}
