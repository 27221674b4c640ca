//! Stores of each released format, which every later version must open whole.
//!
//! A released format's fixture is never edited. For a new format, extend `fill` and `check`, and write its fixture with
//! `SLUZA_WRITE_FIXTURE=tests/formats/2.sql cargo test -p sluza-store a_new_store`.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::date;
use sluza_domain::alerts::{AlertCondition, AlertKind, AlertSubject};
use sluza_domain::invoice::deadlines::OutageRecord;
use sluza_domain::search::NumberSearch;
use sluza_domain::sync::{ArchiveFilter, InvoiceMetadata, Party, Role, RunningExport};
use sluza_domain::tenants::Action;
use sluza_domain::{
    Acceptance, Admission, ApiKey, AttemptUpdate, Counts, FilingMessage, Filter, InvoiceChange, InvoiceRef, Measure,
    Message, MinuteTraffic, NewRefusal, Outcome, Page, Reason, ReasonCode, Schedule, StripeMessage,
};
use sluza_invoice::sample::{self, Sample};
use sluza_invoice::{Amount, Form, Hash, OutageKind};
use sluza_limiter::{Ageing, Claim, Moment, Store as _, Window};
use sluza_store::{NewRefund, SourceUpdate, *};

use crate::database::{CONTEXT, Database, Place, connect, queue, submission};
use crate::postgres_server::Postgres;
use crate::tenants::{delivery, entry};

pub(crate) const FIXTURES: [&str; 2] = [include_str!("../formats/1.sql"), include_str!("../formats/2.sql")];
const HOUR: Duration = Duration::from_secs(3600);
const QUOTA: Claim<'_> = Claim { key: "test/5265877635/main/invoiceSend", windows: &[Window::per_hour(162)] };
const LIMITS: &str =
    r#"{"rates":{"invoiceSend":{"perSecond":10,"perMinute":30,"perHour":180}},"sizes":{"online":9,"batch":9}}"#;

/// A second after 1970 began, every time.
pub(crate) async fn open(place: Place) -> Store {
    let database = Database::at(place);
    database.clock.advance(Duration::from_secs(1));
    database.open().await
}

pub(crate) async fn fill(store: &Store) -> Result<(), StoreError> {
    fill_filing(store).await?;
    fill_queue(store).await?;
    fill_archive(store).await?;
    fill_housekeeping(store).await?;
    crate::tenants::fill(store).await
}

/// An invoice at each point of an online send, and one in an open batch.
async fn fill_filing(store: &Store) -> Result<(), StoreError> {
    let packed = queue(store, CONTEXT, "packed").await;
    let lease = store.claim(&CONTEXT.into()).await?.unwrap();
    let queue_key = store.pending_work(&CONTEXT.into(), 9).await?.queues[0].key;
    store
        .claim_batch(
            &lease,
            BatchClaim { queue_key, max_invoices: 9, max_bytes: 9_000, secret: [1; 48], pace: Moment(0) },
        )
        .await?;
    let batch = store.pending_work(&CONTEXT.into(), 9).await?.sessions[0].session.id;
    store.open_batch(&lease, batch, ("SB-1".into(), "credential".into()), packed.hash, "[]".into()).await?;

    store
        .add_online_session(&lease, Form::Fa3, ("SO-1".into(), "credential".into()), [2; 48], Moment(0) + HOUR)
        .await?;
    let session = store.online_session(&CONTEXT.into(), Form::Fa3).await?.unwrap().id;
    let (reason, later) = (
        Reason::new(ReasonCode::InvalidInvoice, Message::Text("Zażółć 'gęślą'".into())),
        Schedule { due_at: Moment(9), waited: HOUR },
    );
    let acceptance = Acceptance {
        ksef_number: "KSEF-1".into(),
        session: Some("SO-1".into()),
        accepted_at: Some(store.wall()),
        is_offline: Some(false),
        has_upo: false,
    };
    for (number, outcome, change) in [
        ("accepted", Outcome::Accepted, Some(InvoiceChange::Accept(acceptance))),
        ("rejected", Outcome::Rejected, Some(InvoiceChange::Reject(reason))),
        (
            "blocked",
            Outcome::Failed,
            Some(InvoiceChange::Block(Reason::new(ReasonCode::NoResult, FilingMessage::NoResult))),
        ),
        ("unknown", Outcome::Unknown, None),
        ("pending", Outcome::Pending, None),
        ("duplicate", Outcome::Duplicate, None),
    ] {
        let mut new = submission(CONTEXT, number, number);
        (new.options.is_offline, new.qr_certificate) =
            (number == "rejected", (number == "rejected").then(|| "code II".into()));
        store.enqueue(vec![new]).await?;
        let attempt = store.mark_in_flight(&lease, store.invoice(number).await?.unwrap().key, session).await?.unwrap();
        let next = change.is_none().then_some(later);
        let step = AttemptUpdate {
            next,
            reference: Some(InvoiceRef(format!("EE-{number}"))),
            ..AttemptUpdate::new(attempt, outcome, change)
        };
        store.record(&lease, vec![step]).await?;
    }
    store.save_invoice_upo(&CONTEXT.into(), store.invoice("accepted").await?.unwrap().key, b"<own/>".into()).await?;
    store.save_session_upo(&CONTEXT.into(), "SO-1".into(), 1, b"<page>KSEF-1</page>".into()).await?;
    store.release(&lease, None).await
}

