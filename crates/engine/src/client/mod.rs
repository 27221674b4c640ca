//! The one door to KSeF. Every call passes the breaker, carries a fresh token and takes a permit.

mod breaker;
mod limits;
mod login;
mod pauses;
mod permits;
mod quota;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use breaker::Breaker;
pub use limits::Limits;
pub(crate) use limits::{MAX_PERMIT_WAIT, REFRESH_THROTTLE};
pub(crate) use pauses::Pauses;
pub(crate) use permits::Permit;
pub use quota::{GroupUsage, Quota, WindowUsage, quota_report};
use sluza_ksef::{Call, Failure, Operation};
use sluza_store::StoreError;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::Context;
use crate::process::Process;
use crate::waits::{Wait, Waits};

/// A token that was just issued and is refused again points at something that a third will not mend.
const MAX_UNAUTHORIZED: u32 = 2;

/// Why a call gave no result.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error(transparent)]
    Halt(#[from] Halt),
    /// The context's credential is refused for good. Nothing was sent.
    #[error("{0}")]
    Denied(String),
    /// A batch cannot be delivered as it was packed. A new one may be.
    #[error("the batch was given up, since {0}")]
    Unusable(&'static str),
    #[error("{failure}")]
    Failed { failure: Failure, trace_id: Option<String> },
}

/// Why work on a context must end here. What is stored is enough for anyone to go on.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Halt {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("Sluza is stopping")]
    Stopping,
}

impl From<StoreError> for CallError {
    fn from(error: StoreError) -> Self {
        Self::Halt(error.into())
    }
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        Self::Failed { failure, trace_id: None }
    }
}

impl CallError {
    pub(crate) fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed { failure, .. } => Some(failure),
            _ => None,
        }
    }

    pub(crate) fn is(&self, codes: &[sluza_ksef::ErrorCode]) -> bool {
        self.failure().is_some_and(|failure| failure.is(codes))
    }

    /// Whether KSeF itself said no, so that asking the same again is pointless for now.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self.failure(), Some(Failure::Refused(_) | Failure::Forbidden(_)))
    }

    /// Passes a halt on, and leaves an error that the caller should handle.
    pub(crate) fn unless_halt(self) -> Result<Self, Halt> {
        match self {
            Self::Halt(halt) => Err(halt),
            other => Ok(other),
        }
    }
}

/// One context's way to KSeF. It outlives leases, so a login does too.
pub(crate) struct ContextClient {
    pub(crate) process: Arc<Process>,
    pub(crate) context: Context,
    pub(crate) waits: Waits,
    /// How long online sending was last held up after KSeF turned a session away.
    pub(crate) send_delay: Mutex<Duration>,
    /// Woken when work is added to the context from outside.
    pub(crate) news: Notify,
    /// Cancelled when Sluza stops, or when new settings replace this door.
    pub(crate) stopping: CancellationToken,
    login: login::Login,
    limits: limits::Refresher,
}

impl ContextClient {
    pub(crate) fn new(process: Arc<Process>, context: Context) -> Self {
        Self {
            news: Notify::new(),
            stopping: process.stopping.child_token(),
            process,
            context,
            waits: Waits::default(),
            send_delay: Mutex::default(),
            login: login::Login::default(),
            limits: limits::Refresher::default(),
        }
    }

    pub(crate) fn context_id(&self) -> &str {
        self.context.id.value()
    }

    /// Makes a call, and makes it again after a 429 or a 401, which KSeF gives before it acts.
    pub(crate) async fn call<T>(&self, call: &Call<T>) -> Result<T, CallError> {
        let mut unauthorized = 0;
        loop {
            let Some(result) = self.admit(call.operation()).await?.spend(call).await else { continue };
            match result.as_ref().err().and_then(CallError::failure) {
                Some(Failure::Throttled { .. }) => {}
                Some(Failure::Unauthorized) if unauthorized < MAX_UNAUTHORIZED => unauthorized += 1,
                _ => return result,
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
