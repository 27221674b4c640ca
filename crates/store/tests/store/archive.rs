//! The archive's part of the suite.

use jiff::Timestamp;
use jiff::civil::date;
use sluza_domain::KsefNumber;
use sluza_domain::search::NumberSearch;
use sluza_domain::sync::{ArchiveFilter, Import, InvoiceMetadata, Party, Role};
use sluza_invoice::{Amount, Hash};
use sluza_store::StoreError;

use crate::database::{CONTEXT, Database, OTHER_CONTEXT};

pub(crate) fn import(serial: i64) -> Import {
    let seller = if serial == 7 { "Żegluga 100%" } else { "Młyn" };
    let metadata = InvoiceMetadata {
        ksef_number: KsefNumber(format!("K-{serial}")),
        number: Some(format!("FV/{serial}")),
        issued_on: date(2026, 1 + (serial % 12) as i8, 1),
        seller: Party { id: Some("1132191233".into()), name: Some(seller.into()) },
        buyer: Party { id: Some(CONTEXT.into()), name: Some("Ourselves".into()) },
        gross: Some(Amount(serial)),
        hash: Hash::of(&[]),
        flaw: (serial == 9).then(|| "malformed_xml".into()),
        ..InvoiceMetadata::default()
    };
    (metadata, serial.to_string().into_bytes())
}

pub(crate) async fn invoices_are_held_once_and_searches_find_them(database: Database) {
    const COUNT: i64 = 5_100;
    // The epoch itself is no time at which anything was synced.
    database.clock.advance(std::time::Duration::from_secs(1));
    let store = database.open().await;
    let wanted = [(CONTEXT, Role::Buyer), (CONTEXT, Role::Third), (OTHER_CONTEXT, Role::Third)];
    store.add_cursors(wanted.map(|(id, role)| (id.into(), role)).to_vec(), Timestamp::UNIX_EPOCH, false).await.unwrap();
    let void = store.claim_cursor(&CONTEXT.into(), Role::Buyer).await.unwrap().unwrap();
    assert!(store.claim_cursor(&CONTEXT.into(), Role::Buyer).await.unwrap().is_none());
    store.add_to_archive(&void, (0..10).map(import).collect()).await.unwrap();
    store.request_sync(&void, None).await.unwrap();
    assert_eq!(store.save_cursor(void, vec![import(COUNT)]).await, Err(StoreError::LeaseLost));
    database.clock.advance(sluza_store::Lease::TERM);
    for ((context, role), count) in wanted.into_iter().zip([COUNT, 2, 3]) {
        let cursor = store.claim_cursor(&context.into(), role).await.unwrap().unwrap();
        store.save_cursor(cursor, (0..count).map(import).collect()).await.unwrap();
    }

    let held = store.archived("k-1").await.unwrap();
    assert_eq!(
        held.iter().map(|one| &one.roles[..]).collect::<Vec<_>>(),
        [&[Role::Buyer, Role::Third][..], &[Role::Third]]
    );
    assert_eq!(store.archived_xml(&held[1]).await.unwrap(), b"1");
    assert_eq!(store.purchases(None, 0, usize::MAX).await.unwrap().len(), COUNT as usize);
    let page = store.purchases(Some(vec![OTHER_CONTEXT.into(), CONTEXT.into()]), 0, 2).await.unwrap();
    assert_eq!(page.iter().map(|(_, held)| &*held.metadata.ksef_number).collect::<Vec<_>>(), ["K-0", "K-1"]);

    let own = || ArchiveFilter { contexts: Some(vec![CONTEXT.into()]), ..ArchiveFilter::default() };
    let text = |text: &str| Some(text.to_owned());
    let number = |typed: &str| Some(NumberSearch::new(typed, false));
    for (index, (filter, expected)) in [
        (ArchiveFilter::default(), COUNT + 3),
        (ArchiveFilter { contexts: Some(vec![OTHER_CONTEXT.into()]), ..own() }, 3),
        (ArchiveFilter { contexts: Some(Vec::new()), ..own() }, 0),
        (ArchiveFilter { role: Some(Role::Third), ..own() }, 2),
        (ArchiveFilter { since: Some(date(2026, 2, 1)), before: Some(date(2026, 3, 1)), ..own() }, COUNT / 12),
        (ArchiveFilter { counterparty: text("ZEGLUGA  100%"), ..own() }, 1),
        (ArchiveFilter { counterparty: text("%"), ..own() }, 1),
        (ArchiveFilter { counterparty: text("PL 113-219-12-33"), ..own() }, COUNT),
        (ArchiveFilter { counterparty: text("ourselves"), ..own() }, 0),
        (ArchiveFilter { number: number("fv/51"), ..own() }, 1),
        (ArchiveFilter { number: number("v/509"), ..own() }, 11),
        (ArchiveFilter { number: number("K-2"), contexts: None, ..own() }, 2),
        (ArchiveFilter { min_amount: Some(Amount(50)), ..own() }, COUNT - 50),
        (
            ArchiveFilter {
                min_amount: Some(Amount(5)),
                max_amount: Some(Amount(8)),
                counterparty: text("młyn"),
                ..own()
            },
            3,
        ),
        (ArchiveFilter { only_flawed: true, ..own() }, 1),
    ]
    .into_iter()
    .enumerate()
    {
        let mut found = store.search_archive(&filter, None, 4_000).await.unwrap();
        found.extend(store.search_archive(&filter, found.last(), 4_000).await.unwrap());
        assert_eq!(found.len() as i64, expected, "case {index}");
        assert!(found.is_sorted_by(|one, next| one.metadata.issued_on >= next.metadata.issued_on));
    }
}
