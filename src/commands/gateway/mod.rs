//! `sluza gateway`

mod import;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context as _;
use sluza_gateway::Gateway;
use sluza_gateway::trial::{self, Authority, Signer};

use crate::cli::Global;
use crate::exit::Exit;
use crate::settings::Settings;
use crate::signals;
use crate::terminal::say;

/// An edit is applied once the file has read the same twice, so that a half-written one never is.
const FILE_POLL: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluza gateway --demo\n  sluza gateway --config /etc/sluza/sluza.toml")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Only validate the settings, and fetch each authority's keys
    #[arg(long)]
    check: bool,
    /// Try the gateway with a local authority and backend. Needs no settings
    #[arg(long, conflicts_with = "check")]
    demo: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the settings for policies of Azure API Management
    Import(import::Args),
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    if let Some(Command::Import(args)) = args.command {
        return import::run(args);
    }
    if args.demo {
        return demo().await;
    }
    let (file, text) = (global.config.clone(), std::fs::read(&global.config).ok());
    let settings = read_settings(&file)?;
    if args.check {
        let checked = async { Gateway::new(settings)?.check_issuers().await };
        checked.await.with_context(|| file.display().to_string())?;
        say(format!("The gateway's settings in {} are valid.", file.display()));
        return Ok(Exit::Done);
    }

    let threads = settings.threads.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    if threads == 1 {
        return serve(settings, file, text).await;
    }
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let served = runtime.spawn(serve(settings, file, text)).await;
    runtime.shutdown_background();
    served?
}

fn read_settings(file: &Path) -> anyhow::Result<sluza_gateway::Settings> {
    Settings::load(file)?.gateway()
}

async fn serve(settings: sluza_gateway::Settings, file: PathBuf, text: Option<Vec<u8>>) -> anyhow::Result<Exit> {
    let gateway = Gateway::new(settings).with_context(|| file.display().to_string())?;
    let (listening, hang_ups) = (gateway.listen().await?, signals::reload_requests()?);
    let interrupted = signals::stop_requested()?;
    listening.metrics_address().into_iter().for_each(|address| say(format!("Metrics are at http://{address}/metrics")));
    say(format!("The gateway is listening on {}", listening.address()?));
    let started = gateway.clone();
    tokio::spawn(async move { started.check_issuers().await.inspect_err(|error| tracing::error!("{error}")) });
    tokio::spawn(reload_on_change(gateway, file, text, hang_ups));
    listening.serve(interrupted).await;
    Ok(Exit::Done)
}

async fn reload_on_change(
    gateway: Gateway,
    file: PathBuf,
    mut applied: Option<Vec<u8>>,
    mut hang_ups: signals::ReloadRequests,
) {
    let mut last_read = applied.clone();
    loop {
        let is_asked = tokio::time::timeout(FILE_POLL, hang_ups.recv()).await.is_ok();
        let text = tokio::fs::read(&file).await.ok();
        let is_steady = std::mem::replace(&mut last_read, text.clone()) == text;
        if !is_asked && (text == applied || !is_steady) {
            continue;
        }
        applied = text;
        match gateway.reload(read_settings(&file).map_err(|error| format!("{error:#}"))) {
            Ok(keys) if keys.is_empty() => say("The new settings are in force."),
            Ok(keys) => say(format!("The new settings are in force, but these need a restart: {}.", keys.join(", "))),
            Err(error) => say(format!("The old policy stays in force, since the settings are wrong: {error}")),
        }
    }
}

async fn demo() -> anyhow::Result<Exit> {
    let signer = Signer::ec("demo");
    let (authority, backend) = (Authority::start(&[&signer]).await?, trial::start_backend().await?);
    let settings = format!(
        "[gateway]\nlisten = '127.0.0.1:0'\nupstream = 'http://{backend}'\naccess_log = true\n\
         [[gateway.authorities]]\nissuer = '{}'\naudiences = ['{}']",
        authority.issuer,
        trial::AUDIENCE,
    );
    let listening = Gateway::new(Settings::parse(&settings, Path::new(""))?.gateway()?)?.listen().await?;
    let (url, token) = (format!("http://{}", listening.address()?), signer.sign(&authority.claims("demo-user")));
    let interrupted = signals::stop_requested()?;
    writeln!(
        std::io::stdout(),
        "The gateway, an authority and a backend are running. Paste this into another terminal:\n\n\
         TOKEN={token}\n\
         # 500 a minute for a customer:\n\
         curl -i -H \"Authorization: Bearer $TOKEN\" {url}/customers/97809c40-b9af-4f57-a40f-c7172b38236f/info\n\
         # 20 a minute for an identity, then 429:\n\
         for call in $(seq 21); do curl -s -H \"Authorization: Bearer $TOKEN\" {url}/me; done\n\n\
         The access log follows. Ctrl-C stops."
    )?;
    listening.serve(interrupted).await;
    Ok(Exit::Done)
}
