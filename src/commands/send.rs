//! `sluza send`

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context as _, bail, ensure};
use sluza_engine::Engine;
use sluza_invoice::{Checker, Invoice, Repair};
use sluza_server::intake;
use sluza_server::report::Report;
use sluza_store::{Admission, InvoiceKey, Mode, Store, SubmitOptions};

use crate::app::{App, Started};
use crate::cli::{Global, WaitArgs, one_of};
use crate::exit::Exit;
use crate::intake::Intake;
use crate::output::{Output, Totals};
use crate::schemas;
use crate::terminal::say;
use crate::watch::Watch;

const PRINT_CHUNK: usize = 2_000;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluza send invoices/\n  sluza send --mode online --json FV-1.xml\n  \
                        sluza send --offline --no-wait FV-2.xml")]
pub(crate) struct Args {
    /// Invoice files, folders or ZIPs; - reads standard input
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
    /// File in this context, whoever the issuer is
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
    #[command(flatten)]
    wait: WaitArgs,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let app = App::load(&global.config).await?;
    ensure!(!app.settings.contexts.is_empty(), "{} needs a [[contexts]] table", global.config.display());
    let (started, context) = (app.start()?, app.settings.context_id(args.context.as_deref())?);
    let is_local = args.wait.no_wait || args.offline;
    if args.offline {
        check_issuers(&started.engine)?;
    }
    if !is_local && started.unusable.len() == app.settings.contexts.len() {
        bail!(started.unusable.into_values().collect::<Vec<_>>().join("; "));
    }

    let checker =
        if is_local { schemas::checker(&app.settings)? } else { schemas::checker_for_filing(&app.settings).await? };
    let mut sending = Sending::start(&app, &started, checker).await?;
    let replaces = match &args.replaces {
        Some(name) => Some(app.find_one(name, args.context.as_deref()).await?.id),
        None => None,
    };
    let named = crate::intake::names(&args.paths);
    let (context, mode, is_offline) = (context.unwrap_or_default(), args.mode, args.offline);
    sending
        .queue(args.paths, SubmitOptions { context, mode, is_offline, replaces, ..SubmitOptions::default() })
        .await?;
    ensure!(!sending.files.is_empty(), "there is no file in {named}");
    let Sending { watch, files, stranded, .. } = sending;
    let unstored = files.iter().filter(|file| !matches!(file.result, FileResult::Stored(_))).count();
    let early = if args.wait.no_wait { None } else { watch.work(&started.engine, args.wait.timeout).await? };

    let totals = print(&app.store, files, is_offline, Output::new(global.json)).await?;
    say(if unstored == 0 {
        totals.to_string()
    } else {
        format!("{totals} ({unstored} not stored, and so not in `sluza status`)")
    });
    let exit = totals.exit(&args.wait);
    if exit == Exit::Done && !args.wait.no_wait && app.store.has_unattended_queue().await? {
        say("Other invoices are still queued. `sluza retry --all` files them.");
    }
    if !args.wait.no_wait && !stranded.is_empty() {
        bail!("{}. Its invoices stay queued", stranded.into_iter().collect::<Vec<_>>().join("; "));
    }
    Ok(early.unwrap_or(exit))
}

/// Fails unless some context can issue offline.
fn check_issuers(engine: &Engine) -> anyhow::Result<()> {
    let certificates = engine.offline_certificates();
    if !certificates.values().any(Result::is_ok) {
        let fault = certificates.into_values().find_map(Result::err);
        bail!(fault.unwrap_or("issuing offline needs offline_certificate in the context's settings".into()));
    }
    if certificates.values().flatten().any(|certificate| !certificate.may_be_offline_only) {
        say("warning: an offline_certificate does not look like KSeF's Offline type; see `sluza doctor`");
    }
    Ok(())
}

