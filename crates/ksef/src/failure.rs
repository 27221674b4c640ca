//! What a failed call means. The variants differ in one thing above all: whether KSeF may have acted.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{Response, StatusCode};
use serde::{Deserialize, Serialize};

use crate::TransportError;

const MAX_DETAIL_CHARS: usize = 2_000;
const MAX_INCIDENT_ID_CHARS: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The request provably never left. Any call may be repeated.
    #[error("not sent: {0}")]
    NotSent(String),
    /// A timeout, a lost reply or a 5xx. KSeF may have acted.
    #[error("no usable reply: {0}")]
    MaybeSent(String),
    /// A reply below 500 that is not KSeF's, such as a firewall's page. KSeF may have acted.
    #[error("HTTP {0} with a body that is not KSeF's")]
    Foreign(u16),
    #[error("KSeF answered 429")]
    Throttled { retry_after: Option<Duration> },
    #[error("KSeF did not accept the access token")]
    Unauthorized,
    #[error("KSeF answered 403: {text}")]
    Forbidden { reason: ForbiddenReason, text: String },
    /// A 403 `ip-not-allowed`. A new login gives a token for our present address.
    #[error("KSeF did not accept the access token from this IP address")]
    AddressChanged,
    /// A 403 `security-service-blocked`. It ends by itself, like an outage.
    #[error("KSeF's security service blocked the call (incident {})", .incident_id.as_deref().unwrap_or("unknown"))]
    SecurityBlock { incident_id: Option<String> },
    /// KSeF understood the call and did not act on it.
    #[error("KSeF refused: {0}")]
    Refused(Refusal),
}

/// The `reasonCode` of a 403 that repeating the call does not help with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumIter, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "kebab-case")]
pub enum ForbiddenReason {
    MissingPermissions,
    /// Another subject has opened the session.
    InsufficientResourceAccess,
    AuthMethodNotAllowed,
    ContextTypeNotAllowed,
    #[default]
    Unknown,
}

/// The errors in a 400 or 410 reply, in either of KSeF's two formats.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Refusal {
    pub codes: Vec<ErrorCode>,
    pub description: String,
    /// They can quote the request, so they are for the invoice's owner. `Display`, which logs use, leaves them out.
    pub details: String,
    /// The status was 410.
    pub is_gone: bool,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct ErrorCode(pub i64);

impl ErrorCode {
    pub const STALE_CHALLENGE: Self = Self(21111);
    pub const SESSION_FULL: Self = Self(21155);
    pub const WRONG_PART_SIZE: Self = Self(21157);
    pub const NO_SUCH_SESSION: Self = Self(21173);
    pub const WRONG_SESSION_STATUS: Self = Self(21180);
    pub const SUBJECT_NOT_ALLOWED: Self = Self(21181);
    pub const TOO_MANY_EXPORTS: Self = Self(21182);
    pub const AFTER_THE_MARK: Self = Self(21183);
    pub const SESSION_IN_MAINTENANCE: Self = Self(21184);
    pub const PART_MISSING: Self = Self(21205);
    pub const UNKNOWN_PUBLIC_KEY: Self = Self(21470);
}

impl Failure {
    /// Whether KSeF refused the call with one of these codes.
    pub fn is(&self, codes: &[ErrorCode]) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.codes.iter().any(|code| codes.contains(code)))
    }

    pub fn is_forbidden(&self, wanted: ForbiddenReason) -> bool {
        matches!(self, Self::Forbidden { reason, .. } if *reason == wanted)
    }

    /// Whether a write that failed this way has an unknown outcome, and must not be repeated.
    pub fn may_have_arrived(&self) -> bool {
        matches!(self, Self::MaybeSent(_) | Self::Foreign(_))
    }

    /// Whether KSeF gave no verdict on the request.
    pub fn is_transient(&self) -> bool {
        self.may_have_arrived() || matches!(self, Self::NotSent(_) | Self::SecurityBlock { .. })
    }

    /// Whether this counts towards opening the breaker. A firewall's 4xx does not.
    pub fn suggests_outage(&self) -> bool {
        self.is_transient() && !matches!(self, Self::Foreign(400..500))
    }

    /// Reads a reply that did not carry the expected success.
    pub fn from_reply(reply: &Response<Bytes>) -> Self {
        let status = reply.status();
        let body: ErrorBody = serde_json::from_slice(reply.body()).unwrap_or_default();
        let understood = match status {
            StatusCode::TOO_MANY_REQUESTS => Some(Self::Throttled { retry_after: retry_after(reply) }),
            StatusCode::UNAUTHORIZED => Some(Self::Unauthorized),
            StatusCode::FORBIDDEN => body.forbidden(),
            StatusCode::BAD_REQUEST => body.refusal().map(Self::Refused),
            StatusCode::GONE => body.refusal().map(|refusal| Self::Refused(Refusal { is_gone: true, ..refusal })),
            _ if status.is_server_error() => Some(Self::MaybeSent(format!("HTTP {}", status.as_u16()))),
            _ => None,
        };
        understood.unwrap_or(Self::Foreign(status.as_u16()))
    }
}

impl From<TransportError> for Failure {
    fn from(error: TransportError) -> Self {
        match error {
            TransportError::NotSent(cause) => Self::NotSent(cause),
            TransportError::MaybeSent(cause) => Self::MaybeSent(cause),
        }
    }
}

