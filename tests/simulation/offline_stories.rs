//! Issuing offline while KSeF is down, and filing by the deadline.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use jiff::Timestamp;
use jiff::civil::{Date, date};
use serde_json::{Value, json};
use sluza_domain::alerts::{AlertEvaluator, Thresholds};
use sluza_domain::{Admission, InvoiceRecord, Mode, State, SubmitOptions};
use sluza_engine::{Engine, NewInvoice};
use sluza_invoice::sample::{self, Sample};
use sluza_invoice::{in_warsaw, parse_warsaw_time};
use sluza_ksef::{Transport, TransportError};
use sluza_sandbox::Config;
use tokio::time::timeout;

use crate::world::{self, CONTEXTS, World, in_virtual_time};

const MINUTE: u64 = 60;
const HOUR: u64 = 3600;

/// KSeF, and the ministry's announcements unless their service is down.
#[derive(Clone)]
struct Ministry(World, Arc<Mutex<Option<Value>>>);

impl Transport for Ministry {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Bytes>, TransportError>> {
        if request.uri().path() != "/messages" {
            return self.0.send(request);
        }
        let feed = self.1.lock().unwrap().as_ref().map(|feed| Response::new(feed.to_string().into()));
        Box::pin(async { feed.ok_or(TransportError::NotSent("connection refused".into())) })
    }
}

struct Story {
    ministry: Ministry,
    engine: Engine,
}

fn at(time: &str) -> Timestamp {
    parse_warsaw_time(time).unwrap()
}

fn invoice(number: &str, issued_on: Date, is_offline: bool) -> NewInvoice {
    NewInvoice {
        options: SubmitOptions { context: CONTEXTS[0].into(), is_offline, ..SubmitOptions::default() },
        invoice: sample::read(Sample { seller: CONTEXTS[0], number, issued_on, net: 100, corrects: None }.to_xml()),
    }
}

impl Story {
    async fn begin(start: &str, auto_offline: bool) -> Self {
        let config = Config { start: at(start), ..world::config(1) };
        let mut world = World::new(config, Duration::from_millis(20)..Duration::from_millis(80));
        (world.auto_offline, world.follows_announcements) = (auto_offline, true);
        let ministry = Ministry(world, Arc::default());
        Self { engine: ministry.0.engine_with("token", ministry.clone(), || Ok(())).await.unwrap(), ministry }
    }

    fn sandbox(&self) -> &sluza_sandbox::Sandbox {
        &self.ministry.0.sandbox
    }

    fn today(&self) -> Date {
        in_warsaw(self.sandbox().now()).date()
    }

    fn fault(&self, fault: &str) {
        self.sandbox().add_fault(fault.parse().unwrap());
    }

    /// Works for so many seconds, and then crashes.
    async fn after(&self, seconds: u64) -> Vec<InvoiceRecord> {
        timeout(Duration::from_secs(seconds), self.engine.run()).await.unwrap_err();
        world::records(self.engine.store()).await
    }

    async fn alerts(&self) -> Vec<&'static str> {
        let mut evaluator = AlertEvaluator::new(Thresholds::default());
        for _ in 0..2 {
            sluza_app::check_alerts(&mut evaluator, &self.engine).await.unwrap();
            tokio::time::sleep(Duration::from_secs(MINUTE)).await;
        }
        let firing = self.engine.store().firing_alerts().await.unwrap().into_iter();
        firing.map(|alert| alert.condition.kind.into()).filter(|kind: &&str| kind.starts_with("deadline")).collect()
    }
}

#[test]
fn ksef_is_down_for_three_days_over_christmas_while_5000_invoices_are_issued() {
    in_virtual_time(async {
        let story = Story::begin("2026-12-23 08:00", true).await;
        story.fault("unavailable");
        let issue = async {
            for wave in 0..500 {
                // Half ask for it; the others leave it to the breaker.
                let new = (0..10).map(|serial| invoice(&format!("{wave}/{serial}"), story.today(), serial % 2 == 0));
                story.engine.submit(new.collect()).await.unwrap();
                tokio::time::sleep(Duration::from_secs(72 * HOUR) / 500).await;
            }
        };
        let (issued, ()) = tokio::join!(story.after(72 * HOUR), issue);
        assert!(
            issued.len() == 5_000 && issued.iter().all(|one| one.qr_certificate.is_some() && !one.state.is_settled())
        );
        assert_eq!(story.sandbox().ledger().invoices, []);

        story.sandbox().clear_faults();
        let (records, ledger) = (story.after(10 * MINUTE).await, story.sandbox().ledger());
        assert_eq!((ledger.invoices.len(), ledger.filed, ledger.duplicates, ledger.throttled), (5_000, 5_000, 0, 0));
        let filed: std::collections::BTreeMap<_, _> =
            ledger.invoices.iter().map(|entry| (&entry.hash, entry)).collect();
        for record in &records {
            let (entry, deadline) = (filed[&record.hash.to_string()], record.deadline(story.today()).unwrap());
            assert_eq!(deadline, date(2026, 12, 28), "the 24th to the 27th are no business days");
            assert!(entry.offline && in_warsaw(entry.received_at).date() <= deadline);
            assert_eq!(
                (record.ksef_number.as_deref(), record.filed_offline, record.has_upo),
                (entry.ksef_number.as_deref(), Some(true), true)
            );
        }
        let last = ledger.invoices.iter().filter_map(|entry| entry.finished_at).max().unwrap();
        println!(
            "all were filed {:.0} s after KSeF came back",
            last.duration_since(at("2026-12-26 08:00")).as_secs_f64()
        );
    });
}

