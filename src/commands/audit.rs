//! `sluza audit`

use std::io::{self, BufWriter, Write};

use jiff::civil::Date;
use sluza_app::AuditQuery;
use sluza_app::reports::AuditReport;
use sluza_domain::tenants::Action;
use sluza_invoice::warsaw_midnight;

use crate::cli::{Global, one_of};
use crate::exit::Exit;
use crate::instance::Instance;
use crate::output::{printable, warsaw_time, write_json};

const PAGE: usize = 2_000;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluza audit --since 2027-01-01\n  sluza audit --invoice FV/1/2027")]
pub(crate) struct Args {
    /// Only what concerns this context
    #[arg(long, value_name = "ID or NAME")]
    context: Option<String>,
    /// Only what concerns this invoice
    #[arg(long, value_name = "ID or NUMBER")]
    invoice: Option<String>,
    /// Only what this key or system user did
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// Only this action
    #[arg(long, value_parser = one_of::<Action>())]
    action: Option<Action>,
    /// Only on or after this day (YYYY-MM-DD, in Warsaw)
    #[arg(long, value_name = "DATE")]
    since: Option<Date>,
}

pub(crate) async fn run(
    global: &Global,
    Args { context, invoice, actor, action, since }: Args,
) -> anyhow::Result<Exit> {
    let Instance { app, caller, .. } = &Instance::for_store(&global.config).await?;
    let invoice = match invoice {
        Some(name) => Some(app.invoice_named(caller, &name, context.as_deref()).await?.id.to_string()),
        None => None,
    };
    let mut query =
        AuditQuery { context, invoice, actor, action, since: since.map(warsaw_midnight), cursor: None, size: PAGE };
    let mut out = BufWriter::new(io::stdout());
    loop {
        let page = app.audit(caller, &query).await?;
        for entry in &page.items {
            if global.json { write_json(&mut out, entry) } else { write_line(&mut out, entry) }?;
        }
        query.cursor = page.next_cursor;
        if query.cursor.is_none() {
            return Ok(out.flush().map(|()| Exit::Done)?);
        }
    }
}

fn write_line(out: &mut impl Write, entry: &AuditReport) -> io::Result<()> {
    let AuditReport { at, actor, channel, action, context, subject, detail, .. } = entry;
    let who = format!("{} ({channel})", printable(Some(actor)));
    let what: Vec<_> = [context, subject, detail].into_iter().flatten().map(|text| printable(Some(text))).collect();
    writeln!(out, "{}  {who:<24}  {action:<21}  {}", warsaw_time(*at), what.join("  "))
}
