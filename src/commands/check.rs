//! `sluza check`

use std::path::PathBuf;

use anyhow::ensure;
use sluza_app::reports::Report;
use sluza_app::{Channel, Input};
use sluza_domain::Mode;
use sluza_domain::invoice::size;
use sluza_ksef::SessionSizes;
use tokio::sync::OnceCell;

use crate::cli::{Global, WaitArgs};
use crate::exit::Exit;
use crate::input;
use crate::input::InputFiles;
use crate::instance::Instance;
use crate::output::Output;
use crate::settings::Settings;
use crate::terminal::say;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluza check invoices/")]
pub(crate) struct Args {
    /// Invoices in XML or JSON, folders or ZIPs; - reads standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Report this context, whatever the issuer's NIP
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let settings = Settings::load_if_present(&global.config)?;
    let converter = settings.converter(Instance::directory(&settings).await, args.context.as_deref())?;
    let named = input::names(&args.paths);
    let mut files = InputFiles::start(args.paths, &settings, converter.clone());
    let mut output = Output::new(global.json);
    let store = OnceCell::new();
    while let Some(chunk) = files.next_chunk().await {
        for mut file in chunk {
            if let Ok(Input::Checked(checked)) = &file.result
                && let invoice = &checked.invoice
                && size::fitting_mode(invoice, Mode::Auto, &SessionSizes::default()).is_err()
            {
                // KSeF may have raised this context's limit, and an earlier run may have stored that.
                let open = async || Instance::if_store_exists(Settings::load_if_present(&global.config)?).await;
                let sizes = match (store.get_or_try_init(open).await?, converter.context_of_invoice(invoice)) {
                    (Some(Instance { app, caller, .. }), Some(context)) => app.session_sizes(caller, &context).await?,
                    _ => SessionSizes::default(),
                };
                if let Err(finding) = size::fitting_mode(invoice, Mode::Auto, &sizes) {
                    file.result = Err(vec![finding]);
                }
            }
            output.write(&Report::checked(file, &converter, Channel::CommandLine))?;
        }
    }
    let totals = output.finish()?;
    ensure!(!totals.to_string().is_empty(), "there is no file in {named}");
    say(&totals);
    Ok(totals.exit(&WaitArgs::default()))
}
