//! The `sluza` command: arguments, the settings file, and the wiring between the crates.

use sluza_app::AppError;

use crate::cli::Cli;
use crate::exit::Exit;

mod cli;
mod commands;
mod destination;
mod error_reports;
mod exit;
mod input;
mod instance;
mod output;
mod progress;
mod schemas;
mod settings;
mod signals;
mod terminal;
#[cfg(windows)]
mod windows;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::Parser;

/// The gateway makes a few dozen small allocations for each request, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    #[cfg(windows)]
    let run = windows::run;
    ExitCode::from(run(Cli::parse()) as u8)
}

fn run(cli: Cli) -> Exit {
    terminal::start_logging(cli.log_style(), cli.log_file());
    let on_broken_pipe = cli.exit_on_broken_pipe();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(anyhow::Error::from).and_then(|runtime| runtime.block_on(cli.run()));
    let exit = result.unwrap_or_else(|error| {
        if is_broken_pipe(&error) {
            return on_broken_pipe;
        }
        terminal::say(format!("error: {error:#}"));
        Exit::Unusable
    });
    error_reports::flush();
    exit
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let io_error = match error.downcast_ref() {
        Some(AppError::File(error)) => Some(error),
        _ => error.downcast_ref::<std::io::Error>(),
    };
    io_error.is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
