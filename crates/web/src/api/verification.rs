//! Comparing a month as Sluza filed it with what KSeF holds.

use axum::Json;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use sluza_app::reports::VerificationReport;
use sluza_app::reports::choices::ReportLanguage;
use sluza_app::{Channel, Language, overall_verdict};
use utoipa::{IntoParams, ToSchema};

use super::files::File;
use super::params::{self, Params};
use super::pdf::pdf_reply;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct VerifyOptions {
    /// Such as 2026-11.
    #[param(required = true, value_type = String, pattern = "^[0-9]{4}-(0[1-9]|1[0-2])$")]
    month: Option<String>,
    /// An identifier or a name. Without it, each of the key's contexts is verified.
    context: Option<String>,
    /// Of the PDF. By default, pl.
    #[param(inline, value_type = Option<ReportLanguage>)]
    language: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Verifications {
    /// The worst of them: ok, incomplete or needs_attention.
    verdict: &'static str,
    contexts: Vec<VerificationReport>,
}

/// Compare a month as Sluza filed it with the archive of what KSeF holds
#[utoipa::path(
    get, path = "/v1/verify", tag = "Archive", operation_id = "verify_month", params(VerifyOptions),
    responses((status = 200, description = "What was found, whatever the verdict", body = Verifications)),
)]
pub(super) async fn read(
    service: Shared,
    caller: Identified,
    Params(options): Params<VerifyOptions>,
) -> Result<Json<Verifications>, Problem> {
    let _slot = service.export_slots.acquire(caller.name()).await;
    let found = service.app.verify(&caller, options.context, options.month).await?;
    let verdict = overall_verdict(&found).into();
    Ok(Json(Verifications {
        verdict,
        contexts: found.into_iter().map(|one| VerificationReport::new(one, Channel::Api)).collect(),
    }))
}

/// Fetch the same as a PDF
#[utoipa::path(
    get, path = "/v1/verify.pdf", tag = "Archive", operation_id = "verify_month_pdf", params(VerifyOptions),
    responses((status = 200, description = "The PDF", body = File, content_type = "application/pdf")),
)]
pub(crate) async fn pdf(
    service: Shared,
    caller: Identified,
    Params(options): Params<VerifyOptions>,
) -> Result<Response, Problem> {
    let language = params::one_of("language", options.language.as_deref())?.unwrap_or(Language::Polish);
    let _slot = service.export_slots.acquire(caller.name()).await;
    let found = service.app.verify(&caller, options.context, options.month).await?;
    Ok(pdf_reply(service.app.verification_pdf(&caller, &found, language).await))
}
