//! Single courses of events whose ending is part of the design, and which random seeds would not pin down.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use sluza_domain::{Admission, Mode};
use sluza_engine::{Engine, NewInvoice};
use sluza_sandbox::{Operation, Rate};
use tokio::time::{sleep, timeout};

use crate::run::file_elsewhere;
use crate::world::{self, CONTEXTS, World, in_virtual_time};

pub(crate) const MINUTE: u64 = 60;
pub(crate) const HOUR: u64 = 3600;

pub(crate) struct Story {
    pub(crate) world: World,
    pub(crate) engine: Engine,
}

pub(crate) fn invoice(number: &str, mode: Mode) -> NewInvoice {
    world::invoice(CONTEXTS[0], number, 100, None, mode)
}

impl Story {
    pub(crate) async fn begin(token: &str, faults: &[&str], invoices: Vec<NewInvoice>) -> Self {
        Self::with(world::config(1), token, faults, invoices).await
    }

    pub(crate) async fn with(
        config: sluza_sandbox::Config,
        token: &str,
        faults: &[&str],
        invoices: Vec<NewInvoice>,
    ) -> Self {
        let world = World::new(config, Duration::from_millis(20)..Duration::from_millis(80));
        faults.iter().for_each(|fault| world.sandbox.add_fault(fault.parse().unwrap()));
        let engine = world.engine(token).await;
        engine.submit(invoices).await.unwrap();
        Self { world, engine }
    }

    /// Each invoice's state, or its reason code if it has one, after working for so many seconds.
    pub(crate) async fn after(&self, seconds: u64) -> Vec<String> {
        timeout(Duration::from_secs(seconds), self.engine.run()).await.unwrap_err();
        let records = world::records(self.engine.store()).await;
        records
            .into_iter()
            .map(|record| record.reason.map_or(<&str>::from(record.state).to_owned(), |reason| reason.code.to_string()))
            .collect()
    }

    pub(crate) async fn retry_all(&self) {
        self.engine.store().retry(&world::records(self.engine.store()).await, None).await.unwrap();
    }

    pub(crate) fn statuses(&self) -> Vec<u16> {
        self.world.sandbox.ledger().invoices.iter().map(|entry| entry.status).collect()
    }

    pub(crate) fn calls(&self, operation: Operation) -> usize {
        self.world.sandbox.calls().iter().filter(|call| call.operation == operation).count()
    }
}

#[test]
fn five_failed_attempts_in_five_sessions_block_until_an_operator_retries() {
    in_virtual_time(async {
        let story = Story::begin("token", &["invoice_failure,times=5"], vec![invoice("1", Mode::Online)]).await;
        assert_eq!(story.after(15 * MINUTE).await, ["queued"]);
        assert_eq!(story.after(HOUR).await, ["attempts_exhausted"]);
        assert_eq!((story.statuses(), story.calls(Operation::OpenOnline)), (vec![550; 5], 5));
        story.retry_all().await;
        assert_eq!(story.after(MINUTE).await, ["accepted"]);
    });
}

#[test]
fn five_429s_on_one_send_block_it_and_use_no_attempt() {
    in_virtual_time(async {
        let story =
            Story::begin("token", &["throttle,on=send,times=5,seconds=100"], vec![invoice("1", Mode::Online)]).await;
        assert_eq!(story.after(20 * MINUTE).await, ["rate_limited"]);
        story.retry_all().await;
        assert_eq!(story.after(MINUTE).await, ["accepted"]);
        let attempts = story.engine.store().attempts(world::records(story.engine.store()).await[0].key).await.unwrap();
        assert_eq!(attempts.iter().map(|attempt| attempt.throttled).collect::<Vec<_>>(), [5]);
    });
}

