//! The only path to KSeF. Every call passes the circuit breaker, carries a fresh token and takes a permit.

mod breaker;
mod error;
mod limits;
mod login;
mod pauses;
mod permits;
mod quota;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use breaker::Breaker;
pub(crate) use error::{CallError, Halt};
pub use limits::Limits;
pub(crate) use limits::{MAX_PERMIT_WAIT, REFRESH_THROTTLE};
pub(crate) use pauses::Pauses;
pub(crate) use permits::Permit;
pub use quota::{GroupUsage, Quota, WindowUsage, quota_report};
use sluza_domain::{CallFailure, ContextId, Wait};
use sluza_ksef::{Call, Failure, Operation};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::Context;
use crate::process::Process;
use crate::waits::Waits;

/// Give up after two 401s: a third login would fail too.
const MAX_UNAUTHORIZED: u32 = 2;

/// One context's client. It outlives leases, so that a login is reused.
pub(crate) struct ContextClient {
    pub(crate) process: Arc<Process>,
    pub(crate) context: Context,
    id: ContextId,
    pub(crate) waits: Waits,
    /// How long online sending was last delayed after KSeF refused a session.
    pub(crate) send_delay: Mutex<Duration>,
    /// Woken when work is added to the context from outside.
    pub(crate) new_work: Notify,
    /// Cancelled when Sluza stops, or when new settings replace this client.
    pub(crate) stopping: CancellationToken,
    login: login::Login,
    limits: limits::Refresher,
}

impl ContextClient {
    pub(crate) fn new(process: Arc<Process>, context: Context) -> Self {
        Self {
            new_work: Notify::new(),
            stopping: process.stopping.child_token(),
            id: (&context.id).into(),
            process,
            context,
            waits: Waits::default(),
            send_delay: Mutex::default(),
            login: login::Login::default(),
            limits: limits::Refresher::default(),
        }
    }

    pub(crate) fn context_id(&self) -> &ContextId {
        &self.id
    }

    /// Makes a call, and makes it again after a 429 or a 401, which KSeF gives before it acts.
    pub(crate) async fn call<T>(&self, call: &Call<T>) -> Result<T, CallError> {
        let mut unauthorized = 0;
        loop {
            let Some(result) = self.admit(call.operation()).await?.spend(call).await else { continue };
            match result.as_ref().err().and_then(CallFailure::reply) {
                Some(Failure::Throttled { .. }) => {}
                Some(Failure::Unauthorized) if unauthorized < MAX_UNAUTHORIZED => unauthorized += 1,
                _ => return Ok(result?),
            }
        }
    }

    /// Waits until the operation may be called. An error here means that it was not.
    pub(crate) async fn admit(&self, operation: Operation) -> Result<Permit<'_>, CallError> {
        // A wait can outlast a token and the limits, so both are looked at again after each.
        loop {
            self.pass_breaker(operation.group()).await?;
            let began = self.process.store.now();
            let limits = self.current_limits().await?;
            let token = self.access_token().await?;
            match self.try_permit(operation, &limits, Some(token)).await? {
                Ok(permit) if self.are_outdated(&limits, began).await? => permit.refund().await,
                Ok(permit) => return Ok(permit),
                Err(wait) => self.wait(wait).await?,
            }
        }
    }

    pub(crate) async fn wait(&self, wait: Wait) -> Result<(), Halt> {
        let duration = wait.until.since(self.process.store.now());
        let _shown = (duration >= Duration::from_secs(1)).then(|| self.waits.show(wait));
        self.sleep(duration).await
    }

    pub(crate) async fn sleep(&self, duration: Duration) -> Result<(), Halt> {
        self.stopping.run_until_cancelled(tokio::time::sleep(duration)).await.ok_or(Halt::Stopping)
    }
}
