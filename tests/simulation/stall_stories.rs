//! Things that once stopped or delayed filing or sync.

use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join;
use sluza_domain::sync::{ArchiveFilter, Role, SyncPlan};
use sluza_domain::{Mode, ReasonCode, State};
use sluza_engine::Engine;
use sluza_sandbox::Operation;
use tokio::time::{sleep, timeout};

use crate::many_contexts::{self, CALLS_A_SECOND, engine_of, new_world, nip};
use crate::stories::{HOUR, MINUTE, Story, invoice};
use crate::world::{self, CONTEXTS, in_virtual_time};

async fn seconds(count: u64) {
    sleep(Duration::from_secs(count)).await;
}

/// Runs `script` while the engines work.
async fn during<T>(engines: &[&Engine], script: impl Future<Output = T>) -> T {
    tokio::select! {
        _ = futures_util::future::join_all(engines.iter().map(|engine| engine.run())) => unreachable!(),
        result = script => result,
    }
}

async fn states(engine: &Engine) -> Vec<State> {
    world::records(engine.store()).await.iter().map(|record| record.state).collect()
}

/// Says whether the first invoice is cancelled at once.
async fn cancel_first(story: &Story) -> bool {
    let store = story.engine.store();
    store.cancel(&world::records(store).await[0], "anna").await.unwrap().1.is_none()
}

#[test]
fn an_invoice_in_a_batch_that_is_not_closed_is_cancelled_and_the_rest_is_filed() {
    for fault in [
        "unavailable",
        "unavailable,on=upload_part",
        "slow_reply,on=upload_part,times=1,seconds=20",
        "slow_reply,on=open_batch,times=1,seconds=20",
    ] {
        in_virtual_time(async {
            let story =
                Story::begin("token", &[fault], vec![invoice("1", Mode::Batch), invoice("2", Mode::Batch)]).await;
            during(&[&story.engine], async {
                seconds(10).await;
                assert_eq!(states(&story.engine).await, [State::Submitting; 2]);
                assert!(cancel_first(&story).await, "{fault}");
                story.world.sandbox.clear_faults();
                seconds(5 * MINUTE).await;
            })
            .await;
            assert_eq!(states(&story.engine).await, [State::Cancelled, State::Accepted], "{fault}");
            assert_eq!(story.statuses(), [200], "{fault}");
        });
    }
}

#[test]
fn a_wish_to_cancel_is_honoured_only_if_the_open_attempt_fails() {
    for (faults, mode, expected, statuses) in [
        (&["invoice_failure,times=1"][..], Mode::Online, State::Cancelled, &[550][..]),
        (&["invoice_failure,times=1"], Mode::Batch, State::Cancelled, &[550]),
        (&[], Mode::Online, State::Accepted, &[200]),
    ] {
        in_virtual_time(async {
            let story =
                Story::begin("token", &[faults, &["slow_processing,seconds=60"]].concat(), vec![invoice("1", mode)])
                    .await;
            assert_eq!(story.after(10).await, ["submitting"]);
            assert!(!cancel_first(&story).await);
            assert!(world::records(story.engine.store()).await[0].is_to_be_cancelled);
            story.after(HOUR).await;
            let record = world::records(story.engine.store()).await.remove(0);
            assert_eq!((record.state, record.is_to_be_cancelled, &story.statuses()[..]), (expected, false, statuses));
        });
    }
}

#[test]
fn auto_offline_skips_an_invoice_that_is_to_be_cancelled() {
    in_virtual_time(async {
        let mut story =
            Story::begin("token", &["lose_request,on=send,times=1", "unavailable,on=list_invoices"], Vec::new()).await;
        story.world.auto_offline = true;
        story.engine = story.world.engine("token").await;
        story.engine.submit(vec![invoice("1", Mode::Online)]).await.unwrap();
        during(&[&story.engine], async {
            seconds(3 * MINUTE).await;
            assert!(!cancel_first(&story).await);
            story.world.sandbox.clear_faults();
            story.world.sandbox.add_fault("unavailable,on=send".parse().unwrap());
            seconds(HOUR).await;
        })
        .await;
        let record = world::records(story.engine.store()).await.remove(0);
        assert_eq!((record.state, record.is_offline, story.statuses().len()), (State::Cancelled, false, 0));
    });
}

