//! Replies, and errors in both of KSeF's formats.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{Request, Response};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use crate::crypto::sha256;

pub(crate) type Answer = Result<Response<Bytes>, Problem>;

#[derive(Debug)]
pub(crate) enum Problem {
    /// One of KSeF's exception codes, with details.
    BadRequest(u32, String),
    Unauthorized,
    /// One of these is needed.
    MissingPermission(&'static [&'static str]),
    NotYours,
    OtherAddress,
    WrongAuthMethod,
    WrongContextType,
    SecurityBlock {
        ip: std::net::IpAddr,
    },
    /// An error inside KSeF that has no code of its own.
    Uncoded,
    Gone,
    NotFound,
    Throttled {
        retry_after: u64,
    },
    Internal,
}

pub(crate) fn invalid(details: impl ToString) -> Problem {
    Problem::BadRequest(21405, details.to_string())
}

pub(crate) fn reply(status: u16, content_type: &str, body: impl Into<Bytes>) -> Response<Bytes> {
    Response::builder()
        .status(status)
        .header(CONTENT_TYPE, content_type)
        .body(body.into())
        .expect("a valid status and type")
}

pub(crate) fn empty(status: u16) -> Response<Bytes> {
    Response::builder().status(status).body(Bytes::new()).expect("a valid status")
}

pub(crate) fn json_reply(status: u16, body: &impl Serialize) -> Response<Bytes> {
    reply(status, "application/json", serde_json::to_vec(body).expect("replies are plain data"))
}

pub(crate) fn xml_reply(body: Bytes) -> Response<Bytes> {
    with_header(reply(200, "application/xml", body.clone()), "x-ms-meta-hash", &sha256(&body))
}

pub(crate) fn html_page(status: u16, title: &str) -> Response<Bytes> {
    reply(status, "text/html", format!("<html><head><title>{title}</title></head><body><h1>{title}</h1></body></html>"))
}

pub(crate) fn with_header(mut reply: Response<Bytes>, name: &'static str, value: &str) -> Response<Bytes> {
    reply.headers_mut().insert(name, value.parse().expect("a printable header value"));
    reply
}

fn describe(code: u32) -> &'static str {
    match code {
        9102 => "There is no signature.",
        9103 => "There is more than one signature.",
        9105 => "The signature is not valid.",
        21001 => "The body cannot be read.",
        21111 => "The challenge is not valid.",
        21155 => "The session holds as many invoices as it may.",
        21157 => "A part of the package has the wrong size.",
        21161 => "The package has too many parts.",
        21164 => "There is no such invoice.",
        21165 => "The invoice is not available yet.",
        21166 => "The invoice has a technical correction already.",
        21167 => "The invoice's status allows no technical correction.",
        21173 => "There is no such session.",
        21175 => "There is no such export.",
        21178 => "There is no such UPO.",
        21180 => "The session's status does not allow this.",
        21181 => "This kind of context cannot have this role.",
        21182 => "Too many exports are running.",
        21183 => "The range starts after the high-water mark.",
        21184 => "The session is unavailable for now.",
        21205 => "A part of the package is missing.",
        21208 => "The time for uploading has run out.",
        21301 => "Not authorised.",
        21304 => "Not authenticated.",
        21401 => "The document does not follow its schema.",
        21402 => "The file's size is not as declared.",
        21403 => "The file's hash is not as declared.",
        21418 => "The continuation token is malformed.",
        21470 => "The public key is unknown or withdrawn.",
        71001 => "There is no such invoice.",
        71002 => "The invoice is in as many collective identifiers as it may be.",
        71004 => "The invoices have different sellers.",
        71005 => "A KSeF number is repeated.",
        _ => "The request is not valid.",
    }
}

impl Problem {
    pub(crate) fn into_reply(self, request: &Request<Bytes>, now: Timestamp, trace_id: &str) -> Response<Bytes> {
        let wants_details = request.headers().get("x-error-format").is_some_and(|format| format == "problem-details");
        let details = |status: u16, title: &str, detail: &str, more: serde_json::Value| {
            let mut body = json!({
                "title": title, "status": status, "instance": request.uri().path(), "detail": detail,
                "timestamp": now, "traceId": trace_id,
            });
            more.as_object().into_iter().flatten().for_each(|(name, value)| body[name] = value.clone());
            reply(status, "application/problem+json", body.to_string())
        };
        let forbidden = |reason: &str, detail: &str, security: serde_json::Value| {
            details(403, "Forbidden", detail, json!({ "reasonCode": reason, "security": security }))
        };
        match self {
            Self::BadRequest(code, text) if wants_details => {
                let errors = json!({ "errors": [{ "code": code, "description": describe(code), "details": [text] }] });
                details(400, "Bad Request", "The request was refused.", errors)
            }
            Self::BadRequest(code, text) => {
                let list =
                    json!([{ "exceptionCode": code, "exceptionDescription": describe(code), "details": [text] }]);
                json_reply(
                    400,
                    &json!({ "exception": { "exceptionDetailList": list, "serviceCode": trace_id, "timestamp": now } }),
                )
            }
            Self::Unauthorized => details(401, "Unauthorized", "A valid token is needed.", json!({})),
            Self::MissingPermission(needed) => forbidden(
                "missing-permissions",
                &format!("The permission {} is needed.", needed.join(" or ")),
                json!({ "requiredAnyOfPermissions": needed }),
            ),
            Self::NotYours => forbidden("insufficient-resource-access", "That belongs to another subject.", json!({})),
            Self::OtherAddress => forbidden("ip-not-allowed", "The token was issued for another address.", json!({})),
            Self::WrongAuthMethod => {
                forbidden("auth-method-not-allowed", "This login method may not do that.", json!({}))
            }
            Self::WrongContextType => {
                forbidden("context-type-not-allowed", "This kind of context may not do that.", json!({}))
            }
            Self::SecurityBlock { ip } => forbidden(
                "security-service-blocked",
                "The security service has blocked the request.",
                json!({ "incidentId": format!("incident-{trace_id:.12}"), "clientIp": ip }),
            ),
            Self::Uncoded => {
                let list = json!([{ "exceptionCode": -1, "exceptionDescription": "Unknown error.", "details": [] }]);
                json_reply(400, &json!({ "exception": { "exceptionDetailList": list, "serviceCode": trace_id } }))
            }
            Self::Gone => details(410, "Gone", "This operation has been withdrawn.", json!({})),
            Self::NotFound => details(404, "Not Found", "The sandbox does not serve this operation.", json!({})),
            Self::Internal => details(500, "Internal Server Error", "Something failed inside KSeF.", json!({})),
            Self::Throttled { retry_after } => {
                let text = format!("A limit was exceeded. Try again in {retry_after} s.");
                let reply = if wants_details {
                    details(429, "Too Many Requests", &text, json!({}))
                } else {
                    json_reply(
                        429,
                        &json!({ "status": { "code": 429, "description": "Too Many Requests", "details": [text] } }),
                    )
                };
                with_header(reply, RETRY_AFTER.as_str(), &retry_after.to_string())
            }
        }
    }
}
