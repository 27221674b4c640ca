//! TLS towards backends and authorities.

use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls_platform_verifier::Verifier;
use sluza_http::SettingsError;
use sluza_http::tls::Certificates;

/// Trusts the system's roots and `extra_roots`.
pub(crate) fn client(extra_roots: Certificates) -> Result<ClientConfig, SettingsError> {
    let fail = |error: rustls::Error| SettingsError::of("the trusted roots", error);
    let builder = ClientConfig::builder_with_provider(Arc::new(default_provider()))
        .with_safe_default_protocol_versions()
        .map_err(fail)?;
    let verifier = Verifier::new_with_extra_roots(extra_roots, builder.crypto_provider().clone()).map_err(fail)?;
    // rustls calls every verifier but its own dangerous. This one is the operating system's.
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
}