#[test]
fn a_node_that_cannot_log_in_leaves_the_work_to_one_that_can() {
    for is_unreadable in [true, false] {
        in_virtual_time(async {
            let world = new_world();
            let [unable, healthy] = [world.engine("invalid").await, world.engine("token").await];
            if is_unreadable {
                unable.set_contexts(crate::scenario::contexts_without_credential());
            }
            let submit = async |engine: &Engine, number: usize| {
                engine.submit(vec![invoice(&number.to_string(), Mode::Online)]).await.unwrap();
                seconds(MINUTE).await;
            };
            during(&[&unable, &healthy], async {
                for number in 0..6 {
                    submit([&unable, &healthy][number % 2], number).await;
                }
                assert_eq!(unable.contexts_denied_here().await.unwrap().len(), usize::from(!is_unreadable));
            })
            .await;
            assert_eq!(states(&healthy).await, [State::Accepted; 6]);
            let changes = healthy.store().feed(None, 0, 100).await.unwrap();
            assert!(changes.iter().all(|(change, _)| change.reason.is_none()));

            // It is blocked when no node can, and resumed when one is back.
            during(&[&unable], submit(&unable, 6)).await;
            assert_eq!(world::records(unable.store()).await[6].reason_code(), Some(ReasonCode::LoginFailed));
            during(&[&unable, &healthy], seconds(MINUTE)).await;
            assert_eq!((states(&healthy).await[6], world.sandbox.ledger().invoices.len()), (State::Accepted, 7));
        });
    }
}

#[test]
fn a_node_that_cannot_log_in_keeps_no_lease_while_its_invoices_are_resumed_again_and_again() {
    in_virtual_time(async {
        let world = new_world();
        world.sandbox.add_fault("slow_processing,seconds=100".parse().unwrap());
        let [unable, healthy] = [world.engine("").await, world.engine("token").await];
        unable.set_contexts(crate::scenario::contexts_without_credential());
        healthy.submit(vec![invoice("1", Mode::Online)]).await.unwrap();
        during(&[&healthy], seconds(10)).await;
        let keep_resuming = async || {
            for _ in 0..100 {
                seconds(2).await;
                unable.store().resume_after_login(&CONTEXTS[0].into()).await.unwrap();
            }
        };
        during(&[&unable], async {
            keep_resuming().await;
            during(&[&healthy], keep_resuming()).await;
        })
        .await;
        assert_eq!((states(&healthy).await, world.sandbox.ledger().invoices.len()), (vec![State::Accepted], 1));
    });
}

#[test]
fn one_contexts_failures_start_auto_offline_for_no_other() {
    in_virtual_time(async {
        let mut story = Story::begin("token", &["server_error,on=open_batch"], Vec::new()).await;
        story.world.auto_offline = true;
        story.engine = story.world.engine("token").await;
        story.engine.submit(vec![invoice("1", Mode::Batch)]).await.unwrap();
        during(&[&story.engine], async {
            for number in 0..10 {
                seconds(20).await;
                let other = world::invoice(CONTEXTS[1], &number.to_string(), 1, None, Mode::Online);
                story.engine.submit(vec![other]).await.unwrap();
                assert!(!story.engine.is_breaker_open());
            }
            seconds(5).await;
        })
        .await;
        let records = world::records(story.engine.store()).await;
        assert!(records[0].is_offline);
        assert!(records[1..].iter().all(|other| other.state == State::Accepted && !other.is_offline));
    });
}