async fn fill_queue(store: &Store) -> Result<(), StoreError> {
    store.cancel(&queue(store, CONTEXT, "cancelled").await, "anna").await?;
    let (mut replacement, mut correction) =
        (submission(CONTEXT, "replacement", "rejected"), submission(CONTEXT, "correction", "correction"));
    replacement.invoice = sample::read([&replacement.invoice.bytes[..], b"\n"].concat());
    (replacement.options.is_offline, replacement.options.replaces) = (true, Some("rejected".into()));
    let sample = Sample {
        seller: CONTEXT,
        number: "correction",
        issued_on: date(2026, 2, 2),
        net: 1,
        corrects: Some("pending"),
    };
    (correction.invoice, correction.options.idempotency_key) = (sample::read(sample.to_xml()), Some("key".into()));
    store.enqueue(vec![replacement, correction]).await?;
    for id in ["waiting", "skipped"] {
        let (context, source_id, issued_on) = (CONTEXT.into(), format!("in_{id}"), date(2026, 2, 2));
        let new = NewDraft {
            id: id.into(),
            context,
            source_id,
            number: id.into(),
            issued_on,
            json: b"{}".into(),
            ..NewDraft::default()
        };
        let draft = store.add_source(new, SourceUpdate::default(), false).await?.unwrap();
        if id == "skipped" {
            store
                .settle_draft(
                    &draft,
                    DraftResult::Skipped(Reason::new(ReasonCode::Consumer, StripeMessage::Consumer), None).into(),
                )
                .await?;
        }
    }
    let (charge, source_id, currency) = ("ch_1".into(), "in_skipped".into(), "pln".into());
    store.note_refund(NewRefund { context: CONTEXT.into(), charge, source_id, currency, amount: 100 }, false).await
}

async fn fill_archive(store: &Store) -> Result<(), StoreError> {
    store.add_cursors(vec![(CONTEXT.into(), Role::Buyer)], Timestamp::UNIX_EPOCH, false).await?;
    let mut cursor = store.claim_cursor(&CONTEXT.into(), Role::Buyer).await?.unwrap();
    let (from, to) = (cursor.high_water_mark + HOUR, cursor.high_water_mark + 2 * HOUR);
    cursor.high_water_mark = from;
    cursor.export = Some(RunningExport {
        reference: "EH-2".into(),
        secret: [3; 48],
        from,
        to,
        started_at: Moment(0),
        is_ready: false,
    });
    let metadata = InvoiceMetadata {
        ksef_number: "KSEF-2".into(),
        number: Some("Z/1".into()),
        kind: Some("Vat".into()),
        issued_on: date(2026, 2, 3),
        accepted_at: Some(store.wall()),
        seller: Party { id: Some("7010002139".into()), name: Some("Młyn".into()) },
        buyer: Party { id: Some(CONTEXT.into()), name: None },
        currency: Some("PLN".into()),
        net: Some(Amount(100)),
        vat: Some(Amount(23)),
        gross: Some(Amount(123)),
        hash: Hash::of(b"<cut"),
        flaw: Some("malformed_xml".into()),
        ..InvoiceMetadata::default()
    };
    store.save_cursor(cursor, vec![(metadata, b"<cut".into())]).await?;
    store.abandon_export(&CONTEXT.into(), "EH-1".into(), Vec::new()).await
}

