//! `sluza demo`: the whole job against an embedded sandbox that misbehaves, judged by its ledger.

mod live;
mod walkthrough;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::anyhow;
use jiff::Timestamp;
use sluza_app::{InvoiceQuery, SubmitRequest};
use sluza_domain::{InvoiceRecord, Mode, Recovery};
use sluza_invoice::in_warsaw;
use sluza_invoice::sample::Sample;
use sluza_sandbox::{Config, Ledger, Sandbox};
use tokio::net::TcpListener;

use crate::exit::Exit;
use crate::instance::{Instance, Purpose};
use crate::progress::file_with_progress;
use crate::settings::Settings;
use crate::terminal::say;

const SELLER: &str = "5265877635";
/// Few enough to fit one minute's quota of online sends.
const ONLINE: u32 = 16;
/// Sessions are made small, so that there are several batches for things to happen to.
const BATCHES: u32 = 4;
const FAULTS: [&str; 8] = [
    "lose_reply,on=send,skip=2,times=1",
    "bad_gateway,on=send,skip=6,times=1",
    "throttle,on=send,skip=11,times=1,seconds=2",
    "lose_reply,on=close_batch,times=1",
    "bad_gateway,on=close_batch,skip=1,times=1",
    "lose_part,skip=3,times=1",
    "firewall_page,on=download_upo,times=1",
    "invoice_failure,skip=40,times=3,code=550",
];

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluza demo --count 5000\n  sluza demo --serve")]
pub(crate) struct Args {
    /// How many invoices to file
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(100..=40_000))]
    count: u32,
    /// Open the dashboard on live traffic instead
    #[arg(long, conflicts_with = "count")]
    serve: bool,
    /// Where the dashboard listens. Port 0 takes any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8400", requires = "serve")]
    listen: String,
}

/// Switches the faults on, serves the sandbox on loopback, and returns its base URL.
async fn start_sandbox(sandbox: &Sandbox, faults: &[&str]) -> anyhow::Result<String> {
    for fault in faults {
        sandbox.add_fault(fault.parse().map_err(|error: String| anyhow!(error))?);
    }
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let base_url = format!("http://{}/v2", listener.local_addr()?);
    tokio::spawn(sandbox.clone().serve(listener));
    Ok(base_url)
}

/// Each context is a NIP and a name.
async fn open(folder: &Path, base_url: &str, contexts: &[(&str, &str)], purpose: Purpose) -> anyhow::Result<Instance> {
    let contexts: String =
        contexts.iter().map(|(nip, name)| format!("[[contexts]]\nnip = '{nip}'\nname = '{name}'\n")).collect();
    let settings = format!(
        "[ksef]\nenvironment = 'test'\nxsd_check = false\nbase_url = '{base_url}'\n\
         [credentials]\ntoken_file = 'token'\n{contexts}"
    );
    std::fs::write(folder.join("token"), "demo")?;
    let instance = Instance::open(Settings::parse(&settings, &folder.join("sluza.toml"))?, purpose).await?;
    instance.read_credentials();
    Ok(instance)
}

pub(crate) async fn run(args: Args) -> anyhow::Result<Exit> {
    if args.serve {
        return live::run(&args.listen).await;
    }
    let began = Instant::now();
    let sandbox = Sandbox::new(Config::default());
    sandbox.set_session_size(SELLER, args.count.div_ceil(BATCHES) as usize);
    let (base_url, folder) = (start_sandbox(&sandbox, &FAULTS).await?, tempfile::tempdir()?);
    let instance = open(folder.path(), &base_url, &[(SELLER, "demo")], Purpose::Command).await?;
    let Instance { app, caller, engine, .. } = &instance;
    say(format!(
        "Filing {} invoices, {ONLINE} online and the rest in batches, with a local KSeF that misbehaves on purpose.",
        args.count
    ));

    app.refresh_limits(caller, &SELLER.into()).await?;
    let mut watch = app.watch().await?;
    let order = walkthrough::submit(&instance, folder.path(), &mut watch).await?;
    for (name, mode, serials) in [("till", Mode::Online, 2..=ONLINE), ("export", Mode::Auto, ONLINE + 1..=args.count)] {
        let mut submitter = app.submitter(caller, SubmitRequest { mode, ..SubmitRequest::default() }).await?;
        let paths = vec![write_invoices(&folder.path().join(name), serials)?];
        super::send::submit(&instance, &mut submitter, paths, &mut watch).await?;
    }
    if let Some(exit) = file_with_progress(app, watch, None).await? {
        return Ok(exit);
    }
    let invoices =
        app.list_invoices(caller, &InvoiceQuery { size: usize::MAX, ..InvoiceQuery::default() }).await?.items;
    let (ledger, out) = (sandbox.ledger(), &mut io::stdout());
    write_faults(out, &ledger)?;
    write_responses(out, &engine.recovery_counts())?;
    let is_right = write_verdict(out, &ledger, &invoices)? && invoices.len() == args.count as usize;
    walkthrough::show(out, &instance, &order).await?;
    writeln!(
        out,
        "\nDone in {:.1} s. To file your own invoices, start with `sluza init`.",
        began.elapsed().as_secs_f64()
    )?;
    Ok(if is_right { Exit::Done } else { Exit::Refused })
}