#[test]
fn a_wrong_count_holds_up_no_batch_that_is_listed_whole() {
    for fault in ["wrong_count", "wrong_count,code=0"] {
        in_virtual_time(async {
            let invoices = vec![invoice("1", Mode::Batch), invoice("2", Mode::Batch)];
            let story = Story::begin("token", &[fault, "invoice_failure,times=1"], invoices).await;
            assert_eq!(story.after(MINUTE).await, ["accepted"; 2]);
            assert_eq!(story.statuses(), [550, 200, 200]);
        });
    }
}

#[test]
fn absence_from_a_session_with_a_wrong_count_is_left_to_an_operator() {
    in_virtual_time(async {
        let story =
            Story::begin("token", &["wrong_count", "lose_request,on=send,times=1"], vec![invoice("1", Mode::Online)])
                .await;
        assert_eq!(story.after(25 * MINUTE).await, ["submitting"]);
        assert_eq!(story.after(2 * HOUR).await, ["result_unproven"]);
        assert!(story.statuses().is_empty());
        story.retry_all().await;
        assert_eq!(story.after(5 * MINUTE).await, ["accepted"]);
        assert!(story.engine.store().contexts_with_work().await.unwrap().is_empty());
    });
}

/// Seed 7311369 of version 0.1.0: an export began while the wall clock was a day ahead, and a 429 held it up. Its
/// span seemed to cover a later request, which then ended with the archive an hour behind.
#[test]
fn an_export_that_is_older_than_a_request_to_sync_does_not_end_it() {
    for clock_error in [74_301, 0, -74_301] {
        in_virtual_time(async {
            let story = Story::begin("token", &["throttle,on=export_status,times=1,seconds=3037"], Vec::new()).await;
            let (sandbox, store) = (&story.world.sandbox, story.engine.store());
            let plan = SyncPlan {
                context: Some(CONTEXTS[0].into()),
                roles: vec![Role::Seller],
                nightly_roles: Vec::new(),
                since: Some(sandbox.now()),
                interval: Duration::from_secs(24 * HOUR),
                rescan: None,
            };
            sandbox.plant(invoice("1", Mode::Auto).invoice.bytes, false).unwrap();
            seconds(10).await;
            story.world.clock.error.store(clock_error, Ordering::Relaxed);
            let request = async {
                seconds(10 * MINUTE).await;
                sandbox.plant(invoice("2", Mode::Auto).invoice.bytes, false).unwrap();
                seconds(10).await;
                story.world.clock.error.store(clock_error.min(0), Ordering::Relaxed);
                store.request_sync(&store.cursors(None).await.unwrap()[0], None).await.unwrap();
            };
            timeout(Duration::from_secs(HOUR), join(story.engine.keep_in_sync(&plan), request)).await.unwrap_err();
            assert_eq!(store.cursors(None).await.unwrap()[0].wanted_at, None);
            assert_eq!(
                store.search_archive(&ArchiveFilter::default(), None, 10).await.unwrap().len(),
                2,
                "{clock_error}"
            );
        });
    }
}

/// Seed 107765: a close counted as an open, since the limits were not known yet. Once they were, it had a counter of
/// its own, which knew nothing of the pause.
#[test]
fn a_pause_of_closes_still_holds_once_they_have_a_counter_of_their_own() {
    in_virtual_time(async {
        let faults = ["throttle,on=rate_limits,times=1,seconds=300", "throttle,on=close_batch,times=1,seconds=3037"];
        let story = Story::begin("token", &faults, vec![invoice("1", Mode::Batch)]).await;
        story.after(4 * MINUTE).await;
        assert_eq!((story.calls(Operation::RateLimits), story.calls(Operation::CloseBatch)), (1, 1));
        seconds(2 * MINUTE).await;
        story.after(20 * MINUTE).await;
        assert!(story.calls(Operation::RateLimits) > 1);
        assert_eq!(story.calls(Operation::CloseBatch), 1);
        assert_eq!(story.after(2 * HOUR).await, ["accepted"]);
    });
}

