//! `sluza convert`

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use futures_util::StreamExt;
use sluza_app::{PreviewError, Sources, Target};
use sluza_invoice::files::{self, InputFile};
use sluza_render::Languages;
use tokio::sync::mpsc;

use crate::cli::{Global, one_of};
use crate::destination::Destination;
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{english, printable};
use crate::settings::Settings;
use crate::terminal::say;

const FILES_AT_ONCE: usize = 8;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluza convert invoice.json --to pdf\n  sluza convert invoices/ --to json --out \
     converted/")]
pub(crate) struct Args {
    /// An invoice in XML or JSON, a folder or a ZIP; - reads standard input
    #[arg(value_name = "PATH", required_unless_present = "schema")]
    path: Option<PathBuf>,
    /// The format of the result
    #[arg(long, value_parser = one_of::<Target>(), required_unless_present = "schema")]
    to: Option<Target>,
    /// A file or, for a folder or a ZIP, a folder. By default, standard output, or the working folder for PDFs
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// For a PDF
    #[arg(long, default_value = "pl", value_parser = one_of::<Languages>())]
    language: Languages,
    /// The context whose seller and invoices are used, if the invoice does not tell
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
    /// Print the JSON Schema of an invoice, and exit
    #[arg(long, conflicts_with = "path")]
    schema: bool,
}

fn read_in_background(path: PathBuf, own: Vec<PathBuf>) -> mpsc::Receiver<InputFile> {
    let (sender, files) = mpsc::channel(FILES_AT_ONCE);
    let mut pass_on =
        move |file: InputFile| sender.blocking_send(file).map_or(ControlFlow::Break(()), ControlFlow::Continue);
    std::thread::spawn(move || files::read_all(&[path], &own, &mut pass_on));
    files
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let (Some(path), Some(target)) = (args.path, args.to) else {
        writeln!(io::stdout(), "{:#}", sluza_invoice::json_schema())?;
        return Ok(Exit::Done);
    };
    let settings = Settings::load_if_present(&global.config)?;
    let converter = settings.converter(Instance::directory(&settings).await, args.context.as_deref())?;
    settings.check_logos()?;
    let nbp = settings.nbp();
    let mut files = read_in_background(path.clone(), settings.own_paths());
    let instance = if settings.ksef().is_ok() { Instance::if_store_exists(settings).await? } else { None };
    let sources = Sources { store: instance.as_ref().map(|own| own.engine.store()), nbp: &nbp };

    let has_many = path.is_dir() || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip"));
    let default = if target == Target::Pdf && path != Path::new("-") { "." } else { "-" };
    let mut destination = Destination::new(args.out.unwrap_or(default.into()), has_many);
    let convert = async |InputFile { name, content }: InputFile| match content {
        Ok(bytes) => (name, converter.preview(bytes, (target, args.language), sources).await),
        Err(finding) => (name, Err(finding.into())),
    };
    let mut results = futures_util::stream::poll_fn(|task| files.poll_recv(task)).map(&convert).buffered(FILES_AT_ONCE);
    let mut exit = None;
    while let Some((name, result)) = results.next().await {
        let tell = |words: String| say(format!("{}: {}", printable(Some(&name)), printable(Some(&words))));
        let own_exit = match result {
            Ok(content) => destination.write(&name, &target.to_string(), &content).map(|()| Exit::Done)?,
            Err(PreviewError::Invalid(findings)) => {
                findings.iter().for_each(|finding| tell(english(finding)));
                Exit::Refused
            }
            Err(PreviewError::Waiting(reason)) => {
                tell(english(&reason));
                Exit::Pending
            }
            Err(PreviewError::Failed(error)) => return Err(error.into()),
        };
        exit = exit.filter(|earlier| *earlier == Exit::Refused || own_exit == Exit::Done).or(Some(own_exit));
    }
    ensure!(exit.is_some(), "there is no file in {}", path.display());
    Ok(exit.unwrap_or(Exit::Done))
}
