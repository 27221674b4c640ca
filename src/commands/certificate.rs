//! `sluza certificate`

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use serde_json::json;
use sluza_app::{AppError, CertificateOwner, CertificateRequest, Issued};
use sluza_domain::{ReasonCode, TenantMessage};
use sluza_ksef::certificates::{CertificateType, Listed, RevocationReason};

use super::context::CertificateArgs;
use crate::cli::{Global, one_of};
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{english, printable, warsaw_time, write_json};
use crate::terminal::say;

#[derive(clap::Args)]
pub(crate) struct HolderArgs {
    /// The context that logs in. It can be left out if there is only one
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
    #[command(flatten)]
    login: CertificateArgs,
}

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a key here, and get a certificate for it. Running it again goes on with an unfinished request
    #[command(after_help = "Example:\n  sluza certificate request --context 7010002139 --type offline")]
    Request {
        #[command(flatten)]
        holder: HolderArgs,
        /// For logging in, or for issuing offline
        #[arg(long = "type", default_value = "authentication", value_parser = one_of::<CertificateType>())]
        kind: CertificateType,
        /// Write the certificate and its key here. By default a context in the store switches to them, and one in
        /// the settings file gets them beside that file
        #[arg(long, value_name = "FOLDER")]
        out: Option<PathBuf>,
        /// Stop waiting after this long
        #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = sluza_http::parse_duration)]
        timeout: Duration,
    },
    /// List the certificates of the subject that logs in
    #[command(after_help = "Example:\n  sluza certificate list --context 7010002139")]
    List(HolderArgs),
    /// Revoke a certificate for good
    #[command(after_help = "Example:\n  sluza certificate revoke 01F20A5D352AE590 --reason superseded")]
    Revoke {
        /// As `list` shows it
        serial_number: String,
        #[command(flatten)]
        holder: HolderArgs,
        /// Only key_compromise revokes a certificate that a context still uses
        #[arg(long, default_value = "unspecified", value_parser = one_of::<RevocationReason>())]
        reason: RevocationReason,
    },
}

impl HolderArgs {
    fn read(&self, Instance { app, caller, .. }: &Instance) -> anyhow::Result<CertificateOwner> {
        let [context] = &app.contexts(caller, self.context.as_deref())?[..] else {
            bail!("name a context with --context")
        };
        let login = self.login.input()?.map(|input| input.read_certificate()).transpose()?;
        Ok(CertificateOwner { context: context.to_string(), login: login.map(Arc::new) })
    }
}

pub(crate) async fn run(global: &Global, command: Command) -> anyhow::Result<Exit> {
    let result = carry_out(&Instance::for_ksef(&global.config).await?, command, global.json).await;
    match result.as_ref().err().and_then(anyhow::Error::downcast_ref) {
        Some(AppError::Refused(reason)) if reason.code == ReasonCode::NoCertificate => {
            say(format!("error: {}", english(reason)));
            Ok(Exit::Refused)
        }
        _ => result,
    }
}

async fn carry_out(instance: &Instance, command: Command, as_json: bool) -> anyhow::Result<Exit> {
    let Instance { app, caller, settings, .. } = instance;
    match command {
        Command::Request { holder, kind, out, timeout } => {
            let holder = holder.read(instance)?;
            let folder = out.or(settings.directory.find(&holder.context).map(|_| settings.path(".")));
            match app
                .request_certificate(
                    caller,
                    &CertificateRequest { holder, kind, folder, wait: timeout, is_renewal: false },
                )
                .await?
            {
                Ok(issued) => show_issued(&issued, as_json)?,
                Err(name) => {
                    say(english(&TenantMessage::CertificatePending { name }));
                    return Ok(Exit::Pending);
                }
            }
        }
        Command::List(holder) => {
            app.certificates(caller, &holder.read(instance)?)
                .await?
                .iter()
                .try_for_each(|own| show_listed(own, as_json))?;
        }
        Command::Revoke { serial_number, holder, reason } => {
            app.revoke_certificate(caller, &holder.read(instance)?, &serial_number, reason).await?;
            say(format!("The certificate {serial_number} is revoked."));
        }
    }
    Ok(Exit::Done)
}

fn show_issued(Issued { certificate, files }: &Issued, as_json: bool) -> io::Result<()> {
    let (file, key) = files.clone().unzip();
    let (serial, valid_until) = (&certificate.serial, certificate.not_after);
    if as_json {
        let row =
            json!({ "serial_number": serial, "valid_until": valid_until, "certificate": file, "private_key": key });
        return write_json(&mut io::stdout(), &row);
    }
    let place = match files {
        Some((file, key)) => {
            format!("It is in {}, and its key, which has no password, in {}", file.display(), key.display())
        }
        None => "The context uses it from now on".into(),
    };
    writeln!(io::stdout(), "The certificate {serial} is valid until {}. {place}.", warsaw_time(valid_until))
}

fn show_listed(
    Listed { serial, name, kind, common_name, status, valid_from, valid_to }: &Listed,
    as_json: bool,
) -> io::Result<()> {
    let (kind, status) = (<&str>::from(kind), status.to_lowercase());
    if as_json {
        let row = json!({
            "serial_number": serial, "name": name, "type": kind, "common_name": common_name, "status": status,
            "valid_from": valid_from, "valid_until": valid_to,
        });
        return write_json(&mut io::stdout(), &row);
    }
    writeln!(
        io::stdout(),
        "{serial}  {kind:<14}  {status:<7}  until {}  {}",
        warsaw_time(*valid_to),
        printable(Some(name))
    )
}
