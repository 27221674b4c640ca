//! What both databases must do alike.

use std::time::Duration;

use futures_util::future::join_all;
use sluza_domain::alerts::{AlertCondition, AlertKind, AlertSubject};
use sluza_domain::planning::QueueKey;
use sluza_domain::tenants::Action;
use sluza_domain::{
    Acceptance, Admission, ApiKey, AttemptUpdate, ChangeKind, Filter, InvoiceChange, KeyRights, Message, Outcome, Page,
    Reason, ReasonCode, State,
};
use sluza_invoice::{Form, Hash};
use sluza_limiter::Moment;
use sluza_store::{BatchClaim, Feed, KeyAddition, Lease, StoreError};

use crate::database::{CONTEXT, Database, OTHER_CONTEXT, queue, submission};
use crate::tenants::{delivery, entry};

pub(crate) async fn a_new_holder_inherits_an_unknown_outcome_and_the_old_one_can_write_nothing(database: Database) {
    let (first, second) = (database.open().await, database.open().await);
    let invoice = queue(&first, CONTEXT, "1").await.key;
    let lease = first.claim(&CONTEXT.into()).await.unwrap().unwrap();
    first
        .add_online_session(&lease, Form::Fa3, ("ref".into(), "credential".into()), [0; 48], Moment(i64::MAX))
        .await
        .unwrap();
    let session = first.online_session(&CONTEXT.into(), Form::Fa3).await.unwrap().unwrap().id;
    let attempt = first.mark_in_flight(&lease, invoice, session).await.unwrap().unwrap();
    assert_eq!(first.mark_in_flight(&lease, invoice, session).await.unwrap(), None);

    assert!(second.claim(&CONTEXT.into()).await.unwrap().is_none());
    database.clock.advance(Lease::TERM);
    assert!(second.claim(&CONTEXT.into()).await.unwrap().is_some());
    let late = AttemptUpdate::new(attempt, Outcome::Unsent, None);
    assert_eq!(first.record(&lease, vec![late]).await, Err(StoreError::LeaseLost));
    assert_eq!(second.attempts(invoice).await.unwrap()[0].outcome, Outcome::Unknown);
}

pub(crate) async fn a_write_that_fails_is_undone_alone(database: Database) {
    let store = database.open().await;
    let new = |id: &str, number: &str| submission(CONTEXT, id, number);
    // Each handle makes a write of its own. The first write holds the thread up, so that the others share a commit.
    let [one, two, three] = [(); 3].map(|()| store.with_timeout(Duration::from_secs(60)));
    queue(&store, CONTEXT, "taken").await;
    let (_, before, clashing, after) = tokio::join!(
        store.enqueue((0..500).map(|serial| new(&serial.to_string(), &format!("bulk {serial}"))).collect()),
        one.enqueue(vec![new("a", "before")]),
        two.enqueue(vec![new("b", "undone"), new("taken", "its id is taken")]),
        three.enqueue(vec![new("c", "after")]),
    );
    assert!(before.is_ok() && clashing.is_err() && after.is_ok());
    for (number, count) in [("before", 1), ("undone", 0), ("after", 1)] {
        assert_eq!(store.find(number).await.unwrap().len(), count, "{number}");
    }
}

pub(crate) async fn processes_that_race_store_each_invoice_once(database: Database) {
    // They also race to create the tables.
    let stores = join_all([(); 3].map(|()| database.open())).await;
    for serial in 0..20 {
        let race = stores.iter().enumerate().map(|(node, store)| {
            let mut new = submission(CONTEXT, &format!("{node}-{serial}"), &serial.to_string());
            if serial % 2 == 0 {
                new.options.idempotency_key = Some(serial.to_string());
                new.invoice.hash = Hash([node as u8; 32]);
            }
            store.enqueue(vec![new])
        });
        let (mut new, mut ids) = (0, Vec::new());
        for admission in join_all(race).await.into_iter().flat_map(Result::unwrap) {
            new += usize::from(matches!(admission, Admission::Queued(_)));
            let (Admission::Queued(invoice) | Admission::Known(invoice)) = admission else { panic!("{admission:?}") };
            ids.push(invoice.id);
        }
        ids.dedup();
        assert_eq!((new, ids.len()), (1, 1), "{serial}");
    }
}

