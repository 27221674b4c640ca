//! Playing a scenario: the storm, then a calm phase that has to finish the work.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use rand::RngExt;
use sluza_domain::tenants::{Action, Actor, StoredContext};
use sluza_domain::{Admission, InvoiceRecord, ReasonCode, State};
use sluza_engine::{Engine, NewInvoice};
use sluza_sandbox::{CallRecord, Effect, Holding, Ledger, Rate};
use sluza_store::{InlineDatabase, Store};
use tokio::time::{Instant, sleep, sleep_until};

use crate::archive::{self, Snapshot};
use crate::faults::{FaultRates, Log, keep_running, syncing};
use crate::scenario::{Destiny, Happening, Scenario};
use crate::world::{self, OUR_IP, World};

/// Longer than the slowest processing that a scenario asks for.
pub(crate) const CALM: Duration = Duration::from_secs(14 * 3600);

/// All that the checkers may look at.
pub(crate) struct History {
    /// The invoices that `submit` acknowledged.
    pub(crate) acknowledged: Vec<(NewInvoice, Destiny)>,
    pub(crate) records: Vec<InvoiceRecord>,
    pub(crate) ledger: Ledger,
    pub(crate) holdings: Vec<Holding>,
    /// The archive at each event, and in the end.
    pub(crate) snapshots: Vec<Snapshot>,
    /// How many of the ledger's first entries are another program's.
    pub(crate) entries_of_others: usize,
    pub(crate) calls: Vec<CallRecord>,
    pub(crate) log: Log,
    pub(crate) lowered: Vec<(Timestamp, &'static str, &'static str, Rate)>,
    pub(crate) steps_until_done: usize,
    resumed_by_operator: usize,
    length: Duration,
}

pub(crate) fn run(scenario: Scenario) -> History {
    let log = Arc::new(Mutex::new(Log::default()));
    // The runtime takes its processes with it when it ends, and only then is the log complete.
    let history = world::in_virtual_time(play(scenario, log.clone()));
    History { log: std::mem::take(&mut log.lock().unwrap()), ..history }
}

