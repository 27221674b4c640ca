//! Reading and changing the headers that all of Sluza's servers treat alike.

use std::time::Duration;

use http::header::{AUTHORIZATION, CONNECTION};
use http::{HeaderMap, HeaderName};

/// Of all names and values together.
pub const MAX_BYTES: usize = 32 << 10;

pub const LIMIT: HeaderName = HeaderName::from_static("x-ratelimit-limit");

pub const REMAINING: HeaderName = HeaderName::from_static("x-ratelimit-remaining");

pub fn show_quota(headers: &mut HeaderMap, limit: u32, remaining: u32) {
    headers.insert(LIMIT, limit.into());
    headers.insert(REMAINING, remaining.into());
}

pub fn remove_where(headers: &mut HeaderMap, is_unwanted: impl Fn(&HeaderName) -> bool) {
    for name in headers.keys().filter(|name| is_unwanted(name)).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}

pub fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers.get_all(CONNECTION).iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    let listed = listed.map(<[u8]>::trim_ascii).filter(|name| !name.eq_ignore_ascii_case(b"keep-alive"));
    let listed: Vec<HeaderName> = listed.filter_map(|name| HeaderName::from_bytes(name).ok()).collect();
    remove_where(headers, |name| {
        listed.contains(name)
            || matches!(
                name.as_str(),
                "connection"
                    | "keep-alive"
                    | "proxy-authenticate"
                    | "proxy-authorization"
                    | "proxy-connection"
                    | "te"
                    | "transfer-encoding"
                    | "upgrade"
            )
    });
}

/// The token in `Authorization: Bearer`.
pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// A wait as `Retry-After` gives it: rounded up, and never zero.
pub fn retry_after_seconds(wait: Duration) -> u64 {
    (wait.as_secs() + u64::from(wait.subsec_nanos() > 0)).max(1)
}
