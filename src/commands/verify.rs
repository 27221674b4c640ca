//! `sluza verify`

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Context as _;
use sluza_app::messages::verification::{advice, facts, heading, named_cells, sum_rows};
use sluza_app::reports::VerificationReport;
use sluza_app::{Audience, Channel, Language, overall_verdict};
use sluza_domain::sync::{Verdict, Verification};

use crate::cli::{Global, one_of};
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{english, printable, sums_table, write_json};
use crate::terminal::say;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluza verify --month 2026-11 --pdf november.pdf\n\n\
    It reads the archive, so run `sluza sync` first.\n\
    Exit status: 0 all agrees, 1 something needs a look, 3 sync has not come far enough to tell.")]
pub(crate) struct Args {
    /// The invoices that were issued in this month
    #[arg(long, value_name = "YYYY-MM")]
    month: String,
    /// Only this context
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
    /// Also save the result in this file
    #[arg(long, value_name = "FILE")]
    pdf: Option<PathBuf>,
    /// Of the PDF
    #[arg(long, default_value = "pl", value_parser = one_of::<Language>())]
    language: Language,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let Instance { app, caller, settings, .. } = &Instance::for_store(&global.config).await?;
    settings.check_has_contexts(&app.directory(caller))?;
    let found = app.verify(caller, args.context, Some(args.month)).await?;
    if let Some(file) = &args.pdf {
        let pdf = app.verification_pdf(caller, &found, args.language).await;
        std::fs::write(file, pdf.content).with_context(|| format!("cannot write {}", file.display()))?;
    }
    let (verdict, mut out) = (overall_verdict(&found), BufWriter::new(io::stdout()));
    for one in found {
        match global.json {
            true => write_json(&mut out, &VerificationReport::new(one, Channel::CommandLine))?,
            false => write_text(&mut out, &one)?,
        }
    }
    out.flush()?;
    say(format!("{}.{}", english(&verdict), if verdict == Verdict::Incomplete { " Run `sluza sync`." } else { "" }));
    Ok(match verdict {
        Verdict::Ok => Exit::Done,
        Verdict::Incomplete => Exit::Pending,
        Verdict::NeedsAttention => Exit::Refused,
    })
}

fn write_text(out: &mut impl Write, found: &Verification) -> io::Result<()> {
    let to = Audience::COMMAND_LINE;
    writeln!(out, "{} {}: {}", found.context, found.month.strftime("%Y-%m"), english(&found.verdict()))?;
    facts(found, to).iter().try_for_each(|(label, value)| writeln!(out, "  {label:<26} {value}"))?;
    sums_table(&sum_rows(found, to.language)).try_for_each(|line| writeln!(out, "  {line}"))?;
    for (kind, findings) in &found.findings {
        writeln!(out, "  {}\n    {}", heading(*kind, findings, to), advice(*kind, to.language))?;
        for named in &findings.named {
            writeln!(out, "    {}", printable(Some(named_cells(named, to).join("  ").trim_end())))?;
        }
    }
    Ok(())
}
