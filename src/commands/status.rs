//! `sluza status`

use jiff::civil::Date;
use sluza_app::InvoiceQuery;
use sluza_app::reports::Report;
use sluza_domain::{Filter, State};
use sluza_invoice::warsaw_midnight;

use crate::cli::{Global, one_of};
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::Output;
use crate::terminal::say;

const PAGE: usize = 2_000;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluza status --state blocked\n  sluza status FV/1/2026")]
pub(crate) struct Args {
    /// An id, an invoice number or a KSeF number
    #[arg(value_name = "ID or NUMBER", conflicts_with_all = ["state", "since", "before"])]
    invoice: Option<String>,
    /// Only invoices in this state
    #[arg(long, value_parser = one_of::<State>())]
    state: Option<State>,
    /// Only invoices submitted to Sluza on or after this day (YYYY-MM-DD, in Warsaw)
    #[arg(long, value_name = "DATE")]
    since: Option<Date>,
    /// Only invoices submitted to Sluza before this day
    #[arg(long, value_name = "DATE")]
    before: Option<Date>,
    /// Only invoices of this context
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
    /// Print CSV for Polish Excel: UTF-8 with a byte order mark, and semicolons
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let Instance { app, caller, .. } = &Instance::for_store(&global.config).await?;
    let output = || if args.csv { Output::csv() } else { Ok(Output::new(global.json)) };
    if let Some(name) = &args.invoice {
        let found = app.invoices_named(caller, name, args.context.as_deref()).await?;
        let mut output = output()?;
        for invoice in found {
            output.write(&Report::with_history(app.history(caller, &invoice.id).await?, caller.channel()))?;
        }
        output.finish()?;
        return Ok(Exit::Done);
    }
    let filter = Filter {
        state: args.state,
        since: args.since.map(warsaw_midnight),
        before: args.before.map(warsaw_midnight),
        ..Filter::default()
    };
    let mut query = InvoiceQuery { context: args.context, filter, size: PAGE, ..InvoiceQuery::default() };
    let mut page = app.list_invoices(caller, &query).await?;
    let mut output = output()?;
    loop {
        page.items.into_iter().try_for_each(|invoice| output.write_invoice(invoice))?;
        let Some(cursor) = page.next_cursor else { break };
        query.cursor = Some(cursor);
        page = app.list_invoices(caller, &query).await?;
    }
    let summary = output.finish()?.to_string();
    say(if summary.is_empty() { "No invoices." } else { &summary });
    Ok(Exit::Done)
}
