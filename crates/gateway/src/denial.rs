//! Every answer that the gateway gives in place of the backend's, in Azure API Management's shape.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, Response, StatusCode};
use http_body_util::Full;
use sluza_http::headers;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Denial {
    HeadersTooLarge,
    BadPath,
    NoRoute,
    RepeatedHeader,
    NoToken,
    BadToken(&'static str),
    NoCustomer,
    ConflictingCustomers,
    NotTheTokensCustomer,
    OverLimit(Duration),
    TooManyInFlight,
    Unavailable(&'static str),
    BadGateway,
    GatewayTimeout,
}

impl Denial {
    pub(crate) const LACKS_CLAIM: Self = Self::BadToken("it lacks a required claim");

    pub(crate) fn retry_after(self) -> Option<u64> {
        match self {
            Self::OverLimit(wait) => Some(headers::retry_after_seconds(wait)),
            Self::TooManyInFlight | Self::Unavailable(_) => Some(1),
            _ => None,
        }
    }

    /// `instead` replaces the status and the message of the answer to a missing or bad token.
    pub(crate) fn into_response(self, instead: &(Option<StatusCode>, Option<String>)) -> Response<Full<Bytes>> {
        let seconds = self.retry_after();
        let (status, message): (StatusCode, &str) = match self {
            Self::HeadersTooLarge => (StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "The headers are too large."),
            Self::BadPath => (StatusCode::BAD_REQUEST, "The path is ambiguous."),
            Self::NoRoute => (StatusCode::NOT_FOUND, "Resource not found."),
            Self::RepeatedHeader => (StatusCode::BAD_REQUEST, "A header that identifies the caller is given twice."),
            Self::NoToken => (StatusCode::UNAUTHORIZED, "JWT not present."),
            Self::BadToken(why) => (StatusCode::UNAUTHORIZED, &format!("Invalid JWT: {why}.")),
            Self::NoCustomer => (StatusCode::BAD_REQUEST, "This operation needs a valid customer identifier."),
            Self::ConflictingCustomers => {
                (StatusCode::BAD_REQUEST, "The request has conflicting customer identifiers.")
            }
            Self::NotTheTokensCustomer => (StatusCode::FORBIDDEN, "The token is not for this customer."),
            Self::OverLimit(_) => (
                StatusCode::TOO_MANY_REQUESTS,
                &format!("Rate limit is exceeded. Try again in {} seconds.", seconds.unwrap_or(1)),
            ),
            Self::TooManyInFlight => {
                (StatusCode::TOO_MANY_REQUESTS, "Too many calls are in flight. Try again in 1 seconds.")
            }
            Self::Unavailable(why) => (StatusCode::SERVICE_UNAVAILABLE, why),
            Self::BadGateway => (StatusCode::BAD_GATEWAY, "The backend gave no answer."),
            Self::GatewayTimeout => (StatusCode::GATEWAY_TIMEOUT, "The backend did not answer in time."),
        };
        let (status, message) = match status {
            StatusCode::UNAUTHORIZED => (instead.0.unwrap_or(status), instead.1.as_deref().unwrap_or(message)),
            _ => (status, message),
        };
        let mut response = Response::new(
            format!(r#"{{"statusCode":{},"message":{}}}"#, status.as_u16(), serde_json::Value::from(message)).into(),
        );
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.extend(seconds.map(|seconds| (RETRY_AFTER, seconds.into())));
        let challenge = if self == Self::NoToken { "Bearer" } else { r#"Bearer error="invalid_token""# };
        headers.extend(
            (status == StatusCode::UNAUTHORIZED).then(|| (WWW_AUTHENTICATE, HeaderValue::from_static(challenge))),
        );
        response
    }
}
