//! The handle that tests and the server hold.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::world::World;
use crate::{CallRecord, Config, Fault, Holding, Ledger, Rate};

/// Clones share one KSeF.
#[derive(Clone)]
pub struct Sandbox {
    world: Arc<Mutex<World>>,
    started: Instant,
}

/// What the caller gets, and when.
pub struct Delivery {
    /// `None` means that the connection drops.
    pub reply: Option<Response<Bytes>>,
    pub delay: Duration,
}

impl Sandbox {
    pub fn new(config: Config) -> Self {
        Self { world: Arc::new(Mutex::new(World::new(config))), started: Instant::now() }
    }

    fn world(&self) -> MutexGuard<'_, World> {
        let mut world = self.world.lock().unwrap_or_else(PoisonError::into_inner);
        let now = world.config.start + self.started.elapsed();
        world.advance_to(now);
        world
    }

    /// Takes a request as it arrives from the address `ip`.
    pub fn handle(&self, request: Request<Bytes>, ip: IpAddr) -> Delivery {
        self.world().receive(request, ip)
    }

    pub fn now(&self) -> Timestamp {
        self.world().now
    }

    pub fn ledger(&self) -> Ledger {
        self.world().ledger()
    }

    pub fn calls(&self) -> Vec<CallRecord> {
        self.world().calls.clone()
    }

    /// The bytes that were accepted under a KSeF number.
    pub fn document(&self, ksef_number: &str) -> Option<Bytes> {
        self.world().held_as(ksef_number).map(|held| held.bytes.clone())
    }

    /// Everything that has a KSeF number, in the order of storage.
    pub fn holdings(&self) -> Vec<Holding> {
        self.world().holdings()
    }

    /// Holds an invoice as if its issuer had filed it, and returns its KSeF number. A malformed one is cut in half.
    pub fn plant(&self, xml: impl Into<Bytes>, is_malformed: bool) -> Option<String> {
        self.world().plant(xml.into(), is_malformed)
    }

    pub fn add_fault(&self, fault: Fault) {
        self.world().faults.push(fault);
    }

    pub fn clear_faults(&self) {
        self.world().faults.clear();
    }

    /// Gives a token, or a certificate's common name, one more permission. Only new access tokens have it.
    pub fn grant(&self, credential: &str, permission: &str) {
        self.world().grants.insert((credential.to_owned(), permission.to_owned()));
    }

    /// Changes how many megabytes a context's invoices may have online and in a batch.
    pub fn set_invoice_size(&self, context: &str, online: usize, batch: usize) {
        let mut world = self.world();
        let limits = world.session_limits.entry(context.to_owned()).or_default();
        (limits.online_session.megabytes, limits.batch_session.megabytes) = (online, batch);
    }

    /// Withdraws the public keys and publishes others.
    pub fn rotate_keys(&self) {
        self.world().key_generation += 1;
    }

    /// Changes one group's limits for a context.
    pub fn set_rate(&self, context: &str, group: &str, rate: Rate) {
        self.world().quotas.set(context, group, rate);
    }

    /// Changes how many invoices a context's sessions may hold.
    pub fn set_session_size(&self, context: &str, max_invoices: usize) {
        let mut world = self.world();
        let limits = world.session_limits.entry(context.to_owned()).or_default();
        (limits.online_session.max_invoices, limits.batch_session.max_invoices) = (max_invoices, max_invoices);
    }

    /// Uses up permits as another program behind the address `ip` would.
    pub fn use_quota(&self, context: &str, ip: IpAddr, group: &str, calls: usize) {
        let mut world = self.world();
        let now = world.now;
        world.quotas.count(context, ip, group, calls, now);
    }
}
