//! `sluza limits`

use std::io::{self, Write};

use sluza_app::reports::{LimitReport, WindowReport};
use sluza_pace::ProfileName;

use crate::cli::Global;
use crate::exit::Exit;
use crate::instance::{Instance, Purpose};
use crate::output::{english, warsaw_time, write_json};
use crate::settings::Settings;
use crate::terminal::say;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluza limits --json")]
pub(crate) struct Args {
    /// Only this context
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let settings = Settings::load(&global.config)?;
    let uses_ksef = settings.pace.profile != ProfileName::Econnect || settings.ksef().is_ok();
    let instance = Instance::open(settings, if uses_ksef { Purpose::Command } else { Purpose::StoreOnly }).await?;
    let Instance { app, caller, .. } = &instance;
    let directory = app.directory(caller);
    let mut only_paced = app.paced_contexts(caller).await?;
    only_paced.retain(|context| directory.find(context).is_none());
    let contexts = match args.context.as_deref() {
        Some(typed) if only_paced.contains(&typed.into()) => vec![typed.into()],
        Some(typed) => vec![app.context(caller, typed)?],
        None => [directory.as_listed(), &only_paced].concat(),
    };
    if uses_ksef {
        instance.read_credentials();
        for context in &contexts {
            if !only_paced.contains(context)
                && let Some(why) = app.refresh_limits(caller, context).await?
            {
                say(format!("KSeF could not be asked for the limits of {context}: {}", english(&*why)));
            }
            let groups = app.quotas(caller, context, 1).await?.groups;
            match global.json {
                true => groups.iter().try_for_each(|group| write_json(&mut io::stdout(), group))?,
                false => write_table(context, &groups)?,
            }
        }
    }
    for paced in app.econnect_quotas(caller, if args.context.is_none() { usize::MAX } else { 0 }).await? {
        match global.json {
            true => write_json(&mut io::stdout(), &paced)?,
            false => writeln!(io::stdout(), "{:>17}  {}{}", cell(paced.minute), paced.context, pause(&paced))?,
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
