//! `sluza dismiss`

use sluza_app::AppError;

use crate::cli::Global;
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{Output, english, print_refusals};
use crate::terminal::say;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluza dismiss FV/1/2026")]
pub(crate) struct Args {
    /// Ids or numbers of rejected invoices, or ids of refused files
    #[arg(value_name = "ID", required = true)]
    names: Vec<String>,
    /// Look only in this context
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let instance = Instance::for_store(&global.config).await?;
    let Instance { app, caller, .. } = &instance;
    let (mut files, mut of_invoices) = (Vec::new(), Vec::new());
    for name in args.names {
        match app.refusal(caller, &name).await {
            Err(AppError::Refused(_)) => of_invoices.push(name),
            found => files.push(found?.details.id),
        }
    }
    let (mut exit, mut output, mut refusals) = (Exit::Done, Output::new(global.json), Vec::new());
    for invoice in instance.invoices_named(&of_invoices, args.context.as_deref()).await? {
        match app.dismiss(caller, &invoice.id).await {
            Err(AppError::Refused(reason)) => {
                say(format!("Invoice {}: {}.", invoice.id, english(&reason)));
                exit = Exit::Refused;
            }
            dismissed => output.write_invoice(dismissed?)?,
        }
    }
    output.finish()?;
    for id in files {
        refusals.push(app.dismiss_refusal(caller, &id).await?);
    }
    print_refusals(refusals, global.json)?;
    Ok(exit)
}
