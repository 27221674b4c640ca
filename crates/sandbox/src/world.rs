//! All of the sandbox's state, and the passing of its time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::IpAddr;
use std::time::Duration;

use bytes::Bytes;
use http::Request;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::auth::Logins;
use crate::exports::Export;
use crate::holdings::Held;
use crate::limits::SessionLimits;
use crate::quotas::Quotas;
use crate::session::{Session, Submission};
use crate::{CallRecord, Config, Fault, Injected};

const CRC_8: crc::Crc<u8> = crc::Crc::<u8>::new(&crc::CRC_8_SMBUS);

pub(crate) struct World {
    pub(crate) config: Config,
    pub(crate) now: Timestamp,
    pub(crate) rng: StdRng,
    warsaw: TimeZone,
    events: BTreeMap<(Timestamp, usize), Event>,
    events_made: usize,

    pub(crate) key_generation: usize,
    pub(crate) logins: Logins,
    /// Each is a credential's name, and a permission that it has been given since the start.
    pub(crate) grants: HashSet<(String, String)>,
    pub(crate) certificates: Vec<crate::certificates::Issued>,
    pub(crate) quotas: Quotas,
    pub(crate) session_limits: HashMap<String, SessionLimits>,
    pub(crate) sessions: Vec<Session>,
    pub(crate) session_by_reference: HashMap<String, usize>,
    pub(crate) submissions: Vec<Submission>,
    /// The accepted submission for each (seller, type, number).
    pub(crate) holders: HashMap<(String, String, String), usize>,
    pub(crate) held: Vec<Held>,
    /// Indexes into `held`.
    pub(crate) by_ksef_number: HashMap<String, usize>,
    pub(crate) exports: HashMap<String, Export>,
    pub(crate) collective_ids: Vec<crate::CollectiveId>,

    pub(crate) faults: Vec<Fault>,
    pub(crate) injected: Vec<Injected>,
    pub(crate) calls: Vec<CallRecord>,
}

/// Indexes are into `sessions` and `submissions`.
pub(crate) enum Event {
    ProcessInvoice(usize),
    ProcessBatch(usize),
    /// An online session's key turns out to be unreadable.
    FailSession(usize),
    EndOfLife(usize),
    LateRequest(Box<Request<Bytes>>, IpAddr),
}

impl World {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            now: config.start,
            rng: StdRng::seed_from_u64(config.seed),
            warsaw: TimeZone::get("Europe/Warsaw").expect("the time zone database is bundled"),
            events: BTreeMap::new(),
            events_made: 0,
            key_generation: 0,
            logins: Logins::default(),
            grants: HashSet::new(),
            certificates: Vec::new(),
            quotas: Quotas::new(&config),
            session_limits: HashMap::new(),
            sessions: Vec::new(),
            session_by_reference: HashMap::new(),
            submissions: Vec::new(),
            holders: HashMap::new(),
            held: Vec::new(),
            by_ksef_number: HashMap::new(),
            exports: HashMap::new(),
            collective_ids: Vec::new(),
            faults: Vec::new(),
            injected: Vec::new(),
            calls: Vec::new(),
            config,
        }
    }

    pub(crate) fn schedule(&mut self, delay: Duration, event: Event) {
        self.events_made += 1;
        self.events.insert((self.now + delay, self.events_made), event);
    }

    /// Lets each event up to `now` happen at its own time.
    pub(crate) fn advance_to(&mut self, now: Timestamp) {
        while let Some(due) = self.events.first_entry().filter(|entry| entry.key().0 <= now) {
            self.now = due.key().0;
            match due.remove() {
                Event::ProcessInvoice(submission) => self.process_online(submission),
                Event::ProcessBatch(session) => self.process_batch(session),
                Event::FailSession(session) => self.fail_online(session),
                Event::EndOfLife(session) => self.end_of_life(session),
                Event::LateRequest(request, ip) => self.serve_late(&request, ip),
            }
        }
        self.now = self.now.max(now);
    }

    pub(crate) fn warsaw_day(&self, instant: Timestamp) -> Date {
        self.warsaw.to_datetime(instant).date()
    }

    /// A reference number of the given two-letter kind.
    pub(crate) fn new_reference(&mut self, kind: &str) -> String {
        let (high, low) = (self.rng.random::<u64>() >> 24, self.rng.random::<u64>() >> 24);
        with_checksum(format!("{}-{kind}-{high:010X}-{low:010X}", self.warsaw_day(self.now).strftime("%Y%m%d")))
    }

    pub(crate) fn new_collective_id(&mut self, seller: &str) -> String {
        let serial = self.rng.random::<u64>() >> 16;
        with_checksum(format!("{seller}-IZ{}-{serial:012X}", self.warsaw_day(self.now).strftime("%Y%m")))
    }

    pub(crate) fn new_ksef_number(&mut self, seller: &str) -> String {
        let serial = self.rng.random::<u64>() >> 16;
        with_checksum(format!("{seller}-{}-{serial:012X}", self.warsaw_day(self.now).strftime("%Y%m%d")))
    }
}

fn with_checksum(text: String) -> String {
    format!("{text}-{:02X}", CRC_8.checksum(text.as_bytes()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_checksum_is_the_ministrys() {
        assert_eq!(
            super::with_checksum("5265877635-20250826-0100001AF629".into()),
            "5265877635-20250826-0100001AF629-AF"
        );
    }
}
