//! `sluza encryption-key`

use std::io::{self, Write};

use sluza_app::{Resealed, new_encryption_key};

use crate::cli::Global;
use crate::exit::Exit;
use crate::instance::Instance;
use crate::terminal::say;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print a new key, and change nothing
    #[command(after_help = "Example:\n  sluza encryption-key new > encryption.key")]
    New,
    /// Put a new key first in encryption_key_file, and seal every secret with it, also while Sluza runs
    #[command(after_help = "Example:\n  sluza encryption-key rotate")]
    Rotate,
    /// Seal every secret with the first of the keys
    #[command(after_help = "Example:\n  sluza encryption-key reseal")]
    Reseal,
}

pub(crate) async fn run(global: &Global, command: Command) -> anyhow::Result<Exit> {
    if matches!(command, Command::New) {
        return Ok(writeln!(io::stdout(), "{}", new_encryption_key()).map(|()| Exit::Done)?);
    }
    let Instance { app, caller, .. } = &Instance::for_store(&global.config).await?;
    let Resealed { resealed, unreadable } = match command {
        Command::Rotate => app.rotate_encryption_key(caller).await?,
        _ => app.reseal(caller).await?,
    };
    say(format!("Secrets sealed anew: {resealed}. Keep the older keys for as long as you keep older backups."));
    if unreadable > 0 {
        say(format!("error: secrets that none of the keys opens: {unreadable}; `sluza doctor` names their contexts"));
        return Ok(Exit::Refused);
    }
    Ok(Exit::Done)
}
