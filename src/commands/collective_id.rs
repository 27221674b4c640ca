//! `sluza collective-id`

use std::io::{self, Write};

use sluza_app::reports::CollectiveIdReport;
use sluza_app::{AppError, CollectiveIdQuery, CollectiveIdRequest};
use sluza_domain::ReasonCode;

use crate::cli::Global;
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{english, printable, warsaw_time, write_json};
use crate::terminal::say;

const PAGE: usize = 1_000;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print one identifier for 2 to 500 invoices of one seller. The same invoices always give the same one
    #[command(after_help = "Example:\n  \
        sluza collective-id create 5265877635-20261102-0100001AF629-64 5265877635-20261109-0100001AF630-B2\n\n\
        Exit status: 0 made, 1 refused, 3 KSeF's reply was lost and the outcome is unknown.")]
    Create {
        #[arg(required = true, value_name = "KSEF NUMBER")]
        ksef_numbers: Vec<String>,
        /// The payer. It can be left out if only one context has these invoices
        #[arg(long, value_name = "ID or NAME")]
        context: Option<String>,
        /// Send again a request whose outcome is unknown, if KSeF still shows no identifier for it
        #[arg(long)]
        again: bool,
    },
    /// List those that Sluza has asked for, the newest first
    #[command(after_help = "Example:\n  sluza collective-id list --context 7010002139 --from-ksef")]
    List {
        /// Only this context
        #[arg(long, value_name = "ID or NAME")]
        context: Option<String>,
        /// Ask KSeF for all of the last 99 days instead, also those of other programs and of buyers
        #[arg(long)]
        from_ksef: bool,
        /// Ask KSeF for those that this invoice is in
        #[arg(long, value_name = "KSEF NUMBER")]
        invoice: Option<String>,
    },
    /// Show an identifier's invoices, also if a buyer or another program has made it
    #[command(after_help = "Example:\n  sluza collective-id show 1111111111-IZ202607-65ED02180000-E7")]
    Show {
        /// Or the id that `list` shows for a request whose outcome is unknown
        identifier: String,
        /// The context that asks KSeF
        #[arg(long, value_name = "ID or NAME")]
        context: Option<String>,
    },
}

pub(crate) async fn run(global: &Global, command: Command) -> anyhow::Result<Exit> {
    let Instance { app, caller, .. } = &Instance::for_ksef(&global.config).await?;
    let mut out = io::stdout();
    let (report, shows_invoices) = match command {
        Command::Create { ksef_numbers, context, again } => {
            match app.create_collective_id(caller, &CollectiveIdRequest { context, ksef_numbers, again }).await {
                Err(AppError::Refused(reason))
                    if matches!(reason.code, ReasonCode::InvalidCollectiveId | ReasonCode::Refused) =>
                {
                    say(format!("Nothing was made: {}.", english(&reason)));
                    return Ok(Exit::Refused);
                }
                created => (created?.report, false),
            }
        }
        Command::Show { identifier, context } => {
            (app.collective_id(caller, &identifier, context.as_deref()).await?, true)
        }
        Command::List { context, from_ksef, invoice } => {
            let mut query = CollectiveIdQuery {
                context,
                from_ksef: Some(from_ksef),
                ksef_number: invoice,
                ..CollectiveIdQuery::default()
            };
            loop {
                let page = app.collective_ids(caller, &query, PAGE).await?;
                for report in &page.items {
                    if global.json { write_json(&mut out, report)? } else { write_line(&mut out, report)? }
                }
                query.cursor = page.next_cursor;
                if query.cursor.is_none() {
                    return Ok(Exit::Done);
                }
            }
        }
    };
    if global.json {
        write_json(&mut out, &report)?;
    } else if shows_invoices {
        write_line(&mut out, &report)?;
        report.ksef_numbers.iter().flatten().try_for_each(|number| writeln!(out, "  {}", printable(Some(number))))?;
    } else if report.identifier.is_some() {
        writeln!(out, "{}", printable(report.identifier.as_deref()))?;
    }
    match &report.reason {
        Some(reason) => say(format!("The outcome is unknown: {reason}.")),
        None => say(format!("Put this in the transfer's title: {}", printable(report.transfer_title.as_deref()))),
    }
    Ok(if report.identifier.is_some() { Exit::Done } else { Exit::Pending })
}

fn write_line(out: &mut impl Write, report: &CollectiveIdReport) -> io::Result<()> {
    let name = printable(report.identifier.as_deref().or(report.id.as_deref()));
    let count = report.invoice_count.map(|count| format!("  {count} invoices")).unwrap_or_default();
    let made = report.created_at.map(|at| format!("  {}", warsaw_time(at))).unwrap_or_default();
    writeln!(out, "{:<8} {name:<35}  {}{made}{count}", report.state, report.context)
}
