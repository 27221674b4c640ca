//! `sluza sync`

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::{bail, ensure};
use jiff::civil::Date;
use sluza_engine::{Engine, ROLE_NOT_ALLOWED, SyncPlan};
use sluza_invoice::warsaw_midnight;
use sluza_server::archive::CursorReport;
use sluza_store::{Cursor, Role, StoreError};
use tokio::time::sleep;

use crate::app::App;
use crate::cli::{Global, one_of};
use crate::exit::Exit;
use crate::output::{warsaw_time, write_json};
use crate::settings::days;
use crate::signals;
use crate::terminal::say;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const MIN_REPORTED_WAIT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluza sync\n  sluza sync --role buyer --since 2026-11-01")]
pub(crate) struct Args {
    /// Copy what KSeF stored on or after this day, unless the copy already starts earlier
    #[arg(long, value_name = "DATE")]
    since: Option<Date>,
    /// Only this role; repeat for several
    #[arg(long = "role", value_name = "ROLE", value_parser = one_of::<Role>())]
    roles: Vec<Role>,
    /// Only this context
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
    /// First compare so many days of KSeF's metadata with the copy
    #[arg(long, value_name = "DAYS")]
    rescan_days: Option<u16>,
    /// Stop after this long, such as 90s or 10m. The next run goes on from there
    #[arg(long, value_name = "DURATION", value_parser = sluza_http::parse_duration)]
    timeout: Option<Duration>,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let app = App::load(&global.config).await?;
    ensure!(!app.settings.contexts.is_empty(), "{} needs a [[contexts]] table", global.config.display());
    let (started, mut plan) = (app.start()?, app.settings.sync.plan()?);
    plan.context = app.settings.context_id(args.context.as_deref())?;
    plan.since = args.since.map(warsaw_midnight).or(plan.since);
    ensure!(plan.since <= Some(app.store.wall()), "the copy cannot start in the future");
    if !args.roles.is_empty() {
        plan.nightly_roles = args.roles.clone();
        plan.roles.retain(|role| args.roles.contains(role));
    }
    let engine = &started.engine;
    engine.prepare_sync(&plan).await?;
    for cursor in own_cursors(engine, &plan).await? {
        // The nightly roles are left to their night, unless they are asked for.
        let is_wanted = plan.roles.contains(&cursor.role) || !args.roles.is_empty() || args.rescan_days.is_some();
        if is_wanted || cursor.schedule.due_at <= app.store.now() {
            let rescan_from =
                args.rescan_days.map(|count| cursor.mark.checked_sub(days(count)).unwrap_or(cursor.since));
            app.store.request_sync(&cursor, rescan_from).await?;
        }
    }

    let interrupted = signals::stop_requested()?;
    let watch = async {
        let watched = tokio::select! {
            watched = watch(engine, &plan) => watched,
            () = sleep(args.timeout.unwrap_or(Duration::MAX)) => Ok(()),
            () = interrupted => Ok(()),
        };
        engine.stop();
        watched
    };
    tokio::join!(engine.keep_in_sync(&plan), watch).1?;

    let exit = print(own_cursors(engine, &plan).await?, global.json, !args.roles.is_empty())?;
    let unusable = started.unusable.iter().filter(|(id, _)| plan.context.as_ref().is_none_or(|own| own == *id));
    match unusable.map(|(_, why)| why.as_str()).collect::<Vec<_>>().join("; ") {
        why if why.is_empty() => Ok(exit),
        why => bail!(why),
    }
}

async fn own_cursors(engine: &Engine, plan: &SyncPlan) -> Result<Vec<Cursor>, StoreError> {
    let mut cursors = engine.store().cursors(plan.context.as_deref()).await?;
    cursors.retain(|cursor| plan.covers(&cursor.context, cursor.role) && engine.has_context(&cursor.context));
    Ok(cursors)
}

/// Returns once each cursor has ended its cycle or met trouble.
async fn watch(engine: &Engine, plan: &SyncPlan) -> Result<(), StoreError> {
    let mut said = BTreeSet::new();
    loop {
        let mut running = own_cursors(engine, plan).await?;
        running.retain(|cursor| cursor.wanted_at.is_some() && cursor.error.is_none());
        if running.is_empty() {
            return Ok(());
        }
        for Cursor { context, role, mark, schedule, export, .. } in running {
            let what = match export {
                Some(_) => "exporting what KSeF stored",
                None if schedule.due_at.since(engine.store().now()) < MIN_REPORTED_WAIT => continue,
                None if schedule.waited.is_zero() => "waiting for the invoiceExport quota, to go on",
                None => "a call failed; waiting to go on",
            };
            let line = format!("{context} {}: {what} from {}", <&str>::from(role), warsaw_time(mark));
            if said.insert(line.clone()) {
                say(line);
            }
        }
        engine.persistent_store_error().map_or(Ok(()), Err)?;
        if engine.is_breaker_open() && said.insert(String::new()) {
            say("KSeF is not answering; waiting for it.");
        }
        sleep(POLL_INTERVAL).await;
    }
}

fn print(cursors: Vec<Cursor>, as_json: bool, are_roles_named: bool) -> io::Result<Exit> {
    let (mut out, mut exit) = (io::stdout().lock(), Exit::Done);
    if cursors.iter().any(|cursor| cursor.rescan_from.is_some()) {
        say("A re-scan has used its share of the metadata quota. The next run goes on with it.");
    }
    for report in cursors.into_iter().map(CursorReport::from) {
        let CursorReport { context, role, state, mark, reason_code, reason, .. } = &report;
        match reason_code.as_deref() {
            Some(ROLE_NOT_ALLOWED) if !are_roles_named => continue,
            Some(_) => exit = Exit::Refused,
            None if *state == "syncing" && exit == Exit::Done => exit = Exit::Pending,
            None => {}
        }
        if as_json {
            write_json(&mut out, &report)?;
            continue;
        }
        writeln!(out, "{state:<8} {context} {role:<11} complete up to {}", warsaw_time(*mark))?;
        if let (Some(code), Some(reason)) = (reason_code, reason) {
            writeln!(out, "{:<8} {code}: {reason}", "")?;
        }
    }
    Ok(exit)
}
