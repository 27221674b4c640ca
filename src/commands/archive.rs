//! `sluza archive`

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use sluza_app::messages::archive::{role_name, sum_cells};
use sluza_app::reports::ArchiveReport;
use sluza_app::{App, AppError, ArchiveQuery, Caller, Export, Language};
use sluza_domain::RequestMessage;
use sluza_domain::sync::{Archived, Gap, Role, Sums};

use crate::cli::Global;
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{english, printable, sums_table, write_json};
use crate::terminal::say;

const PAGE: usize = 1_000;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluza archive --role buyer --counterparty młyn\n  \
    sluza archive --month 2026-11 --csv > november.csv\n  \
    sluza archive --context 5265877635 --month 2026-11 --zip november.zip\n  \
    sluza archive --month 2026-11 --pdf --zip clients.zip\n  \
    sluza archive --role buyer --due-before 2026-12-01")]
#[command(group = clap::ArgGroup::new("files").args(["zip", "folder"]))]
pub(crate) struct Args {
    /// Show this invoice, instead of searching
    #[arg(value_name = "KSEF NUMBER", conflicts_with_all = ["csv", "files"])]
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
    /// Words of the other side's name, or a part of its tax id
    #[arg(long, value_name = "TEXT")]
    counterparty: Option<String>,
    /// An invoice number or a KSeF number, or a part of one
    #[arg(long, value_name = "TEXT")]
    number: Option<String>,
    /// Find all that contain --number, even if some invoices have it as their whole number
    #[arg(long, requires = "number")]
    partial: bool,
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
    /// The first due date is on or after this day
    #[arg(long, value_name = "DATE")]
    due_since: Option<String>,
    /// The first due date is before this day
    #[arg(long, value_name = "DATE")]
    due_before: Option<String>,
    /// Such as vat, correction, advance or settlement
    #[arg(long, value_name = "TYPE")]
    r#type: Option<String>,
    /// Print CSV for Polish Excel
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Write one context's month to this new file: XML, UPOs and CSV
    #[arg(long, value_name = "FILE", requires = "month", conflicts_with_all = ["csv", "json"])]
    zip: Option<PathBuf>,
    /// Add PDFs and an Excel workbook to the ZIP. Without --context, it then has a folder for each context
    #[arg(long, requires = "files")]
    pdf: bool,
    /// Write the same as --pdf --zip to this new folder instead
    #[arg(long, value_name = "FOLDER", requires = "month", conflicts_with_all = ["csv", "json"])]
    folder: Option<PathBuf>,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let Instance { app, caller, .. } = &Instance::for_store(&global.config).await?;
    if let Some(number) = &args.invoice {
        let invoice = app.archived_in(caller, args.context.as_deref(), number).await?;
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
        partial: Some(args.partial),
        flawed: Some(args.flawed),
        due_since: args.due_since,
        due_before: args.due_before,
        r#type: args.r#type,
        pdf: Some(args.pdf || args.folder.is_some()),
        ..ArchiveQuery::default()
    };
    let export = match (&args.zip, &args.folder) {
        (Some(file), _) => Some(save_zip(app, caller, &query, file).await?),
        (_, Some(folder)) => Some(save_folder(app, caller, &query, folder).await?),
        _ if args.csv => Some(app.export_csv(caller, &query, io::stdout()).await?),
        _ => None,
    };
    let (completeness, count) = match &export {
        Some(export) => (export.completeness.clone(), export.count),
        None => (app.archive_completeness(caller, &query).await?, list(app, caller, query, global.json).await?),
    };
    say(Language::English.invoices(count));
    if export.as_ref().is_some_and(|export| export.is_filtered) {
        say(format!("The export is {}.", english(&RequestMessage::ExportIsFiltered)));
    }
    let remedy = match completeness.gap {
        Some(Gap::StartsAt(_)) => " `sluza sync --since DATE` takes it back.",
        Some(Gap::Upgrading) => " `sluza sync` or `sluza serve` reads them.",
        Some(_) => " `sluza sync` fills it.",
        None => "",
    };
    say(format!("The archive is {}.{remedy}", english(&completeness)));
    if let Some(count) = export.as_ref().map(|export| export.changed).filter(|count| *count > 0) {
        say(format!("The export is {}.", english(&RequestMessage::ExportLacksChanged { count })));
        return Ok(Exit::Refused);
    }
    Ok(if export.is_some() && completeness.gap.is_some() { Exit::Pending } else { Exit::Done })
}

