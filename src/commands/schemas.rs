//! `sluza schemas fetch`

use anyhow::{Context as _, ensure};
use sluza_app::fetch_schemas;
use url::Url;

use crate::cli::Global;
use crate::exit::Exit;
use crate::settings::Settings;
use crate::terminal::say;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Download the ministry's XSDs into schema_dir
    #[command(after_help = "Example:\n  sluza schemas fetch")]
    Fetch {
        /// A mirror that has the same paths as https://crd.gov.pl
        #[arg(long, value_name = "URL")]
        from: Option<Url>,
    },
}

pub(crate) async fn run(global: &Global, Command::Fetch { from }: Command) -> anyhow::Result<Exit> {
    let settings = Settings::load_if_present(&global.config)?;
    let is_redirected = settings.ksef().is_ok_and(|ksef| ksef.base_url.is_some());
    ensure!(
        from.is_some() || !is_redirected,
        "with base_url set, Sluza contacts no host of the ministry's; pass --from https://crd.gov.pl to allow it"
    );
    let folder = settings.schema_dir().context("xsd_check is off, so no schemas are needed")?;
    let count = fetch_schemas(&folder, from.as_ref()).await.context("cannot download the schemas")?;
    say(format!("Downloaded {count} schemas to {}.", folder.display()));
    Ok(Exit::Done)
}
