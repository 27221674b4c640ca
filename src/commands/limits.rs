//! `sluza limits`

use std::io::{self, Write};
use std::time::Duration;

use sluza_engine::Limits;
use sluza_server::pace::ProfileName;
use sluza_server::{LimitReport, WindowReport};
use sluza_store::Store;

use crate::app::{App, Started};
use crate::cli::Global;
use crate::exit::Exit;
use crate::output::{warsaw_time, write_json};
use crate::settings::Settings;
use crate::terminal::say;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluza limits --json")]
pub(crate) struct Args {
    /// Only this context
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let app = App::open_without_ksef(Settings::load(&global.config)?).await?;
    let paced = LimitReport::paced_contexts(&app.store).await?;
    let chosen = match args.context {
        Some(typed) if paced.contains(&typed) => Some(typed),
        typed => app.settings.context_id(typed.as_deref())?,
    };
    if app.settings.pace.profile != ProfileName::Econnect || app.settings.ksef().is_ok() {
        let (started, pacing) = (app.start()?, app.settings.ksef()?.pacing());
        let own = app.settings.contexts.iter().map(|context| context.id.value());
        let others = paced.iter().map(String::as_str).filter(|id| app.settings.directory.find(id).is_none());
        for context in own.chain(others).filter(|id| chosen.as_ref().is_none_or(|chosen| chosen == id)) {
            let limits = match app.settings.directory.find(context) {
                Some(_) => current(&app.store, &started, context).await?,
                None => Limits::cached(&app.store, context).await?,
            };
            let groups = LimitReport::all(&app.store, &pacing, context, &limits).await?;
            if global.json {
                groups.iter().try_for_each(|group| write_json(&mut io::stdout(), group))?;
            } else {
                write_table(context, &groups)?;
            }
        }
    }
    for caller in LimitReport::paced_for_econnect(&app.store, if chosen.is_none() { usize::MAX } else { 0 }).await? {
        match global.json {
            true => write_json(&mut io::stdout(), &caller)?,
            false => writeln!(io::stdout(), "{:>17}  {}{}", cell(caller.minute), caller.context, pause(&caller))?,
        }
    }
    Ok(Exit::Done)
}

fn cell(window: Option<WindowReport>) -> String {
    window.map_or("-".to_owned(), |WindowReport { used, budget, limit }| format!("{used}/{budget} ({limit})"))
}

fn pause(report: &LimitReport) -> String {
    report.paused_until.map(|until| format!("  paused until {}", warsaw_time(until))).unwrap_or_default()
}

/// The cached limits while they are fresh. Otherwise KSeF is asked, and if that fails they serve after all.
async fn current(store: &Store, started: &Started, context: &str) -> anyhow::Result<Limits> {
    let cached = Limits::cached(store, context).await?;
    if cached.is_fresh(store.now()) {
        return Ok(cached);
    }
    let fetched = match started.obstacle(context) {
        Some(obstacle) => Err(obstacle),
        None => tokio::time::timeout(TIMEOUT, started.engine.limits(context))
            .await
            .unwrap_or_else(|_| Err("no answer in time".into())),
    };
    Ok(fetched.unwrap_or_else(|cause| {
        say(format!("KSeF could not be asked for the limits of {context}: {cause}"));
        cached
    }))
}

fn write_table(context: &str, groups: &[LimitReport]) -> io::Result<()> {
    let (mut out, first) = (io::stdout().lock(), groups.first());
    let source = first
        .and_then(|group| group.fetched_at)
        .map_or("the built-in limits".to_owned(), |at| format!("KSeF's limits as of {}", warsaw_time(at)));
    let address = first.and_then(|group| group.egress_ip.as_ref()).map(|ip| format!(" from {ip}")).unwrap_or_default();
    writeln!(out, "Context {context}{address}, {source}. Each cell is used/budget (limit).")?;
    writeln!(out, "{:<22}{:>15}{:>17}{:>19}", "group", "second", "minute", "hour")?;
    for group in groups {
        let [second, minute, hour] = [group.second, group.minute, group.hour].map(cell);
        writeln!(out, "{:<22}{second:>15}{minute:>17}{hour:>19}{}", group.group, pause(group))?;
    }
    writeln!(out)
}
