//! Filing at the contract's ceiling: `cargo bench --bench filing [-- backlog online arrivals contexts files check
//! json]`.
//!
//! The first three run in virtual time, beside a plain client on the same seeds, and `contexts` beside the limit.
//! The others run the real binary, beside the ksef2 SDK and libxml2. Filing is judged by the sandbox's ledger.

#![allow(clippy::unwrap_used)]

use sluza_domain::ChangeKind;

mod checking;
mod files;
mod json;
#[path = "../../tests/simulation/many_contexts.rs"]
mod many_contexts;
mod plain;
#[path = "../../tests/end_to_end/sandbox_process.rs"]
mod sandbox_process;
#[path = "../common/versions.rs"]
mod versions;
#[path = "../../tests/simulation/world.rs"]
mod world;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sluza_domain::{Admission, Mode};
use sluza_engine::NewInvoice;
use sluza_sandbox::{Config, Contract, Operation};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::world::{CONTEXTS, World, in_virtual_time};

const HOUR: Duration = Duration::from_secs(3600);
const PROCESSING: Duration = Duration::from_secs(3);
const USUAL_LATENCY: Range<Duration> = Duration::from_millis(20)..Duration::from_millis(100);

/// So many invoices, arriving at once or at random at a rate a second, for so long.
#[derive(Clone)]
struct Work {
    count: usize,
    rate: Option<f64>,
    mode: Mode,
    length: Duration,
    latency: Range<Duration>,
    fault: Option<&'static str>,
}

#[derive(Clone, Copy)]
enum Filer {
    Sluza(Contract),
    Plain,
}

/// When each invoice arrived, and when its filer had its number, by its hash.
type Times = HashMap<String, (Timestamp, Option<Timestamp>)>;

impl Work {
    /// Hands each invoice to `take` at its time, and notes that time.
    async fn arrive(&self, world: &World, times: &std::cell::RefCell<Times>, take: impl AsyncFn(Vec<NewInvoice>)) {
        let (mut rng, mut at, mut wave) = (StdRng::seed_from_u64(1), Instant::now(), Vec::new());
        for serial in 0..self.count {
            at += self
                .rate
                .map_or(Duration::ZERO, |rate| Duration::from_secs_f64(-(1.0 - rng.random::<f64>()).ln() / rate));
            if self.rate.is_some() {
                sleep_until(at).await;
            }
            let new = world::invoice(CONTEXTS[0], &format!("FV/{serial}"), 100, None, self.mode);
            times.borrow_mut().insert(new.invoice.hash.to_string(), (world.sandbox.now(), None));
            wave.push(new);
            if self.rate.is_some() || wave.len() == 10_000 || serial + 1 == self.count {
                take(std::mem::take(&mut wave)).await;
            }
        }
        std::future::pending().await
    }

    async fn run(&self, filer: Filer) -> Outcome {
        let contract = if let Filer::Sluza(contract) = filer { contract } else { Contract::V2_9_0 };
        let world =
            World::new(Config { contract, processing_time: PROCESSING, ..world::config(1) }, self.latency.clone());
        self.fault.iter().for_each(|fault| world.sandbox.add_fault(fault.parse().unwrap()));
        let times = std::cell::RefCell::new(Times::new());
        let proved = match filer {
            Filer::Sluza(_) => self.run_sluza(&world, &times).await,
            Filer::Plain => {
                let client = plain::PlainClient::new(&world, &times);
                let _ = timeout(self.length, async {
                    tokio::join!(self.arrive(&world, &times, async |wave| client.take(wave)), client.run())
                })
                .await;
                times.borrow().values().filter(|(_, numbered)| numbered.is_some()).count()
            }
        };

        let ledger = world.sandbox.ledger();
        assert!(proved <= ledger.filed, "more invoices are claimed than the ledger has");
        let mut delays: Vec<f64> = times
            .take()
            .into_values()
            .map(|(arrived, numbered)| {
                numbered.map_or(f64::INFINITY, |at| at.duration_since(arrived).as_secs_f64() - PROCESSING.as_secs_f64())
            })
            .collect();
        delays.sort_by(f64::total_cmp);
        let sends =
            world.sandbox.calls().iter().filter(|call| call.operation == Operation::Send && call.status == 202).count();
        Outcome { proved, sends, throttled: ledger.throttled, duplicates: ledger.duplicates, delays }
    }

