//! `sluza sync`

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::ensure;
use futures_util::FutureExt;
use jiff::civil::Date;
use sluza_app::reports::CursorReport;
use sluza_app::{Channel, SyncRequest, SyncUpdate, SyncWait};
use sluza_domain::sync::{Cursor, Role};
use sluza_invoice::warsaw_midnight;
use tokio::time::timeout;

use crate::cli::{Global, one_of};
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{warsaw_time, write_json};
use crate::settings::days;
use crate::signals;
use crate::terminal::say;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluza sync\n  sluza sync --role buyer --since 2026-11-01")]
pub(crate) struct Args {
    /// Copy what KSeF stored on or after this day, unless the archive already starts earlier
    #[arg(long, value_name = "DATE")]
    since: Option<Date>,
    /// Only this role; repeat for several
    #[arg(long = "role", value_name = "ROLE", value_parser = one_of::<Role>())]
    roles: Vec<Role>,
    /// Only this context
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
    /// First compare so many days of KSeF's metadata with the archive
    #[arg(long, value_name = "DAYS")]
    rescan_days: Option<u16>,
    /// Stop after this long, such as 90s or 10m. The next run goes on from there
    #[arg(long, value_name = "DURATION", value_parser = sluza_http::parse_duration)]
    timeout: Option<Duration>,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let instance = Instance::for_ksef(&global.config).await?;
    let Instance { app, caller, settings, .. } = &instance;
    settings.check_has_contexts(&app.directory(caller))?;
    let contexts = app.contexts(caller, args.context.as_deref())?;
    let mut plan = settings.sync.plan()?;
    plan.context = args.context.and(contexts.first().cloned());
    plan.since = args.since.map(warsaw_midnight).or(plan.since);
    let request = SyncRequest { plan, roles: args.roles, rescan: args.rescan_days.map(days) };
    let interrupted = signals::stop_requested()?;
    let interrupt = timeout(args.timeout.unwrap_or(Duration::MAX), interrupted).map(drop).shared();
    let mut printed = BTreeSet::new();
    let show = |update: SyncUpdate| {
        let line = describe(update);
        if printed.insert(line.clone()) {
            say(line);
        }
    };
    let exit = print(app.sync_once(caller, request, interrupt.clone(), show).await?, global.json)?;
    // Where no server runs, nothing else would do it.
    tokio::select! {
        tidied = app.tidy_the_store() => tidied?,
        () = interrupt => {}
    }
    let obstacles: Vec<String> = contexts.iter().filter_map(|context| instance.obstacle(context)).collect();
    ensure!(obstacles.is_empty(), obstacles.join("; "));
    Ok(exit)
}

fn describe(update: SyncUpdate) -> String {
    let SyncUpdate::Waiting { cursor, cause } = update else { return "KSeF is not answering; waiting for it.".into() };
    let what = match cause {
        SyncWait::Export => "exporting what KSeF stored",
        SyncWait::Quota => "waiting for the invoiceExport quota, to go on",
        SyncWait::Retry => "a call failed; waiting to go on",
    };
    format!("{} {}: {what} from {}", cursor.context, <&str>::from(cursor.role), warsaw_time(cursor.high_water_mark))
}

fn print(cursors: Vec<Cursor>, as_json: bool) -> io::Result<Exit> {
    let (mut out, mut exit) = (io::stdout().lock(), Exit::Done);
    if cursors.iter().any(|cursor| cursor.rescan_from.is_some()) {
        say("A re-scan has not finished. The next run goes on with it, within its share of the metadata quota.");
    }
    for report in cursors.into_iter().map(|cursor| CursorReport::new(cursor, Channel::CommandLine)) {
        let CursorReport { context, role, state, mark, reason_code, reason, .. } = &report;
        match reason_code.as_deref() {
            Some(_) => exit = Exit::Refused,
            None if *state == "syncing" && exit == Exit::Done => exit = Exit::Pending,
            None => {}
        }
        if as_json {
            write_json(&mut out, &report)?;
            continue;
        }
        let extent = if *state == "synced" { "complete up to" } else { "incomplete; it goes up to" };
        writeln!(out, "{state:<8} {context} {role:<11} {extent} {}", warsaw_time(*mark))?;
        if let (Some(code), Some(reason)) = (reason_code, reason) {
            writeln!(out, "{:<8} {code}: {reason}", "")?;
        }
    }
    Ok(exit)
}
