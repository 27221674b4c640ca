//! Reading, retrying and cancelling invoices.

use std::time::Duration;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use serde::{Deserialize, Serialize};
use sluza_engine::{FoundUpo, UpoError};
use sluza_store::{Filter, Page};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::params::{self, Id, Params};
use crate::access::Caller;
use crate::problem::Problem;
use crate::report::Report;

/// How long KSeF is waited for before the session's UPO serves instead.
const UPO_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ListOptions {
    /// An identifier or a name.
    context: Option<String>,
    /// waiting, queued, submitting, accepted, rejected, blocked, cancelled or skipped.
    state: Option<String>,
    /// Handed to Sluza at or after this time, or on or after this day in Warsaw.
    since: Option<String>,
    /// Handed to Sluza before this time or day.
    before: Option<String>,
    number: Option<String>,
    ksef_number: Option<String>,
    source_id: Option<String>,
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

/// List invoices, newest first
#[utoipa::path(
    get, path = "/v1/invoices", tag = "Invoices", operation_id = "list_invoices", params(ListOptions),
    responses((status = 200, description = "A page", body = InvoicePage)),
)]
pub(super) async fn list(
    service: Shared,
    key: Caller,
    Params(options): Params<ListOptions>,
) -> Result<Json<InvoicePage>, Problem> {
    let filter = Filter {
        contexts: service.scope(&key, options.context.as_deref())?,
        state: params::one_of("state", options.state.as_deref())?,
        since: params::instant("since", options.since.as_deref())?,
        before: params::instant("before", options.before.as_deref())?,
        number: options.number,
        ksef_number: options.ksef_number,
        source_id: options.source_id,
        number_part: None,
    };
    let size = params::page_size(options.limit)?;
    let mut page = Page { after: None, is_newest_first: true, size: size + 1 };
    if let Some(cursor) = &options.cursor {
        page.after = Some(service.invoice(&key, cursor).await.map_err(Problem::about_cursor)?.position());
    }
    let mut found = service.store().list(&filter, page).await?;
    let next_cursor = (found.len() > size).then(|| found[size - 1].id.clone());
    found.truncate(size);
    Ok(Json(InvoicePage { invoices: found.into_iter().map(Report::from).collect(), next_cursor }))
}

impl Problem {
    /// A cursor names an invoice, but one that names none is the caller's mistake rather than a missing page.
    pub(super) fn about_cursor(self) -> Self {
        if self.status == StatusCode::NOT_FOUND {
            Self::bad_request("cursor is not one that this key was given")
        } else {
            self
        }
    }
}

/// Read an invoice, with its attempts
#[utoipa::path(
    get, path = "/v1/invoices/{id}", tag = "Invoices", operation_id = "read_invoice",
    params(("id" = String, Path), ReadOptions),
    responses((status = 200, description = "The invoice", body = Report)),
)]
pub(super) async fn read(
    service: Shared,
    key: Caller,
    Id(id): Id,
    Params(options): Params<ReadOptions>,
) -> Result<Json<Report>, Problem> {
    let wait = params::wait(options.wait.as_deref())?;
    let invoice = service.settled(service.invoice(&key, &id).await?, wait).await;
    let mut attempts = service.store().attempts(invoice.key).await?;
    attempts.retain(|attempt| key.sees(&attempt.context));
    Ok(Json(Report::from(invoice).with_attempts(attempts)))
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

/// Fetch the bytes that are filed
#[utoipa::path(
    get, path = "/v1/invoices/{id}/xml", tag = "Invoices", operation_id = "read_invoice_xml",
    params(("id" = String, Path)),
    responses((status = 200, description = "The invoice", body = String, content_type = "application/xml")),
)]
pub(crate) async fn xml(service: Shared, key: Caller, Id(id): Id) -> Result<Response, Problem> {
    let invoice = service.invoice(&key, &id).await?;
    if invoice.is_draft() {
        return Err(Problem::new(
            StatusCode::CONFLICT,
            "not_converted",
            "this object from Stripe has not been converted",
        ));
    }
    Ok(xml_reply(service.store().documents(vec![invoice.key]).await?.concat()))
}

/// Fetch the UPO
///
/// The invoice's own is fetched from KSeF if need be. With KSeF or its quota out of reach, its session's is given.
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
pub(crate) async fn upo(service: Shared, key: Caller, Id(id): Id) -> Result<Response, Problem> {
    let invoice = service.invoice(&key, &id).await?;
    let (scope, xml) = match service.engine.upo(&invoice, UPO_TIMEOUT).await {
        Ok(FoundUpo::Own(xml)) => ("invoice", xml),
        Ok(FoundUpo::Session(xml, _)) => ("session", xml),
        Err(UpoError::Store(error)) => return Err(error.into()),
        Err(error @ UpoError::Unavailable(_)) => {
            return Err(Problem::unavailable("upo_unavailable", error.to_string()));
        }
        Err(error @ UpoError::NotAccepted) => {
            let detail = format!("the invoice is {}: {error}", <&str>::from(invoice.state));
            return Err(Problem::new(StatusCode::CONFLICT, "not_accepted", detail));
        }
    };
    Ok(([("sluza-upo", scope)], xml_reply(xml)).into_response())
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
pub(super) async fn retry(service: Shared, key: Caller, Id(id): Id) -> Result<Json<Report>, Problem> {
    let invoice = service.invoice(&key, &id).await?;
    if invoice.state.frees_number() {
        let detail = format!(
            "the invoice is {}; submit it again, with a new Idempotency-Key if it had one",
            <&str>::from(invoice.state)
        );
        return Err(Problem::new(StatusCode::CONFLICT, "not_blocked", detail));
    }
    service.store().retry(&[invoice], Some(&key.name)).await?;
    Ok(Json(service.invoice(&key, &id).await?.into()))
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
pub(super) async fn cancel(service: Shared, key: Caller, Id(id): Id) -> Result<Json<Report>, Problem> {
    service.store().cancel(&service.invoice(&key, &id).await?, Some(&key.name)).await?;
    let invoice = service.invoice(&key, &id).await?;
    match invoice.obstacle_to_cancelling() {
        None => Ok(Json(invoice.into())),
        Some(obstacle) => {
            Err(Problem::new(StatusCode::CONFLICT, "too_late", format!("it cannot be cancelled, since {obstacle}")))
        }
    }
}