    /// Returns how many invoices end up with the ledger's number and a stored UPO.
    async fn run_sluza(&self, world: &World, times: &std::cell::RefCell<Times>) -> usize {
        let engine = world.engine("token").await;
        let hashes = std::cell::RefCell::new(BTreeMap::new());
        let submit = async |wave: Vec<NewInvoice>| {
            let names: Vec<String> = wave.iter().map(|new| new.invoice.hash.to_string()).collect();
            for (admission, name) in engine.submit(wave).await.unwrap().into_iter().zip(names) {
                let Admission::Queued(queued) = admission else { panic!("each invoice is new") };
                let key = queued.key;
                hashes.borrow_mut().insert(key, name);
            }
        };
        let follow_feed = async {
            let mut cursor = 0;
            // Only steady arrivals are timed.
            while self.rate.is_some() {
                sleep(Duration::from_millis(50)).await;
                if hashes.borrow().is_empty() {
                    continue;
                }
                for change in engine.store().changes_after(cursor, usize::MAX).await.unwrap() {
                    cursor = change.cursor;
                    if change.kind == ChangeKind::Accepted
                        && let Some(hash) = hashes.borrow_mut().remove(&change.invoice)
                    {
                        times.borrow_mut().get_mut(&hash).unwrap().1 = Some(world.sandbox.now());
                    }
                }
            }
        };
        let _ =
            timeout(self.length, async { tokio::join!(self.arrive(world, times, submit), engine.run(), follow_feed) })
                .await;

        let in_ledger: HashMap<String, String> = world
            .sandbox
            .ledger()
            .invoices
            .into_iter()
            .filter_map(|entry| Some((entry.ksef_number?, entry.hash)))
            .collect();
        let is_proved = |record: &&sluza_domain::InvoiceRecord| {
            record.has_upo
                && record.ksef_number.as_deref().and_then(|number| in_ledger.get(number))
                    == Some(&record.hash.to_string())
        };
        world::records(engine.store()).await.iter().filter(is_proved).count()
    }

    fn report(&self, title: &str, figure: impl Fn(&Outcome) -> String) {
        println!("\n{title}");
        for (name, filer) in [
            ("Sluza, 2.9.0", Filer::Sluza(Contract::V2_9_0)),
            ("Sluza, 2.6.1", Filer::Sluza(Contract::V2_6_1)),
            ("plain client", Filer::Plain),
        ] {
            let outcome = in_virtual_time(self.run(filer));
            println!(
                "  {name:<14}{}; {} × 429; {} duplicates",
                figure(&outcome),
                outcome.throttled,
                outcome.duplicates
            );
        }
    }
}

struct Outcome {
    proved: usize,
    sends: usize,
    throttled: usize,
    duplicates: usize,
    /// From arrival to the number, less KSeF's processing time, in ascending order.
    delays: Vec<f64>,
}

impl Outcome {
    fn delay(&self, share: f64) -> String {
        let delay = self.delays[((self.delays.len() as f64 * share).ceil() as usize).max(1) - 1];
        if delay.is_finite() { format!("{delay:.1} s") } else { "never".into() }
    }
}

fn contexts() {
    use many_contexts::{CALLS_A_SECOND, start_together, sync_rounds};
    println!("\nContexts that start together with one invoice each");
    for count in [500, 10_000] {
        let start = in_virtual_time(start_together(count));
        let [first, middle, last] = [0, count / 2, count - 1].map(|index| start.filed_after[index]);
        let share = 100.0 * start.calls_a_second / CALLS_A_SECOND;
        println!(
            "  {count:>6}: the first after {first:.1} s, half after {middle:.0} s, all after {last:.0} s; {share:.0}% \
             of the limit"
        );
    }
    println!("\nRounds of sync for sales and purchases");
    for (count, rounds) in [(1_000, 1), (10_000, 2)] {
        for (round, number) in in_virtual_time(sync_rounds(count, rounds)).into_iter().zip(1..) {
            let (minutes, calls) = (round.seconds / 60.0, round.calls_for_a_context);
            let share = 100.0 * calls * count as f64 / round.seconds / CALLS_A_SECOND;
            println!(
                "  {count:>6}, round {number}: {minutes:.1} min, {calls:.1} calls for each; {share:.0}% of the limit"
            );
        }
    }
}

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wants = |name: &str| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name);
    let usual =
        Work { count: 600_000, rate: None, mode: Mode::Auto, length: HOUR, latency: USUAL_LATENCY, fault: None };

    if wants("backlog") {
        usual.report("A backlog of 600,000, one hour", |outcome| format!("{} accepted with proof", outcome.proved));
    }
    if wants("online") {
        let latency = Duration::from_millis(20)..Duration::from_secs(2);
        let day = Work { count: 5_000, mode: Mode::Online, length: 24 * HOUR, latency, ..usual.clone() };
        let share = |outcome: &Outcome| {
            format!("{} sends, {:.1}% of 24 × 162", outcome.sends, outcome.sends as f64 / (24.0 * 1.62))
        };
        day.report("Online only, one day, latency from 20 ms to 2 s", share);
        Work { fault: Some("lose_reply,on=send,rate=0.02"), ..day }
            .report("The same, with 2% of the replies to sends lost", share);
    }
    if wants("arrivals") {
        for (rate, hours) in [(0.01, 24), (0.1, 6), (1.0, 3), (100.0, 2)] {
            let count = (rate * f64::from(hours * 3600)) as usize;
            let work = Work { count, rate: Some(rate), length: HOUR * hours * 11 / 10, ..usual.clone() };
            work.report(
                &format!("{rate} a second for {hours} h: time to the number, less KSeF's {PROCESSING:?}"),
                |outcome| {
                    format!("median {}, p99 {}, worst {}", outcome.delay(0.5), outcome.delay(0.99), outcome.delay(1.0))
                },
            );
        }
    }
    if wants("contexts") {
        contexts();
    }
    if wants("files") {
        files::run();
    }
    if wants("json") {
        json::run();
    }
    if wants("check") {
        checking::run();
    }
}
