//! `POST /v1/invoices`

use std::collections::BTreeSet;
use std::io::Cursor;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::future::join_all;
use http::header::{CONTENT_TYPE, LOCATION};
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use sluza_invoice::files::{InputFile, Zip};
use sluza_invoice::{Invoice, MAX_BYTES_WITH_ATTACHMENT};
use sluza_store::{Admission, ApiKey, Reason, StoreError, SubmitOptions};
use tokio::time::timeout;
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::params::{self, Params};
use crate::access::Caller;
use crate::body::read_body;
use crate::intake::{self, Chunk, Chunks, SubmitResult};
use crate::problem::Problem;
use crate::report::Report;
use crate::service::{DATABASE_TIMEOUT, Service};

const MAX_ZIP_BYTES: usize = 100_000_000;
const MAX_ZIP_ENTRIES: usize = 10_000;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Options {
    /// An identifier or a name. By default, the context with the issuer's NIP.
    context: Option<String>,
    /// Your own id for the invoice, to find it by.
    source_id: Option<String>,
    /// The kind of session: auto, online or batch.
    mode: Option<String>,
    /// Issue it offline: the reply has both QR links and the deadline.
    #[param(value_type = Option<bool>)]
    offline: Option<String>,
    /// File it as the technical correction of the rejected offline invoice with this id.
    replaces: Option<String>,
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

/// One call's submissions.
struct Delivery<'a> {
    service: &'a Service,
    key: &'a ApiKey,
    /// Its context is empty unless the caller has named one.
    options: SubmitOptions,
    wait: Duration,
    /// The idempotency keys that a ZIP's files have been given.
    keys_given: BTreeSet<String>,
}

/// Submit an invoice, or a ZIP of invoices
///
/// A ZIP is answered with a row for each file, and a file that is refused does not stop the others.
#[utoipa::path(
    post, path = "/v1/invoices", tag = "Invoices", operation_id = "submit_invoice",
    params(Options, ("Idempotency-Key" = Option<String>, Header, nullable = false,
        description = "With the same key and invoice number, the first invoice is returned whatever the bytes")),
    request_body(content((String = "application/xml"), ("application/zip"))),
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
    key: Caller,
    Params(options): Params<Options>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    let header = |name: &str| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    let wait = params::wait(options.wait.as_deref())?;
    let options = SubmitOptions {
        context: options.context.map(|typed| service.context(&key, &typed)).transpose()?.unwrap_or_default(),
        source_id: params::label("source_id", options.source_id)?,
        file: None,
        idempotency_key: params::label("Idempotency-Key", header("idempotency-key"))?,
        mode: params::one_of("mode", options.mode.as_deref())?.unwrap_or_default(),
        is_offline: params::switch("offline", options.offline.as_deref())?,
        replaces: params::label("replaces", options.replaces)?,
        is_awaited: false,
        may_move: key.contexts.is_none(),
    };
    let delivery = Delivery { service: &service, key: &key, options, wait, keys_given: BTreeSet::new() };
    let media_type = header(CONTENT_TYPE.as_str()).unwrap_or_default().to_ascii_lowercase();
    match media_type.split(';').next().unwrap_or_default().trim() {
        "application/xml" | "text/xml" => delivery.one(body).await,
        "application/zip" | "application/x-zip-compressed" => delivery.zip(body).await,
        _ => Err(Problem::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "unsupported_media_type",
            "send the file as the body, with Content-Type application/xml or application/zip",
        )),
    }
}

fn status(taken: &[SubmitResult]) -> StatusCode {
    let is_new = taken.iter().any(|taken| matches!(taken.result, Ok(Admission::Queued(_))));
    if is_new { StatusCode::ACCEPTED } else { StatusCode::OK }
}

