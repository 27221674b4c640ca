//! `sluza qr`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context as _;
use serde_json::json;
use sluza_domain::invoice::{ImageFormat, QrCode};
use strum::VariantArray;

use crate::cli::Global;
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{english, write_json};
use crate::terminal::say;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluza qr FV/1/2026 --dir codes/")]
pub(crate) struct Args {
    /// Ids, invoice numbers or KSeF numbers
    #[arg(value_name = "ID", required = true)]
    invoices: Vec<String>,
    /// Where the images go. Their names start with the invoice's number
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    dir: PathBuf,
    /// Look only in this context
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let Instance { app, caller, .. } = &Instance::for_store(&global.config).await?;
    let mut exit = Exit::Done;
    for name in &args.invoices {
        let invoice = app.invoice_named(caller, name, args.context.as_deref()).await?;
        let mut files = Vec::new();
        // The end of the id tells apart two sellers' invoices with the same number.
        let number: String =
            invoice.number.chars().take(60).map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
        let stem = format!("{number}-{}", &invoice.id[invoice.id.len().saturating_sub(8)..]);
        for (code, format) in
            QrCode::VARIANTS.iter().flat_map(|code| ImageFormat::VARIANTS.iter().map(move |format| (code, format)))
        {
            let Some(image) = code.image(&invoice, *format) else { continue };
            let file = args.dir.join(format!("{stem}-{code}.{format}"));
            std::fs::create_dir_all(&args.dir)
                .and_then(|()| std::fs::write(&file, image))
                .with_context(|| format!("cannot write {}", file.display()))?;
            files.push(file.display().to_string());
        }
        if files.is_empty() {
            say(format!("Invoice {} is {}: {}.", invoice.id, invoice.state, english(&QrCode::Invoice.absence())));
            exit = Exit::Refused;
        } else if global.json {
            write_json(&mut io::stdout(), &json!({ "id": invoice.id, "number": invoice.number, "files": files }))?;
        } else {
            writeln!(io::stdout(), "{}", files.join("\n"))?;
        }
    }
    Ok(exit)
}
