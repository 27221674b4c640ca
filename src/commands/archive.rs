//! `sluza archive`

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use sluza_app::reports::ArchiveReport;
use sluza_app::{App, ArchiveQuery, Caller};
use sluza_domain::sync::Archived;

use crate::cli::Global;
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{printable, write_json};
use crate::terminal::say;

const PAGE: usize = 1_000;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluza archive --role buyer --counterparty młyn\n  \
    sluza archive --month 2026-11 --csv > november.csv\n  \
    sluza archive --context 5265877635 --month 2026-11 --zip november.zip")]
pub(crate) struct Args {
    /// Show this invoice, instead of searching
    #[arg(value_name = "KSEF NUMBER", conflicts_with_all = ["csv", "zip"])]
    invoice: Option<String>,
    /// Print its bytes, as KSeF gave them
    #[arg(long, requires = "invoice", conflicts_with = "json")]
    xml: bool,
    /// Only invoices of this context
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
    /// seller, buyer, third or authorized
    #[arg(long)]
    role: Option<String>,
    /// Issued in this month
    #[arg(long, value_name = "YYYY-MM")]
    month: Option<String>,
    /// Issued on or after this day
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
    /// Issued before this day
    #[arg(long, value_name = "DATE")]
    before: Option<String>,
    /// A part of the other side's name or tax id
    #[arg(long, value_name = "TEXT")]
    counterparty: Option<String>,
    /// A KSeF number, an invoice number, or a part of the latter
    #[arg(long, value_name = "TEXT")]
    number: Option<String>,
    /// Exactly this gross amount, in the invoice's currency
    #[arg(long, allow_hyphen_values = true, conflicts_with_all = ["min_amount", "max_amount"])]
    amount: Option<String>,
    /// At least this gross amount
    #[arg(long, value_name = "AMOUNT", allow_hyphen_values = true)]
    min_amount: Option<String>,
    /// At most this gross amount
    #[arg(long, value_name = "AMOUNT", allow_hyphen_values = true)]
    max_amount: Option<String>,
    /// Only invoices that have a flaw
    #[arg(long)]
    flawed: bool,
    /// Print CSV for Polish Excel
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Write one context's month to this new file: XML, UPOs and CSV
    #[arg(long, value_name = "FILE", requires = "month", conflicts_with_all = ["csv", "json"])]
    zip: Option<PathBuf>,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let Instance { app, caller, .. } = &Instance::for_store(&global.config).await?;
    if let Some(number) = &args.invoice {
        let context = args.context.as_deref().map(|typed| app.context(caller, typed)).transpose()?;
        let invoice =
            app.archived(caller, &context.map_or(number.clone(), |context| format!("{context}_{number}"))).await?;
        let xml = app.archived_xml(caller, &invoice).await?;
        let out = &mut io::stdout().lock();
        match (args.xml, global.json) {
            (true, _) => out.write_all(&xml)?,
            (_, true) => write_json(out, &ArchiveReport::from(invoice))?,
            _ => {
                write_line(out, &invoice)?;
                let lines = app.archived_sheet(caller, &invoice, sluza_render::Languages::English).await?.to_lines();
                lines.iter().try_for_each(|line| writeln!(out, "{}", printable(Some(line))))?;
            }
        }
        return Ok(Exit::Done);
    }

    let Args { context, role, month, since, before, counterparty, number, amount, min_amount, max_amount, .. } = args;
    let query = ArchiveQuery {
        context,
        role,
        month,
        since,
        before,
        counterparty,
        number,
        amount,
        min_amount,
        max_amount,
        flawed: Some(args.flawed),
        ..ArchiveQuery::default()
    };
    let count = match &args.zip {
        Some(file) => save_zip(app, caller, &query, file).await?,
        None if args.csv => app.export_csv(caller, &query, io::stdout()).await?,
        None => list(app, caller, query, global.json).await?,
    };
    match count {
        0 if app.cursors(caller).await?.is_empty() => say("The archive is empty. `sluza sync` fills it."),
        1 => say("1 invoice"),
        _ => say(format!("{count} invoices")),
    }
    Ok(Exit::Done)
}

async fn save_zip(app: &App, caller: &Caller, query: &ArchiveQuery, file: &Path) -> anyhow::Result<usize> {
    app.zip_name(caller, query)?;
    ensure!(!file.exists(), "{} exists already; name a new file", file.display());
    let write = async {
        let draft = tempfile::NamedTempFile::new_in(std::path::absolute(file)?.with_file_name(""))?;
        let count = app.export_zip(caller, query, draft.as_file()).await?;
        draft.persist_noclobber(file)?;
        anyhow::Ok(count)
    };
    write.await.with_context(|| format!("cannot write {}", file.display()))
}

async fn list(app: &App, caller: &Caller, mut query: ArchiveQuery, as_json: bool) -> anyhow::Result<usize> {
    let mut out = BufWriter::new(io::stdout());
    let mut count = 0;
    loop {
        let page = app.search_archive(caller, &query, PAGE).await?;
        count += page.items.len();
        for invoice in page.items {
            if as_json { write_json(&mut out, &ArchiveReport::from(invoice))? } else { write_line(&mut out, &invoice)? }
        }
        query.cursor = page.next_cursor;
        if query.cursor.is_none() {
            out.flush()?;
            return Ok(count);
        }
    }
}

fn write_line(out: &mut impl Write, Archived { context, roles, metadata: own, .. }: &Archived) -> io::Result<()> {
    let names = own.counterparties(context).into_iter().filter_map(|party| party.name.clone().or(party.id.clone()));
    writeln!(
        out,
        "{}  {:<10}  {}  {:<20}  {:>12} {}  {}{}",
        own.issued_on,
        roles.iter().map(<&str>::from).collect::<Vec<_>>().join(","),
        printable(Some(&own.ksef_number)),
        printable(own.number.as_deref()),
        own.gross.map_or("-".to_owned(), |gross| gross.to_string()),
        printable(own.currency.as_deref()),
        printable(Some(&names.collect::<Vec<_>>().join(" → "))),
        own.flaw.as_ref().map(|flaw| format!("  [{flaw}]")).unwrap_or_default(),
    )
}
