//! `sluza check`

use std::path::PathBuf;

use anyhow::ensure;
use sluza_app::Channel;
use sluza_app::reports::Report;
use sluza_invoice::Invoice;

use crate::cli::{Global, WaitArgs};
use crate::exit::Exit;
use crate::input::InputFiles;
use crate::output::Output;
use crate::settings::Settings;
use crate::terminal::say;
use crate::{input, schemas};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluza check invoices/")]
pub(crate) struct Args {
    /// Invoice files, folders or ZIPs; - reads standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Report this context, whatever the issuer's NIP
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let settings = Settings::load_if_present(&global.config)?;
    let chosen = settings.context_id(args.context.as_deref())?;
    let checker = schemas::checker(&settings)?;
    let named = input::names(&args.paths);
    let context = |invoice: &Invoice| settings.directory.context_for(&invoice.issuer, chosen.as_ref(), None).ok();
    let mut files = InputFiles::start(args.paths, &settings, checker.clone());
    let mut output = Output::new(global.json);
    while let Some(chunk) = files.next_chunk().await {
        chunk
            .into_iter()
            .try_for_each(|file| output.write(&Report::checked(file, &checker, context, Channel::CommandLine)))?;
    }
    let totals = output.finish()?;
    ensure!(!totals.to_string().is_empty(), "there is no file in {named}");
    say(&totals);
    Ok(totals.exit(&WaitArgs::default()))
}
