//! Keeping the webhooks that tenants make away from the server's own network.

use std::net::SocketAddr;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use sluza_domain::tenants::{is_local_name, is_public};
use url::{Host, Url};

/// Whether the URL itself, without any lookup, names a host that is not on the internet.
pub(super) fn is_plainly_private(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => is_local_name(name),
        Some(Host::Ipv4(address)) => !is_public(address.into()),
        Some(Host::Ipv6(address)) => !is_public(address.into()),
        None => true,
    }
}

/// `None` if any of the name's addresses is private.
pub(super) async fn public_addresses(name: &str) -> std::io::Result<Option<Vec<SocketAddr>>> {
    let found: Vec<SocketAddr> = tokio::net::lookup_host((name, 0)).await?.collect();
    Ok(found.iter().all(|address| is_public(address.ip())).then_some(found))
}

/// The connection uses the very addresses that were checked, so a name cannot change its answer in between.
pub(super) struct PublicResolver;

pub(super) const REFUSAL: &str = "its address is private, and allow_private_webhooks is not set";

impl Resolve for PublicResolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(
            async move { Ok(Box::new(public_addresses(name.as_str()).await?.ok_or(REFUSAL)?.into_iter()) as Addrs) },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_spellings_of_loopback_are_private_too() {
        for host in ["127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", "[::ffff:7f00:1]", "a@LOCALHOST.", "0"] {
            assert!(is_plainly_private(&format!("http://{host}/").parse().unwrap()), "{host}");
        }
        assert!(!is_plainly_private(&"https://erp.example.com/".parse().unwrap()));
    }

    #[tokio::test]
    async fn a_name_that_resolves_to_loopback_gives_no_address() {
        let refusal = PublicResolver.resolve("localhost".parse().unwrap()).await.err().unwrap();
        assert_eq!(refusal.to_string(), REFUSAL);
    }
}
