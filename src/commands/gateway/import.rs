//! `sluza gateway import`

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use sluza_gateway::import::{MAX_FILE_BYTES, Options, PolicyFile, import};
use url::Url;

use crate::exit::Exit;
use crate::terminal::say;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    sluza gateway import policy.xml --named-value customer-calls=500 > sluza.toml\n  \
    sluza gateway import global.xml --route /orders=orders.xml --route /stock=stock.xml\n\n\
    Exit status: 0 all is carried over, 1 something is not, and is listed.")]
pub(crate) struct Args {
    /// Policies that apply to every request, the outermost scope first
    #[arg(value_name = "POLICY.xml", required_unless_present = "routes")]
    files: Vec<PathBuf>,
    /// The policy of the API at this path; repeat for several
    #[arg(long = "route", value_name = "PATH=POLICY.xml", value_parser = pair)]
    routes: Vec<(String, String)>,
    /// What {{NAME}} stands for; repeat for several
    #[arg(long = "named-value", value_name = "NAME=VALUE", value_parser = pair)]
    named_values: Vec<(String, String)>,
    /// The backend of policies that set none
    #[arg(long, value_name = "URL")]
    upstream: Option<Url>,
    /// Where the gateway will listen
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
}

fn pair(typed: &str) -> Result<(String, String), &'static str> {
    typed.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("it needs an =")
}

fn read(file: &Path, path: Option<String>) -> anyhow::Result<PolicyFile> {
    let (name, mut bytes) = (file.display().to_string(), Vec::new());
    let read = File::open(file).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    ensure!(
        read.with_context(|| format!("cannot read {name}"))? <= MAX_FILE_BYTES,
        "{name} is over {MAX_FILE_BYTES} bytes"
    );
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!has_errors, "{name} is not in UTF-8; save it again in that encoding");
    Ok(PolicyFile { name, text: text.into(), path })
}

pub(crate) fn run(Args { files, routes, named_values, upstream, listen }: Args) -> anyhow::Result<Exit> {
    let routes = routes.into_iter().map(|(path, file)| read(file.as_ref(), Some(path)));
    let files: Vec<PolicyFile> =
        files.iter().map(|file| read(file, None)).chain(routes).collect::<anyhow::Result<_>>()?;
    let imported = import(&files, &Options { named_values: named_values.into_iter().collect(), listen, upstream });
    io::stdout().write_all(imported.settings.as_bytes())?;
    imported.notes.iter().for_each(|note| say(format!("note: {note}")));
    imported.problems.iter().for_each(|problem| say(format!("not carried over: {problem}")));
    if imported.problems.is_empty() {
        say("Every policy is carried over.");
        return Ok(Exit::Done);
    }
    say("These settings do less than the policies. Do not use them before you have dealt with each line above.");
    Ok(Exit::Refused)
}
