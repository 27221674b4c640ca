//! Scenarios in which the archive has to do one particular thing.

use std::time::Duration;

use sluza_domain::sync::{ArchiveFilter, Role, SyncPlan};
use sluza_domain::{Mode, State};
use sluza_engine::Engine;
use sluza_sandbox::{Config, Operation};
use tokio::time::{sleep, timeout};

use crate::run::file_elsewhere;
use crate::world::{self, CONTEXTS, World, in_virtual_time};

/// The buyer of every sample.
const US: &str = CONTEXTS[1];
const MINUTE: u64 = 60;
const HOUR: u64 = 3600;

struct Story {
    world: World,
    engine: Engine,
    plan: SyncPlan,
}

impl Story {
    /// A package holds ten invoices.
    async fn begin(faults: &[&str], sales: usize, purchases: usize) -> Self {
        let config = Config { export_size: 10, processing_time: Duration::from_secs(20), ..world::config(1) };
        let since = Some(config.start);
        let world = World::new(config, Duration::from_millis(20)..Duration::from_millis(80));
        faults.iter().for_each(|fault| world.sandbox.add_fault(fault.parse().unwrap()));
        for (serial, seller) in [vec![US; sales], vec![CONTEXTS[0]; purchases]].concat().into_iter().enumerate() {
            let xml = String::from_utf8(world::invoice(seller, &serial.to_string(), 1, None, Mode::Auto).invoice.bytes);
            let xml = xml.unwrap().replace("<NIP>7010002139</NIP><Nazwa>Młyn", "<NIP>BUYER</NIP><Nazwa>Młyn");
            world.sandbox.plant(xml.replace("BUYER", if seller == US { CONTEXTS[2] } else { US }), false).unwrap();
        }
        sleep(Duration::from_secs(5)).await;
        let plan = SyncPlan { context: Some(US.into()), nightly_roles: Vec::new(), since, ..SyncPlan::default() };
        Self { engine: world.engine("token").await, world, plan }
    }

    /// The sales and the purchases in the archive after so many seconds, which end as a crash would.
    async fn after(&self, seconds: u64) -> [usize; 2] {
        timeout(Duration::from_secs(seconds), self.engine.keep_in_sync(&self.plan)).await.unwrap_err();
        let all = self.engine.store().search_archive(&ArchiveFilter::default(), None, usize::MAX).await.unwrap();
        assert_eq!(self.world.sandbox.ledger().throttled, 0);
        [Role::Seller, Role::Buyer].map(|role| all.iter().filter(|invoice| invoice.roles.contains(&role)).count())
    }

    async fn troubles(&self) -> Vec<String> {
        self.engine.store().stalled_cursors().await.unwrap().into_iter().map(|(_, code)| code.to_string()).collect()
    }

    fn exports(&self) -> Vec<u16> {
        let calls = self.world.sandbox.calls().into_iter();
        calls.filter(|call| call.operation == Operation::StartExport).map(|call| call.status).collect()
    }
}

#[test]
fn a_crash_resumes_the_running_export_with_fresh_links() {
    in_virtual_time(async {
        let mut story = Story::begin(&["expired_links,skip=4,times=1", "corrupt_part,times=1"], 5, 0).await;
        story.plan.roles = vec![Role::Seller];
        assert_eq!(story.after(5).await, [0, 0]);
        story.engine = story.world.engine("token").await;
        assert_eq!((story.after(MINUTE).await, story.exports()), ([5, 0], vec![201]));
    });
}

#[test]
fn a_lone_backlog_gets_the_hours_exports_and_two_share_them() {
    in_virtual_time(async {
        // Spans touch, so each package after the first repeats one invoice.
        let lone = Story::begin(&[], 0, 1_000).await;
        assert_eq!(lone.after(HOUR - MINUTE).await, [0, 1 + 18 * 9]);
        assert_eq!(lone.after(HOUR).await, [0, 1 + 36 * 9]);
        assert!(
            lone.engine.store().cursors(None).await.unwrap()[0].high_water_mark + Duration::from_secs(20 * MINUTE)
                > lone.world.sandbox.now()
        );

        let both = Story::begin(&[], 1_000, 1_000).await;
        assert_eq!(both.after(2 * HOUR - MINUTE).await, [1 + 18 * 9; 2]);
    });
}