#[test]
fn offline_invoices_go_first_in_batches_of_their_own_by_their_deadlines() {
    in_virtual_time(async {
        let story = Story::begin("2026-12-03 10:00", false).await;
        story.sandbox().set_session_size(CONTEXTS[0], 4);
        story.engine.limits(&CONTEXTS[0].into()).await.unwrap();
        let days = [(3, false), (3, true), (1, true), (2, true)].into_iter().cycle().take(16).enumerate();
        let new = days.map(|(serial, (day, is_offline))| {
            invoice(&format!("{day} {is_offline} {serial}"), date(2026, 12, day), is_offline)
        });
        story.engine.submit(new.collect()).await.unwrap();
        story.after(5 * MINUTE).await;
        let ledger = story.sandbox().ledger();
        let batches = ledger.invoices.chunk_by(|one, other| one.session == other.session).map(|batch| {
            let kinds: BTreeSet<_> =
                batch.iter().map(|entry| (&entry.number.as_ref().unwrap()[..3], entry.offline)).collect();
            (batch.len(), Vec::from_iter(kinds))
        });
        let expected = [("1 t", true), ("2 t", true), ("3 t", true), ("3 f", false)].map(|kind| (4, vec![kind]));
        assert_eq!(batches.collect::<Vec<_>>(), expected);
    });
}