pub(crate) async fn a_batch_is_settled_once_and_the_feed_hears_of_it(database: Database) {
    let store = database.open().await;
    for number in ["accepted", "rejected", "blocked"] {
        queue(&store, CONTEXT, number).await;
    }
    let lease = store.claim(&CONTEXT.into()).await.unwrap().unwrap();
    assert_eq!(store.pending_work(&CONTEXT.into(), 10).await.unwrap().queues[0].ready, 3);
    let claim = BatchClaim {
        queue_key: QueueKey { form: Form::Fa3, online_only: false, is_offline: false },
        max_invoices: 10,
        max_bytes: 1 << 20,
        secret: [0; 48],
        pace: Moment(0),
    };
    store.claim_batch(&lease, claim).await.unwrap();
    let session = store.pending_work(&CONTEXT.into(), 10).await.unwrap().sessions[0].session.id;

    let accept = InvoiceChange::Accept(Acceptance { ksef_number: "N".into(), has_upo: false, ..Acceptance::default() });
    let reason = Reason::new(ReasonCode::Refused, Message::Text("a NUL \0 in KSeF's words".into()));
    let ends = [
        (Outcome::Accepted, accept),
        (Outcome::Rejected, InvoiceChange::Reject(reason.clone())),
        (Outcome::Failed, InvoiceChange::Block(reason)),
    ];
    let attempts = store.open_attempts(session, &[Outcome::Packed]).await.unwrap().into_iter();
    let steps: Vec<AttemptUpdate> =
        attempts.zip(ends).map(|(attempt, end)| AttemptUpdate::new(attempt, end.0, end.1)).collect();
    for _ in 0..2 {
        store.record(&lease, steps.clone()).await.unwrap();
    }
    let all = store.list(&Filter::default(), Page::ALL).await.unwrap();
    assert_eq!(store.retry(&all, Some("anna")).await.unwrap(), 1);
    for invoice in &all {
        store.cancel(invoice, "anna").await.unwrap();
    }

    let feed = store.feed(None, 0, 10).await.unwrap();
    let seen: Vec<_> =
        feed.iter().map(|(change, invoice)| (&*invoice.number, change.kind, change.actor.as_deref())).collect();
    let expected = [
        ("accepted", ChangeKind::Accepted, None),
        ("rejected", ChangeKind::Rejected, None),
        ("blocked", ChangeKind::Blocked, None),
        ("blocked", ChangeKind::Resumed, Some("anna")),
        ("blocked", ChangeKind::Cancelled, Some("anna")),
    ];
    assert_eq!(seen, expected);
    let own = store.feed(Some(vec![OTHER_CONTEXT.into(), CONTEXT.into()]), feed[0].0.cursor, 2).await.unwrap();
    assert_eq!(own.iter().map(|(change, _)| change.kind).collect::<Vec<_>>(), [expected[1].1, expected[2].1]);
    assert!(store.feed(Some(vec![OTHER_CONTEXT.into()]), 0, 10).await.unwrap().is_empty());
}

pub(crate) async fn listings_page_through_their_own_contexts(database: Database) {
    let store = database.open().await;
    for (serial, context) in [CONTEXT, OTHER_CONTEXT, "1111111111"].into_iter().cycle().take(9).enumerate() {
        queue(&store, context, &serial.to_string()).await;
        database.clock.advance(Duration::from_secs(serial as u64 % 2));
    }
    let contexts = Some(vec![CONTEXT.into(), OTHER_CONTEXT.into()]);
    let filter = Filter { contexts, state: Some(State::Queued), ..Filter::default() };
    for state in [filter.state, None] {
        for (is_newest_first, expected) in [(true, "7643|10|"), (false, "0134|67|")] {
            let filter = Filter { state, ..filter.clone() };
            let (mut numbers, mut page) = (String::new(), Page { after: None, is_newest_first, size: 4 });
            while let found @ [.., last] = &store.list(&filter, page).await.unwrap()[..] {
                numbers.extend(found.iter().map(|invoice| invoice.number.as_str()).chain(["|"]));
                page.after = Some(last.position());
            }
            assert_eq!(numbers, expected);
        }
    }
    for (number, count) in [("1", 1), ("2", 0), ("' OR 1=1 --", 0)] {
        let filter = Filter { number: Some(number.into()), ..filter.clone() };
        assert_eq!(store.list(&filter, Page::ALL).await.unwrap().len(), count, "{number}");
    }
}