/// The files of one run, as they are queued.
pub(crate) struct Sending<'a> {
    app: &'a App,
    started: &'a Started,
    checker: Checker,
    pub(crate) watch: Watch,
    files: Vec<File>,
    /// Why some of the invoices cannot be filed by this process.
    stranded: BTreeSet<String>,
}

/// Kept small, since there is one for each file until the end.
struct File {
    name: String,
    result: FileResult,
    repair: Option<Box<Repair>>,
}

enum FileResult {
    Stored(InvoiceKey),
    Conflict { holder: InvoiceKey, only_creation_time_differs: bool },
    Refused(Box<Report>),
}

impl<'a> Sending<'a> {
    pub(crate) async fn start(app: &'a App, started: &'a Started, checker: Checker) -> anyhow::Result<Self> {
        Ok(Self {
            app,
            started,
            checker,
            watch: Watch::start(&app.store).await?,
            files: Vec::new(),
            stranded: BTreeSet::new(),
        })
    }

    /// The envelope's context is empty unless the user has named one.
    pub(crate) async fn queue(&mut self, paths: Vec<PathBuf>, options: SubmitOptions) -> anyhow::Result<()> {
        let mut intake = Intake::start(paths, &self.app.settings, self.checker.clone());
        while let Some(chunk) = intake.next_chunk().await {
            let address = |file: &str, invoice: &Invoice| {
                let context = match options.context.as_str() {
                    "" => self.app.settings.directory.context_for(invoice, |_| true)?,
                    named => named.to_owned(),
                };
                Ok(SubmitOptions { context, file: Some(file.to_owned()), may_move: true, ..options.clone() })
            };
            let queued = intake::queue(&self.started.engine, chunk, address).await;
            for taken in queued.context("cannot queue the invoices; mend that and run the same command again")? {
                let result = taken.result.map_or_else(FileResult::Refused, |admission| self.follow(admission));
                self.files.push(File { name: taken.file, result, repair: taken.repair.map(Box::new) });
            }
        }
        Ok(())
    }

    fn follow(&mut self, admission: Admission) -> FileResult {
        let invoice = match admission {
            Admission::Queued(invoice) | Admission::Known(invoice) | Admission::KeyTaken(invoice) => invoice,
            Admission::Refused(reason) => return FileResult::Refused(Box::new(Report::refused(reason))),
            Admission::Conflict { holder, only_creation_time_differs } => {
                return FileResult::Conflict { holder: holder.key, only_creation_time_differs };
            }
        };
        match self.started.obstacle(&invoice.context) {
            None => self.watch.add(invoice.key, invoice.state, invoice.awaits_upo()),
            Some(obstacle) if !invoice.state.is_settled() => drop(self.stranded.insert(obstacle)),
            Some(_) => {}
        }
        FileResult::Stored(invoice.key)
    }
}

/// Prints each file's present result, in the order of the files.
async fn print(store: &Store, files: Vec<File>, is_offline: bool, mut output: Output) -> anyhow::Result<Totals> {
    let mut files = files.into_iter().peekable();
    while files.peek().is_some() {
        let chunk: Vec<File> = files.by_ref().take(PRINT_CHUNK).collect();
        let keys = chunk.iter().filter_map(|file| match &file.result {
            FileResult::Stored(key) | FileResult::Conflict { holder: key, .. } => Some(*key),
            FileResult::Refused(_) => None,
        });
        let mut records = store.invoices(keys.collect()).await?.into_iter();
        let mut record = || records.next().context("an invoice has vanished from the store");
        for File { name, result, repair } in chunk {
            let report = match result {
                FileResult::Stored(_) => Report::from(record()?).asked_offline(is_offline),
                FileResult::Conflict { only_creation_time_differs, .. } => {
                    Report::conflict(record()?, only_creation_time_differs)
                }
                FileResult::Refused(report) => *report,
            };
            output.write(&Report { file: Some(name), ..report }.with_repair(repair.as_deref()))?;
        }
    }
    Ok(output.finish()?)
}
