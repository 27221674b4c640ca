//! What a seed stands for: the work, the faults, and when each happens.
//!
//! Each seed switches on only some kinds of fault. That reaches rare states which a storm of all of
//! them at once would drown.

use std::ops::Range;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sluza_domain::{CredentialMessage, Mode};
use sluza_engine::{Context, Credential, NewInvoice};
use sluza_invoice::sample;
use sluza_sandbox::{Config, Contract, Fault, Rate};

use crate::faults::{FaultRates, Outage, ProcessFault};
use crate::world::{self, CONTEXTS};

/// `{s}` becomes a number of seconds. The first rows strike any call; the rest are what KSeF's users have met.
const FAULTS: [&str; 58] = [
    "lose_request,rate=0.05",
    "lose_reply,rate=0.05",
    "late_request,rate=0.05,seconds={s}",
    "slow_reply,rate=0.05,seconds={s}",
    "bad_gateway,rate=0.04",
    "bad_gateway_after,rate=0.04",
    "unavailable,rate=0.04",
    "server_error,rate=0.03",
    "server_error_after,rate=0.03",
    "firewall_page,rate=0.04",
    "throttle,rate=0.03,seconds={s}",
    "expire_token,rate=0.03",
    "expire_token,rate=0.02,code=400",
    "warning,rate=0.01",
    "late_request,on=send,rate=0.3,seconds={s}",
    "lose_reply,on=send,rate=0.3",
    "throttle,on=send,rate=0.2,seconds={s}",
    "late_request,on=close_batch,rate=0.4,seconds={s}",
    "firewall_page,on=download_upo,rate=0.5",
    "firewall_page,on=upload_part,rate=0.5",
    "server_error_after,on=close_batch,rate=0.5",
    "server_error,on=close_batch,rate=0.8",
    "lose_part,rate=0.4",
    "session_not_found,rate=0.4,seconds={s}",
    "maintenance,rate=0.15,seconds={s}",
    "slow_processing,rate=0.2,seconds={s}",
    "session_failure,rate=0.2,code=415",
    "session_failure,on=open_batch,rate=0.2,code=405",
    "session_failure,on=open_batch,rate=0.3,code=500",
    "invoice_failure,rate=0.1,code=435",
    "invoice_failure,rate=0.1,code=500",
    "invoice_failure,rate=0.2,code=550",
    "wrong_original,rate=0.7",
    "late_upo,rate=0.5,seconds={s}",
    "stuck_export,rate=0.2,times=1,seconds=2500",
    "export_failure,rate=0.3",
    "export_failure,rate=0.2,code=210",
    "expired_links,rate=0.3",
    "corrupt_part,rate=0.4",
    "firewall_page,on=download_part,rate=0.2",
    "same_instant,rate=0.5,times=4",
    "behind_the_mark,rate=0.1,seconds={s}",
    "security_block,rate=0.05",
    "security_block,skip=12,times=8",
    "new_address,rate=0.02",
    "wrong_auth_method,on=send,times=1",
    "wrong_context_type,on=open_batch,times=1",
    "bad_request,on=send,rate=0.1",
    "bad_request,on=open_batch,rate=0.2,code=0",
    "gone,on=send,rate=0.05",
    "slow_login,rate=0.3,seconds={s}",
    "slow_login,times=1,seconds=400",
    "tar_gz_failure",
    "wrong_count,rate=0.5",
    "wrong_count,code=0",
    "damaged_metadata,rate=0.4",
    "damaged_invoice,rate=0.3",
    "throttle,rate=0.01,times=1,seconds=3037",
];
const GROUPS: [&str; 6] =
    ["invoiceSend", "invoiceStatus", "onlineSession", "batchSession", "sessionMisc", "sessionInvoiceList"];

/// What must have become of an invoice in the end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Destiny {
    Filed,
    /// Another program filed the same bytes first.
    Adopted,
    /// An operator asked to cancel it. It is filed only if it could no longer be stopped.
    MaybeCancelled,
    Rejected(&'static str),
}

