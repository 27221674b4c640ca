//! TLS towards callers, and reading certificates from PEM files.

use std::path::Path;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::SettingsError;

pub type Certificates = Vec<CertificateDer<'static>>;

pub fn certificates(key: &str, file: &Path) -> Result<Certificates, SettingsError> {
    let fail = |cause: &dyn std::fmt::Display| SettingsError::of(&format!("{key} {}", file.display()), cause);
    let found: Certificates =
        CertificateDer::pem_file_iter(file).and_then(Iterator::collect).map_err(|error| fail(&error))?;
    if found.is_empty() { Err(fail(&"it holds no PEM certificate")) } else { Ok(found) }
}

/// Reads the settings `tls_certificate` and `tls_private_key`, whose paths start from `folder`.
pub fn acceptor(folder: &Path, chain: Option<&Path>, key: Option<&Path>) -> Result<Option<TlsAcceptor>, SettingsError> {
    let (chain, key_file) = match (chain, key) {
        (Some(chain), Some(key)) => (certificates("tls_certificate", &folder.join(chain))?, folder.join(key)),
        (None, None) => return Ok(None),
        _ => return Err(SettingsError::of("tls_certificate and tls_private_key", "give both or neither")),
    };
    let fail =
        |cause: &dyn std::fmt::Display| SettingsError::of(&format!("tls_private_key {}", key_file.display()), cause);
    let key = PrivateKeyDer::from_pem_file(&key_file).map_err(|error| fail(&error))?;
    let builder =
        ServerConfig::builder_with_provider(Arc::new(default_provider())).with_safe_default_protocol_versions();
    let mut config = builder
        .map_err(|error| fail(&error))?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .map_err(|error| fail(&error))?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Some(Arc::new(config).into()))
}
