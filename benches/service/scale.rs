//! Listing and claiming with a million stored invoices, beside the same with ten thousand.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sluza_domain::planning::QueueKey;
use sluza_domain::{
    Acceptance, AttemptUpdate, Filter, InvoiceChange, Message, OpenAttempt, Outcome, Page, Phase, Reason, ReasonCode,
    Schedule, State, Submission, SubmitOptions,
};
use sluza_invoice::{Form, Hash, Invoice};
use sluza_limiter::Moment;
use sluza_store::{BatchClaim, DatabaseUrl, Lease, Store, SystemClock};

use crate::postgres_server::Postgres;
use crate::{nip, sample, scratch};

const CONTEXTS: usize = 10;
const BATCH: usize = 1_000;
const SIZES: [usize; 2] = [10_000, 1_000_000];
const REPEATS: usize = 101;

pub(crate) struct Filled {
    store: Store,
    count: usize,
}

impl Filled {
    /// The documents have a table of their own, which none of this reads, so they are left empty.
    async fn queue(&mut self, context: &str, count: usize) -> Lease {
        let model = sluza_invoice::sample::read(sample(context, "1"));
        let new = |serial: usize| {
            let (name, hash) = (format!("{serial:09}"), Hash::of(&serial.to_le_bytes()));
            let options =
                SubmitOptions { context: context.into(), source_id: Some(name.clone()), ..SubmitOptions::default() };
            let invoice = Invoice { bytes: vec![b' '], hash, number: name.clone(), ..model.clone() };
            Submission {
                id: name.as_str().into(),
                options,
                qr_invoice: sluza_invoice::qr::invoice_link(
                    "qr.ksef.mf.gov.pl",
                    invoice.seller.as_str(),
                    invoice.issued_on,
                    invoice.hash,
                ),
                qr_certificate: None,
                invoice,
            }
        };
        self.store.enqueue((self.count..self.count + count).map(new).collect()).await.unwrap();
        self.count += count;
        self.store.claim(&context.into()).await.unwrap().unwrap()
    }

    /// What a worker does to take the next batch.
    async fn claim(&self, lease: &Lease) {
        let size = self.store.pending_work(lease.context(), BATCH).await.unwrap().queues[0].ready;
        let claim = BatchClaim {
            queue_key: QueueKey { form: Form::Fa3, online_only: false, is_offline: false },
            max_invoices: size,
            max_bytes: usize::MAX,
            secret: [0; 48],
            pace: Moment(0),
        };
        self.store.claim_batch(lease, claim).await.unwrap();
    }

    /// Accepts the batch, but for one invoice in a hundred.
    async fn settle(&self, lease: Lease) {
        let session = self.store.pending_work(lease.context(), BATCH).await.unwrap().sessions[0].session.id;
        let step = |attempt: OpenAttempt| match attempt.invoice_id.clone() {
            id if id.ends_with("00") => AttemptUpdate::new(
                attempt,
                Outcome::Rejected,
                InvoiceChange::Reject(Reason::new(ReasonCode::InvalidInvoice, Message::default())),
            ),
            id => {
                let change = InvoiceChange::Accept(Acceptance {
                    ksef_number: id.as_str().into(),
                    has_upo: true,
                    ..Acceptance::default()
                });
                AttemptUpdate::new(attempt, Outcome::Accepted, change)
            }
        };
        let steps =
            self.store.open_attempts(session, &[Outcome::Packed]).await.unwrap().into_iter().map(step).collect();
        let now = Schedule { due_at: Moment(0), waited: Duration::ZERO };
        self.store.advance(&lease, session, Phase::Final, now, steps).await.unwrap();
        self.store.release(&lease, None).await.unwrap();
    }

    pub(crate) async fn fill(store: Store, count: usize) -> Self {
        let mut filled = Self { store, count: 0 };
        for batch in 0..count / BATCH {
            let lease = filled.queue(&nip(batch % CONTEXTS), BATCH).await;
            filled.claim(&lease).await;
            filled.settle(lease).await;
        }
        filled
    }

    async fn time(&mut self, task: &Option<Filter>) -> Duration {
        let Some(filter) = task else {
            let lease = self.queue(&nip(0), 20).await;
            let began = Instant::now();
            self.claim(&lease).await;
            let took = began.elapsed();
            self.settle(lease).await;
            return took;
        };
        let began = Instant::now();
        let found = self.store.list(filter, Page { after: None, is_newest_first: true, size: 100 }).await.unwrap();
        assert!(!found.is_empty());
        began.elapsed()
    }
}

fn compare(name: &str, open: impl AsyncFn() -> Store) {
    println!("\n{name} with {SIZES:?} invoices; median of {REPEATS} interleaved runs");
    let tasks = [
        ("the newest 100", Some(Filter::default())),
        ("100 of one context", Some(Filter { contexts: Some(vec![nip(3).as_str().into()]), ..Filter::default() })),
        ("100 rejected", Some(Filter { state: Some(State::Rejected), ..Filter::default() })),
        ("one by its source id", Some(Filter { source_id: Some("000005001".into()), ..Filter::default() })),
        ("claiming a batch of 20", None),
    ];
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut stores = [Filled::fill(open().await, SIZES[0]).await, Filled::fill(open().await, SIZES[1]).await];
        for (name, task) in tasks {
            let mut times = [Vec::new(), Vec::new()];
            for _ in 0..REPEATS {
                for (store, times) in stores.iter_mut().zip(&mut times) {
                    times.push(store.time(&task).await);
                }
            }
            let [small, large] = times.map(|mut times| times.select_nth_unstable(REPEATS / 2).1.as_secs_f64() * 1e3);
            println!("  {name:<26}{small:.2} ms, {large:.2} ms: {:.2} times", large / small);
        }
    });
}

pub(crate) fn sqlite() {
    let folder = scratch();
    let fresh = || tempfile::tempdir_in(&folder).unwrap().keep();
    compare("SQLite", async || Store::open(&fresh(), "test", Arc::new(SystemClock::default())).await.unwrap());
}

pub(crate) fn postgres() {
    let server = Postgres::start("", &[]);
    let fresh = || DatabaseUrl::parse(&server.new_database(), Path::new("")).unwrap();
    compare("PostgreSQL", async || Store::connect(&fresh(), "test", Arc::new(SystemClock::default())).await.unwrap());
}
