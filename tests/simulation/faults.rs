//! Processes that crash, stall, lose their database or find KSeF down, and a log of what each one knew.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture, join};
use http::{Request, Response};
use jiff::Timestamp;
use rand::RngExt;
use sluza_engine::Engine;
use sluza_ksef::{Transport, TransportError};
use sluza_store::StoreError;
use tokio::time::sleep;

use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ProcessFault {
    Crash,
    Stall(Duration),
    FailedWrite,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Outage {
    Refusing,
    Silent,
    Firewall,
}

/// Chances for each call or write. The default is calm.
#[derive(Clone, Debug, Default)]
pub(crate) struct FaultRates {
    pub(crate) crash: f64,
    pub(crate) stall: f64,
    pub(crate) failed_write: f64,
    pub(crate) outage: Option<Outage>,
    /// A fault at one exact step, counted over all processes.
    pub(crate) scripted: Option<(usize, ProcessFault)>,
}

/// A request as its sender saw it. Its index is its `X-Request-Id`.
#[derive(Debug)]
pub(crate) struct Sent {
    pub(crate) process: usize,
    pub(crate) at: Timestamp,
    /// When it read the reply, and the status on it, which a fault may have replaced.
    pub(crate) answer: Option<(Timestamp, u16)>,
}

#[derive(Default)]
pub(crate) struct Log {
    pub(crate) rates: FaultRates,
    pub(crate) sent: Vec<Sent>,
    pub(crate) process_faults: Vec<(usize, Timestamp, ProcessFault)>,
    pub(crate) events: Vec<(sluza_domain::Recovery, u64)>,
    /// How many times any process has been let run until its next wait.
    pub(crate) steps: usize,
    /// How often the credential has been replaced, and whether running processes are reloaded or restarted for it.
    pub(crate) credential_changes: usize,
    pub(crate) reloads: bool,
    pub(crate) added_contexts: Vec<&'static str>,
    processes: usize,
}

/// The token after so many changes. Each is a subject of its own.
pub(crate) fn token(changes: usize) -> String {
    if changes == 0 { "token".into() } else { format!("token {changes}") }
}

#[derive(Clone)]
struct Process {
    id: usize,
    world: World,
    log: Arc<Mutex<Log>>,
    /// A fault that strikes after so many more steps.
    fuse: Arc<Mutex<Option<(u32, ProcessFault)>>>,
}

/// What a process does beside filing. It ends with the process.
pub(crate) type OtherWork = Arc<dyn Fn(Arc<Engine>) -> BoxFuture<'static, ()> + Send + Sync>;

pub(crate) fn syncing() -> OtherWork {
    Arc::new(|engine| Box::pin(async move { engine.keep_in_sync(&crate::archive::plan()).await }))
}

/// Runs one process after another, as a service manager would.
pub(crate) async fn keep_running(world: World, log: Arc<Mutex<Log>>, other_work: Option<OtherWork>) {
    loop {
        let id = {
            let mut log = log.lock().unwrap();
            log.processes += 1;
            log.processes
        };
        Process { id, world: world.clone(), log: log.clone(), fuse: Arc::default() }.live(other_work.clone()).await;
        sleep(Duration::from_millis(world.draw(|rng| rng.random_range(100..20_000)))).await;
    }
}

impl Process {
    async fn live(self, other_work: Option<OtherWork>) {
        let process = self.clone();
        let mut changes = self.log.lock().unwrap().credential_changes;
        let Ok(engine) = self.world.engine_with(&token(changes), self.clone(), move || process.before_commit()).await
        else {
            return;
        };
        let engine = Arc::new(engine);
        let mut added = self.log.lock().unwrap().added_contexts.len();
        let _reporter = Reporter(&engine, &self.log);
        let other_work = OptionFuture::from(other_work.map(|start| start(engine.clone())));
        let mut running = pin!(join(engine.run(), other_work).map(drop));
        let mut stall = pin!(sleep(Duration::ZERO));
        poll_fn(|context| {
            loop {
                ready!(stall.as_mut().poll(context));
                let (latest, reloads) = {
                    let log = self.log.lock().unwrap();
                    (log.credential_changes, log.reloads)
                };
                if std::mem::replace(&mut changes, latest) != latest {
                    if !reloads {
                        // To the checkers a restart is a crash.
                        self.log.lock().unwrap().process_faults.push((
                            self.id,
                            self.world.sandbox.now(),
                            ProcessFault::Crash,
                        ));
                        return Poll::Ready(());
                    }
                    engine.set_contexts(crate::world::contexts(&token(changes)));
                }
                let new_contexts = self.log.lock().unwrap().added_contexts[added..].to_vec();
                added += new_contexts.len();
                for nip in new_contexts {
                    engine.set_context(&nip.into(), None);
                    engine.set_context(
                        &nip.into(),
                        crate::world::contexts(&token(changes)).into_iter().find(|own| own.id.value() == nip),
                    );
                }
                match self.next_step() {
                    None => return running.as_mut().poll(context),
                    Some(ProcessFault::Stall(length)) => stall.set(sleep(length)),
                    Some(_) => return Poll::Ready(()),
                }
            }
        })
        .await;
    }

    fn next_step(&self) -> Option<ProcessFault> {
        let (mut log, mut fuse) = (self.log.lock().unwrap(), self.fuse.lock().unwrap());
        let step = log.steps;
        log.steps += 1;
        fuse.iter_mut().for_each(|(steps, _)| *steps -= 1);
        let scripted = log.rates.scripted.filter(|(at, _)| *at == step).map(|(_, process_fault)| process_fault);
        let process_fault =
            scripted.or(fuse.take_if(|(steps, _)| *steps == 0).map(|(_, process_fault)| process_fault))?;
        log.process_faults.push((self.id, self.world.sandbox.now(), process_fault));
        Some(process_fault)
    }

    /// Fuses are lit by calls, so that faults fall among the steps that matter rather than in idle time.
    fn tempt_fate(&self) {
        let rates = self.log.lock().unwrap().rates.clone();
        self.world.draw(|rng| {
            let stall = ProcessFault::Stall(Duration::from_secs([1, 4, 7, 12, 45, 300][rng.random_range(0..6)]));
            for (chance, process_fault) in [(rates.crash, ProcessFault::Crash), (rates.stall, stall)] {
                if rng.random_bool(chance) {
                    self.fuse.lock().unwrap().get_or_insert((rng.random_range(1..60), process_fault));
                }
            }
        });
    }

    fn before_commit(&self) -> Result<(), StoreError> {
        let mut log = self.log.lock().unwrap();
        if !self.world.draw(|rng| rng.random_bool(log.rates.failed_write)) {
            return Ok(());
        }
        log.process_faults.push((self.id, self.world.sandbox.now(), ProcessFault::FailedWrite));
        Err(StoreError::Database("simulated I/O error".into()))
    }
}

impl Transport for Process {
    fn send(&self, mut request: Request<Bytes>) -> BoxFuture<'_, Result<Response<Bytes>, TransportError>> {
        self.tempt_fate();
        let (id, outage) = {
            let mut log = self.log.lock().unwrap();
            log.sent.push(Sent { process: self.id, at: self.world.sandbox.now(), answer: None });
            (log.sent.len() - 1, log.rates.outage)
        };
        request.headers_mut().insert("x-request-id", id.into());
        Box::pin(async move {
            let reply = match outage {
                None => self.world.send(request).await?,
                Some(Outage::Refusing) => return Err(TransportError::NotSent("connection refused".into())),
                Some(Outage::Silent) => std::future::pending().await,
                Some(Outage::Firewall) => Response::builder().status(503).body("<html>".into()).unwrap(),
            };
            self.log.lock().unwrap().sent[id].answer = Some((self.world.sandbox.now(), reply.status().as_u16()));
            self.tempt_fate();
            Ok(reply)
        })
    }
}

/// Keeps a process's tally when it ends, however it ends.
struct Reporter<'a>(&'a Engine, &'a Mutex<Log>);

impl Drop for Reporter<'_> {
    fn drop(&mut self) {
        if let Ok(mut log) = self.1.lock() {
            log.events.extend(self.0.recovery_counts());
        }
    }
}
