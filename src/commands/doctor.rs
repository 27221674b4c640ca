//! `sluza doctor`

use std::io::{self, Write};

use sluza_app::{CheckResult, ContextCheck, InvoiceQuery, UnusedStore, check_webhooks};
use sluza_domain::{Filter, State};
use sluza_invoice::Form;

use crate::cli::Global;
use crate::exit::Exit;
use crate::instance::{Instance, Purpose};
use crate::output::{english, write_json};
use crate::schemas;
use crate::settings::{Credentials, Settings};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluza doctor")]
pub(crate) struct Args {
    /// Try only this context's credential
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
}

/// Prints each result as soon as it is known.
struct Findings {
    json: bool,
    has_failed: bool,
}

impl Findings {
    fn add(
        &mut self,
        verdict: CheckResult,
        check: &str,
        context: Option<&str>,
        detail: impl ToString,
    ) -> io::Result<()> {
        self.has_failed |= verdict == CheckResult::Failed;
        let detail = detail.to_string();
        if self.json {
            return write_json(
                &mut io::stdout(),
                &serde_json::json!({ "check": check, "context": context, "result": verdict, "detail": detail }),
            );
        }
        writeln!(
            io::stdout(),
            "{verdict:<8} {check:<12} {}{detail}",
            context.map(|context| format!("{context}: ")).unwrap_or_default()
        )
    }
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let findings = &mut Findings { json: global.json, has_failed: false };
    let loaded = Settings::load(&global.config).and_then(|settings| {
        settings.ksef()?.client()?;
        if !settings.has_store()? {
            settings.check_has_contexts(&settings.directory)?;
        }
        Ok(settings)
    });
    let settings = match loaded {
        Ok(settings) => settings,
        Err(error) => {
            return Ok(findings
                .add(CheckResult::Failed, "settings", None, format!("{error:#}"))
                .map(|()| Exit::Unusable)?);
        }
    };
    findings.add(
        CheckResult::Ok,
        "settings",
        None,
        format!("{} is for the {} environment", global.config.display(), settings.ksef()?.environment),
    )?;
    check_schemas(&settings, findings)?;
    let webhooks = check_webhooks(&settings.server.for_workers(), &settings.directory).map_err(anyhow::Error::from);
    for fault in [webhooks.err(), settings.check_logos().err(), super::serve::usable_stripe(&settings).err()]
        .into_iter()
        .flatten()
    {
        findings.add(
            CheckResult::Warning,
            "serve",
            None,
            format!("`sluza serve` would not start from here: {fault:#}"),
        )?;
    }

    let Instance { app, caller, settings, .. } = match Instance::open(settings, Purpose::Command).await {
        Ok(instance) => instance,
        Err(error) => {
            return Ok(findings
                .add(CheckResult::Failed, "store", None, format!("{error:#}"))
                .map(|()| Exit::Unusable)?);
        }
    };
    if let Err(error) = settings.check_has_contexts(&app.directory(&caller)) {
        return Ok(findings.add(CheckResult::Failed, "settings", None, error).map(|()| Exit::Unusable)?);
    }
    if let Some(fault) = settings.key_source().fault() {
        findings.add(CheckResult::Warning, "encryption", None, english(&fault))?;
    }
    let place = settings.database()?.map_or(settings.data_dir().display().to_string(), |_| "PostgreSQL".into());
    match UnusedStore::find(settings.unused_folder().as_deref()).await {
        Some(UnusedStore { may_have_work, message }) => {
            let verdict = if may_have_work { CheckResult::Failed } else { CheckResult::Warning };
            findings.add(verdict, "store", None, format!("{place} can be used, but {}", english(&message)))?;
        }
        None => findings.add(CheckResult::Ok, "store", None, format!("{place} can be read and written"))?,
    }
    if let Some(space) = app.disk_space().filter(|space| space.is_low()) {
        let verdict = if space.is_full() { CheckResult::Failed } else { CheckResult::Warning };
        findings.add(verdict, "store", None, format!("its disk has only {} MB free", space.available / 1_000_000))?;
    }
    let filter = Filter { state: Some(State::Blocked), ..Filter::default() };
    if !app.list_invoices(&caller, &InvoiceQuery { filter, size: 1, ..InvoiceQuery::default() }).await?.items.is_empty()
    {
        findings.add(
            CheckResult::Warning,
            "store",
            None,
            "some invoices are blocked; `sluza status --state blocked` says why",
        )?;
    }

    let credentials = Credentials::read(&settings);
    app.set_credentials(credentials.of_contexts(&settings), credentials.shared(&settings));
    let report = |ContextCheck { name, context, result, detail }: ContextCheck| {
        findings.add(result, name, context.as_deref(), english(&*detail))
    };
    app.diagnose(&caller, args.context.as_deref(), report).await?;
    credentials
        .expiry_warnings()
        .try_for_each(|warning| findings.add(CheckResult::Warning, "credential", None, warning))?;
    Ok(if findings.has_failed { Exit::Refused } else { Exit::Done })
}

fn check_schemas(settings: &Settings, findings: &mut Findings) -> io::Result<()> {
    let (verdict, detail) = match (schemas::checker(settings), schemas::advice(settings, Form::Fa3)) {
        (Err(error), _) => (CheckResult::Failed, error.to_string()),
        (Ok(_), None) => (CheckResult::Ok, "xsd_check is off".into()),
        (Ok(checker), Some(_)) if checker.schemas.covers(Form::Fa3) => {
            (CheckResult::Ok, "the FA(3) schema is there".into())
        }
        (Ok(_), Some(advice)) => (CheckResult::Warning, advice),
    };
    findings.add(verdict, "schemas", None, detail)
}
