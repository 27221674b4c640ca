//! Logins, grants, the kinds of 403, and changes of credential.

use std::time::Duration;

use sluza_app::{Audience, Wording};
use sluza_domain::alerts::{AlertEvaluator, AlertKind, Thresholds};
use sluza_domain::{Mode, State};
use sluza_sandbox::{Config, Contract, Operation};

use crate::stories::{HOUR, MINUTE, Story, invoice};
use crate::world::{self, CONTEXTS, in_virtual_time};

impl Story {
    async fn alerts(&self) -> Vec<AlertKind> {
        let fired = sluza_app::check_alerts(&mut AlertEvaluator::new(Thresholds::default()), &self.engine).await;
        fired.unwrap().into_iter().map(|alert| alert.condition.kind).collect()
    }

    async fn first_reason(&self) -> String {
        world::records(self.engine.store()).await.remove(0).reason.unwrap().words(Audience::COMMAND_LINE)
    }
}

#[test]
fn a_login_uses_rev2_where_there_is_one_and_the_original_route_elsewhere() {
    for (contract, is_after_sunset, route) in [
        (Contract::V2_6_1, false, Operation::LoginStatus),
        (Contract::V2_9_0, false, Operation::LoginStatus),
        (Contract::V2_10, false, Operation::LoginStatusRev2),
        (Contract::V2_10, true, Operation::LoginStatusRev2),
    ] {
        in_virtual_time(async {
            let config = Config { contract, is_after_sunset, ..world::config(1) };
            let story = Story::with(config, "token", &[], vec![invoice("1", Mode::Online)]).await;
            assert_eq!((story.after(MINUTE).await, story.alerts().await), (vec!["accepted".into()], vec![]));
            let polls = story.calls(Operation::LoginStatus) + story.calls(Operation::LoginStatusRev2);
            assert_eq!(story.calls(route), polls, "{contract}");
        });
    }
}

#[test]
fn a_410_on_any_call_raises_an_alert_that_says_to_upgrade() {
    for operation in ["challenge", "rate_limits", "open_online", "send", "invoice_status"] {
        in_virtual_time(async {
            let story =
                Story::begin("token", &[&format!("gone,on={operation}")], vec![invoice("1", Mode::Online)]).await;
            story.after(MINUTE).await;
            assert!(story.alerts().await.contains(&AlertKind::UpgradeNeeded), "{operation}");
        });
    }
}

#[test]
fn each_lasting_403_and_each_400_gives_its_own_cause() {
    for (token, fault, code, words) in [
        ("readonly", "warning", "forbidden", "InvoiceWrite"),
        ("token", "wrong_auth_method,on=open_online", "forbidden", "use a certificate"),
        ("token", "wrong_context_type,on=open_online", "forbidden", "this type of context"),
        ("token", "bad_request,on=send", "refused", "The cause is a fault"),
        ("token", "bad_request,on=send,code=0", "refused", "-1 Unknown error"),
    ] {
        in_virtual_time(async {
            let story = Story::begin(token, &[fault], vec![invoice("1", Mode::Online)]).await;
            assert_eq!(story.after(MINUTE).await, [code]);
            let reason = story.first_reason().await;
            assert!(reason.contains(words) && (token == "readonly" || !reason.contains("InvoiceWrite")), "{reason}");
        });
    }
}

#[test]
fn a_security_block_is_waited_out_and_leaves_its_incident_id() {
    for (mode, fault) in [
        (Mode::Online, "security_block,on=send"),
        (Mode::Batch, "security_block,on=open_batch"),
        (Mode::Auto, "security_block"),
    ] {
        in_virtual_time(async {
            let story = Story::begin("token", &[fault], vec![invoice("1", mode)]).await;
            let states = story.after(30 * HOUR).await;
            assert!(states == ["queued"] || states == ["submitting"], "{fault}: {states:?}");
            assert!(story.world.sandbox.ledger().faults.len() < 30 * 130, "{fault}");
            story.world.sandbox.clear_faults();
            assert_eq!(story.after(6 * MINUTE).await, ["accepted"], "{fault}");

            let all_time = (jiff::Timestamp::UNIX_EPOCH, jiff::Timestamp::MAX);
            let incidents = story.engine.store().incidents(&CONTEXTS[0].into(), all_time, 1).await.unwrap();
            assert!(incidents[0].id.starts_with("incident-"));
        });
    }
}

#[test]
fn a_new_address_gets_a_new_login() {
    for operation in ["open_online", "send", "invoice_status"] {
        in_virtual_time(async {
            let fault = format!("new_address,on={operation},times=1");
            let story = Story::begin("token", &[&fault], vec![invoice("1", Mode::Online)]).await;
            assert_eq!((story.after(10).await, story.calls(Operation::TokenLogin)), (vec!["accepted".into()], 2));
        });
    }
}

