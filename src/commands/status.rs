//! `sluza status`

use jiff::civil::Date;
use sluza_app::reports::Report;
use sluza_app::{App, Caller, InvoiceQuery, Language, RefusalQuery};
use sluza_domain::search::NumberSearch;
use sluza_domain::{Filter, InvoiceRecord, RefusalFilter, State};
use sluza_invoice::warsaw_midnight;

use crate::cli::{Global, one_of};
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{Output, print_refusals};
use crate::terminal::say;

const PAGE: usize = 2_000;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluza status --state blocked\n  sluza status FV/1/2026")]
pub(crate) struct Args {
    /// An id, an invoice number or a KSeF number. If no invoice has it, or with a filter, it is searched for
    #[arg(value_name = "ID or NUMBER")]
    invoice: Option<String>,
    /// Find all that contain the number, even if some invoices have it as their whole number
    #[arg(long, requires = "invoice")]
    partial: bool,
    /// Only invoices that are still to be filed, and rejected ones that are neither replaced nor dismissed
    #[arg(long)]
    unresolved: bool,
    /// List the files that the inbox refused, and that are neither replaced nor dismissed
    #[arg(long, conflicts_with_all = ["state", "since", "before", "csv"])]
    refused: bool,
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
    let filter = Filter {
        search: args.invoice.as_deref().map(|typed| NumberSearch::new(typed, args.partial)),
        state: args.state,
        since: args.since.map(warsaw_midnight),
        before: args.before.map(warsaw_midnight),
        only_unresolved: args.unresolved,
        ..Filter::default()
    };
    let refused = RefusalQuery {
        context: args.context.clone(),
        filter: RefusalFilter { text: args.invoice.clone(), only_unresolved: true, ..RefusalFilter::default() },
        cursor: None,
        size: usize::MAX,
    };
    let refusals = app.list_refusals(caller, &refused).await?.items;
    if args.refused {
        let count = refusals.len();
        print_refusals(refusals, global.json)?;
        say(format!("{} refused", Language::English.files(count)));
        return Ok(Exit::Done);
    }
    let is_filtered = args.partial || args.unresolved || args.state.is_some() || args.since.or(args.before).is_some();
    let query = InvoiceQuery { context: args.context.clone(), filter, size: PAGE, ..InvoiceQuery::default() };
    match &args.invoice {
        Some(name) if !is_filtered => match app.invoices_named(caller, name, args.context.as_deref()).await {
            Ok(found) => show(app, caller, found, output()?).await?,
            Err(error) => match app.list_invoices(caller, &query).await?.items {
                found if found.is_empty() && (refusals.is_empty() || args.csv) => return Err(error.into()),
                found if found.is_empty() => return Ok(print_refusals(refusals, global.json).map(|()| Exit::Done)?),
                found => {
                    say(format!("No invoice has exactly the number {name:?}, so Sluza searched for it."));
                    if found.len() == 1 {
                        show(app, caller, found, output()?).await?
                    } else {
                        list(app, caller, query, output()?).await?
                    }
                }
            },
        },
        _ => list(app, caller, query, output()?).await?,
    }
    if !refusals.is_empty() && args.state.is_none_or(|state| state == State::Rejected) {
        say(format!(
            "The inbox refused {}; `sluza status --refused` says why.",
            Language::English.files(refusals.len())
        ));
    }
    Ok(Exit::Done)
}

async fn show(app: &App, caller: &Caller, invoices: Vec<InvoiceRecord>, mut output: Output) -> anyhow::Result<()> {
    for invoice in invoices {
        output.write(&Report::with_history(app.history(caller, &invoice.id).await?, caller.channel()))?;
    }
    Ok(output.finish().map(drop)?)
}

async fn list(app: &App, caller: &Caller, mut query: InvoiceQuery, mut output: Output) -> anyhow::Result<()> {
    let mut resolved = 0;
    loop {
        let page = app.list_invoices(caller, &query).await?;
        resolved += page.items.iter().filter(|one| one.state == State::Rejected && !one.is_unresolved).count();
        page.items.into_iter().try_for_each(|invoice| output.write_invoice(invoice))?;
        let Some(cursor) = page.next_cursor else { break };
        query.cursor = Some(cursor);
    }
    let summary = output.finish()?.with_resolved_apart(resolved).to_string();
    say(if summary.is_empty() { "No invoices." } else { &summary });
    Ok(())
}
