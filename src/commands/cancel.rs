//! `sluza cancel`

use sluza_app::AppError;

use crate::cli::Global;
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{Output, english};
use crate::terminal::say;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluza cancel FV/1/2026")]
pub(crate) struct Args {
    /// Ids or invoice numbers
    #[arg(value_name = "ID", required = true)]
    invoices: Vec<String>,
    /// Look only in this context
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let instance = Instance::for_store(&global.config).await?;
    let Instance { app, caller, .. } = &instance;
    let chosen = instance.invoices_named(&args.invoices, args.context.as_deref()).await?;
    let mut exit = Exit::Done;
    for invoice in &chosen {
        match app.cancel(caller, &invoice.id).await {
            Err(AppError::Refused(reason)) => {
                say(format!("Invoice {}: {}.", invoice.id, english(&reason)));
                exit = Exit::Refused;
            }
            cancelled => drop(cancelled?),
        }
    }
    let mut output = Output::new(global.json);
    app.reread(caller, &chosen).await?.into_iter().try_for_each(|invoice| output.write_invoice(invoice))?;
    output.finish()?;
    Ok(exit)
}
