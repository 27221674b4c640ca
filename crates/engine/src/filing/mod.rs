//! Filing one context's invoices, under its lease.
//!
//! The loop reads the pending work, starts the jobs that are due, and sleeps. A job makes a few calls and
//! writes what it learned. Nothing is remembered between jobs, so a successor needs only the store.

use std::collections::BTreeMap;

use sluza_domain::Session;
use sluza_ksef::Call;
use sluza_limiter::Moment;

use crate::client::{CallError, LONG_WAIT};

mod batch;
mod budgets;
mod duplicates;
mod foreign;
mod online;
mod polls;
mod results;
mod sessions;
mod upos;

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use sluza_domain::planning::{Job, Slot};
use sluza_domain::session::outcomes;
use sluza_domain::{
    Acceptance, AttemptUpdate, CallFailure, InvoiceChange, Measure, OpenAttempt, Outcome, Recovery, Timing, planning,
};
use sluza_invoice::Form;
use sluza_ksef::SessionKey;
use sluza_ksef::sessions::FormCode;
use sluza_store::{BatchClaim, Lease, Store};
use tokio::time::{sleep, timeout};

pub(crate) use self::upos::fetch_invoice_upo;
use crate::Limits;
use crate::client::{ContextClient, Halt};

/// How long calls in flight may take to finish when Sluza is asked to stop.
const STOP_GRACE: Duration = Duration::from_secs(5);
/// Reading the pending work counts the queue. A delay in proportion keeps a stream of arrivals from
/// spending more than about a hundredth of a core on that.
const DELAY_PER_READY_INVOICE: Duration = Duration::from_micros(25);
/// Other taxpayers' writes wait for no more than this many results.
const RECORDED_AT_ONCE: usize = 250;
/// Bounds a package's temporary file, even if nothing compresses.
const MAX_BATCH_BYTES: usize = 200_000_000;

#[derive(Clone, Copy)]
pub(crate) struct Filing<'a> {
    pub(crate) client: &'a ContextClient,
    pub(crate) store: &'a Store,
    pub(crate) lease: &'a Lease,
}

