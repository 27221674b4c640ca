//! `sluza stripe`

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use jiff::civil::Date;
use serde_json::Value;
use sluza_app::Unconverted;
use sluza_invoice::warsaw_midnight;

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
}

pub(crate) async fn run(global: &Global, command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Convert { file, context } => convert(global, &file, context.as_deref()).await,
        Command::Backfill { since, context, wait } => backfill(global, since, context.as_deref(), &wait).await,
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
    let (state, exit, reason) =
        match account.convert(object, instance.as_ref().map(|own| own.engine.store()), &checker).await {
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
        stored.extend(listed.with_context(|| format!("cannot list the invoices of {context}"))?);
    }
    say(format!("Stripe has issued {} invoices and credit notes since {since}.", stored.len()));
    stored.sort_by_key(|invoice| invoice.issued_on);
    stored.iter().for_each(|invoice| watch.add(invoice));
    file_and_print(&instance, watch, &stored, wait, global.json).await
}
