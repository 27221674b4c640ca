//! One host, a network and a KSeF, all in one thread under a paused clock. The benchmarks use it too.

use std::net::IpAddr;
use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use jiff::{SignedDuration, Timestamp};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sluza_domain::{Filter, InvoiceRecord, Mode, Page, SubmitOptions};
use sluza_engine::{Context, Credential, Engine, Execution, NewInvoice, OfflineIssuer, Pacing, Settings};
use sluza_invoice::sample::{self, Sample};
use sluza_ksef::{Certificate, Client, ContextIdentifier, Environment, Transport, TransportError};
use sluza_sandbox::{Config, Sandbox};
use sluza_store::{HostClock, InlineDatabase, Store, StoreError};
use tokio::time::{Instant, sleep};

pub(crate) const CONTEXTS: [&str; 3] = ["5265877635", "7010002139", "9999999999"];
pub(crate) const OUR_IP: IpAddr = IpAddr::V4(std::net::Ipv4Addr::LOCALHOST);

static OFFLINE_CERTIFICATE: LazyLock<Arc<Certificate>> = LazyLock::new(|| {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let certificate = rcgen::CertificateParams::default().self_signed(&key).unwrap();
    Certificate::read(certificate.der(), Some(&key.serialize_der()), None).unwrap().into()
});

pub(crate) fn in_virtual_time<T>(story: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(story)
}

pub(crate) fn config(seed: u64) -> Config {
    Config { seed, start: "2026-12-01T09:00:00Z".parse().unwrap(), ..Config::default() }
}

pub(crate) fn invoice(context: &str, number: &str, net: u32, corrects: Option<&str>, mode: Mode) -> NewInvoice {
    let xml = Sample { seller: context, number, issued_on: jiff::civil::date(2026, 12, 1), net, corrects }.to_xml();
    NewInvoice {
        options: SubmitOptions {
            context: context.into(),
            mode,
            may_move: true,
            has_stored_context: true,
            ..SubmitOptions::default()
        },
        invoice: sample::read(xml),
    }
}

pub(crate) fn contexts(token: &str) -> Vec<Context> {
    let context = |nip: &str| Context {
        id: ContextIdentifier::Nip(nip.into()),
        credential: Credential::Token(token.into()),
        former: Vec::new(),
    };
    CONTEXTS.map(context).to_vec()
}

pub(crate) async fn records(store: &Store) -> Vec<InvoiceRecord> {
    store.list(&Filter::default(), Page::ALL).await.unwrap()
}

pub(crate) struct Clock {
    start: Timestamp,
    booted: Instant,
    /// How far the wall clock has been set from the truth, in seconds.
    pub(crate) error: AtomicI64,
}

impl HostClock for Clock {
    fn wall(&self) -> Timestamp {
        self.start + self.uptime() + SignedDuration::from_secs(self.error.load(Ordering::Relaxed))
    }

    fn uptime(&self) -> Duration {
        self.booted.elapsed()
    }

    fn boot_id(&self) -> &str {
        "simulated"
    }
}

/// Clones share everything.
#[derive(Clone)]
pub(crate) struct World {
    pub(crate) sandbox: Sandbox,
    pub(crate) clock: Arc<Clock>,
    pub(crate) database: InlineDatabase,
    pub(crate) ip: IpAddr,
    pub(crate) auto_offline: bool,
    pub(crate) follows_announcements: bool,
    /// The time of a round trip.
    latency: Range<Duration>,
    rng: Arc<Mutex<StdRng>>,
}

impl World {
    pub(crate) fn new(config: Config, latency: Range<Duration>) -> Self {
        Self {
            clock: Arc::new(Clock { start: config.start, booted: Instant::now(), error: AtomicI64::new(0) }),
            rng: Arc::new(Mutex::new(StdRng::seed_from_u64(config.seed))),
            sandbox: Sandbox::new(config),
            database: InlineDatabase::new().unwrap(),
            ip: OUR_IP,
            auto_offline: false,
            follows_announcements: false,
            latency,
        }
    }

    pub(crate) fn draw<T>(&self, draw: impl FnOnce(&mut StdRng) -> T) -> T {
        draw(&mut self.rng.lock().unwrap())
    }

    pub(crate) fn client(transport: impl Transport + 'static) -> Client {
        Client::new("http://127.0.0.1/v2".parse().unwrap(), Arc::new(transport)).unwrap()
    }

    /// A process that nothing happens to.
    pub(crate) async fn engine(&self, token: &str) -> Engine {
        self.engine_with(token, self.clone(), || Ok(())).await.unwrap()
    }

    pub(crate) async fn engine_with(
        &self,
        token: &str,
        transport: impl Transport + 'static,
        before_commit: impl Fn() -> Result<(), StoreError> + Send + Sync + 'static,
    ) -> Result<Engine, StoreError> {
        let store = Store::open_inline(self.database.clone(), "test", self.clock.clone(), before_commit).await?;

        let settings = Settings {
            pacing: Pacing::new(Environment::Test),
            contexts: contexts(token),
            execution: Execution::Simulated { seed: self.draw(|rng| rng.random()) },
            announcements_url: self.follows_announcements.then(|| "http://127.0.0.1/messages".parse().unwrap()),
        };
        let issuer = |nip: &str| OfflineIssuer {
            context: ContextIdentifier::Nip(nip.into()),
            certificate: Ok(OFFLINE_CERTIFICATE.clone()),
            is_automatic: self.auto_offline,
        };
        let engine = Engine::new(store, Self::client(transport), settings);
        engine.set_offline_issuers(CONTEXTS.map(issuer).into());
        Ok(engine)
    }
}

impl Transport for World {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Bytes>, TransportError>> {
        let (trip, share, is_silent) =
            self.draw(|rng| (rng.random_range(self.latency.clone()), rng.random::<f64>(), rng.random()));
        let (sandbox, ip) = (self.sandbox.clone(), self.ip);
        // A task of its own: a request that has left travels on, whatever happens to its sender.
        let journey = tokio::spawn(async move {
            sleep(trip.mul_f64(share)).await;
            let delivery = sandbox.handle(request, ip);
            sleep(trip.mul_f64(1.0 - share) + delivery.delay).await;
            delivery.reply
        });
        Box::pin(async move {
            match journey.await.unwrap() {
                Some(reply) => Ok(reply),
                None if is_silent => std::future::pending().await,
                None => Err(TransportError::MaybeSent("connection reset".into())),
            }
        })
    }
}
