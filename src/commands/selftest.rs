//! `sluza selftest`

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::Context;
use serde_json::json;
use sluza_app::{CheckResult, SelfTest, SelfTestRow, check_selftest_url, schema_host};
use sluza_engine::Execution;
use sluza_ksef::{Client, Environment, HttpTransport};
use sluza_store::{Store, SystemClock};
use url::Url;

use crate::cli::Global;
use crate::exit::Exit;
use crate::output::{printable, write_json};
use crate::signals;
use crate::terminal::say;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluza selftest\n  sluza selftest --base-url http://127.0.0.1:9000/v2")]
pub(crate) struct Args {
    /// Try this KSeF instead of the ministry's TEST, and contact no other
    #[arg(long, value_name = "URL")]
    base_url: Option<Url>,
}

pub(crate) async fn run(global: &Global, args: Args) -> anyhow::Result<Exit> {
    let schema_host = args.base_url.is_none().then(schema_host);
    let base_url = args.base_url.unwrap_or_else(|| Environment::Test.base_url());
    check_selftest_url(&base_url)?;
    // A password or a query in the address must not reach the report.
    let shown = base_url.origin().ascii_serialization() + base_url.path();
    say(format!("Sluza {} is trying {shown} with a made-up taxpayer.", env!("CARGO_PKG_VERSION")));

    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let test = SelfTest {
        transport: Arc::new(HttpTransport::new(Client::is_loopback(&base_url)).context("cannot set up HTTP")?),
        store: Store::open(folder.path(), "test", Arc::new(SystemClock::default())).await?,
        execution: Execution::Real,
        base_url,
        schema_host,
    };
    let mut results = Vec::new();
    let mut written = Ok(());
    let report = |row: SelfTestRow| {
        results.push(row.result);
        if written.is_ok() {
            written = show(row, global.json);
        }
    };
    tokio::select! {
        ran = test.run(report) => ran?,
        () = signals::stop_requested()? => return Ok(Exit::Pending),
    }
    written?;
    let [ok, warnings, failed] = [CheckResult::Ok, CheckResult::Warning, CheckResult::Failed]
        .map(|wanted| results.iter().filter(|result| **result == wanted).count());
    say(format!("{ok} ok, {warnings} with a warning, {failed} failed. The report holds nothing secret."));
    Ok(if failed == 0 { Exit::Done } else { Exit::Refused })
}

fn show(SelfTestRow { check, result, detail }: SelfTestRow, as_json: bool) -> io::Result<()> {
    match as_json {
        true => write_json(&mut io::stdout(), &json!({ "check": check, "result": result, "detail": detail })),
        false => writeln!(io::stdout(), "{result:<8} {check:<21} {}", printable(Some(&detail))),
    }
}
