//! `sluza pace`

use std::io::Write;

use sluza_pace::{ProfileName, Proxy};

use crate::cli::Global;
use crate::exit::Exit;
use crate::instance::{Instance, Purpose};
use crate::settings::Settings;
use crate::signals;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluza pace    # then give your KSeF client the base URL that it prints")]
pub(crate) struct Args {
    /// Listen here instead of at the address in the settings. Port 0 takes any free one
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let settings = Settings::load(&global.config)?;
    let stop = signals::stop_requested()?;
    let purpose = if settings.pace.profile == ProfileName::Ksef { Purpose::Server } else { Purpose::StoreOnly };
    let Instance { settings, engine, app, caller } = Instance::open(settings, purpose).await?;
    let pace = &settings.pace;
    let (proxy, base_path) = match pace.profile {
        ProfileName::Ksef => (
            Proxy::for_ksef(
                pace,
                &engine,
                settings.ksef()?.url(),
                sluza_domain::Directory::clone(&app.directory(&caller)),
            )?,
            "/v2",
        ),
        ProfileName::Econnect => (Proxy::for_econnect(pace, engine.store())?, ""),
    };
    let listener = super::serve::listen(args.listen.as_ref().unwrap_or(&pace.listen)).await?;
    let address = listener.local_addr()?;
    if !address.ip().is_loopback() {
        tracing::warn!("the proxy has no TLS and no keys; anyone who can reach it can use up its callers' budgets");
    }
    writeln!(std::io::stdout(), "http://{address}{base_path}")?;
    let mut ended = Ok(Exit::Done);
    let stop = async {
        tokio::select! {
            () = stop => {}
            error = engine.store().until_migrated() => ended = Err(error),
        }
    };
    proxy.run(listener, stop).await;
    Ok(ended?)
}