#[test]
fn a_slow_check_of_the_credential_is_polled_to_its_end() {
    for (token, end) in [("token", "accepted"), ("invalid", "login_failed")] {
        in_virtual_time(async {
            let faults = ["slow_login,seconds=1500", "bad_gateway,on=login_status,skip=20,times=2"];
            let story = Story::begin(token, &faults, vec![invoice("1", Mode::Online)]).await;
            assert_eq!((story.after(26 * MINUTE).await, story.calls(Operation::TokenLogin)), (vec![end.into()], 1));
        });
    }
}

#[test]
fn a_new_grant_is_seen_by_the_next_retry() {
    in_virtual_time(async {
        let story = Story::begin("readonly", &[], vec![invoice("1", Mode::Online)]).await;
        assert_eq!(story.after(5).await, ["forbidden"]);
        // This call gets an access token that is older than the grant.
        story.engine.permissions(&CONTEXTS[0].into()).await.unwrap();
        story.world.sandbox.grant("readonly", "InvoiceWrite");
        story.retry_all().await;
        assert_eq!(story.after(15).await, ["accepted"]);
    });
}

/// An online invoice and a batch of three are at KSeF without a result, and the online one will be rejected.
async fn with_work_under_way() -> Story {
    let invoices = [("1", Mode::Online), ("2", Mode::Batch), ("3", Mode::Batch), ("4", Mode::Batch)];
    let faults = ["slow_processing,on=send,times=1,seconds=60", "slow_processing,on=close_batch,times=1,seconds=90"];
    let mut invoices = invoices.map(|(number, mode)| invoice(number, mode));
    invoices[0] = crate::scenario::from_the_future(invoices[0].clone());
    let story = Story::begin("token", &faults, invoices.into()).await;
    assert_eq!(story.after(20).await, ["submitting"; 4]);
    story
}

#[test]
fn a_replaced_credential_finishes_its_own_sessions_and_gets_no_new_work() {
    in_virtual_time(async {
        let story = with_work_under_way().await;
        story.engine.set_contexts(world::contexts("new token"));
        story.engine.submit(vec![invoice("5", Mode::Online)]).await.unwrap();
        assert_eq!(story.after(5 * MINUTE).await, ["invalid_invoice", "accepted", "accepted", "accepted", "accepted"]);
        assert!(
            world::records(story.engine.store()).await.iter().all(|one| one.has_upo == (one.state == State::Accepted))
        );
        assert_eq!((story.calls(Operation::OpenOnline), story.statuses().len()), (2, 5));
        assert!(story.world.sandbox.calls().iter().all(|call| call.status != 403));
    });
}

#[test]
fn without_the_old_credential_metadata_settles_what_it_shows_and_nothing_is_sent_twice() {
    in_virtual_time(async {
        let mut story = with_work_under_way().await;
        story.engine = story.world.engine("new token").await;
        story.engine.submit(vec![invoice("5", Mode::Online)]).await.unwrap();
        assert_eq!(
            story.after(13 * HOUR).await,
            ["session_not_accessible", "accepted", "accepted", "accepted", "accepted"]
        );
        assert!(story.first_reason().await.contains("Introspection"));

        story.world.sandbox.grant("new token", "Introspection");
        story.retry_all().await;
        assert_eq!(story.after(10 * MINUTE).await[0], "invalid_invoice");
        assert!(
            world::records(story.engine.store()).await.iter().all(|one| one.has_upo == (one.state == State::Accepted))
        );
        assert_eq!((story.statuses().len(), story.world.sandbox.ledger().throttled), (5, 0));
    });
}

#[test]
fn a_token_that_ends_within_30_days_raises_an_alert() {
    for (contract, token, is_alerted) in [
        (Contract::V2_10, "expiring|nip|secret", true),
        (Contract::V2_10, "lasting|nip|secret", false),
        (Contract::V2_9_0, "expiring|nip|secret", false),
        (Contract::V2_9_0, "lasting|nip|exp-20261220|secret", true),
    ] {
        in_virtual_time(async {
            let mut story =
                Story::with(Config { contract, ..world::config(1) }, token, &[], vec![invoice("1", Mode::Online)])
                    .await;
            story.after(MINUTE).await;
            // Another process knows it without a login.
            story.engine = story.world.engine(token).await;
            story.engine.load_token_expiries().await.unwrap();
            assert_eq!(story.alerts().await == [AlertKind::TokenExpiring], is_alerted, "{contract} {token}");
        });
    }
}

#[test]
fn after_two_damaged_tar_gz_packages_a_context_sends_zip() {
    in_virtual_time(async {
        let story = Story::begin("token", &["tar_gz_failure"], vec![invoice("1", Mode::Batch)]).await;
        assert_eq!((story.after(5 * MINUTE).await, story.calls(Operation::OpenBatch)), (vec!["accepted".into()], 3));
        tokio::time::sleep(Duration::from_secs(HOUR)).await;
        story.engine.submit(vec![invoice("2", Mode::Batch)]).await.unwrap();
        assert_eq!(
            (story.after(MINUTE).await.pop().unwrap(), story.calls(Operation::OpenBatch)),
            ("accepted".into(), 4)
        );
    });
}
