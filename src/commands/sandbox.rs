//! `sluza sandbox`

use std::io::Write;
use std::time::Duration;

use anyhow::ensure;
use sluza_sandbox::{Config, Contract, Effect, Fault, Sandbox};
use strum::VariantArray;

use crate::cli::one_of;
use crate::exit::Exit;
use crate::signals;
use crate::terminal::say;

#[derive(clap::Args)]
#[command(after_help = after_help())]
pub(crate) struct Args {
    /// Port 0 takes any free one. The base URL is printed on standard output
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9000")]
    listen: String,
    /// The version of the ministry's API to imitate
    #[arg(long, default_value_t, value_parser = one_of::<Contract>())]
    contract: Contract,
    /// With contract 2.10, answer 410 on the routes that rev2 replaces, as KSeF will from 2027-06-15
    #[arg(long)]
    after_sunset: bool,
    /// Switch a fault on: EFFECT[,on=OPERATION][,rate=R][,skip=N][,times=N][,seconds=S][,code=C]
    #[arg(long = "fault", value_name = "FAULT")]
    faults: Vec<Fault>,
    /// From receiving an invoice, or closing a batch, to the result
    #[arg(long, value_name = "DURATION", default_value = "300ms", value_parser = sluza_http::parse_duration)]
    processing_time: Duration,
    /// Count calls that got 429 against the limit
    #[arg(long)]
    count_refused: bool,
    /// Double a block for each call made during it
    #[arg(long)]
    escalate_blocks: bool,
    /// Fix reference numbers and the draws of faults
    #[arg(long)]
    seed: Option<u64>,
}

fn after_help() -> String {
    let effects: String =
        Effect::VARIANTS.iter().map(|effect| format!("  {:<20}{}\n", effect.to_string(), effect.meaning())).collect();
    format!(
        "Effects:\n{effects}\nExample:\n  \
         sluza sandbox --fault lose_reply,on=send,rate=0.1 --fault throttle,times=1,seconds=30"
    )
}

pub(crate) async fn run(args: Args) -> anyhow::Result<Exit> {
    let Args { contract, processing_time, count_refused, escalate_blocks, .. } = args;
    ensure!(!args.after_sunset || contract == Contract::V2_10, "--after-sunset needs --contract 2.10");
    let default = Config::default();
    let sandbox = Sandbox::new(Config {
        contract,
        is_after_sunset: args.after_sunset,
        processing_time,
        count_refused,
        escalate_blocks,
        seed: args.seed.unwrap_or(default.seed),
        ..default
    });
    args.faults.into_iter().for_each(|fault| sandbox.add_fault(fault));

    let listener = super::serve::listen(&args.listen).await?;
    let address = listener.local_addr()?;
    writeln!(std::io::stdout(), "http://{address}/v2")?;
    say(format!(
        "A local KSeF {contract} is listening. Any token logs in. Its ledger is at http://{address}/sandbox/ledger"
    ));
    tokio::select! {
        served = sandbox.serve(listener) => served?,
        () = signals::stop_requested()? => {}
    }
    Ok(Exit::Done)
}
