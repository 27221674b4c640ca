//! Where PostgreSQL is, and how the way there is protected.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustls::ClientConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// It has no `Debug`, since it may hold a password.
#[derive(Clone)]
pub struct DatabaseUrl {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
}

impl DatabaseUrl {
    /// A relative `sslrootcert` starts from `folder`. The error never quotes the URL.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        let text = text.trim();
        if !["postgres://", "postgresql://"].iter().any(|scheme| text.starts_with(scheme)) {
            return Err("it must start with postgres://".into());
        }
        // The driver knows neither `sslrootcert` nor the verifying modes, so both are taken out here.
        let (address, query) = text.split_once('?').unwrap_or((text, ""));
        let (own, rest): (Vec<&str>, Vec<&str>) =
            query.split('&').partition(|pair| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert="));
        let own = own.join("&");
        let option = |name: &str| {
            url::form_urlencoded::parse(own.as_bytes()).find(|pair| pair.0 == name).map(|pair| pair.1.into_owned())
        };
        let mut config: Config =
            format!("{address}?{}", rest.join("&")).parse().map_err(|error| super::cause(&error))?;

        let is_local = |host: &Host| match host {
            Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
            #[cfg(unix)]
            Host::Unix(_) => true,
        };
        let mode = match option("sslmode").as_deref() {
            None if config.get_hosts().iter().all(is_local) && option("sslrootcert").is_none() => SslMode::Disable,
            Some("disable") => SslMode::Disable,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => return Err("sslmode must be verify-full or disable".into()),
        };
        config.ssl_mode(mode).application_name("sluza").target_session_attrs(TargetSessionAttrs::ReadWrite);
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        let roots = option("sslrootcert").filter(|file| file != "system").map(|file| folder.join(file));
        let tls = tls(roots.as_deref(), mode).map_err(|cause| format!("sslrootcert: {cause}"))?;
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }
}

/// Trusts the certificates in `roots` alone, or else the system's.
fn tls(roots: Option<&Path>, mode: SslMode) -> Result<ClientConfig, Box<dyn std::error::Error>> {
    let builder =
        ClientConfig::builder_with_provider(Arc::new(default_provider())).with_safe_default_protocol_versions()?;
    if roots.is_none() && mode != SslMode::Disable {
        return Ok(builder.with_platform_verifier()?.with_no_client_auth());
    }
    let mut trusted = rustls::RootCertStore::empty();
    for certificate in roots.map(CertificateDer::pem_file_iter).transpose()?.into_iter().flatten() {
        trusted.add(certificate?)?;
    }
    Ok(builder.with_root_certificates(trusted).with_no_client_auth())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_local_server_goes_without_tls_unasked() {
        for (url, expected) in [
            ("postgres://u:p@127.0.0.1/db", Ok(SslMode::Disable)),
            ("postgresql:///db?host=/run/postgresql", Ok(SslMode::Disable)),
            ("postgres://u:p@db.example/db", Ok(SslMode::Require)),
            ("postgres://localhost:1,db.example:2/db?connect_timeout=9", Ok(SslMode::Require)),
            ("postgres://localhost/db?sslmode=verify-full", Ok(SslMode::Require)),
            ("postgres://db.example/db?sslmode=disable", Ok(SslMode::Disable)),
            ("postgres://db.example/db?sslmode=prefer", Err("sslmode must be verify-full or disable")),
            ("mysql://u:p@db.example/db", Err("it must start with postgres://")),
        ] {
            let mode = DatabaseUrl::parse(url, Path::new("")).map(|url| url.config.get_ssl_mode());
            assert_eq!(mode, expected.map_err(str::to_owned), "{url}");
        }
    }
}
