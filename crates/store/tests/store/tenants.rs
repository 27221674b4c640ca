//! Contexts that are kept in the store, and their erasure.

use sluza_domain::tenants::{
    Action, Actor, AuditEntry, DeliveryFailure, Enrolment, FeedPlaces, Lifecycle, SealedSecret, SecretPurpose,
    StoredContext, StoredWebhook,
};
use sluza_domain::{ContextId, ReasonCode};
use sluza_ksef::certificates::CertificateType;
use sluza_store::{ContextWrite, NewDelivery, NewDraft, Store, StoreError};

use crate::database::{CONTEXT, Database, Place};
use crate::{formats, full_store};

pub(crate) fn entry(action: Action) -> AuditEntry {
    Actor::new("admin", "api").did(action).in_context(&CONTEXT.into())
}

pub(crate) fn delivery(event_id: &str) -> NewDelivery {
    NewDelivery { endpoint: "erp".into(), event_id: event_id.into(), body: "{}".into() }
}

fn secret(owner: &str, purpose: SecretPurpose) -> SealedSecret {
    SealedSecret { owner: owner.into(), purpose, version: 1, key_id: "key".into(), sealed: vec![1] }
}

fn webhook(store: &Store) -> StoredWebhook {
    StoredWebhook {
        id: "wh_1".into(),
        url: "https://erp.example.com/".into(),
        contexts: Some(vec![CONTEXT.into()]),
        events: vec!["invoice.accepted".into()],
        owner: None,
        expires_at: None,
        created_at: store.wall(),
        starts_after: FeedPlaces::default(),
    }
}

/// A row in each table that is about stored contexts.
pub(crate) async fn fill(store: &Store) -> Result<(), StoreError> {
    let (id, now) = (ContextId::from(CONTEXT), store.wall());
    let write = ContextWrite {
        context: StoredContext { id: id.clone(), credential_of: Some(id.clone()), ..StoredContext::default() },
        logo: Some(Some(vec![2])),
        added: vec![secret(CONTEXT, SecretPurpose::Login)],
        dropped: Vec::new(),
        audit: entry(Action::ContextCreated),
    };
    assert!(store.save_context(write).await?);
    let enrolment = Enrolment {
        context: id.clone(),
        kind: CertificateType::Offline,
        name: "name".into(),
        signing_request: vec![3],
        key_file: None,
        replaces_version: 0,
        begun_at: now,
        sent_at: None,
        reference: None,
        finished_at: None,
    };
    let begin = || store.begin_enrolment(enrolment.clone(), None, None, entry(Action::CertificateRequested));
    assert_eq!((begin().await?, begin().await?), (true, false));
    assert_eq!((store.claim_enrolment(&enrolment).await?, store.claim_enrolment(&enrolment).await?), (true, false));
    store
        .add_webhook(webhook(store), Vec::new(), secret("wh_1", SecretPurpose::Webhook), entry(Action::WebhookCreated))
        .await?;
    let failure = DeliveryFailure { event_id: "1".into(), at: now, tries: 1, cause: "why".into(), is_given_up: false };
    store.add_delivery_failures("wh_1", vec![failure]).await
}

pub(crate) async fn a_context_is_erased_only_when_nothing_is_left_to_do(database: Database) {
    let (store, id) = (database.open().await, ContextId::from(CONTEXT));
    full_store::fill(&store).await.unwrap();
    let erase = async || store.erase_context(&id, entry(Action::ContextErased)).await.unwrap().map(|why| why.code);
    assert_eq!(erase().await, Some(ReasonCode::NotErasable));
    store.remove_context(&id, entry(Action::ContextRemoved)).await.unwrap();
    assert!(store.keys().await.unwrap()[0].revoked_at.is_some() && !store.has_webhooks().await.unwrap());
    assert_eq!(erase().await, Some(ReasonCode::NotErasable));
    assert_eq!(store.stored_context(&id).await.unwrap().unwrap().lifecycle, Lifecycle::Removed);

    let draft = NewDraft {
        id: "late".into(),
        context: id.clone(),
        source_id: "in_late".into(),
        number: "late".into(),
        issued_on: jiff::civil::date(2026, 2, 2),
        ..NewDraft::default()
    };
    assert!(store.add_source(draft, Default::default(), true).await.unwrap().is_none());
    let owned = StoredWebhook { owner: Some(store.keys().await.unwrap()[0].digest), ..webhook(&store) };
    let added =
        store.add_webhook(owned, Vec::new(), secret("wh_1", SecretPurpose::Webhook), entry(Action::WebhookCreated));
    assert!(!added.await.unwrap(), "its key is revoked");

    let (old, seen) =
        (secret(CONTEXT, SecretPurpose::Login), store.stored_context(&id).await.unwrap().unwrap().revision);
    store.reseal(vec![(old.clone(), SealedSecret { key_id: "new".into(), ..old })]).await.unwrap();
    assert_eq!(store.stored_contexts_after(seen).await.unwrap()[0].secrets[0].key_id, "new");
}

#[tokio::test]
async fn erasing_empties_every_table_that_is_not_known_to_hold_no_content() {
    const WITHOUT_CONTENT: &str = "installation migrations sqlite_stat1 quotas outages exchange_rates logins nodes
        token_expiries webhook_cursors deliveries alert_events paced_callers blocks_to_index number_signatures counters
        api_keys changes purchases upgrades";
    let folder = tempfile::tempdir().unwrap();
    let (store, id) = (formats::open(Place::Folder(folder.path().into())).await, ContextId::from(CONTEXT));
    full_store::fill(&store).await.unwrap();
    store.remove_context(&id, entry(Action::ContextRemoved)).await.unwrap();
    let file = folder.path().join(Store::FILE_NAME);
    let accept = |condition: &str| {
        let sql = format!("UPDATE invoices SET state = 'accepted' WHERE {condition}");
        rusqlite::Connection::open(&file).unwrap().execute(&sql, []).unwrap()
    };
    accept("id NOT IN ('rejected', 'replacement')");
    store.cancel(&store.invoice("replacement").await.unwrap().unwrap(), "anna").await.unwrap();
    assert_eq!(store.count_unfiled(&id).await.unwrap(), 1, "a buyer may have the rejected offline invoice");
    accept("1 = 1");
    let (feed_end, accepted) = (store.feed_end().await.unwrap(), store.find("KSEF-1").await.unwrap()[0].key);
    assert_eq!(store.erase_context(&id, entry(Action::ContextErased)).await.unwrap(), None);

    store.save_invoice_upo(&id, accepted, b"<late/>".into()).await.unwrap();
    store.save_session_upo(&id, "SO-1".into(), 2, b"<late/>".into()).await.unwrap();

    let dump = formats::dump(&file, true);
    for row in dump.lines().filter_map(|line| line.strip_prefix("INSERT INTO ")) {
        let table = row.split(' ').next().unwrap();
        let is_allowed = match table {
            "audit" => row.contains("'context."),
            "stored_contexts" => row.contains("'erased', '{}', NULL") && row.ends_with("NULL);"),
            _ => WITHOUT_CONTENT.split_whitespace().any(|own| own == table) && !row.contains(CONTEXT),
        };
        assert!(is_allowed, "{row}");
    }
    assert_eq!(store.feed_end().await.unwrap(), feed_end, "a later change must not get the number of an erased one");
    assert!(store.feed(None, 0, 9).await.unwrap().is_empty() && store.purchases(None, 0, 9).await.unwrap().is_empty());
}
