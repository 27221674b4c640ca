//! Keeping the store small: documents that are shared and compressed, and rows that are pruned.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::date;
use sluza_domain::alerts::{AlertCondition, AlertKind, AlertSubject};
use sluza_domain::sync::{ArchiveFilter, InvoiceMetadata, Role};
use sluza_domain::tenants::Action;
use sluza_invoice::{Amount, Hash};
use sluza_store::{Feed, Store};

use crate::database::{CONTEXT, Database, OTHER_CONTEXT, Place, queue, submission};
use crate::formats::{FIXTURES, folder_with, open};
use crate::tenants::{delivery, entry};

const DAY: Duration = Duration::from_secs(24 * 3600);

async fn archive(store: &Store, context: &str, number: &str, xml: &[u8]) {
    store.add_cursors(vec![(context.into(), Role::Buyer)], Timestamp::UNIX_EPOCH, false).await.unwrap();
    let cursor = store.claim_cursor(&context.into(), Role::Buyer).await.unwrap().unwrap();
    let metadata = InvoiceMetadata { ksef_number: number.into(), hash: Hash::of(xml), ..InvoiceMetadata::default() };
    store.add_to_archive(&cursor, vec![(metadata, xml.into())]).await.unwrap();
}

pub(crate) async fn a_document_is_stored_once_and_outlives_the_context_that_filed_it(database: Database) {
    let store = database.open().await;
    let filed = store.documents(vec![queue(&store, CONTEXT, "own").await.key]).await.unwrap().remove(0);
    database.execute("UPDATE invoices SET state = 'accepted', ksef_number = 'K-1'").await;
    for (number, xml) in [("K-1", &filed[..]), ("K-2", b"<bought/>")] {
        database.clock.advance(DAY);
        for context in [CONTEXT, OTHER_CONTEXT] {
            archive(&store, context, number, xml).await;
        }
    }
    assert_eq!(database.count("SELECT count(*) FROM archive_documents").await, 1);
    assert!(database.count("SELECT CAST(length(xml) AS BIGINT) FROM documents").await < filed.len() as i64 / 3);

    store.remove_context(&CONTEXT.into(), entry(Action::ContextRemoved)).await.unwrap();
    assert_eq!(store.erase_context(&CONTEXT.into(), entry(Action::ContextErased)).await.unwrap(), None);
    let left = store.page_of_archive(&ArchiveFilter::default(), None, false, 9).await.unwrap();
    assert_eq!(store.archived_documents(&left).await.unwrap(), [filed, b"<bought/>".into()]);
}

pub(crate) async fn only_old_operational_rows_are_pruned(database: Database) {
    let store = database.open().await;
    store.cancel(&queue(&store, CONTEXT, "kept").await, "anna").await.unwrap();
    let condition = |id: &str| {
        let subjects = vec![AlertSubject { context: CONTEXT.into(), count: 1, at: None }];
        (id.into(), AlertCondition { kind: AlertKind::InvoiceBlocked, cause: id.into(), subjects })
    };
    let place = store.webhook_cursor("gone", Feed::Changes).await.unwrap();
    store.add_deliveries("gone", Feed::Changes, (place, 1), vec![delivery("kept_1")]).await.unwrap();
    store.report_conditions(vec![condition("cleared"), condition("firing")]).await.unwrap();
    database.execute("UPDATE alerts SET cleared_at = 0 WHERE id = 'cleared'").await;
    for (days, expected) in [(29, [1, 2]), (2, [0, 2]), (58, [0, 2]), (2, [0, 1])] {
        database.clock.advance(days * DAY);
        assert!(!store.prune().await.unwrap());
        let counts = [
            database.count("SELECT count(*) FROM deliveries").await,
            database.count("SELECT count(*) FROM alerts").await,
        ];
        assert_eq!(counts, expected, "{days}");
    }
    assert_eq!((store.feed(None, 0, 9).await.unwrap().len(), store.alert_feed(0, 9).await.unwrap().len()), (1, 1));
}

#[tokio::test]
async fn what_format_1_archived_gains_its_facts_and_is_compressed() {
    let payment = "<Platnosc><TerminPlatnosci><Termin>2026-03-01</Termin></TerminPlatnosci></Platnosc></Fa>";
    let xml =
        String::from_utf8(submission(CONTEXT, "", "Z/1").invoice.bytes.to_vec()).unwrap().replace("</Fa>", payment);
    let folder = folder_with(FIXTURES[0], &format!("UPDATE archive_documents SET xml = CAST('{xml}' AS BLOB);"));
    let (store, database) =
        (open(Place::Folder(folder.path().into())).await, Database::at(Place::Folder(folder.path().into())));
    let due = ArchiveFilter { due_before: Some(date(2026, 3, 2)), ..ArchiveFilter::default() };
    assert!(store.is_archive_upgrading().await.unwrap() && store.count_archived(&due, 9).await.unwrap() == 0);
    assert_eq!(store.archived("KSEF-2").await.unwrap()[0].metadata.facts.due_on, Some(date(2026, 3, 1)));

    while store.upgrade_some_rows().await.unwrap() {}
    let found = store.search_archive(&due, None, 9).await.unwrap().remove(0);
    assert_eq!((found.metadata.facts.amount_due, store.is_archive_upgrading().await), (Some(Amount(123)), Ok(false)));
    assert_eq!(store.archived_xml(&found).await.unwrap(), xml.as_bytes());
    let largest = "SELECT max(length(xml)) FROM (SELECT xml FROM archive_documents UNION SELECT xml FROM documents)";
    assert!(database.count(largest).await < xml.len() as i64 / 3);
}
