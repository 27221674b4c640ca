//! Errors, as RFC 9457 problem details.

use axum::Extension;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde::Serialize;
use sluza_app::reports::{FindingReport, Holder, Report};
use sluza_app::{AppError, Channel, StoreError, Wording};
use sluza_domain::{Reason, ReasonCode};
use sluza_http::{HttpError, problem_response};
use utoipa::ToSchema;

/// RFC 9457 problem details.
#[derive(Serialize, ToSchema)]
pub(crate) struct Problem {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    /// For people.
    detail: String,
    /// A stable word for programs.
    reason_code: String,
    /// With 422, all that the checks found.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    #[schema(value_type = Vec<FindingReport>, required = false)]
    findings: Box<[FindingReport]>,
    /// With `number_conflict`, the invoice that holds the number.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Holder>)]
    conflict: Option<Box<Holder>>,
    /// It travels with the response, so that the dashboard can word it in its reader's language.
    #[serde(skip)]
    reason: Option<Box<Reason>>,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, code: &str, detail: impl Into<String>) -> Self {
        Self {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail: detail.into(),
            reason_code: code.to_owned(),
            findings: Box::default(),
            conflict: None,
            reason: None,
        }
    }

    pub(crate) fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", detail)
    }

    pub(crate) fn not_found(detail: &str) -> Self {
        HttpError::not_found(detail).into()
    }

    pub(crate) fn unavailable(code: &str, detail: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, code, detail)
    }

    /// For a file of which nothing was stored.
    pub(crate) fn refused(report: Report) -> Self {
        let code = report.reason_code.unwrap_or_default();
        let status = if code == "number_conflict" { StatusCode::CONFLICT } else { StatusCode::UNPROCESSABLE_ENTITY };
        Self {
            findings: report.findings.into(),
            conflict: report.conflict.map(Box::new),
            ..Self::new(status, &code, report.reason.unwrap_or_default())
        }
    }
}

impl From<HttpError> for Problem {
    fn from(HttpError { status, code, detail }: HttpError) -> Self {
        Self::new(status, code, detail)
    }
}

impl From<AppError> for Problem {
    fn from(error: AppError) -> Self {
        use ReasonCode as Code;
        let reason = match error {
            AppError::Refused(reason) => reason,
            AppError::Store(error @ StoreError::DiskFull) => return HttpError::disk_full(error).into(),
            AppError::Store(error @ StoreError::Refused(_)) => return HttpError::database_refused(error).into(),
            AppError::Store(error) => return HttpError::database_unavailable(error).into(),
            AppError::File(error) => return Self::unavailable("no_room", format!("the file cannot be made: {error}")),
        };
        let status = match reason.code {
            Code::BadRequest | Code::BadSignature => StatusCode::BAD_REQUEST,
            Code::ReadOnly | Code::OperatorOnly | Code::AdminOnly => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::NotBlocked
            | Code::NotRejected
            | Code::NotVoided
            | Code::TooLate
            | Code::NotAccepted
            | Code::NotConverted
            | Code::StoredBytesChanged
            | Code::NoQrCode => StatusCode::CONFLICT,
            Code::InSettingsFile | Code::Conflict | Code::NotErasable | Code::NoEncryptionKey => StatusCode::CONFLICT,
            Code::UpoUnavailable | Code::StripeUnavailable | Code::KsefCallFailed => StatusCode::SERVICE_UNAVAILABLE,
            _ => {
                return Self {
                    reason: Some(reason.clone().into()),
                    ..Self::refused(Report::refused(&reason, Channel::Api))
                };
            }
        };
        Self {
            reason: Some(reason.clone().into()),
            ..Self::new(status, reason.code.name(), reason.words(Channel::Api.english()))
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (self.reason.clone().map(Extension), problem_response(status, &self)).into_response()
    }
}