pub(crate) async fn an_event_is_delivered_by_one_process_at_a_time(database: Database) {
    let (stores, term) = ([database.open().await, database.open().await], Duration::from_secs(30));
    let claimed = async || {
        let claims = join_all(stores.iter().map(|store| store.claim_deliveries("erp", 10, term))).await;
        claims.into_iter().flat_map(Result::unwrap).map(|delivery| delivery.tries).collect::<Vec<_>>()
    };
    for store in &stores {
        store.webhook_cursor("erp", Feed::Changes).await.unwrap();
        store.add_deliveries("erp", Feed::Changes, (0, 1), vec![delivery("id")]).await.unwrap();
    }
    assert_eq!((claimed().await, claimed().await), (vec![1], vec![]));
    database.clock.advance(term);
    assert_eq!(claimed().await, [2]);
    stores[0].settle_deliveries("erp", vec![("id".into(), None)]).await.unwrap();
    database.clock.advance(term);
    assert!(claimed().await.is_empty());
}

pub(crate) async fn a_revoked_key_frees_its_name(database: Database) {
    let store = database.open().await;
    let key = |byte| ApiKey {
        name: "erp".into(),
        digest: Hash([byte; 32]),
        contexts: Some(vec![CONTEXT.into()]),
        rights: KeyRights { is_read_only: true, manages_webhooks: true, ..KeyRights::default() },
        created_at: store.wall(),
        revoked_at: None,
    };
    let add = async |byte| store.add_key(key(byte), Vec::new(), entry(Action::KeyCreated)).await.unwrap();
    assert_eq!((add(1).await, add(2).await), (KeyAddition::Added, KeyAddition::NameTaken));
    assert!(store.revoke_key("erp", entry(Action::KeyRevoked)).await.unwrap());
    assert_eq!(add(2).await, KeyAddition::Added);
    assert_eq!((store.key(key(1).digest).await, store.key(key(2).digest).await), (Ok(None), Ok(Some(key(2)))));
}

pub(crate) async fn another_environment_is_refused(database: Database) {
    database.open().await;
    assert!(matches!(database.open_for("production").await, Err(StoreError::OtherEnvironment { .. })));
}

pub(crate) async fn processes_that_see_one_condition_fire_one_alert(database: Database) {
    let stores = [database.open().await, database.open().await];
    let subjects = vec![AlertSubject { context: CONTEXT.into(), count: 2, at: Some(stores[0].wall()) }];
    let condition = AlertCondition { kind: AlertKind::KsefNotice, cause: "Sunset: 'soon'".into(), subjects };
    let report = async |ids: &[&str]| {
        let conditions = |node: usize| ids.iter().map(|id| (format!("{id}{node}"), condition.clone())).collect();
        let news =
            join_all(stores.iter().enumerate().map(|(node, store)| store.report_conditions(conditions(node)))).await;
        news.into_iter().flat_map(Result::unwrap).map(|alert| alert.cleared_at.is_some()).collect::<Vec<_>>()
    };
    assert_eq!((report(&["a"]).await, report(&["b"]).await, report(&[]).await), (vec![false], vec![], vec![]));
    assert_eq!(stores[1].firing_alerts().await.unwrap()[0].condition, condition);
    database.clock.advance(Duration::from_secs(11));
    assert_eq!(report(&[]).await, [true]);
    assert_eq!(stores[0].alert_feed(0, 10).await.unwrap().len(), 2);
}

pub(crate) async fn a_change_that_the_table_of_transitions_lacks_is_refused(database: Database) {
    let store = database.open().await;
    let invoice = queue(&store, CONTEXT, "1").await;
    let lease = store.claim(&invoice.context).await.unwrap().unwrap();
    let refused = store.change_queued(&lease, invoice.key, InvoiceChange::Accept(Acceptance::default())).await;
    assert_eq!(refused, Err(StoreError::IllegalTransition { from: State::Queued, to: State::Accepted }));
    assert_eq!(store.invoices(vec![invoice.key]).await.unwrap(), [invoice]);
}

pub(crate) async fn a_newer_format_stops_a_running_node_and_refuses_a_new_one(database: Database) {
    let running = database.open().await;
    database.execute("INSERT INTO migrations VALUES (999)").await;
    let is_newer = |error: StoreError| matches!(error, StoreError::NewerFormat { stored: 999, .. });
    assert!(running.enqueue(vec![submission(CONTEXT, "1", "1")]).await.is_err_and(is_newer));
    assert!(is_newer(running.until_migrated().await));
    assert!(database.open_for("test").await.is_err_and(is_newer));
}
