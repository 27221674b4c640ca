//! `sluza doctor`

use std::io::{self, Write};
use std::time::Duration;

use serde::Serialize;
use sluza_engine::{Credential, LoginCheck, OfflineIssuer};
use sluza_invoice::{Form, in_warsaw};
use sluza_ksef::Certificate;
use sluza_store::{Filter, Page, State};

use crate::app::App;
use crate::cli::Global;
use crate::exit::Exit;
use crate::output::write_json;
use crate::schemas;
use crate::settings::{ContextSettings, Credentials, Settings};

const TIMEOUT: Duration = Duration::from_secs(40);
/// Filing works with any clock, but dates near midnight and a certificate's validity are judged by ours.
const CLOCK_TOLERANCE_SECONDS: i64 = 60;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluza doctor")]
pub(crate) struct Args {
    /// Try only this context's credential
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Verdict {
    Ok,
    Warning,
    Failed,
}

/// Prints each result as soon as it is known.
struct Findings {
    json: bool,
    has_failed: bool,
}

impl Findings {
    fn add(&mut self, verdict: Verdict, check: &str, context: Option<&str>, detail: impl ToString) -> io::Result<()> {
        self.has_failed |= verdict == Verdict::Failed;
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
        anyhow::ensure!(!settings.contexts.is_empty(), "{} needs a [[contexts]] table", global.config.display());
        Ok(settings)
    });
    let settings = match loaded {
        Ok(settings) => settings,
        Err(error) => {
            return Ok(findings
                .add(Verdict::Failed, "settings", None, format!("{error:#}"))
                .map(|()| Exit::Unusable)?);
        }
    };
    findings.add(
        Verdict::Ok,
        "settings",
        None,
        format!("{} is for the {} environment", global.config.display(), settings.ksef()?.environment),
    )?;
    check_schemas(&settings, findings)?;
    let webhooks = settings.server.check_webhooks(&settings.directory).map_err(anyhow::Error::from);
    for fault in [webhooks.err(), super::serve::usable_stripe(&settings).err()].into_iter().flatten() {
        findings.add(Verdict::Warning, "serve", None, format!("`sluza serve` would not start from here: {fault:#}"))?;
    }

    let app = match App::open(settings).await {
        Ok(app) => app,
        Err(error) => {
            return Ok(findings.add(Verdict::Failed, "store", None, format!("{error:#}")).map(|()| Exit::Unusable)?);
        }
    };
    let place = app.settings.database()?.map_or(app.settings.data_dir().display().to_string(), |_| "PostgreSQL".into());
    findings.add(Verdict::Ok, "store", None, format!("{place} can be read and written"))?;
    if !app.store.list(&Filter { state: Some(State::Blocked), ..Filter::default() }, Page::first(1)).await?.is_empty() {
        findings.add(
            Verdict::Warning,
            "store",
            None,
            "some invoices are blocked; `sluza status --state blocked` says why",
        )?;
    }

    let (credentials, chosen) = (Credentials::read(&app.settings), app.settings.context_id(args.context.as_deref())?);
    let engine = app.start_with(|context| credentials.of(context))?.engine;
    let is_chosen = |id: &str| chosen.as_ref().is_none_or(|chosen| chosen == id);
    for issuer in credentials.offline_issuers(&app.settings).iter().filter(|issuer| is_chosen(issuer.context.value())) {
        check_offline_certificate(issuer, findings)?;
    }
    let mut has_met_ksef = false;
    for context in app.settings.contexts.iter().filter(|context| is_chosen(context.id.value())) {
        if check_credential(context, &credentials, findings)? {
            let trial = engine.try_login(context.id.value(), TIMEOUT).await;
            if !report_trial(context, trial, !std::mem::replace(&mut has_met_ksef, true), findings)? {
                break;
            }
        }
    }
    credentials
        .expiry_warnings()
        .try_for_each(|warning| findings.add(Verdict::Warning, "credential", None, warning))?;
    Ok(if findings.has_failed { Exit::Refused } else { Exit::Done })
}