async fn fill_housekeeping(store: &Store) -> Result<(), StoreError> {
    let (now, digest) = (store.wall(), Hash::of(b"a key"));
    let _ = store.acquire(&[QUOTA], Ageing::FromAdmission).await?;
    store.pause(QUOTA.key, HOUR).await?;
    store
        .cache_limits(&CONTEXT.into(), CachedLimits { json: LIMITS.into(), fetched_at: Moment(0), egress_ip: None })
        .await?;
    store.cache_exchange_rate("EUR", date(2026, 2, 2), "4.2131".into()).await?;
    store
        .enter_outage(OutageRecord {
            id: "failure".into(),
            kind: OutageKind::Failure,
            starts_at: now,
            ends_at: None,
            seen_at: None,
        })
        .await?;
    let rights = sluza_domain::KeyRights { is_read_only: true, ..Default::default() };
    let contexts = Some(vec![CONTEXT.into()]);
    store
        .add_key(
            ApiKey { name: "erp".into(), digest, contexts, rights, created_at: now, revoked_at: None },
            Vec::new(),
            entry(Action::KeyCreated),
        )
        .await?;
    store.add_pdf_link(Hash::of(b"a link"), &store.find("accepted").await?[0]).await?;
    store.log_in(Hash::of(b"a cookie"), digest, HOUR).await?;
    let place = store.webhook_cursor("erp", Feed::Changes).await?;
    store.add_deliveries("erp", Feed::Changes, (place, 2), vec![delivery("accepted_1")]).await?;
    let mut counts = Counts::default();
    counts.observe(Measure::RetryAfter, &CONTEXT.into(), &["invoiceSend"], 38_000);
    counts.add_traffic(
        Moment(0),
        &CONTEXT.into(),
        "invoiceSend",
        MinuteTraffic { calls: 6, ..MinuteTraffic::default() },
    );
    counts.add_notice(&CONTEXT.into(), sluza_domain::Notice::Warning("Sunset: soon".into()));
    counts.incidents.push((CONTEXT.into(), sluza_domain::Incident { id: "incident".into(), at: now }));
    store.save_token_expiry(&"credential".into(), now).await?;
    store.add_counts(counts).await?;
    let (id, label) = ("refusal".into(), sluza_invoice::FileLabel::read(b"<cut"));
    let reason = Reason::new(ReasonCode::NoContext, Message::default());
    let refusal = NewRefusal { id, context: Some(CONTEXT.into()), file: "a.xml".into(), label, reason, holder: None };
    store.add_refusals(vec![refusal]).await?;
    let new = ("request".into(), &CONTEXT.into(), &["K-1".into(), "K-2".into()][..]);
    store
        .begin_collective_id(new, None, HOUR, entry(Action::CollectiveIdRequested).in_context(&CONTEXT.into()))
        .await?;
    store.report_node("node", false, HOUR).await?;

    let subjects = vec![AlertSubject { context: CONTEXT.into(), count: 1, at: Some(now) }];
    store
        .report_conditions(vec![(
            "alert".into(),
            AlertCondition { kind: AlertKind::InvoiceBlocked, cause: "why".into(), subjects },
        )])
        .await?;
    store.add_paced_tokens(&CONTEXT.into(), vec![(Hash::of(b"a token"), Moment(0) + HOUR)]).await?;
    let quota = Some(PacedQuota { key: "customer:1".into(), limit: 500, budget: 450, period: HOUR });
    store.see_paced_caller(PacedCaller { name: "1".into(), quota }).await
}

