//! Many contexts behind one address, measured by the sandbox's log. A benchmark runs these at a larger size.

use std::collections::BTreeSet;
use std::time::Duration;

use sluza_domain::Mode;
use sluza_domain::sync::{Role, SyncPlan};
use sluza_engine::{Context, Credential, Engine};
use sluza_ksef::ContextIdentifier;
use sluza_sandbox::Operation;
use tokio::time::sleep;

use crate::world::{self, World};

/// The limit of 75 calls a second for one address, less headroom.
pub(crate) const CALLS_A_SECOND: f64 = 67.0;

pub(crate) fn nip(serial: usize) -> String {
    (5_265_000_000 + serial).to_string()
}

pub(crate) fn new_world() -> World {
    World::new(world::config(1), Duration::from_millis(10)..Duration::from_millis(50))
}

pub(crate) async fn engine_of(world: &World, count: usize) -> Engine {
    let engine = world.engine("token").await;
    let context = |serial: usize| Context {
        id: ContextIdentifier::Nip(nip(serial)),
        credential: Credential::Token("token".into()),
        former: Vec::new(),
    };
    engine.set_contexts((0..count).map(context).collect());
    engine
}

pub(crate) struct Start {
    /// When KSeF received each invoice, in seconds from the start and in order.
    pub(crate) filed_after: Vec<f64>,
    pub(crate) calls_a_second: f64,
}

/// Every context starts with one invoice.
pub(crate) async fn start_together(count: usize) -> Start {
    let world = new_world();
    let engine = engine_of(&world, count).await;
    engine
        .submit((0..count).map(|serial| world::invoice(&nip(serial), "1", 1, None, Mode::Auto)).collect())
        .await
        .unwrap();
    let began = world.sandbox.now();
    tokio::select! {
        () = engine.run() => {}
        () = async { while world.sandbox.ledger().filed < count { sleep(Duration::from_secs(5)).await } } => {}
    }
    let ledger = world.sandbox.ledger();
    assert_eq!((ledger.duplicates, ledger.throttled), (0, 0));
    let filed_after: Vec<f64> =
        ledger.invoices.iter().map(|entry| entry.received_at.duration_since(began).as_secs_f64()).collect();
    let last = ledger.invoices[count - 1].received_at;
    let calls = world.sandbox.calls().iter().filter(|call| call.at <= last && !call.counter.is_empty()).count();
    Start { calls_a_second: calls as f64 / filed_after[count - 1], filed_after }
}

pub(crate) struct Round {
    pub(crate) seconds: f64,
    pub(crate) calls_for_a_context: f64,
}

/// With the default plan and no invoices: the first round of sales and purchases and, if asked for, the next one.
pub(crate) async fn sync_rounds(count: usize, rounds: usize) -> Vec<Round> {
    let world = new_world();
    let engine = engine_of(&world, count).await;
    let mut plan = SyncPlan::default();
    if rounds > 1 {
        plan.nightly_roles.clear();
    }
    let measure = async {
        let mut measured = Vec::new();
        let mut since = world.sandbox.now();
        for _ in 0..rounds {
            let ended = loop {
                sleep(Duration::from_secs(1 + count as u64 / 200)).await;
                let cursors = engine.store().cursors(None).await.unwrap();
                let ends: BTreeSet<_> =
                    cursors.iter().filter(|cursor| cursor.role <= Role::Buyer).map(|cursor| cursor.synced_at).collect();
                if ends.first().is_some_and(|first| *first > Some(since)) {
                    break ends.last().unwrap().unwrap();
                }
            };
            let mut calls = world.sandbox.calls();
            calls.retain(|call| call.at > since && call.at <= ended);
            assert!(calls.iter().all(|call| call.status != 429));
            assert!(calls.iter().any(|call| call.operation == Operation::QueryMetadata));
            measured.push(Round {
                seconds: ended.duration_since(calls[0].at).as_secs_f64(),
                calls_for_a_context: calls.len() as f64 / count as f64,
            });
            since = ended + Duration::from_secs(1);
        }
        measured
    };
    tokio::select! {
        () = engine.keep_in_sync(&plan) => unreachable!(),
        measured = measure => measured,
    }
}