fn check_schemas(settings: &Settings, findings: &mut Findings) -> io::Result<()> {
    let (verdict, detail) = match (schemas::checker(settings), schemas::advice(settings, Form::Fa3)) {
        (Err(error), _) => (Verdict::Failed, error.to_string()),
        (Ok(_), None) => (Verdict::Ok, "xsd_check is off".into()),
        (Ok(checker), Some(_)) if checker.schemas.covers(Form::Fa3) => {
            (Verdict::Ok, "the FA(3) schema is there".into())
        }
        (Ok(_), Some(advice)) => (Verdict::Warning, advice),
    };
    findings.add(verdict, "schemas", None, detail)
}

fn describe(certificate: &Certificate) -> String {
    format!("the certificate of {}, valid until {}", certificate.subject, in_warsaw(certificate.not_after).date())
}

fn check_offline_certificate(issuer: &OfflineIssuer, findings: &mut Findings) -> io::Result<()> {
    let (verdict, detail) = match &issuer.certificate {
        Err(cause) => (Verdict::Failed, cause.clone()),
        Ok(certificate) if certificate.may_be_offline_only => (Verdict::Ok, describe(certificate)),
        Ok(certificate) => (
            Verdict::Warning,
            format!(
                "{}. It does not look like KSeF's Offline type, the only one that code II takes",
                describe(certificate)
            ),
        ),
    };
    findings.add(verdict, "offline", Some(issuer.context.value()), detail)
}

/// Says whether there is a credential to try.
fn check_credential(context: &ContextSettings, credentials: &Credentials, findings: &mut Findings) -> io::Result<bool> {
    let (verdict, detail) = match credentials.of(context) {
        Err(cause) | Ok(Credential::Unusable(cause)) => (Verdict::Failed, cause),
        Ok(Credential::Token(_)) => (
            Verdict::Warning,
            "a token; KSeF guarantees token login only until 2026-12-31, so get a certificate".into(),
        ),
        Ok(Credential::Certificate(certificate)) => {
            let detail = describe(&certificate);
            match certificate.may_be_offline_only {
                true => (
                    Verdict::Warning,
                    format!("{detail}. If it is KSeF's Offline type it cannot log in; ask for the Authentication type"),
                ),
                false => (Verdict::Ok, detail),
            }
        }
    };
    findings.add(verdict, "credential", Some(context.id.value()), detail).map(|()| verdict != Verdict::Failed)
}

/// Says whether KSeF could be reached. The connection and the clock are reported for the first context alone.
fn report_trial(
    context: &ContextSettings,
    trial: LoginCheck,
    is_first: bool,
    findings: &mut Findings,
) -> io::Result<bool> {
    let Some(clock_error) = trial.clock_error else {
        let cause = trial.result.err().unwrap_or_default();
        findings.add(
            Verdict::Failed,
            "connection",
            None,
            format!("KSeF cannot be reached: {cause}. Check base_url, the network and HTTPS_PROXY"),
        )?;
        return Ok(false);
    };
    if is_first {
        findings.add(
            Verdict::Ok,
            "connection",
            None,
            format!(
                "KSeF answers, and sees us as {}",
                trial.egress_ip.as_deref().unwrap_or("an address that it does not name")
            ),
        )?;
        match clock_error.as_secs() {
            seconds if seconds.abs() <= CLOCK_TOLERANCE_SECONDS => {
                findings.add(Verdict::Ok, "clock", None, "it agrees with KSeF's")?
            }
            seconds => findings.add(
                Verdict::Failed,
                "clock",
                None,
                format!("it is {seconds:+} s off KSeF's; switch time synchronisation on"),
            )?,
        }
    }
    let (verdict, detail) = trial.result.map_or_else(
        |cause| (Verdict::Failed, cause),
        |()| (Verdict::Ok, "it logs in, and may work with sessions".into()),
    );
    findings.add(verdict, "login", Some(context.id.value()), detail).map(|()| true)
}
