//! The HTTP client for services other than KSeF.

use std::time::Duration;

use url::Url;

/// It follows no redirect, and uses no proxy for loopback.
pub(crate) fn client_for(url: &Url, timeout: Duration) -> reqwest::Result<reqwest::Client> {
    let builder = reqwest::Client::builder()
        .timeout(timeout)
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("sluza/", env!("CARGO_PKG_VERSION")));
    if sluza_ksef::Client::is_loopback(url) { builder.no_proxy() } else { builder }.build()
}