impl Filing<'_> {
    /// Works until nothing is left. `revision` is kept at the last one that it has seen.
    pub(crate) async fn run(self, revision: &mut i64) -> Result<(), Halt> {
        let ContextClient { stopping, new_work, .. } = self.client;
        let mut jobs = FuturesUnordered::new();
        let mut busy: BTreeSet<Slot> = BTreeSet::new();
        // Jobs that have given way while others were still making calls, each with the time to start it again.
        let mut given_way: BTreeMap<Slot, Moment> = BTreeMap::new();
        while !stopping.is_cancelled() {
            let resume_at = given_way.values().min().copied();
            if let Some(until) = resume_at.filter(|_| jobs.is_empty()) {
                return Err(Halt::GiveWay { until });
            }
            for (slot, _) in given_way.extract_if(.., |_, at| *at <= self.store.now()) {
                busy.remove(&slot);
            }
            // Only the store is awaited here. The client could wait for a lock that a job holds.
            if self.client.has_just_logged_in() {
                self.store.resume_after_login(self.lease.context()).await?;
            }
            let limits = Limits::cached(self.store, self.lease.context()).await?;
            let pending_work = self.store.pending_work(self.lease.context(), limits.batch_size()).await?;
            *revision = pending_work.revision;
            let budgets = self.budgets(&pending_work, &limits).await?;
            let plan = planning::plan(&pending_work, &budgets, &busy, self.store.now());
            for job in plan.jobs {
                let slot = job.slot();
                busy.insert(slot);
                jobs.push(self.perform(job).map(move |result| (slot, result)));
            }
            if jobs.is_empty() && plan.wake_at.is_none() && pending_work.queues.is_empty() {
                return Ok(());
            }

            let _shown = plan.waiting.map(|wait| self.client.waits.show(wait));
            let wake_at = plan.wake_at.into_iter().chain(given_way.values().copied()).min();
            let sleep_time = wake_at.map_or(Duration::MAX, |at| at.since(self.store.now()));
            let idle_until = wake_at.filter(|_| jobs.is_empty());
            // A process that can log in may have come in the meantime. Each time that it resumes the work, the waits
            // start short again, so even a short one ends the lease.
            if let Some(until) = idle_until.filter(|_| !self.client.may_log_in()) {
                return Err(Halt::GiveWay { until });
            }
            let long_wait = idle_until.filter(|_| sleep_time > LONG_WAIT);
            let next_work = async {
                let ready: usize = pending_work.queues.iter().map(|queue| queue.ready).sum();
                if ready > 1 {
                    sleep(DELAY_PER_READY_INVOICE * ready as u32).await;
                }
                new_work.notified().await;
            };
            tokio::select! {
                biased;
                Some((slot, result)) = jobs.next() => {
                    busy.remove(&slot);
                    match result {
                        Err(halt @ Halt::Store(_)) => return Err(halt),
                        Err(Halt::GiveWay { until }) if jobs.is_empty() => return Err(Halt::GiveWay { until }),
                        Err(Halt::GiveWay { until }) => {
                            busy.insert(slot);
                            given_way.insert(slot, until.max(self.store.now() + LONG_WAIT));
                        }
                        _ => {}
                    }
                }
                () = self.client.process.crowded.notified(), if long_wait.is_some() => {
                    return Err(Halt::GiveWay { until: long_wait.unwrap_or_default() });
                }
                _ = timeout(sleep_time, stopping.run_until_cancelled(next_work)) => {}
            }
        }
        let _ = timeout(STOP_GRACE, jobs.count()).await;
        Err(Halt::Stopping)
    }

    async fn perform(self, job: Job) -> Result<(), Halt> {
        match job {
            Job::Send { form, invoice } => self.send(form, invoice).await,
            Job::Pack { queue, size, pace } => {
                let claim = BatchClaim {
                    queue_key: queue,
                    max_invoices: size,
                    max_bytes: MAX_BATCH_BYTES,
                    secret: SessionKey::generate().0,
                    pace,
                };
                Ok(self.store.claim_batch(self.lease, claim).await?)
            }
            Job::Advance { session, open } => self.advance(&session, &open).await,
            Job::Poll(session) => self.poll(&session).await,
            Job::CompareDuplicates(session) => self.compare_duplicates(session).await,
            Job::FetchUpos(session) => self.fetch_upos(&session).await,
            Job::StopAwaiting => Ok(self.store.stop_awaiting(self.lease).await?),
            Job::ReviewCorrections => Ok(self.store.review_corrections(self.lease).await?),
        }
    }

    fn timing(self) -> Timing {
        self.client.process.timing()
    }

    fn count(self, recovery: Recovery) {
        self.client.process.count(self.lease.context(), recovery);
    }

    async fn call_about<T>(self, session: &Session, call: &Call<T>) -> Result<T, CallError> {
        self.client.call_about(session.opened_by.as_ref(), call).await
    }

    async fn record(self, updates: Vec<AttemptUpdate>) -> Result<(), Halt> {
        self.log(&updates);
        let mut left = updates.into_iter().peekable();
        while left.peek().is_some() {
            self.store.record(self.lease, left.by_ref().take(RECORDED_AT_ONCE).collect()).await?;
        }
        Ok(())
    }

    /// Logs identifiers and states only. Reasons can quote an invoice.
    fn log(self, updates: &[AttemptUpdate]) {
        let context = self.lease.context();
        for update in updates {
            let AttemptUpdate {
                attempt: OpenAttempt { invoice_id: invoice, number: attempt, .. },
                status,
                trace_id,
                ..
            } = update;
            let session = update.attempt.session_reference.as_deref();
            let reference = update.reference.as_deref().or(update.attempt.reference.as_deref());
            macro_rules! log {
                ($level:ident, $($rest:tt)+) => {
                    tracing::$level!(%context, %invoice, attempt, session, reference, status, trace_id, $($rest)+)
                };
            }
            if let Some(status) = status {
                self.client.process.meter.add(Measure::Statuses, context, &[&status.to_string()]);
            }
            match &update.invoice {
                Some(InvoiceChange::Block(reason)) => log!(warn, reason_code = reason.code.name(), "blocked"),
                Some(InvoiceChange::Reject(reason)) => log!(info, reason_code = reason.code.name(), "rejected"),
                Some(InvoiceChange::Accept(Acceptance { ksef_number, .. })) => log!(debug, %ksef_number, "accepted"),
                Some(InvoiceChange::Requeue { .. }) if update.outcome == Outcome::Failed => {
                    log!(info, "not filed; a new attempt follows");
                    self.count(Recovery::Replayed);
                }
                _ if update.outcome == Outcome::Unknown && update.attempt.outcome != Outcome::Unknown => {
                    log!(info, "the outcome is unknown, and is being reconciled");
                }
                _ => {}
            }
        }
    }

    /// If the failure is the context's rather than an invoice's, blocks the whole queue with it.
    async fn block_context(self, failure: &CallFailure) -> Result<(), Halt> {
        if let Some(reason) = outcomes::context_block(failure) {
            let code = reason.code.name();
            let invoices = self.store.block_queue(self.lease, reason).await?;
            if invoices > 0 {
                let context = self.lease.context();
                tracing::warn!(%context, code, invoices, "the context cannot file; its queue is blocked");
            }
        }
        Ok(())
    }
}

impl Limits {
    fn batch_size(&self) -> usize {
        self.sizes.batch.max(1) as usize
    }
}

pub fn form_code(form: Form) -> FormCode {
    let spec = form.spec();
    FormCode { system_code: spec.system_code, schema_version: spec.schema_version, value: spec.value }
}