#[test]
fn an_invoice_whose_outcome_is_unknown_is_never_issued_offline() {
    for (mode, fault) in
        [(Mode::Online, "bad_gateway_after,on=send"), (Mode::Batch, "bad_gateway_after,on=close_batch")]
    {
        in_virtual_time(async {
            let story = Story::begin("2026-12-03 10:00", true).await;
            let new = |number: &str, is_offline: bool| {
                let new = invoice(number, story.today(), is_offline);
                NewInvoice { options: SubmitOptions { mode, ..new.options }, ..new }
            };
            story.fault(fault);
            story.engine.submit(vec![new("unknown", false)]).await.unwrap();
            let go_down = async {
                while story.sandbox().ledger().faults.is_empty() {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
                story.fault("unavailable");
                tokio::time::sleep(Duration::from_secs(5 * MINUTE)).await;
                story.engine.submit(vec![new("waiting", false)]).await.unwrap();
            };
            tokio::join!(story.after(10 * MINUTE), go_down);
            story.engine.submit(vec![new("unknown", true)]).await.unwrap();
            story.sandbox().clear_faults();
            let records = story.after(10 * MINUTE).await;
            let ends: Vec<_> = records.iter().map(|one| (one.state, one.is_offline, one.filed_offline)).collect();
            assert_eq!(ends, [(State::Accepted, false, Some(false)), (State::Accepted, true, Some(true))]);
            assert_eq!(
                story.sandbox().ledger().invoices.iter().map(|entry| entry.offline).collect::<Vec<_>>(),
                [false, true]
            );
        });
    }
}

#[test]
fn neither_what_ksef_has_turned_down_nor_a_stale_breaker_draws_codes() {
    in_virtual_time(async {
        let story = Story::begin("2026-12-03 10:00", true).await;
        let submit =
            async |number: &str| story.engine.submit(vec![invoice(number, story.today(), false)]).await.unwrap();
        story.fault("invoice_failure,times=1,code=450");
        submit("rejected").await;
        story.after(HOUR).await;
        story.fault("unavailable");
        submit("rejected").await;
        story.after(10 * MINUTE).await;
        story.sandbox().clear_faults();
        tokio::time::sleep(Duration::from_secs(HOUR)).await;
        assert!(story.engine.is_breaker_open());
        submit("later").await;
        let ends: Vec<_> = story.after(10 * MINUTE).await.iter().map(|one| (one.state, one.is_offline)).collect();
        assert_eq!(ends, [(State::Accepted, false); 2]);
    });
}

#[test]
fn an_ordinary_invoice_that_slips_gets_a_deadline_which_follows_announcements_and_draws_alerts() {
    in_virtual_time(async {
        let story = Story::begin("2026-12-01 23:30", false).await;
        let deadline = async |seconds: u64| story.after(seconds).await[0].deadline(story.today()).map(|day| day.day());
        let announce = |feed: Option<Value>| *story.ministry.1.lock().unwrap() = feed;
        let skip = |hours: u64| tokio::time::sleep(Duration::from_secs(hours * HOUR));
        story.fault("unavailable");
        story.engine.submit(vec![invoice("1", story.today(), false)]).await.unwrap();
        assert_eq!((deadline(10 * MINUTE).await, story.alerts().await), (None, vec![]));
        assert_eq!((deadline(30 * MINUTE).await, story.alerts().await), (Some(2), vec!["deadline_near"]));
        skip(24).await;
        assert_eq!(story.alerts().await, ["deadline_missed"]);

        let message = |kind: &str, start: &str, end: Option<&str>| {
            json!({
                "id": kind, "eventId": 7, "category": "FAILURE", "type": kind, "start": at(start), "end": end.map(at),
                "version": 1,
            })
        };
        let (began, unknown) = (message("FAILURE_START", "2026-12-01 23:00", None), json!({ "category": "NEW" }));
        announce(Some(json!([unknown, began])));
        assert_eq!((deadline(MINUTE).await, story.alerts().await), (Some(14), vec![]));
        announce(None);
        skip(24).await;
        assert_eq!(deadline(MINUTE).await, Some(14), "an unreachable feed changes nothing");
        announce(Some(json!([message("FAILURE_END", "2026-12-04 00:05", Some("2026-12-04 00:05")), began])));
        assert_eq!(deadline(MINUTE).await, Some(15));

        announce(Some(json!([])));
        story.sandbox().clear_faults();
        let record = story.after(5 * MINUTE).await.remove(0);
        assert_eq!((record.state, record.is_offline, record.filed_offline), (State::Accepted, false, Some(true)));
        assert_eq!(record.deadline(story.today()), Some(date(2026, 12, 15)));
    });
}

#[test]
fn a_rejected_offline_invoice_is_replaced_once_and_stays_owed_until_then() {
    in_virtual_time(async {
        let story = Story::begin("2026-12-02 10:00", false).await;
        let version = |number: &str, net: u32, replaces: Option<&InvoiceRecord>| {
            let mut new = world::invoice(CONTEXTS[0], number, net, None, Mode::Auto);
            (new.options.is_offline, new.options.replaces) = (true, replaces.map(|original| original.id.clone()));
            new
        };
        let submit = async |new: NewInvoice| match story.engine.submit(vec![new]).await.unwrap().remove(0) {
            Admission::Queued(_) => "queued".to_owned(),
            Admission::Known(_) => "known".to_owned(),
            Admission::Refused(reason) => reason.code.to_string(),
            _ => "conflict".to_owned(),
        };
        story.fault("invoice_failure,times=2,code=450");
        submit(version("1", 1, None)).await;
        submit(world::invoice(CONTEXTS[0], "K1", 1, Some("1"), Mode::Auto)).await;
        let queued = world::records(story.engine.store()).await.remove(0);
        assert_eq!(submit(version("1", 2, Some(&queued))).await, "not_replaceable");
        let [original, correcting] = story.after(MINUTE).await.try_into().unwrap();
        assert_eq!(
            (correcting.reason.unwrap().code.name(), story.alerts().await),
            ("original_blocked", vec!["deadline_near"])
        );
        assert_eq!(submit(version("1", 2, None)).await, "conflict");
        for wrong in [version("1", 1, Some(&original)), version("another number", 2, Some(&original))] {
            assert_eq!(submit(wrong).await, "not_replaceable");
        }

        let keyed = |mut new: NewInvoice| {
            new.options.idempotency_key = Some("the caller's own id".into());
            new
        };
        assert_eq!(submit(keyed(version("1", 2, Some(&original)))).await, "queued");
        let first_try = story.after(MINUTE).await.remove(2);
        story.fault("lose_reply,on=send,times=1");
        assert_eq!(submit(keyed(version("1", 3, Some(&first_try)))).await, "queued");
        let records = story.after(5 * MINUTE).await;
        assert_eq!(
            (&records[0].replaced_by, &records[3].replaces),
            (&Some(records[3].id.clone()), &Some(original.id.clone()))
        );
        assert_eq!(story.alerts().await, [""; 0]);
        assert_eq!(submit(version("1", 3, Some(&original))).await, "known");
        assert_eq!(submit(version("1", 4, Some(&original))).await, "not_replaceable");

        crate::run::file_elsewhere(&story.ministry.0, vec![version("taken", 1, None)]).await;
        submit(version("taken", 2, None)).await;
        let duplicate = story.after(MINUTE).await.remove(4);
        assert_eq!(submit(version("free", 2, Some(&duplicate))).await, "queued");
        assert_eq!(submit(version("taken", 2, None)).await, "conflict", "it could be filed under two numbers");
        story.after(MINUTE).await;
        let entries = story.sandbox().ledger().invoices.into_iter();
        let [first, second] = [original, duplicate].map(|corrected| Some(corrected.hash.to_string()));
        assert_eq!(
            entries.map(|entry| (entry.status, entry.corrected_hash)).collect::<Vec<_>>(),
            [(450, None), (450, first.clone()), (200, first), (200, None), (200, None), (440, None), (200, second)]
        );
    });
}
