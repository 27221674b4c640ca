//! `sluza send`

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context as _, bail, ensure};
use sluza_app::{SubmitRequest, SubmittedFiles, Submitter, Watch};
use sluza_domain::Mode;
use sluza_engine::Engine;

use crate::cli::{Global, WaitArgs, one_of};
use crate::exit::Exit;
use crate::input::InputFiles;
use crate::instance::Instance;
use crate::output::{Output, english};
use crate::progress::file_with_progress;
use crate::terminal::say;
use crate::{input, schemas};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluza send invoices/\n  sluza send --mode online --json FV-1.xml\n  \
                        sluza send --offline --no-wait FV-2.xml")]
pub(crate) struct Args {
    /// Invoices in XML or JSON, folders or ZIPs; - reads standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The kind of session. With auto, a lone invoice goes online and several go as a batch
    #[arg(long, default_value = "auto", value_parser = one_of::<Mode>())]
    mode: Mode,
    /// Issue them offline: make both QR links now, with no network, and file them when KSeF answers
    #[arg(long)]
    offline: bool,
    /// File it as the technical correction of this rejected offline invoice
    #[arg(long, value_name = "ID")]
    replaces: Option<String>,
    /// File in this context, whatever the issuer's NIP
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
    #[command(flatten)]
    wait: WaitArgs,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let instance = Instance::for_ksef(&global.config).await?;
    let Instance { app, caller, settings, engine } = &instance;
    settings.check_has_contexts(&app.directory(caller))?;
    let is_local = args.wait.no_wait || args.offline;
    if args.offline {
        check_issuers(engine)?;
    }
    let obstacles: Option<Vec<String>> =
        app.directory(caller).ids().map(|context| instance.obstacle(context)).collect();
    if let Some(obstacles) = obstacles.filter(|_| !is_local) {
        bail!(obstacles.join("; "));
    }
    let replaced = instance.invoices_named(args.replaces.as_slice(), args.context.as_deref()).await?.pop();
    let request = SubmitRequest {
        context: args.context,
        mode: args.mode,
        is_offline: args.offline,
        replaces: replaced.map(|invoice| invoice.id),
        ..SubmitRequest::default()
    };
    app.set_checker(if is_local { schemas::checker(settings)? } else { schemas::checker_for_filing(settings).await? });
    let mut submitter = app.submitter(caller, request).await?;
    let named = input::names(&args.paths);
    let mut watch = app.watch().await?;
    let (mut files, obstacles) = submit(&instance, &mut submitter, args.paths, &mut watch).await?;
    ensure!(!files.is_empty(), "there is no file in {named}");
    let unstored = files.refused_count();
    let early = if args.wait.no_wait { None } else { file_with_progress(app, watch, args.wait.timeout).await? };
    let mut output = Output::new(global.json);
    while !files.is_empty() {
        files.next_reports(&submitter).await?.iter().try_for_each(|report| output.write(report))?;
    }
    let totals = output.finish()?;
    say(if unstored == 0 {
        totals.to_string()
    } else {
        format!("{totals} ({unstored} not stored, and so not in `sluza status`)")
    });
    let exit = totals.exit(&args.wait);
    if exit == Exit::Done && !args.wait.no_wait && app.has_unattended_queue(caller).await? {
        say("Other invoices are still queued. `sluza retry --all` files them.");
    }
    if !args.wait.no_wait && !obstacles.is_empty() {
        bail!("{}. Its invoices stay queued", Vec::from_iter(obstacles).join("; "));
    }
    Ok(early.unwrap_or(exit))
}

/// Fails unless some context can issue offline.
fn check_issuers(engine: &Engine) -> anyhow::Result<()> {
    let certificates = engine.offline_certificates();
    if !certificates.values().any(Result::is_ok) {
        let fault = certificates.into_values().find_map(Result::err).map(|why| english(&*why));
        bail!(fault.unwrap_or("issuing offline needs offline_certificate in the context's settings".into()));
    }
    if certificates.values().flatten().any(|certificate| !certificate.may_be_offline_only) {
        say("warning: an offline_certificate does not look like KSeF's Offline type; see `sluza doctor`");
    }
    Ok(())
}

/// Submits the files, and watches those that this process can file. Also returns why it cannot file the others.
pub(super) async fn submit(
    instance: &Instance,
    submitter: &mut Submitter<'_>,
    paths: Vec<PathBuf>,
    watch: &mut Watch,
) -> anyhow::Result<(SubmittedFiles, BTreeSet<String>)> {
    let mut input = InputFiles::start(paths, &instance.settings, submitter.converter());
    let mut files = SubmittedFiles::default();
    let mut obstacles = BTreeSet::new();
    while let Some(chunk) = input.next_chunk().await {
        let results = submitter.submit(chunk).await;
        for result in results.context("cannot queue the invoices; fix that and run the same command again")? {
            if let Some(invoice) = result.invoice() {
                match instance.obstacle(&invoice.context) {
                    None => watch.add(invoice),
                    Some(obstacle) => obstacles.extend((!invoice.state.is_settled()).then_some(obstacle)),
                }
            }
            files.push(result);
        }
    }
    Ok((files, obstacles))
}
