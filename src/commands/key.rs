//! `sluza key`

use std::collections::BTreeSet;
use std::io::{self, Write};

use anyhow::ensure;
use serde_json::json;
use sluza_store::ApiKey;

use crate::app::App;
use crate::cli::Global;
use crate::exit::Exit;
use crate::output::{warsaw_time, write_json};
use crate::terminal::say;

const MAX_NAME_CHARS: usize = 64;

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
    let app = App::load(&global.config).await?;
    match command {
        Command::Create { name, contexts, read_only } => {
            writeln!(io::stdout(), "{}", create(&app, name.trim(), &contexts, read_only).await?)?;
        }
        Command::List => app.store.keys().await?.iter().try_for_each(|key| show(key, global.json))?,
        Command::Revoke { name } => {
            ensure!(app.store.revoke_key(name.trim()).await?, "no key in use is called {name:?}; see `sluza key list`");
            say(format!("The key {name} is revoked."));
        }
    }
    Ok(Exit::Done)
}

pub(crate) async fn create(app: &App, name: &str, contexts: &[String], is_read_only: bool) -> anyhow::Result<String> {
    ensure!(
        (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && !name.contains(char::is_control),
        "a key's name has 1 to {MAX_NAME_CHARS} characters, and no control character"
    );
    let ids = contexts.iter().filter_map(|typed| app.settings.context_id(Some(typed)).transpose());
    let ids: BTreeSet<String> = ids.collect::<Result<_, _>>()?;
    let (secret, digest) = sluza_server::new_key();
    let key = ApiKey {
        name: name.to_owned(),
        digest,
        contexts: (!ids.is_empty()).then(|| ids.into_iter().collect()),
        is_read_only,
        created_at: app.store.wall(),
        revoked_at: None,
    };
    ensure!(app.store.add_key(key).await?, "a key is called {name:?} already; choose another name, or revoke that one");
    Ok(secret)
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
