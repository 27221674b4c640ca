//! Files in requests and replies. Each also passes as plain bytes, since some generated clients know no other.

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use http::HeaderValue;
use http::header::{ACCEPT, CONTENT_TYPE};
use utoipa::ToSchema;

pub(super) const BYTES: &str = "application/octet-stream";
pub(super) const FILE_TYPES: [&str; 5] =
    ["application/xml", "application/pdf", "application/zip", "image/png", "image/svg+xml"];

/// A file's bytes.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub(super) struct File(());

pub(super) async fn as_bytes_if_asked(request: Request, next: Next) -> Response {
    let is_asked = request.headers().get(ACCEPT).is_some_and(|own| own == BYTES);
    let mut response = next.run(request).await;
    if let Some(own) = response.headers_mut().get_mut(CONTENT_TYPE)
        && is_asked
        && FILE_TYPES.iter().any(|name| own == name)
    {
        *own = HeaderValue::from_static(BYTES);
    }
    response
}
