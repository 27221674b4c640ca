//! `sluza upo`

use std::io::Write;
use std::time::Duration;

use sluza_app::{AppError, UpoFile};
use sluza_domain::Progress;

use crate::cli::Global;
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::english;
use crate::terminal::say;

/// How long KSeF is waited for before the session's UPO serves instead.
pub(super) const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluza upo FV/1/2026 > upo.xml")]
pub(crate) struct Args {
    /// An id, an invoice number or a KSeF number
    #[arg(value_name = "ID")]
    invoice: String,
    /// Look only in this context
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let Instance { app, caller, .. } = &Instance::for_ksef(&global.config).await?;
    let invoice = app.invoice_named(caller, &args.invoice, args.context.as_deref()).await?;
    let xml = match app.upo(caller, &invoice.id, TIMEOUT).await {
        Ok(UpoFile { file, why_not_own: None }) => file.content,
        Ok(UpoFile { file, why_not_own: Some(cause) }) => {
            let cause = english(&*cause);
            say(format!("This is the UPO of the invoice's whole session. Its own could not be fetched: {cause}."));
            file.content
        }
        Err(AppError::Refused(reason)) => {
            say(format!("Invoice {}: {}.", invoice.id, english(&reason)));
            let may_come = matches!(invoice.progress(), Progress::UnderWay | Progress::AwaitingUpo);
            return Ok(if may_come { Exit::Pending } else { Exit::Refused });
        }
        Err(error) => return Err(error.into()),
    };
    std::io::stdout().write_all(&xml)?;
    Ok(Exit::Done)
}
