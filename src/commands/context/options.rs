//! The flags that describe a context, for `sluza context add` and `update`.

use std::path::{Path, PathBuf};

use anyhow::Context as _;
use sluza_app::{ContextChange, CredentialInput, encode_file};
use sluza_invoice::issuing::{SellerAddress, SellerDetails};

use crate::settings::variable_of;

#[derive(clap::Args)]
pub(crate) struct CertificateArgs {
    /// A certificate to log in with: PEM, DER or PKCS#12
    #[arg(long, value_name = "FILE")]
    certificate: Option<PathBuf>,
    /// Its private key, unless the certificate's file has it
    #[arg(long, value_name = "FILE", requires = "certificate")]
    private_key: Option<PathBuf>,
    /// The variable that holds the key's password
    #[arg(long, value_name = "NAME")]
    password_env: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A NIP, alone or with a unit or an EU VAT number after a hyphen
    pub(super) id: String,
    /// What the dashboard calls it
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    login: CertificateArgs,
    /// The variable that holds a KSeF token
    #[arg(long, value_name = "NAME", conflicts_with_all = ["certificate", "token_file"])]
    token_env: Option<String>,
    /// A file that holds a KSeF token
    #[arg(long, value_name = "FILE", conflicts_with = "certificate")]
    token_file: Option<PathBuf>,
    /// Share the credential of this context, such as an office's
    #[arg(long, value_name = "ID or NAME", conflicts_with_all = ["certificate", "token_env", "token_file"])]
    same_as: Option<String>,
    /// A certificate of KSeF's Offline type
    #[arg(long, value_name = "FILE")]
    offline_certificate: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "offline_certificate")]
    offline_private_key: Option<PathBuf>,
    /// The variable that holds its password, if that is another one
    #[arg(long, value_name = "NAME", requires = "offline_certificate")]
    offline_password_env: Option<String>,
    /// The seller's name on invoices from JSON and Stripe
    #[arg(long, value_name = "NAME", requires = "seller_address")]
    seller_name: Option<String>,
    /// The seller's address, on one line
    #[arg(long, value_name = "ADDRESS", requires = "seller_name")]
    seller_address: Option<String>,
    /// A PNG or JPEG for its PDFs
    #[arg(long, value_name = "FILE")]
    logo: Option<PathBuf>,
    /// JSON as `PUT /v1/contexts/ID` takes it, for Stripe, sync and all else. The flags win over it
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Try the login afterwards, and report as `doctor` does
    #[arg(long)]
    pub(super) check: bool,
}

fn read(file: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}

fn encoded(file: Option<&Path>) -> anyhow::Result<Option<String>> {
    file.map(|file| Ok(encode_file(&read(file)?))).transpose()
}

impl CertificateArgs {
    pub(crate) fn input(&self) -> anyhow::Result<Option<CredentialInput>> {
        let Some(certificate) = encoded(self.certificate.as_deref())? else { return Ok(None) };
        Ok(Some(CredentialInput {
            certificate: Some(certificate),
            private_key: encoded(self.private_key.as_deref())?,
            password: self.password_env.as_ref().map(|name| variable_of("--password-env", name)).transpose()?,
            ..CredentialInput::default()
        }))
    }
}

impl Options {
    pub(super) fn change(&self) -> anyhow::Result<ContextChange> {
        let from_file = |file: &PathBuf| {
            let bytes = read(file)?;
            let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
            serde_json::from_slice(json).with_context(|| format!("cannot use {}", file.display()))
        };
        let base: ContextChange = self.from.as_ref().map(from_file).transpose()?.unwrap_or_default();
        let token =
            sluza_app::read_secret("token", self.token_env.as_deref(), self.token_file.as_deref(), Path::new(""));
        let token = token.map_err(sluza_app::AppError::bad_request)?;
        let other = CredentialInput { token, same_as: self.same_as.clone(), ..CredentialInput::default() };
        let credential = self.login.input()?.or(Some(other).filter(|own| own.token.is_some() || own.same_as.is_some()));
        let offline = CertificateArgs {
            certificate: self.offline_certificate.clone(),
            private_key: self.offline_private_key.clone(),
            password_env: self.offline_password_env.clone().or(self.login.password_env.clone()),
        };
        let seller = Option::zip(self.seller_name.clone(), self.seller_address.clone());
        let seller = seller.map(|(name, line)| SellerDetails { name, address: SellerAddress::Line(line) });
        Ok(ContextChange {
            name: self.name.clone().map(Some).or(base.name),
            seller: seller.map(Some).or(base.seller),
            logo: encoded(self.logo.as_deref())?.map(Some).or(base.logo),
            credential: credential.map(Some).or(base.credential),
            offline_certificate: offline.input()?.map(Some).or(base.offline_certificate),
            ..base
        })
    }
}
