//! The HTTP client for services other than KSeF.

use std::time::Duration;

use url::Url;

/// It follows no redirect.
pub(crate) fn builder(timeout: Duration) -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .timeout(timeout)
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("sluza/", env!("CARGO_PKG_VERSION")))
}

/// It uses no proxy for loopback.
pub(crate) fn client_for(url: &Url, timeout: Duration) -> reqwest::Result<reqwest::Client> {
    if sluza_ksef::Client::is_loopback(url) { builder(timeout).no_proxy() } else { builder(timeout) }.build()
}

/// Plain HTTP is safe only on loopback.
pub(crate) fn check_is_safe(url: &Url) -> Result<(), String> {
    let is_safe = url.scheme() == "https" || (url.scheme() == "http" && sluza_ksef::Client::is_loopback(url));
    if is_safe { Ok(()) } else { Err("the address must be https://, or http:// on loopback".into()) }
}