async fn play(scenario: Scenario, log: Arc<Mutex<Log>>) -> History {
    let mut world = World::new(scenario.config, scenario.latency);
    world.auto_offline = scenario.auto_offline;
    let entries_of_others = file_elsewhere(&world, scenario.filed_by_others).await;
    scenario.faults.into_iter().for_each(|fault| world.sandbox.add_fault(fault));
    log.lock().unwrap().rates = scenario.rates;
    let front_desk = world.engine("token").await;
    for _ in 0..scenario.workers {
        tokio::spawn(keep_running(world.clone(), log.clone(), scenario.syncs.then(syncing)));
    }

    if scenario.has_unable_worker {
        let unable = world.engine("").await;
        unable.set_contexts(crate::scenario::contexts_without_credential());
        tokio::spawn(async move { unable.run().await });
    }
    let (began, mut acknowledged, mut lowered) = (Instant::now(), Vec::new(), Vec::new());
    let (store, mut snapshots) = (front_desk.store(), Vec::new());
    let mut removed = std::collections::BTreeSet::new();
    for (at, happening) in scenario.timeline {
        sleep_until(began + at).await;
        if scenario.syncs {
            snapshots.push(Snapshot::take(store).await);
            // Cycles are a quarter of an hour apart, and the storm is shorter.
            for cursor in store.cursors(None).await.unwrap().iter().filter(|cursor| cursor.wanted_at.is_none()) {
                store.request_sync(cursor, None).await.unwrap();
            }
        }
        match happening {
            Happening::Submit(wave) => {
                let is_removed = removed.contains(wave[0].0.options.context.as_str());
                let invoices = wave.iter().map(|(new, _)| new.clone()).collect();
                let admissions = submit(&front_desk, invoices, scenario.has_many_callers).await;
                let is_turned_away = |admission: &Admission| matches!(admission, Admission::Refused(why) if why.code == ReasonCode::NoContext);
                assert!(admissions.iter().all(|admission| is_turned_away(admission) == is_removed));
                let queued = admissions.iter().filter(|admission| matches!(admission, Admission::Queued(_))).count();
                assert_eq!(queued, if is_removed { 0 } else { wave.len() }, "each invoice is queued once");
                acknowledged.extend(wave.into_iter().filter(|_| !is_removed));
            }
            Happening::RemoveContext(context) => {
                removed.insert(context);
                store.remove_context(&context.into(), Actor::default().did(Action::ContextRemoved)).await.unwrap();
                cancel_some(store, &mut acknowledged, usize::MAX, |record| {
                    record.context.as_str() == context && !record.is_offline
                })
                .await;
            }
            Happening::AddContext(context) => {
                removed.remove(context);
                add_context(store, context).await;
                log.lock().unwrap().added_contexts.push(context);
            }
            Happening::ChangeCredential { reloads } => {
                let mut log = log.lock().unwrap();
                log.credential_changes += 1;
                log.reloads = reloads;
            }
            Happening::Cancel => cancel_some(store, &mut acknowledged, 1, |_| true).await,
            Happening::RotateKeys => world.sandbox.rotate_keys(),
            Happening::LowerLimit(context, group, rate) => {
                world.sandbox.set_rate(context, group, rate);
                lowered.push((world.sandbox.now(), context, group, rate));
            }
            Happening::LowerSessionSize(context, size) => world.sandbox.set_session_size(context, size),
            Happening::UseQuota(context, group, calls) => world.sandbox.use_quota(context, OUR_IP, group, calls),
            Happening::SetClock(seconds) => world.clock.error.store(seconds, Ordering::Relaxed),
            Happening::Outage(outage) => log.lock().unwrap().rates.outage = outage,
        }
    }

    world.sandbox.clear_faults();
    let scripted = log.lock().unwrap().rates.scripted;
    log.lock().unwrap().rates = FaultRates { scripted, ..FaultRates::default() };
    let changes = log.lock().unwrap().credential_changes;
    if changes > 0 {
        // Metadata has to settle what it can, before the operator does as the blocked invoices advise.
        sleep(Duration::from_secs(world.draw(|rng| rng.random_range(0..900)))).await;
        world.sandbox.grant(&crate::faults::token(changes), "Introspection");
    }
    let resumed_by_operator = finish(&front_desk).await;
    let (steps_until_done, length) = (log.lock().unwrap().steps, began.elapsed());
    // Whatever is still on its way, or asleep in a stalled process, gets its chance to do harm.
    let longest_stall = if scripted.is_some() { 60 } else { 330 };
    sleep(Duration::from_secs(longest_stall)).await;
    if scenario.syncs {
        snapshots.push(Snapshot::take(store).await);
        world.clock.error.store(0, Ordering::Relaxed);
        let needs_rescan = world.sandbox.ledger().faults.iter().any(|fault| fault.effect == Effect::BehindTheMark);
        archive::bring_up_to_date(store, needs_rescan).await;
        snapshots.push(Snapshot::take(store).await);
    }

    let (records, ledger, calls) =
        (world::records(front_desk.store()).await, world.sandbox.ledger(), world.sandbox.calls());
    History {
        acknowledged,
        records,
        ledger,
        holdings: world.sandbox.holdings(),
        snapshots,
        entries_of_others,
        calls,
        log: Log::default(),
        lowered,
        steps_until_done,
        resumed_by_operator,
        length,
    }
}

async fn submit(engine: &Engine, invoices: Vec<NewInvoice>, has_many_callers: bool) -> Vec<Admission> {
    if !has_many_callers {
        return engine.submit(invoices).await.unwrap();
    }
    let calls = invoices.iter().chain(&invoices).map(|new| engine.submit(vec![new.clone()]));
    join_all(calls).await.into_iter().flat_map(Result::unwrap).collect()
}

