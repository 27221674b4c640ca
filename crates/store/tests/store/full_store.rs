//! A store with a row in every table, and the check that all of it is still there.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::date;
use sluza_domain::alerts::{AlertCondition, AlertKind, AlertSubject};
use sluza_domain::invoice::deadlines::OutageRecord;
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

use crate::database::{CONTEXT, queue, submission};
use crate::tenants::{delivery, entry};

pub(crate) const HOUR: Duration = Duration::from_secs(3600);
const QUOTA: Claim<'_> = Claim { key: "test/5265877635/main/invoiceSend", windows: &[Window::per_hour(162)] };
const LIMITS: &str =
    r#"{"rates":{"invoiceSend":{"perSecond":10,"perMinute":30,"perHour":180}},"sizes":{"online":9,"batch":9}}"#;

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