pub(crate) async fn check(store: &Store) -> Result<(), StoreError> {
    let mut seen = Vec::new();
    for invoice in store.list(&Filter::default(), Page::ALL).await? {
        let outcomes: Vec<&str> =
            store.attempts(invoice.key).await?.iter().map(|attempt| attempt.outcome.into()).collect();
        seen.push(format!("{} {} {}", invoice.id, <&str>::from(invoice.state), outcomes.concat()));
        assert_eq!(invoice.is_draft, invoice.source_id.is_some());
        assert!(invoice.is_draft || Hash::of(&store.documents(vec![invoice.key]).await?[0]) == invoice.hash);
    }
    let expected = "packed submitting packed, accepted accepted accepted, rejected rejected rejected, \
        blocked blocked failed, unknown submitting unknown, pending submitting pending, \
        duplicate submitting duplicate, cancelled cancelled , replacement queued , correction queued , \
        waiting waiting , skipped skipped ";
    assert_eq!(seen.join(", "), expected);
    let (accepted, rejected) = (store.find("KSEF-1").await?.remove(0), store.invoice("rejected").await?.unwrap());
    assert_eq!(store.invoice_upo(accepted.key).await?.unwrap(), b"<own/>");
    assert_eq!(
        (store.session_upo(&accepted).await?.unwrap(), accepted.filed_offline),
        (b"<page>KSEF-1</page>".into(), Some(false))
    );
    assert_eq!(rejected.deadline(date(2026, 2, 2)), Some(date(2026, 2, 3)));
    assert_eq!(
        (rejected.qr_certificate.as_deref(), rejected.replaced_by.as_deref()),
        (Some("code II"), Some("replacement"))
    );
    assert_eq!(rejected.reason, Some(Reason::new(ReasonCode::InvalidInvoice, Message::Text("Zażółć 'gęślą'".into()))));

    let pending_work = store.pending_work(&CONTEXT.into(), 9).await?;
    let sessions = pending_work
        .sessions
        .iter()
        .map(|one| (one.session.reference.0.as_str(), one.session.secret[0], one.due.len()));
    assert_eq!(sessions.collect::<Vec<_>>(), [("SB-1", 1, 1), ("SO-1", 2, 3)]);
    assert_eq!(
        (pending_work.queues.len(), store.contexts_with_work().await?.len()),
        (1, 1),
        "the correction waits for its original"
    );
    assert_eq!(
        store.feed(None, 0, 99).await?.iter().filter_map(|(change, _)| change.actor.clone()).collect::<String>(),
        "anna"
    );
    assert_eq!(store.source(&CONTEXT.into(), "in_waiting").await?.unwrap().json, b"{}");

    let filter = ArchiveFilter { counterparty: Some("mlyn".into()), ..ArchiveFilter::default() };
    let (found, cursor) =
        (store.search_archive(&filter, None, 9).await?.remove(0), store.cursors(None).await?.remove(0));
    assert_eq!((store.archived_xml(&found).await?, found.metadata.gross), (b"<cut".into(), Some(Amount(123))));
    assert_eq!((cursor.high_water_mark.as_second(), cursor.export.unwrap().secret), (3600, [3; 48]));
    assert_eq!(
        (store.purchases(None, 0, 9).await?.len(), store.abandoned_exports(&CONTEXT.into()).await?),
        (1, vec!["EH-1".into()])
    );

    let usage = store.usage(QUOTA).await?;
    assert_eq!(
        (usage.used, usage.paused_for, store.cached_limits(&CONTEXT.into()).await?.unwrap().json),
        (vec![1], HOUR, LIMITS.into())
    );
    assert_eq!(store.exchange_rate("EUR", date(2026, 2, 2)).await?.unwrap(), "4.2131");
    assert_eq!(store.outages().await?[0].kind, OutageKind::Failure);
    let key = store.key(store.login(Hash::of(b"a cookie")).await?.unwrap()).await?.unwrap();
    assert!(key.rights.is_read_only && key.contexts == Some(vec![CONTEXT.into()]));
    assert_eq!(
        (store.webhook_cursor("erp", Feed::Changes).await?, store.claim_deliveries("erp", 9, HOUR).await?.len()),
        (2, 1)
    );
    assert_eq!(
        (
            store.totals(Measure::RetryAfter, None).await?[0].1.sum,
            store.traffic(&CONTEXT.into(), 1).await?["invoiceSend"][0].calls
        ),
        (38_000, 6)
    );
    assert_eq!((store.notices().await?.len(), store.alert_feed(0, 9).await?[0].1.condition.subjects[0].count), (1, 1));
    assert_eq!(store.context_of_paced_token(Hash::of(b"a token")).await?, Some(CONTEXT.into()));
    assert_eq!(store.paced_callers(9).await?[0].quota.as_ref().unwrap().budget, 450);

    let mut repeat = submission(CONTEXT, "repeat", "another number");
    repeat.options.idempotency_key = Some("key".into());
    assert!(matches!(store.enqueue(vec![repeat]).await?[..], [Admission::KeyTaken(_)]));
    Ok(())
}