#[test]
fn an_invoice_stuck_at_150_is_blocked_after_a_day_and_settles_by_itself() {
    for mode in [Mode::Online, Mode::Batch] {
        in_virtual_time(async {
            let correction = world::invoice(CONTEXTS[0], "K1", 100, Some("1"), mode);
            let story =
                Story::begin("token", &["slow_processing,times=1,seconds=91000"], vec![correction, invoice("1", mode)])
                    .await;
            assert_eq!(story.after(23 * HOUR).await, ["queued", "submitting"]);
            assert_eq!(story.after(HOUR + 10 * MINUTE).await, ["original_blocked", "no_result"]);
            assert_eq!(story.after(2 * HOUR).await, ["accepted", "accepted"]);
            assert_eq!(story.statuses(), [200, 200]);
        });
    }
}

#[test]
fn a_long_outage_blocks_nothing_and_is_probed_twice_a_minute() {
    in_virtual_time(async {
        let story = Story::begin("token", &["unavailable"], vec![invoice("1", Mode::Online)]).await;
        assert_eq!(story.after(26 * HOUR).await, ["queued"]);
        assert!(story.world.sandbox.ledger().faults.len() <= 26 * 120 + 5);
        story.world.sandbox.clear_faults();
        assert_eq!(story.after(MINUTE).await, ["accepted"]);
    });
}

#[test]
fn a_refused_login_or_permission_blocks_the_queue_until_the_file_comes_again() {
    for (token, code) in [("invalid", "login_failed"), ("powerless", "login_failed"), ("readonly", "forbidden")] {
        in_virtual_time(async {
            let invoices = || vec![invoice("1", Mode::Online), invoice("2", Mode::Auto), invoice("3", Mode::Auto)];
            let mut story = Story::begin(token, &[], invoices()).await;
            assert_eq!(story.after(MINUTE).await, [code; 3]);
            assert_eq!(story.calls(Operation::TokenLogin), 1);

            story.engine = story.world.engine("fixed").await;
            // A login that works resumes all that a failed one blocked. A 403 may outlast it.
            let again = if code == "forbidden" { invoices() } else { invoices().split_off(2) };
            story.engine.submit(again).await.unwrap();
            assert_eq!(story.after(MINUTE).await, ["accepted"; 3]);
        });
    }
}

#[test]
fn a_440_that_cannot_be_compared_is_blocked_and_a_retry_does_not_resend() {
    in_virtual_time(async {
        let mut story = Story::begin("writeonly", &["wrong_original"], vec![invoice("1", Mode::Online)]).await;
        file_elsewhere(&story.world, vec![invoice("1", Mode::Online)]).await;
        assert_eq!(story.after(MINUTE).await, ["duplicate_unverified"]);

        story.engine = story.world.engine("may read").await;
        story.retry_all().await;
        assert_eq!(story.after(MINUTE).await, ["accepted"]);
        assert_eq!(story.statuses(), [200, 440]);
    });
}

#[test]
fn rejected_bytes_may_come_again_and_free_their_number() {
    in_virtual_time(async {
        let story =
            Story::begin("token", &["invoice_failure,times=2,code=450"], vec![invoice("1", Mode::Online)]).await;
        assert_eq!(story.after(MINUTE).await, ["invalid_invoice"]);
        story.engine.submit(vec![invoice("1", Mode::Online)]).await.unwrap();
        assert_eq!(story.after(MINUTE).await, ["invalid_invoice"]);
        story.engine.submit(vec![world::invoice(CONTEXTS[0], "1", 200, None, Mode::Online)]).await.unwrap();
        assert_eq!(story.after(MINUTE).await, ["invalid_invoice", "accepted"]);
        assert_eq!(story.statuses(), [450, 450, 200]);
        let again = story.engine.submit(vec![invoice("1", Mode::Online)]).await.unwrap();
        assert!(matches!(again[..], [Admission::Conflict { .. }]));
    });
}

#[test]
fn a_batch_without_its_upo_is_read_from_a_paged_listing_and_proved_later() {
    in_virtual_time(async {
        let invoices = (0..1_100).map(|serial| invoice(&serial.to_string(), Mode::Auto)).collect();
        let story = Story::begin("token", &["late_upo,seconds=1200"], invoices).await;
        assert_eq!(story.after(15 * MINUTE).await, ["accepted"; 1_100]);
        story.after(10 * MINUTE).await;
        assert!(world::records(story.engine.store()).await.iter().all(|record| record.has_upo));
        assert_eq!((story.calls(Operation::ListInvoices), story.calls(Operation::InvoiceUpo)), (2, 0));
    });
}