pub(crate) enum Happening {
    Submit(Vec<(NewInvoice, Destiny)>),
    RotateKeys,
    /// Nothing new is admitted for it, and what has not left is cancelled.
    RemoveContext(&'static str),
    /// It is added to the store, or comes back. Every process makes its client anew.
    AddContext(&'static str),
    /// An operator cancels the first invoice that is not settled.
    Cancel,
    /// A new subject takes over. A process that is reloaded keeps the old credential, and one that is restarted does
    /// not.
    ChangeCredential {
        reloads: bool,
    },
    LowerLimit(&'static str, &'static str, Rate),
    LowerSessionSize(&'static str, usize),
    /// A hidden second user spends permits.
    UseQuota(&'static str, &'static str, usize),
    SetClock(i64),
    Outage(Option<Outage>),
}

pub(crate) struct Scenario {
    pub(crate) config: Config,
    pub(crate) latency: Range<Duration>,
    pub(crate) workers: usize,
    /// Whether the workers also keep the archive.
    pub(crate) syncs: bool,
    /// One more worker runs, which has no credential.
    pub(crate) has_unable_worker: bool,
    pub(crate) auto_offline: bool,
    /// Each invoice is submitted by two callers of its own, all at the same time, so that they share writes.
    pub(crate) has_many_callers: bool,
    pub(crate) rates: FaultRates,
    pub(crate) faults: Vec<Fault>,
    /// Filed by another program before the run.
    pub(crate) filed_by_others: Vec<NewInvoice>,
    /// In order. The calm phase begins after the last.
    pub(crate) timeline: Vec<(Duration, Happening)>,
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

impl Scenario {
    /// One online send and one batch on two workers, with no fault but the one given.
    pub(crate) fn small(scripted: Option<(usize, ProcessFault)>) -> Self {
        let invoice =
            |(serial, mode)| (world::invoice(CONTEXTS[0], &format!("FV/{serial}"), 100, None, mode), Destiny::Filed);
        let invoices = [Mode::Online, Mode::Auto, Mode::Auto].into_iter().enumerate().map(invoice).collect();
        Self {
            config: world::config(0),
            latency: Duration::from_millis(20)..Duration::from_millis(60),
            workers: 2,
            syncs: false,
            has_unable_worker: false,
            auto_offline: false,
            has_many_callers: false,
            rates: FaultRates { scripted, ..FaultRates::default() },
            faults: Vec::new(),
            filed_by_others: Vec::new(),
            timeline: vec![(Duration::ZERO, Happening::Submit(invoices))],
        }
    }

    pub(crate) fn from_seed(seed: u64) -> Self {
        let rng = &mut StdRng::seed_from_u64(seed);
        let contexts = &CONTEXTS[..rng.random_range(1..=CONTEXTS.len())];
        let storm = seconds(rng.random_range(60..400));
        let mut scenario = Self {
            config: Config {
                contract: *[Contract::V2_6_1, Contract::V2_9_0, Contract::V2_10].choose(rng).unwrap(),
                is_after_sunset: rng.random(),
                processing_time: Duration::from_millis(rng.random_range(50..6_000)),
                storage_delay: seconds(rng.random_range(0..90)),
                access_token_life: seconds(rng.random_range(20..900)),
                refresh_token_life: seconds(*[120, 600_000].choose(rng).unwrap()),
                online_session_life: seconds(*[30, 150, 43_200].choose(rng).unwrap()),
                count_refused: rng.random(),
                escalate_blocks: rng.random(),
                export_size: *[12, 40, 10_000].choose(rng).unwrap(),
                export_part_bytes: 8_000,
                ..world::config(seed)
            },
            latency: Duration::from_millis(5)..Duration::from_millis(*[30, 300, 2_000].choose(rng).unwrap()),
            workers: rng.random_range(1..=3),
            syncs: rng.random_bool(0.25),
            auto_offline: seed % 2 == 1,
            has_unable_worker: seed % 5 == 4,
            has_many_callers: seed % 7 >= 4,
            rates: FaultRates {
                crash: *[0.0, 0.01, 0.04].choose(rng).unwrap(),
                stall: *[0.0, 0.01, 0.04].choose(rng).unwrap(),
                failed_write: *[0.0, 0.0, 0.01, 0.05].choose(rng).unwrap(),
                ..FaultRates::default()
            },
            faults: Vec::new(),
            filed_by_others: Vec::new(),
            timeline: vec![(storm, Happening::Outage(None))],
        };
        scenario.choose_faults(rng);
        scenario.add_invoices(rng, contexts, storm);
        scenario.add_upsets(rng, contexts, storm);
        if seed % 3 == 1 {
            for _ in 0..rng.random_range(1..6) {
                let context = *contexts.choose(rng).unwrap();
                let happening =
                    if rng.random() { Happening::RemoveContext(context) } else { Happening::AddContext(context) };
                scenario.timeline.push((storm.mul_f64(rng.random()), happening));
            }
        }
        scenario.timeline.sort_by_key(|(at, _)| *at);
        scenario
    }

    fn choose_faults(&mut self, rng: &mut StdRng) {
        let share = *[0.05, 0.15, 0.4].choose(rng).unwrap();
        for (index, rule) in FAULTS.iter().enumerate() {
            // The last rule holds a run up for most of an hour, so few seeds get it.
            if rng.random_bool(if index == FAULTS.len() - 1 { 0.03 } else { share }) {
                self.faults
                    .push(rule.replace("{s}", &[2, 8, 25, 90].choose(rng).unwrap().to_string()).parse().unwrap());
            }
        }
        if rng.random_bool(0.01) {
            self.faults.push("slow_processing,rate=0.3,times=1,seconds=36000".parse().unwrap());
        }
    }

    fn add_invoices(&mut self, rng: &mut StdRng, contexts: &[&'static str], storm: Duration) {
        let mut serial = 0;
        for _ in 0..rng.random_range(2..8) {
            let (context, mode) = (
                contexts.choose(rng).unwrap(),
                *[Mode::Auto, Mode::Auto, Mode::Online, Mode::Batch].choose(rng).unwrap(),
            );
            let mut wave = Vec::new();
            for position in 0..*[1, 1, 2, 4, 12, 30].choose(rng).unwrap() {
                serial += 1;
                let (number, previous) = (format!("FV/{serial}"), format!("FV/{}", serial - 1));
                let corrects = (position > 0 && rng.random_bool(0.05)).then_some(previous.as_str());
                let mut new = world::invoice(context, &number, 100, corrects, mode);
                new.options.is_offline = self.auto_offline && serial % 7 == 0;
                let destiny = match rng.random_range(0..50) {
                    0 => {
                        self.filed_by_others.push(new.clone());
                        Destiny::Adopted
                    }
                    1 => {
                        self.filed_by_others.push(world::invoice(context, &number, 200, corrects, mode));
                        Destiny::Rejected("number_conflict")
                    }
                    2 => {
                        new = from_the_future(new);
                        Destiny::Rejected("invalid_invoice")
                    }
                    _ => Destiny::Filed,
                };
                wave.push((new, destiny));
            }
            self.timeline.push((storm.mul_f64(rng.random::<f64>() * 0.8), Happening::Submit(wave)));
        }
    }

    fn add_upsets(&mut self, rng: &mut StdRng, contexts: &[&'static str], storm: Duration) {
        for _ in 0..rng.random_range(0..7) {
            let (at, context, group) =
                (storm.mul_f64(rng.random()), *contexts.choose(rng).unwrap(), *GROUPS.choose(rng).unwrap());
            let happening = match rng.random_range(0..12) {
                0 => Happening::RotateKeys,
                1 | 2 => {
                    let rate = Rate {
                        per_second: rng.random_range(1..4),
                        per_minute: rng.random_range(3..10),
                        ..Rate::default_for(group).unwrap()
                    };
                    Happening::LowerLimit(context, group, rate)
                }
                3 => Happening::LowerSessionSize(context, rng.random_range(3..10)),
                4 => Happening::UseQuota(context, group, Rate::default_for(group).unwrap().per_minute as usize),
                7 | 8 => Happening::ChangeCredential { reloads: rng.random() },
                9..=11 => Happening::Cancel,
                5 => Happening::SetClock(rng.random_range(-100_000..100_000)),
                _ => {
                    let length = seconds(if rng.random_bool(0.1) {
                        rng.random_range(7_200..14_400)
                    } else {
                        rng.random_range(10..200)
                    });
                    self.timeline.push((at + length, Happening::Outage(None)));
                    Happening::Outage([Outage::Refusing, Outage::Silent, Outage::Firewall].choose(rng).copied())
                }
            };
            self.timeline.push((at, happening));
        }
    }
}

/// KSeF rejects it with status 450.
pub(crate) fn from_the_future(new: NewInvoice) -> NewInvoice {
    let xml = String::from_utf8(new.invoice.bytes).unwrap().replace("<P_1>2026", "<P_1>2036");
    NewInvoice { invoice: sample::read(xml), ..new }
}

pub(crate) fn contexts_without_credential() -> Vec<Context> {
    let unusable = |context: Context| Context {
        credential: Credential::Unusable(CredentialMessage::NotConfigured.into()),
        ..context
    };
    world::contexts("").into_iter().map(unusable).collect()
}