/// A SQLite store that holds a fixture, with some changes in SQL.
pub(crate) fn folder_with(fixture: &str, changes: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let connection = rusqlite::Connection::open(folder.path().join(Store::FILE_NAME)).unwrap();
    connection.execute_batch(&format!("BEGIN; {fixture} {changes} COMMIT;")).map(|()| folder).unwrap()
}

/// The definitions and then the rows, as SQL.
pub(crate) fn dump(file: &Path, may_be_empty: bool) -> String {
    let connection = rusqlite::Connection::open(file).unwrap();
    let texts = |sql: &str| -> Vec<String> {
        connection.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().flatten().collect()
    };
    let mut lines = texts("SELECT sql || ';' FROM sqlite_schema WHERE sql IS NOT NULL");
    for table in texts("SELECT name FROM sqlite_schema WHERE type = 'table'") {
        let values =
            texts(&format!("SELECT 'quote(' || name || ')' FROM pragma_table_info('{table}')")).join(" || ', ' || ");
        let rows = texts(&format!("SELECT 'INSERT INTO {table} VALUES (' || {values} || ');' FROM {table}"));
        assert!(may_be_empty || !rows.is_empty(), "`fill` leaves {table} empty");
        lines.extend(rows);
    }
    lines.join("\n") + "\n"
}

#[tokio::test]
async fn a_new_store_is_in_the_format_of_the_last_fixture() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(Place::Folder(folder.path().into())).await;
    fill(&store).await.unwrap();
    // The index is made only when this many writes wait for it, and one more write is left waiting.
    let connection = rusqlite::Connection::open(folder.path().join(Store::FILE_NAME)).unwrap();
    let note = || connection.execute("INSERT INTO blocks_to_index (source, block) VALUES ('invoices', 0)", []).unwrap();
    for _ in 0..16 {
        note();
    }
    assert!(!store.index_numbers().await.unwrap(), "one pass takes them all, so the worker can rest");
    note();
    connection.execute("INSERT INTO upgrades (name, up_to) VALUES ('sessions', 1)", []).unwrap();
    let dump = dump(&folder.path().join(Store::FILE_NAME), false);
    check(&store).await.unwrap();
    if let Some(file) = std::env::var_os("SLUZA_WRITE_FIXTURE") {
        return std::fs::write(file, dump).unwrap();
    }
    let definitions = |sql: &str| sql.split_once("INSERT INTO").unwrap().0.to_owned();
    assert!(
        definitions(&dump) == definitions(FIXTURES[FIXTURES.len() - 1]),
        "a change of format needs a migration and a fixture"
    );
}

#[tokio::test]
async fn each_released_format_opens_whole_on_sqlite() {
    for fixture in FIXTURES {
        for is_rewritten in [false, true] {
            let folder = folder_with(fixture, "");
            let store = open(Place::Folder(folder.path().into())).await;
            while is_rewritten && store.upgrade_some_rows().await.unwrap() {}
            check(&store).await.unwrap();
        }
    }
}

