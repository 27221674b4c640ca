//! `sluza stripe`

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use jiff::civil::Date;
use serde_json::Value;
use sluza_app::{AppError, Backfill, Preview, Unconverted};
use sluza_invoice::{in_warsaw, warsaw_midnight};

use crate::cli::{Global, WaitArgs};
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{english, printable};
use crate::progress::file_and_print;
use crate::schemas;
use crate::settings::Settings;
use crate::terminal::say;

const MAX_FILE_BYTES: u64 = 20_000_000;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print the FA(3) for a Stripe invoice, credit note or event. Nothing is filed
    #[command(after_help = "Example:\n  sluza stripe convert samples/stripe/invoice.json")]
    Convert {
        /// The object as JSON; - reads standard input
        file: PathBuf,
        /// The seller, if several contexts have a [contexts.seller]
        #[arg(long, value_name = "ID or NAME")]
        context: Option<String>,
    },
    /// File what Stripe has issued and Sluza has not heard of
    #[command(after_help = "Example:\n  sluza stripe backfill --since 2026-12-01")]
    Backfill {
        /// Finalised on or after this day, in Warsaw
        #[arg(long, value_name = "DATE")]
        since: Date,
        /// Only this context
        #[arg(long, value_name = "ID or NAME")]
        context: Option<String>,
        #[command(flatten)]
        wait: WaitArgs,
    },
    /// File the correction that takes back an invoice which was voided in Stripe
    #[command(after_help = "This is right only if the sale did not happen, or a revision replaces the invoice.\n\n\
                            Example:\n  sluza stripe correct PRZ-0042")]
    Correct {
        /// Ids, numbers or Stripe's ids of voided invoices or credit notes
        #[arg(value_name = "ID", required = true)]
        invoices: Vec<String>,
        /// Look only in this context
        #[arg(long, value_name = "ID or NAME")]
        context: Option<String>,
        #[command(flatten)]
        wait: WaitArgs,
    },
}

pub(crate) async fn run(global: &Global, command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Convert { file, context } => convert(global, &file, context.as_deref()).await,
        Command::Backfill { since, context, wait } => backfill(global, since, context.as_deref(), &wait).await,
        Command::Correct { invoices, context, wait } => correct(global, &invoices, context.as_deref(), &wait).await,
    }
}

/// An event stands for its object.
fn read_object(file: &Path) -> anyhow::Result<Value> {
    let source: Box<dyn Read> =
        if file == Path::new("-") { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
    let mut bytes = Vec::new();
    ensure!(source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 <= MAX_FILE_BYTES, "it is over 20 MB");
    let (text, encoding, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!has_errors, "it is not valid {}; save it as UTF-8", encoding.name());
    let value: Value = serde_json::from_str(&text).context("it is not JSON")?;
    Ok(if value["object"] == "event" { value["data"]["object"].clone() } else { value })
}

async fn convert(global: &Global, file: &Path, context: Option<&str>) -> anyhow::Result<Exit> {
    let settings = Settings::load(&global.config)?;
    let stripe = settings.stripe()?;
    let named = settings.context_in(&*Instance::directory(&settings).await, context)?;
    let checker = schemas::checker(&settings)?;
    let object = read_object(file).with_context(|| format!("cannot read {}", file.display()))?;
    let instance = Instance::if_store_exists(settings).await?;
    let stripe = match &instance {
        Some(own) => own.app.with_stored_accounts(stripe),
        None => stripe,
    };
    let account = stripe.account(named.as_ref())?;
    let Preview { result, credits } =
        account.preview(object, instance.as_ref().map(|own| own.engine.store()), &checker).await;
    for number in credits {
        say(format!(
            "Its credit for unused time would be filed apart, as the correction {}.",
            printable(Some(&number))
        ));
    }
    let (state, exit, reason) = match result {
        Ok(invoice) => return Ok(io::stdout().write_all(&invoice.bytes).map(|()| Exit::Done)?),
        Err(Unconverted::Store(error)) => return Err(error.into()),
        Err(Unconverted::Skipped(reason)) => ("skipped", Exit::Done, reason),
        Err(Unconverted::Blocked(reason)) => ("blocked", Exit::Refused, reason),
        Err(Unconverted::Waiting(reason)) => ("waiting", Exit::Pending, reason),
    };
    say(format!("{}: {state} as {}: {}", file.display(), reason.code, printable(Some(&english(&reason)))));
    Ok(exit)
}

async fn backfill(global: &Global, since: Date, context: Option<&str>, wait: &WaitArgs) -> anyhow::Result<Exit> {
    let instance = Instance::for_ksef(&global.config).await?;
    let Instance { app, caller, settings, .. } = &instance;
    app.set_stripe(settings.stripe()?);
    let mut watch = app.watch().await?;
    let mut stored = Vec::new();
    for context in app.backfill_contexts(caller, context)? {
        if let Some(obstacle) = instance.obstacle(&context).filter(|_| !wait.no_wait) {
            bail!(obstacle);
        }
        let listed = app.backfill(caller, &context, warsaw_midnight(since)).await;
        let Backfill { since: start, invoices } =
            listed.with_context(|| format!("cannot list the invoices of {context}"))?;
        if start > warsaw_midnight(since) {
            say(format!("{context} has ksef_since = {}, so nothing earlier is filed.", in_warsaw(start).date()));
        }
        stored.extend(invoices);
    }
    say(format!("Invoices and credit notes taken from Stripe: {}.", stored.len()));
    stored.sort_by_key(|invoice| invoice.issued_on);
    stored.iter().for_each(|invoice| watch.add_with_derived(invoice));
    app.derived_invoices(caller, &stored).await?.iter().for_each(|invoice| watch.add(invoice));
    file_and_print(&instance, watch, &stored, wait, global.json).await
}

async fn correct(global: &Global, names: &[String], context: Option<&str>, wait: &WaitArgs) -> anyhow::Result<Exit> {
    let instance = Instance::for_ksef(&global.config).await?;
    let Instance { app, caller, .. } = &instance;
    let mut watch = app.watch().await?;
    let voided = instance.invoices_named(names, context).await?;
    if let Some(obstacle) =
        voided.iter().find_map(|invoice| instance.obstacle(&invoice.context)).filter(|_| !wait.no_wait)
    {
        bail!(obstacle);
    }
    let mut corrected = Vec::new();
    for invoice in &voided {
        match app.correct_void(caller, &invoice.id).await {
            Err(AppError::Refused(reason)) => say(format!("Invoice {}: {}.", invoice.id, english(&reason))),
            correction => corrected.push(correction.map(|_| invoice.clone())?),
        }
    }
    let corrections = app.derived_invoices(caller, &corrected).await?;
    corrections.iter().for_each(|invoice| watch.add(invoice));
    let exit = file_and_print(&instance, watch, &corrections, wait, global.json).await?;
    Ok(if corrected.len() == voided.len() || exit == Exit::Unusable { exit } else { Exit::Refused })
}
