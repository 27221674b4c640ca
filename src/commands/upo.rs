//! `sluza upo`

use std::io::Write;
use std::time::Duration;

use sluza_engine::{FoundUpo, UpoError};

use crate::app::App;
use crate::cli::Global;
use crate::exit::Exit;
use crate::terminal::say;

/// How long KSeF is waited for before the session's UPO serves instead.
const TIMEOUT: Duration = Duration::from_secs(20);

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
    let app = App::load(&global.config).await?;
    let invoice = &app.find_one(&args.invoice, args.context.as_deref()).await?;
    let xml = match app.start()?.engine.upo(invoice, TIMEOUT).await {
        Ok(FoundUpo::Own(xml)) => xml,
        Ok(FoundUpo::Session(xml, cause)) => {
            say(format!("This is the UPO of the invoice's whole session. Its own could not be fetched: {cause}."));
            xml
        }
        Err(UpoError::Store(error)) => return Err(error.into()),
        Err(error) => {
            say(format!("Invoice {} is {}: {error}.", invoice.id, <&str>::from(invoice.state)));
            return Ok(if invoice.state.is_settled() && !invoice.awaits_upo() { Exit::Refused } else { Exit::Pending });
        }
    };
    std::io::stdout().write_all(&xml)?;
    Ok(Exit::Done)
}