/// The fixtures are SQLite's dumps. This is how format 1 spelled their types on PostgreSQL.
const SPELLINGS: [(&str, &str); 7] = [
    ("INTEGER PRIMARY KEY", "BIGINT GENERATED BY DEFAULT AS IDENTITY (START 1000) PRIMARY KEY"),
    ("INTEGER", "BIGINT"),
    ("TEXT", "TEXT COLLATE \"C\""),
    ("BLOB", "BYTEA"),
    (" WITHOUT ROWID", ""),
    (" X'", " '\\x"),
    ("(X'", "('\\x"),
];

/// Every column and index.
async fn postgres_schema(url: &str) -> Vec<String> {
    let sql = "SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default, collation_name)
        FROM information_schema.columns WHERE table_schema = 'public'
        UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1";
    connect(url).await.query(sql, &[]).await.unwrap().iter().map(|row| row.get(0)).collect()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_released_format_opens_whole_on_postgres_with_the_schema_of_a_new_store() {
    let server = Postgres::start("fsync = off", &[]);
    let new = server.new_database();
    open(Place::Url(new.clone())).await;
    for fixture in FIXTURES {
        let url = server.new_database();
        let respelled = SPELLINGS.iter().fold(fixture.to_owned(), |sql, (from, to)| sql.replace(from, to));
        connect(&url).await.batch_execute(&respelled).await.unwrap();
        let store = open(Place::Url(url.clone())).await;
        while store.upgrade_some_rows().await.unwrap() {}
        check(&store).await.unwrap();
        assert_eq!(postgres_schema(&url).await, postgres_schema(&new).await);
    }
}

#[tokio::test]
async fn what_format_1_archived_without_its_metadata_is_marked_for_repair() {
    for (flaw, expected) in [("no_metadata", true), ("hash_mismatch", true), ("malformed_xml", false)] {
        let folder = folder_with(FIXTURES[0], &format!("UPDATE archive SET flaw = '{flaw}';"));
        let store = open(Place::Folder(folder.path().into())).await;
        assert_eq!(store.archived("KSEF-2").await.unwrap()[0].metadata.needs_repair, expected, "{flaw}");
    }
}

#[tokio::test]
async fn what_format_1_stored_is_found_by_loose_searches_and_knows_its_successors() {
    let changes = "UPDATE invoices SET number = 'ŁÓDŹ/7' WHERE id IN ('accepted', 'cancelled');
        UPDATE invoices SET state = 'rejected' WHERE id IN ('cancelled', 'skipped');
        UPDATE archive SET number_key = 'ü/1';
        UPDATE parties SET words = '7010002139' || char(10) || 'würth' || char(10);";
    let folder = folder_with(FIXTURES[0], changes);
    let store = open(Place::Folder(folder.path().into())).await;

    let filter = Filter { search: Some(NumberSearch::new("lodz/", false)), ..Filter::default() };
    let found = store.list(&filter, Page::ALL).await.unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(|one| one.replaced_by.as_deref())), [None, Some("accepted")]);
    assert!(store.invoice("skipped").await.unwrap().unwrap().is_unresolved);
    let (number, counterparty) = (Some(NumberSearch::new("U/1", false)), Some("wurth".into()));
    let filter = ArchiveFilter { number, counterparty, ..ArchiveFilter::default() };
    assert_eq!(store.count_archived(&filter, 9).await.unwrap(), 1);
}

#[tokio::test]
async fn a_credit_note_that_format_1_stored_covers_its_refund() {
    let change = r#"UPDATE sources SET source_id = 'cn_1', json = CAST('{"invoice":"in_1","total":300}' AS BLOB)
        WHERE source_id = 'in_waiting';"#;
    let folder = folder_with(FIXTURES[0], change);
    let database = Database::at(Place::Folder(folder.path().into()));
    let store = database.open().await;
    crate::stripe::refund(&store, "ch_1", "in_1", 500).await;
    database.clock.advance(HOUR);
    assert_eq!(crate::stripe::problems(&store).await, ["in_1 200 pln"]);
}
