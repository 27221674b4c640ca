//! The two promises, tried against version 0.1.0 itself. `scripts/upgrade` builds it, and runs these tests.

mod interface;
mod store;

use std::process::Command;

use crate::office::Office;

/// Version 0.1.0 with the given arguments, which are split at spaces.
fn old(office: &Office, arguments: &str) -> Command {
    let mut command = office.program(&std::env::var("SLUZA_RELEASED").expect("SLUZA_RELEASED is set"));
    command.args(arguments.split_whitespace());
    command
}

fn run_old(office: &Office, arguments: &str) -> crate::office::Ran {
    old(office, arguments).output().unwrap().into()
}