#[test]
fn stalls_during_a_login_do_not_put_ksefs_clock_back() {
    in_virtual_time(async {
        let world = new_world();
        let (engine, context) = (world.engine("token").await, CONTEXTS[0].into());
        let mut login = std::pin::pin!(engine.try_login(&context, Duration::from_secs(HOUR)));
        // Seed 222934: the challenge that was asked for after a stall met a stall too.
        for challenges in 1..=3 {
            while world.sandbox.calls().len() < challenges {
                assert!(timeout(Duration::from_millis(1), &mut login).await.is_err());
            }
            seconds(5 * MINUTE).await;
        }
        assert_eq!(login.await.clock_error.unwrap().as_secs(), 0);
    });
}

#[test]
fn contexts_that_start_together_are_filed_one_after_another_at_the_limit() {
    let start = in_virtual_time(many_contexts::start_together(200));
    let (first, middle, last) = (start.filed_after[0], start.filed_after[100], start.filed_after[199]);
    assert!(first < 5.0 && middle < 0.6 * last, "{first} {middle} {last}");
    assert!(start.calls_a_second > 0.9 * CALLS_A_SECOND, "{}", start.calls_a_second);
}

#[test]
fn sales_and_purchases_are_synced_first_with_one_query_for_each_span() {
    const COUNT: usize = 200;
    let round = in_virtual_time(many_contexts::sync_rounds(COUNT, 1)).remove(0);
    // A login has four or five calls, the limits one, and each of the two roles four spans. The first
    // nightly roles start while the last contexts finish.
    assert!(round.calls_for_a_context < 16.0, "{}", round.calls_for_a_context);
    let calls_a_second = round.calls_for_a_context * COUNT as f64 / round.seconds;
    assert!(calls_a_second > 0.9 * CALLS_A_SECOND, "{calls_a_second}");
}

#[test]
fn filing_does_not_wait_behind_sync() {
    in_virtual_time(async {
        let world = new_world();
        let engine = engine_of(&world, 200).await;
        let plan = SyncPlan::default();
        let file = async {
            seconds(5).await;
            engine.submit(vec![world::invoice(&nip(199), "1", 1, None, Mode::Auto)]).await.unwrap();
            seconds(2).await;
        };
        let engines = [&engine];
        tokio::select! {
            () = engine.keep_in_sync(&plan) => unreachable!(),
            () = during(&engines, file) => assert_eq!(states(&engine).await, [State::Accepted]),
        }
    });
}

#[test]
fn a_node_takes_only_what_it_can_work_and_leaves_the_rest_to_another() {
    in_virtual_time(async {
        let mut world = new_world();
        let first = engine_of(&world, 120).await;
        world.ip = [127, 0, 0, 2].into();
        let second = engine_of(&world, 120).await;
        first
            .submit((0..120).map(|serial| world::invoice(&nip(serial), "1", 1, None, Mode::Auto)).collect())
            .await
            .unwrap();
        during(&[&first, &second], seconds(MINUTE)).await;
        let calls = first.store().totals(sluza_domain::Measure::Calls, None).await.unwrap();
        let by_second = calls.iter().filter(|(series, _)| series.labels == "127.0.0.2 invoiceSend ok").count();
        assert!((32..=88).contains(&by_second) && world.sandbox.ledger().filed == 120, "{by_second}");
    });
}

#[test]
fn contexts_that_only_wait_give_their_leases_to_those_that_can_file() {
    for fault in ["slow_processing,times=280,seconds=900", "throttle,on=send,times=280,seconds=900"] {
        in_virtual_time(async {
            let world = new_world();
            world.sandbox.add_fault(fault.parse().unwrap());
            let engine = engine_of(&world, 290).await;
            engine
                .submit((0..290).map(|serial| world::invoice(&nip(serial), "1", 1, None, Mode::Online)).collect())
                .await
                .unwrap();
            during(&[&engine], seconds(3 * MINUTE)).await;
            assert_eq!(world.sandbox.ledger().filed, 10, "{fault}");
        });
    }
}