fn shortened(text: &str, max_chars: usize) -> String {
    text.chars().take(max_chars).collect()
}

fn retry_after(reply: &Response<Bytes>) -> Option<Duration> {
    let seconds: u32 = reply.headers().get(RETRY_AFTER)?.to_str().ok()?.trim().parse().ok()?;
    Some(Duration::from_secs(seconds.into()))
}

/// The fields of both error formats together.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ErrorBody {
    errors: Option<Vec<ErrorItem>>,
    detail: Option<String>,
    reason_code: Option<String>,
    security: Option<serde_json::Value>,
    trace_id: Option<String>,
    exception: Option<Exception>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Exception {
    exception_detail_list: Option<Vec<ErrorItem>>,
    service_code: Option<String>,
}

#[derive(Deserialize)]
struct ErrorItem {
    #[serde(alias = "exceptionCode")]
    code: ErrorCode,
    #[serde(alias = "exceptionDescription")]
    description: Option<String>,
    details: Option<Vec<String>>,
}

impl ErrorBody {
    pub(crate) fn trace_id(self) -> Option<String> {
        self.trace_id.or_else(|| self.exception?.service_code)
    }

    fn forbidden(self) -> Option<Failure> {
        let Some(code) = &self.reason_code else {
            let text = self.refusal()?.description;
            return Some(Failure::Forbidden { reason: ForbiddenReason::Unknown, text });
        };
        Some(match code.as_str() {
            "ip-not-allowed" => Failure::AddressChanged,
            "security-service-blocked" => {
                let incident_id = self.security.as_ref().and_then(|security| security["incidentId"].as_str());
                Failure::SecurityBlock { incident_id: incident_id.map(|id| shortened(id, MAX_INCIDENT_ID_CHARS)) }
            }
            _ => Failure::Forbidden {
                reason: code.parse().unwrap_or_default(),
                text: format!("{code}. {}", self.detail.unwrap_or_default()),
            },
        })
    }

    fn refusal(self) -> Option<Refusal> {
        let Some(items) = self.errors.or_else(|| self.exception?.exception_detail_list) else {
            // Problem Details without a list of errors, as a 410 has, are KSeF's if they bear its trace id.
            return self.trace_id.and(self.detail).map(|description| Refusal { description, ..Refusal::default() });
        };
        let describe =
            |item: &ErrorItem| format!("{} {}", item.code.0, item.description.as_deref().unwrap_or_default());
        let details: Vec<&str> =
            items.iter().flat_map(|item| item.details.iter().flatten()).map(String::as_str).collect();
        Some(Refusal {
            codes: items.iter().map(|item| item.code).collect(),
            description: items.iter().map(describe).collect::<Vec<_>>().join("; "),
            details: shortened(&details.join("; "), MAX_DETAIL_CHARS),
            is_gone: false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(status: u16, retry_after: &str, body: &'static str) -> Failure {
        Failure::from_reply(
            &Response::builder().status(status).header(RETRY_AFTER, retry_after).body(body.into()).unwrap(),
        )
    }

    #[test]
    fn both_error_formats_give_the_same_refusal() {
        let refusal = Refusal {
            codes: vec![ErrorCode(21180)],
            description: "21180 Zła".into(),
            details: "pole X".into(),
            is_gone: false,
        };
        assert_eq!(refusal.to_string(), "21180 Zła", "logs must not get the details");
        let refused = Failure::Refused(refusal);
        for body in [
            r#"{"exception":{"exceptionDetailList":[
                {"exceptionCode":21180,"exceptionDescription":"Zła","details":["pole X"]}]}}"#,
            r#"{"status":400,"detail":"d","errors":[{"code":21180,"description":"Zła","details":["pole X"]}],"new":1}"#,
        ] {
            assert_eq!(read(400, "", body), refused);
        }
    }

    #[test]
    fn a_negative_exception_code_is_still_a_refusal() {
        let failure = read(400, "", r#"{"exception":{"exceptionDetailList":[{"exceptionCode":-1,"details":null}]}}"#);
        assert!(failure.is(&[ErrorCode(-1)]) && !failure.may_have_arrived());
    }

    #[test]
    fn a_reply_that_is_not_ksefs_leaves_the_outcome_unknown() {
        let problem = r#"{"errors":[{"code":21180}]}"#;
        for (status, body) in
            [(200, "<html>"), (302, ""), (400, "<html>"), (400, "{}"), (403, "<html>"), (404, ""), (500, problem)]
        {
            assert!(read(status, "", body).may_have_arrived(), "{status} {body}");
        }
    }

    #[test]
    fn both_error_formats_give_their_trace_id() {
        for body in [r#"{"traceId":"00-7"}"#, r#"{"exception":{"serviceCode":"00-7"}}"#] {
            assert_eq!(serde_json::from_str::<ErrorBody>(body).unwrap().trace_id().as_deref(), Some("00-7"));
        }
    }

    #[test]
    fn retry_after_is_kept_however_long() {
        assert_eq!(read(429, "3037", ""), Failure::Throttled { retry_after: Some(Duration::from_secs(3037)) });
        assert_eq!(read(429, "soon", ""), Failure::Throttled { retry_after: None });
    }
}
