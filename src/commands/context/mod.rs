//! `sluza context`

mod options;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context as _;
use serde_json::json;
use sluza_app::reports::{CheckReport, ContextReport, CredentialReport};
use sluza_app::{AppError, Audience, CheckResult, Intent, Removal};
use sluza_domain::{ReasonCode, RequestMessage, TenantMessage};

pub(crate) use self::options::CertificateArgs;
use self::options::Options;
use crate::cli::Global;
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{english, printable, warsaw_time, write_json};
use crate::terminal::say;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Add a context. A running server files for it at once
    #[command(after_help = "Example:\n  sluza context add 7010002139 --certificate a.crt --private-key a.key --check")]
    Add(Options),
    /// List contexts, removed ones too
    #[command(after_help = "Example:\n  sluza context list --json")]
    List,
    /// Show one context, without its secrets
    #[command(after_help = "Example:\n  sluza context show 7010002139")]
    Show { id: String },
    /// Change what is named, and keep the rest
    #[command(after_help = "Example:\n  sluza context update 7010002139 --token-env NEW_TOKEN")]
    Update(Options),
    /// Stop new work, end its keys and webhooks, and cancel what has not left. Its data stays
    #[command(after_help = "Example:\n  sluza context remove 7010002139")]
    Remove { id: String },
    /// Write all its XML, UPOs, PDFs and history as one ZIP
    #[command(after_help = "Example:\n  sluza context export 7010002139 --out client.zip")]
    Export {
        id: String,
        /// By default, ID.zip in the working folder
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Erase a removed context's data for good
    #[command(after_help = "Example:\n  sluza context erase 7010002139 --confirm 7010002139")]
    Erase {
        id: String,
        /// The context's id again
        #[arg(long, value_name = "ID")]
        confirm: String,
    },
}

pub(crate) async fn run(global: &Global, command: Command) -> anyhow::Result<Exit> {
    let instance = Instance::for_ksef(&global.config).await?;
    let Instance { app, caller, .. } = &instance;
    let mut out = io::stdout();
    match command {
        Command::Add(options) => return save(&instance, &options, Intent::Add, global.json).await,
        Command::Update(options) => return save(&instance, &options, Intent::Update, global.json).await,
        Command::List => {
            for context in app.describe_all_contexts(caller).await? {
                let ContextReport { id, name, source, status, .. } = &context;
                match global.json {
                    true => write_json(&mut out, &context)?,
                    false => writeln!(out, "{id:<16}  {status:<7}  {source:<5}  {}", printable(name.as_deref()))?,
                }
            }
        }
        Command::Show { id } => show(&app.describe_context(caller, &id, Audience::COMMAND_LINE).await?, global.json)?,
        Command::Remove { id } => {
            let Removal { id, cancelled, unfinished } = app.remove_context(caller, &id).await?;
            if global.json {
                let row = json!({ "id": id, "status": "removed", "cancelled": cancelled, "unfinished": unfinished });
                write_json(&mut out, &row)?;
            }
            say(format!(
                "{id} is removed. Invoices cancelled: {cancelled}. Still to be settled or filed: {unfinished}."
            ));
        }
        Command::Export { id, out: file } => {
            let folder = std::path::absolute(file.as_deref().unwrap_or("ID.zip".as_ref()))?.with_file_name("");
            let draft = tempfile::NamedTempFile::new_in(&folder)
                .with_context(|| format!("cannot write in {}", folder.display()))?;
            let export = app.export_context(caller, &id, draft.as_file()).await?;
            let file = file.unwrap_or(export.name.into());
            draft.as_file().sync_all()?;
            draft.persist(&file).with_context(|| format!("cannot write {}", file.display()))?;
            writeln!(out, "{}", file.display())?;
            if export.changed > 0 {
                say(format!(
                    "The export is {}.",
                    english(&RequestMessage::ExportLacksChanged { count: export.changed })
                ));
                return Ok(Exit::Refused);
            }
        }
        Command::Erase { id, confirm } => match app.erase_context(caller, &id, &confirm).await {
            Err(AppError::Refused(reason)) if reason.code == ReasonCode::NotErasable => {
                say(format!("error: {}", english(&reason)));
                return Ok(Exit::Refused);
            }
            erased => say(format!("{} is erased. {}", erased?, english(&TenantMessage::Erased))),
        },
    }
    Ok(Exit::Done)
}

async fn save(
    Instance { app, caller, .. }: &Instance,
    options: &Options,
    intent: Intent,
    as_json: bool,
) -> anyhow::Result<Exit> {
    let id = app.save_context(caller, &options.id, intent, options.change()?).await?.id;
    let report = match options.check {
        true => app.check_context(caller, &id, Audience::COMMAND_LINE).await?,
        false => app.describe_context(caller, &id, Audience::COMMAND_LINE).await?,
    };
    show(&report, as_json)?;
    Ok(if report.checks.iter().any(|check| check.result == CheckResult::Failed) { Exit::Refused } else { Exit::Done })
}

fn describe(CredentialReport { r#type, same_as, subject, valid_until, problem, .. }: &CredentialReport) -> String {
    let parts = [
        Some((*r#type).to_owned()),
        subject.clone(),
        valid_until.map(|at| format!("valid until {}", warsaw_time(at))),
        same_as.as_ref().map(|credential_owner| format!("shared with {credential_owner}")),
        problem.clone(),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

fn show(context: &ContextReport, as_json: bool) -> io::Result<()> {
    let mut out = io::stdout();
    if as_json {
        return write_json(&mut out, context);
    }
    let fields = [
        ("Context", Some(context.id.clone())),
        ("Name", context.name.clone()),
        ("Status", Some(format!("{}, in the {}", context.status, context.source))),
        ("Seller", context.seller.as_ref().map(|seller| seller.name.clone())),
        ("Credential", context.credential.as_ref().map(describe)),
        ("Offline", context.offline_certificate.as_ref().map(describe)),
        ("Stripe", context.stripe.as_ref().map(ToString::to_string)),
        ("Unfinished", context.unfinished.map(|count| count.to_string())),
    ];
    for (name, value) in fields.iter().filter(|(_, value)| value.is_some()) {
        writeln!(out, "{name:<11} {}", printable(value.as_deref()))?;
    }
    let show_check = |CheckReport { check, result, detail }: &CheckReport| {
        writeln!(out, "{result:<8} {check:<12} {}", printable(Some(detail)))
    };
    context.checks.iter().try_for_each(show_check)
}
