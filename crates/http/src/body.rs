//! Reading a request's body, within limits of size, of time and of the memory that its sender may take.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::time::{Instant, timeout, timeout_at};

use crate::HttpError;
use crate::shares::ByteShare;

const UPLOAD_TIMEOUT: Duration = Duration::from_secs(120);
/// An upload is cut off when nothing has come for this long, or when it is this far behind the slowest rate.
const STALL_TIMEOUT: Duration = Duration::from_secs(10);
const SLOWEST_BYTES_A_SECOND: u64 = 4_000;
/// How long a refused body is still read and discarded.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// Bytes that count against their sender's share for as long as they are held.
struct Counted {
    bytes: Vec<u8>,
    share: Option<ByteShare>,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Only the bytes that have arrived count against `share`, so an upload that stalls holds next to nothing.
pub async fn read_body<B>(mut body: B, limit: usize, share: Option<ByteShare>) -> Result<Bytes, HttpError>
where
    B: Body<Data = Bytes, Error: Into<Box<dyn Error + Send + Sync>>> + Send + Unpin + 'static,
{
    let began = Instant::now();
    let mut read = Counted { bytes: Vec::new(), share };
    let declared = body.size_hint().lower();
    let refusal = loop {
        if declared > limit as u64 {
            break too_large(limit);
        }
        let earned = Duration::from_secs(read.bytes.len() as u64 / SLOWEST_BYTES_A_SECOND);
        let deadline = (began + UPLOAD_TIMEOUT.min(STALL_TIMEOUT + earned)).min(Instant::now() + STALL_TIMEOUT);
        let data = match timeout_at(deadline, body.frame()).await {
            Ok(None) => return Ok(Bytes::from_owner(read)),
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            Ok(Some(Err(_))) => return Err(HttpError::bad_request("the body was cut short")),
            Err(_) => {
                return Err(HttpError::new(
                    StatusCode::REQUEST_TIMEOUT,
                    "too_slow",
                    "the body stalled, or took over two minutes",
                ));
            }
        };
        if read.bytes.len() + data.len() > limit {
            break too_large(limit);
        }
        if read.share.as_mut().is_some_and(|share| !share.grow(data.len())) {
            break HttpError::unavailable(
                "too_much_held",
                "too many of your uploads are held at once; nothing was done with this one",
            );
        }
        read.bytes.extend_from_slice(&data);
    };
    // A client that is still writing when its connection closes never reads the refusal.
    let drain = async move { while body.frame().await.is_some_and(|frame| frame.is_ok()) {} };
    tokio::spawn(timeout(DRAIN_TIMEOUT, drain));
    Err(refusal)
}

fn too_large(limit: usize) -> HttpError {
    HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", format!("the body is over the limit of {limit} bytes"))
}
