//! `sluza outage`

use std::io::{self, Write};

use jiff::Timestamp;
use serde_json::json;
use sluza_domain::invoice::deadlines::OutageRecord;
use sluza_invoice::{OutageKind, parse_warsaw_time};

use crate::cli::{Global, one_of};
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{printable, warsaw_time, write_json};
use crate::terminal::say;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Enter an outage that the ministry has announced. The same kind and start again replaces the entry
    #[command(after_help = "Example:\n  sluza outage add failure --from '2026-12-23 08:00' --until '2026-12-26 09:30'")]
    Add {
        #[arg(value_parser = one_of::<OutageKind>())]
        kind: OutageKind,
        /// When it began, in Warsaw unless an offset is given
        #[arg(long, value_name = "TIME", value_parser = time)]
        from: Timestamp,
        /// When it ended. Without this it goes on
        #[arg(long, value_name = "TIME", value_parser = time)]
        until: Option<Timestamp>,
    },
    /// List the outages that deadlines follow
    #[command(after_help = "Example:\n  sluza outage list --json")]
    List,
    /// Remove an outage that was entered here
    #[command(after_help = "Example:\n  sluza outage remove failure-20261223-0800")]
    Remove {
        /// As `sluza outage list` shows it
        id: String,
    },
}

fn time(typed: &str) -> Result<Timestamp, &'static str> {
    parse_warsaw_time(typed).ok_or("write a time such as '2026-12-23 08:00'")
}

pub(crate) async fn run(global: &Global, command: Command) -> anyhow::Result<Exit> {
    let Instance { app, caller, .. } = &Instance::for_store(&global.config).await?;
    let moved = match command {
        Command::List => {
            app.outages(caller).await?.iter().try_for_each(|outage| show(outage, global.json))?;
            return Ok(Exit::Done);
        }
        Command::Add { kind, from, until } => {
            let (outage, moved) = app.enter_outage(caller, kind, from, until).await?;
            show(&outage, global.json)?;
            moved
        }
        Command::Remove { id } => app.remove_outage(caller, &id).await?,
    };
    say(format!("Deadlines moved: {moved}."));
    Ok(Exit::Done)
}

fn show(OutageRecord { id, kind, starts_at, ends_at, seen_at }: &OutageRecord, as_json: bool) -> io::Result<()> {
    let (kind, source) = (<&str>::from(kind), if seen_at.is_some() { "ministry" } else { "operator" });
    if as_json {
        let row = json!({ "id": id, "kind": kind, "from": starts_at, "until": ends_at, "source": source });
        return write_json(&mut io::stdout(), &row);
    }
    let (from, until) = (warsaw_time(*starts_at), ends_at.map_or("further notice".to_owned(), warsaw_time));
    writeln!(io::stdout(), "{:<28}  {kind:<13}  {from} until {until}", printable(Some(id)))
}
