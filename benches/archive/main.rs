//! The archive: `cargo bench --bench archive [-- backlog import month search]`.

#![allow(clippy::unwrap_used)]

mod import;
mod month;
mod search;
#[path = "../common/versions.rs"]
mod versions;
#[expect(dead_code, reason = "only filing needs all of it")]
#[path = "../../tests/simulation/world.rs"]
mod world;

use std::time::Duration;

use sluza_domain::sync::{Role, SyncPlan};
use sluza_invoice::sample::Sample;
use sluza_sandbox::{Config, Operation, Sandbox};
use tokio::time::timeout;

use crate::world::{CONTEXTS, World, in_virtual_time};

const BUYER: &str = CONTEXTS[1];

fn plant(sandbox: &Sandbox, count: u32) {
    for serial in 0..count {
        let (number, issued_on) = (&format!("FV/{serial}/2026"), jiff::civil::date(2026, 2, 2));
        let xml =
            Sample { seller: CONTEXTS[0], number, issued_on, net: serial * 7_919 % 9_000, corrects: None }.to_xml();
        sandbox.plant(xml, false).unwrap();
    }
}

/// All four roles are scheduled, and one has the backlog.
async fn backlog() {
    const HOUR: Duration = Duration::from_secs(3600);
    println!("\nA backlog of 400,000 purchases, with 30 s for each export at KSeF");
    let config = Config { processing_time: Duration::from_secs(30), ..world::config(1) };
    let plan = SyncPlan { context: Some(BUYER.into()), since: Some(config.start), ..SyncPlan::default() };
    let world = World::new(config, Duration::from_millis(20)..Duration::from_millis(100));
    plant(&world.sandbox, 400_000);
    tokio::time::sleep(Duration::from_secs(10)).await;
    let (engine, holdings, mut before) = (world.engine("token").await, world.sandbox.holdings(), 0);
    for hour in 1..=2 {
        timeout(HOUR, engine.keep_in_sync(&plan)).await.unwrap_err();
        let cursors = engine.store().cursors(None).await.unwrap();
        let mark = cursors.iter().find(|cursor| cursor.role == Role::Buyer).unwrap().high_water_mark;
        let copied = holdings.partition_point(|held| held.stored_at <= mark);
        for held in &holdings[before..copied] {
            let stored = engine.store().archived(&held.ksef_number).await.unwrap();
            assert_eq!(stored[0].metadata.hash.to_string(), held.hash);
        }
        let exports = world.sandbox.calls().iter().filter(|call| call.operation == Operation::StartExport).count();
        let (gained, throttled) = (copied - before, world.sandbox.ledger().throttled);
        println!(
            "  hour {hour}: {gained}, {:.1}% of 180,000; {exports} exports so far; {throttled} × 429",
            gained as f64 / 1800.0
        );
        before = copied;
    }
}

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts: [(&str, fn()); 4] = [
        ("backlog", || in_virtual_time(backlog())),
        ("import", import::run),
        ("month", month::run),
        ("search", search::run),
    ];
    parts
        .iter()
        .filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|own| own == name))
        .for_each(|(_, run)| run());
}