#[test]
fn stuck_exports_are_left_behind_without_filling_the_slots() {
    in_virtual_time(async {
        let story = Story::begin(&["stuck_export,seconds=20000"], 3, 3).await;
        assert_eq!(story.after(5 * HOUR).await, [0, 0]);
        assert_eq!((story.exports(), story.troubles().await), (vec![201; 6], vec!["export_stuck".to_owned(); 2]));
        story.world.sandbox.clear_faults();
        assert_eq!((story.after(HOUR).await, story.troubles().await), ([3, 3], vec![]));
    });
}

#[test]
fn a_cursor_that_cannot_move_is_reported_and_not_looped_on() {
    in_virtual_time(async {
        let mut story = Story::begin(&["same_instant"], 0, 0).await;
        let batch = (0..12).map(|serial| world::invoice(US, &serial.to_string(), 1, None, Mode::Batch));
        file_elsewhere(&story.world, batch.collect()).await;
        story.plan.roles = vec![Role::Seller];
        assert_eq!(story.after(3 * HOUR).await, [10, 0]);
        assert_eq!((story.exports().len(), story.troubles().await), (2, vec!["cursor_stuck".to_owned()]));
    });
}

#[test]
fn a_rescan_finds_what_the_mark_missed() {
    in_virtual_time(async {
        let mut story = Story::begin(&["behind_the_mark,skip=1,times=1,seconds=600"], 0, 0).await;
        let batch = (0..3).map(|serial| world::invoice(CONTEXTS[0], &serial.to_string(), 1, None, Mode::Batch));
        file_elsewhere(&story.world, batch.collect()).await;
        sleep(Duration::from_secs(10)).await;
        assert_eq!(story.after(HOUR).await, [0, 2]);
        story.plan.rescan = Some(Duration::from_secs(24 * HOUR));
        assert_eq!(story.after(20 * MINUTE).await, [0, 3]);
    });
}

#[test]
fn what_a_damaged_export_lacked_is_fetched_again() {
    for fault in ["damaged_metadata", "damaged_invoice"] {
        in_virtual_time(async {
            let story = Story::begin(&[fault, "bad_request,on=query_metadata"], 0, 8).await;
            assert_eq!(
                (story.after(5 * MINUTE).await, story.troubles().await.contains(&"data_missing".into())),
                ([0, 8], true)
            );

            story.world.sandbox.clear_faults();
            story.world.sandbox.add_fault(fault.parse().unwrap());
            assert_eq!((story.after(20 * MINUTE).await, story.troubles().await), ([0, 8], vec![]));
            let store = story.engine.store();
            let filter = ArchiveFilter { counterparty: Some("zegluga".into()), ..ArchiveFilter::default() };
            let found = store.search_archive(&filter, None, 99).await.unwrap();
            assert_eq!(found.len(), 8);
            for invoice in found {
                assert_eq!((&invoice.metadata.flaw, invoice.metadata.gross.is_some()), (&None, true));
                let held = story.world.sandbox.document(&invoice.metadata.ksef_number).unwrap();
                assert_eq!(store.archived_xml(&invoice).await.unwrap(), held);
            }
        });
    }
}

#[test]
fn failing_exports_are_reported_and_never_hold_filing_up() {
    in_virtual_time(async {
        let story = Story::begin(&["bad_gateway,on=start_export", "bad_gateway,on=query_metadata"], 3, 3).await;
        story.after(20 * MINUTE).await;
        assert_eq!(story.troubles().await, ["export_failing"; 2]);
        assert!(!story.engine.is_breaker_open());
        story.engine.submit(vec![world::invoice(US, "new", 1, None, Mode::Online)]).await.unwrap();
        let both = async { tokio::join!(story.engine.run(), story.engine.keep_in_sync(&story.plan)) };
        timeout(Duration::from_secs(30), both).await.unwrap_err();
        assert_eq!(world::records(story.engine.store()).await[0].state, State::Accepted);
    });
}
