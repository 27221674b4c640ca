//! `sluza migrate`

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, anyhow, ensure};
use sluza_store::{DatabaseUrl, Moved, Store, SystemClock};

use crate::cli::Global;
use crate::exit::Exit;
use crate::settings::Settings;
use crate::terminal::say;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluza migrate --to postgres://sluza@localhost/sluza\n\n\
    Stop Sluza first. If this is interrupted, run it again.")]
pub(crate) struct Args {
    /// An empty database. By default, the one in the settings, which keeps its password off the command line
    #[arg(long, value_name = "URL")]
    to: Option<String>,
}

pub(crate) async fn run(global: &Global, Args { to }: Args) -> anyhow::Result<Exit> {
    let settings = Settings::load(&global.config)?;
    let url = match &to {
        Some(url) => DatabaseUrl::parse(url, Path::new("")).map_err(|cause| anyhow!("--to: {cause}"))?,
        None => settings.database()?.context("name the database with --to, or with database_url in the settings")?,
    };
    let folder = settings.data_dir();
    ensure!(folder.join(Store::FILE_NAME).exists(), "there is no SQLite store in {}", folder.display());
    let id = format!("{:032x}", rand::random::<u128>());
    match Store::move_to_postgres(&folder, &url, Arc::new(SystemClock::default()), id)
        .await
        .context("the move has not finished")?
    {
        Moved::Copied(tables) => {
            let rows: usize = tables.iter().map(|(_, rows)| rows).sum();
            let invoices = tables.iter().find(|(table, _)| table == "invoices").map_or(0, |(_, rows)| *rows);
            say(format!("Copied and checked {rows} rows in {} tables, among them {invoices} invoices.", tables.len()));
        }
        Moved::Finished => say("An earlier run had made and checked the copy."),
    }
    say(format!("The SQLite store in {} is retired, and will not open again.", folder.display()));
    if to.is_some() {
        say("Now name this database as database_url in the settings. Keep the encryption key as it is.");
    }
    Ok(Exit::Done)
}
