//! The archive, checked against what the sandbox holds. No engine logic is used here.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use sluza_domain::sync::{ArchiveFilter, Role, SyncPlan};
use sluza_invoice::Hash;
use sluza_sandbox::{Effect, Holding};
use sluza_store::Store;
use tokio::time::{Instant, sleep};

use crate::run::{CALM, History};

/// A context, its role, a KSeF number, and the hash of the stored bytes.
type Row = (String, Role, String, String);

/// The archive at one moment.
pub(crate) struct Snapshot {
    marks: Vec<(String, Role, Timestamp)>,
    rows: Vec<Row>,
    /// The KSeF numbers of the invoices that still lack some of their data.
    damaged: BTreeSet<String>,
    purchases: Vec<(String, String)>,
}

/// It starts two windows back.
pub(crate) fn plan() -> SyncPlan {
    SyncPlan { since: "2026-08-01T00:00:00Z".parse().ok(), nightly_roles: Vec::new(), ..SyncPlan::default() }
}

impl Snapshot {
    /// The marks are read first, so whatever happens meanwhile can only add rows.
    pub(crate) async fn take(store: &Store) -> Self {
        let cursors = store.cursors(None).await.unwrap().into_iter();
        let (marks, mut rows) = (
            cursors.map(|cursor| (cursor.context.to_string(), cursor.role, cursor.high_water_mark)).collect(),
            Vec::new(),
        );
        let mut damaged = BTreeSet::new();
        for invoice in store.search_archive(&ArchiveFilter::default(), None, usize::MAX).await.unwrap() {
            if invoice.metadata.needs_repair || invoice.metadata.number.is_none() {
                damaged.insert(invoice.metadata.ksef_number.to_string());
            }
            let (hash, number) =
                (Hash::of(&store.archived_xml(&invoice).await.unwrap()), &invoice.metadata.ksef_number);
            rows.extend(
                invoice
                    .roles
                    .iter()
                    .map(|role| (invoice.context.to_string(), *role, number.to_string(), hash.to_string())),
            );
        }
        let purchases = store.purchases(None, 0, usize::MAX).await.unwrap().into_iter();
        Self {
            marks,
            rows,
            damaged,
            purchases: purchases.map(|(_, one)| (one.context.to_string(), one.metadata.ksef_number.0)).collect(),
        }
    }
}

/// Asks for a cycle, as `sluza sync` does, and waits until the workers have made it.
pub(crate) async fn bring_up_to_date(store: &Store, with_rescan: bool) {
    for cursor in store.cursors(None).await.unwrap() {
        store.request_sync(&cursor, with_rescan.then_some(cursor.since)).await.unwrap();
    }
    let began = Instant::now();
    while began.elapsed() < CALM
        && store.cursors(None).await.unwrap().iter().any(|cursor| {
            cursor.wanted_at.or(cursor.rescan_from).is_some()
                || cursor.error.as_ref().is_some_and(|error| error.code.name() == "data_missing")
        })
    {
        sleep(Duration::from_secs(1) + began.elapsed() / 10).await;
    }
}

fn rows_due(holdings: &[Holding], context: &str, role: Role, before: Timestamp) -> Vec<Row> {
    let is_party =
        |held: &&Holding| context == if role == Role::Seller { &held.seller } else { held.buyer.as_ref().unwrap() };
    let due = holdings.iter().filter(is_party).filter(|held| held.stored_at < before);
    due.map(|held| (context.to_owned(), role, held.ksef_number.clone(), held.hash.clone())).collect()
}

/// At every moment the archive equals the ledger up to the mark, each invoice once. In the end it has all.
pub(crate) fn the_copy_equals_the_ledger(history: &History) -> Vec<String> {
    // Where KSeF has broken the mark's guarantee, only the last re-scan makes the archive complete.
    let is_mark_sound = history.ledger.faults.iter().all(|fault| fault.effect != Effect::BehindTheMark);
    let mut breaches = Vec::new();
    for (index, Snapshot { marks, rows, damaged, purchases }) in history.snapshots.iter().enumerate() {
        let (is_last, held) = (index + 1 == history.snapshots.len(), rows.iter().collect::<BTreeSet<_>>());
        for (context, role, mark) in marks.iter().filter(|_| is_last || is_mark_sound) {
            let due = rows_due(&history.holdings, context, *role, if is_last { Timestamp::MAX } else { *mark });
            let missing = due.into_iter().filter(|row| !held.contains(row) && !damaged.contains(&row.2));
            breaches.extend(missing.map(|row| format!("not copied: {row:?}, with the mark at {mark}")));
        }
        breaches.extend(damaged.iter().filter(|_| is_last).map(|number| format!("not repaired: {number}")));
        let is_foreign = |row: &&Row| !rows_due(&history.holdings, &row.0, row.1, Timestamp::MAX).contains(row);
        breaches.extend(rows.iter().filter(|_| is_last).filter(is_foreign).map(|row| format!("wrong copy: {row:?}")));
        let bought: Vec<_> =
            held.iter().filter(|row| row.1 == Role::Buyer).map(|row| (row.0.clone(), row.2.clone())).collect();
        let mut announced = purchases.clone();
        announced.sort();
        if held.len() != rows.len() || (is_last && announced != bought) {
            breaches.push("copied twice: the archive or the feed of purchases is not one for one".to_owned());
        }
    }
    breaches
}
