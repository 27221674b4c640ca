//! `sluza retry`

use anyhow::bail;
use sluza_app::Retried;
use sluza_domain::{Progress, ReasonCode};

use crate::cli::{Global, WaitArgs};
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::english;
use crate::progress::file_and_print;
use crate::terminal::say;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluza retry --all")]
pub(crate) struct Args {
    /// Ids or invoice numbers
    #[arg(value_name = "ID", required_unless_present = "all", conflicts_with = "all")]
    invoices: Vec<String>,
    /// Every blocked invoice, and whatever else is unfinished
    #[arg(long)]
    all: bool,
    /// With --all, only those that have this reason code, such as login_failed
    #[arg(long, value_name = "CODE", requires = "all", conflicts_with = "invoices")]
    reason_code: Option<ReasonCode>,
    /// Only invoices of this context
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
    #[command(flatten)]
    wait: WaitArgs,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let instance = Instance::for_ksef(&global.config).await?;
    let Instance { app, caller, .. } = &instance;
    let mut watch = app.watch().await?;
    let mut chosen = match args.all {
        true => app.unfiled_invoices(caller, args.context.as_deref()).await?,
        false => instance.invoices_named(&args.invoices, args.context.as_deref()).await?,
    };
    chosen.retain(|invoice| args.reason_code.is_none() || invoice.reason_code() == args.reason_code);
    chosen.sort_by_key(|invoice| invoice.key);
    chosen.dedup_by_key(|invoice| invoice.key);
    let mut to_file = chosen.iter().filter(|invoice| invoice.progress() <= Progress::Stopped && !args.wait.no_wait);
    if let Some(obstacle) = to_file.find_map(|invoice| instance.obstacle(&invoice.context)) {
        bail!("{obstacle}. Fix that, or send the files again to move them to another context");
    }
    let Retried { resumed, refused } = app.retry_all(caller, &chosen).await?;
    say(format!("Resumed {resumed} {}.", if resumed == 1 { "invoice" } else { "invoices" }));
    refused.iter().for_each(|(id, reason)| say(format!("Invoice {id} is not retried: {}.", english(reason))));
    let current = app.reread(caller, &chosen).await?;
    current.iter().filter(|invoice| !invoice.state.is_settled()).for_each(|invoice| watch.add_with_derived(invoice));
    let exit = file_and_print(&instance, watch, &chosen, &args.wait, global.json).await?;
    Ok(if refused.is_empty() || exit == Exit::Unusable { exit } else { Exit::Refused })
}
