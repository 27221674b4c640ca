//! Reading a small JSON body.

use axum::body::Body;
use serde::de::DeserializeOwned;
use sluza_http::read_body;

use crate::problem::Problem;

/// Enough for a logo and two certificates in Base64.
const MAX_BYTES: usize = 600_000;

/// An empty body counts as an empty object.
pub(super) async fn json<T: DeserializeOwned>(body: Body) -> Result<T, Problem> {
    let bytes = read_body(body, MAX_BYTES, None).await?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
    serde_json::from_slice(if text.is_empty() { b"{}" } else { text }).map_err(|error| {
        // The parser quotes a text that is in the wrong place, and that may be a secret.
        let message = error.to_string();
        let quoted = Option::zip(message.find('"'), message.rfind('"'));
        let message =
            quoted.map_or(message.clone(), |(from, to)| format!("{}…{}", &message[..from], &message[to + 1..]));
        Problem::bad_request(format!("the body is not the JSON that this route takes: {message}"))
    })
}
