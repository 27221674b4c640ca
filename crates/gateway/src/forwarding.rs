//! The headers that tell the backend about the caller.

use std::net::{IpAddr, SocketAddr};

use http::header::{COOKIE, EXPECT, FORWARDED, HOST, TE};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Version};
use ipnet::IpNet;
use sluza_http::headers::{MAX_BYTES, remove_hop_by_hop, remove_where};
use sluza_http::{Peer, SettingsError};

use crate::Settings;

const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");

/// The proxies whose word about the caller is believed.
pub(crate) struct Proxies {
    trusted: Vec<IpNet>,
    /// Anybody's headers are passed on, although the gateway itself does not believe them.
    keeps_all: bool,
}

impl Proxies {
    pub(crate) fn new(settings: &Settings) -> Result<Self, SettingsError> {
        let network = |typed: &String| {
            let read = typed.parse().or_else(|_| typed.parse::<IpAddr>().map(IpNet::from));
            read.map_err(|_| SettingsError::of("trusted_proxies", format!("{typed:?} is not an address or a network")))
        };
        let trusted = settings.trusted_proxies.iter().map(network).collect::<Result<_, _>>()?;
        Ok(Self { trusted, keeps_all: settings.trust_forwarded })
    }

    fn trust(&self, address: IpAddr) -> bool {
        self.trusted.iter().any(|network| network.contains(&address))
    }

    /// The last address before the trusted proxies. Those before it are the caller's own word.
    fn client(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let mut client = peer;
        if self.trust(peer) {
            let lines = headers.get_all(FORWARDED_FOR).into_iter().rev();
            for hop in lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b',')) {
                let hop = str::from_utf8(hop).unwrap_or_default().trim();
                // Azure's Application Gateway adds the port.
                match hop.parse().or_else(|_| hop.parse::<SocketAddr>().map(|own| own.ip())) {
                    Ok(address) if self.trust(client) => client = IpAddr::to_canonical(&address),
                    _ => break,
                }
            }
        }
        client
    }
}

pub(crate) fn are_too_large(headers: &HeaderMap) -> bool {
    headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum::<usize>() > MAX_BYTES
}

/// Makes a request's headers what the backend will get, before the policy judges them. Returns the client's address.
pub(crate) fn prepare<B>(request: &mut Request<B>, peer: &Peer, proxies: &Proxies) -> IpAddr {
    let host = request
        .uri()
        .authority()
        .and_then(|host| host.as_str().parse().ok())
        .or_else(|| request.headers().get(HOST).cloned());
    let is_http2 = request.version() == Version::HTTP_2;
    let headers = request.headers_mut();
    let takes_trailers = headers.get(TE).is_some_and(|value| value == "trailers");
    let client = proxies.client(peer.ip, headers);
    remove_hop_by_hop(headers);
    // This hop answers `100-continue` when the body is first wanted.
    headers.remove(EXPECT);
    headers.extend(takes_trailers.then(|| (TE, HeaderValue::from_static("trailers"))));

    // HTTP/2 may split cookies; HTTP/1.1 takes them on one line.
    if is_http2 && let Some(cookies) = joined(headers.get_all(COOKIE), b"; ") {
        headers.insert(COOKIE, cookies);
    }
    if !proxies.keeps_all && !proxies.trust(peer.ip) {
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
    client
}

fn joined<'a>(values: impl IntoIterator<Item = &'a HeaderValue>, separator: &[u8]) -> Option<HeaderValue> {
    let values: Vec<&[u8]> = values.into_iter().map(HeaderValue::as_bytes).collect();
    HeaderValue::from_bytes(&values.join(separator)).ok().filter(|_| !values.is_empty())
}
