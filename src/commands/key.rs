//! `sluza key`

use std::io::{self, Write};

use serde_json::json;
use sluza_domain::ApiKey;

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
        Command::Create { name, contexts, read_only } => {
            writeln!(io::stdout(), "{}", app.create_key(caller, &name, &contexts, read_only).await?)?;
        }
        Command::List => app.keys(caller).await?.iter().try_for_each(|key| show(key, global.json))?,
        Command::Revoke { name } => {
            app.revoke_key(caller, &name).await?;
            say(format!("The key {name} is revoked."));
        }
    }
    Ok(Exit::Done)
}

fn show(key: &ApiKey, as_json: bool) -> io::Result<()> {
    let ApiKey { name, contexts, is_read_only, created_at, revoked_at, .. } = key;
    if as_json {
        let row = json!({
            "name": name, "contexts": contexts, "read_only": is_read_only,
            "created_at": created_at, "revoked_at": revoked_at,
        });
        return write_json(&mut io::stdout(), &row);
    }
    let rights = match (revoked_at, is_read_only) {
        (Some(_), _) => "revoked",
        (None, true) => "read-only",
        (None, false) => "read-write",
    };
    let contexts = contexts.as_ref().map_or("all contexts".to_owned(), |ids| ids.join(", "));
    writeln!(io::stdout(), "{name:<20}  {rights:<10}  {}  {contexts}", warsaw_time(*created_at))
}