async fn cancel_some(
    store: &Store,
    acknowledged: &mut [(NewInvoice, Destiny)],
    mut count: usize,
    is_wanted: impl Fn(&InvoiceRecord) -> bool,
) {
    for record in world::records(store).await.iter().filter(|record| !record.state.is_settled() && is_wanted(record)) {
        let own = acknowledged.iter_mut().find(|(new, _)| new.invoice.hash == record.hash);
        if let Some((_, destiny @ Destiny::Filed)) = own.filter(|_| count > 0) {
            *destiny = Destiny::MaybeCancelled;
            store.cancel(record, "operator").await.unwrap();
            count -= 1;
        }
    }
}

async fn add_context(store: &Store, id: &str) {
    let context = store
        .stored_context(&id.into())
        .await
        .unwrap()
        .unwrap_or(StoredContext { id: id.into(), ..StoredContext::default() });
    let audit = Actor::default().did(Action::ContextCreated);
    assert!(
        store
            .save_context(sluza_store::ContextWrite {
                context,
                logo: None,
                added: Vec::new(),
                dropped: Vec::new(),
                audit
            })
            .await
            .unwrap()
    );
}

/// Files invoices from another address and store, and returns the number of ledger entries that made.
pub(crate) async fn file_elsewhere(world: &World, invoices: Vec<NewInvoice>) -> usize {
    if !invoices.is_empty() {
        let mut elsewhere = world.clone();
        (elsewhere.database, elsewhere.ip) = (InlineDatabase::new().unwrap(), [127, 0, 0, 2].into());
        let engine = elsewhere.engine("token").await;
        engine.submit(invoices).await.unwrap();
        tokio::select! {
            biased;
            () = engine.run() => {}
            _ = finish(&engine) => {}
        }
    }
    world.sandbox.ledger().invoices.len()
}

pub(crate) fn follows_its_original(record: &InvoiceRecord) -> bool {
    record.reason.as_ref().is_some_and(|reason| reason.code.name() == "original_blocked")
}

/// Waits until no context has work, resuming what is blocked as an operator would. Returns how many that was.
async fn finish(engine: &Engine) -> usize {
    let (began, store, mut resumed) = (Instant::now(), engine.store(), 0);
    while began.elapsed() < CALM {
        sleep(Duration::from_secs(1) + began.elapsed() / 10).await;
        let mut blocked = world::records(store).await;
        blocked.retain(|record| record.state == State::Blocked && !follows_its_original(record));
        resumed += store.retry(&blocked, None).await.unwrap();
        if store.contexts_with_work().await.unwrap().is_empty() {
            break;
        }
    }
    resumed
}

impl History {
    /// How much happened, by name, to show what a range of seeds has covered.
    pub(crate) fn counts(&self) -> BTreeMap<String, u64> {
        let mut counts = BTreeMap::from([
            ("invoices".to_owned(), self.acknowledged.len() as u64),
            ("issued offline".to_owned(), self.records.iter().filter(|record| record.is_offline).count() as u64),
            ("calls".to_owned(), self.calls.len() as u64),
            ("simulated minutes".to_owned(), self.length.as_secs() / 60),
            ("blocked, then resumed by the operator".to_owned(), self.resumed_by_operator as u64),
        ]);
        let faults = self.ledger.faults.iter().map(|fault| (format!("fault: {}", fault.effect), 1));
        let process_faults = self.log.process_faults.iter().map(|(_, _, process_fault)| {
            (format!("process_fault: {}", format!("{process_fault:?}").split('(').next().unwrap()), 1)
        });
        let throttles = self.calls.iter().filter_map(|call| Some((format!("429: {:?}", call.throttle?), 1)));
        let events = self.log.events.iter().map(|(event, count)| (format!("engine: {event:?}"), *count));
        for (name, count) in faults.chain(process_faults).chain(throttles).chain(events) {
            *counts.entry(name).or_default() += count;
        }
        counts
    }
}
