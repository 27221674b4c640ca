//! How much of PostgreSQL's certificate is checked, and which certificate Sluza shows it.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verification {
    /// TLS is not used.
    Unused,
    /// The connection is encrypted, but any server is believed.
    None,
    /// A trusted authority has signed the certificate, for whatever name.
    Authority,
    Full,
}

pub(super) struct Files {
    /// Without them, the system's are trusted.
    pub(super) roots: Option<PathBuf>,
    pub(super) certificate: Option<PathBuf>,
    pub(super) key: Option<PathBuf>,
}

/// Checks less than all. It still makes the server prove that it has its certificate's key.
#[derive(Debug)]
struct AnyName {
    /// With `None`, any certificate passes.
    roots: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let own = ParsedCertificate::try_from(own)?;
            verify_server_cert_signed_by_trust_anchor(&own, roots, chain, now, self.algorithms.all)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn certificates(name: &str, file: &PathBuf) -> Result<Vec<CertificateDer<'static>>, String> {
    CertificateDer::pem_file_iter(file).and_then(Iterator::collect).map_err(|cause| format!("{name}: {cause}"))
}

pub(super) fn config(verification: Verification, files: &Files) -> Result<ClientConfig, String> {
    let provider = Arc::new(default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|cause| cause.to_string())?;
    let mut roots = RootCertStore::empty();
    for certificate in
        files.roots.iter().map(|file| certificates("sslrootcert", file)).collect::<Result<Vec<_>, _>>()?.concat()
    {
        roots.add(certificate).map_err(|cause| format!("sslrootcert: {cause}"))?;
    }
    let builder = match (verification, &files.roots) {
        (Verification::Full, None) => {
            builder.with_platform_verifier().map_err(|cause| format!("sslrootcert: {cause}"))?
        }
        (Verification::Full | Verification::Unused, _) => builder.with_root_certificates(roots),
        (Verification::Authority, None) => return Err("sslmode=verify-ca needs a file as sslrootcert".into()),
        (Verification::Authority | Verification::None, _) => {
            let roots = (verification == Verification::Authority).then_some(roots);
            builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyName { roots, algorithms }))
        }
    };
    match (&files.certificate, &files.key) {
        (None, None) => Ok(builder.with_no_client_auth()),
        (Some(certificate), Some(key)) => {
            let unreadable = |cause| format!("sslkey must be a PEM file with no password: {cause}");
            let key = PrivateKeyDer::from_pem_file(key).map_err(unreadable)?;
            let with_own = builder.with_client_auth_cert(certificates("sslcert", certificate)?, key);
            with_own.map_err(|cause| format!("sslcert and sslkey: {cause}"))
        }
        _ => Err("give both sslcert and sslkey".into()),
    }
}
