//! The headers that tell the backend about the caller.

use http::header::{COOKIE, EXPECT, FORWARDED, HOST, TE};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Version};
use sluza_http::Peer;
use sluza_http::headers::{MAX_BYTES, remove_hop_by_hop, remove_where};

const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");

pub(crate) fn are_too_large(headers: &HeaderMap) -> bool {
    headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum::<usize>() > MAX_BYTES
}

/// Makes a request's headers what the backend will get, before the policy judges them.
pub(crate) fn prepare<B>(request: &mut Request<B>, peer: &Peer, trusts_forwarded: bool) {
    let host = request
        .uri()
        .authority()
        .and_then(|host| host.as_str().parse().ok())
        .or_else(|| request.headers().get(HOST).cloned());
    let is_http2 = request.version() == Version::HTTP_2;
    let headers = request.headers_mut();
    let takes_trailers = headers.get(TE).is_some_and(|value| value == "trailers");
    remove_hop_by_hop(headers);
    // This hop answers `100-continue` when the body is first wanted.
    headers.remove(EXPECT);
    headers.extend(takes_trailers.then(|| (TE, HeaderValue::from_static("trailers"))));

    // HTTP/2 may split cookies; HTTP/1.1 takes them on one line.
    if is_http2 && let Some(cookies) = joined(headers.get_all(COOKIE), b"; ") {
        headers.insert(COOKIE, cookies);
    }
    if !trusts_forwarded {
        remove_where(headers, |name| {
            name == FORWARDED || name == "x-real-ip" || name.as_str().starts_with("x-forwarded-")
        });
    }
    let chain = headers
        .contains_key(FORWARDED_FOR)
        .then(|| joined(headers.get_all(FORWARDED_FOR).iter().chain([&peer.address]), b", "));
    headers.insert(FORWARDED_FOR, chain.flatten().unwrap_or_else(|| peer.address.clone()));
    headers.entry(FORWARDED_PROTO).or_insert_with(|| peer.scheme.clone());
    if let Some(host) = host {
        headers.entry(FORWARDED_HOST).or_insert(host);
    }
}

fn joined<'a>(values: impl IntoIterator<Item = &'a HeaderValue>, separator: &[u8]) -> Option<HeaderValue> {
    let values: Vec<&[u8]> = values.into_iter().map(HeaderValue::as_bytes).collect();
    HeaderValue::from_bytes(&values.join(separator)).ok().filter(|_| !values.is_empty())
}
