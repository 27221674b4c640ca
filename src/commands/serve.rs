//! `sluza serve`

use std::io::Write;
use std::sync::Arc;

use anyhow::Context as _;
use futures_util::future::OptionFuture;
use sluza_app::{App, Stripe, WorkerSettings, Workers};
use sluza_domain::sync::SyncPlan;
use sluza_invoice::Form;
use sluza_web::Server;
use tokio::net::TcpListener;

use crate::cli::Global;
use crate::exit::Exit;
use crate::instance::{Instance, Purpose};
use crate::settings::{Credentials, Settings, credential_reader};
use crate::{schemas, signals};

/// After this, something is waiting for a database that does not answer. Exiting then is as safe as a crash.
const LONGEST_SHUTDOWN: std::time::Duration = std::time::Duration::from_secs(25);

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluza serve\n  sluza serve --openapi > openapi.json")]
pub(crate) struct Args {
    /// Listen here instead of at the address in the settings. Port 0 takes any free one
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Print the API's OpenAPI document, and exit
    #[arg(long, conflicts_with = "listen")]
    openapi: bool,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    if args.openapi {
        writeln!(std::io::stdout(), "{:#}", sluza_web::openapi())?;
        return Ok(Exit::Done);
    }
    let (stop, mut hang_ups) = (signals::stop_requested()?, signals::reload_requests()?);
    let mut stop = std::pin::pin!(stop);
    let instance = tokio::select! {
        instance = Instance::open(Settings::load(&global.config)?, Purpose::Server) => instance?,
        () = &mut stop => return Ok(Exit::Done),
    };
    let Instance { app, caller, settings, .. } = &instance;
    let plan = Some(settings.sync.plan()?).filter(|_| settings.sync.is_scheduled());
    let checker = schemas::checker_for_filing(settings).await?;
    if let Some(advice) = schemas::advice(settings, Form::Fa3).filter(|_| !checker.schemas.covers(Form::Fa3)) {
        tracing::warn!("{advice}");
    }
    app.set_checker(checker);
    let service = Service::new(&instance).await?;
    settings.check_logos()?;
    app.set_stripe(usable_stripe(settings)?);
    let listener = listen(args.listen.as_ref().unwrap_or(&settings.server.listen)).await?;
    adopt_credentials(app, settings).await;
    if app
        .keys(caller)
        .await?
        .iter()
        .all(|key| key.revoked_at.is_some() || key.expires_at.is_some_and(|at| at <= app.now()))
    {
        tracing::warn!("there is no API key yet; `sluza key create NAME` makes one");
    }
    let url = service.server.url(listener.local_addr()?);
    tracing::info!(url, contexts = app.directory(caller).as_listed().len(), "serving");
    writeln!(std::io::stdout(), "{url}")?;

    let reloading = async {
        while hang_ups.recv().await.is_some() {
            if let Err(error) = reload(&instance).await {
                tracing::error!(
                    error = format!("{error:#}"),
                    "the old settings stay in force, since the new are wrong"
                );
            }
        }
    };
    let stop = async {
        tokio::select! {
            () = stop => tracing::info!("stopping"),
            () = reloading => {}
        }
    };
    service.run(&instance, plan, listener, stop).await?;
    Ok(Exit::Done)
}

pub(crate) async fn listen(address: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

/// A server that has checked its settings, and has not started yet.
pub(crate) struct Service {
    pub(crate) server: Server,
    workers: Workers,
}

impl Service {
    pub(crate) async fn new(Instance { app, settings, .. }: &Instance) -> anyhow::Result<Self> {
        let for_workers = WorkerSettings { unused_folder: settings.unused_folder(), ..settings.server.for_workers() };
        let workers = Workers::new(app.clone(), &for_workers).await?;
        Ok(Self { server: Server::new(app.clone(), &settings.server.for_web())?, workers })
    }

    /// The engine has this thread to itself, so that no flood of requests can delay its heartbeats.
    pub(crate) async fn run(
        self,
        Instance { app, engine, .. }: &Instance,
        plan: Option<SyncPlan>,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        let listener = listener.into_std()?;
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
        let mut serving = runtime.spawn(async move {
            tokio::join!(self.server.run(TcpListener::from_std(listener)?), self.workers.run());
            anyhow::Ok(())
        });
        let mut migrated = Ok(());
        let supervising = async {
            let ended = tokio::select! {
                ended = &mut serving => Some(ended),
                () = stop => None,
                error = engine.store().until_migrated() => {
                    tracing::error!(%error, "stopping");
                    migrated = Err(error);
                    None
                }
            };
            app.stop();
            if let Some(ended) = ended { ended } else { serving.await }
        };
        let syncing = OptionFuture::from(plan.as_ref().map(|plan| engine.keep_in_sync(plan)));
        let served = tokio::select! {
            ((), _, served) = async { tokio::join!(engine.run(), syncing, supervising) } => served,
            () = async { app.stopped().await; tokio::time::sleep(LONGEST_SHUTDOWN).await } => {
                tracing::warn!("some work did not end in time; it goes on at the next start");
                Ok(Ok(()))
            }
        };
        runtime.shutdown_background();
        migrated?;
        served?
    }
}

async fn adopt_credentials(app: &App, settings: &Arc<Settings>) {
    app.set_credential_reader(credential_reader(settings.clone()));
    let credentials = Credentials::read(settings);
    credentials.expiry_warnings().for_each(|warning| tracing::warn!("{warning}"));
    app.adopt_credentials(credentials.of_contexts(settings), credentials.shared(settings)).await;
}

pub(super) fn usable_stripe(settings: &Settings) -> anyhow::Result<Stripe> {
    let stripe = settings.stripe()?;
    stripe.check_secrets()?;
    Ok(stripe)
}

async fn reload(Instance { app, settings: started_with, .. }: &Instance) -> anyhow::Result<()> {
    let settings = Arc::new(Settings::load(&started_with.file)?);
    // Contexts of another environment must never log in here.
    anyhow::ensure!(
        settings.ksef()?.environment == started_with.ksef()?.environment,
        "changing `ksef.environment` needs a restart"
    );
    let checker = schemas::checker(&settings)?;
    settings.check_logos()?;
    app.set_stripe(usable_stripe(&settings)?);
    app.set_key_source(settings.key_source());
    app.set_directory(settings.directory.clone());
    adopt_credentials(app, &settings).await;
    app.set_checker(checker);
    tracing::info!(contexts = settings.contexts.len(), "the contexts are reloaded");
    if settings.needs_restart_after(started_with) {
        tracing::warn!(
            "changes to the store, [server], [sync], or base_url, announcements_url, \
             headroom or office in [ksef] need a restart"
        );
    }
    Ok(())
}
