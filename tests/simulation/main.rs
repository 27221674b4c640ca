//! The real engine and store against the sandbox, in virtual time. A seed replays a run exactly.
//!
//! `SLUZA_SEEDS=0..10000 cargo test --release --test simulation -- seeds --nocapture` runs any range.
#![allow(clippy::unwrap_used)]

mod access_stories;
mod archive;
mod checkers;
mod contract;
mod faults;
mod many_contexts;
mod offline_stories;
mod run;
mod scenario;
mod selftest;
mod signatures;
mod stall_stories;
mod stories;
mod stripe;
mod sync_stories;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;

use crate::scenario::Scenario;

const CI_SEEDS: Range<u64> = 0..160;

fn seeds() -> Range<u64> {
    seeds_or(CI_SEEDS)
}

fn seeds_or(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("SLUZA_SEEDS") else { return usual };
    let number = |text: &str| text.parse::<u64>().expect("SLUZA_SEEDS is a seed, or a range such as 0..10000");
    text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(from, to)| number(from)..number(to))
}

/// Saves what the sandbox saw in the folder that `SLUZA_CALL_LOGS` names, so that two commits can be compared.
fn save_call_log(seed: u64, history: &run::History) {
    let Some(folder) = std::env::var_os("SLUZA_CALL_LOGS").map(std::path::PathBuf::from) else { return };
    let calls = history.calls.iter().map(|call| serde_json::to_string(call).unwrap());
    let ledger = history.ledger.invoices.iter().map(|entry| serde_json::to_string(entry).unwrap());
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(format!("{seed}.jsonl")), calls.chain(ledger).collect::<Vec<_>>().join("\n")).unwrap();
}

#[test]
fn seeds_keep_every_promise() {
    if std::env::var_os("RUST_LOG").is_some() {
        tracing_subscriber::fmt()
            .with_env_filter(tracing_subscriber::EnvFilter::from_default_env())
            .without_time()
            .init();
    }
    let outcomes: Vec<(Vec<String>, BTreeMap<String, u64>)> = seeds()
        .into_par_iter()
        .map(|seed| {
            let history = run::run(Scenario::from_seed(seed));
            save_call_log(seed, &history);
            (
                checkers::check(&history).into_iter().take(3).map(|breach| format!("seed {seed}: {breach}")).collect(),
                history.counts(),
            )
        })
        .collect();

    let mut totals: BTreeMap<&str, u64> = BTreeMap::new();
    for (name, count) in outcomes.iter().flat_map(|(_, counts)| counts) {
        *totals.entry(name).or_default() += count;
    }
    totals.iter().for_each(|(name, total)| println!("{total:>10}  {name}"));
    let breaches: Vec<&str> = outcomes.iter().flat_map(|(breaches, _)| breaches).map(String::as_str).collect();
    assert!(breaches.is_empty(), "{} seeds were run:\n{}", outcomes.len(), breaches.join("\n"));

    if seeds().count() >= CI_SEEDS.count() {
        for effect in <sluza_sandbox::Effect as strum::VariantArray>::VARIANTS {
            assert!(totals.contains_key(format!("fault: {effect}").as_str()), "no seed met {effect}");
        }
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..6 {
        let [first, second] = [(); 2].map(|()| {
            let mut history = run::run(Scenario::from_seed(seed));
            // A signature is random, and steers nothing.
            history.records.iter_mut().for_each(|record| record.qr_certificate = None);
            history
        });
        assert!(first.calls == second.calls && first.records == second.records, "seed {seed} took two courses");
    }
}

#[test]
fn a_crash_or_a_stall_at_any_single_step_loses_nothing() {
    let steps = run::run(Scenario::small(None)).steps_until_done;
    assert!(steps > 100, "the run has only {steps} steps");
    (0..steps).into_par_iter().for_each(|step| {
        for process_fault in
            [faults::ProcessFault::Crash, faults::ProcessFault::Stall(std::time::Duration::from_secs(40))]
        {
            let breaches = checkers::check(&run::run(Scenario::small(Some((step, process_fault)))));
            assert!(breaches.is_empty(), "{process_fault:?} at step {step}: {breaches:?}");
        }
    });
}
