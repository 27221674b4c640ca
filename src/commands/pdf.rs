//! `sluza pdf`

use std::path::PathBuf;

use sluza_app::{AppError, NamedFile, UpoFile};
use sluza_domain::{Reason, ReasonCode};
use sluza_render::Languages;

use super::upo::TIMEOUT;
use crate::cli::{Global, one_of};
use crate::destination::Destination;
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{english, printable};
use crate::terminal::say;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluza pdf FV/1/2026\n  sluza pdf --upo --out proofs/ FV/1/2026 FV/2/2026")]
pub(crate) struct Args {
    /// Ids, invoice numbers or KSeF numbers, of stored or archived invoices
    #[arg(value_name = "ID", required = true)]
    invoices: Vec<String>,
    /// Write their UPOs instead
    #[arg(long)]
    upo: bool,
    /// A folder or, for one invoice, a file; - is standard output
    #[arg(long, alias = "dir", value_name = "PATH", default_value = ".")]
    out: PathBuf,
    /// The language of the labels
    #[arg(long, default_value = "pl", value_parser = one_of::<Languages>())]
    language: Languages,
    /// Look only in this context
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
}

async fn pdf_of(Instance { app, caller, .. }: &Instance, name: &str, args: &Args) -> Result<NamedFile, AppError> {
    match app.invoice_named(caller, name, args.context.as_deref()).await {
        Ok(invoice) if args.upo => {
            let UpoFile { file, why_not_own } = app.upo_pdf(caller, &invoice.id, TIMEOUT, args.language).await?;
            if why_not_own.is_some() {
                say("KSeF did not give the invoice's own UPO. This is its session's, which names other invoices too.");
            }
            Ok(file)
        }
        Ok(invoice) => app.invoice_pdf(caller, &invoice.id, args.language).await,
        Err(error @ AppError::Refused(Reason { code: ReasonCode::NotFound, .. })) if !args.upo => {
            match app.archived_in(caller, args.context.as_deref(), name).await {
                Err(AppError::Refused(_)) => Err(error),
                found => app.archived_pdf(caller, &found?, args.language).await,
            }
        }
        Err(error) => Err(error),
    }
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let instance =
        if args.upo { Instance::for_ksef(&global.config).await? } else { Instance::for_store(&global.config).await? };
    instance.settings.check_logos()?;
    let is_file = args.invoices.len() == 1 && args.out.extension().is_some_and(|own| own.eq_ignore_ascii_case("pdf"));
    let mut destination = Destination::new(args.out.clone(), !is_file);
    let mut exit = Exit::Done;
    for name in &args.invoices {
        match pdf_of(&instance, name, &args).await {
            Ok(file) => destination.write(&file.name, "pdf", &file.content)?,
            Err(AppError::Refused(reason)) => {
                say(format!("{}: {}.", printable(Some(name)), english(&reason)));
                exit = Exit::Refused;
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(exit)
}
