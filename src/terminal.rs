//! Standard error: notes, logs and the progress bar, kept from writing over each other.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use tracing::Level;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::{FilterExt, Targets};
use tracing_subscriber::prelude::*;

use crate::error_reports;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// It replaces standard error. It is opened for each line, so it can be renamed at any time.
static LOG_FILE: OnceLock<PathBuf> = OnceLock::new();

struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match LOG_FILE.get() {
            Some(file) => File::options().create(true).append(true).open(file)?.write(bytes),
            None => BARS.suspend(|| io::stderr().write(bytes)),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LogStyle {
    /// Warnings only.
    Command,
    /// More, and as JSON unless a person is watching.
    Service { forces_json: bool },
}

pub(crate) fn start_logging(style: LogStyle, file: Option<PathBuf>) {
    if let Some(file) = file {
        LOG_FILE.get_or_init(|| file);
    }
    let level = if style == LogStyle::Command { "warn" } else { "warn,sluza=info" };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(level));
    let is_terminal = io::stderr().is_terminal();
    let logs = tracing_subscriber::fmt::layer().with_target(false).with_writer(|| AboveBars);
    let logs = match style {
        LogStyle::Service { forces_json } if forces_json || !is_terminal => logs.json().flatten_event(true).boxed(),
        // The older console of Windows would print the colours' codes.
        _ => logs.with_ansi(is_terminal && cfg!(unix)).boxed(),
    };
    // Libraries log headers, links and query parameters at their lower levels, whatever RUST_LOG meant to ask for.
    let private = Targets::new().with_default(Level::WARN).with_target("sluza", Level::TRACE);
    tracing_subscriber::registry().with(logs.with_filter(filter.and(private))).with(error_reports::layer()).init();
}

/// A line for the person at the terminal. If even that cannot be written, there is nobody to tell.
pub(crate) fn say(note: impl Display) {
    let _ = AboveBars.write_all(format!("{note}\n").as_bytes());
}

/// Hidden unless standard error is a terminal.
pub(crate) fn progress_bar(length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:20} {pos}/{len} {wide_msg}").expect("a valid template");
    BARS.add(ProgressBar::new(length as u64).with_style(style))
}
