//! The command line.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use strum::VariantNames;

use crate::commands::*;
use crate::exit::Exit;
use crate::terminal::LogStyle;

/// Files invoices with KSeF exactly once, as fast as its quotas allow, and guards an API with exact quotas.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 all done, 1 something rejected or blocked, 2 wrong usage or settings, 3 still pending."
)]
pub(crate) struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
pub(crate) struct Global {
    /// The settings file
    #[arg(long, global = true, value_name = "FILE", default_value = crate::settings::DEFAULT_FILE)]
    pub(crate) config: PathBuf,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Run as a Windows service, and log to sluza.log beside the settings file
    #[cfg(windows)]
    #[arg(long, global = true)]
    service: bool,
}

#[derive(Subcommand)]
enum Command {
    /// File generated invoices with an embedded, faulty sandbox, and show the result
    Demo(demo::Args),
    /// Write a commented settings file
    Init(init::Args),
    /// Check settings, credentials, the clock, the store and the connection, and say what to fix
    Doctor(doctor::Args),
    /// Try what Sluza relies on against KSeF TEST, with a made-up taxpayer. Needs no settings
    Selftest(selftest::Args),
    /// Check invoices without sending them
    Check(check::Args),
    /// Convert invoices from JSON or XML to JSON, XML or PDF, without filing them
    Convert(convert::Args),
    /// Queue invoices, work the queue, and wait for their results
    Send(send::Args),
    /// List invoices, or show one with its attempts
    Status(status::Args),
    /// Print an invoice's UPO
    Upo(upo::Args),
    /// Write the PDFs of stored or archived invoices, or of their UPOs
    Pdf(pdf::Args),
    /// Write invoices' QR codes as SVG and PNG
    Qr(qr::Args),
    /// Resume blocked or skipped invoices. Nothing is sent again while its outcome is unknown
    Retry(retry::Args),
    /// Withdraw queued or blocked invoices that KSeF does not have, and free their numbers
    Cancel(cancel::Args),
    /// Note that rejected invoices or refused files need nothing more
    Dismiss(dismiss::Args),
    /// Show limits, use and pauses for each group
    Limits(limits::Args),
    /// Manage the announced outages that move deadlines
    #[command(subcommand)]
    Outage(outage::Command),
    /// Bring the archive of what KSeF holds up to date
    Sync(sync::Args),
    /// Search, show or export the archive
    Archive(Box<archive::Args>),
    /// Compare a month as Sluza filed it with what KSeF holds
    Verify(verify::Args),
    /// Make, list and look up collective identifiers, for transfers that pay several invoices
    #[command(subcommand)]
    CollectiveId(collective_id::Command),
    /// Run the HTTP API, the workers, scheduled sync and the dashboard
    Serve(serve::Args),
    /// Preview or catch up on Stripe's invoices
    #[command(subcommand)]
    Stripe(stripe::Command),
    /// Manage the API's keys
    #[command(subcommand)]
    Key(key::Command),
    /// Manage the contexts that are kept in the store
    #[command(subcommand)]
    Context(Box<context::Command>),
    /// Get, list and revoke KSeF certificates
    #[command(subcommand)]
    Certificate(certificate::Command),
    /// Make or rotate the key that seals the secrets in the store
    #[command(subcommand)]
    EncryptionKey(encryption_key::Command),
    /// Show who did what, the newest first
    Audit(audit::Args),
    /// Copy the SQLite store to a file, also while Sluza runs
    Backup(backup::Args),
    /// Move the SQLite store to PostgreSQL
    Migrate(migrate::Args),
    /// Manage the ministry's XSDs
    #[command(subcommand)]
    Schemas(schemas::Command),
    /// Guard an API with the eConnect policy: JWT validation, then exact quotas
    Gateway(gateway::Args),
    /// Pace the calls of KSeF or eConnect clients that you already have
    Pace(pace::Args),
    /// Run a local KSeF for tests
    Sandbox(sandbox::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Cli {
    pub(crate) fn is_service(&self) -> bool {
        #[cfg(windows)]
        return self.global.service;
        #[cfg(not(windows))]
        false
    }

    /// A Windows service has no standard error.
    pub(crate) fn log_file(&self) -> Option<PathBuf> {
        self.is_service().then(|| self.global.config.with_file_name("sluza.log"))
    }

    pub(crate) fn log_style(&self) -> LogStyle {
        match self.command {
            Command::Serve(_) | Command::Pace(_) => LogStyle::Service { forces_json: self.global.json },
            _ => LogStyle::Command,
        }
    }

    /// In `sluza limits | head`, the reader has all that it wanted. A check that was cut short has shown nothing.
    pub(crate) fn exit_on_broken_pipe(&self) -> Exit {
        use Command as C;
        match self.command {
            C::Demo(_) | C::Doctor(_) | C::Selftest(_) | C::Verify(_) | C::Convert(_) | C::Pdf(_) | C::Qr(_) => {
                Exit::Unusable
            }
            _ => Exit::Done,
        }
    }

    pub(crate) async fn run(self) -> anyhow::Result<Exit> {
        let global = &self.global;
        match self.command {
            Command::Demo(args) => demo::run(args).await,
            Command::Init(args) => init::run(global, &args),
            Command::Doctor(args) => doctor::run(global, args).await,
            Command::Selftest(args) => selftest::run(global, args).await,
            Command::Check(args) => check::run(global, args).await,
            Command::Convert(args) => convert::run(global, args).await,
            Command::Schemas(command) => schemas::run(global, command).await,
            Command::Send(args) => send::run(global, args).await,
            Command::Status(args) => status::run(global, args).await,
            Command::Upo(args) => upo::run(global, args).await,
            Command::Pdf(args) => pdf::run(global, args).await,
            Command::Qr(args) => qr::run(global, args).await,
            Command::Outage(command) => outage::run(global, command).await,
            Command::Retry(args) => retry::run(global, args).await,
            Command::Cancel(args) => cancel::run(global, args).await,
            Command::Dismiss(args) => dismiss::run(global, args).await,
            Command::Limits(args) => limits::run(global, args).await,
            Command::Sync(args) => sync::run(global, args).await,
            Command::Archive(args) => archive::run(global, *args).await,
            Command::Verify(args) => verify::run(global, args).await,
            Command::CollectiveId(command) => collective_id::run(global, command).await,
            Command::Migrate(args) => migrate::run(global, args).await,
            Command::Serve(args) => serve::run(global, args).await,
            Command::Stripe(command) => stripe::run(global, command).await,
            Command::Key(command) => key::run(global, command).await,
            Command::Context(command) => context::run(global, *command).await,
            Command::Certificate(command) => certificate::run(global, command).await,
            Command::EncryptionKey(command) => encryption_key::run(global, command).await,
            Command::Audit(args) => audit::run(global, args).await,
            Command::Backup(args) => backup::run(global, &args),
            Command::Gateway(args) => gateway::run(global, args).await,
            Command::Pace(args) => pace::run(global, args).await,
            Command::Completions(args) => completions::run(&args),
            Command::Sandbox(args) => sandbox::run(args).await,
        }
    }
}

#[derive(Args, Default)]
pub(crate) struct WaitArgs {
    /// Only queue, for the next `send` or `serve` to file
    #[arg(long, conflicts_with = "timeout")]
    pub(crate) no_wait: bool,
    /// Stop waiting after this long, such as 90s or 10m. What is pending stays queued
    #[arg(long, value_name = "DURATION", value_parser = sluza_http::parse_duration)]
    pub(crate) timeout: Option<Duration>,
}

/// Parses an enum by its variants' names, which `--help` then lists.
pub(crate) fn one_of<T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static>()
-> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse::<T>())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn check_examples(command: &clap::Command, name: &str) {
        command.get_subcommands().for_each(|inner| check_examples(inner, &format!("{name} {}", inner.get_name())));
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples: Vec<&str> = help.lines().map(str::trim).filter(|line| line.starts_with(name)).collect();
        assert!(command.has_subcommands() || !examples.is_empty(), "{name} has no example");
        for example in examples {
            // Every other piece is within quotes.
            let pieces = example.split(['>', '#']).next().unwrap().split('\'').enumerate();
            let words = pieces.flat_map(
                |(index, piece)| if index % 2 == 1 { vec![piece] } else { piece.split_whitespace().collect() },
            );
            assert!(Cli::try_parse_from(words).is_ok(), "{example}");
        }
    }

    #[test]
    fn each_command_has_an_example_that_parses() {
        check_examples(&Cli::command(), "sluza");
    }
}
