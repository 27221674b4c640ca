//! Reading, retrying, dismissing and cancelling invoices.

use std::time::Duration;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use serde::{Deserialize, Serialize};
use sluza_app::reports::Report;
use sluza_app::reports::choices::InvoiceState;
use sluza_app::{Channel, InvoiceQuery, ListPage, NamedFile, UpoFile};
use sluza_domain::{Filter, InvoiceRecord};
use utoipa::{IntoParams, ToSchema};

use super::params;
use super::params::{Id, Params};
use crate::problem::Problem;
use crate::service::{Identified, Shared};

/// How long KSeF is waited for before the session's UPO serves instead.
pub(crate) const UPO_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ListOptions {
    /// An identifier or a name.
    context: Option<String>,
    #[param(inline, value_type = Option<InvoiceState>)]
    state: Option<String>,
    /// Submitted to Sluza at or after this time, or on or after this day in Warsaw.
    since: Option<String>,
    /// Submitted to Sluza before this time or day.
    before: Option<String>,
    number: Option<String>,
    ksef_number: Option<String>,
    source_id: Option<String>,
    reason_code: Option<String>,
    /// Only invoices that are still to be filed, and rejected ones that are neither replaced nor dismissed.
    unresolved: Option<bool>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct InvoicePage {
    invoices: Vec<Report>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ReadOptions {
    /// Hold the reply until there is a result, for at most this long: 10, 30s, up to 5m.
    wait: Option<String>,
}

fn report(invoice: InvoiceRecord) -> Report {
    Report::new(invoice, Channel::Api)
}

/// List invoices, newest first
#[utoipa::path(
    get, path = "/v1/invoices", tag = "Invoices", operation_id = "list_invoices", params(ListOptions),
    responses((status = 200, description = "A page", body = InvoicePage)),
)]
pub(super) async fn list(
    service: Shared,
    caller: Identified,
    Params(options): Params<ListOptions>,
) -> Result<Json<InvoicePage>, Problem> {
    let filter = Filter {
        state: params::one_of("state", options.state.as_deref())?,
        since: params::instant("since", options.since.as_deref())?,
        before: params::instant("before", options.before.as_deref())?,
        number: options.number,
        ksef_number: options.ksef_number,
        source_id: options.source_id,
        reason_code: params::reason_code(options.reason_code.as_deref())?,
        only_unresolved: options.unresolved.unwrap_or(false),
        ..Filter::default()
    };
    let size = params::page_size(options.limit)?;
    let query = InvoiceQuery { context: options.context, filter, cursor: options.cursor, size, is_newest_first: true };
    let ListPage { items, next_cursor } = service.app.list_invoices(&caller, &query).await?;
    Ok(Json(InvoicePage { invoices: items.into_iter().map(report).collect(), next_cursor }))
}

/// Read an invoice, with its attempts
#[utoipa::path(
    get, path = "/v1/invoices/{id}", tag = "Invoices", operation_id = "read_invoice",
    params(("id" = String, Path), ReadOptions),
    responses((status = 200, description = "The invoice", body = Report)),
)]
pub(super) async fn read(
    service: Shared,
    caller: Identified,
    Id(id): Id,
    Params(options): Params<ReadOptions>,
) -> Result<Json<Report>, Problem> {
    let app = &service.app;
    let wait = params::wait(options.wait.as_deref())?;
    let invoice = app.wait_for_result(&caller, app.invoice(&caller, &id).await?, wait).await;
    Ok(Json(Report::with_history(app.history(&caller, &invoice.id).await?, Channel::Api)))
}

/// A browser runs scripts that it finds in XML, unless it is told not to.
pub(crate) fn xml_reply(bytes: Vec<u8>) -> Response {
    let headers = [
        (CONTENT_TYPE, "application/xml"),
        (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, bytes).into_response()
}

pub(crate) fn xml_download(NamedFile { name, content }: NamedFile) -> Response {
    ([(CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\""))], xml_reply(content)).into_response()
}

/// Says in a header whose UPO it is.
pub(crate) fn upo_reply(UpoFile { file, why_not_own }: UpoFile, reply: fn(NamedFile) -> Response) -> Response {
    ([("sluza-upo", if why_not_own.is_none() { "invoice" } else { "session" })], reply(file)).into_response()
}

