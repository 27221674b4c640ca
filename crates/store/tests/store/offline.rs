//! Offline invoices, on either database.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::date;
use sluza_invoice::{Hash, OutageKind, warsaw_midnight};
use sluza_limiter::Moment;
use sluza_store::{Admission, BatchClaim, InvoiceChange, OutageRecord, Reason};

use crate::database::{CONTEXT, Database, queue, submission};

pub(crate) async fn a_batch_that_is_not_open_gives_its_invoices_up(database: Database) {
    let store = database.open().await;
    let invoices = [queue(&store, CONTEXT, "1").await, queue(&store, CONTEXT, "2").await];
    let lease = store.claim(CONTEXT).await.unwrap().unwrap();
    let pack = async || {
        let lane = store.pending_work(CONTEXT, 10).await.unwrap().queues[0].lane;
        let claim = BatchClaim { lane, max_invoices: 10, max_bytes: 1 << 20, secret: [0; 48], pace: Moment(0) };
        store.claim_batch(&lease, claim).await.unwrap();
        store.pending_work(CONTEXT, 10).await.unwrap().sessions[0].session.id
    };
    let open = async |batch| store.open_batch(&lease, batch, "ref".into(), Hash([0; 32]), "[]".into()).await.unwrap();
    let dissolved = pack().await;
    assert_eq!(store.offline_candidates(CONTEXT, 10).await.unwrap().len(), 2);
    store.issue_offline(&lease, vec![(invoices[0].key, "link".into())]).await.unwrap();
    assert!(!open(dissolved).await);

    assert!(open(pack().await).await);
    assert_eq!(store.offline_candidates(CONTEXT, 10).await.unwrap(), []);
    store.issue_offline(&lease, vec![(invoices[1].key, "link".into())]).await.unwrap();
    let stored = store.invoices(invoices.map(|invoice| invoice.key).into()).await.unwrap();
    assert_eq!(stored.iter().map(|invoice| invoice.is_offline).collect::<Vec<_>>(), [true, false]);
    assert!(store.pending_work(CONTEXT, 10).await.unwrap().queues[0].lane.is_offline);
}

pub(crate) async fn a_rejected_one_is_owed_until_it_is_replaced_or_cancelled(database: Database) {
    let (store, day) = (database.open().await, |day| warsaw_midnight(date(2026, 2, day)));
    database.clock.advance(day(4).duration_since(Timestamp::UNIX_EPOCH).unsigned_abs());
    let offline = async |id: &str, replaces: Option<&str>| {
        let mut new = submission(CONTEXT, id, "1");
        new.invoice.hash = Hash::of(id.as_bytes());
        (new.options.is_offline, new.options.replaces) = (true, replaces.map(Into::into));
        let Admission::Queued(invoice) = store.enqueue(vec![new]).await.unwrap().remove(0) else { panic!("{id}") };
        *invoice
    };
    let owed =
        async || store.owed().await.unwrap().iter().map(|owed| (owed.deadline.day(), owed.count)).collect::<Vec<_>>();
    let original = offline("original", None).await;
    let lease = store.claim(CONTEXT).await.unwrap().unwrap();
    store.change_queued(&lease, original.key, InvoiceChange::Reject(Reason::new("why", "so"))).await.unwrap();
    assert_eq!(owed().await, [(3, 1)]);

    let ends_at = Some(day(3) + Duration::from_secs(60));
    let outage =
        OutageRecord { id: "a".into(), kind: OutageKind::Failure, starts_at: day(3), ends_at, seen_at: ends_at };
    store.take_announcements(vec![outage]).await.unwrap();
    assert_eq!((store.review_deadlines().await, store.remove_outage("a").await), (Ok(1), Ok(false)));
    let correction = offline("correction", Some("original")).await;
    assert_eq!(store.invoice("original").await.unwrap().unwrap().replaced_by.as_deref(), Some("correction"));
    for (invoice, left) in [(&correction, vec![(12, 1)]), (&original, vec![])] {
        assert_eq!(owed().await, [(12, 1)]);
        store.cancel(invoice, None).await.unwrap();
        assert_eq!(owed().await, left);
    }
}