impl Delivery<'_> {
    async fn one(mut self, body: Body) -> Result<Response, Problem> {
        self.options.is_awaited = !self.wait.is_zero();
        let content = Ok(read_body(body, MAX_BYTES_WITH_ATTACHMENT).await?.into());
        let chunk =
            intake::check_one(&self.service.checker.load_full(), InputFile { name: String::new(), content }).await;

        let mut taken = self.queue(chunk).await?;
        let (status, report) = (status(&taken), self.report(taken.remove(0)).await);
        let Some(id) = report.id.clone() else { return Err(Problem::refused(report)) };

        Ok((status, [(LOCATION, format!("/v1/invoices/{id}"))], Json(Reply::Invoice(Box::new(report)))).into_response())
    }

    async fn zip(mut self, body: Body) -> Result<Response, Problem> {
        let slot = self.service.zip_slots.acquire().await;
        let bytes = read_body(body, MAX_ZIP_BYTES).await?;
        let opened = tokio::task::spawn_blocking(|| Zip::open(Cursor::new(bytes), MAX_ZIP_ENTRIES)).await;
        let zip =
            opened.expect("opening does not panic").map_err(|finding| Problem::refused(Report::invalid(&[finding])))?;
        let mut chunks = Chunks::start((**self.service.checker.load()).clone(), |sink| zip.read("", sink));
        let mut taken = Vec::new();
        while let Some(chunk) = chunks.next().await {
            taken.extend(self.queue(chunk).await?);
        }
        drop(slot);
        if taken.is_empty() {
            return Err(Problem::refused(Report::refused(Reason::new("not_an_invoice", "the ZIP holds no file"))));
        }
        let (status, invoices) = (status(&taken), join_all(taken.into_iter().map(|taken| self.report(taken))).await);
        Ok((status, Json(Reply::Zip(Submitted { invoices }))).into_response())
    }

    async fn queue(&mut self, chunk: Chunk) -> Result<Vec<SubmitResult>, Problem> {
        let mut keys_given = std::mem::take(&mut self.keys_given);
        let address = |file: &str, invoice: &Invoice| {
            let file = Some(file.to_owned()).filter(|file| !file.is_empty());
            // Within a ZIP, each invoice has a key of its own.
            let suffix = file.as_ref().map(|_| format!("\n{}\n{}\n{}", invoice.seller, invoice.kind, invoice.number));
            let idempotency_key = self.options.idempotency_key.clone().map(|key| key + &suffix.unwrap_or_default());
            // A second file with that number is another invoice, not a repeat.
            let idempotency_key = idempotency_key.filter(|key| keys_given.insert(key.clone()));
            Ok(SubmitOptions { context: self.context_for(invoice)?, file, idempotency_key, ..self.options.clone() })
        };
        let time_limit = DATABASE_TIMEOUT + Duration::from_millis(10) * chunk.len() as u32;
        let taken = timeout(time_limit, intake::queue(&self.service.engine, chunk, address)).await;
        self.keys_given = keys_given;
        Ok(taken.unwrap_or(Err(StoreError::Unanswered))?)
    }

    /// A key for some contexts files only what their taxpayers issue, so it cannot take others' numbers.
    fn context_for(&self, invoice: &Invoice) -> Result<String, Reason> {
        let (named, issuer) = (&self.options.context, invoice.issuer.as_str());
        if named.is_empty() {
            return self.service.directory.load().context_for(invoice, |id| self.key.sees(id));
        }
        if self.key.contexts.is_none() || named.starts_with(issuer) {
            return Ok(named.clone());
        }
        let text = format!("its issuer's NIP is {issuer}; only an operator's key may file it in the context {named}");
        Err(Reason::new("no_context", text))
    }

    async fn report(&self, mut taken: SubmitResult) -> Report {
        // Offline codes that were made unasked say that KSeF is down, and are what the caller needs now.
        if let Ok(Admission::Queued(invoice) | Admission::Known(invoice)) = &mut taken.result
            && !self.wait.is_zero()
            && self.key.sees(&invoice.context)
            && (!invoice.is_offline || self.options.is_offline || invoice.replaces.is_some())
        {
            **invoice = self.service.settled((**invoice).clone(), self.wait).await;
        }
        taken.into_report(|context| self.key.sees(context)).asked_offline(self.options.is_offline)
    }
}
