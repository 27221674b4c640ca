//! `sluza key`

use std::io::{self, Write};

use sluza_app::NewKey;
use sluza_app::reports::KeyReport;
use sluza_domain::KeyRights;
use sluza_invoice::warsaw_midnight;

use crate::cli::Global;
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{warsaw_time, write_json};
use crate::terminal::say;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print a new key. It is stored hashed, and cannot be shown again
    #[command(after_help = "Examples:\n  sluza key create ops\n  sluza key create erp --context 5265877635")]
    Create {
        /// What listings, logs and timelines call it
        name: String,
        /// A context that it may see; repeat for several. Without one it is an operator's key, which sees all
        #[arg(long = "context", value_name = "ID or NAME")]
        contexts: Vec<String>,
        /// It may not submit, retry or cancel
        #[arg(long)]
        read_only: bool,
        /// It may manage contexts, keys and webhooks, and read the audit log
        #[arg(long, conflicts_with = "contexts")]
        admin: bool,
        /// It may manage the webhooks that it makes
        #[arg(long)]
        manage_webhooks: bool,
        /// It stops working when this day begins (YYYY-MM-DD, in Warsaw)
        #[arg(long, value_name = "DATE")]
        expires: Option<jiff::civil::Date>,
    },
    /// List keys, revoked ones too
    #[command(after_help = "Example:\n  sluza key list --json")]
    List,
    /// Stop a key from working, within a second on every node
    #[command(after_help = "Example:\n  sluza key revoke erp")]
    Revoke { name: String },
}

pub(crate) async fn run(global: &Global, command: Command) -> anyhow::Result<Exit> {
    let Instance { app, caller, .. } = &Instance::for_store(&global.config).await?;
    match command {
        Command::Create { name, contexts, read_only, admin, manage_webhooks, expires } => {
            let expires_at = expires.map(warsaw_midnight);
            let rights =
                KeyRights { is_read_only: read_only, is_admin: admin, manages_webhooks: manage_webhooks, expires_at };
            let contexts = Some(contexts).filter(|contexts| !contexts.is_empty());
            let key = app.create_key(caller, NewKey { name, contexts, rights }).await?.key;
            writeln!(io::stdout(), "{}", key.unwrap_or_default())?;
        }
        Command::List => app.keys(caller).await?.iter().try_for_each(|key| show(key, global.json))?,
        Command::Revoke { name } => {
            app.revoke_key(caller, &name).await?;
            say(format!("The key {name} is revoked."));
        }
    }
    Ok(Exit::Done)
}

fn show(key: &KeyReport, as_json: bool) -> io::Result<()> {
    if as_json {
        return write_json(&mut io::stdout(), key);
    }
    let rights = match key {
        KeyReport { revoked_at: Some(_), .. } => "revoked",
        KeyReport { expires_at: Some(at), .. } if *at <= jiff::Timestamp::now() => "expired",
        KeyReport { read_only: true, .. } => "read-only",
        KeyReport { admin: true, .. } => "admin",
        _ => "read-write",
    };
    let contexts = key.contexts.as_ref().map_or("all contexts".to_owned(), |ids| ids.join(", "));
    writeln!(io::stdout(), "{:<20}  {rights:<10}  {}  {contexts}", key.name, warsaw_time(key.created_at))
}
