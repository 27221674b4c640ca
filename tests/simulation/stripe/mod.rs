//! Whole Stripe accounts, whose events come late, twice and out of order, to processes that crash.

mod account;
mod checker;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_lc_rs::hmac;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde_json::json;
use sluza_app::{App, Caller, Nbp, Stripe, StripeAddresses, check_alerts};
use sluza_domain::alerts::{AlertCondition, AlertEvaluator, AlertKind, Thresholds};
use sluza_domain::invoice::sources::Part;
use sluza_domain::{Directory, State};
use sluza_engine::Engine;
use sluza_sandbox::Config;
use sluza_store::StoreError;
use tokio::time::{Instant, sleep, sleep_until};

use self::account::{Account, Event};
use self::checker::Outcome;
use crate::faults::{FaultRates, Log, OtherWork, keep_running};
use crate::world::{self, CONTEXTS, World};

const CI_SEEDS: Range<u64> = 0..40;
const SECRET: &str = "whsec_simulated";

#[derive(Clone, Copy, Debug)]
struct Choices {
    files_when_paid: bool,
    corrects_voids: bool,
    corrects_prorations: bool,
    has_operator_acted: bool,
}

/// It has no key for Stripe's API and bills in złoty, so it calls nothing but the sandbox.
fn app(engine: Arc<Engine>, choices: Choices, folder: &Path) -> App {
    let settings = json!({
        "webhook_secret_file": "secret",
        "file_on": if choices.files_when_paid { "paid" } else { "finalized" },
        "on_void": if choices.corrects_voids { "correct" } else { "alert" },
        "on_proration": if choices.corrects_prorations { "correct" } else { "lines" },
    });
    let seller = toml::from_str("name = 'A'\naddress = 'B'").unwrap();
    let accounts = [(CONTEXTS[0].into(), seller, serde_json::from_value(settings).unwrap())];
    let nowhere: url::Url = "http://127.0.0.1:9".parse().unwrap();
    let addresses = StripeAddresses { stripe: nowhere.clone(), nbp: Nbp::new(nowhere.clone()), public_url: None };
    let mut directory = Directory::default();
    directory.add(CONTEXTS[0].into(), None).unwrap();
    let app = App::new(engine, directory, Nbp::new(nowhere), None);
    app.set_stripe(Stripe::new(addresses, false, accounts.into_iter(), folder).unwrap());
    app
}

/// Stripe repeats an event until it is answered, and sometimes after that.
async fn deliver(app: Arc<App>, world: World, at: Instant, body: String) {
    sleep_until(at).await;
    loop {
        let time = app.now().as_second();
        let tag =
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()), format!("{time}.{body}").as_bytes());
        let hex: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        match app.receive_stripe_event(CONTEXTS[0], &format!("t={time},v1={hex}"), body.as_bytes()).await {
            Ok(()) if world.draw(|rng| rng.random_bool(0.8)) => return,
            Err(sluza_app::AppError::Refused(reason)) => panic!("{reason:?}"),
            _ => sleep(Duration::from_millis(world.draw(|rng| rng.random_range(1..40_000)))).await,
        }
    }
}

/// Waits until nothing is under way, and returns the alerts.
async fn settle(engine: &Engine) -> Vec<AlertCondition> {
    let (began, store) = (Instant::now(), engine.store());
    while began.elapsed() < Duration::from_secs(1_800)
        && world::records(store).await.iter().any(|own| !own.state.is_settled())
    {
        sleep(Duration::from_secs(5)).await;
    }
    let mut evaluator = AlertEvaluator::new(Thresholds::default());
    for _ in 0..4 {
        sleep(Duration::from_secs(6)).await;
        check_alerts(&mut evaluator, engine).await.unwrap();
    }
    store.firing_alerts().await.unwrap().into_iter().map(|alert| alert.condition).collect()
}

