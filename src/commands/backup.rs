//! `sluza backup`

use std::path::PathBuf;

use anyhow::{Context as _, ensure};
use sluza_app::back_up;
use sluza_store::Store;

use crate::cli::Global;
use crate::exit::Exit;
use crate::settings::Settings;
use crate::terminal::say;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluza backup /backups/sluza-2026-12-24.db\n\n\
    To restore, stop Sluza and put the file, as sluza.db, in an empty data_dir.")]
pub(crate) struct Args {
    /// Where the copy goes. It must not exist yet
    file: PathBuf,
}

pub(crate) fn run(global: &Global, Args { file }: &Args) -> anyhow::Result<Exit> {
    let settings = Settings::load(&global.config)?;
    ensure!(settings.database()?.is_none(), "this store is in PostgreSQL; back it up with pg_dump");
    let data_dir = settings.data_dir();
    ensure!(data_dir.join(Store::FILE_NAME).exists(), "there is no store in {}", data_dir.display());
    ensure!(!file.exists(), "{} exists already; name a new file", file.display());
    back_up(&data_dir, file).with_context(|| format!("cannot write {}", file.display()))?;
    say(format!("The store is copied to {}, and the copy has passed its check.", file.display()));
    Ok(Exit::Done)
}
