//! Offline invoices, on either database.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::date;
use sluza_domain::invoice::deadlines::OutageRecord;
use sluza_domain::{Admission, AttemptUpdate, InvoiceChange, Message, Outcome, Reason, ReasonCode};
use sluza_invoice::{Form, Hash, OutageKind, warsaw_midnight};
use sluza_limiter::Moment;
use sluza_store::BatchClaim;

use crate::database::{CONTEXT, Database, queue, submission};

pub(crate) async fn a_batch_that_is_not_open_is_dissolved_to_issue_offline(database: Database) {
    let store = database.open().await;
    let invoices = [queue(&store, CONTEXT, "1").await, queue(&store, CONTEXT, "2").await];
    let lease = store.claim(&CONTEXT.into()).await.unwrap().unwrap();
    let pack = async || {
        let queue_key = store.pending_work(&CONTEXT.into(), 10).await.unwrap().queues[0].key;
        let claim = BatchClaim { queue_key, max_invoices: 10, max_bytes: 1 << 20, secret: [0; 48], pace: Moment(0) };
        store.claim_batch(&lease, claim).await.unwrap();
        store.pending_work(&CONTEXT.into(), 10).await.unwrap().sessions[0].session.id
    };
    let open = async |batch| {
        store.open_batch(&lease, batch, ("ref".into(), "credential".into()), Hash([0; 32]), "[]".into()).await.unwrap()
    };
    let dissolved = pack().await;
    assert_eq!(store.offline_candidates(&CONTEXT.into(), 10).await.unwrap().len(), 2);
    store.issue_offline(&lease, vec![(invoices[0].key, "link".into())]).await.unwrap();
    assert!(!open(dissolved).await);

    assert!(open(pack().await).await);
    assert_eq!(store.offline_candidates(&CONTEXT.into(), 10).await.unwrap(), []);
    store.issue_offline(&lease, vec![(invoices[1].key, "link".into())]).await.unwrap();
    let stored = store.invoices(invoices.map(|invoice| invoice.key).into()).await.unwrap();
    assert_eq!(stored.iter().map(|invoice| invoice.is_offline).collect::<Vec<_>>(), [true, false]);
    assert!(store.pending_work(&CONTEXT.into(), 10).await.unwrap().queues[0].key.is_offline);
}

pub(crate) async fn a_rejected_one_keeps_its_deadline_until_it_is_replaced_or_cancelled(database: Database) {
    let (store, day) = (database.open().await, |day| warsaw_midnight(date(2026, 2, day)));
    database.clock.advance(day(4).duration_since(Timestamp::UNIX_EPOCH).unsigned_abs());
    let offline = async |id: &str, replaces: Option<&str>| {
        let mut new = submission(CONTEXT, id, "1");
        new.invoice.hash = Hash::of(id.as_bytes());
        (new.options.is_offline, new.options.replaces) = (true, replaces.map(Into::into));
        let Admission::Queued(invoice) = store.enqueue(vec![new]).await.unwrap().remove(0) else { panic!("{id}") };
        *invoice
    };
    let due = async || {
        store.deadline_counts().await.unwrap().iter().map(|due| (due.deadline.day(), due.count)).collect::<Vec<_>>()
    };
    let original = offline("original", None).await;
    let lease = store.claim(&CONTEXT.into()).await.unwrap().unwrap();
    store
        .add_online_session(&lease, Form::Fa3, ("ref".into(), "credential".into()), [0; 48], Moment(i64::MAX))
        .await
        .unwrap();
    let session = store.online_session(&original.context, Form::Fa3).await.unwrap().unwrap().id;
    let attempt = store.mark_in_flight(&lease, original.key, session).await.unwrap().unwrap();
    let reject = InvoiceChange::Reject(Reason::new(ReasonCode::InvalidInvoice, Message::default()));
    store.record(&lease, vec![AttemptUpdate::new(attempt, Outcome::Rejected, reject)]).await.unwrap();
    assert_eq!(due().await, [(3, 1)]);

    let ends_at = Some(day(3) + Duration::from_secs(60));
    let outage =
        OutageRecord { id: "a".into(), kind: OutageKind::Failure, starts_at: day(3), ends_at, seen_at: ends_at };
    store.take_announcements(vec![outage]).await.unwrap();
    assert_eq!((store.review_deadlines().await, store.remove_outage("a").await), (Ok(1), Ok(false)));
    let correction = offline("correction", Some("original")).await;
    assert_eq!(store.invoice("original").await.unwrap().unwrap().replaced_by.as_deref(), Some("correction"));
    for (invoice, left) in [(&correction, vec![(12, 1)]), (&original, vec![])] {
        assert_eq!(due().await, [(12, 1)]);
        store.cancel(invoice, "anna").await.unwrap();
        assert_eq!(due().await, left);
    }
}