/// Returns the breaches, and the names of what happened.
async fn play(seed: u64, folder: &Path) -> (Vec<String>, Vec<String>) {
    let rng = &mut StdRng::seed_from_u64(seed);
    // It is two minutes to midnight in Warsaw, so a payment can fall on the next day.
    let config = Config { start: "2026-12-01T22:58:00Z".parse().unwrap(), ..world::config(seed) };
    let account = Account::from_seed(rng, config.start.as_second());
    let mut choices = Choices {
        files_when_paid: rng.random(),
        corrects_voids: rng.random_bool(0.6),
        corrects_prorations: rng.random_bool(0.7),
        has_operator_acted: false,
    };
    let world = World::new(config, Duration::from_millis(20)..Duration::from_millis(900));
    world.sandbox.add_fault("lose_reply,on=send,rate=0.1".parse().unwrap());
    let log = Arc::new(Mutex::new(Log::default()));
    log.lock().unwrap().rates = FaultRates { crash: 0.02, stall: 0.005, failed_write: 0.02, ..FaultRates::default() };

    let own_folder = folder.to_owned();
    let converting: OtherWork = Arc::new(move |engine| {
        let app = app(engine, choices, &own_folder);
        Box::pin(async move { app.convert_stripe_drafts().await })
    });
    for _ in 0..2 {
        tokio::spawn(keep_running(world.clone(), log.clone(), Some(converting.clone())));
    }
    let operator = Arc::new(world.engine("token").await);
    let receiver = Arc::new(app(Arc::new(failing_engine(&world).await), choices, folder));
    let began = Instant::now();
    let deliveries = account.events.iter().map(|Event { at, kind, object }| {
        let delay = Duration::from_millis(if rng.random_bool(0.3) { rng.random_range(0..90_000) } else { 0 });
        let body = json!({ "type": kind, "data": { "object": object } }).to_string();
        deliver(receiver.clone(), world.clone(), began + *at + delay, body)
    });
    for delivery in deliveries.map(tokio::spawn).collect::<Vec<_>>() {
        delivery.await.unwrap();
    }
    world.sandbox.clear_faults();
    log.lock().unwrap().rates = FaultRates::default();

    let (mut breaches, mut happened) = (Vec::new(), Vec::new());
    for has_operator_acted in [false, true] {
        choices.has_operator_acted = has_operator_acted;
        let (alerts, records) = (settle(&operator).await, world::records(operator.store()).await);
        let outcome = Outcome { account: &account, choices, sandbox: &world.sandbox, alerts, records };
        breaches.extend(outcome.breaches().into_iter().map(|breach| format!("seed {seed}: {breach} ({choices:?})")));
        happened.extend(names(&outcome, has_operator_acted));
        let app = app(operator.clone(), choices, folder);
        for alert in outcome.alerts.iter().filter(|alert| alert.kind == AlertKind::FiledInvoiceVoided) {
            // Taking an invoice to zero also deals with its voided credit notes, which then need nothing.
            let _ = app.correct_void(&Caller::command_line(), &alert.cause).await;
        }
    }
    happened.extend(account.events.iter().map(|event| format!("event: {}", event.kind)));
    let faults = log.lock().unwrap().process_faults.clone();
    happened.extend(faults.iter().map(|(.., fault)| format!("{fault:?}").split('(').next().unwrap().to_owned()));
    (breaches, happened)
}

/// A failed commit also stands for a crash between two steps of taking an event.
async fn failing_engine(world: &World) -> Engine {
    loop {
        let own = world.clone();
        let before_commit = move || match own.draw(|rng| rng.random_bool(0.1)) {
            true => Err(StoreError::Database("simulated I/O error".into())),
            false => Ok(()),
        };
        if let Ok(engine) = world.engine_with("token", world.clone(), before_commit).await {
            return engine;
        }
    }
}

fn names(outcome: &Outcome<'_>, is_last: bool) -> Vec<String> {
    if !is_last {
        return outcome.alerts.iter().map(|alert| format!("alert: {}", <&str>::from(alert.kind))).collect();
    }
    let name = |record: &sluza_domain::InvoiceRecord| {
        let result =
            record.reason_code().filter(|_| record.state != State::Cancelled).map(|code| format!(" as {code}"));
        format!("{:?} {}{}", Part::of(record.source_id.as_deref().unwrap()), record.state, result.unwrap_or_default())
    };
    outcome.records.iter().map(name).collect()
}

#[test]
fn ksef_holds_what_stripe_billed_or_an_alert_names_the_difference() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("secret"), SECRET).unwrap();
    let seeds = crate::seeds_or(CI_SEEDS);
    let (breaches, happened): (Vec<_>, Vec<_>) =
        seeds.clone().into_par_iter().map(|seed| world::in_virtual_time(play(seed, folder.path()))).unzip();
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    happened.into_iter().flatten().for_each(|name| *counts.entry(name).or_default() += 1);
    counts.iter().for_each(|(name, count)| println!("{count:>10}  {name}"));
    let breaches = breaches.concat();
    assert!(breaches.is_empty(), "{}", breaches.join("\n"));
    let wanted = [
        "Crash",
        "Credit accepted",
        "Reversal accepted",
        "Reversal skipped as nothing_left",
        "Object cancelled",
        "Object skipped as unpaid",
        "Object skipped as original_voided",
        "alert: filed_invoice_voided",
        "alert: credit_of_voided_invoice",
        "alert: refund_not_corrected",
    ];
    for name in wanted.into_iter().filter(|_| seeds.clone().count() >= CI_SEEDS.count()) {
        assert!(counts.contains_key(name), "no seed met {name}");
    }
}