async fn save_zip(app: &App, caller: &Caller, query: &ArchiveQuery, file: &Path) -> anyhow::Result<Export> {
    ensure!(!file.exists(), "{} exists already; name a new file", file.display());
    let unwritable = || format!("cannot write {}", file.display());
    let draft =
        tempfile::NamedTempFile::new_in(std::path::absolute(file)?.with_file_name("")).with_context(unwritable)?;
    let export = match app.export_zip(caller, query, draft.as_file()).await {
        Err(AppError::File(error)) => return Err(error).with_context(unwritable),
        export => export?,
    };
    draft.persist_noclobber(file).with_context(unwritable)?;
    Ok(export)
}

/// The folder appears complete or not at all.
async fn save_folder(app: &App, caller: &Caller, query: &ArchiveQuery, folder: &Path) -> anyhow::Result<Export> {
    ensure!(!folder.exists(), "{} exists already; name a new folder", folder.display());
    let unwritable = || format!("cannot write {}", folder.display());
    let draft = tempfile::TempDir::new_in(std::path::absolute(folder)?.with_file_name("")).with_context(unwritable)?;
    let export = match app.export_folder(caller, query, draft.path()).await {
        Err(AppError::File(error)) => return Err(error).with_context(unwritable),
        export => export?,
    };
    std::fs::rename(draft.path(), folder).with_context(unwritable)?;
    Ok(export)
}

async fn list(app: &App, caller: &Caller, mut query: ArchiveQuery, as_json: bool) -> anyhow::Result<usize> {
    let mut out = BufWriter::new(io::stdout());
    let role: Option<Role> = query.role.as_deref().and_then(|typed| typed.trim().parse().ok());
    let mut sums = Sums::default();
    loop {
        let page = app.search_archive(caller, &query, PAGE).await?;
        for invoice in page.items {
            sums.add_invoice(role.unwrap_or(invoice.main_role()), &invoice.metadata);
            if as_json { write_json(&mut out, &ArchiveReport::from(invoice))? } else { write_line(&mut out, &invoice)? }
        }
        query.cursor = page.next_cursor;
        if query.cursor.is_none() {
            out.flush()?;
            let language = Language::English;
            let rows = sums
                .0
                .iter()
                .map(|((role, currency), sum)| (role_name(*role, language), sum_cells(currency, sum, language)));
            sums_table(&Vec::from_iter(rows)).for_each(say);
            return Ok(sums.count());
        }
    }
}

fn write_line(out: &mut impl Write, Archived { context, roles, metadata: own, .. }: &Archived) -> io::Result<()> {
    let names = own.counterparties(context).into_iter().filter_map(|party| party.name.clone().or(party.id.clone()));
    writeln!(
        out,
        "{}  {:<10}  {}  {:<20}  {:>12} {}  {}{}{}",
        own.issued_on,
        roles.iter().map(<&str>::from).collect::<Vec<_>>().join(","),
        printable(Some(&own.ksef_number)),
        printable(own.number.as_deref()),
        own.gross.map_or("-".to_owned(), |gross| gross.to_string()),
        printable(own.currency.as_deref()),
        printable(Some(&names.collect::<Vec<_>>().join(" → "))),
        own.flaw.as_ref().map(|flaw| format!("  [{flaw}]")).unwrap_or_default(),
        own.facts.due_on.map(|day| format!("  due {day}")).unwrap_or_default(),
    )
}