#[test]
fn maintenance_does_not_burn_the_quota_of_a_long_queue() {
    in_virtual_time(async {
        let invoices = (0..20).map(|serial| invoice(&serial.to_string(), Mode::Online)).collect();
        let story = Story::begin("token", &["maintenance"], invoices).await;
        story.after(30 * MINUTE).await;
        assert!(story.calls(Operation::OpenOnline) < 40, "{}", story.calls(Operation::OpenOnline));
        story.world.sandbox.clear_faults();
        assert_eq!(story.after(2 * MINUTE).await, ["accepted"; 20]);
    });
}

#[test]
fn limits_are_learnt_before_the_first_send_and_again_after_a_429() {
    in_virtual_time(async {
        let story =
            Story::begin("token", &[], (0..30).map(|serial| invoice(&serial.to_string(), Mode::Online)).collect())
                .await;
        story.world.sandbox.set_rate(CONTEXTS[0], "invoiceSend", Rate { per_second: 1, per_minute: 10, per_hour: -1 });
        story.after(90).await;
        assert_eq!((story.calls(Operation::Send), story.world.sandbox.ledger().throttled), (18, 0));

        story.world.sandbox.set_rate(CONTEXTS[0], "invoiceSend", Rate { per_second: 1, per_minute: 3, per_hour: -1 });
        assert_eq!(story.after(10 * MINUTE).await, ["accepted"; 30]);
        assert_eq!(story.world.sandbox.ledger().throttled, 1);
    });
}

#[test]
fn rates_are_kept_when_a_worker_stops_before_it_has_read_the_sizes() {
    in_virtual_time(async {
        let faults = ["slow_reply,on=context_limits,seconds=20", "server_error,on=rate_limits,skip=1"];
        let invoices = (0..30).map(|serial| invoice(&serial.to_string(), Mode::Online)).collect();
        let story = Story::begin("token", &faults, invoices).await;
        story.world.sandbox.set_rate(CONTEXTS[0], "invoiceSend", Rate { per_second: 1, per_minute: 10, per_hour: -1 });
        story.after(10).await;
        assert_eq!((story.calls(Operation::ContextLimits), story.calls(Operation::Send)), (1, 0));

        let successor = Story { engine: story.world.engine("token").await, world: story.world };
        assert_eq!(successor.after(10 * MINUTE).await, ["accepted"; 30]);
        assert_eq!(successor.world.sandbox.ledger().throttled, 0);
    });
}

#[test]
fn a_worker_that_stalls_at_any_step_keeps_to_the_limits_that_another_learnt_meanwhile() {
    let is_done_by = |stall_at: usize| {
        in_virtual_time(async {
            let invoices = (0..3).map(|serial| invoice(&serial.to_string(), Mode::Online)).collect();
            let story = Story::begin("token", &[], invoices).await;
            let (mut worker, mut steps) = (pin!(story.engine.run()), 0..stall_at);
            poll_fn(|context| steps.next().map_or(Poll::Ready(()), |_| worker.as_mut().poll(context))).await;
            sleep(Duration::from_secs(MINUTE)).await;

            let sent = story.calls(Operation::Send);
            let spent = Rate { per_second: -1, per_minute: -1, per_hour: sent.max(1) as i32 };
            story.world.sandbox.set_rate(CONTEXTS[0], "invoiceSend", spent);
            story.world.engine("token").await.limits(&CONTEXTS[0].into()).await.unwrap();
            timeout(Duration::from_secs(MINUTE), worker).await.unwrap_err();
            let outcome = (story.calls(Operation::Send), story.world.sandbox.ledger().throttled);
            assert_eq!(outcome, (sent.max(1), 0), "stalled at step {stall_at}");
            sent == 3
        })
    };
    assert!((0..1_000).any(is_done_by));
}
