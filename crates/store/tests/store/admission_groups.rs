//! Submissions of several callers that share one write.

use futures_util::FutureExt;
use futures_util::future::join_all;
use sluza_domain::{Admission, Filter, Page};
use sluza_invoice::Hash;

use crate::database::{CONTEXT, Database, OTHER_CONTEXT, Place, queue, submission};

fn describe(admission: &Admission) -> String {
    match admission {
        Admission::Queued(invoice) => format!("new {}", invoice.id),
        Admission::Known(invoice) => format!("known {}", invoice.id),
        Admission::Refused(reason) => format!("{:?}", reason.code),
        other => panic!("{other:?}"),
    }
}

pub(crate) async fn callers_who_submit_together_each_get_their_own_answers(database: Database) {
    let store = database.open().await;
    // More than fit in one write. Each caller has an invoice of its own, and one that all of its context send.
    let calls = (0..400).map(|caller| {
        let (context, id) = ([CONTEXT, OTHER_CONTEXT][caller % 2], caller.to_string());
        vec![submission(context, &id, &id), submission(context, &format!("same-{caller}"), "same")]
    });
    let calls: Vec<_> = calls.collect();
    let answers = join_all(calls.into_iter().map(|call| store.enqueue(call))).await;
    for (caller, admissions) in answers.into_iter().enumerate() {
        let same = format!("{} same-{}", if caller < 2 { "new" } else { "known" }, caller % 2);
        assert_eq!(Vec::from_iter(admissions.unwrap().iter().map(describe)), [format!("new {caller}"), same]);
    }
    assert_eq!(store.list(&Filter::default(), Page::ALL).await.unwrap().len(), 402);
    assert!(database.count("SELECT count(*) FROM blocks_to_index").await < 20, "the callers share writes");
}

pub(crate) async fn a_caller_who_hangs_up_or_is_refused_stops_no_other(database: Database) {
    let store = database.open().await;
    let mut submissions: Vec<_> = (0..20).map(|id| submission(CONTEXT, &id.to_string(), &id.to_string())).collect();
    submissions[15].invoice.number = (0..200_u8).map(|serial| Hash::of(&[serial]).to_string()).collect();
    let mut calls: Vec<_> = submissions.into_iter().map(|new| store.enqueue(vec![new]).boxed()).collect();
    assert!(calls.iter_mut().all(|call| call.now_or_never().is_none()));
    let staying: Vec<_> = calls.into_iter().enumerate().skip(10).collect();
    for (id, call) in staying {
        let is_too_long = id == 15 && matches!(database.place, Place::Url(_));
        let expected = if is_too_long { "NotStorable".into() } else { format!("new {id}") };
        assert_eq!(describe(&call.await.unwrap()[0]), expected);
    }
}

pub(crate) async fn a_fault_in_one_callers_submission_fails_no_other_caller(database: Database) {
    let store = database.open().await;
    queue(&store, CONTEXT, "damaged").await;
    database.execute("UPDATE invoices SET hash = ''").await;
    let calls = ["1", "damaged", "2"].map(|number| store.enqueue(vec![submission(CONTEXT, number, number)]));
    let answers = join_all(calls).await.into_iter().map(|answer| answer.ok().map(|admitted| describe(&admitted[0])));
    assert_eq!(Vec::from_iter(answers), [Some("new 1".into()), None, Some("new 2".into())]);
}
