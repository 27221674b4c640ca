//! Reading a request's body, within a limit of size and of time.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Body;
use tokio::time::timeout;

use crate::HttpError;

const UPLOAD_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a refused body is still read and discarded.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn read_body<B>(mut body: B, limit: usize) -> Result<Bytes, HttpError>
where
    B: Body<Data = Bytes, Error: Into<Box<dyn Error + Send + Sync>>> + Send + Unpin + 'static,
{
    let too_large = || {
        let detail = format!("the body is over the limit of {limit} bytes");
        HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail)
    };
    if body.size_hint().lower() > limit as u64 {
        // A client that is still writing when its connection closes never reads the refusal.
        let drain = async move { while body.frame().await.is_some_and(|frame| frame.is_ok()) {} };
        tokio::spawn(timeout(DRAIN_TIMEOUT, drain));
        return Err(too_large());
    }
    match timeout(UPLOAD_TIMEOUT, Limited::new(body, limit).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(HttpError::bad_request("the body was cut short")),
        Err(_) => Err(HttpError::new(StatusCode::REQUEST_TIMEOUT, "too_slow", "the body took over two minutes")),
    }
}
