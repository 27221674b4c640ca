//! Where PostgreSQL is, and its TLS settings.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::{self, Files, Verification};

/// The driver does not know these, or not all their values.
const OWN_OPTIONS: [&str; 5] = ["sslmode", "sslrootcert", "sslcert", "sslkey", "uselibpqcompat"];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// It has no `Debug`, since it may hold a password.
#[derive(Clone)]
pub struct DatabaseUrl {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
}

impl DatabaseUrl {
    /// A relative path starts from `folder`. The error never quotes the URL.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        let text = text.trim();
        if !["postgres://", "postgresql://"].iter().any(|scheme| text.starts_with(scheme)) {
            return Err("it must start with postgres://".into());
        }
        let (address, query) = text.split_once('?').unwrap_or((text, ""));
        let (own, rest): (Vec<&str>, Vec<&str>) = query
            .split('&')
            .partition(|pair| pair.split_once('=').is_some_and(|(name, _)| OWN_OPTIONS.contains(&name)));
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
        let file = |name: &str| option(name).map(|file| folder.join(file));
        let roots = file("sslrootcert").filter(|_| option("sslrootcert").as_deref() != Some("system"));
        let files = Files { roots, certificate: file("sslcert"), key: file("sslkey") };
        let names_files = option("sslrootcert").or(option("sslcert")).is_some();
        let is_as_in_libpq = match option("uselibpqcompat").as_deref() {
            None | Some("false") => false,
            Some("true") => true,
            Some(_) => return Err("uselibpqcompat must be true or false".into()),
        };
        let verification = match option("sslmode").as_deref() {
            None if config.get_hosts().iter().all(is_local) && !names_files => Verification::Unused,
            Some("disable") => Verification::Unused,
            Some("require") if is_as_in_libpq && option("sslrootcert").is_none() => Verification::None,
            Some("require" | "verify-ca") if is_as_in_libpq => Verification::Authority,
            None | Some("require" | "verify-ca" | "verify-full") => Verification::Full,
            Some(_) => return Err("sslmode must be verify-full or disable".into()),
        };
        let mode = if verification == Verification::Unused { SslMode::Disable } else { SslMode::Require };
        config.ssl_mode(mode).application_name("sluza").target_session_attrs(TargetSessionAttrs::ReadWrite);
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        Ok(Self { config, tls: MakeRustlsConnect::new(tls::config(verification, &files)?) })
    }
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
            (
                "postgres://db/db?sslmode=verify-ca&uselibpqcompat=true",
                Err("sslmode=verify-ca needs a file as sslrootcert"),
            ),
            ("postgres://db.example/db?sslcert=own.pem", Err("give both sslcert and sslkey")),
            ("mysql://u:p@db.example/db", Err("it must start with postgres://")),
        ] {
            let mode = DatabaseUrl::parse(url, Path::new("")).map(|url| url.config.get_ssl_mode());
            assert_eq!(mode, expected.map_err(str::to_owned), "{url}");
        }
    }
}