/// Fetch the bytes that are filed
#[utoipa::path(
    get, path = "/v1/invoices/{id}/xml", tag = "Invoices", operation_id = "read_invoice_xml",
    params(("id" = String, Path)),
    responses((status = 200, description = "The invoice", body = String, content_type = "application/xml")),
)]
pub(crate) async fn xml(service: Shared, caller: Identified, Id(id): Id) -> Result<Response, Problem> {
    Ok(xml_download(service.app.invoice_file(&caller, &id).await?))
}

/// Fetch the UPO
///
/// The invoice's own is fetched from KSeF if necessary. If KSeF is down or its quota is used up, its session's is
/// given.
#[utoipa::path(
    get, path = "/v1/invoices/{id}/upo", tag = "Invoices", operation_id = "read_invoice_upo",
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "The UPO", body = String, content_type = "application/xml",
            headers(("Sluza-Upo" = String, description = "invoice or session"))),
        (status = 409, description = "The invoice is not accepted",
            body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn upo(service: Shared, caller: Identified, Id(id): Id) -> Result<Response, Problem> {
    Ok(upo_reply(service.app.upo(&caller, &id, UPO_TIMEOUT).await?, xml_download))
}

/// Resume a blocked invoice
///
/// Nothing is sent again while its outcome is unknown. An invoice that is under way or accepted is left as it is.
#[utoipa::path(
    post, path = "/v1/invoices/{id}/retry", tag = "Invoices", operation_id = "retry_invoice",
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "The invoice", body = Report),
        (status = 409, description = "It is rejected or cancelled",
            body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn retry(service: Shared, caller: Identified, Id(id): Id) -> Result<Json<Report>, Problem> {
    Ok(Json(report(service.app.retry(&caller, &id).await?)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct RetryOptions {
    /// An identifier or a name.
    context: Option<String>,
    /// Only the invoices that are blocked for this reason.
    reason_code: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Resumed {
    resumed: usize,
}

/// Resume many blocked invoices
#[utoipa::path(
    post, path = "/v1/invoices/retry", tag = "Invoices", operation_id = "retry_invoices", params(RetryOptions),
    responses((status = 200, description = "How many they were", body = Resumed)),
)]
pub(super) async fn retry_many(
    service: Shared,
    caller: Identified,
    Params(options): Params<RetryOptions>,
) -> Result<Json<Resumed>, Problem> {
    let filter = Filter { reason_code: params::reason_code(options.reason_code.as_deref())?, ..Filter::default() };
    let query = InvoiceQuery { context: options.context, filter, ..InvoiceQuery::default() };
    Ok(Json(Resumed { resumed: service.app.retry_blocked(&caller, &query).await? }))
}

/// Note that a rejected invoice needs nothing more
///
/// It leaves the overview and its alert. One that was issued offline is cancelled.
#[utoipa::path(
    post, path = "/v1/invoices/{id}/dismiss", tag = "Invoices", operation_id = "dismiss_invoice",
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "The invoice", body = Report),
        (status = 409, description = "It is not rejected", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn dismiss(service: Shared, caller: Identified, Id(id): Id) -> Result<Json<Report>, Problem> {
    Ok(Json(report(service.app.dismiss(&caller, &id).await?)))
}

/// File the correction that takes back an invoice which was voided in Stripe
///
/// Asking again gives the same correction.
#[utoipa::path(
    post, path = "/v1/invoices/{id}/correct-void", tag = "Stripe", operation_id = "correct_voided_invoice",
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "The correction, which is filed like any invoice", body = Report),
        (status = 409, description = "It needs none", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn correct_void(service: Shared, caller: Identified, Id(id): Id) -> Result<Json<Report>, Problem> {
    Ok(Json(report(service.app.correct_void(&caller, &id).await?)))
}

/// Cancel an invoice that KSeF does not have, and free its number
#[utoipa::path(
    post, path = "/v1/invoices/{id}/cancel", tag = "Invoices", operation_id = "cancel_invoice",
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "It will not be filed", body = Report),
        (status = 409, description = "KSeF may have it, or it was issued offline",
            body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn cancel(service: Shared, caller: Identified, Id(id): Id) -> Result<Json<Report>, Problem> {
    Ok(Json(report(service.app.cancel(&caller, &id).await?)))
}
