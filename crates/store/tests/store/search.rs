//! Searches, which must find the same on both databases and in any locale.

use jiff::Timestamp;
use jiff::civil::date;
use sluza_domain::search::NumberSearch;
use sluza_domain::sync::{ArchiveFilter, Role};
use sluza_domain::{Filter, Page};
use sluza_store::Store;

use crate::archive::import;
use crate::database::{CONTEXT, Database, Place, queue};
use crate::postgres_server::Postgres;

const NUMBERS: [&str; 5] = ["ŁÓDŹ/7/2026", "FI 3 / 2026", "12/11/2026", "FV/12/11/2026", "100%_"];
const SELLERS: [&str; 2] = ["Würth Polska", "Młyn Łódzki Żółć"];

fn ksef_number(index: usize) -> String {
    format!("{CONTEXT}-20261102-0100001AF62{index}-AF")
}

/// The list and the archive get the same invoices. The first three are October's.
async fn fill(database: &Database, store: &Store) {
    let mut imports = Vec::new();
    for (index, number) in NUMBERS.into_iter().enumerate() {
        database.clock.advance(std::time::Duration::from_secs(1));
        let key = queue(store, CONTEXT, number).await.key.0;
        let sql =
            format!("UPDATE invoices SET id = 'id{key}', ksef_number = '{}' WHERE seq = {key}", ksef_number(index));
        database.execute(&sql).await;
        let (mut own, xml) = import(0);
        (own.number, own.ksef_number) = (Some(number.into()), ksef_number(index).as_str().into());
        (own.seller.id, own.seller.name) = (Some(format!("70{index}0002139")), Some(SELLERS[index % 2].into()));
        own.issued_on = date(2026, if index < 3 { 10 } else { 11 }, 1);
        imports.push((own, xml));
    }
    store.add_cursors(vec![(CONTEXT.into(), Role::Buyer)], Timestamp::UNIX_EPOCH, false).await.unwrap();
    let cursor = store.claim_cursor(&CONTEXT.into(), Role::Buyer).await.unwrap().unwrap();
    store.save_cursor(cursor, imports).await.unwrap();
}

async fn archived(store: &Store, filter: &ArchiveFilter) -> Vec<String> {
    let found = store.page_of_archive(filter, None, false, 9).await.unwrap();
    assert_eq!(store.count_archived(filter, 9).await.unwrap(), found.len());
    found.into_iter().filter_map(|one| one.metadata.number).collect()
}

pub(crate) async fn searches_are_loose_and_names_are_exact(database: Database) {
    let store = database.open().await;
    fill(&database, &store).await;
    for (typed, is_partial, is_in_november, expected) in [
        ("łódź/7", false, false, &[0][..]),
        ("lodz/7", false, false, &[0]),
        (" fi  3 / ", false, false, &[1]),
        ("12/11/2026", false, false, &[2]),
        ("12/11/2026", true, false, &[2, 3]),
        ("12/11/2026", false, true, &[3]),
        ("fv/12/11/2026", false, false, &[3]),
        ("%_", false, false, &[4]),
        (&ksef_number(1).to_lowercase(), false, false, &[1]),
        ("af623-af", false, false, &[3]),
        ("20261102", false, true, &[3, 4]),
        ("2026", false, false, &[0, 1, 2, 3]),
        ("af", false, false, &[]),
    ] {
        let (search, expected) =
            (Some(NumberSearch::new(typed, is_partial)), expected.iter().map(|index| NUMBERS[*index]));
        let since = is_in_november.then(|| Timestamp::from_second(4).unwrap());
        let filter = Filter { search: search.clone(), since, ..Filter::default() };
        let listed = store.list(&filter, Page::ALL).await.unwrap();
        assert!(listed.iter().map(|one| &one.number).eq(expected.clone()), "{typed}: {listed:?}");
        assert_eq!(store.count(&filter, 9).await.unwrap(), listed.len());
        let since = is_in_november.then(|| date(2026, 11, 1));
        let found = archived(&store, &ArchiveFilter { number: search, since, ..ArchiveFilter::default() }).await;
        assert_eq!(found, expected.collect::<Vec<_>>(), "{typed}");
    }
    for (typed, expected) in [("wurth", 3), ("WÜRTH", 3), ("mlyn zolc", 2), ("701-000", 1), ("wurth zolc", 0)] {
        let filter = ArchiveFilter { counterparty: Some(typed.into()), ..ArchiveFilter::default() };
        assert_eq!(archived(&store, &filter).await.len(), expected, "{typed}");
    }
    for name in ["łódź/7/2026", "LODZ/7/2026", "ŁÓDŹ/7"] {
        let filter = Filter { number: Some(name.into()), ..Filter::default() };
        assert!(store.list(&filter, Page::ALL).await.unwrap().is_empty() && store.find(name).await.unwrap().is_empty());
    }
}

/// In Turkish, the lower case of `I` is not `i`.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_locale_of_postgres_changes_no_search() {
    let server = Postgres::start("fsync = off", &[]);
    let url = server.new_database_with(&["--template=template0", "--locale-provider=icu", "--icu-locale=tr-TR"]);
    searches_are_loose_and_names_are_exact(Database::at(Place::Url(url))).await;
}
