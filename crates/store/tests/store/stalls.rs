//! What must not be able to hold filing up: a clock, a search, or one bad value.

use std::time::Duration;

use sluza_domain::search::{NumberSearch, fold};
use sluza_domain::{Admission, Filter, Page, ReasonCode};
use sluza_invoice::Hash;

use crate::database::{CONTEXT, Database, OTHER_CONTEXT, Place, queue, submission};

pub(crate) async fn steady_time_goes_on_from_where_it_was_after_the_clock_has_gone_back(database: Database) {
    const A_DAY: &str = "86400000000";
    database.open().await;
    // The origin is a day ahead while the invoice is queued, and is then taken from the wall clock again.
    let (ahead, back) = match database.place {
        Place::Folder(_) => (format!("boot_origin = boot_origin + {A_DAY}"), "boot_id = ''"),
        Place::Url(_) => (format!("clock_correction = {A_DAY}"), "clock_correction = 0"),
    };
    database.execute(&format!("UPDATE installation SET {ahead}")).await;
    let before = database.open().await;
    queue(&before, CONTEXT, "1").await;
    database.execute(&format!("UPDATE installation SET {back}")).await;

    let after = database.open().await;
    assert_eq!(after.now(), before.now());
    assert_eq!(after.pending_work(&CONTEXT.into(), 10).await.unwrap().queues[0].ready, 1);
    database.clock.advance(Duration::from_secs(5));
    assert_eq!(database.open().await.now(), after.now());
}

pub(crate) async fn a_part_of_a_number_is_found_whether_or_not_it_is_indexed_yet(database: Database) {
    let store = database.open().await;
    let model = submission(CONTEXT, "model", "model");
    let number = |serial: usize| format!("{}/{serial}/2026", if serial % 1_000 == 7 { "Żx_%" } else { "FV" });
    let new = |serial: usize| {
        let mut new = model.clone();
        (new.id, new.invoice.number) = (serial.to_string().as_str().into(), number(serial));
        new
    };
    store.enqueue((0..2_500).map(new).collect()).await.unwrap();
    for is_indexed in [false, true] {
        assert!(!is_indexed || store.index_numbers().await.unwrap());
        for part in ["ŻX_%", "zx_", "x", "/249", "9/2", "fv/1/", "no such number", "2026/"] {
            let filter = Filter { search: Some(NumberSearch::new(part, true)), ..Filter::default() };
            let mut found = Vec::new();
            let mut page = Page { after: None, is_newest_first: true, size: 100 };
            loop {
                let listed = store.list(&filter, page).await.unwrap();
                let Some(last) = listed.last() else { break };
                page.after = Some(last.position());
                found.extend(listed.into_iter().map(|invoice| invoice.number));
            }
            let has_part = |number: &String| fold(number).contains(&fold(part));
            assert_eq!(found, (0..2_500).rev().map(number).filter(has_part).collect::<Vec<_>>(), "{part}");
            let foreign = Filter { contexts: Some(vec![OTHER_CONTEXT.into()]), ..filter };
            assert!(store.list(&foreign, Page::ALL).await.unwrap().is_empty());
        }
    }
}

/// The checks refuse such a number first. This is for a value that they might miss.
pub(crate) async fn a_value_that_the_database_cannot_hold_stops_no_other_invoice(database: Database) {
    let mut submissions = ["1", "2", "3"].map(|number| submission(CONTEXT, number, number));
    submissions[1].invoice.number = (0..200_u8).map(|serial| Hash::of(&[serial]).to_string()).collect();
    let admissions = database.open().await.enqueue(submissions.into()).await.unwrap();
    assert!(matches!(admissions[..], [Admission::Queued(_), _, Admission::Queued(_)]));
    let is_refused = matches!(&admissions[1], Admission::Refused(reason) if reason.code == ReasonCode::NotStorable);
    assert_eq!(is_refused, matches!(database.place, Place::Url(_)));
}