fn write_invoices(folder: &Path, serials: impl Iterator<Item = u32>) -> io::Result<PathBuf> {
    std::fs::create_dir(folder)?;
    let issued_on = in_warsaw(Timestamp::now()).date();
    for serial in serials {
        let sample = Sample {
            seller: SELLER,
            number: &format!("FV/{serial}/{}", issued_on.year()),
            issued_on,
            net: 100 + serial,
            corrects: None,
        };
        std::fs::write(folder.join(format!("{serial:05}.xml")), sample.to_xml())?;
    }
    Ok(folder.to_owned())
}

fn write_faults(out: &mut impl Write, ledger: &Ledger) -> io::Result<()> {
    let mut counts = BTreeMap::new();
    for fault in &ledger.faults {
        *counts.entry((fault.operation, fault.effect)).or_insert(0) += 1;
    }
    writeln!(out, "\nWhat went wrong")?;
    for ((operation, effect), count) in counts {
        let place = operation.map_or("processing".to_owned(), |operation| operation.to_string());
        let meaning = effect.meaning().replace("`seconds`", "a while").replace("`code`", "550");
        writeln!(out, "  {count:>3} × {place}: {meaning}")?;
    }
    Ok(())
}

fn write_responses(out: &mut impl Write, recovery_counts: &BTreeMap<Recovery, u64>) -> io::Result<()> {
    writeln!(out, "\nWhat Sluza did")?;
    for (event, count) in recovery_counts {
        let deed = match event {
            Recovery::Paused => "paused the quota for every worker until Retry-After had passed",
            Recovery::BreakerOpened => "stopped calling until KSeF answered a probe",
            Recovery::SendFound => "found an unanswered send by its hash, and did not send it again",
            Recovery::SessionFenced => "closed a session to prove that an unanswered send had not arrived",
            Recovery::CloseChecked => "read a batch's status instead of sending the batch again",
            Recovery::ClosedAgain => "closed a session again that was still open",
            Recovery::UploadedAgain => "uploaded a part again",
            Recovery::Replayed => "sent an invoice again, once KSeF had shown that it was not filed",
            Recovery::DuplicateCompared => "compared hashes after a status 440",
            Recovery::DownloadedAgain => "downloaded a part of an export again",
            Recovery::ExportAbandoned => "left a stuck export behind",
            Recovery::FoundByMetadata => "found an invoice by a metadata query",
            Recovery::ArchiveRepaired => "fetched the data that a damaged export had lacked",
            Recovery::MarkTakenBack => "went back for an invoice that an export had missed",
        };
        writeln!(out, "  {count:>3} × {deed}")?;
    }
    Ok(())
}

/// Prints the ledger's counts, and says whether they are as promised.
fn write_verdict(out: &mut impl Write, ledger: &Ledger, invoices: &[InvoiceRecord]) -> io::Result<bool> {
    let hashes: BTreeMap<&str, &str> =
        ledger.invoices.iter().filter_map(|entry| Some((entry.ksef_number.as_deref()?, entry.hash.as_str()))).collect();
    let agrees = |invoice: &&InvoiceRecord| {
        invoice.has_upo
            && invoice
                .ksef_number
                .as_deref()
                .and_then(|number| hashes.get(number))
                .is_some_and(|hash| *hash == invoice.hash.to_string())
    };
    let (matching, own_429s) = (invoices.iter().filter(agrees).count(), ledger.throttled - ledger.throttled_by_fault);
    writeln!(out, "\nThe sandbox's ledger")?;
    writeln!(out, "  {} filed, {} duplicates", grouped(ledger.filed), ledger.duplicates)?;
    writeln!(out, "  {} stored by Sluza with the ledger's KSeF number and a UPO", grouped(matching))?;
    writeln!(out, "  429s: {} forced, {own_429s} of Sluza's own making", ledger.throttled_by_fault)?;
    Ok(ledger.filed == invoices.len() && matching == invoices.len() && ledger.duplicates == 0 && own_429s == 0)
}

fn grouped(count: usize) -> indicatif::HumanCount {
    indicatif::HumanCount(count as u64)
}
